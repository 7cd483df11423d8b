use serde_json::json;

use crate::schema::outline::property_types;
use crate::schema::portable::portability_problems;
use crate::schema::types::Types;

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
