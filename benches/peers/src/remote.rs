//! Lets the test driver steer a client: see "Clients" in `tests/interop/README.md`.

use std::io;

use linewire_typed::Failure;
use serde::Deserialize;
use serde_json::{Map, Value, json};

/// A tool or prompt with its arguments.
#[derive(Debug, Deserialize)]
pub struct Named {
    /// Its name.
    pub name: String,
    /// Its arguments.
    pub arguments: Map<String, Value>,
}

/// One thing for a client to do.
#[derive(Debug, Deserialize)]
#[serde(tag = "op", content = "params", rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Step {
    Tools,
    Resources,
    Prompts,
    Call(Named),
    Calls(Vec<Named>),
    Progress(Named),
    Cancel(Named),
    Read { uri: String },
    Get(Named),
    Watch { uri: String },
    Changes,
}

/// Reports the agreed revision, then performs steps until stdin ends. `code_of` finds the
/// JSON-RPC error code in a failure.
pub fn obey(
    version: &str,
    mut perform: impl FnMut(Step) -> Result<Value, Failure>,
    code_of: impl Fn(&Failure) -> Option<i64>,
) -> Result<(), Failure> {
    println!("{}", json!({"ok": version}));
    for line in io::stdin().lines() {
        let answer = match perform(serde_json::from_str(&line?)?) {
            Ok(value) => json!({"ok": value}),
            Err(error) => json!({"error": error.to_string(), "code": code_of(&error)}),
        };
        println!("{answer}");
    }
    Ok(())
}
