//! Finds out whether a type's `Deserialize` refuses all that its plain schema forbids.
//!
//! The schema cannot show that: `#[schemars(required)]` on an `Option`, or `#[schemars(with)]`,
//! changes the schema and leaves the type as it was. So a sample that the schema allows is decoded,
//! and then copies of it that each break one rule.

use std::panic::catch_unwind;

use linewire::{DecodeError, Kernel, Raw};
use serde_json::{Number, Value, json};

use super::outline::{Node, NodeId, Outline, ROOT};
use super::types::Types;

/// The most values in a sample. The work grows with the square of their number.
const MAX_VALUES: usize = 200;
/// A name that no real field or variant has.
const UNLISTED: &str = "\u{1}unlisted";

/// Decodes a text into the type, and drops the value.
pub(super) type Decode = fn(Raw<'_>) -> Result<(), DecodeError>;

/// Where in doubt, this says no.
pub(super) fn type_enforces(outline: &Outline, decode: Decode) -> bool {
    let mut sampler = Sampler {
        outline,
        open: Vec::new(),
        faults: Vec::new(),
        values: 0,
    };
    let Some(sample) = sampler.value(ROOT, "") else {
        return false;
    };
    let run = |value: &Value| {
        let text = value.to_string();
        catch_unwind(|| decode(Raw::new(&text, Kernel::detect()))).ok()
    };
    let is_refused = |fault: Fault| {
        let mut broken = sample.clone();
        if let Some(part) = broken.pointer_mut(&fault.pointer) {
            *part = fault.value;
        }
        let Some(Err(error)) = run(&broken) else {
            return false;
        };
        let reason = error.to_string();
        match fault.reason {
            // The decoder finds such a number only within a budget, which other numbers can use up.
            Reason::Any => !reason.ends_with("infinite f32"),
            Reason::WrongType => ["array", "sequence"]
                .iter()
                .any(|name| reason.contains(&format!("invalid type: {name}"))),
            Reason::UnknownVariant { listed } => reason.matches('`').count() / 2 == listed + 1,
        }
    };
    sampler.values <= MAX_VALUES
        && run(&sample) == Some(Ok(()))
        && sampler.faults.into_iter().all(is_refused)
}

/// A value that the schema forbids at one place of the sample.
struct Fault {
    pointer: String,
    value: Value,
    reason: Reason,
}

/// What the error must say, where one refused value does not stand for all of its kind.
enum Reason {
    Any,
    /// An array in place of an object. serde can read a struct from an array of its fields, so a
    /// refusal for the array's length or contents proves nothing.
    WrongType,
    /// serde's error names the unknown variant and each one that it knows, all in backticks. It
    /// knows more than are listed if one has an alias or is left out of the schema.
    UnknownVariant {
        listed: usize,
    },
}

struct Sampler<'a> {
    outline: &'a Outline,
    /// The nodes around the value that is being made.
    open: Vec<&'a Node>,
    faults: Vec<Fault>,
    values: usize,
}

impl Sampler<'_> {
    /// Makes a value with every optional part present, and notes the faults for its place. Gives
    /// `None` where the schema allows no value, and where a type holds itself for the second time.
    fn value(&mut self, id: NodeId, pointer: &str) -> Option<Value> {
        let (types, node) = (self.outline.nodes[id].types, self.outline.follow(id)?);
        self.values += 1;
        let repeats = self.open.iter().filter(|open| std::ptr::eq(**open, node));
        if self.values > MAX_VALUES || repeats.count() > 1 {
            return None;
        }
        let names = Vec::from_iter(node.choices.iter().filter(|choice| choice.is_string()));
        let before = self.faults.len();
        self.open.push(node);
        let sample = if types.contains(Types::STRING) {
            Some(names.first().map_or(json!("a"), |&name| name.clone()))
        } else if types.contains(Types::OBJECT) {
            self.object(node, pointer)
        } else if types.contains(Types::ARRAY) {
            let element = node
                .items
                .and_then(|id| self.value(id, &format!("{pointer}/0")));
            Some(element.into_iter().collect())
        } else {
            let scalars = [json!(1), json!(true), Value::Null];
            scalars
                .into_iter()
                .find(|value| types.contains(Types::of_value(value)))
        };
        self.open.pop();
        let Some(sample) = sample else {
            self.faults.truncate(before);
            return None;
        };

        let others = json!([null, true, 1, 1.5, "a", "1", "true", "", [], [1], ["a"], {}]);
        for other in others.as_array()? {
            // The caller refuses arguments that are no object.
            if !types.contains(Types::of_value(other)) && !pointer.is_empty() {
                self.fault(pointer, other.clone(), Reason::Any);
            }
        }
        if !names.is_empty() {
            let listed = names.len();
            self.fault(pointer, json!(UNLISTED), Reason::UnknownVariant { listed });
        }
        if sample.is_object() && !types.contains(Types::ARRAY) && !pointer.is_empty() {
            self.fault(pointer, json!([]), Reason::WrongType);
        }
        for (bound, step) in node.range.iter().zip([-1, 1]) {
            if let Some(bound) = bound {
                self.fault(pointer, beyond(bound, step), Reason::Any);
            }
        }
        Some(sample)
    }

    fn object(&mut self, node: &Node, pointer: &str) -> Option<Value> {
        let inner =
            |name: &str| format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"));
        let mut members = serde_json::Map::new();
        for property in &node.properties {
            match self.value(property.node, &inner(&property.name)) {
                Some(value) => drop(members.insert(property.name.to_string(), value)),
                None if property.is_required => return None,
                None => {}
            }
        }
        if let Some(id) = node.additional {
            let mut with_more = members.clone();
            match self.value(id, &inner(UNLISTED)) {
                Some(value) => drop(members.insert(UNLISTED.into(), value)),
                None if self.outline.nodes[id].types == Types::NONE => {
                    with_more.insert(UNLISTED.into(), json!(1));
                    self.fault(pointer, with_more.into(), Reason::Any);
                }
                None => {}
            }
        }
        for name in node.required() {
            let mut without = members.clone();
            without.remove(name);
            self.fault(pointer, without.into(), Reason::Any);
        }
        Some(members.into())
    }

    fn fault(&mut self, pointer: &str, value: Value, reason: Reason) {
        self.faults.push(Fault {
            pointer: pointer.into(),
            value,
            reason,
        });
    }
}

/// A number past `bound`, on the side that the sign of `step` gives.
fn beyond(bound: &Number, step: i128) -> Value {
    let next = bound.as_i128().and_then(|n| Number::from_i128(n + step));
    next.map_or_else(|| json!(bound.as_f64().map(|n| n * 2.0)), Value::from)
}
