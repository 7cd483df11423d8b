//! The judge against two independent ones: the TypeScript client, and the official schemas.

use std::path::{Path, PathBuf};
use std::process::Command;

use linewire_mcp::Revision;
use linewire_mcp::internal::Validator;
use linewire_tests::process::{finish, piped};
use serde_json::{Value, json};

use crate::faulty::sound_result;
use crate::planted::BadResult;
use crate::support::{LINEWIRE, faulty, report};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The errors that the TypeScript client gives while it uses every feature of the test server.
pub fn typescript_errors(era: &str, fault: &str) -> Vec<String> {
    let client = root().join("target/interop/node/dist/client2.js");
    assert!(client.exists(), "run tests/interop/setup first");
    let steps = [
        json!({"op": "tools"}),
        json!({"op": "call", "params": {"name": "sleep", "arguments": {"ms": 0}}}),
        json!({"op": "prompts"}),
        json!({"op": "get", "params": {"name": "greet", "arguments": {"who": "Ada"}}}),
        json!({"op": "resources"}),
        json!({"op": "read", "params": {"uri": "test://a"}}),
    ];
    let mut node = Command::new("node");
    node.arg(client).arg(era).args(faulty(fault));
    let output = finish(
        piped(node).spawn().unwrap(),
        steps.map(|step| format!("{step}\n")).concat().as_bytes(),
    );
    let answers = String::from_utf8(output.stdout).unwrap();
    let mut errors = Vec::from_iter(
        answers
            .lines()
            .filter(|line| line.starts_with(r#"{"error""#))
            .map(String::from),
    );
    match answers.lines().next() {
        Some(first) => assert_eq!(first.contains("2026"), era == "modern", "{first}"),
        None => errors.push(String::from_utf8(output.stderr).unwrap()),
    }
    errors
}

pub fn typescript_gives_its_known_verdict(planted: &BadResult) {
    let errors = typescript_errors(planted.era, planted.fault);
    assert_eq!(!errors.is_empty(), planted.is_refused, "{errors:?}");
}

const RESULTS: [(&str, &str); 10] = [
    ("initialize", "InitializeResult"),
    ("server/discover", "DiscoverResult"),
    ("tools/list", "ListToolsResult"),
    ("tools/call", "CallToolResult"),
    ("prompts/list", "ListPromptsResult"),
    ("prompts/get", "GetPromptResult"),
    ("resources/list", "ListResourcesResult"),
    ("resources/templates/list", "ListResourceTemplatesResult"),
    ("resources/read", "ReadResourceResult"),
    ("completion/complete", "CompleteResult"),
];

/// The value itself, and each value that differs from it in one place. Every object is also given
/// each of `names` as a member, so that a rule which the judge lacks is noticed.
fn mutants(value: &Value, names: &[&str]) -> Vec<Value> {
    let others = [
        json!(null),
        json!(-1.5),
        json!("AAAA"),
        json!([7]),
        json!({}),
    ];
    let mut all = vec![value.clone()];
    match value {
        Value::Object(members) => {
            for (key, member) in members {
                let mut without = value.clone();
                without.as_object_mut().unwrap().remove(key);
                all.push(without);
                // What is inside a schema is judged as JSON Schema, which the official ones skip.
                let inner = if key.ends_with("Schema") {
                    Vec::new()
                } else {
                    mutants(member, names)
                };
                all.extend(
                    others
                        .iter()
                        .chain(inner.iter().skip(1))
                        .map(|other| with(value, key.as_str(), other)),
                );
            }
            let absent = names.iter().filter(|name| !members.contains_key(**name));
            all.extend(absent.map(|name| with(value, *name, &others[1])));
        }
        Value::Array(values) => {
            for (index, element) in values.iter().enumerate() {
                let inner = mutants(element, names);
                all.extend(
                    others
                        .iter()
                        .chain(&inner[1..])
                        .map(|other| with(value, index, other)),
                );
            }
        }
        _ => {}
    }
    all
}

fn with(value: &Value, place: impl serde_json::value::Index, new: &Value) -> Value {
    let mut changed = value.clone();
    changed[place] = new.clone();
    changed
}

/// The judge, reached through `inspect`, must find a breach exactly where the schema does.
pub fn the_rules_agree_with_the_official_schemas() {
    let spec = root().join("../shared/spec");
    let read = |name: String| std::fs::read_to_string(spec.join(name)).unwrap();
    let examples = read("mcp-2026-07-28.examples.jsonl".into());
    let examples = Vec::from_iter(
        examples
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap()),
    );
    let names = [
        "_meta",
        "annotations",
        "description",
        "execution",
        "experimental",
        "extensions",
        "icons",
        "instructions",
        "mimeType",
        "nextCursor",
        "outputSchema",
        "size",
        "title",
        "websiteUrl",
    ];
    let mut disagreements = Vec::new();
    for revision in Revision::ALL {
        let mut schema: Value =
            serde_json::from_str(&read(format!("mcp-{revision}.schema.json"))).unwrap();
        let definitions = if schema["$defs"].is_object() {
            "$defs"
        } else {
            "definitions"
        };
        for (method, kind) in RESULTS {
            if schema[definitions][kind].is_null() {
                continue;
            }
            schema["allOf"] = json!([{"$ref": format!("#/{definitions}/{kind}")}]);
            let validator = Validator::new(&schema).unwrap();
            let mut sound = sound_result(method, &Value::Null, revision.is_modern()).unwrap();
            if method == "initialize" {
                sound["protocolVersion"] = json!(revision.name());
            } else if method == "tools/call" && *revision < Revision::V2025_06_18 {
                sound["content"].as_array_mut().unwrap().truncate(3);
            }
            let mut results = mutants(&sound, &names);
            // The schema takes any string as the type of a result, which the text does not.
            results.retain(|result| result["resultType"] != "AAAA");
            let official = examples
                .iter()
                .filter(|it| it["type"] == kind && revision.is_modern());
            results.extend(official.map(|example| example["value"].clone()));

            let params =
                json!({"_meta": {"io.modelcontextprotocol/protocolVersion": revision.name()}});
            let lines = results.iter().map(|result| {
                let request =
                    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
                format!(
                    "{request}\n{}\n",
                    json!({"jsonrpc": "2.0", "id": 1, "result": result})
                )
            });
            let mut inspect = Command::new(LINEWIRE);
            inspect.args(["inspect", "--json", "-"]);
            let report = report(&finish(
                piped(inspect).spawn().unwrap(),
                String::from_iter(lines).as_bytes(),
            ));
            assert_eq!(report["answered"], results.len());
            for (index, result) in results.iter().enumerate() {
                let mut problems = report["problems"].as_array().unwrap().iter();
                let ours = problems.find(|problem| problem["line"] == 2 * index + 2);
                // These two hold any JSON, but the generated schema of JSON values lacks fractions.
                let is_free = |path: &str| {
                    ["capabilities.logging.", "capabilities.completions."]
                        .iter()
                        .any(|it| path.starts_with(it))
                };
                let theirs = validator
                    .check(&result.to_string())
                    .err()
                    .filter(|it| !is_free(&it.path));
                if ours.is_some() != theirs.is_some() {
                    disagreements.push(format!(
                        "{revision} {method}: ours {:?}, theirs {theirs:?}",
                        ours.map(|it| &it["cause"])
                    ));
                }
            }
        }
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}
