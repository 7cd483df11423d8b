//! A warm inline call allocates nothing, from the read to the write.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::time::Instant;

use linewire::{Config, Connection};
use serde_json::json;

use crate::{fixture, raw};

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call goes to `System` unchanged. The default `realloc` and `alloc_zeroed` call `alloc`.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller upholds the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `pointer` came from `System`, through `alloc`.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Makes `calls` calls, of both eras, with escaped strings passed on, decoded and encoded.
fn assert_no_allocation(calls: usize) {
    const BATCH: usize = 100;
    let mut input = Vec::new();
    for id in 0..BATCH {
        let name = if id % 3 == 0 { "measure" } else { "echo" };
        let mut params =
            json!({"name": name, "arguments": {"text": "line\n\"é\" ".repeat(id % 7)}});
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
    let mut handler = fixture::server().handler();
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
    let cold = ALLOCATIONS.get();
    round(&mut expected);
    round(&mut output);
    let warm = ALLOCATIONS.get();
    assert!(warm > cold, "the counter works");
    for _ in 0..calls / BATCH {
        round(&mut output);
        assert!(output == expected);
    }
    assert_eq!(ALLOCATIONS.get() - warm, 0);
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
