//! The state of one connection, with no I/O and no clock of its own.

mod batch;
mod calling;
mod dispatch;
mod ending;
mod flow;
pub(crate) mod handler;
mod mail;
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
use self::session::{Phase, Role, Session};
use crate::decode::Scratch;
use crate::handle::OnLoop;
use crate::handle::mailbox::take_filled;
use crate::reader::{Item, LineReader};
use crate::shield::shield;
use crate::{Config, Counters, Event, Handler, Peer, Sender};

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
///    [waker](Self::set_waker). If the wait reports that the peer has closed the input, call
///    [`note_hang_up`](Self::note_hang_up).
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
    shrink_at: Option<Instant>,
    /// Whether one thread drives it, which must then never wait for it.
    has_one_driver: bool,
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
    /// The serving end. It answers junk with errors, lets requests wait while replies are unread, and
    /// finishes its calls when its input ends.
    pub fn server(config: Config) -> Self {
        Self::new(Role::Server, config)
    }

    /// The calling end. It never answers junk, never pauses for its output, and closes with its
    /// input.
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
            shrink_at: None,
            has_one_driver: true,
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

    /// What it has carried so far, and what it holds now.
    pub fn counters(&self) -> Counters {
        self.session.counters()
    }

    /// Sets what is woken when a handle has left work for [`process`](Self::process).
    pub fn set_waker(&mut self, waker: Waker) {
        self.session.peer.mailbox.set_waker(waker);
    }

    /// Says that several threads take turns at driving the connection. Outside its turn, each of
    /// them waits for room in the output like any other thread.
    #[doc(hidden)]
    pub fn drive_from_any_thread(&mut self) {
        self.has_one_driver = false;
        self.session.peer.mailbox.forget_driver();
    }

    /// Whether it is ready for more input.
    #[inline]
    pub fn wants_read(&self) -> bool {
        self.input != Input::Ended && !self.has_lines && self.session.takes_lines()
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
            Ok(count) => {
                self.session.counters.bytes_in += *count as u64;
                self.has_lines = true;
            }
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
        self.session.publish_backlog();
        self.session.publish_counters();
        outcome
    }

    fn write_and_flush(&mut self, writer: &mut impl Write) -> io::Result<usize> {
        let mut written = 0;
        if !self.session.output.is_empty() {
            let (unsent, counters) = (self.session.output.len(), &mut self.session.counters);
            counters.peak_unsent_bytes = counters.peak_unsent_bytes.max(unsent as u64);
            written = self.session.output.write_to(writer)?;
            self.changed |= self.session.count_written(written);
            self.session.follow_with_latest(written);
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
        if self.has_one_driver {
            self.session.peer.mailbox.record_driver();
        }
        // What was sent between two turns came from no connection's input.
        drop(take_filled());
        if let Some(restarts) = self.starting.take() {
            self.session.publish_backlog();
            let started = Event::Started {
                peer: &self.session.peer,
                restarts,
            };
            self.session.report_panic(shield(|| handler.event(started)));
        }
        if self.output_failed && self.session.role == Role::Server {
            self.session.lose_output(handler);
        }
        self.session.take_mail();
        let saw_large_line = self.serve(handler, now);
        if self
            .session
            .pending
            .next_due()
            .is_some_and(|due| due <= now)
        {
            self.session.expire_calls(now);
        }
        self.session.take_mail();
        self.session.send_held_calls(now);
        if self.is_ending() {
            self.wind_down(handler, now);
        }
        if self.session.is_out_of_patience(now) {
            self.session.flow.refuses = true;
        }
        self.session.flow.is_paused = !self.session.takes_lines();
        self.session.report_panic(shield(|| handler.dispatched()));
        self.trim(saw_large_line, now);
        self.session.deliver_diagnostics(handler);
        self.session.publish_counters();
        if self.has_run_its_course() {
            self.close(handler);
        }
        // Usually the write that follows empties the output again, and nobody need be told.
        if self.session.output.len() >= self.session.config.output_limit
            || !self.wants_write()
            || self.session.peer.mailbox.is_full()
        {
            self.session.publish_backlog();
        }
    }

    /// Gives the handler what has waited and what is new. It says whether a line needed more memory
    /// than is always kept.
    #[inline]
    fn serve(&mut self, handler: &mut impl Handler, now: Instant) -> bool {
        let session = &mut self.session;
        if session.flow.is_paused {
            session.flow.paused_until = Some(now);
        }
        if session.flow.blocked_on.is_some() {
            session.check_target();
        }
        if !session.holds_requests() {
            session.flow.added_while_behind = 0;
        }
        session.flow.is_serving = true;
        let enough = session.output.len() + WRITE_BATCH;
        let modest = session.config.ring_size.min(MODEST_INPUT);
        let mut saw_large_line = false;
        let mut dispatcher = Dispatcher {
            session,
            scratch: &mut Scratch::of_thread(),
            handler,
        };
        while dispatcher.session.dispatches() && dispatcher.session.output.len() < enough {
            let is_behind = dispatcher.session.is_behind();
            if is_behind && dispatcher.session.can_unpark() {
                dispatcher.unpark();
            } else if !self.has_lines || is_behind && !dispatcher.session.takes_lines() {
                break;
            } else if let Some(item) = self.reader.next_item() {
                saw_large_line |= matches!(&item, Item::Line(line) if line.bytes().len() > modest);
                if is_behind {
                    dispatcher.item_while_behind(item);
                } else {
                    dispatcher.item(item);
                }
            } else {
                self.has_lines = false;
                break;
            }
            dispatcher.session.notice_full_target();
        }
        dispatcher.session.start_waiting();
        dispatcher.session.flow.is_serving = false;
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
        let deadlines = [
            self.session.pending.next_due(),
            self.session.patience_end(),
            self.stall_deadline,
            self.trim_at,
            self.shrink_at,
        ];
        deadlines.into_iter().flatten().min()
    }

    /// Whether a client that is [closing](Peer::close) has written all that it will, so that the
    /// writer should be closed for the server to see the end of its input.
    #[inline]
    pub fn is_output_finished(&self) -> bool {
        self.output_failed || matches!(self.session.phase, Phase::Closing) && !self.wants_write()
    }

    /// Whether it has ended. [`Event::Closed`] tells the handler why.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    /// Whether [`process`](Self::process) has something to do right now, deadlines aside.
    #[inline]
    pub fn has_work(&self) -> bool {
        let session = &self.session;
        let has_lines = self.has_lines && session.takes_lines() || session.can_unpark();
        let has_calls = session.peer.mailbox.has_mail() || session.can_start_waiting();
        !self.closed && (self.changed || has_lines || has_calls)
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
