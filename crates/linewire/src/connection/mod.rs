//! The state of one connection, with no I/O and no clock of its own.

pub(crate) mod batch;
mod calling;
mod dispatch;
mod ending;
pub(crate) mod output;
mod pending;
mod phase;
pub(crate) mod request;
pub(crate) mod sender;
mod served;
mod serving;
mod session;
mod supervised;
mod trim;

use std::fmt;
use std::io::{self, Read, Write};
use std::task::Waker;
use std::time::Instant;

use self::dispatch::Dispatcher;
use self::phase::Phase;
use self::session::{Role, Session};
use crate::decode::Scratch;
use crate::handle::OnLoop;
use crate::handler::shield;
use crate::reader::{Item, LineReader};
use crate::{Config, Error, Event, Handler, Peer, Sender};

/// `process` stops once it has added this much output, so that replies start to leave.
const WRITE_BATCH: usize = 64 * 1024;
/// Memory for lines up to this length is not worth giving back.
const MODEST_INPUT: usize = 32 * 1024;

/// One end of a JSON-RPC connection, with no I/O and no clock of its own.
///
/// Either end can send and serve requests. An [`EventLoop`](crate::EventLoop) drives it over a
/// [`Wire`](crate::Wire). A loop of your own, or a test, repeats these steps until it
/// [is closed](Self::is_closed):
///
/// 1. [`process`](Self::process).
/// 2. If it [`wants_write`](Self::wants_write), [`write_to`](Self::write_to).
/// 3. If it [`wants_read`](Self::wants_read), [`read_from`](Self::read_from).
/// 4. If nothing moved, wait for I/O, the [`deadline`](Self::deadline) or the
///    [waker](Self::set_waker).
///
/// ```
/// use linewire::{Config, Connection, Request};
/// use std::time::Instant;
///
/// let mut input = &br#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#[..];
/// let mut output = Vec::new();
/// let mut handler = |request: Request<'_>| request.reply("pong");
///
/// let mut connection = Connection::server(Config::new());
/// while !connection.is_closed() {
///     connection.process(&mut handler, Instant::now());
///     if connection.wants_write() {
///         connection.write_to(&mut output)?;
///     }
///     if connection.wants_read() {
///         connection.read_from(&mut input)?;
///     }
/// }
/// assert_eq!(output, b"{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":\"pong\"}\n");
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct Connection {
    reader: LineReader,
    session: Session,
    input: Input,
    /// The reader may hold items that have not been dispatched.
    has_lines: bool,
    /// Something has happened that only `process` acts on.
    changed: bool,
    /// The writer may hold bytes that it has not passed on.
    unflushed: bool,
    output_failed: bool,
    /// When output that makes no progress is given up.
    stall_deadline: Option<Instant>,
    trim_at: Option<Instant>,
    /// The `restarts` of an [`Event::Started`] that the handler has yet to get.
    starting: Option<u32>,
    error: Option<io::Error>,
    closed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Input {
    Open,
    /// The peer has closed its end, though what it wrote may be unread.
    HungUp,
    Ended,
}

impl Connection {
    /// The serving end. It answers junk with errors, pauses reading while its output is full, and
    /// finishes its calls when its input ends.
    pub fn server(config: Config) -> Self {
        Self::new(Role::Server, config)
    }

    /// The calling end. It never answers junk, never stops reading, and closes with its input.
    pub fn client(config: Config) -> Self {
        Self::new(Role::Client, config)
    }

    fn new(role: Role, config: Config) -> Self {
        Self {
            reader: new_reader(&config),
            session: Session::new(role, config),
            input: Input::Open,
            has_lines: false,
            changed: true,
            unflushed: false,
            output_failed: false,
            stall_deadline: None,
            trim_at: None,
            starting: Some(0),
            error: None,
            closed: false,
        }
    }

    /// The handle for sending, which any thread can clone and use.
    pub fn peer(&self) -> &Peer {
        &self.session.peer
    }

    /// Sends notifications from this thread, with no allocation and no lock.
    pub fn sender(&mut self) -> Sender<'_> {
        self.changed = true;
        Sender::new(&mut self.session)
    }

    /// The bytes that wait to be written, with those that handles have sent since the last
    /// [`process`](Self::process).
    #[inline]
    pub fn unsent_bytes(&self) -> usize {
        self.session.output.len() + self.session.peer.mailbox.mail_bytes()
    }

    /// Sets what is woken when a handle has left work for [`process`](Self::process).
    pub fn set_waker(&mut self, waker: Waker) {
        self.session.peer.mailbox.set_waker(waker);
    }

    /// Says that several threads take turns at driving the connection. Outside its turn, each of
    /// them waits for room in the output like any other thread.
    #[doc(hidden)]
    pub fn drive_from_any_thread(&mut self) {
        self.session.peer.mailbox.never_record_driver();
    }

    /// Whether it is ready for more input.
    #[inline]
    pub fn wants_read(&self) -> bool {
        self.input != Input::Ended && !self.has_lines && self.takes_lines()
    }

    /// Makes one read, and returns what it returned. Unless it [`wants_read`](Self::wants_read),
    /// this reads nothing and fails with `WouldBlock`.
    ///
    /// `Ok(0)` ends the input, and so does any error but `WouldBlock` and `Interrupted`.
    pub fn read_from(&mut self, reader: &mut impl Read) -> io::Result<usize> {
        if !self.wants_read() {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        let outcome = self.reader.read_from(reader);
        match &outcome {
            Ok(0) => self.end_input(),
            Ok(_) => self.has_lines = true,
            Err(error) if is_passing(error) => {}
            Err(error) => {
                self.record(error);
                self.end_input();
            }
        }
        outcome
    }

    /// Whether it has output.
    #[inline]
    pub fn wants_write(&self) -> bool {
        !self.session.output.is_empty() || self.unflushed
    }

    /// Makes one write, flushes `writer` if that was the last, and returns the bytes written.
    ///
    /// Any error but `WouldBlock` and `Interrupted` ends the output, and with it the connection.
    pub fn write_to(&mut self, writer: &mut impl Write) -> io::Result<usize> {
        let outcome = self.write_and_flush(writer);
        if let Err(error) = &outcome
            && !is_passing(error)
        {
            self.fail_output(error);
        }
        self.session.publish_output();
        outcome
    }

    fn write_and_flush(&mut self, writer: &mut impl Write) -> io::Result<usize> {
        let mut written = 0;
        if !self.session.output.is_empty() {
            written = self.session.output.write_to(writer)?;
            self.session.count_written(written);
            self.unflushed = true;
            self.changed |= self.stall_deadline.take().is_some();
        }
        if self.session.output.is_empty() && self.unflushed {
            match writer.flush() {
                Ok(()) => self.unflushed = false,
                Err(error) if written > 0 && is_passing(&error) => {}
                Err(error) => return Err(error),
            }
            self.changed |= self.is_ending();
        }
        Ok(written)
    }

    /// Dispatches the lines that were read, takes what the handles sent, and acts on timeouts.
    pub fn process(&mut self, handler: &mut impl Handler, now: Instant) {
        if self.closed {
            return;
        }
        let _on_loop = OnLoop::enter();
        self.changed = false;
        self.session.now = Some(now);
        if let Some(restarts) = self.starting.take() {
            self.session.publish_output();
            let started = Event::Started {
                peer: &self.session.peer,
                restarts,
            };
            self.session.report_panic(shield(|| handler.event(started)));
        }
        if self.output_failed && self.session.role == Role::Server {
            self.session.go_down(Error::Closed);
        }
        self.session.take_mail();
        let saw_large_line = self.dispatch_lines(handler);
        self.session.expire_calls(now);
        self.session.take_mail();
        self.session.start_waiting();
        if self.is_ending() {
            self.wind_down(handler, now);
        }
        self.session.report_panic(shield(|| handler.dispatched()));
        self.trim(saw_large_line, now);
        self.session.deliver_diagnostics(handler);
        if self.has_run_its_course() {
            self.close(handler);
        }
        // Usually the write that follows empties the output again, and nobody need be told.
        if self.session.output.len() >= self.session.config.output_limit || !self.wants_write() {
            self.session.publish_output();
        }
    }

    /// Says whether a line needed more memory than is always kept.
    #[inline]
    fn dispatch_lines(&mut self, handler: &mut impl Handler) -> bool {
        let enough = self.session.output.len() + WRITE_BATCH;
        let modest = self.session.config.ring_size.min(MODEST_INPUT);
        let mut saw_large_line = false;
        let mut scratch = Scratch::of_thread();
        while self.has_lines && self.takes_lines() && self.session.output.len() < enough {
            let Some(item) = self.reader.next_item() else {
                self.has_lines = false;
                break;
            };
            saw_large_line |= matches!(&item, Item::Line(line) if line.bytes().len() > modest);
            Dispatcher {
                session: &mut self.session,
                scratch: &mut scratch,
                handler,
            }
            .item(item);
        }
        saw_large_line
    }

    /// When [`process`](Self::process) is next due, even if no I/O happens. It may have passed.
    pub fn deadline(&self) -> Option<Instant> {
        if self.closed {
            return None;
        }
        if self.has_work() {
            return self.session.now;
        }
        let call = self
            .session
            .pending
            .next_deadline()
            .map(|(deadline, _)| deadline);
        let deadlines = [
            call,
            self.session.phase.deadline(),
            self.stall_deadline,
            self.trim_at,
        ];
        deadlines.into_iter().flatten().min()
    }

    /// Whether a client that is [closing](Peer::close) has written all that it will, so that the
    /// writer should be closed for the server to see the end of its input.
    #[inline]
    pub fn is_output_finished(&self) -> bool {
        self.output_failed || matches!(self.session.phase, Phase::Closing(_)) && !self.wants_write()
    }

    /// Whether it has ended. [`Event::Closed`] tells the handler why.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    /// Whether `process` has something to do right now.
    #[inline]
    pub(crate) fn has_work(&self) -> bool {
        let session = &self.session;
        let has_lines = self.has_lines && self.takes_lines();
        let has_calls = session.peer.mailbox.has_mail() || session.can_start_waiting();
        !self.closed && (self.changed || has_lines || has_calls)
    }

    #[inline]
    fn takes_lines(&self) -> bool {
        matches!(self.session.phase, Phase::Open | Phase::Closing(_)) && !self.session.is_paused()
    }
}

fn new_reader(config: &Config) -> LineReader {
    LineReader::new(config.ring_size, config.line_limit, config.kernel)
}

/// Whether an I/O call only has to be made again.
fn is_passing(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted
    )
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Session { role, phase, .. } = &self.session;
        f.debug_struct("Connection")
            .field("role", role)
            .field("phase", phase)
            .finish_non_exhaustive()
    }
}
