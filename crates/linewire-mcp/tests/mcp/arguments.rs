//! What a handler gets, and what its caller is told, for arguments and results in every spelling.

// The types here are compared by their `Debug` form, so their fields are never read.
#![allow(dead_code)]

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt::Debug;
use std::num::NonZeroU8;

use linewire_mcp::{
    Content, Prompt, Resource, ResourceTemplate, Revision, Server, Structured, Tool, ToolResult,
};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::raw;

/// The text of the reply to a request with these members in its params, with `! ` before it if it
/// is a failure. It must be the same in both eras.
fn outcome(server: &Server, method: &str, members: &str) -> String {
    let [legacy, modern] = [Revision::V2025_11_25, Revision::V2026_07_28].map(|revision| {
        let mut client = raw::open(server, revision);
        let meta = client.meta.clone().unwrap_or(json!({}));
        let params = format!(r#"{{{members},"_meta":{meta}}}"#);
        client.send_line(&format!(
            r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{params}}}"#
        ));
        let reply = client.receive();
        let places = [
            "/result/content/0/text",
            "/result/messages/0/content/text",
            "/result/contents/0/text",
            "/error/message",
        ];
        let text = places
            .iter()
            .find_map(|place| reply.pointer(place)?.as_str())
            .unwrap();
        match reply["error"]["code"].as_i64() {
            Some(-32700) => "malformed".into(),
            Some(-32602 | -32002) if method != "tools/call" || text.starts_with("params.") => {
                format!("! {text}")
            }
            None if reply["result"]["isError"] == true => format!("! {text}"),
            None => text.into(),
            Some(_) => panic!("{members} gave {reply}"),
        }
        .replace("invalid arguments: ", "")
        .replace("invalid URI: ", "")
    });
    assert_eq!(legacy, modern);
    modern
}

/// A server with a tool of each kind, which has `listing`'s schema if there is one and shows what it got.
fn server_of<A: DeserializeOwned + JsonSchema + Debug + Send + 'static>(listing: Tool) -> Server {
    let named = |name| listing.clone().with("name", name);
    let mut inline = named("inline");
    if inline.input_schema().is_none() {
        inline = inline.with_input::<A>();
    }
    Server::new("arguments", "1")
        .inline_tool(inline, |call| {
            let arguments: A = call.arguments()?;
            call.reply_text(format_args!("{arguments:?}"));
            Ok(())
        })
        .tool(named("pooled"), |arguments: A, _| format!("{arguments:?}"))
        .tool_on_loop(named("on_loop"), |arguments: A, _| format!("{arguments:?}"))
        .async_tool(named("async"), |arguments: A, _| async move {
            format!("{arguments:?}")
        })
}

/// Calls each tool of [`server_of`]. They must agree, though an inline tool has words of its own
/// for a refusal.
fn call_each(server: Server) -> impl Fn(&str) -> String {
    move |arguments| {
        let [pooled, on_loop, asynchronous] =
            ["pooled", "on_loop", "async"].map(|name| call(&server, name, arguments));
        assert_eq!([&on_loop, &asynchronous], [&pooled; 2]);
        let inline = call(&server, "inline", arguments);
        let are_refusals = inline.starts_with('!') && pooled.starts_with('!');
        assert!(
            are_refusals || inline == pooled,
            "{arguments:.200} gave {inline} and {pooled}"
        );
        pooled
    }
}

fn call(server: &Server, name: &str, arguments: &str) -> String {
    outcome(
        server,
        "tools/call",
        &format!(r#""name":"{name}","arguments":{arguments}"#),
    )
}

fn tool<A: DeserializeOwned + JsonSchema + Debug + Send + 'static>() -> impl Fn(&str) -> String {
    call_each(server_of::<A>(Tool::new("", "")))
}

fn written(schema: Value) -> impl Fn(&str) -> String {
    call_each(server_of::<Value>(
        Tool::new("", "").with("inputSchema", schema),
    ))
}

fn prompt<A: DeserializeOwned + JsonSchema + Debug>() -> impl Fn(&str) -> String {
    let server = Server::new("arguments", "1").prompt(Prompt::new("p", ""), |arguments: A, _| {
        format!("{arguments:?}")
    });
    move |arguments| {
        outcome(
            &server,
            "prompts/get",
            &format!(r#""name":"p","arguments":{arguments}"#),
        )
    }
}

fn reader(server: Server) -> impl Fn(&str) -> String {
    move |uri| {
        outcome(
            &server,
            "resources/read",
            &format!(r#""uri":{}"#, json!(uri)),
        )
    }
}

fn template<A: DeserializeOwned + Debug>(text: &str) -> impl Fn(&str) -> String {
    let show = |variables: A, _| format!("{variables:?}");
    reader(Server::new("arguments", "1").resource_template(ResourceTemplate::new(text, "t"), show))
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
        tool::<Plain>(),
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
        [1] => ! … must be an object
        {"count":"1","junk":[tru]} => malformed
        "#,
    );
    expect(
        call_each(server_of::<Plain>(Tool::new("", "")).strict_arguments(true)),
        r#"
        {"count":3.0,"flag":null} => count: 3,
        {"count":"12"} => ! count:
        "#,
    );
}

#[test]
fn fields_inside_flattened_structs_and_tagged_enums_are_treated_alike() {
    expect(
        tool::<Flattened>(),
        r#"
        {"x":3.0} => x: 3,
        {"x":"4"} => x: 4,
        {"x":5e9} => ! x: … maximum
        {"x":1,"scale":1e39} => ! scale: … maximum
        {"x":true} => ! x:
        "#,
    );
    expect(
        tool::<Step>(),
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
        tool::<Ruled>(),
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
fn a_value_under_an_alias_is_held_to_the_rules_of_its_field() {
    #[derive(Debug, Deserialize, JsonSchema)]
    struct Page {
        #[serde(alias = "limit", alias = "n")]
        #[schemars(range(max = 100))]
        rows: Option<u16>,
        #[serde(alias = "q")]
        #[schemars(length(max = 2))]
        query: Option<String>,
        #[schemars(skip)]
        hidden: Option<u8>,
    }
    #[derive(Debug, Deserialize, JsonSchema)]
    #[serde(tag = "kind")]
    enum Step {
        Read {
            #[serde(flatten)]
            page: Page,
        },
        Stop,
    }
    #[derive(Debug, Deserialize, JsonSchema)]
    struct Plan {
        #[serde(default, alias = "todo")]
        steps: Vec<Step>,
    }

    #[derive(Debug, Deserialize, JsonSchema)]
    #[serde(untagged)]
    enum Choice {
        Page(Page),
        Name(String),
    }
    #[derive(Debug, Deserialize, JsonSchema)]
    struct Tree {
        #[serde(alias = "n")]
        #[schemars(range(max = 100))]
        size: Option<u8>,
        #[serde(alias = "kid")]
        child: Option<Box<Tree>>,
        choice: Option<Choice>,
    }

    let (page, plan, tree) = (tool::<Page>(), tool::<Plan>(), tool::<Tree>());
    assert_eq!(
        page(r#"{"other":1,"hidden":2,"limit":100,"q":"ab"}"#),
        r#"Page { rows: Some(100), query: Some("ab"), hidden: Some(2) }"#
    );
    assert_eq!(
        plan(r#"{"todo":[{"kind":"Read","n":7,"x":0}]}"#),
        "Plan { steps: [Read { page: Page { rows: Some(7), query: None, hidden: None } }] }"
    );
    for (outcome, start) in [
        (page(r#"{"limit":101}"#), "! rows: the value is greater"),
        (
            page(r#"{"hidden":2,"x":[],"\u006e":101}"#),
            "! rows: the value is greater",
        ),
        (page(r#"{"n":1,"q":"abc"}"#), "! query: the value is longer"),
        (
            tree(r#"{"child":{"n":1,"kid":{"n":1,"kid":{"n":101}}}}"#),
            "! child",
        ),
        (
            tree(r#"{"choice":{"limit":101}}"#),
            "! a field was sent under another name",
        ),
        (page(r#"{"n":1,"rows":2}"#), "! duplicate field `rows`"),
        (
            plan(r#"{"todo":[{"kind":"Stop"},{"kind":"Read","n":101}]}"#),
            "! steps[1]",
        ),
    ] {
        assert!(outcome.starts_with(start), "{outcome}");
    }
    let others = String::from_iter((0..100).map(|index| format!(r#""x{index}":0,"#)));
    assert!(page(&format!(r#"{{{others}"rows":1}}"#)).starts_with("Page { rows: Some(1)"));
    assert_eq!(
        page(&format!(r#"{{{others}"limit":101}}"#)),
        "! `rows` was sent under another name; use the names that the schema lists"
    );
}

#[test]
fn a_tool_without_arguments_still_needs_well_formed_ones() {
    let server = Server::new("arguments", "1").tool(Tool::new("t", ""), |(), _| "()");
    expect(
        |arguments| call(&server, "t", arguments),
        r#"
        {"a":[1]} => ()
        { not json } => malformed
        {"a":[tru]} => malformed
        7 => ! … must be an object
        "#,
    );
}

#[test]
fn prompt_arguments_are_read_from_text() {
    expect(
        prompt::<Flattened>(),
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
        prompt::<Step>(),
        r#"
        {"op":"Go","to":"3.0","by":"{\"x\":1}"} => Go { to: 3, by: Some
        {"op":"Say","to":"3"} => Say { to: "3" }
        {"op":"Go","to":"far"} => ! to:
        "#,
    );
    expect(
        prompt::<Plain>(),
        r#"
        {"big":"-0","flag":"true","list":"[1]","count":" 7 "} => count: 7, big: 0, flag: true … list: [1]
        {"big":"-170141183460469231731687303715884105728"} => big: -170141183460469231731687303715884105728
        {"big":"170141183460469231731687303715884105728"} => ! big:
        {"flag":"yes"} => ! flag:
        "#,
    );
    expect(
        prompt::<BTreeMap<String, String>>(),
        r#"{"a":""} => {"a": ""}"#,
    );
    expect(prompt::<Value>(), r#"{"a":"1"} => String("1")"#);
    expect(prompt::<()>(), r#"{"a":"1"} => ()"#);
}

#[test]
fn the_leniencies_reach_maps_tuples_newtypes_and_every_form_of_enum() {
    #[derive(Debug, Deserialize, JsonSchema)]
    struct Id(u64);
    #[derive(Debug, Deserialize, JsonSchema)]
    enum External {
        Size(u8),
        Box { side: i64 },
    }
    #[derive(Debug, Deserialize, JsonSchema)]
    #[serde(tag = "t", content = "c")]
    enum Adjacent {
        Count(u8),
        Word(String),
    }
    #[derive(Debug, Deserialize, JsonSchema)]
    #[serde(untagged)]
    enum Either {
        Number(u8),
        Word(String),
    }
    #[derive(Debug, Default, Deserialize, JsonSchema)]
    #[serde(default)]
    struct Nested {
        map: BTreeMap<String, u8>,
        by_number: BTreeMap<u8, bool>,
        pair: Option<(u8, String)>,
        three: Option<[f32; 3]>,
        id: Option<Id>,
        positive: Option<NonZeroU8>,
        letter: Option<char>,
        external: Option<External>,
        adjacent: Option<Adjacent>,
        either: Option<Either>,
        next: Option<Box<Nested>>,
    }
    expect(
        tool::<Nested>(),
        r#"
        {"map":{"a":1.0,"b":"2"}} => map: {"a": 1, "b": 2}
        {"map":"{}","by_number":{"7":"true"}} => by_number: {7: true}
        {"pair":["1","2"]} => (1, "2")
        {"pair":"[1e0,\"a\"]","three":[1,"2.5",3]} => (1, "a") … [1.0, 2.5, 3.0]
        {"id":18446744073709551615.0} => Id(18446744073709551615)
        {"id":"18446744073709551615","letter":"7"} => Id(18446744073709551615) … Some('7')
        {"external":{"Box":{"side":-2.0}}} => Box { side: -2 }
        {"external":"{\"Size\":\"2\"}"} => Size(2)
        {"adjacent":{"c":"2","t":"Count"}} => Count(2)
        {"adjacent":{"c":"2","t":"Word"}} => Word("2")
        {"either":"2"} => Word("2")
        {"either":2.0} => Number(2)
        {"next":{"next":{"positive":"1"}}} => positive: Some(1)
        {"id":18446744073709551616} => ! id:
        {"id":1.0000000000000000001} => ! id:
        {"id":"0x10"} => ! id:
        {"id":""} => ! id:
        {"map":{"a":256}} => ! map.a:
        {"map":{"a":1,"a":2}} => ! map: duplicate
        {"by_number":{"x":true}} => ! by_number
        {"pair":[1]} => ! pair:
        {"pair":[1,"a",2]} => ! pair:
        {"three":[1,2,-1e39]} => ! three[2]:
        {"three":[1,2,"NaN"]} => ! three[2]:
        {"positive":0} => ! positive:
        {"letter":"ab"} => ! letter:
        {"external":{"Box":[1]}} => ! external.Box:
        {"external":{"Size":1,"Box":{"side":1}}} => ! external:
        {"adjacent":["Count",1]} => ! adjacent:
        {"adjacent":{"t":"Count","c":1.5}} => ! adjacent.c:
        {"either":256} => ! either:
        {"next":{"next":[]}} => ! next.next:
        "#,
    );
}

#[test]
fn rules_hold_at_any_depth_and_for_any_spelling_of_a_value() {
    #[derive(Debug, Deserialize, JsonSchema)]
    struct Inner {
        #[schemars(range(min = 0.5, max = 1.0))]
        share: f64,
    }
    #[derive(Debug, Default, Deserialize, JsonSchema)]
    #[serde(default, rename_all = "camelCase")]
    struct Outer {
        #[schemars(length(min = 1, max = 2), inner(length(max = 1)))]
        short_words: Option<Vec<String>>,
        numbers: HashSet<u8>,
        by_name: BTreeMap<String, Inner>,
        #[serde(flatten)]
        inner: Option<Inner>,
    }
    expect(
        tool::<Outer>(),
        r#"
        {"shortWords":["😀","\ud83d\ude00"],"share":1} => ["😀", "😀"] … share: 1.0
        {"shortWords":[]} => ! shortWords: … minItems
        {"shortWords":"[\"a\",\"b\",\"c\"]"} => ! shortWords: … maxItems
        {"short\u0057ords":["ab"]} => ! shortWords[0]: … maxLength
        {"numbers":[1,1.0]} => ! numbers: … uniqueItems
        {"numbers":[1,"1"]} => ! numbers: … uniqueItems
        {"byName":{"a":{"share":"1.5"}}} => ! byName.a.share: … maximum
        {"byName":{"a":{"share":4e-1}}} => ! byName.a.share: … minimum
        {"share":2} => ! share: … maximum
        "#,
    );
}

#[test]
fn null_is_accepted_for_an_option_wherever_it_stands() {
    #[derive(Debug, Default, Deserialize, JsonSchema)]
    #[serde(default)]
    struct Holes {
        list: Vec<Option<u8>>,
        map: BTreeMap<String, Option<Step>>,
        pair: (Option<bool>, u8),
    }
    expect(
        tool::<Holes>(),
        r#"
        {"list":[null,"1"]} => list: [None, Some(1)]
        {"map":{"a":null,"b":{"op":"Go","to":1,"by":null}}} => "a": None, … by: None
        {"pair":[null,1]} => pair: (None, 1)
        {"pair":[null,null]} => ! pair[1]:
        "#,
    );
}

#[test]
fn a_set_of_deep_or_many_elements_is_checked_without_a_crash_or_a_hang() {
    #[derive(Debug, Deserialize, JsonSchema, PartialEq, Eq, PartialOrd, Ord)]
    struct Tag {
        n: u32,
    }
    #[derive(Debug, Deserialize, JsonSchema)]
    struct Tags {
        tags: BTreeSet<Tag>,
    }
    let server = Server::new("arguments", "1").tool(Tool::new("t", ""), |all: Tags, _| {
        all.tags.len().to_string()
    });
    let run = |tags: &str| call(&server, "t", &format!(r#"{{"tags":[{tags}]}}"#));
    let deep = "[".repeat(20_000) + &"]".repeat(20_000);
    assert_eq!(
        run(&format!(r#"{{"n":1,"unknown":{deep}}},{{"n":2}}"#)),
        "malformed"
    );
    let many = Vec::from_iter((0..5000).map(|n| format!(r#"{{"n":{n}}}"#))).join(",");
    assert_eq!(run(&many), "5000");
    assert!(run(&format!(r#"{many},{{"n":1e3}}"#)).contains("uniqueItems"));
}

#[test]
fn a_float_is_finite_in_every_container() {
    #[derive(Debug, Deserialize, JsonSchema)]
    #[serde(tag = "kind")]
    enum Reading {
        One {
            value: f32,
        },
        Many {
            values: Vec<Option<f32>>,
            wide: Option<f64>,
        },
        Named {
            by_name: BTreeMap<String, (f32, bool)>,
        },
    }
    expect(
        tool::<Reading>(),
        r#"
        {"kind":"One","value":3.4028235e38} => value: 3.4028235e38
        {"kind":"One","value":"-3.4028235e38"} => value: -3.4028235e38
        {"kind":"One","value":1e-60} => value: 0.0
        {"kind":"Many","values":[],"wide":1e39} => wide: Some(1e39)
        {"kind":"One","value":3.5e38} => ! value:
        {"kind":"One","value":"1e39"} => ! value:
        {"kind":"One","value":"Infinity"} => ! value:
        {"kind":"One","value":1000000000000000000000000000000000000000} => ! value:
        {"kind":"Many","values":[null,-1e39]} => ! values[1]:
        {"kind":"Many","values":[],"wide":1e999} => ! wide
        {"kind":"Many","values":[],"wide":"-1e999"} => ! wide
        {"kind":"Named","by_name":{"a":[1e39,true]}} => ! by_name.a[0]:
        "#,
    );
}

#[test]
fn a_written_schema_is_enforced_in_its_own_dialect() {
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "properties": {
            "pair": {"items": [{"type": "integer"}, {"type": "string"}], "additionalItems": false},
            "word": {"pattern": "^(?!x)"},
            "step": {"$ref": "#/definitions/step"},
        },
        "definitions": {"step": {"type": "number", "multipleOf": 0.01, "exclusiveMinimum": 0}},
        "dependencies": {"a": ["b"]},
    });
    let run = written(schema);
    assert_eq!(
        run(&format!(
            r#"{{"x":{}{}}}"#,
            "[".repeat(200),
            "]".repeat(200)
        )),
        "malformed"
    );
    expect(
        run,
        r#"
        {"pair": [1, "2"], "word": "y"} => [Number(1), String("2")]
        {"pair":["1","2"]} => [Number(1), String("2")]
        {"step":"19.99"} => Number(19.99)
        {"step":0.001} => ! step: … multipleOf
        {"step":0} => ! step: … exclusiveMinimum
        {"pair":[1,"2",3]} => ! pair:
        {"word":"x"} => ! word: … pattern
        {"word":"y","w\u006frd":"x"} => ! duplicate field `word`
        {"a":1} => ! missing field `b`
        "#,
    );
    let closed = json!({
        "type": "object",
        "properties": {"n": {"type": "integer"}},
        "required": ["n"],
        "additionalProperties": false,
    });
    expect(
        written(closed),
        r#"
        {"n":2.0} => Number(2)
        {"n":null} => ! n:
        null => ! missing field `n`
        {"n":1,"m":1} => ! unknown field `m`
        "#,
    );
}

#[test]
fn an_inline_tool_is_held_to_its_listing() {
    #[derive(Debug, Deserialize, JsonSchema)]
    struct Borrowed<'a> {
        #[schemars(length(max = 3))]
        text: &'a str,
        times: u8,
    }
    let listing = Tool::new("inline", "").with_input::<Borrowed>();
    let server = Server::new("arguments", "1").inline_tool(listing, |call| {
        let arguments: Borrowed = call.arguments()?;
        call.reply_text(format_args!("{arguments:?}"));
        Ok(())
    });
    expect(
        |arguments| call(&server, "inline", arguments),
        r#"
        {"text":"a\n","times":"2"} => text: "a\n", times: 2
        {"text":"12","times":2.0} => text: "12", times: 2
        {"text":"long","times":1} => ! text: … maxLength
        {"text":"","times":256} => ! times:
        ["",1] => ! … must be an object
        {"text":"","times":1,"junk":[tru]} => malformed
        "#,
    );
}

#[test]
fn a_result_that_breaks_its_schema_is_refused() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Score {
        #[schemars(range(min = 0))]
        points: i32,
        note: Option<String>,
    }
    let listed = |name| Tool::new(name, "").with_output::<Score>();
    let score = |given: Value| Score::deserialize(given).unwrap();
    let server = Server::new("results", "1")
        .tool(Tool::new("derived", ""), move |given, _| {
            Structured(score(given))
        })
        .tool(listed("untyped"), |given: Value, _| Structured(given))
        .tool(listed("whole"), |given: Value, _| {
            ToolResult::new([Content::text(given.to_string())]).with_structured(given)
        })
        .inline_tool(listed("inline"), |call| {
            call.reply_structured(&call.raw_arguments());
            Ok(())
        });
    for name in ["derived", "untyped", "whole", "inline"] {
        expect(
            |arguments| call(&server, name, arguments),
            r#"
            {"points":1,"note":null} => "points":1
            {"points":-1,"note":null} => ! … output schema: points: … minimum
            "#,
        );
    }
    expect(
        |arguments| call(&server, "untyped", arguments),
        r#"
        {"points":1.0,"note":""} => "points":1.0
        {"points":"1","note":""} => ! … points: … integer
        {"note":""} => ! … missing field `points`
        "#,
    );
}

#[test]
fn a_result_has_the_same_digits_in_its_text_and_its_structure() {
    #[derive(Serialize, JsonSchema)]
    struct Numbers {
        doubles: Vec<f64>,
        singles: Vec<f32>,
        // A set makes the validator read the result.
        wide: BTreeSet<i128>,
    }
    #[derive(Deserialize)]
    struct Reply {
        result: BTreeMap<String, Box<serde_json::value::RawValue>>,
    }
    // Multiples of a large odd number spread over all signs, exponents and mantissas.
    let bits = || (0..500_u64).map(|n| n.wrapping_mul(0x9E37_79B9_7F4A_7C15));
    let numbers = move || Numbers {
        doubles: bits()
            .map(f64::from_bits)
            .filter(|n| n.is_finite())
            .collect(),
        singles: bits()
            .map(|n| f32::from_bits(n as u32))
            .filter(|n| n.is_finite())
            .collect(),
        wide: [i128::MIN, i128::MAX - 1, i128::MAX].into(),
    };
    let server = Server::new("results", "1")
        .tool(Tool::new("pooled", ""), move |(), _| Structured(numbers()))
        .async_tool(Tool::new("async", ""), move |(), _| async move {
            Structured(numbers())
        })
        .inline_tool(
            Tool::new("inline", "").with_output::<Numbers>(),
            move |call| {
                call.reply_structured(&numbers());
                Ok(())
            },
        );
    let expected = serde_json::to_string(&numbers()).unwrap();
    for revision in [raw::LEGACY, raw::MODERN] {
        for name in ["pooled", "async", "inline"] {
            let mut client = raw::open(&server, revision);
            client.request("tools/call", json!({"name": name}));
            let Reply { result } = serde_json::from_str(&client.receive_line()).unwrap();
            let content: Value = serde_json::from_str(result["content"].get()).unwrap();
            assert_eq!(content[0]["text"], expected, "{name}");
            assert_eq!(result["structuredContent"].get(), expected, "{name}");
        }
    }
}

#[test]
fn a_result_that_is_not_finite_is_an_error_wherever_the_number_stands() {
    #[derive(Default, Serialize, JsonSchema)]
    struct Stats {
        mean: Option<f64>,
        rows: Vec<(u8, f32)>,
        #[serde(flatten)]
        others: BTreeMap<String, f64>,
    }
    let stats = |place: &str| {
        let mut stats = Stats::default();
        match place {
            "mean" => stats.mean = Some(f64::NAN),
            "rows[0][1]" => stats.rows.push((1, f32::NEG_INFINITY)),
            _ => stats.others.extend([(place.into(), f64::INFINITY)]),
        }
        stats
    };
    for place in ["mean", "rows[0][1]", "peak"] {
        let server = Server::new("results", "1")
            .tool(Tool::new("pooled", ""), move |(), _| {
                Structured(stats(place))
            })
            .async_tool(Tool::new("async", ""), move |(), _| async move {
                Structured(stats(place))
            })
            .inline_tool(Tool::new("inline", ""), move |call| {
                call.reply_structured(&stats(place));
                Ok(())
            });
        for name in ["pooled", "async", "inline"] {
            let found = call(&server, name, "{}");
            assert!(
                found.starts_with('!') && found.contains(place),
                "{name}: {found}"
            );
        }
    }
}

#[test]
fn a_template_gives_no_value_that_would_leave_a_folder() {
    type Strings = BTreeMap<String, String>;
    expect(
        template::<Strings>("t://files/{x}"),
        r#"
        t://files/a..b => "x": "a..b"
        t://files/a%2Fb => "x": "a/b"
        t://files/%252E%252E => "x": "%2E%2E"
        t://files/..%2Fa => ! x:
        t://files/%2e%2e => ! x:
        t://files/%2Fabs => ! x:
        t://files/a%00b => ! x:
        t://files/..%5Ca => ! x:
        t://files/C:%5Ca => ! x:
        t://files/%C0%AE%C0%AE => ! x:
        "#,
    );
    expect(
        template::<BTreeMap<String, Vec<String>>>("t://files{/x*}{?y*}"),
        r#"
        t://files/a/b?y=c => "x": ["a", "b"], "y": ["c"]
        t://files/a/%2Fetc => ! x:
        t://files/a?y=b&y=../c => ! y:
        "#,
    );
    expect(
        template::<Strings>("t://{x}{y}"),
        r#"t://a%41 => "x": "a", "y": "A""#,
    );

    let exempt = ResourceTemplate::new("t://{root}/{path}", "t").allow_any_path("root");
    let show = |variables: Strings, _| format!("{variables:?}");
    expect(
        reader(Server::new("arguments", "1").resource_template(exempt, show)),
        r#"
        t://%2Fetc/a => "root": "/etc"
        t://%2Fetc/.. => ! path:
        "#,
    );
}

#[test]
fn a_template_gives_only_finite_numbers() {
    expect(
        template::<Flattened>("t://{x}{?scale,note}"),
        r#"
        t://4?note=12&scale=1e3 => note: Some("12") … x: 4, scale: 1000.0
        t://4?scale=NaN => ! scale:
        t://4?scale=-inf => ! scale:
        t://4?scale=Infinity => ! scale:
        t://4?scale=1e39 => ! scale:
        t://-1 => ! x:
        "#,
    );
    expect(
        template::<BTreeMap<String, Vec<f64>>>("t://{at}"),
        r#"
        t://1,2.5 => [1.0, 2.5]
        t://1,1e999 => ! at:
        "#,
    );
}

#[test]
fn a_uri_is_found_in_any_of_its_spellings() {
    let server = Server::new("notes", "1")
        .resource(Resource::new("notes://día 1", "listed raw"), |_| "first")
        .resource(
            Resource::new("notes://a%7eb%c3%a9", "listed encoded"),
            |_| "second",
        )
        .resource(
            Resource::new("notes://a%2Fb", "with a reserved character"),
            |_| "third",
        );
    let listing = ResourceTemplate::new("notes://año {year}{/tags*}{?q}{#part}", "t");
    #[derive(Debug, Deserialize)]
    struct Note {
        year: u16,
        tags: Vec<String>,
        q: Option<String>,
        part: Option<String>,
    }
    server.resource_template(listing, |note: Note, _| format!("{note:?}"));
    expect(
        reader(server),
        r#"
        notes://d%C3%ADa%201 => first
        NOTES://d%c3%ada 1 => first
        notes://a~bé => second
        notes://a%2fb => third
        notes://a/b => ! … not found
        notes://a%C3%B1o%202024 => year: 2024, tags: [], q: None, part: None
        notes://año 2024/a/b%20c?q=1#top => tags: ["a", "b c"], q: Some("1"), part: Some("top")
        notes://año 2024#a?q=1 => q: None, part: Some("a?q=1")
        notes://año x => ! year:
        "#,
    );
}

#[test]
fn a_list_or_a_map_that_a_uri_leaves_out_is_empty() {
    #[derive(Debug, Deserialize)]
    struct Lists {
        ids: Vec<u8>,
        name: String,
        rest: BTreeMap<String, u8>,
        #[serde(flatten)]
        inner: Inner,
    }
    #[derive(Debug, Deserialize)]
    struct Inner {
        tags: Vec<String>,
        page: u8,
    }
    expect(
        template::<Lists>("t://all{/name}{.ids*}{?page,tags,rest*}"),
        r#"
        t://all/a?page=1 => ids: [], name: "a", rest: {} … tags: [], page: 1
        t://all/a?page=1&b=2 => rest: {"b": 2}
        t://all/a.1 => ! … `page`
        t://all/a?page=x => ! page:
        t://all?page=1 => ! … not found
        "#,
    );
}
