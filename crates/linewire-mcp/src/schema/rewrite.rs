//! Rewrites arguments into the spelling that their schema asks for, from text to text.
//!
//! Models and hosts send `3.0` for an integer, `"12"` for a number and `null` for a field that
//! they mean to leave out. Nothing here judges a value: what cannot be rewritten is copied, for the
//! check that follows to refuse.

use std::hash::{BuildHasher, RandomState};

use linewire::{JsonStr, Raw};

use super::number::as_integer;
use super::outline::{Node, Outline, Place};
use super::plain::wrong_type;
use super::types::{Types, unescape};
use super::violation::{MAX_DEPTH, Violation};

/// Which strings may stand for a value of another type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Quoted {
    Nothing,
    /// Numbers and booleans. This holds inside a quoted container, where a second one would need
    /// a further copy of the text at each level.
    Scalars,
    Anything,
    /// Anything, and all members are strings, as a prompt's arguments are.
    EveryMember,
}

/// Gives `None` if nothing changes. `arguments` must be well-formed JSON.
pub(super) fn rewrite(
    outline: &Outline,
    arguments: Raw<'_>,
    quoted: Quoted,
) -> Result<Option<String>, Violation> {
    let mut rewriter = Rewriter {
        outline,
        out: String::new(),
        // `1e38` takes ten times the room as an integer.
        max_len: 2 * arguments.text().len() + 64 * 1024,
        is_changed: false,
    };
    rewriter.value(&Place::root(), arguments, quoted, 0)?;
    Ok(rewriter.is_changed.then_some(rewriter.out))
}

struct Rewriter<'a> {
    outline: &'a Outline,
    out: String,
    max_len: usize,
    is_changed: bool,
}

impl Rewriter<'_> {
    fn value(
        &mut self,
        place: &Place,
        value: Raw<'_>,
        quoted: Quoted,
        depth: usize,
    ) -> Result<(), Violation> {
        let (found, allowed) = (Types::of_text(value), self.outline.types(place));
        match found {
            Types::OBJECT | Types::ARRAY if depth >= MAX_DEPTH => {
                return Err(Violation::too_deep());
            }
            Types::OBJECT => return self.object(place, value, quoted, depth),
            Types::ARRAY => return self.array(place, value, quoted, depth),
            Types::NUMBER if allowed & Types::NUMBER == Types::INTEGER => {
                if let Some(integer) = as_integer(value.text()) {
                    if self.out.len() > self.max_len {
                        return Err(Violation::new("too many integers have an exponent"));
                    }
                    self.is_changed = true;
                    self.out.push_str(&integer);
                    return Ok(());
                }
            }
            Types::STRING if quoted != Quoted::Nothing && !allowed.contains(Types::STRING) => {
                let text = value.as_str().map(unescape).unwrap_or_default();
                let respelled = respell_scalar(text.trim());
                let inner = Raw::new(respelled.as_deref().unwrap_or(&text), value.kernel());
                if stands_for(value, inner, allowed, quoted) {
                    self.is_changed = true;
                    return self.value(place, inner, Quoted::Scalars, depth);
                }
            }
            _ => {}
        }
        self.out.push_str(value.text());
        Ok(())
    }

    fn array(
        &mut self,
        place: &Place,
        array: Raw<'_>,
        quoted: Quoted,
        depth: usize,
    ) -> Result<(), Violation> {
        let outline = self.outline;
        let place = outline.expand(place, |node| node.types.contains(Types::ARRAY));
        let positions = outline.nodes_of(&place).map(|node| node.prefix.len()).max();
        let mut inner = Place::default();
        self.out.push('[');
        for (index, element) in array.elements().enumerate() {
            if index <= positions.unwrap_or(0) {
                inner = outline.element(&place, index);
            }
            self.out.extend((index > 0).then_some(','));
            self.value(&inner, element?, quoted, depth + 1)
                .map_err(|violation| violation.in_element(index))?;
        }
        self.out.push(']');
        Ok(())
    }

    fn object(
        &mut self,
        place: &Place,
        object: Raw<'_>,
        quoted: Quoted,
        depth: usize,
    ) -> Result<(), Violation> {
        let outline = self.outline;
        let is_prompt = quoted == Quoted::EveryMember;
        let quoted = if is_prompt { Quoted::Anything } else { quoted };
        let place = outline.expand(place, |node| may_describe(outline, node, object));
        let nodes = || outline.nodes_of(&place);
        let lists_members = nodes().any(|node| node.types == Types::OBJECT);
        let mut keys = Keys::default();
        self.out.push('{');
        let start = self.out.len();
        for member in object.members() {
            let (key, value) = member?;
            let name = unescape(key);
            let inner = outline.member(&place, &name);
            if is_prompt && inner.is_empty() && lists_members {
                // serde would hold on to each unknown member if the type has a flattened field.
                self.is_changed = true;
                continue;
            }
            keys.add(&name);
            let is_blank = match Types::of_text(value) {
                Types::NULL => is_prompt || !outline.types(&inner).contains(Types::NULL),
                // Hosts send a prompt's argument that the user left blank as an empty string.
                Types::STRING => is_prompt && value.text() == r#""""#,
                found if is_prompt => {
                    return Err(wrong_type(found, Types::STRING).in_member(key.chars()));
                }
                _ => false,
            };
            if is_blank
                && nodes().any(|node| node.property(&name).is_some())
                && !nodes().any(|node| node.required().any(|required| required == name))
            {
                self.is_changed = true;
                continue;
            }
            self.out.extend((self.out.len() > start).then_some(','));
            self.out.extend([key.as_json().text(), ":"]);
            self.value(&inner, value, quoted, depth + 1)
                .map_err(|violation| violation.in_member(key.chars()))?;
        }
        self.out.push('}');
        keys.first_repeated(object)
            .map_or(Ok(()), |key| Err(Violation::repeated(key.chars())))
    }
}

/// Whether `inner`, the contents of `string`, is a value of an allowed type.
fn stands_for(string: Raw<'_>, inner: Raw<'_>, allowed: Types, quoted: Quoted) -> bool {
    inner.validate().is_ok()
        && match Types::of_text(inner) {
            Types::OBJECT | Types::ARRAY if quoted == Quoted::Scalars => false,
            // Unescaping has replaced any lone surrogate, which must be refused instead.
            _ if inner.text().contains(char::REPLACEMENT_CHARACTER)
                && serde_json::from_str::<String>(string.text()).is_err() =>
            {
                false
            }
            Types::NUMBER => allowed.contains(Types::INTEGER),
            found => allowed.contains(found),
        }
}

/// The JSON for a number as people type it, such as `+4`, `007` or `.5`. "NaN" and "inf" have none.
fn respell_scalar(text: &str) -> Option<String> {
    if linewire::Json::parse(text).is_ok() {
        return None;
    }
    let float = || text.parse().ok().filter(|n: &f64| n.is_finite());
    let integer = text.parse::<i128>().ok().map(|n| n.to_string());
    integer.or_else(|| Some(format!("{:?}", float()?)))
}

/// Whether `node` may be the variant that `object` is meant as: it has the required members, and
/// no tag names another variant.
pub(super) fn may_describe(outline: &Outline, node: &Node, object: Raw<'_>) -> bool {
    let has = |name: &str| {
        let Ok(Some(value)) = object.get(name) else {
            return false;
        };
        let tags = node
            .property(name)
            .map(|p| &outline.nodes[p.node].choices[..]);
        match (tags, value.as_str()) {
            (Some([tag]), Some(given)) => tag.as_str().is_none_or(|tag| given == tag),
            _ => true,
        }
    };
    node.types.contains(Types::OBJECT) && node.required().all(has)
}

/// The keys of one object, at eight bytes each. A key that is given twice must be refused, or the
/// check and the handler could each read another value.
#[derive(Default)]
struct Keys {
    hasher: RandomState,
    hashes: Vec<u64>,
}

impl Keys {
    fn add(&mut self, key: &str) {
        self.hashes.push(self.hasher.hash_one(key));
    }

    fn first_repeated<'a>(mut self, object: Raw<'a>) -> Option<JsonStr<'a>> {
        self.hashes.sort_unstable();
        let runs = self.hashes.chunk_by(|a, b| a == b);
        runs.filter(|run| run.len() > 1).find_map(|run| {
            let keys = object.members().flatten().map(|(key, _)| key);
            let mut alike = keys.filter(|key| self.hasher.hash_one(&*unescape(*key)) == run[0]);
            let first = alike.next()?;
            alike.find(|key| *key == first)
        })
    }
}
