use std::collections::HashMap;

use schemars::JsonSchema;
use serde_json::{Value, json};

use crate::schema::derive::MAX_INLINED;
use crate::schema::outline::property_types;
use crate::schema::portable::{input_schema, output_schema, portability_problems};
use crate::schema::types::Types;

fn listed<T: JsonSchema>() -> Value {
    let schema = input_schema::<T>().into();
    assert_eq!(portability_problems(&schema), [], "{schema}");
    schema
}

#[derive(JsonSchema)]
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

#[derive(JsonSchema)]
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
    #[derive(JsonSchema)]
    enum Target {
        Path(String),
        Id(u64),
    }
    #[derive(JsonSchema)]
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

#[derive(JsonSchema)]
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
    let schema = output_schema::<Options>();
    for name in ["flag", "list", "speed"] {
        assert!(property_types(&schema, name).contains(Types::NULL));
    }
}

#[test]
fn arrays_have_items_and_no_schema_is_a_boolean() {
    #[derive(JsonSchema)]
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
            #[derive(JsonSchema)]
            struct $outer { a: $inner, b: $inner, c: Option<$inner> }
        )*};
    }
    nest!(L1 L2 L2 L3 L3 L4 L4 L5 L5 L6 L6 L7 L7 L8 L8 L9 L9 String);
    assert!(!listed::<L7>().to_string().contains("$ref"));
    let schema = listed::<L1>();
    assert!(schema.to_string().len() < MAX_INLINED + 4096);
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
    input_schema::<Speed>();
}

#[test]
fn what_hosts_refuse_is_found_with_its_place() {
    let schema = json!({"oneOf": [{"properties": {
        "a/b": {"type": ["array", "null"]},
        "c": true,
        "d": {"enum": [null]},
        "e": {"oneOf": [{"const": "x"}]},
    }}]});
    let found = Vec::from_iter(
        portability_problems(&schema)
            .iter()
            .map(ToString::to_string),
    );
    assert_eq!(
        found,
        [
            "the root's `type` is not \"object\"",
            "`oneOf` at the root",
            "/oneOf/0/properties/a~1b: a list as `type`",
            "/oneOf/0/properties/a~1b: an array without `items`",
            "/oneOf/0/properties/c: a boolean in place of a schema",
            "/oneOf/0/properties/d: null inside `enum`",
            "/oneOf/0/properties/e: a `oneOf` of constants in place of `enum`",
        ]
    );
}

#[test]
fn a_property_is_typed_through_every_kind_of_indirection() {
    let (string, pin) = (
        json!({"type": "string"}),
        |s| json!({"properties": {"pin": s}}),
    );
    let mut circular = vec![json!({"$ref": "#"}); 5000];
    circular.push(pin(string.clone()));
    for schema in [
        pin(json!({"const": "12"})),
        pin(json!({"oneOf": [string, {"enum": ["a"]}]})),
        pin(json!({"allOf": [string, {"minLength": 1}]})),
        json!({"properties": {"pin": {"$ref": "#/$defs/a%20b"}}, "$defs": {"a b": string}}),
        json!({"additionalProperties": string}),
        json!({"patternProperties": {"^p": string}, "additionalProperties": false}),
        json!({"allOf": [pin(string.clone()), pin(json!({"minLength": 1}))]}),
        json!({"oneOf": [pin(string.clone()), {"required": ["other"]}]}),
        json!({"anyOf": circular}),
    ] {
        assert_eq!(property_types(&schema, "pin"), Types::STRING, "{schema}");
    }
    assert_eq!(property_types(&json!({}), "pin"), Types::ANY);
}
