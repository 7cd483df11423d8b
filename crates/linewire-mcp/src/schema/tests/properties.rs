use linewire::{Kernel, Raw};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::schema::outline::Outline;
use crate::schema::plain;
use crate::schema::validator::Validator;

fn for_all<S: Strategy>(cases: u32, values: S, test: impl Fn(S::Value)) {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&values, |value| {
        test(value);
        Ok(())
    });
    outcome.unwrap();
}

const NAMES: &[&str] = &["a", "b", "1", "é\n"];

fn name() -> impl Strategy<Value = String> + Clone {
    select(NAMES).prop_map(String::from)
}

/// A second validator, so that ours is not its own judge.
fn independent(schema: Value) -> impl Fn(&Value) -> bool {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:schema", schema).unwrap();
    let index = compiler.compile("urn:schema", &mut schemas).unwrap();
    move |value| schemas.validate(value, index).is_ok()
}

fn values() -> impl Strategy<Value = Value> {
    let leaves = json!([null, true, 0, -1, 255, 256, 1.5, "a", "b", "é\n", [], {}]);
    select(leaves.as_array().unwrap().clone()).prop_recursive(3, 8, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            btree_map(name(), inner, 0..3).prop_map(Value::from_iter),
        ]
    })
}

fn schemas(leaves: Value) -> impl Strategy<Value = Value> {
    select(leaves.as_array().unwrap().clone()).prop_recursive(3, 8, 3, |inner| {
        prop_oneof![
            inner.clone().prop_map(|items| json!({"items": items})),
            inner
                .clone()
                .prop_map(|some| json!({"anyOf": [some, {"type": "null"}]})),
            (inner.clone(), inner, any::<bool>()).prop_map(|(a, others, is_required)| json!({
                "properties": {"a": a, "b": {"$ref": "#"}},
                "required": if is_required { vec!["a"] } else { vec![] },
                "additionalProperties": others,
            })),
        ]
    })
}

#[test]
fn the_plain_walk_agrees_with_an_independent_validator() {
    let leaves = json!([
        true, false, {"type": "string"}, {"type": ["number", "array"]}, {"enum": ["a", "é\n", null]},
        {"type": "integer", "minimum": 0, "maximum": 255}, {"minimum": 0}, {"type": "object"},
    ]);
    for_all(
        100,
        (schemas(leaves), vec(values(), 20)),
        |(schema, values)| {
            let outline = Outline::new(&schema);
            assert_eq!(outline.beyond_plain, None);
            let is_valid = independent(schema);
            for value in values {
                let verdict =
                    plain::check(&outline, Raw::new(&value.to_string(), Kernel::detect()));
                assert_eq!(verdict.is_ok(), is_valid(&value), "{value}");
            }
        },
    );
}

#[test]
fn validating_text_agrees_with_an_independent_validator() {
    let leaves = json!([
        {"uniqueItems": true}, {"const": [0.0]}, {"enum": [{"a": true}, 1.5, "a", {}]},
        {"minLength": 2}, {"pattern": "^é"}, {"exclusiveMaximum": 255}, {"multipleOf": 2},
        {"propertyNames": {"maxLength": 1}}, {"maxProperties": 1}, {"contains": {"type": "integer"}},
        {"patternProperties": {"^a": true}, "unevaluatedProperties": false}, {"minItems": 1},
    ]);
    for_all(
        100,
        (schemas(leaves), vec(values(), 20)),
        |(schema, values)| {
            let validator = Validator::new(&schema).unwrap();
            let is_valid = independent(schema);
            for value in values {
                let verdict = validator.check(&format!("{value:#}"));
                assert_eq!(verdict.is_ok(), is_valid(&value), "{value}");
            }
        },
    );
}
