use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use linewire::{Kernel, Payload, Raw};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::schema::rules::{InputRules, OutputRules};
use crate::schema::validator::Validator;
use crate::schema::violation::Refusal;

fn raw(text: &str) -> Raw<'_> {
    Raw::new(text, Kernel::detect())
}

fn show(outcome: Result<impl Debug, Refusal>) -> String {
    match outcome {
        Ok(value) => format!("{value:?}"),
        Err(Refusal::Malformed(_)) => "malformed".into(),
        Err(Refusal::Invalid(why)) => why.replace("invalid arguments: ", "! "),
    }
}

fn tool<A: DeserializeOwned + JsonSchema + Debug>(text: &str, lenient: bool) -> String {
    let rules = InputRules::derived::<A>().unwrap();
    show(rules.decode(raw(text), lenient, |raw| Payload::from(raw).decode::<A>()))
}

fn prompt<A: DeserializeOwned + JsonSchema + Debug>(text: &str) -> String {
    let rules = InputRules::derived::<A>().unwrap();
    show(rules.decode_prompt(raw(text), |raw| Payload::from(raw).decode::<A>()))
}

/// Each line holds arguments, ` => `, and parts of the outcome with ` … ` between them.
#[track_caller]
fn expect(run: impl Fn(&str) -> String, table: &str) {
    let rows = table
        .lines()
        .filter_map(|line| line.trim().split_once(" => "));
    let wrong = Vec::from_iter(rows.filter_map(|(arguments, expected)| {
        let found = run(arguments);
        let agrees = found.starts_with('!') == expected.starts_with('!')
            && expected.split(" … ").all(|part| found.contains(part));
        (!agrees).then(|| format!("{arguments} gave {found}"))
    }));
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[derive(Debug, Deserialize, JsonSchema)]
struct Point {
    x: u32,
    #[serde(default)]
    scale: f32,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(tag = "op")]
enum Step {
    Go { to: u32, by: Option<Point> },
    Say { to: String },
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Plain {
    count: u16,
    big: i128,
    flag: bool,
    text: String,
    list: Vec<u8>,
    point: Option<Point>,
    any: Value,
}

#[derive(Debug, Deserialize, JsonSchema)]
struct Flattened {
    note: Option<String>,
    #[serde(flatten)]
    point: Point,
}

#[test]
fn values_in_another_spelling_are_accepted() {
    expect(
        |text| tool::<Plain>(text, true),
        r#"
        {"count":3.0} => count: 3,
        {"count":30e-1,"big":-0} => count: 3, big: 0,
        {"big":9007199254740993.0} => big: 9007199254740993,
        {"count":"12","flag":"false","list":"[1, \"2\"]"} => count: 12, … list: [1, 2]
        {"point":"{\"x\":2.0}"} => Point { x: 2,
        {"count":null,"point":null} => count: 0, … point: None
        {"count":"1","text":"12","any":"[1]"} => text: "12" … any: String("[1]")
        {"count":3.5} => ! count:
        {"count":7e4} => ! count:
        {"count":1e999999999999} => ! count:
        {"count":"many"} => ! count:
        {"text":12} => ! text:
        {"list":[1,null]} => ! list[1]:
        {"point":[1,2]} => ! point:
        {"count":"1","count":"2"} => ! duplicate field `count`
        [1] => ! invalid type: array, expected object
        {"count":"1","junk":[tru]} => malformed
        "#,
    );
    expect(
        |text| tool::<Plain>(text, false),
        r#"
        {"count":3.0,"flag":null} => count: 3,
        {"count":"12"} => ! count:
        "#,
    );
}

#[test]
fn fields_inside_flattened_structs_and_tagged_enums_are_treated_alike() {
    expect(
        |text| tool::<Flattened>(text, true),
        r#"
        {"x":3.0} => x: 3,
        {"x":"4"} => x: 4,
        {"x":5e9} => ! x: … maximum
        {"x":1,"scale":1e39} => ! scale: … maximum
        {"x":true} => ! x:
        "#,
    );
    expect(
        |text| tool::<Step>(text, true),
        r#"
        {"op":"Go","to":"3"} => Go { to: 3,
        {"to":3e0,"by":{"x":"1"},"op":"Go"} => Go { to: 3, by: Some
        {"op":"Say","to":"3"} => Say { to: "3" }
        {"op":"Say","to":3} => ! to: … string
        {"op":"Go","to":-1} => ! to: … minimum
        {"op":"Go","to":1,"by":{"x":[]}} => ! by.x:
        {"op":"Go","to":1,"by":[1,2]} => ! by:
        {"op":"Go"} => ! missing field `to`
        {"op":"Fly","to":1} => ! op: … ["Go","Say"]
        {"to":1} => ! missing field `op`
        "#,
    );
}

#[test]
fn each_listed_rule_is_enforced_and_named() {
    #[derive(Debug, Deserialize, JsonSchema)]
    #[schemars(deny_unknown_fields)]
    struct Ruled {
        #[schemars(required)]
        id: Option<u8>,
        #[schemars(range(min = 1, max = 10))]
        n: Option<i32>,
        #[schemars(length(max = 2), regex(pattern = "^[a-zé]*$"))]
        name: Option<String>,
        set: Option<BTreeSet<String>>,
        steps: Option<Vec<Step>>,
    }
    expect(
        |text| tool::<Ruled>(text, true),
        r#"
        {"id":1,"n":"10","name":"\u00e9é","set":["a","b"],"steps":null} => n: Some(10)
        {} => ! missing field `id`
        {"id":null} => ! id:
        {"id":1,"n":11} => ! n: … maximum
        {"id":1,"n":"0"} => ! n: … minimum
        {"id":1,"name":"abc"} => ! name: … maxLength
        {"id":1,"name":"A"} => ! name: … pattern
        {"id":1,"set":["a","\u0061"]} => ! set: … uniqueItems
        {"id":1,"steps":[{"op":"Say","to":""},{"op":"Go","to":{}}]} => ! steps[1].to:
        {"id":1,"more":1} => ! unknown field `more`
        "#,
    );
}

#[test]
fn a_tool_without_arguments_still_needs_well_formed_ones() {
    expect(
        |text| tool::<()>(text, true),
        r#"
        {"a":[1]} => ()
        { not json } => malformed
        {"a":[tru]} => malformed
        7 => ! … expected object
        "#,
    );
}

#[test]
fn a_written_schema_is_enforced_in_its_own_dialect() {
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "properties": {
            "pair": {"items": [{"type": "integer"}, {"type": "string"}], "additionalItems": false},
            "word": {"pattern": "^(?!x)"},
        },
        "dependencies": {"a": ["b"]},
    });
    let rules = InputRules::written(&schema).unwrap();
    let deep = format!(r#"{{"x":{}{}}}"#, "[".repeat(200), "]".repeat(200));
    assert_eq!(show(rules.mend(raw(&deep), true)), "malformed");
    expect(
        |text| show(rules.mend(raw(text), true)),
        r#"
        {"pair": [1, "2"], "word": "y"} => None
        {"pair":["1","2"]} => [1,\"2\"]
        {"pair":[1,"2",3]} => ! pair:
        {"word":"x"} => ! word: … pattern
        {"word":"y","w\u006frd":"x"} => ! duplicate field `word`
        {"a":1} => ! missing field `b`
        "#,
    );
}

#[test]
fn a_schema_that_cannot_be_enforced_is_refused() {
    for schema in [
        json!({"properties": {"a": {"type": "text"}}}),
        json!({"properties": {"a": {"pattern": "("}}}),
        json!({"properties": {"a": {"$ref": "#/nowhere"}}}),
        json!({"properties": {"a": {"$ref": "urn:example:another-document"}}}),
        json!({"properties": {"a": 7}}),
    ] {
        assert!(InputRules::written(&schema).is_err(), "{schema}");
    }
}

#[test]
fn patterns_cannot_hang() {
    let check = |pattern: &str, length| {
        let validator = Validator::new(&json!({"pattern": pattern})).unwrap();
        let text = format!("\"{}!\"", "a".repeat(length));
        validator.check(&text).unwrap_err().rule
    };
    assert!(check("^(a+)+$", 100_000).contains("pattern"));
    assert!(check(r"^(a+)+\1$", 100).contains("pattern"));
    assert!(check("(?=.*z)", 100_000).contains("needs backtracking"));
}

#[test]
fn prompt_arguments_are_read_from_text() {
    expect(
        prompt::<Flattened>,
        r#"
        {"x":"4","note":"12","other":"1"} => note: Some("12") … x: 4,
        {"x":"+04","note":"","scale":".5"} => note: None … x: 4, scale: 0.5
        {"x":"4","scale":""} => scale: 0.0
        {"x":""} => ! x:
        {"x":4} => ! x: … expected string
        {"x":"4","scale":"NaN"} => ! scale:
        {"x":"4","scale":"-inf"} => ! scale:
        {"x":"4","scale":"1e39"} => ! scale:
        {"x":"4","x":"5"} => ! duplicate field `x`
        {"x":"4","note":"","note":"b"} => ! duplicate field `note`
        {"x":"4","note":"\ud800"} => ! note: … surrogate
        "#,
    );
    expect(
        prompt::<BTreeMap<String, String>>,
        r#"{"a":""} => {"a": ""}"#,
    );
    expect(prompt::<Value>, r#"{"a":"1"} => String("1")"#);
    expect(prompt::<()>, r#"{"a":"1"} => ()"#);
}

#[test]
fn a_result_that_breaks_its_schema_is_refused() {
    #[derive(JsonSchema)]
    struct Score {
        #[schemars(range(min = 0))]
        points: i32,
    }
    let derived = OutputRules::derived::<Score>().unwrap();
    let written = OutputRules::written(&crate::schema::portable::output_schema::<Score>()).unwrap();
    for rules in [derived, written] {
        assert_eq!(rules.check(br#"{"points":1.0}"#), Ok(()));
        let why = rules.check(br#"{"points":-1}"#).unwrap_err();
        assert!(why.contains("points: ") && why.contains("minimum"), "{why}");
    }
}

#[test]
fn checking_takes_memory_in_proportion_to_the_text() {
    let rows = |row: &str| format!(r#"{{"rows":[{}]}}"#, vec![row; 50_000].join(","));
    let list = json!({"type": "array", "items": {"items": {"type": "integer", "maximum": 5}}});
    let schema = json!({"properties": {"rows": {"anyOf": [list, {"uniqueItems": true}]}}});
    let rules = InputRules::written(&schema).unwrap();
    for (text, is_valid) in [
        (rows("[0]"), true),
        (rows("[0.0]"), true),
        (rows("[9]"), false),
    ] {
        let used = allocation_counter::measure(|| {
            assert_eq!(rules.mend(raw(&text), true).is_ok(), is_valid);
        });
        let bound = 3 * text.len() as u64 + 512 * 1024;
        assert!(used.bytes_max < bound, "{}", used.bytes_max);
    }

    let unknown = String::from_iter((0..50_000).map(|n| format!(r#""{n}":"","#)));
    let text = format!(r#"{{{unknown}"x":"1"}}"#);
    let rules = InputRules::derived::<Flattened>().unwrap();
    let used = allocation_counter::measure(|| {
        let decode = |raw: Raw<'_>| Payload::from(raw).decode::<Flattened>();
        assert!(rules.decode_prompt(raw(&text), decode).is_ok());
    });
    assert!(used.bytes_max < 64 * 1024, "{}", used.bytes_max);
}
