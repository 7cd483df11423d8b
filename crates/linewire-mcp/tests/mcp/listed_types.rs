//! For values of many types, the listed schemas allow the value, and a tool gets it back whole.

use std::collections::{BTreeMap, BTreeSet};

use linewire_mcp::internal::portability_problems;
use linewire_mcp::{Server, Structured};
use proptest::collection::{btree_map, btree_set, vec};
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::raw;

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

fn allows_every<T>(values: impl Strategy<Value = T>)
where
    T: Serialize + DeserializeOwned + JsonSchema,
{
    let server = Server::new("echo", "1")
        .tool(raw::tool("typed"), |value: T, _| Structured(value))
        .inline_tool(raw::tool("inline").with_input::<T>(), |call| {
            let value: T = call.arguments()?;
            call.reply_structured(&value);
            Ok(())
        });
    let mut client = raw::open(&server, raw::MODERN);
    let listing = client.call("tools/list", json!({}))["result"]["tools"][0].take();
    assert_eq!(portability_problems(&listing["inputSchema"]), []);

    // boon is a second validator, so that the listing is not judged by the code that enforces it.
    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    let [input, output] = ["inputSchema", "outputSchema"].map(|member| {
        let name = format!("urn:{member}");
        compiler
            .add_resource(&name, listing[member].clone())
            .unwrap();
        compiler.compile(&name, &mut schemas).unwrap()
    });
    let mut runner = TestRunner::deterministic();
    for _ in 0..100 {
        let whole = serde_json::to_value(values.new_tree(&mut runner).unwrap().current()).unwrap();
        let brief = without_nulls(&whole);
        assert!(
            schemas.validate(&brief, input).is_ok(),
            "{brief} against {listing}"
        );
        assert!(
            schemas.validate(&whole, output).is_ok(),
            "{whole} against {listing}"
        );
        for name in ["typed", "inline"] {
            for arguments in [&whole, &brief] {
                let reply = client.tool(name, arguments.clone());
                assert_eq!(
                    reply["result"]["structuredContent"], whole,
                    "{name}: {reply}"
                );
            }
        }
    }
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
