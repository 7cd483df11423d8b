use std::collections::BTreeMap;

use linewire::{Kernel, Raw};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::schema::rules::{InputRules, OutputRules};

fn is_fast<A: DeserializeOwned + JsonSchema>() -> bool {
    InputRules::derived::<A>().is_ok_and(|rules| rules.type_enforces())
}

#[derive(Deserialize, JsonSchema)]
enum Mode {
    /// Documented.
    Read,
    Write,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Inner {
    x: i32,
    y: Option<u64>,
}

#[test]
fn plain_types_need_only_their_decoding() {
    #[derive(Deserialize, JsonSchema)]
    struct Flat {
        text: String,
        mode: Mode,
        other_mode: Option<Mode>,
        small: u8,
        signed: i64,
        size: Option<usize>,
        weights: Vec<f32>,
        #[serde(default)]
        flag: bool,
        map: BTreeMap<String, f64>,
        any: Value,
    }
    assert!(is_fast::<Flat>());
    assert!(is_fast::<Value>());
}

#[test]
fn nested_and_recursive_structs_need_only_their_decoding() {
    #[derive(Deserialize, JsonSchema)]
    struct Tree {
        inner: Inner,
        list: Vec<Inner>,
        next: Option<Box<Tree>>,
    }
    assert!(is_fast::<Tree>());
}

#[test]
fn a_schema_that_says_more_than_its_type_is_checked() {
    #[derive(Deserialize, JsonSchema)]
    struct Holder {
        inner: Inner,
    }
    #[derive(Deserialize, JsonSchema)]
    enum Hidden {
        Shown,
        #[schemars(skip)]
        Secret,
    }
    macro_rules! is_checked {
        ($($(#[$outer:meta])* { $($field:tt)* })*) => {$({
            #[derive(Deserialize, JsonSchema)]
            $(#[$outer])*
            struct Arguments { $($field)* }
            assert!(!is_fast::<Arguments>(), stringify!($($field)*));
        })*};
    }
    is_checked! {
        { #[schemars(required)] a: Option<String> }
        #[schemars(deny_unknown_fields)] { a: String }
        { #[schemars(with = "String")] a: Value }
        { #[schemars(with = "u8")] a: u32 }
        { #[schemars(with = "Mode")] a: String }
        { #[schemars(range(min = 0))] a: i32 }
        { #[schemars(length(max = 3))] a: String }
        { #[serde(flatten)] a: Holder }
        { a: Hidden }
    }
}

#[test]
fn plain_arguments_and_results_are_checked_with_no_allocation() {
    let schema = crate::schema::portable::input_schema::<Inner>().into();
    let input = InputRules::written(&schema).unwrap();
    let output = OutputRules::written(&schema).unwrap();
    let derived = OutputRules::derived::<(Inner, Mode, u32)>().unwrap();
    let arguments = Raw::new(r#"{"x":-1,"\u0079":2}"#, Kernel::detect());
    let used = allocation_counter::measure(|| {
        assert!(input.passes_plainly(arguments, &mut []));
        assert_eq!(output.check(arguments.text().as_bytes()), Ok(()));
        assert_eq!(derived.check(b"not even read"), Ok(()));
    });
    assert_eq!(used.count_total, 0);
}

#[test]
fn a_rule_that_needs_the_validator_is_refused_without_it() {
    let schema = json!({"type": "object", "properties": {"a": {"pattern": "^a"}}});
    let refusal = InputRules::written(&schema).err();
    assert_eq!(refusal.is_none(), cfg!(feature = "validation"));
    assert!(refusal.is_none_or(|why| why.contains("`pattern`") && why.contains("`validation`")));
}
