//! The official schemas and examples, which are kept outside the repository.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use linewire_mcp::Revision;
use serde_json::Value;

pub fn read(name: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../../shared/spec")
        .join(name);
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Client,
    Server,
}

pub struct Schema {
    revision: Revision,
    compiler: boon::Compiler,
    compiled: boon::Schemas,
    section: &'static str,
    /// The definition of each method's request or notification.
    by_method: HashMap<String, String>,
    names: BTreeSet<String>,
}

impl Schema {
    pub fn load(revision: Revision) -> Self {
        let schema: Value =
            serde_json::from_str(&read(&format!("mcp-{revision}.schema.json"))).unwrap();
        let section = if schema.get("$defs").is_some() {
            "$defs"
        } else {
            "definitions"
        };
        let definitions = schema[section].as_object().unwrap();
        let by_method = definitions
            .iter()
            .filter(|(name, _)| !name.starts_with("Client"))
            .filter_map(|(name, body)| {
                Some((
                    body["properties"]["method"]["const"].as_str()?.to_owned(),
                    name.clone(),
                ))
            });
        let (by_method, names) = (by_method.collect(), definitions.keys().cloned().collect());
        let mut compiler = boon::Compiler::new();
        compiler.enable_format_assertions();
        // boon's check of this format cuts a template at the `?` of `{?x}`.
        compiler.register_format(boon::Format {
            name: "uri-template",
            func: |_| Ok(()),
        });
        compiler.add_resource("urn:mcp:schema", schema).unwrap();
        Self {
            revision,
            compiler,
            compiled: boon::Schemas::new(),
            section,
            by_method,
            names,
        }
    }

    pub fn validate(&mut self, name: &str, value: &Value) -> Result<(), String> {
        let location = format!("urn:mcp:schema#/{}/{name}", self.section);
        let index = self
            .compiler
            .compile(&location, &mut self.compiled)
            .unwrap();
        self.compiled
            .validate(value, index)
            .map_err(|error| format!("{error:#}"))
    }

    /// Checks each message as the narrowest definition that applies, and returns those used.
    pub fn check(&mut self, transcript: &[(Side, Value)]) -> BTreeSet<String> {
        let mut used = BTreeSet::new();
        let mut asked = HashMap::new();
        for (side, message) in transcript {
            let (name, part) = if let Some(method) = message["method"].as_str() {
                let name = self
                    .by_method
                    .get(method)
                    .unwrap_or_else(|| panic!("{} has no {method}", self.revision));
                asked.insert(
                    (*side == Side::Client, message["id"].to_string()),
                    name.clone(),
                );
                (name.clone(), message)
            } else if let Some(result) = message.get("result") {
                let request = &asked[&(*side != Side::Client, message["id"].to_string())];
                let name = match request.replace("Request", "Result") {
                    _ if result["resultType"] == "input_required" => "InputRequiredResult".into(),
                    name if self.names.contains(&name) => name,
                    _ => "EmptyResult".into(),
                };
                (name, result)
            } else {
                (error_name(self.revision, message).into(), message)
            };
            for (name, value) in [("JSONRPCMessage", message), (&name, part)] {
                if let Err(why) = self.validate(name, value) {
                    panic!("{}: {message} is no {name}: {why}", self.revision);
                }
            }
            used.insert(name);
        }
        used
    }
}

fn error_name(revision: Revision, message: &Value) -> &'static str {
    match message["error"]["code"].as_i64() {
        Some(-32021) => "MissingRequiredClientCapabilityError",
        Some(-32022) => "UnsupportedProtocolVersionError",
        _ if revision < Revision::V2025_11_25 => "JSONRPCError",
        _ => "JSONRPCErrorResponse",
    }
}
