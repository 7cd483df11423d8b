//! A handler's questions to its client, in both eras.

use linewire::Handler;
use linewire_mcp::{Answer, Context, Failure, InputRequired, Revision, Server};
use serde_json::{Value, json};

use crate::raw::{LEGACY, MODERN, RawClient, error_text, text, tool};
use crate::{fixture, raw};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Age {
    #[schemars(range(max = 150))]
    years: u8,
}

fn interview(_: Value, cx: Context) -> Result<String, Failure> {
    let sure = cx.elicit::<()>("sure", "Go on?")?;
    let Answer::Accepted(Age { years }) = cx.elicit("age", "How old?")? else {
        return Ok("no age".into());
    };
    Ok(format!("{sure:?} {years}"))
}

fn interviewer() -> Server {
    Server::new("s", "1")
        .tool(tool("pooled"), interview)
        .tool_on_loop(tool("loop"), interview)
        .async_tool(tool("async"), |args, cx| async { interview(args, cx) })
}

fn willing(server: &Server, revision: Revision) -> RawClient<impl Handler + use<>> {
    raw::open_with(
        server,
        revision,
        json!({"elicitation": {"form": {}, "url": {}}}),
    )
}

/// Calls a tool and gives its questions these answers in turn. It returns the questions' params and
/// the last reply.
fn converse(
    client: &mut RawClient<impl Handler>,
    name: &str,
    answers: &[Value],
) -> (Vec<Value>, Value) {
    let mut questions = Vec::new();
    client.request("tools/call", json!({"name": name}));
    for answer in answers {
        let message = client.receive();
        if message["method"] == "elicitation/create" {
            questions.push(message["params"].clone());
            client.send(json!({"id": message["id"], "result": answer}));
        } else {
            let asked = message["result"]["inputRequests"].as_object();
            let (key, question) = asked
                .unwrap_or_else(|| panic!("{message}"))
                .iter()
                .next()
                .unwrap();
            questions.push(question["params"].clone());
            let state = &message["result"]["requestState"];
            client.request(
                "tools/call",
                json!({"name": name, "requestState": state, "inputResponses": {key: answer}}),
            );
        }
    }
    (questions, client.receive())
}

fn accept(content: Value) -> Value {
    json!({"action": "accept", "content": content})
}

#[test]
fn earlier_answers_are_carried_along_in_every_revision_that_can_ask() {
    for revision in [Revision::V2025_06_18, LEGACY, MODERN] {
        for name in ["pooled", "loop", "async"] {
            let answers = [accept(json!({})), accept(json!({"years": 40}))];
            let (questions, reply) =
                converse(&mut willing(&interviewer(), revision), name, &answers);
            assert_eq!(text(&reply), "Accepted(()) 40");
            let form = json!({"type": "integer", "minimum": 0, "maximum": 150});
            assert_eq!(questions[1]["requestedSchema"]["properties"]["years"], form);
        }
    }
    let reply = willing(&interviewer(), Revision::V2025_03_26).tool("pooled", json!({}));
    assert!(error_text(&reply).contains("elicitation"), "{reply}");
}

#[test]
fn an_answer_is_held_to_its_form() {
    for revision in [LEGACY, MODERN] {
        let mut client = willing(&interviewer(), revision);
        let (_, reply) = converse(
            &mut client,
            "pooled",
            &[accept(json!({})), accept(json!({"years": 200}))],
        );
        assert!(error_text(&reply).contains("years"), "{reply}");
        let (_, reply) = converse(
            &mut client,
            "pooled",
            &[accept(json!({})), json!({"action": "decline"})],
        );
        assert_eq!(text(&reply), "no age");
    }
}

#[test]
fn an_answer_counts_only_for_a_question_of_this_call() {
    let mut client = willing(&interviewer(), MODERN);
    let both = json!({"sure": accept(json!({})), "age": accept(json!({"years": 1}))});
    let mut retry =
        json!({"name": "pooled", "arguments": {"a": 1, "b": 2}, "inputResponses": both});
    let unasked = client.call("tools/call", retry.clone())["result"].take();
    assert!(unasked["inputRequests"]["sure"].is_object(), "{unasked}");

    let state = unasked["requestState"].as_str().unwrap();
    retry["requestState"] = state.into();
    let second = client.call("tools/call", retry.clone())["result"].take();
    assert!(second["inputRequests"]["age"].is_object(), "{second}");

    let altered = format!(
        "{}{}",
        if state.starts_with('A') { "B" } else { "A" },
        &state[1..]
    );
    for (member, value) in [
        ("requestState", json!("made up")),
        ("requestState", json!(altered)),
        ("name", json!("loop")),
        ("arguments", json!({"a": 1, "b": 3})),
    ] {
        let mut forged = retry.clone();
        forged[member] = value;
        assert_eq!(
            client.call("tools/call", forged)["error"]["code"],
            -32602,
            "{member}"
        );
    }

    let mut legacy = willing(&interviewer(), LEGACY);
    legacy.request("tools/call", retry);
    assert_eq!(legacy.receive()["params"]["message"], "Go on?");
}

#[test]
fn a_state_opens_only_on_a_server_with_its_key_and_for_its_caller() {
    let keyed = |key, caller: &'static str| {
        interviewer()
            .state_key([key; 32])
            .middleware(move |request, _| {
                request.set_principal(caller);
                Ok(())
            })
    };
    let first = willing(&keyed(1, "ada"), MODERN).call("tools/call", json!({"name": "pooled"}));
    let retry = json!({
        "name": "pooled",
        "requestState": first["result"]["requestState"],
        "inputResponses": {"sure": accept(json!({}))},
    });
    for (server, opens) in [
        (keyed(1, "ada"), true),
        (keyed(2, "ada"), false),
        (keyed(1, "eve"), false),
        (interviewer(), false),
    ] {
        let reply = willing(&server, MODERN).call("tools/call", retry.clone());
        assert_eq!(
            reply["result"]["inputRequests"]["age"].is_object(),
            opens,
            "{reply}"
        );
    }
}

#[test]
fn a_question_is_put_in_the_callers_revision_or_refused_to_the_handler() {
    let asking = |method| InputRequired::new().with_request("q", method, json!({}));
    let server = Server::new("s", "1")
        .tool(tool("url"), |(), cx| {
            cx.elicit_url("login", "Log in", "https://example.com")
                .map(|answer| format!("{answer:?}"))
        })
        .tool(tool("misspelt"), move |(), _| {
            Err::<(), _>(asking("root/list"))
        })
        .method("my/own", move |_: Value, _| {
            Err::<(), _>(asking("roots/list").into())
        });
    for revision in [LEGACY, MODERN] {
        let (questions, reply) = converse(
            &mut willing(&server, revision),
            "url",
            &[json!({"action": "accept"})],
        );
        assert_eq!(
            questions[0]["elicitationId"].is_string(),
            revision == LEGACY
        );
        assert_eq!(text(&reply), "Accepted(())");
        assert_eq!(
            willing(&server, revision).tool("misspelt", json!({}))["error"]["code"],
            -32603
        );
    }
    assert!(
        error_text(&willing(&server, Revision::V2025_06_18).tool("url", json!({}))).contains("url")
    );
    let reply = raw::open_with(&server, MODERN, json!({"roots": {}})).call("my/own", json!({}));
    assert_eq!(reply["error"]["code"], -32603, "{reply}");
}

#[test]
fn a_question_needs_the_clients_capability() {
    let server = fixture::server().tool(tool("elicit"), |params: Value, _| {
        Err::<(), _>(InputRequired::new().with_request("q", "elicitation/create", params))
    });
    for (declared, mode, lacking) in [
        (json!({}), "form", json!({"elicitation": {}})),
        (json!({"elicitation": {}}), "form", Value::Null),
        (
            json!({"elicitation": {}}),
            "url",
            json!({"elicitation": {"url": {}}}),
        ),
        (
            json!({"elicitation": {"url": {}}}),
            "form",
            json!({"elicitation": {"form": {}}}),
        ),
    ] {
        let reply = raw::open_with(&server, MODERN, declared).tool("elicit", json!({"mode": mode}));
        assert_eq!(
            reply["error"]["data"]["requiredCapabilities"], lacking,
            "{reply}"
        );
        assert_eq!(
            reply["result"]["resultType"] == "input_required",
            lacking.is_null()
        );
    }
    assert!(
        error_text(&raw::open(&server, LEGACY).tool("ask", json!({}))).contains("roots capability")
    );
}

#[test]
fn a_question_to_a_legacy_client_ends_with_its_call() {
    let server = fixture::server().tool(tool("forever"), |(), _| {
        Err::<(), _>(InputRequired::new().with_state("again"))
    });
    let mut client = raw::open_with(&server, LEGACY, json!({"roots": {}}));

    client.request("tools/call", json!({"name": "ask"}));
    let question = client.receive();
    client.send(json!({"id": question["id"], "error": {"code": 1, "message": "not telling"}}));
    assert!(error_text(&client.receive()).contains("not telling"));

    let id = client.request("tools/call", json!({"name": "ask"}));
    let question = client.receive();
    client.cancel(id);
    assert_eq!(client.receive()["params"]["requestId"], question["id"]);

    assert!(error_text(&client.tool("forever", json!({}))).contains("32 times"));
}

#[test]
fn only_a_legacy_client_can_be_sent_a_request() {
    let server = Server::new("s", "1").tool(tool("ping"), |(), cx| -> Result<String, Failure> {
        Ok(cx
            .legacy_peer()
            .ok_or("modern")?
            .call::<Value>("ping", &())?
            .to_string())
    });
    assert_eq!(
        error_text(&raw::open(&server, MODERN).tool("ping", json!({}))),
        "modern"
    );
    let mut client = raw::open(&server, LEGACY);
    client.request("tools/call", json!({"name": "ping"}));
    let ping = client.receive();
    client.send(json!({"id": ping["id"], "result": {}}));
    assert_eq!(client.receive()["result"]["content"][0]["text"], "{}");
}
