//! Work on a peer's JSON Schemas. A schema can make that work take any time, so it runs on a
//! thread that can be abandoned.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use linewire_core::Raw;
use linewire_mcp::internal::{Types, Validator, Violation, portability_problems, property_types};
use serde_json::Value;

use crate::json::{raw, string};

/// The longest schema that is read. Its tree can take a hundred times as much.
const SIZE_LIMIT: usize = 1 << 20;

/// Enough for a schema as deep as a line can be. Only the part that is used becomes resident.
const STACK: usize = 256 << 20;

/// Runs `work`, and gives up after `limit`.
fn within<T: Send + 'static>(
    limit: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    let (sender, done) = mpsc::channel();
    let thread = thread::Builder::new().stack_size(STACK);
    thread.spawn(move || drop(sender.send(work()))).ok()?;
    done.recv_timeout(limit).ok()
}

/// serde_json's own parser stops at 128 levels, and a valid schema may have more.
fn tree(json: Raw<'_>) -> Value {
    if json.is_object() {
        let members = json.members().map_while(Result::ok);
        Value::Object(
            members
                .map(|(key, value)| (key.to_string(), tree(value)))
                .collect(),
        )
    } else if json.is_array() {
        json.elements().map_while(Result::ok).map(tree).collect()
    } else {
        string(json).map_or_else(
            || serde_json::from_str(json.text()).unwrap_or(f64::MAX.into()),
            Value::from,
        )
    }
}

fn with_tree<T: Send + 'static>(
    schema: Raw<'_>,
    limit: Duration,
    work: impl FnOnce(&Value) -> T + Send + 'static,
) -> Option<T> {
    let text = Some(schema.text())
        .filter(|text| text.len() <= SIZE_LIMIT)?
        .to_owned();
    within(limit, move || work(&tree(raw(&text))))
}

type Compiled = Result<Arc<Validator>, String>;

/// The schema's validator or the reason why it has none, and what hosts refuse in it as an input
/// schema. Like the functions below, it gives `None` for a schema that is too large or too slow.
pub fn compile(schema: Raw<'_>, limit: Duration) -> Option<(Compiled, Vec<Violation>)> {
    with_tree(schema, limit, |schema| {
        (
            Validator::new(schema).map(Arc::new),
            portability_problems(schema),
        )
    })
}

pub fn validate(
    validator: &Arc<Validator>,
    value: Raw<'_>,
    limit: Duration,
) -> Option<Result<(), Violation>> {
    let (validator, text) = (Arc::clone(validator), value.text().to_owned());
    within(limit, move || validator.check(&text))
}

/// Those of `names` for which the schema asks for a string, alone or among other types.
pub fn string_properties(
    schema: Raw<'_>,
    mut names: Vec<String>,
    limit: Duration,
) -> Option<Vec<String>> {
    with_tree(schema, limit, move |schema| {
        let is_string = |types: Types| types != Types::ANY && types.contains(Types::STRING);
        names.retain(|name| is_string(property_types(schema, name)));
        names
    })
}
