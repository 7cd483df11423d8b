//! Lets `jsonschema` read JSON text in place.
//!
//! Its own reader of text keeps 32 bytes for each token, which is 24 times the size of
//! `[[0],[0],…]`. This one keeps nothing, and skips over nested values as the envelope parser does.

use std::borrow::Cow;
use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};

use jsonschema::JsonType;
use jsonschema::json::{Array, Json, JsonNumber, Node, NodeIdentity, Object};
use linewire::{Elements, Kernel, Members, Raw};
use serde_json::{Number, Value};

use super::number::as_integer;
use super::types::{Types, unescape};

/// What one validation may still use.
pub(super) struct Budget {
    /// The validator collects every error in every branch of a failed `anyOf`, and asks for the
    /// value of each. Containers end early once this many have been made.
    pub errors: Cell<usize>,
    /// The bytes of text that patterns may still see. At zero, strings read as empty.
    pub text: Cell<usize>,
}

impl Budget {
    pub fn new(errors: usize, text: usize) -> Self {
        Self {
            errors: errors.into(),
            text: text.into(),
        }
    }

    fn spend<'a>(&self, text: Cow<'a, str>) -> Cow<'a, str> {
        self.text.set(self.text.get().saturating_sub(text.len()));
        if self.text.get() == 0 {
            "".into()
        } else {
            text
        }
    }
}

pub(super) struct Text;

/// A well-formed value.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pub raw: Raw<'a>,
    pub budget: &'a Budget,
}

impl Json for Text {
    type Node<'a> = Part<'a>;
    type PreparedKey = String;
    type StringBuffer = ();

    // A lookup walks the whole object, so one pass over its members always costs less than several.
    const KEYS_PER_LOOKUP: usize = 1 << 16;
    const MEMBERS_PER_PROPERTY: usize = 1 << 16;
    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> String {
        key.to_owned()
    }

    fn with_string_node<T>((): &mut (), string: &str, f: impl FnOnce(Part<'_>) -> T) -> T {
        f(Part {
            raw: Raw::new(&Value::from(string).to_string(), Kernel::detect()),
            budget: &Budget::new(usize::MAX, usize::MAX),
        })
    }
}

impl<'a> Node<'a, Text> for Part<'a> {
    type Object = Self;
    type Array = Self;
    type Number = Digits<'a>;

    fn as_object(&self) -> Option<Self> {
        self.raw.is_object().then_some(*self)
    }

    fn as_array(&self) -> Option<Self> {
        self.raw.text().starts_with('[').then_some(*self)
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        Some(self.budget.spend(unescape(self.raw.as_str()?)))
    }

    fn string_length(&self) -> Option<u64> {
        let string = self.raw.as_str()?;
        let plain = string.as_plain().map(|text| text.chars().count());
        Some(plain.unwrap_or_else(|| string.chars().count()) as u64)
    }

    fn as_number(&self) -> Option<Digits<'a>> {
        (self.json_type() == JsonType::Number).then_some(Digits(self.raw.text()))
    }

    fn as_boolean(&self) -> Option<bool> {
        self.raw.text().parse().ok()
    }

    fn is_null(&self) -> bool {
        self.raw.is_null()
    }

    fn json_type(&self) -> JsonType {
        match Types::of_text(self.raw) {
            Types::NULL => JsonType::Null,
            Types::BOOLEAN => JsonType::Boolean,
            Types::STRING => JsonType::String,
            Types::ARRAY => JsonType::Array,
            Types::OBJECT => JsonType::Object,
            _ => JsonType::Number,
        }
    }

    fn equals_value(&self, expected: &Value) -> bool {
        are_equal(self.raw, Raw::new(&expected.to_string(), self.raw.kernel()))
    }

    /// Only errors ask for this, and our messages never show a container or a long string.
    fn to_value(&self) -> Cow<'a, Value> {
        const MAX_SHOWN: usize = 256;
        let errors = &self.budget.errors;
        errors.set(errors.get().saturating_sub(1));
        let text = Some(self.raw.text()).filter(|text| text.len() <= MAX_SHOWN);
        let value = text.and_then(|text| serde_json::from_str(text).ok());
        Cow::Owned(value.unwrap_or(match self.json_type() {
            JsonType::Object => Value::Object(Default::default()),
            JsonType::Array => Value::Array(Vec::new()),
            JsonType::Number => 0.into(),
            _ => "".into(),
        }))
    }

    fn identity(&self) -> Option<NodeIdentity> {
        Some(NodeIdentity::new(self.raw.text().as_ptr().addr()))
    }
}

/// The members or elements of a container, until the budget for errors is spent.
pub(super) struct Entries<'a, I>(I, &'a Budget);

impl<'a> Iterator for Entries<'a, Members<'a>> {
    type Item = (Cow<'a, str>, Part<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        let budget = self.1;
        let (key, raw) = self.0.next()?.ok().filter(|_| budget.errors.get() > 0)?;
        Some((budget.spend(unescape(key)), Part { raw, budget }))
    }
}

impl<'a> Iterator for Entries<'a, Elements<'a>> {
    type Item = Part<'a>;

    fn next(&mut self) -> Option<Self::Item> {
        let budget = self.1;
        let raw = self.0.next()?.ok().filter(|_| budget.errors.get() > 0)?;
        Some(Part { raw, budget })
    }
}

impl<'a> Object<'a, Text> for Part<'a> {
    type Node = Self;
    type MemberName = Cow<'a, str>;
    type MembersIter = Entries<'a, Members<'a>>;

    fn len(&self) -> usize {
        self.raw.members().count()
    }

    fn get(&self, key: &String) -> Option<Self> {
        let mut members = self.raw.members().flatten();
        let (_, raw) = members.find(|(name, _)| name == key.as_str())?;
        Some(Self { raw, ..*self })
    }

    fn members(&self) -> Self::MembersIter {
        Entries(self.raw.members(), self.budget)
    }
}

impl<'a> Array<'a, Text> for Part<'a> {
    type Node = Self;
    type ElementsIter = Entries<'a, Elements<'a>>;

    fn len(&self) -> usize {
        self.raw.elements().count()
    }

    fn elements(&self) -> Self::ElementsIter {
        Entries(self.raw.elements(), self.budget)
    }

    /// Keeps eight bytes for each element, and looks for a repeat each time that they double, so
    /// that a long run of short equal elements is refused early.
    fn is_unique(&self) -> bool {
        let hasher = RandomState::new();
        let mut hashes = Vec::new();
        let has_repeat = |hashes: &mut Vec<u64>| {
            hashes.sort_unstable();
            let mut runs = hashes.chunk_by(|a, b| a == b);
            runs.any(|run| {
                let elements = self.raw.elements().flatten();
                let mut alike = elements.filter(|element| hash(&hasher, *element) == run[0]);
                run.len() > 1 && alike.next().is_some_and(|a| alike.any(|b| are_equal(a, b)))
            })
        };
        for element in self.raw.elements().flatten() {
            hashes.push(hash(&hasher, element));
            if hashes.len().is_power_of_two() && has_repeat(&mut hashes) {
                return false;
            }
        }
        !has_repeat(&mut hashes)
    }
}

/// A valid JSON number.
pub(super) struct Digits<'a>(&'a str);

impl Digits<'_> {
    /// One spelling for all numbers of the same value.
    fn canonical(&self) -> String {
        let float = || format!("{:e}", self.as_f64().unwrap_or_default());
        as_integer(self.0).unwrap_or_else(float)
    }
}

impl JsonNumber for Digits<'_> {
    fn as_u64(&self) -> Option<u64> {
        self.0.parse().ok()
    }

    fn as_i64(&self) -> Option<i64> {
        self.0.parse().ok()
    }

    fn as_f64(&self) -> Option<f64> {
        Some(self.0.parse::<f64>().ok()?.clamp(f64::MIN, f64::MAX))
    }

    fn as_str(&self) -> Cow<'_, str> {
        self.0.into()
    }

    fn to_number(&self) -> Cow<'_, Number> {
        let nearest = || self.as_f64().and_then(Number::from_f64);
        Cow::Owned(self.0.parse().ok().or_else(nearest).unwrap_or(0.into()))
    }
}

/// Equality as JSON Schema has it: numbers by value, and members in any order (Core, 4.2.2).
fn are_equal(a: Raw<'_>, b: Raw<'_>) -> bool {
    match (Types::of_text(a), Types::of_text(b)) {
        _ if a == b => true,
        (Types::STRING, Types::STRING) => a.as_str() == b.as_str(),
        (Types::ARRAY, Types::ARRAY) => {
            let mut pairs = a.elements().flatten().zip(b.elements().flatten());
            a.elements().count() == b.elements().count() && pairs.all(|(a, b)| are_equal(a, b))
        }
        (Types::OBJECT, Types::OBJECT) => {
            fn sorted(object: Raw<'_>) -> Vec<(Cow<'_, str>, Raw<'_>)> {
                let members = object.members().flatten();
                let mut members = Vec::from_iter(members.map(|(k, v)| (unescape(k), v)));
                members.sort_unstable_by(|a, b| a.0.cmp(&b.0));
                members
            }
            a.members().count() == b.members().count()
                && (sorted(a).iter().zip(sorted(b))).all(|(a, b)| a.0 == b.0 && are_equal(a.1, b.1))
        }
        (Types::INTEGER | Types::NUMBER, Types::INTEGER | Types::NUMBER) => {
            Digits(a.text()).canonical() == Digits(b.text()).canonical()
        }
        _ => false,
    }
}

/// A hash that is the same for values that [`are_equal`].
fn hash(hasher: &RandomState, value: Raw<'_>) -> u64 {
    match Types::of_text(value) {
        Types::STRING => hasher.hash_one(value.as_str().map(unescape)),
        Types::ARRAY => (value.elements().flatten()).fold(0, |before, element| {
            hasher.hash_one((before, hash(hasher, element)))
        }),
        Types::OBJECT => (value.members().flatten())
            .map(|(key, value)| hasher.hash_one((unescape(key), hash(hasher, value))))
            .fold(1, u64::wrapping_add),
        Types::INTEGER | Types::NUMBER => hasher.hash_one(Digits(value.text()).canonical()),
        _ => hasher.hash_one(value.text()),
    }
}
