//! Moves bytes between one wire and one connection.

use std::time::{Duration, Instant};
use std::{io, mem};

use super::poller::{Channel, Watcher};
use super::task::{Next, Task};
use super::width::{Direction, WidthPolicy};
use crate::{Connection, Handler, Wire, WireReader, WireWriter};

/// The reads and writes that one connection gets before the others have their turn.
const TURN: usize = 16;
/// A turn also ends once it is this old, which bounds what one connection adds to another's delay.
const TURN_TIME: Duration = Duration::from_micros(50);
/// After a longer read, more is probably on its way, and reading again is cheaper than polling.
const SMALL_READ: usize = 16 * 1024;

pub(crate) struct Driver<H> {
    pub(crate) connection: Connection,
    pub(crate) handler: H,
    wire: WireState,
}

/// What is known of the present wire.
#[derive(Default)]
struct WireState {
    reader: Option<WireReader>,
    writer: Option<WireWriter>,
    /// Only changes are reported, so each of these stays true until a call would block.
    readable: bool,
    writable: bool,
    attached: bool,
    has_hung_up: bool,
    /// The poller will report whatever a short read leaves, which saves the read that would fail.
    trusts_short_reads: bool,
    /// The writer is watched only while it matters, or each read by the peer would wake us.
    watching_writer: bool,
    /// The input ends when it is empty, or else after this many more bytes.
    last_bytes: Option<usize>,
    width: WidthPolicy,
}

impl WireState {
    fn new(wire: Wire) -> Self {
        Self {
            reader: Some(wire.reader),
            writer: Some(wire.writer),
            readable: true,
            writable: true,
            ..Self::default()
        }
    }

    #[inline]
    fn count(&mut self, direction: Direction, bytes: usize) {
        if let Some(width) = self.width.count(direction, bytes) {
            self.reader.iter_mut().for_each(|it| it.0.widen(width));
            self.writer.iter_mut().for_each(|it| it.0.widen(width));
        }
    }
}

impl<H: Handler> Driver<H> {
    pub(crate) fn new(wire: Wire, connection: Connection, handler: H) -> Self {
        Self {
            connection,
            handler,
            wire: WireState::new(wire),
        }
    }

    /// Goes on with a new wire, after the old one was [detached](Self::detach).
    pub(crate) fn replace_wire(&mut self, wire: Wire) {
        self.wire = WireState::new(wire);
    }

    pub(crate) fn mark_ready(&mut self, channel: Channel, hung_up: bool) {
        match channel {
            Channel::Input => {
                self.wire.readable = true;
                self.wire.has_hung_up |= hung_up;
            }
            Channel::Output => self.wire.writable = true,
            _ => {}
        }
    }

    /// Works until nothing can move or the turn is over, and says whether there is more to do.
    pub(crate) fn pump(&mut self, watcher: &Watcher<'_>) -> bool {
        self.attach(watcher);
        let mut started = None;
        for _ in 0..TURN {
            self.read(watcher);
            let now = Instant::now();
            // A deadline may be the reason for this turn, so its first step always processes.
            if started.is_none() || self.connection.has_work() {
                self.connection.process(&mut self.handler, now);
            }
            self.write(watcher);
            if !self.can_move() || now - *started.get_or_insert(now) > TURN_TIME {
                break;
            }
        }
        self.end_turn(watcher);
        self.can_move()
    }

    /// Brings what is watched, and the width of the pipes, into line with the connection.
    pub(super) fn end_turn(&mut self, watcher: &Watcher<'_>) {
        self.update_writer_watch(watcher);
        if self.wire.trusts_short_reads && self.wire.readable && !self.can_move() {
            // Reading has paused or ended, so input that is left must not keep waking the loop.
            self.wire.trusts_short_reads = false;
            if let Some(reader) = &self.wire.reader {
                watcher.report_while_ready(&*reader.0, false);
            }
        }
        let WireState {
            reader,
            writer,
            width,
            ..
        } = &mut self.wire;
        width.restore_if_idle(|| {
            reader.iter_mut().all(|it| it.0.restore_width())
                & writer.iter_mut().all(|it| it.0.restore_width())
        });
    }

    /// When the next turn is due, even if nothing is noticed.
    pub(crate) fn deadline(&self) -> Option<Instant> {
        let deadlines = [self.connection.deadline(), self.wire.width.restore_at];
        deadlines.into_iter().flatten().min()
    }

    /// Makes what the wire holds now, up to `limit` bytes, the last input.
    pub(crate) fn end_input_when_empty(&mut self, limit: usize) {
        (self.wire.last_bytes, self.wire.readable) = (Some(limit), true);
        self.connection.note_hang_up();
    }

    pub(crate) fn close_writer(&mut self, watcher: &Watcher<'_>) {
        if let Some(writer) = self.wire.writer.take() {
            if mem::take(&mut self.wire.watching_writer) {
                watcher.unwatch(&*writer.0);
            }
            self.connection
                .fail_output(&io::ErrorKind::BrokenPipe.into());
        }
    }

    /// Closes the wire.
    pub(crate) fn detach(&mut self, watcher: &Watcher<'_>) {
        self.close_writer(watcher);
        if let Some(reader) = self.wire.reader.take() {
            watcher.unwatch(&*reader.0);
        }
    }

    /// Starts to watch a new wire.
    pub(super) fn attach(&mut self, watcher: &Watcher<'_>) {
        if mem::replace(&mut self.wire.attached, true) {
            return;
        }
        self.connection.set_waker(watcher.waker(Channel::Handle));
        if let Some(reader) = &mut self.wire.reader
            && let Err(error) = watcher.watch(&mut *reader.0, Channel::Input)
        {
            self.connection.fail_output(&error);
        }
        // A writer with no descriptor keeps its waker, which saves making one for each reply.
        if let Some(writer) = &mut self.wire.writer {
            writer.set_waker(watcher.waker(Channel::Output));
        }
        if self.has_hung_up() {
            self.connection.note_hang_up();
        }
    }

    fn has_hung_up(&self) -> bool {
        self.wire.has_hung_up || self.wire.reader.iter().any(WireReader::has_hung_up)
    }

    /// The reader, if no descriptor but its own and no deadline can give the connection work.
    pub(super) fn only_source(&self) -> Option<&WireReader> {
        let is_waiting = self.wire.trusts_short_reads && self.connection.wants_read();
        let has_others = self.wire.watching_writer || self.deadline().is_some();
        self.wire
            .reader
            .as_ref()
            .filter(|_| is_waiting && !has_others)
    }

    pub(super) fn can_read(&self) -> bool {
        self.wire.readable && self.wire.reader.is_some() && self.connection.wants_read()
    }

    fn can_write(&self) -> bool {
        self.wire.writable && self.wire.writer.is_some() && self.connection.wants_write()
    }

    pub(crate) fn can_move(&self) -> bool {
        self.connection.has_work() || self.can_read() || self.can_write()
    }

    pub(super) fn process(&mut self) {
        self.connection.process(&mut self.handler, Instant::now());
    }

    /// Makes one read if the wire and the connection are ready for it.
    pub(super) fn read(&mut self, watcher: &Watcher<'_>) {
        if !self.can_read() {
            return;
        }
        let wire = &mut self.wire;
        let Some(reader) = &mut wire.reader else {
            return;
        };
        if wire.last_bytes == Some(0) {
            return self.connection.end_input();
        }
        match (self.connection.read_from(reader), &mut wire.last_bytes) {
            (Ok(count), Some(left)) => *left = left.saturating_sub(count),
            (Ok(count), None) => {
                if (1..SMALL_READ).contains(&count)
                    && reader.0.was_read_short()
                    && !wire.has_hung_up
                {
                    wire.trusts_short_reads =
                        wire.trusts_short_reads || watcher.report_while_ready(&*reader.0, true);
                    wire.readable = !wire.trusts_short_reads;
                }
                wire.count(Direction::In, count);
            }
            (Err(error), _) if error.kind() != io::ErrorKind::WouldBlock => {}
            (Err(_), Some(_)) => self.connection.end_input(),
            (Err(_), None) => wire.readable = false,
        }
    }

    /// Makes one write if the wire and the connection are ready for it.
    pub(super) fn write(&mut self, watcher: &Watcher<'_>) {
        if self.can_write()
            && let Some(writer) = &mut self.wire.writer
        {
            match self.connection.write_to(writer) {
                Ok(count) => self.wire.count(Direction::Out, count),
                Err(error) => self.wire.writable = error.kind() != io::ErrorKind::WouldBlock,
            }
        }
        if self.connection.is_output_finished() {
            self.close_writer(watcher);
        }
    }

    fn update_writer_watch(&mut self, watcher: &Watcher<'_>) {
        let wire = &mut self.wire;
        // Output that has not been refused yet will be tried without a report.
        let is_blocked = self.connection.wants_write() && (wire.watching_writer || !wire.writable);
        let wanted = is_blocked || self.connection.is_draining();
        let Some(writer) = wire
            .writer
            .as_mut()
            .filter(|_| wanted != wire.watching_writer)
        else {
            return;
        };
        (wire.watching_writer, wire.writable) = (wanted, true);
        if !wanted {
            watcher.unwatch(&*writer.0);
        } else if let Err(error) = watcher.watch_descriptor(&*writer.0, Channel::Output) {
            self.connection.fail_output(&error);
        }
    }
}

impl<H: Handler> Task for Driver<H> {
    fn notice(&mut self, channel: Channel, hung_up: bool) {
        self.mark_ready(channel, hung_up);
        match channel {
            Channel::Input if self.has_hung_up() => self.connection.note_hang_up(),
            Channel::Output if hung_up => {
                self.connection
                    .fail_output(&io::ErrorKind::BrokenPipe.into());
            }
            _ => {}
        }
    }

    fn drive(&mut self, watcher: &Watcher<'_>) -> Next {
        let more = self.pump(watcher);
        if self.connection.is_closed() {
            self.detach(watcher);
            Next::Done(self.connection.take_error())
        } else if more {
            Next::Again
        } else {
            Next::Wait(self.deadline())
        }
    }

    fn close(&mut self) {
        // A host that has closed our input and then sends SIGTERM is about to send SIGKILL.
        if self.connection.is_draining() {
            self.connection.end_grace_period();
        }
        self.connection.peer().close();
    }
}
