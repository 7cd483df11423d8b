//! Finds the field that an error is about, where serde has lost track of it.
//!
//! For a flattened struct or a tagged enum, serde first copies a whole object, and then decodes
//! the copy. An error from there knows the value that was refused, but not where it stood.

use linewire_core::Raw;
use serde::de::Unexpected;

/// Strings are told apart by this many of their first characters.
const COMPARED: usize = 64;
/// How many levels are searched. Each of them walks the text below it again.
const LEVELS: usize = 16;
/// The most places that are listed.
pub(super) const MOST_PLACES: usize = 3;

/// A value that was refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Culprit {
    Null,
    Bool(bool),
    /// The bits of the nearest `f64`.
    Number(u64),
    Text(String),
    Array,
    Object,
}

/// One step from a container to a value in it.
#[derive(Clone)]
pub(super) enum Step {
    Member(String),
    Element(usize),
}

impl Culprit {
    pub(super) fn of(found: Unexpected<'_>) -> Option<Self> {
        Some(match found {
            Unexpected::Unit => Self::Null,
            Unexpected::Bool(flag) => Self::Bool(flag),
            Unexpected::Unsigned(number) => Self::Number((number as f64).to_bits()),
            Unexpected::Signed(number) => Self::Number((number as f64).to_bits()),
            Unexpected::Float(number) => Self::Number(number.to_bits()),
            Unexpected::Str(text) => Self::Text(text.chars().take(COMPARED).collect()),
            Unexpected::Seq => Self::Array,
            Unexpected::Map => Self::Object,
            _ => return None,
        })
    }

    fn is(&self, value: Raw<'_>) -> bool {
        match self {
            Self::Null => value.is_null(),
            Self::Bool(flag) => value.as_bool() == Some(*flag),
            Self::Number(bits) => value.as_f64() == Some(f64::from_bits(*bits)),
            Self::Text(text) => value
                .as_str()
                .is_some_and(|it| it.chars().take(COMPARED).eq(text.chars())),
            Self::Array => value.is_array(),
            Self::Object => value.is_object(),
        }
    }

    /// The paths to this value inside `object`. It stops at one more than [`MOST_PLACES`].
    pub(super) fn places(&self, object: Raw<'_>) -> Vec<Vec<Step>> {
        let mut places = Vec::new();
        self.search(object, &mut Vec::new(), &mut places);
        places
    }

    fn search(&self, container: Raw<'_>, path: &mut Vec<Step>, places: &mut Vec<Vec<Step>>) {
        let members = container.members().flatten();
        let members = members.map(|(key, value)| {
            (
                Step::Member(key.chars().take(COMPARED + 1).collect()),
                value,
            )
        });
        let elements = container.elements().flatten().enumerate();
        for (step, value) in
            members.chain(elements.map(|(index, value)| (Step::Element(index), value)))
        {
            if places.len() > MOST_PLACES {
                return;
            }
            path.push(step);
            if self.is(value) {
                places.push(path.clone());
            }
            if path.len() < LEVELS {
                self.search(value, path, places);
            }
            path.pop();
        }
    }
}
