//! loom runs each of these under every order of its threads' steps. See `fuzz/loom`.
//!
//! A lost wake-up leaves a thread asleep for good, which loom reports as a deadlock.

use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use loom::thread::{self, JoinHandle};

use crate::sync::atomic::{AtomicUsize, Ordering};
use crate::sync::{Condvar, Mutex, lock, unpoisoned};
use crate::{Config, Connection, Error, Request, Responder};

const REQUEST: &str = r#"{"jsonrpc":"2.0","id":1,"method":"a"}"#;
const REPLY: &str = r#"{"jsonrpc":"2.0","id":1,"result":7}"#;
const CANCEL: &str =
    r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}"#;
const NOTE: &str = r#"{"jsonrpc":"2.0","method":"note"}"#;

/// loom's own stacks are too small for unoptimized code.
fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    thread::Builder::new()
        .stack_size(1 << 16)
        .spawn(work)
        .unwrap()
}

fn model(test: fn()) {
    loom::model(move || spawn(test).join().unwrap());
}

/// What a thread sleeps on, in place of the loop's poll or an executor.
#[derive(Default)]
struct Alarm {
    has_rung: Mutex<bool>,
    changed: Condvar,
}

impl Alarm {
    fn sleep(&self) {
        let mut has_rung = lock(&self.has_rung);
        while !std::mem::take(&mut *has_rung) {
            has_rung = unpoisoned(self.changed.wait(has_rung));
        }
    }
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        *lock(&self.has_rung) = true;
        self.changed.notify_one();
    }
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    let (alarm, mut future) = (Arc::new(Alarm::default()), std::pin::pin!(future));
    let waker = Waker::from(alarm.clone());
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => alarm.sleep(),
        }
    }
}

/// The loop's side. It defers every request.
struct Driver {
    connection: Connection,
    alarm: Arc<Alarm>,
    responders: Arc<std::sync::Mutex<Vec<Responder>>>,
    output: Vec<u8>,
    now: Instant,
}

impl Driver {
    fn new(mut connection: Connection) -> Self {
        let alarm = Arc::new(Alarm::default());
        connection.set_waker(alarm.clone().into());
        let (responders, output, now) = (Arc::default(), Vec::new(), Instant::now());
        Self {
            connection,
            alarm,
            responders,
            output,
            now,
        }
    }

    /// A server with one running call.
    fn serving(config: Config) -> (Self, Responder) {
        let mut driver = Self::new(Connection::server(config));
        driver.receive(REQUEST);
        let responder = driver.responders.lock().unwrap().pop().unwrap();
        (driver, responder)
    }

    fn process(&mut self) {
        let mut handler = |request: Request<'_>| {
            let responders = self.responders.clone();
            request.defer(move |responder| responders.lock().unwrap().push(responder));
        };
        self.connection.process(&mut Quiet(&mut handler), self.now);
    }

    fn receive(&mut self, line: &str) {
        self.connection
            .read_from(&mut format!("{line}\n").as_bytes())
            .unwrap();
        self.process();
    }

    /// Writes, and gives all lines so far.
    fn flush(&mut self) -> Vec<String> {
        while self.connection.wants_write() {
            self.connection.write_to(&mut self.output).unwrap();
        }
        str::from_utf8(&self.output)
            .unwrap()
            .lines()
            .map(Into::into)
            .collect()
    }

    /// Processes only when woken, until there are `count` lines.
    fn await_lines(&mut self, count: usize) -> Vec<String> {
        while self.flush().len() < count {
            self.alarm.sleep();
            self.process();
        }
        self.flush()
    }
}

/// Keeps diagnostics from the log, whose thread is not loom's.
struct Quiet<F>(F);

impl<F: FnMut(Request<'_>)> crate::Handler for Quiet<F> {
    fn request(&mut self, request: Request<'_>) {
        self.0(request);
    }

    fn diagnostic(&mut self, _: &crate::Diagnostic) {}
}

#[test]
fn nothing_follows_a_cancellation_that_races_with_the_reply() {
    model(|| {
        let (mut driver, responder) = Driver::serving(Config::new());
        let call = responder.context().clone();
        let worker = spawn(move || {
            let _ = responder.context().notify("note", &());
            responder.reply(&7);
        });
        driver.receive(CANCEL);
        let before = driver.flush();
        worker.join().unwrap();
        driver.process();
        assert_eq!(driver.flush(), before);
        if call.is_cancelled() {
            assert!(before.is_empty() || before == [NOTE], "{before:?}");
        } else {
            assert_eq!(before, [NOTE, REPLY]);
        }
    });
}

#[test]
fn a_reply_that_races_with_the_end_of_the_grace_period_is_the_only_answer_or_none() {
    model(|| {
        let (mut driver, responder) = Driver::serving(Config::new().grace_period(Duration::ZERO));
        let worker = spawn(move || responder.reply(&7));
        driver.connection.read_from(&mut std::io::empty()).unwrap();
        driver.process();
        worker.join().unwrap();
        driver.process();
        let lines = driver.flush();
        assert!(
            lines == [REPLY] || lines.len() == 1 && lines[0].contains("-32603"),
            "{lines:?}"
        );
    });
}

#[test]
fn mail_from_two_threads_wakes_the_loop() {
    model(|| {
        let (mut driver, responder) = Driver::serving(Config::new());
        let peer = driver.connection.peer().clone().nonblocking();
        spawn(move || responder.nonblocking().reply(&7));
        spawn(move || peer.notify("note", &()).unwrap());
        let mut lines = driver.await_lines(2);
        lines.sort();
        assert_eq!(lines, [REPLY, NOTE]);
    });
}

#[test]
fn a_sender_that_waits_for_room_is_woken_by_the_write() {
    model(|| send_twice(false));
    model(|| send_twice(true));
}

fn send_twice(is_async: bool) {
    let (mut driver, responder) = Driver::serving(Config::new().output_limit(1));
    spawn(move || {
        responder.context().notify("note", &()).unwrap();
        if is_async {
            block_on(responder.context().peer().writable());
        }
        responder.reply(&7);
    });
    assert_eq!(driver.await_lines(2), [NOTE, REPLY]);
}

#[test]
fn a_cancellation_frees_a_worker_that_waits_for_room() {
    model(|| {
        let (mut driver, responder) = Driver::serving(Config::new().output_limit(64));
        // As mail this fills the output; as a line it leaves the server reading.
        responder.context().notify("note", &()).unwrap();
        let worker = spawn(move || responder.reply(&7));
        driver.receive(CANCEL);
        worker.join().unwrap();
        driver.process();
        assert_eq!(driver.flush(), [NOTE]);
    });
}

#[test]
fn a_forwarder_that_has_paused_is_woken_when_its_target_has_room() {
    model(|| {
        let mut target = Driver::new(Connection::server(Config::new().output_limit(1)));
        let to = target.connection.peer().clone();
        target.process();
        let source = spawn(move || {
            let mut source = Driver::new(Connection::server(Config::new()));
            let mut handler = Quiet(|request: Request<'_>| {
                to.notify("note", &()).unwrap();
                request.reply(&7);
            });
            let input = format!("{REQUEST}\n");
            source.connection.read_from(&mut input.as_bytes()).unwrap();
            source.connection.process(&mut handler, source.now);
            while !source.connection.wants_read() {
                if !source.connection.has_work() {
                    source.alarm.sleep();
                }
                source.connection.process(&mut handler, source.now);
            }
        });
        assert_eq!(target.await_lines(1), [NOTE]);
        source.join().unwrap();
    });
}

#[test]
fn every_way_of_waiting_sees_a_cancellation_once() {
    model(|| {
        let (mut driver, responder) = Driver::serving(Config::new());
        let (call, callbacks) = (responder.context().clone(), Arc::new(AtomicUsize::new(0)));
        let counter = callbacks.clone();
        let worker = spawn(move || {
            call.on_cancel(move || _ = counter.fetch_add(1, Ordering::Relaxed));
            block_on(call.cancelled());
        });
        let call = responder.context().clone();
        let sleeper = spawn(move || call.wait_cancelled(Duration::MAX));
        driver.receive(CANCEL);
        worker.join().unwrap();
        assert!(sleeper.join().unwrap());
        assert_eq!(callbacks.load(Ordering::Relaxed), 1);
    });
}

#[test]
fn our_call_ends_by_its_reply_or_its_cancellation_and_the_wire_agrees() {
    model(|| {
        let mut driver = Driver::new(Connection::client(Config::new()));
        let call = driver.connection.peer().request("a", &()).send();
        driver.process();
        let caller = spawn(move || {
            call.canceller().cancel();
            call.wait()
        });
        driver.receive(REPLY);
        match caller.join().unwrap() {
            Ok(result) => {
                driver.process();
                assert_eq!(
                    (result.text(), &driver.flush()[..]),
                    ("7", &[REQUEST.into()][..])
                );
            }
            Err(error) => {
                assert!(matches!(error, Error::Cancelled));
                assert_eq!(driver.flush(), [REQUEST, CANCEL]);
            }
        }
    });
}

#[test]
fn a_call_that_races_with_the_close_still_ends() {
    model(|| {
        let driver = Driver::new(Connection::client(Config::new()));
        let peer = driver.connection.peer().clone();
        let caller = spawn(move || peer.request("a", &()).send().wait());
        drop(driver);
        assert!(matches!(caller.join().unwrap(), Err(Error::Closed)));
    });
}
