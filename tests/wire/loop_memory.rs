//! What the loop and its helper threads allocate.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use linewire::{Config, Connection, EventLoop, Request, Wire};
use linewire_tests::message::{request, result};

use crate::counter;

const CALLS: usize = 400;

fn echo(mut request: Request<'_>) {
    let (text,): (&str,) = request.decode().unwrap();
    request.reply(&[text]);
}

/// The allocations that one thread had made at each of a series of moments.
#[derive(Clone)]
struct Samples(Arc<Mutex<Vec<u64>>>);

impl Samples {
    fn new() -> Self {
        Self(Arc::new(Mutex::new(Vec::with_capacity(10 * CALLS))))
    }

    fn take(&self) {
        self.0.lock().unwrap().push(counter::usage().allocations);
    }

    fn in_second_half(&self) -> u64 {
        let samples = self.0.lock().unwrap();
        assert!(samples.len() >= CALLS);
        samples[CALLS - 1] - samples[CALLS / 2]
    }
}

/// A stream that takes a sample on the thread that uses it.
struct Sampled<T>(T, Samples);

impl<T: Read> Read for Sampled<T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.take();
        self.0.read(buffer)
    }
}

impl<T: Write> Write for Sampled<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.take();
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[test]
fn the_threads_of_a_blocking_wire_allocate_nothing_once_warm() {
    let ((input, mut requests), (replies, output)) = (io::pipe().unwrap(), io::pipe().unwrap());
    let client = thread::spawn(move || {
        let mut replies = BufReader::new(replies).lines();
        for id in 1000..1000 + CALLS {
            requests
                .write_all((request(id, "echo", r#"["a"]"#) + "\n").as_bytes())
                .unwrap();
            assert_eq!(replies.next().unwrap().unwrap(), result(id, r#"["a"]"#));
        }
    });
    let samples = [(); 3].map(|()| Samples::new());
    let [reading, writing, serving] = samples.clone();
    let wire = Wire::from_blocking(Sampled(input, reading), Sampled(output, writing)).unwrap();
    let mut event_loop = EventLoop::new().unwrap();
    event_loop.add(
        wire,
        Connection::server(Config::new()),
        |request: Request<'_>| {
            serving.take();
            echo(request);
        },
    );
    event_loop.run().unwrap();
    client.join().unwrap();
    assert_eq!(samples.map(|it| it.in_second_half()), [0; 3]);
}

#[cfg(unix)]
#[test]
fn a_timer_streams_notifications_with_no_allocation() {
    let ((input, _requests), (replies, output)) = (io::pipe().unwrap(), io::pipe().unwrap());
    let client = thread::spawn(|| BufReader::new(replies).lines().count());
    let (samples, sent) = (Samples::new(), Cell::new(0));
    let event_loop = EventLoop::new().unwrap();
    let wire = Wire::from_fds(input, output).unwrap();
    let local = event_loop
        .handle()
        .add(wire, Connection::server(Config::new()), ());
    let tick = |_: &mut (), connection: &mut Connection| {
        samples.take();
        if sent.replace(sent.get() + 1) < CALLS {
            connection.sender().notify("tick", &[1.5]).unwrap();
            connection
                .sender()
                .notify_latest("key", "price", &[2.5])
                .unwrap();
        } else {
            connection.peer().close();
        }
    };
    let period = Duration::from_micros(100);
    let _timer = event_loop
        .handle()
        .every(period, move || _ = local.with(tick));
    event_loop.run().unwrap();
    assert_eq!(client.join().unwrap(), 2 * CALLS);
    assert_eq!(samples.in_second_half(), 0);
}

#[cfg(unix)]
#[test]
fn idle_connections_hold_no_buffer_of_the_calls_that_they_have_had() {
    const CONNECTIONS: usize = 50;
    let params = format!(r#"["{}\n"]"#, "x".repeat(20_000));
    let (call, reply) = (
        request(1, "echo", &params) + "\n",
        result(1, &params) + "\n",
    );
    let (mut event_loop, mut clients) = (EventLoop::new().unwrap(), Vec::new());
    for connections in 0..=CONNECTIONS {
        // The first connection leaves the buffers that the loop's thread shares.
        if connections == 1 {
            counter::reset();
        }
        let (mut ours, theirs) = std::os::unix::net::UnixStream::pair().unwrap();
        ours.set_nonblocking(true).unwrap();
        let wire = Wire::from_socket(theirs).unwrap();
        event_loop.add(wire, Connection::server(Config::new()), echo);
        let (mut unsent, mut received) = (call.as_bytes(), Vec::new());
        while received != reply.as_bytes() {
            unsent = &unsent[ours.write(unsent).unwrap_or(0)..];
            event_loop.turn(Duration::from_millis(1)).unwrap();
            ours.read_to_end(&mut received).unwrap_err();
        }
        clients.push(ours);
    }
    let each = counter::usage().live as usize / CONNECTIONS;
    assert!(each < 8 * 1024, "{each} bytes");
}
