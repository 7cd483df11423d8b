//! The schemas that a server lists for Rust types, and for schemas that were written by hand.

// The types here exist for their schemas, so their fields are never read.
#![allow(dead_code)]

use std::collections::HashMap;

use linewire_mcp::internal::{Types, portability_problems, property_types};
use linewire_mcp::{Revision, Server, Structured, Tool};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::raw;

/// The server's first tool, as a client sees it.
fn listing(server: &Server) -> Value {
    let mut reply = raw::open(server, Revision::V2025_11_25).call("tools/list", json!({}));
    reply["result"]["tools"][0].take()
}

fn listed<T: DeserializeOwned + JsonSchema>() -> Value {
    let server = Server::new("listings", "1").tool(Tool::new("t", ""), |_: T, _| ());
    let schema = listing(&server)["inputSchema"].take();
    assert_eq!(portability_problems(&schema), [], "{schema}");
    schema
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Shape {
    /// A round one.
    Circle {
        size: f64,
        label: Option<String>,
    },
    Text {
        size: String,
    },
    Point,
}

#[derive(Serialize, Deserialize, JsonSchema)]
enum Speed {
    /// Takes care.
    Slow,
    Fast,
}

#[test]
fn an_enum_at_the_root_becomes_one_object() {
    assert_eq!(
        listed::<Shape>(),
        json!({
            "type": "object",
            "description": "The fields go together as follows.\n\
                - `kind` = \"circle\", `size`, optionally `label`: A round one.\n\
                - `kind` = \"text\", `size`\n\
                - `kind` = \"point\"",
            "properties": {
                "kind": {"type": "string", "enum": ["circle", "text", "point"]},
                "label": {"type": "string"},
                "size": {"anyOf": [{"type": "number"}, {"type": "string"}]},
            },
            "required": ["kind"],
        })
    );
}

#[test]
fn flattened_enums_join_the_fields_beside_them() {
    #[derive(Deserialize, JsonSchema)]
    enum Target {
        Path(String),
        Id(u64),
    }
    #[derive(Deserialize, JsonSchema)]
    struct Draw {
        layer: u8,
        #[serde(flatten)]
        shape: Shape,
        #[serde(flatten)]
        target: Target,
    }
    let schema = listed::<Draw>();
    let mut names = Vec::from_iter(schema["properties"].as_object().unwrap().keys());
    names.sort();
    assert_eq!(names, ["Id", "Path", "kind", "label", "layer", "size"]);
    assert_eq!(schema["required"], json!(["layer", "kind"]));
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
struct Options {
    flag: Option<bool>,
    list: Option<Vec<Option<i32>>>,
    /// How to go.
    speed: Option<Speed>,
}

#[test]
fn options_have_one_type_and_documented_variants_are_one_enum() {
    let schema = listed::<Options>();
    assert_eq!(schema.get("required"), None);
    assert_eq!(
        schema["properties"],
        json!({
            "flag": {"type": "boolean"},
            "list": {"type": "array", "items": {"type": "integer"}},
            "speed": {
                "type": "string",
                "enum": ["Fast", "Slow"],
                "description": "How to go.\n\n- `Slow`: Takes care.",
            },
        })
    );
}

#[test]
fn output_schemas_still_allow_null() {
    let server = Server::new("listings", "1")
        .tool(Tool::new("t", ""), |(), _| Structured(Options::default()));
    let schema = listing(&server)["outputSchema"].take();
    for name in ["flag", "list", "speed"] {
        assert!(property_types(&schema, name).contains(Types::NULL));
    }
}

#[test]
fn arrays_have_items_and_no_schema_is_a_boolean() {
    #[derive(Deserialize, JsonSchema)]
    struct Mixed {
        pair: (i32, String),
        none: [u8; 0],
        map: HashMap<String, Vec<Value>>,
        #[schemars(extend("format" = "interval"))]
        span: String,
    }
    let properties = listed::<Mixed>()["properties"].take();
    let either = json!({"anyOf": [{"type": "integer"}, {"type": "string"}]});
    assert_eq!(properties["pair"]["items"], either);
    assert_eq!(properties["none"]["items"], json!({}));
    assert_eq!(
        properties["map"]["additionalProperties"]["items"],
        json!({})
    );
    assert_eq!(properties["span"]["format"], "interval");
}

#[test]
fn inlining_stops_at_its_limit() {
    macro_rules! nest {
        ($($outer:ident $inner:ident)*) => {$(
            #[derive(Deserialize, JsonSchema)]
            struct $outer { a: Box<$inner>, b: Box<$inner>, c: Option<Box<$inner>> }
        )*};
    }
    nest!(L1 L2 L2 L3 L3 L4 L4 L5 L5 L6 L6 L7 L7 L8 L8 L9 L9 String);
    assert!(!listed::<L7>().to_string().contains("$ref"));
    let schema = listed::<L1>();
    let server = Server::new("listings", "1").tool(Tool::new("t", ""), |_: L1, _| "taken");
    let nested = |leaf: Value| (0..9).fold(leaf, |inner, _| json!({"a": inner, "b": inner}));
    let mut client = raw::open(&server, Revision::V2026_07_28);
    let mut text =
        |leaf| client.tool("t", nested(leaf))["result"]["content"][0]["text"].to_string();
    assert_eq!(text(json!("")), r#""taken""#);
    assert!(text(json!(1)).contains("a.a.a.a.a.a.a.a.a: "));
    assert!(schema.to_string().len() < 36 * 1024);
    assert_eq!(schema["properties"]["c"]["type"], "object");
    assert!(schema["$defs"].get("L2").is_none() && schema["$defs"].get("L9").is_some());
}

#[test]
fn no_arguments_and_any_arguments_are_objects() {
    let empty = json!({"type": "object", "properties": {}});
    assert_eq!([listed::<()>(), listed::<Value>()], [empty.clone(), empty]);
}

#[test]
#[should_panic = "must be a struct with named fields"]
fn a_type_that_is_never_an_object_is_refused() {
    listed::<Speed>();
}

#[test]
fn the_same_forms_are_listed_at_any_depth() {
    type Cell = (Speed, Option<u64>);
    #[derive(Deserialize, JsonSchema)]
    #[serde(untagged)]
    enum Root {
        Shaped(Shape),
        Deep {
            /// A comment of its own.
            any: Option<Value>,
            rows: Vec<HashMap<String, Option<Cell>>>,
            shapes: Option<Vec<Option<Shape>>>,
            twice: Option<Option<Options>>,
            by_number: HashMap<u8, Value>,
            object: serde_json::Map<String, Value>,
            wait: std::time::Duration,
            address: std::net::IpAddr,
            next: Option<Box<Root>>,
        },
    }
    let schema = listed::<Root>();
    let text = schema.to_string();
    for refused in ["null", "true", "oneOf", "const", "uint"] {
        assert!(!text.contains(refused), "{refused} in {text}");
    }
    assert_eq!(schema["properties"]["address"]["format"], "ip");
}

#[test]
fn a_written_schema_goes_out_as_written() {
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "oneOf": [{"required": ["a"]}, {"required": ["b"]}],
        "properties": {
            "a": {"type": ["integer", "null"], "format": "uint8", "default": null},
            "b": {"prefixItems": [true, {"$ref": "#/$defs/c"}], "type": "array"},
        },
        "$defs": {"c": {"oneOf": [{"const": "x"}, {"const": "y"}]}, "unused": false},
        "x-vendor": 1,
    });
    let tool = Tool::new("t", "")
        .with("inputSchema", schema.clone())
        .with("outputSchema", schema.clone());
    let server = || Server::new("listings", "1");
    for server in [
        server().tool(tool.clone(), |options: Options, _| Structured(options)),
        server().inline_tool(tool, |_| Ok(())),
    ] {
        let listing = listing(&server);
        assert_eq!(
            [&listing["inputSchema"], &listing["outputSchema"]],
            [&schema; 2]
        );
    }
}

#[test]
fn a_name_that_hosts_may_refuse_gets_a_warning_with_the_rule() {
    const IS_CHILD: &str = "LINEWIRE_TEST_REGISTERS_TOOLS";
    let (longest, too_long) = ("a".repeat(128), "b".repeat(129));
    let refused = ["get weather", "", "día", "a/b", "a\n\u{1b}[2J", &too_long];
    if std::env::var_os(IS_CHILD).is_some() {
        let server = Server::new("listings", "1");
        for name in refused.iter().chain(&["Get_weather-2.0", &longest]) {
            server.tool(Tool::new(name, ""), |(), _| ());
        }
        server.inline_tool(Tool::new("in line", ""), |_| Ok(()));
        return;
    }
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    child
        .arg("listings::a_name_that_hosts_may_refuse")
        .env(IS_CHILD, "1");
    let stderr = String::from_utf8(child.output().unwrap().stderr).unwrap();
    assert_eq!(stderr.lines().count(), refused.len() + 1, "{stderr}");
    assert!(
        stderr
            .lines()
            .all(|line| line.contains("1 to 128 characters")),
        "{stderr}"
    );
    assert!(
        stderr.contains("get weather") && !stderr.contains('\u{1b}'),
        "{stderr}"
    );
}
