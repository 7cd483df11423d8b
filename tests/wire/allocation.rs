//! Warm inline calls allocate nothing from read to write, through the real loop and real pipes.

use std::io::{self, Read, Write};
use std::thread;

use linewire::{Config, Connection, EventLoop, Request, Wire};
use linewire_tests::message::{request, result};
use linewire_tests::scaled;
use serde::{Deserialize, Serialize};

use crate::counter;

/// The calls in one write, of which there is also a round in lock step.
const ROUND: usize = 100;
const WARM_ROUNDS: usize = 5;
const ROUNDS: usize = scaled(1_000_000) / ROUND;

#[derive(Deserialize, Serialize)]
struct Params<'a> {
    text: &'a str,
    point: [i32; 2],
}

fn raw(request: Request<'_>) {
    let params = request.params();
    request.reply(&params);
}

fn decoded(mut request: Request<'_>) {
    let params: Params<'_> = request.decode().unwrap();
    request.reply(&params);
}

fn owned(mut request: Request<'_>) {
    let params: Params<'_> = request.decode().unwrap();
    request.reply(&std::hint::black_box(Box::new(params)));
}

/// A request and its reply, each with its LF.
fn exchange(number: usize) -> (String, String) {
    let text = r#"line\n\"漢\" "#.repeat(number % 17);
    let params = format!(r#"{{"text":"{text}","point":[{number},-1]}}"#);
    let id = if number.is_multiple_of(3) {
        format!(r#""call-{number}""#)
    } else {
        number.to_string()
    };
    let line = if number.is_multiple_of(2) {
        request(&id, "echo", &params)
    } else {
        format!(r#"{{"method":"echo","params":{params},"jsonrpc":"2.0","id":{id}}}"#)
    };
    (line + "\n", result(id, params) + "\n")
}

fn client(mut input: impl Read, mut output: impl Write, rounds: usize) {
    let mut call = |(request, reply): &(String, String)| {
        output.write_all(request.as_bytes()).unwrap();
        let mut received = vec![0; reply.len()];
        input.read_exact(&mut received).unwrap();
        assert_eq!(str::from_utf8(&received), Ok(&reply[..]));
    };
    let singles: Vec<_> = (0..ROUND).map(exchange).collect();
    let together: (String, String) = singles.iter().cloned().unzip();
    // However the reads fall, no later round needs more room for its output than this does.
    let largest = format!(
        r#"{{"text":"{}","point":[0,0]}}"#,
        "x".repeat(2 * together.1.len())
    );
    call(&(
        request(0, "echo", &largest) + "\n",
        result(0, &largest) + "\n",
    ));
    for round in 0..WARM_ROUNDS + rounds + 1 {
        if round.is_multiple_of(50) {
            singles.iter().for_each(&mut call);
        } else {
            call(&together);
        }
    }
}

/// The allocations on the loop's thread during `rounds` rounds of warm calls.
fn allocations(serve: fn(Request<'_>), rounds: usize) -> u64 {
    let ((server_in, client_out), (client_in, server_out)) =
        (io::pipe().unwrap(), io::pipe().unwrap());
    let client = thread::spawn(move || client(client_in, client_out, rounds));
    #[cfg(unix)]
    let wire = Wire::from_fds(server_in, server_out).unwrap();
    #[cfg(not(unix))]
    let wire = Wire::from_blocking(server_in, server_out).unwrap();
    let (mut served, mut counted) = (0, None);
    let mut event_loop = EventLoop::new().unwrap();
    event_loop.add(
        wire,
        Connection::server(Config::new()),
        |request: Request<'_>| {
            if served == WARM_ROUNDS * ROUND {
                counter::reset();
            } else if served == (WARM_ROUNDS + rounds) * ROUND {
                counted = Some(counter::usage().allocations);
            }
            if served == 0 {
                raw(request)
            } else {
                serve(request)
            }
            served += 1;
        },
    );
    event_loop.run().unwrap();
    client.join().unwrap();
    counted.unwrap()
}

#[test]
fn warm_inline_calls_allocate_nothing() {
    assert_eq!(allocations(raw, ROUNDS), 0);
}

#[test]
fn warm_inline_calls_that_decode_allocate_nothing() {
    assert_eq!(allocations(decoded, ROUNDS), 0);
}

#[test]
fn the_count_sees_a_handler_that_allocates() {
    assert_eq!(allocations(owned, 3), 3 * ROUND as u64);
}
