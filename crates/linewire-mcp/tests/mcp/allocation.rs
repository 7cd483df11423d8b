//! A warm inline call allocates nothing, from the read to the write.

use std::time::Instant;

use linewire::{Config, Connection};
use linewire_mcp::Structured;
use serde_json::json;

use crate::fixture::Point;
use crate::{fixture, raw};

/// Makes `calls` calls, of both eras, with escaped strings passed on, decoded and encoded.
fn assert_no_allocation(calls: usize) {
    const BATCH: usize = 100;
    let mut input = Vec::new();
    for id in 0..BATCH {
        let name = ["measure", "echo", "typed"][id % 3];
        let mut params = json!({"name": name, "arguments": {"x": id, "y": 1, "text": "line\n\"é\" ".repeat(id % 7)}});
        if id % 2 == 0 {
            params["_meta"] = raw::modern_meta(json!({}));
        }
        input.extend(
            format!(
                "{}\n",
                json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})
            )
            .bytes(),
        );
    }
    let typed = |point: Point, _| Structured(point);
    let mut handler = fixture::server()
        .tool_on_loop(raw::tool("typed"), typed)
        .handler();
    let mut connection = Connection::server(Config::new());
    let now = Instant::now();
    let mut round = |output: &mut Vec<u8>| {
        output.clear();
        let mut unread = &input[..];
        while !unread.is_empty() || !connection.wants_read() || connection.wants_write() {
            if connection.wants_read() && !unread.is_empty() {
                connection.read_from(&mut unread).unwrap();
            }
            connection.process(&mut handler, now);
            connection.write_to(output).unwrap();
        }
    };

    let (mut expected, mut output) = (Vec::new(), Vec::new());
    let cold = allocation_counter::measure(|| {
        round(&mut expected);
        round(&mut output);
    });
    assert!(cold.count_total > 0, "the counter works");
    let warm = allocation_counter::measure(|| {
        for _ in 0..calls / BATCH {
            round(&mut output);
            assert!(output == expected);
        }
    });
    assert_eq!(warm.count_total, 0);
    let replies = String::from_utf8(expected).unwrap();
    assert_eq!(
        replies
            .lines()
            .filter(|line| line.contains("content") && !line.contains("isError"))
            .count(),
        BATCH
    );
}

#[test]
fn ten_thousand_inline_calls_allocate_nothing() {
    assert_no_allocation(10_000);
}

#[test]
#[cfg_attr(debug_assertions, ignore = "takes minutes without --release")]
fn a_million_inline_calls_allocate_nothing() {
    assert_no_allocation(1_000_000);
}
