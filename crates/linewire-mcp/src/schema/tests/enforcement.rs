use linewire::{Kernel, Payload, Raw};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::schema::rules::InputRules;
use crate::schema::validator::Validator;

fn raw(text: &str) -> Raw<'_> {
    Raw::new(text, Kernel::detect())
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

    #[derive(Deserialize, JsonSchema)]
    struct Flattened {
        #[serde(flatten)]
        point: Point,
    }
    #[derive(Deserialize, JsonSchema)]
    struct Point {
        x: u32,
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
