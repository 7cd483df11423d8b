//! A client of the fixture, whose handler and callbacks report to the test.

use std::ffi::OsStr;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use linewire::{
    CallBuilder, Canceller, Child, Diagnostic, Error, Event, Exit, Handler, Launch, Notification,
    Problem, Request, RpcError,
};
use linewire_tests::{NEVER, PATIENCE};

use super::fixture;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Seen {
    Started(u32),
    Request(String),
    Notification(String),
    Problem(Problem),
    Progress(String),
    /// The text of a result, or the `Display` of an error.
    Reply(Result<String, String>),
    Exited(Option<i32>, Option<Duration>),
    Closed,
}

pub fn replied(text: &str) -> Seen {
    Seen::Reply(Ok(text.to_owned()))
}

/// Serves `ping`, and reports everything.
#[derive(Clone)]
pub struct Witness(Sender<Seen>);

impl Witness {
    fn report(&self, seen: Seen) {
        let _ = self.0.send(seen);
    }
}

impl Handler for Witness {
    fn request(&mut self, request: Request<'_>) {
        self.report(Seen::Request(request.method().to_owned()));
        match request.method() {
            "ping" => request.reply("pong"),
            _ => request.fail(RpcError::method_not_found()),
        }
    }

    fn notification(&mut self, notification: Notification<'_>) {
        self.report(Seen::Notification(notification.method().to_owned()));
    }

    fn diagnostic(&mut self, diagnostic: &Diagnostic) {
        self.report(Seen::Problem(diagnostic.problem()));
    }

    fn event(&mut self, event: Event<'_>) {
        self.report(match event {
            Event::Started { restarts, .. } => Seen::Started(restarts),
            Event::Exited {
                exit, restart_in, ..
            } => Seen::Exited(code(exit), restart_in),
            Event::Closed { error: None, .. } => Seen::Closed,
            other => Seen::Notification(format!("{other:?}")),
        });
    }
}

pub struct Log {
    witness: Witness,
    seen: Receiver<Seen>,
}

impl Log {
    /// Starts the server, and takes the first event.
    pub fn start(launch: &Launch) -> (Child, Self) {
        let (sender, seen) = channel();
        let log = Self {
            witness: Witness(sender),
            seen,
        };
        let child = launch.start(log.witness.clone()).unwrap();
        log.expect([Seen::Started(0)]);
        (child, log)
    }

    /// Sends a call whose progress and reply are logged.
    pub fn follow(&self, call: CallBuilder<'_>) -> Canceller {
        let (progress, reply) = (self.witness.clone(), self.witness.clone());
        call.on_progress(move |params| progress.report(Seen::Progress(params.text().to_owned())))
            .on_reply(move |outcome| {
                let outcome = outcome.map(|result| result.text().to_owned());
                reply.report(Seen::Reply(outcome.map_err(|error| error.to_string())));
            })
    }

    #[track_caller]
    pub fn next(&self) -> Seen {
        self.seen.recv_timeout(PATIENCE).expect("an event")
    }

    #[track_caller]
    pub fn expect(&self, expected: impl IntoIterator<Item = Seen>) {
        for expected in expected {
            assert_eq!(self.next(), expected);
        }
    }
}

/// A recipe that never sends a signal, so that a loaded machine cannot change how a child ends.
pub fn launch(arguments: &[impl AsRef<OsStr>]) -> Launch {
    Launch::new(fixture(arguments)).shutdown_waits(NEVER, NEVER)
}

/// A recipe for a child that does not end by itself.
pub fn launch_deaf(arguments: &[impl AsRef<OsStr>]) -> Launch {
    launch(arguments).shutdown_waits(Duration::ZERO, NEVER)
}

pub fn say(message: impl AsRef<str>) -> String {
    format!("say={}", message.as_ref())
}

pub fn expect(message: impl AsRef<str>) -> String {
    format!("expect={}", message.as_ref())
}

pub fn code(exit: &Exit) -> Option<i32> {
    exit.status()?.code()
}

/// [`Child::close`] with a deadline.
#[track_caller]
pub fn close(child: Child) -> Exit {
    child.process().stop();
    child
        .process()
        .wait_gone(PATIENCE)
        .expect("the tree to be gone");
    child.close()
}

/// Checks that the child's script ran to its end.
#[track_caller]
pub fn close_cleanly(child: Child) {
    let exit = close(child);
    assert_eq!(code(&exit), Some(0), "{exit}");
}

#[track_caller]
pub fn exit_of<T: std::fmt::Debug>(outcome: Result<T, Error>) -> Exit {
    match outcome {
        Err(Error::Exited(exit)) => exit,
        other => panic!("{other:?}"),
    }
}

/// Waits until `count` processes of the child's tree have done the step `pid`, and gives the ids.
#[cfg(unix)]
pub fn pids(child: &Child, count: usize) -> Vec<u32> {
    linewire_tests::wait_for("the ids", || {
        let tail = child.process().stderr_tail();
        let ids = tail
            .lines()
            .filter_map(|line| line.strip_prefix("pid ")?.parse().ok());
        Some(ids.collect::<Vec<_>>()).filter(|ids| ids.len() == count)
    })
}
