//! Large input, input that ends, and messages that only rmcp's types refuse.

use linewire_tests::message::{ping, sized};
use linewire_tests::process::assert_peak_below;
use linewire_tests::server::Server;
use serde_json::{Value, json};

use crate::fixture::{FORMS, call, command, expect_on_stderr, servers, text_of};

#[track_caller]
fn expect_error(server: &mut Server, code: i32, id: Option<Value>) {
    let reply = server.json();
    let found = (&reply["error"]["code"], reply.get("id"));
    assert_eq!(found, (&json!(code), id.as_ref()), "{reply}");
}

#[test]
fn lines_around_the_ring_size_and_far_past_it_are_served() {
    let echo = |text: &str| call(2, "echo", json!({"text": text}));
    for mut server in servers(&[]) {
        for len in [65_535, 65_536, 65_537, 2 << 20] {
            let line = sized(len, echo) + "\n";
            line.as_bytes()
                .chunks(4096)
                .for_each(|chunk| server.write(chunk));
            assert!(echo(text_of(&server.json())) == line.trim_end());
        }
        server.finish_quietly();
    }
}

#[test]
fn an_endless_line_takes_bounded_memory() {
    let block = vec![b'x'; 1 << 20];
    for mut server in servers(&[("LINE_LIMIT", "4000000")]) {
        (0..128).for_each(|_| server.write(&block));
        expect_on_stderr(&mut server, "limit");
        server.write("\n");
        expect_error(&mut server, -32600, None);
        server.sync();
        assert_peak_below(server.process.id(), 32);
        server.finish_quietly();
    }
}

#[test]
fn a_last_line_is_served_if_it_is_whole() {
    let line = ping(1);
    for mut server in servers(&[]) {
        server.write(&line);
        assert_eq!(server.finish(), ["1 -> {}"]);
    }
    for mut server in servers(&[]) {
        server.write(&line[..line.len() - 3]);
        server.close_input();
        assert_eq!(server.json()["error"]["code"], -32700);
        expect_on_stderr(&mut server, "cut off");
        server.finish_quietly();
    }
}

#[test]
fn pretty_printing_and_utf16_are_named_on_stderr() {
    let utf16 = Vec::from_iter((ping(1) + "\n").encode_utf16().flat_map(u16::to_le_bytes));
    for mut server in servers(&[]) {
        for (input, name) in [(&b"{\n"[..], "pretty-printed"), (&utf16, "UTF-16")] {
            server.write(input);
            expect_on_stderr(&mut server, name);
            expect_error(&mut server, -32700, None);
        }
        server.sync();
    }
}

#[test]
fn what_rmcp_cannot_read_is_answered_by_id() {
    for mut server in servers(&[]) {
        for (id, params, code) in [
            (json!(2), r#"{"name":tru}"#, -32700),
            (json!(3), r#"{"name":"\ud83d"}"#, -32602),
            (json!(1.5), "{}", -32600),
            (json!(u64::MAX), "{}", -32600),
        ] {
            server.send([linewire_tests::message::request(&id, "tools/call", params)]);
            expect_error(&mut server, code, Some(id));
            expect_on_stderr(&mut server, "line");
        }
        server.send([format!("[{}]", ping(1))]);
        expect_error(&mut server, -32600, None);
        expect_on_stderr(&mut server, "batch");

        // Nobody answers a response.
        server.send([r#"{"jsonrpc":"2.0","id":9,"error":7}"#]);
        expect_on_stderr(&mut server, "line");
        server.sync();
        server.finish_quietly();
    }
}

#[test]
fn a_handshake_in_the_wrong_framing_is_explained_before_the_exit() {
    for form in FORMS {
        let mut server = Server::spawn(command(form));
        server.write("Content-Length: 40\r\n");
        server.close_input();
        assert_eq!(server.wait().code(), Some(1));
        expect_error(&mut server, -32700, None);
        expect_on_stderr(&mut server, "Content-Length");
    }
}
