//! Checks JSON text against a plain schema in one walk, with no allocation.
//!
//! This is the fast path of validation. Tests hold its verdicts equal to the validator's, except
//! that it also refuses a property given twice and an integer spelled as `3.0`.

use std::cmp::Ordering;

use linewire::{JsonStr, Raw};
use serde_json::{Number, Value};

use super::outline::{MAX_PLAIN_PROPERTIES, Node, NodeId, Outline, ROOT};
use super::types::Types;
use super::violation::{MAX_DEPTH, Violation};

pub(crate) type Member<'a> = (JsonStr<'a>, Raw<'a>);

/// If this succeeds, `value` is also well-formed JSON.
pub(super) fn check(outline: &Outline, value: Raw<'_>) -> Result<(), Violation> {
    // A walk over a container checks the grammar of the scalars in it.
    if !value.is_object() {
        value.validate()?;
    }
    check_node(outline, Some(ROOT), value, 0)
}

/// As [`check`], for an object. Its first listed properties are left in `listed`, so that reading
/// them takes no second walk.
#[inline]
pub(super) fn check_object<'a>(
    outline: &Outline,
    object: Raw<'a>,
    listed: &mut [Option<Member<'a>>],
) -> Result<(), Violation> {
    match outline.follow(ROOT) {
        Some(node) if outline.nodes[ROOT].types.contains(Types::OBJECT) => {
            check_members(outline, node, object, 0, listed)
        }
        _ => check(outline, object),
    }
}

#[inline(always)]
fn check_node(
    outline: &Outline,
    id: Option<NodeId>,
    value: Raw<'_>,
    depth: usize,
) -> Result<(), Violation> {
    let found = Types::of_text(value);
    let Some((allowed, node)) =
        id.and_then(|id| Some((outline.nodes[id].types, outline.follow(id)?)))
    else {
        if found == Types::OBJECT || found == Types::ARRAY {
            value.validate()?;
        }
        return Ok(());
    };
    if !allowed.contains(found) {
        return Err(wrong_type(found, allowed));
    }
    match found {
        Types::OBJECT | Types::ARRAY if depth >= MAX_DEPTH => Err(Violation::too_deep()),
        Types::OBJECT => check_members(outline, node, value, depth, &mut []),
        Types::ARRAY => check_elements(outline, node, value, depth),
        Types::STRING if !node.choices.is_empty() => check_choice(&node.choices, value),
        Types::INTEGER | Types::NUMBER => check_range(&node.range, value.text()),
        _ => Ok(()),
    }
}

fn check_elements(
    outline: &Outline,
    node: &Node,
    array: Raw<'_>,
    depth: usize,
) -> Result<(), Violation> {
    array
        .elements()
        .enumerate()
        .try_for_each(|(index, element)| {
            check_node(outline, node.items, element?, depth + 1).map_err(|v| v.in_element(index))
        })
}

fn check_members<'a>(
    outline: &Outline,
    node: &Node,
    object: Raw<'a>,
    depth: usize,
    listed: &mut [Option<Member<'a>>],
) -> Result<(), Violation> {
    let (mut seen, mut seen_count) = ([false; MAX_PLAIN_PROPERTIES], 0);
    object.each_member(|key, value| {
        let id = match node.properties.iter().position(|p| key == *p.name) {
            Some(index) if seen[index] => return Err(Violation::repeated(key.chars())),
            Some(index) => {
                seen[index] = true;
                seen_count += 1;
                if let Some(place) = listed.get_mut(index) {
                    *place = Some((key, value));
                }
                Some(node.properties[index].node)
            }
            None if node
                .additional
                .is_some_and(|id| outline.nodes[id].types == Types::NONE) =>
            {
                return Err(Violation::unknown(key.chars()));
            }
            None => node.additional,
        };
        check_node(outline, id, value, depth + 1).map_err(|v| v.in_member(key.chars()))
    })?;
    if seen_count == node.properties.len() {
        return Ok(());
    }
    let mut properties = node.properties.iter().enumerate();
    match properties.find(|(index, p)| p.is_required && !seen[*index]) {
        Some((_, property)) => Err(Violation::missing(&property.name)),
        None => Ok(()),
    }
}

#[cold]
pub(super) fn wrong_type(found: Types, allowed: Types) -> Violation {
    Violation::new(format_args!("invalid type: {found}, expected {allowed}"))
}

fn check_choice(choices: &[Value], value: Raw<'_>) -> Result<(), Violation> {
    let mut names = choices.iter().filter_map(Value::as_str);
    if value
        .as_str()
        .is_some_and(|string| names.any(|name| string == name))
    {
        return Ok(());
    }
    Err(not_among(choices))
}

pub(super) fn not_among(choices: &[Value]) -> Violation {
    let choices = Value::from(choices);
    Violation::new(format_args!("the value is not one of {choices} (enum)"))
}

fn check_range([min, max]: &[Option<Number>; 2], number: &str) -> Result<(), Violation> {
    let compare = |bound: &Number| match (number.parse::<i128>(), bound.as_i128()) {
        (Ok(number), Some(bound)) => Some(number.cmp(&bound)),
        _ => number.parse::<f64>().ok()?.partial_cmp(&bound.as_f64()?),
    };
    let sides = [
        (min, Ordering::Less, "less", "minimum"),
        (max, Ordering::Greater, "greater", "maximum"),
    ];
    for (bound, outside, word, keyword) in sides {
        if let Some(bound) = bound.as_ref().filter(|b| compare(b) == Some(outside)) {
            return Err(Violation::new(format_args!(
                "the value is {word} than the {keyword} of {bound}"
            )));
        }
    }
    Ok(())
}
