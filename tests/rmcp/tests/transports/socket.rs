//! A transport in this process, with the test at the other end of its socket.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use linewire::{Problem, Wire};
use linewire_tests::cases::{self, Case};
use linewire_tests::message::{ping, result};
use linewire_tokio::rmcp::WireTransport;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::service::{RxJsonRpcMessage, ServiceRole, serve_directly};
use rmcp::transport::Transport;
use rmcp::{RoleClient, RoleServer};
use serde_json::{Value, json};

use crate::fixture::soon;

fn connect() -> (WireTransport, UnixStream, mpsc::Receiver<Problem>) {
    let (near, far) = UnixStream::pair().unwrap();
    let (sender, problems) = mpsc::channel();
    let transport = WireTransport::new(Wire::from_socket(near).unwrap())
        .on_diagnostic(move |seen| sender.send(seen.problem()).unwrap_or_default());
    (transport, far, problems)
}

async fn receive_all<R: ServiceRole>(mut transport: WireTransport, is_pair: bool) -> Vec<Value> {
    let mut messages = Vec::<RxJsonRpcMessage<R>>::new();
    if is_pair {
        let (mut sink, stream) = match R::IS_CLIENT {
            true => transport.client_pair(),
            false => transport.server_pair(),
        };
        messages = stream.collect().await;
        SinkExt::<()>::close(&mut sink).await.unwrap();
    } else {
        while let Some(message) = Transport::<R>::receive(&mut transport).await {
            messages.push(message);
        }
        Transport::<R>::close(&mut transport).await.unwrap();
    }
    messages.iter().map(|message| json!(message)).collect()
}

async fn check<R: ServiceRole>(case: &Case, is_pair: bool, cut: usize) {
    let about = format!(
        "{}: {:.200}",
        case.name,
        String::from_utf8_lossy(&case.input)
    );
    let (transport, mut far, problems) = connect();
    let transport = case
        .line_limit
        .into_iter()
        .fold(transport, WireTransport::line_limit);
    let input = [&case.input, &b"\n"[..], ping(77).as_bytes(), b"\n"].concat();
    let peer = thread::spawn(move || {
        input
            .chunks(cut)
            .for_each(|chunk| far.write_all(chunk).unwrap());
        far.shutdown(Shutdown::Write).unwrap();
        std::io::read_to_string(far).unwrap()
    });
    let received = soon(receive_all::<R>(transport, is_pair)).await;
    let output = tokio::task::spawn_blocking(|| peer.join().unwrap())
        .await
        .unwrap();
    let refusal = case.refusal.as_ref();
    let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap();

    let problems = Vec::from_iter(problems.try_iter().map(|problem| format!("{problem:?}")));
    assert_eq!(problems.len(), refusal.iter().len(), "{about}");
    assert!(
        refusal.is_none_or(|it| problems[0].contains(it.cause)),
        "{about}"
    );

    let answer = refusal.filter(|it| !R::IS_CLIENT || it.client_answers);
    let answer = answer.and_then(|it| it.answer.as_ref());
    let sent = output
        .lines()
        .map(parse)
        .map(|it| json!([it["id"], it["error"]["code"]]));
    let expected = answer.map(|(id, code)| json!([parse(id), code]));
    assert_eq!(Vec::from_iter(sent), Vec::from_iter(expected), "{about}");

    // Unlike the engine, a transport cannot know which calls are open, and rmcp drops the rest.
    let is_open =
        |it: &Value| R::IS_CLIENT && it["id"].as_u64().is_some_and(|id| id <= cases::CALLS);
    let received = received
        .iter()
        .filter(|it| it["method"] == "ping" || is_open(it));
    let received = received.map(|it| json!([it["id"], it["method"], it["error"]["code"]]));
    let failed = refusal
        .and_then(|it| it.failed_call)
        .filter(|_| R::IS_CLIENT);
    let expected = (failed.iter().map(|id| json!([id, null, -32603])))
        .chain(case.results.iter().map(|(id, _)| json!([id, null, null])))
        .chain(case.pings.iter().map(|id| json!([parse(id), "ping", null])))
        .chain([json!([77, "ping", null])]);
    assert_eq!(
        Vec::from_iter(received),
        Vec::from_iter(expected),
        "{about}"
    );
}

#[tokio::test]
async fn both_sides_do_what_each_wire_case_says() {
    for case in cases::all() {
        for (is_pair, cut) in [(false, 7), (true, usize::MAX)] {
            check::<RoleClient>(&case, is_pair, cut).await;
            if case.results.is_empty() {
                check::<RoleServer>(&case, is_pair, cut).await;
            }
        }
    }
}

#[tokio::test]
async fn a_refused_batch_of_responses_fails_each_of_their_calls() {
    let (transport, mut far, _) = connect();
    writeln!(far, "[{},{}]", result(1, "{}"), result(2, "{}")).unwrap();
    far.shutdown(Shutdown::Write).unwrap();
    let received = soon(receive_all::<RoleClient>(transport, false)).await;
    let failures = received
        .iter()
        .map(|it| json!([it["id"], it["error"]["code"]]));
    assert_eq!(
        Vec::from_iter(failures),
        [json!([1, -32603]), json!([2, -32603])]
    );
}

#[tokio::test]
async fn a_null_beside_a_result_or_an_error_is_reported_and_overlooked() {
    let lines = [
        r#"{"jsonrpc":"2.0","id":1,"result":{"n":1},"error":null}"#,
        r#"{"jsonrpc":"2.0","result":null,"error":{"code":7,"message":"no"},"id":"b"}"#,
        r#"{"jsonrpc":"2.0","id":3,"result":{"n":tru},"error":null}"#,
        r#"{"jsonrpc":"2.0","id":4,"result":{},"error":{"code":7,"message":"no"}}"#,
    ];
    for is_pair in [false, true] {
        let (transport, mut far, problems) = connect();
        writeln!(far, "{}", lines.join("\n")).unwrap();
        far.shutdown(Shutdown::Write).unwrap();
        let received = soon(receive_all::<RoleClient>(transport, is_pair)).await;
        let outline = |it: &Value| json!([it["id"], it["result"]["n"], it["error"]["code"]]);
        assert_eq!(
            Value::from_iter(received.iter().map(outline)),
            json!([
                [1, 1, null],
                ["b", null, 7],
                [3, null, -32603],
                [4, null, -32603]
            ])
        );
        assert!(problems.try_iter().count() >= lines.len());
    }
}

#[tokio::test]
async fn closing_has_one_deadline_however_long_the_peer_keeps_reading() {
    let (mut transport, mut far, _) = connect();
    // At this rate the messages take more than two minutes.
    thread::spawn(move || {
        while far.read(&mut [0; 64 << 10]).is_ok_and(|count| count > 0) {
            thread::sleep(Duration::from_millis(500));
        }
    });
    let message = json!({"jsonrpc": "2.0", "method": "m", "params": {"p": "x".repeat(4 << 20)}});
    let message: ServerJsonRpcMessage = serde_json::from_value(message).unwrap();
    for _ in 0..4 {
        drop(Transport::<RoleServer>::send(
            &mut transport,
            message.clone(),
        ));
    }
    let error = soon(Transport::<RoleServer>::close(&mut transport))
        .await
        .unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::TimedOut);
}

#[tokio::test]
async fn a_client_drops_requests_once_its_unread_answers_reach_the_bound() {
    const PINGS: usize = 400;
    for is_pair in [false, true] {
        let (transport, mut far, problems) = connect();
        let _client = match is_pair {
            true => serve_directly::<RoleClient, _, _, _, _>((), transport.client_pair(), None),
            false => serve_directly::<RoleClient, _, _, _, _>((), transport, None),
        };
        let flood = tokio::task::spawn_blocking(move || {
            for number in 0..PINGS {
                let id = format!("\"{number}{}\"", "x".repeat(100_000));
                far.write_all((ping(id) + "\n").as_bytes()).unwrap();
            }
            far
        });
        let _far = soon(flood).await.unwrap();
        let dropped = problems
            .try_iter()
            .filter(|it| *it == Problem::Overloaded)
            .count();
        // About 16 MiB of answers are kept, which is 160 of these.
        assert!((100..250).contains(&(PINGS - dropped)), "{dropped} dropped");
    }
}

#[test]
fn a_response_that_a_pair_has_called_sent_outlives_the_runtime() {
    let (transport, far, _) = connect();
    let reader = thread::spawn(|| std::io::read_to_string(far).unwrap());
    let response = json!({"jsonrpc": "2.0", "id": 1, "result": "x".repeat(1 << 20)});
    let (mut sink, stream) = transport.server_pair::<ClientJsonRpcMessage>();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    runtime.unwrap().block_on(sink.send(&response)).unwrap();
    drop((sink, stream));
    assert!(reader.join().unwrap() == format!("{response}\n"));
}
