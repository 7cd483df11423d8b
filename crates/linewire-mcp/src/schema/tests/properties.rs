use std::collections::{BTreeMap, BTreeSet};

use linewire::{Kernel, Payload, Raw};
use proptest::collection::{btree_map, btree_set, vec};
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::schema::outline::Outline;
use crate::schema::plain;
use crate::schema::portable::{input_schema, output_schema, portability_problems};
use crate::schema::rules::InputRules;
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
enum Level {
    /// Documented.
    Low,
    High,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Record {
    level: Option<Level>,
    pair: (u8, String, Level),
    set: BTreeSet<i16>,
    map: BTreeMap<String, Vec<Value>>,
    children: Vec<Record>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "tag")]
enum Internal {
    Unit,
    Number { value: i64, level: Level },
    Text { value: String, level: Option<bool> },
    Nested(Record),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "t", content = "c")]
enum Adjacent {
    Unit,
    Pair(u32, Level),
    Inner(Internal),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Untagged {
    Text(String),
    Named { a: Vec<Untagged> },
    Map(BTreeMap<String, u8>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Flattened {
    own: Option<Untagged>,
    #[serde(flatten)]
    first: Internal,
    #[serde(flatten)]
    second: Adjacent,
}

const NAMES: &[&str] = &["a", "b", "1", "é\n"];

fn name() -> impl Strategy<Value = String> + Clone {
    select(NAMES).prop_map(String::from)
}

fn level() -> impl Strategy<Value = Level> + Clone {
    select(vec![Level::Low, Level::High])
}

fn record() -> BoxedStrategy<Record> {
    let fields = (
        option::of(level()),
        (any::<u8>(), name(), level()),
        btree_set(any::<i16>(), 0..3),
        btree_map(name(), vec(name().prop_map(Value::from), 0..2), 0..2),
    );
    let leaf = fields.prop_map(|(level, pair, set, map)| Record {
        level,
        pair,
        set,
        map,
        children: Vec::new(),
    });
    let leaf = leaf.boxed();
    let parent = (leaf.clone(), vec(leaf, 0..2));
    parent
        .prop_map(|(parent, children)| Record { children, ..parent })
        .boxed()
}

fn internal() -> BoxedStrategy<Internal> {
    prop_oneof![
        Just(Internal::Unit),
        (any::<i64>(), level()).prop_map(|(value, level)| Internal::Number { value, level }),
        (name(), any::<Option<bool>>()).prop_map(|(value, level)| Internal::Text { value, level }),
        record().prop_map(Internal::Nested),
    ]
    .boxed()
}

fn adjacent() -> impl Strategy<Value = Adjacent> {
    prop_oneof![
        Just(Adjacent::Unit),
        (any::<u32>(), level()).prop_map(|(n, level)| Adjacent::Pair(n, level)),
        internal().prop_map(Adjacent::Inner),
    ]
}

/// Only the variants that are objects, as arguments must be.
fn untagged() -> impl Strategy<Value = Untagged> {
    let map = || btree_map(name(), any::<u8>(), 0..3).prop_map(Untagged::Map);
    let inner = prop_oneof![name().prop_map(Untagged::Text), map()];
    prop_oneof![map(), vec(inner, 0..3).prop_map(|a| Untagged::Named { a })]
}

fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(members) => (members.iter())
            .filter(|(_, value)| !value.is_null())
            .map(|(name, value)| (name.clone(), without_nulls(value)))
            .collect(),
        Value::Array(elements) => elements.iter().map(without_nulls).collect(),
        other => other.clone(),
    }
}

/// A second validator, so that the listing is not judged by the code that enforces it.
fn independent(schema: Value) -> impl Fn(&Value) -> bool {
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.add_resource("urn:schema", schema).unwrap();
    let index = compiler.compile("urn:schema", &mut schemas).unwrap();
    move |value| schemas.validate(value, index).is_ok()
}

fn allows_every<T>(values: impl Strategy<Value = T>)
where
    T: Serialize + DeserializeOwned + JsonSchema + PartialEq + std::fmt::Debug,
{
    let listed = Value::from(input_schema::<T>());
    assert_eq!(portability_problems(&listed), []);
    let (input, output) = (
        independent(listed.clone()),
        independent(output_schema::<T>()),
    );
    let rules = InputRules::derived::<T>().unwrap();
    for_all(100, values, |value| {
        let json = serde_json::to_value(&value).unwrap();
        assert!(input(&without_nulls(&json)), "{json} against {listed}");
        assert!(output(&json), "{json}");
        for text in [json.to_string(), without_nulls(&json).to_string()] {
            let arguments = Raw::new(&text, Kernel::detect());
            let decoded = rules.decode(arguments, true, |raw| Payload::from(raw).decode::<T>());
            assert_eq!(decoded.as_ref(), Ok(&value));
            assert_eq!(rules.mend(arguments, true), Ok(None));
        }
    });
}

#[test]
fn a_listed_schema_forbids_no_value_of_its_type() {
    allows_every(record());
    allows_every(internal());
    allows_every(adjacent());
    allows_every(untagged());
    let parts = (option::of(untagged()), internal(), adjacent());
    allows_every(parts.prop_map(|(own, first, second)| Flattened { own, first, second }));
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
