//! Many calls, slow answers and large results.

use std::io;
use std::sync::mpsc;
use std::time::Duration;

use linewire::{Config, Wire};
use linewire_mcp::{Client, Context, Error, Failure, InputRequired, Revision, Server, Tool};
use serde_json::{Value, json};

use crate::script::{LEGACY, MODERN, Scripted, builder, greet, reply, serve};

/// Runs `read` on a result that holds 4 MiB of `entry`, in place of the `@` of `template`. The
/// line is in memory once already, so reading it may take three times its size.
fn assert_memory_follows_the_line<T>(
    template: &str,
    entry: &str,
    read: impl FnOnce(&Client) -> T,
) -> (T, usize) {
    let count = (4 << 20) / (entry.len() + 1);
    let result = template.replace('@', &vec![entry; count].join(","));
    let (server, mut value) = (Scripted::answering(result.clone()), None);
    let used = allocation_counter::measure(|| value = Some(read(&server.client))).bytes_max;
    assert!(
        used as usize <= 3 * result.len(),
        "{used} bytes for {template}"
    );
    (value.unwrap(), count)
}

#[test]
fn tiny_entries_and_nested_values_take_a_bounded_multiple_of_their_line() {
    let call = |client: &Client| client.call_tool("any", &()).wait().unwrap();
    let list = |client: &Client| client.list_tools().wait().unwrap();
    let read = |client: &Client| client.read_resource("a:b").wait().unwrap();

    let (result, count) =
        assert_memory_follows_the_line(r#"{"content":[@]}"#, r#"{"type":""}"#, call);
    assert_eq!(result.content().len(), count);
    let (tools, count) = assert_memory_follows_the_line(r#"{"tools":[@]}"#, r#"{"name":""}"#, list);
    assert_eq!(tools.len(), count);
    let (contents, count) =
        assert_memory_follows_the_line(r#"{"contents":[@]}"#, r#"{"uri":""}"#, read);
    assert_eq!(contents.len(), count);
    let (tools, _) = assert_memory_follows_the_line(
        r#"{"tools":[{"name":"a","inputSchema":{"enum":[@]}}]}"#,
        "[0]",
        list,
    );
    assert_eq!(tools[0].name(), "a");

    let structured = |client: &Client| {
        let result = call(client);
        (
            result.structured().is_some(),
            result.structured_json().unwrap().elements().count(),
        )
    };
    let (seen, count) = assert_memory_follows_the_line(
        r#"{"content":[],"structuredContent":[@]}"#,
        r#"{"":0}"#,
        structured,
    );
    assert_eq!(
        seen,
        (false, count),
        "the tree is past its budget, and the text is there"
    );
}

/// Pipelines `count` calls of a tool that takes `time`, and checks each reply.
fn pipeline(count: usize, padding: usize, time: Duration) {
    let server = Server::new("s", "1").tool(Tool::new("slow", ""), move |arguments: Value, _| {
        std::thread::sleep(time);
        arguments["n"].to_string()
    });
    let client = Client::builder("test", "1")
        .connect_in_process(&server)
        .unwrap();
    let padding = "x".repeat(padding);
    let send = |n| {
        client
            .call_tool("slow", &json!({"n": n, "padding": padding}))
            .send()
    };
    for (n, call) in Vec::from_iter((0..count).map(send)).into_iter().enumerate() {
        assert_eq!(call.wait().unwrap().text(), n.to_string());
    }
}

#[test]
fn no_call_is_lost_for_being_one_of_many() {
    pipeline(100_000, 0, Duration::from_millis(2));
}

#[test]
fn no_call_is_lost_for_being_one_of_many_large_ones() {
    pipeline(100, 1 << 20, Duration::from_millis(200));
}

#[test]
fn the_clock_stops_while_a_legacy_server_waits_for_our_answer() {
    const TIMEOUT: Duration = Duration::from_secs(2);
    fn ask((): (), cx: Context) -> Result<&'static str, Failure> {
        match cx.input("roots") {
            Some(_) => Ok("answered"),
            None => Err(InputRequired::new()
                .with_request("roots", "roots/list", json!({}))
                .into()),
        }
    }
    let server = Server::new("s", "1").tool(Tool::new("ask", ""), ask);
    let (sender, questions) = mpsc::channel();
    let builder = builder(LEGACY)
        .capability("roots", json!({}))
        .on_request(move |request| {
            let sender = sender.clone();
            request.defer(move |responder| sender.send(responder).unwrap());
        });
    let client = builder.connect_in_process(&server).unwrap();
    assert_eq!(client.revision(), Revision::V2025_11_25);
    let call = client.call_tool("ask", &()).timeout(TIMEOUT).send();
    let question = questions.recv_timeout(crate::PATIENCE).unwrap();
    std::thread::sleep(TIMEOUT + TIMEOUT / 4);
    question.reply(&json!({"roots": []}));
    assert_eq!(call.wait().unwrap().text(), "answered");
}

/// A client whose backlog is small, and whose server answers only once the sender is dropped.
fn behind_a_small_backlog() -> (Client, mpsc::Sender<()>) {
    let ((server_in, client_out), (client_in, server_out)) =
        (io::pipe().unwrap(), io::pipe().unwrap());
    let (start, started) = mpsc::channel::<()>();
    let script = move |message: &Value| {
        greet(message, "{}").unwrap_or_else(|| {
            let _ = started.recv();
            reply(
                message,
                json!({"content": [], "structuredContent": message["params"]["arguments"]["n"]}),
            )
        })
    };
    std::thread::spawn(move || serve(server_in, server_out, script));
    let wire = Wire::from_blocking(client_in, client_out).unwrap();
    let config = Config::new().backlog_limit(64 << 10);
    (builder(MODERN).connect(wire, config).unwrap(), start)
}

#[test]
fn async_calls_wait_for_room_and_one_that_finds_none_says_that_it_was_never_sent() {
    let (client, start) = behind_a_small_backlog();
    let call = |n| client.call_tool("any", &json!({"n": n, "padding": "x".repeat(512 << 10)}));
    let calls = Vec::from_iter((0..12).map(|n| call(n).into_future()));
    // The backlog has room until the pipe is full, and a call that got in times out instead.
    let hasty = || call(99).max_timeout(Duration::from_millis(30));
    let is_not_sent = |outcome| matches!(outcome, Err(Error::NotSent(_)));
    assert!((0..20).any(|_| is_not_sent(hasty().into_future().wait())));
    assert!((0..20).any(|_| is_not_sent(hasty().wait())));
    drop(start);
    for (n, call) in calls.into_iter().enumerate() {
        assert_eq!(call.wait().unwrap().structured_as::<usize>().unwrap(), n);
    }
}
