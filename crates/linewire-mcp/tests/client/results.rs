//! What the client makes of the results that real servers send.

use std::collections::BTreeMap;
use std::sync::mpsc;
use std::time::Duration;

use linewire_mcp::{Client, Error, Tool, ToolResult};
use serde_json::{Value, json};

use crate::PATIENCE;
use crate::script::{LEGACY, MODERN, Scripted, assert_contains, builder, greet, reply};

fn call(server: &Scripted) -> Result<ToolResult, Error> {
    server.client.call_tool("any", &()).wait()
}

fn names(server: &Scripted) -> String {
    let tools = server.client.list_tools().wait().unwrap();
    tools.iter().map(Tool::name).collect()
}

#[test]
fn a_result_with_malformed_json_anywhere_is_refused() {
    for junk in [
        r#""junk":[tru]"#,
        r#""_meta":{"a":01}"#,
        r#""structuredContent":{"a":{,}}"#,
    ] {
        let server = Scripted::answering(format!(
            r#"{{"content":[],"tools":[],"contents":[],"messages":[],{junk}}}"#
        ));
        let client = &server.client;
        let errors = [
            call(&server).unwrap_err(),
            client.list_tools().wait().unwrap_err(),
            client.read_resource("a:b").wait().unwrap_err(),
            client.get_prompt("any", &()).wait().unwrap_err(),
            client
                .request::<serde::de::IgnoredAny>("any", &())
                .wait()
                .unwrap_err(),
        ];
        assert!(
            errors
                .iter()
                .all(|error| matches!(error, Error::Protocol(_))),
            "{errors:?}"
        );
    }
}

#[test]
fn a_member_that_is_given_twice_is_refused() {
    let server = Scripted::answering(
        r#"{"tools":[],"nextCursor":"a","nextCursor":null,"content":[],"isError":true,"isError":false}"#,
    );
    assert!(matches!(
        server.client.list_tools().wait(),
        Err(Error::Protocol(_))
    ));
    assert!(matches!(call(&server), Err(Error::Protocol(_))));
    for revision in [LEGACY, MODERN] {
        let script =
            |message: &Value| greet(message, r#"{},"capabilities":{}"#).unwrap_or_default();
        assert!(matches!(
            Scripted::connect(builder(revision), script),
            Err(Error::Protocol(_))
        ));
    }
}

#[test]
fn arguments_that_json_cannot_hold_are_refused_by_name() {
    let server = Scripted::answering(r#"{"content":[]}"#);
    for number in [f64::INFINITY, f64::NAN] {
        let arguments = BTreeMap::from([("ratio", number)]);
        assert_contains(
            server
                .client
                .call_tool("any", &arguments)
                .wait()
                .unwrap_err(),
            "ratio",
        );
        assert_contains(
            server
                .client
                .request::<Value>("any", &arguments)
                .wait()
                .unwrap_err(),
            "ratio",
        );
    }
    call(&server).unwrap();
}

#[test]
fn a_result_with_nothing_known_is_kept_and_reported() {
    let server = Scripted::answering(r#"{"toolResult":{"v":1}}"#);
    let result = call(&server).unwrap();
    assert_eq!(result.get("toolResult"), Some(&json!({"v": 1})));
    assert_eq!(
        json!(result),
        json!({"content": [], "toolResult": {"v": 1}})
    );
    assert_contains(server.diagnostics(), "toolResult");

    let server = Scripted::answering(r#"{"messages":[],"x":2}"#);
    assert_eq!(
        server
            .client
            .get_prompt("any", &())
            .wait()
            .unwrap()
            .get("x"),
        Some(&json!(2))
    );
    assert_eq!(server.diagnostics(), "");
}

#[test]
fn only_text_blocks_are_text() {
    let blocks = r#"[{"type":"image","text":"alt"},{"type":"text","text":"a\nb"},{"text":"c","type":"text"}]"#;
    let result = call(&Scripted::answering(format!(r#"{{"content":{blocks}}}"#))).unwrap();
    assert_eq!(result.text(), "a\nb\nc");
    let [image, text, _] = result.content() else {
        panic!()
    };
    assert_eq!(
        (image.as_text(), image.get("text")),
        (None, Some(&json!("alt")))
    );
    assert_eq!(text.as_text(), Some("a\nb"));
}

#[test]
fn a_null_list_is_empty_and_reported() {
    let server =
        Scripted::answering(r#"{"prompts":null,"content":null,"contents":null,"messages":null}"#);
    assert!(server.client.list_prompts().wait().unwrap().is_empty());
    assert!(call(&server).unwrap().content().is_empty());
    assert!(
        server
            .client
            .read_resource("a:b")
            .wait()
            .unwrap()
            .is_empty()
    );
    assert!(
        server
            .client
            .get_prompt("any", &())
            .wait()
            .unwrap()
            .messages()
            .is_empty()
    );
    assert_eq!(server.diagnostics().matches("is null").count(), 4);
}

#[test]
fn a_null_error_beside_a_result_is_absent_and_reported() {
    let script = |message: &Value| {
        let line = greet(message, "{}").unwrap_or_else(|| reply(message, r#"{"content":[]}"#));
        line.replace(r#""result""#, r#""error":null,"result""#)
    };
    let server = Scripted::connect(builder(LEGACY), script).unwrap();
    assert!(!call(&server).unwrap().is_error());
    assert_ne!(server.diagnostics(), "");
}

#[test]
fn a_bad_entry_costs_only_itself() {
    let entries = r#"[{"name":"a"},{"name":7},null,{"name":"\ud83d"},{"name":"x","name":"y"},{"name":"\u0062"}]"#;
    let server = Scripted::answering(format!(
        r#"{{"tools":{entries},"content":[{{}},{{"type":"text","text":"ok"}}]}}"#
    ));
    assert_eq!(names(&server), "ab");
    assert_contains(
        server.diagnostics(),
        "4 of `tools` could not be read, first tools[1]",
    );
    assert_eq!(call(&server).unwrap().text(), "ok");
    assert_contains(server.diagnostics(), "content[0]");
}

#[test]
fn a_page_may_hold_the_members_of_other_lists() {
    let server = Scripted::answering(r#"{"tools":[{"name":"a"}],"prompts":[],"resources":7}"#);
    assert_eq!(
        (names(&server).as_str(), server.diagnostics().as_str()),
        ("a", "")
    );
}

#[test]
fn null_is_a_structured_result() {
    let result = call(&Scripted::answering(
        r#"{"content":[],"structuredContent":null}"#,
    ))
    .unwrap();
    assert_eq!(result.structured(), Some(&Value::Null));
}

#[test]
fn a_result_of_an_extension_is_delivered_as_that() {
    let server = Scripted::answering(r#"{"resultType":"task","taskId":"t1"}"#);
    let Err(Error::Extension {
        result_type,
        result,
        ..
    }) = call(&server)
    else {
        panic!()
    };
    assert_eq!(result_type, "task");
    assert_contains(result.text(), "t1");
    assert_eq!(
        server.client.request::<Value>("any", &()).wait().unwrap()["taskId"],
        "t1"
    );
    assert_contains(
        server
            .client
            .request::<ToolResult>("any", &())
            .wait()
            .unwrap_err(),
        "task",
    );
}

#[test]
fn large_numbers_cost_no_result_and_keep_their_digits() {
    const BIG: &str = "1000000000000000000001";
    let server = Scripted::answering(format!(
        r#"{{"tools":[{{"name":"a","inputSchema":{{"maximum":{BIG}}}}}],"content":[],"structuredContent":[{BIG},0.21291890726713458]}}"#
    ));
    let tool = server.client.list_tools().wait().unwrap().remove(0);
    assert_eq!(tool.input_schema().unwrap()["maximum"].as_f64(), Some(1e21));
    assert_contains(
        serde_json::to_string(&tool.with("title", "A")).unwrap(),
        BIG,
    );
    let result = call(&server).unwrap();
    let numbers = (BIG.parse().unwrap(), 0.21291890726713458);
    assert_eq!(result.structured_as::<(u128, f64)>().unwrap(), numbers);
    assert_eq!(result.structured().unwrap()[1], numbers.1);
    assert_eq!(json!(result.content()), json!([]));
    assert_contains(
        serde_json::to_string(&result).unwrap(),
        &format!("[{BIG},0.21291890726713458]"),
    );
}

/// A page with one tool, which is named `name`.
fn page(request: &Value, name: &str, next: Option<&str>) -> String {
    reply(
        request,
        json!({"tools": [{"name": name}], "nextCursor": next}),
    )
}

#[test]
fn an_empty_cursor_leads_on_in_the_modern_era_only() {
    let script = |request: &Value| match request["params"]["cursor"].as_str() {
        None => page(request, "a", Some("")),
        Some(_) => page(request, "b", None),
    };
    let (modern, legacy) = (Scripted::new(MODERN, script), Scripted::new(LEGACY, script));
    assert_eq!(
        (names(&modern).as_str(), modern.diagnostics().as_str()),
        ("ab", "")
    );
    assert_eq!(names(&legacy), "a");
    assert_contains(legacy.diagnostics(), "is empty");
}

#[test]
fn a_cursor_that_repeats_ends_the_list_with_each_page_once() {
    let deaf = Scripted::new(MODERN, |request| page(request, "a", Some("")));
    assert_eq!(names(&deaf), "a");
    assert_contains(deaf.diagnostics(), "repeats a cursor");

    let circular = Scripted::new(MODERN, |request| {
        match request["params"]["cursor"].as_str() {
            None => page(request, "a", Some("1")),
            Some("1") => page(request, "b", Some("2")),
            Some(_) => page(request, "c", Some("1")),
        }
    });
    assert_eq!(names(&circular), "abc");
}

#[test]
fn a_state_with_no_question_is_sent_back_a_bounded_number_of_times() {
    let again =
        |state: usize| json!({"resultType": "input_required", "requestState": "x".repeat(state)});
    let server = Scripted::new(MODERN, move |request| {
        let params = &request["params"];
        // A round that is in flight when its time is up is cancelled.
        if request["method"] == "notifications/cancelled" {
            return String::new();
        }
        assert_eq!(params["arguments"], json!({"n": 1}));
        match params["requestState"].as_str().map_or(0, str::len) {
            2 if params["name"] == "ends" => reply(request, r#"{"content":[]}"#),
            rounds => reply(request, again(rounds + 1)),
        }
    });
    let call = |name| server.client.call_tool(name, &json!({"n": 1}));
    call("ends").wait().unwrap();
    assert!(matches!(
        call("endless")
            .max_timeout(Duration::from_millis(50))
            .wait(),
        Err(Error::Timeout)
    ));
    let Err(Error::InputRequired(input)) = call("endless").wait() else {
        panic!()
    };
    assert_eq!(input.state().unwrap().len(), 17);

    let server = Scripted::answering(r#"{"resultType":"input_required"}"#);
    assert_contains(
        server.client.call_tool("any", &()).wait().unwrap_err(),
        "no question and no state",
    );
}

#[test]
fn only_a_legacy_server_gets_an_answer_to_its_request() {
    for (revision, expected) in [(LEGACY, 1), (MODERN, 0)] {
        let (sender, answers) = mpsc::channel();
        let ping = "{\"jsonrpc\":\"2.0\",\"id\":\"p\",\"method\":\"ping\"}\n";
        let script = move |message: &Value| match (greet(message, "{}"), message.get("method")) {
            // The request comes in the same write as the answer that shows the era.
            (Some(answer), _) if !answer.is_empty() => answer + ping,
            (Some(nothing), _) => nothing,
            (None, Some(_)) => reply(message, r#"{"content":[]}"#),
            (None, None) => sender.send(()).map(|()| String::new()).unwrap(),
        };
        let server = Scripted::connect(builder(revision), script).unwrap();
        call(&server).unwrap();
        call(&server).unwrap();
        assert_eq!(answers.try_iter().count(), expected);
        assert_eq!(
            server.diagnostics().contains("was not answered"),
            revision == MODERN
        );
    }
}

#[test]
fn a_late_answer_to_the_probe_is_no_fault() {
    let mut probe = Value::Null;
    let script = move |message: &Value| match message["method"].as_str() {
        Some("server/discover") => {
            probe = message.clone();
            String::new()
        }
        Some("initialize") => {
            crate::script::unknown_method(&probe) + &greet(message, "{}").unwrap()
        }
        _ => String::new(),
    };
    let builder = Client::builder("test", "1").probe_timeout(Duration::from_millis(1));
    let server = Scripted::connect(builder, script).unwrap();
    assert_eq!(
        (server.client.revision(), server.diagnostics().as_str()),
        (LEGACY, "")
    );
}

#[test]
fn a_progress_token_of_the_callers_own_is_followed() {
    let (sender, reports) = mpsc::channel();
    let builder = builder(MODERN)
        .on_notification(move |report| sender.send(report.method().to_owned()).unwrap());
    let script = |request: &Value| {
        let params =
            json!({"progressToken": request["params"]["_meta"]["progressToken"], "progress": 1});
        let report =
            json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params});
        greet(request, "{}").unwrap_or_else(|| format!("{report}\n{}", reply(request, "{}")))
    };
    let server = Scripted::connect(builder, script).unwrap();
    server
        .client
        .request::<Value>("any", &())
        .meta("progressToken", "mine")
        .wait()
        .unwrap();
    assert_eq!(
        reports.recv_timeout(PATIENCE).unwrap(),
        "notifications/progress"
    );
}
