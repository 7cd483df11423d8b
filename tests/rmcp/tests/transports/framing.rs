//! Odd, bad and huge input.

use std::io::Write;

use serde_json::json;

use crate::harness::{Lines, PING, Process, Server, call, echo_of_length, text_of};

#[test]
fn f1_f2_padding_and_a_bom_change_nothing() {
    let mut server = Server::start(&[]);
    for line in [
        format!("\r\n\n \t{PING} \r\n"),
        format!("\u{FEFF}{PING}\n"),
        format!("\u{FEFF} {PING}\n"),
    ] {
        line.bytes().for_each(|byte| server.send([byte]));
        server.output.expect_pong();
    }
    server.finish();
}

#[test]
fn f3_lines_around_the_ring_size_and_far_past_it_are_served() {
    let mut server = Server::start(&[]);
    for len in [65_535, 65_536, 65_537, 5 << 20] {
        let (line, text) = echo_of_length(2, len);
        (line + "\n")
            .as_bytes()
            .chunks(4096)
            .for_each(|chunk| server.send(chunk));
        assert!(text_of(&server.output.json()) == text);
    }
    server.finish();
}

#[test]
fn f4_only_lf_ends_a_line() {
    let mut server = Server::start(&[]);
    let text = "\u{1F600}\u{2028}\u{2029}\u{85}\n\r\"";
    (call(2, "echo", json!({"text": text})) + "\n")
        .bytes()
        .for_each(|byte| server.send([byte]));
    assert_eq!(text_of(&server.output.json()), text);
    server.finish();
}

#[test]
fn f5_f8_the_limit_is_per_line_and_a_whole_write_is_served() {
    let mut server = Server::start(&[("LINE_LIMIT", "1000")]);
    server.send(format!(
        "{}\n{PING}\n{}\r\n",
        echo_of_length(2, 1000).0,
        echo_of_length(3, 1000).0
    ));
    let mut replies = [(); 3].map(|()| server.output.json());
    replies.sort_by_key(|reply| reply["id"].as_u64());
    for (id, reply) in (1..).zip(replies) {
        assert!(reply["id"] == id && reply["result"].is_object(), "{reply}");
    }
    server.finish();
}

#[test]
fn f6_an_oversized_request_is_refused_by_its_id() {
    let mut server = Server::start(&[("LINE_LIMIT", "100000")]);
    for len in [100_001, 1 << 20] {
        server.send(format!("{}\n{PING}\n", echo_of_length(7, len).0));
        assert!(
            server
                .expect_error(-32600, Some(json!(7)))
                .contains("100000")
        );
        server.expect_diagnostic("limit of 100000");
        server.output.expect_pong();
    }
    server.finish();
}

#[cfg(target_os = "linux")]
#[test]
fn f7_an_endless_line_takes_bounded_memory() {
    let mut server = Server::start(&[("LINE_LIMIT", "4000000")]);
    let before = server.process.memory("VmHWM");
    let block = vec![b'x'; 1 << 20];
    (0..128).for_each(|_| server.send(&block));
    server.expect_diagnostic("limit");
    server.send(format!("\n{PING}\n"));
    server.expect_error(-32600, None);
    server.output.expect_pong();
    assert!(server.process.memory("VmHWM") < before + 8000);
    server.finish();
}

#[test]
fn f9_a_last_line_is_served_if_it_is_whole() {
    let mut server = Server::start(&[]);
    server.send(PING);
    server.input = None;
    server.output.expect_pong();
    server.finish();

    let mut server = Server::start(&[]);
    server.send(&PING[..PING.len() - 3]);
    server.input = None;
    server.expect_error(-32700, Some(json!(1)));
    server.expect_diagnostic("cut off");
    server.finish();
}

#[test]
fn f10_other_framings_are_named() {
    let mut server = Server::start(&[]);
    server.send(format!("Content-Length: 40\r\n\r\n{PING}\n"));
    server.expect_diagnostic("Content-Length");
    server.expect_error(-32700, None);
    server.output.expect_pong();

    server.send("{\n");
    server.expect_diagnostic("pretty-printed");
    server.expect_error(-32700, None);

    let utf16: Vec<u8> = format!("{PING}\n")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    server.send(&utf16[..2]);
    server.expect_diagnostic("UTF-16");
    server.send([&utf16[2..], PING.as_bytes(), b"\n"].concat());
    server.expect_error(-32700, None);
    server.output.expect_pong();
    server.finish();
}

#[test]
fn what_rmcp_cannot_read_is_answered_by_id() {
    let mut server = Server::start(&[]);
    for (rest, code, id) in [
        (
            r#""id":2,"method":"tools/call","params":{"name":tru}"#,
            -32700,
            Some(json!(2)),
        ),
        (
            r#""id":3,"method":"tools/call","params":{"name":"\ud83d"}"#,
            -32602,
            Some(json!(3)),
        ),
        (r#""id":1.5,"method":"ping""#, -32600, Some(json!(1.5))),
        (r#""id":null,"method":"ping""#, -32600, None),
    ] {
        server.send(format!("{{\"jsonrpc\":\"2.0\",{rest}}}\n"));
        server.expect_error(code, id);
        server.expect_diagnostic("line");
    }
    server.send(format!("[{PING}]\n"));
    server.expect_error(-32600, None);
    server.expect_diagnostic("batch");

    // Nobody answers a response.
    server.send(format!(
        "{{\"jsonrpc\":\"2.0\",\"id\":9,\"error\":7}}\n{PING}\n"
    ));
    server.expect_diagnostic("line");
    server.output.expect_pong();
    server.finish();
}

#[test]
fn a_handshake_in_the_wrong_framing_is_explained_before_the_exit() {
    let mut process = Process::fixture(|command| command);
    process
        .0
        .stdin
        .take()
        .unwrap()
        .write_all(b"Content-Length: 40\r\n")
        .unwrap();
    assert_eq!(process.exit_code(), Some(1));
    assert_eq!(
        Lines::of(process.0.stdout.take().unwrap()).json()["error"]["code"],
        -32700
    );
    assert!(
        Lines::of(process.0.stderr.take().unwrap())
            .next()
            .unwrap()
            .contains("Content-Length")
    );
}
