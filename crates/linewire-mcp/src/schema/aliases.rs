//! Gives a member that was sent under a serde `alias` its listed name, so that the field's rules
//! apply to it.
//!
//! A schema does not show aliases, but the type does. If an unlisted member is given twice, serde
//! ignores it unless it is a field, and else says "duplicate field" with the field's own name.

use linewire::internal::allowing_repeated_keys;
use linewire::{DecodeError, JsonStr, Raw};

use super::outline::{Node, NodeId, Outline, Place, ROOT};
use super::rewrite::may_describe;
use super::types::{Types, unescape};
use super::violation::{MAX_DEPTH, Violation};

/// The search decodes the arguments this many times at most, and large ones fewer times.
const MOST_TRIES: usize = 64;
const MOST_BYTES_TRIED: usize = 1 << 20;
/// The most members that are told apart, by their name and their place in the schema.
const MOST_KINDS: usize = 64;

/// Decodes a text into the type, and drops the value.
pub(super) type TryDecode<'a> = &'a mut dyn FnMut(Raw<'_>) -> Result<(), DecodeError>;

/// Whether the arguments may have a member that their schema does not list. It allocates nothing.
pub(super) fn may_be_used(outline: &Outline, arguments: Raw<'_>) -> bool {
    !is_all_listed(outline, ROOT, arguments, 0)
}

fn is_all_listed(outline: &Outline, id: NodeId, value: Raw<'_>, depth: usize) -> bool {
    if !value.is_object() && !value.is_array() {
        return true;
    }
    let Some(node) = outline.only_node(id).filter(|_| depth < MAX_DEPTH) else {
        return false;
    };
    let is_listed = |id: Option<NodeId>, value| {
        id.is_none_or(|id| is_all_listed(outline, id, value, depth + 1))
    };
    if value.is_object() {
        return value.members().flatten().all(|(key, value)| {
            match node.properties.iter().find(|it| key == *it.name) {
                Some(property) => is_listed(Some(property.node), value),
                None => node.properties.is_empty() && is_listed(node.additional, value),
            }
        });
    }
    let holds_scalars =
        |id: NodeId| outline.nodes[id].types & (Types::OBJECT | Types::ARRAY) == Types::NONE;
    node.prefix.is_empty() && node.items.is_none_or(holds_scalars)
        || (value.elements().flatten().enumerate())
            .all(|(index, value)| is_listed(node.prefix.get(index).copied().or(node.items), value))
}

/// Gives the arguments with each alias replaced, or `None` if they have none. They must be
/// well-formed, and have no key twice.
pub(super) fn replace(
    outline: &Outline,
    arguments: Raw<'_>,
    decode: TryDecode<'_>,
) -> Result<Option<String>, Violation> {
    let mut tries = (MOST_BYTES_TRIED / arguments.text().len()).clamp(2, MOST_TRIES);
    let (mut renamed, mut settled) = (None::<String>, Vec::new());
    loop {
        let current = Raw::new(
            renamed.as_deref().unwrap_or(arguments.text()),
            arguments.kernel(),
        );
        let mut kinds = Vec::new();
        let all_twice = edit_unlisted(outline, current, &mut |kind| {
            if settled.contains(&kind) {
                return Edit::Keep;
            } else if kinds.len() < MOST_KINDS && !kinds.contains(&kind) {
                kinds.push(kind);
            }
            Edit::Repeat
        });
        let mut refusal = |text: &str| {
            allowing_repeated_keys(|| decode(Raw::new(text, arguments.kernel()))).err()
        };
        let Some(error) = all_twice.as_deref().and_then(&mut refusal) else {
            return Ok(renamed);
        };
        let Some(field) = repeated_field(&error) else {
            // An untagged enum does not pass on the error of its variant.
            return match refusal(current.text()) {
                Some(_) => Ok(renamed),
                None => Err(misnamed("a field")),
            };
        };
        // A field that its author has left out of the schema has no rules, and keeps its name.
        let is_listed = |node: &Node| node.property(&field).is_some();
        if !outline.nodes.iter().any(is_listed)
            && let Some(index) = kinds.iter().position(|kind| kind.name == field)
        {
            settled.push(kinds.swap_remove(index));
            continue;
        }
        let only = |wanted: &Kind, edit| {
            edit_unlisted(outline, current, &mut |kind| {
                if kind == *wanted { edit } else { Edit::Keep }
            })
        };
        let found = kinds.into_iter().find_map(|kind| {
            tries = tries.checked_sub(2)?;
            repeated_field(&refusal(&only(&kind, Edit::Repeat)?)?).map(|field| (kind, field))
        });
        let (kind, field) = found.ok_or_else(|| misnamed(&format!("`{field}`")))?;
        if (outline.nodes_of(&kind.place)).any(|node| node.property(&field).is_some()) {
            renamed = only(&kind, Edit::Rename(&field));
        } else {
            settled.push(kind);
        }
    }
}

fn repeated_field(error: &DecodeError) -> Option<String> {
    let message = error.to_string();
    let (_, field) = message.rsplit_once("duplicate field `")?;
    Some(field.strip_suffix('`')?.to_owned())
}

fn misnamed(field: &str) -> Violation {
    Violation::new(format_args!(
        "{field} was sent under another name; use the names that the schema lists"
    ))
}

/// The members of one name in the objects at one place of the schema.
#[derive(PartialEq)]
struct Kind {
    place: Place,
    name: String,
}

#[derive(Clone, Copy)]
enum Edit<'a> {
    Keep,
    Repeat,
    Rename(&'a str),
}

/// Gives the text with each unlisted member edited, or `None` if all are kept.
fn edit_unlisted<'e>(
    outline: &Outline,
    arguments: Raw<'_>,
    edit: &mut dyn FnMut(Kind) -> Edit<'e>,
) -> Option<String> {
    let (text, mut out, mut copied) = (arguments.text(), String::new(), 0);
    let start_of = |part: &str| part.as_ptr().addr() - text.as_ptr().addr();
    each_unlisted(
        outline,
        &Place::root(),
        arguments,
        &mut |kind, key, value| {
            let (key, start) = (key.as_json().text(), start_of(key.as_json().text()));
            let (inserted, removed) = match edit(kind) {
                Edit::Keep => return,
                Edit::Repeat => (format!("{key}:{},", value.text()), 0),
                Edit::Rename(name) => (serde_json::Value::from(name).to_string(), key.len()),
            };
            out.extend([&text[copied..start], &inserted]);
            copied = start + removed;
        },
    );
    (!out.is_empty()).then(|| out + &text[copied..])
}

fn each_unlisted<'a>(
    outline: &Outline,
    place: &Place,
    value: Raw<'a>,
    visit: &mut dyn FnMut(Kind, JsonStr<'a>, Raw<'a>),
) {
    if place.is_empty() {
        return;
    }
    if value.is_array() {
        let place = outline.expand(place, |node| node.types.contains(Types::ARRAY));
        for (index, element) in value.elements().flatten().enumerate() {
            each_unlisted(outline, &outline.element(&place, index), element, visit);
        }
    } else if value.is_object() {
        let place = outline.expand(place, |node| may_describe(outline, node, value));
        let nodes = || outline.nodes_of(&place);
        let is_struct = nodes().any(|node| !node.properties.is_empty());
        for (key, value) in value.members().flatten() {
            let name = unescape(key);
            if is_struct && nodes().all(|node| node.property(&name).is_none()) {
                let (place, name) = (place.clone(), name.into_owned());
                visit(Kind { place, name }, key, value);
            } else {
                each_unlisted(outline, &outline.member(&place, &name), value, visit);
            }
        }
    }
}
