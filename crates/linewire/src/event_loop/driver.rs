//! Moves bytes between one wire and one connection.

use std::io;
use std::time::{Duration, Instant};

use super::poller::{Channel, Next, Task, Watcher};
use crate::{Connection, Handler, Wire, WireReader, WireWriter};

/// The reads and writes that one connection gets before the others have their turn.
const TURN: usize = 16;
/// A turn also ends once it is this old, since a read full of junk is far dearer than most.
const TURN_TIME: Duration = Duration::from_millis(1);
/// A transfer of this size has filled a pipe of the usual size.
const FULL_PIPE: usize = 64 * 1024;
/// The width of pipes that have been full.
const WIDE: usize = 256 * 1024;
/// Their width only while large lines pass, since all of a user's pipes share one quota.
const WIDEST: usize = 1024 * 1024;

pub(crate) struct Driver<H> {
    pub(crate) connection: Connection,
    pub(crate) handler: H,
    reader: Option<WireReader>,
    writer: Option<WireWriter>,
    /// Readiness is edge-triggered, so each of these stays true until a call would block. A
    /// short read proves nothing: packet-mode pipes give one packet at a time.
    readable: bool,
    writable: bool,
    attached: bool,
    /// The writer is watched only while it matters, or each read by the peer would wake us.
    watching_writer: bool,
    /// What has been asked of the pipes, once one has been full.
    width: Option<usize>,
}

impl<H: Handler> Driver<H> {
    pub(crate) fn new(wire: Wire, connection: Connection, handler: H) -> Self {
        Self {
            connection,
            handler,
            reader: Some(wire.reader),
            writer: Some(wire.writer),
            readable: true,
            writable: true,
            attached: false,
            watching_writer: false,
            width: None,
        }
    }

    /// Goes on with a new wire, after the old one was [detached](Self::detach).
    pub(crate) fn replace_wire(&mut self, wire: Wire) {
        (self.reader, self.writer) = (Some(wire.reader), Some(wire.writer));
        (self.readable, self.writable, self.attached, self.width) = (true, true, false, None);
    }

    pub(crate) fn mark_ready(&mut self, channel: Channel) {
        match channel {
            Channel::Input => self.readable = true,
            Channel::Output => self.writable = true,
            _ => {}
        }
    }

    /// Works until nothing can move or the turn is over, and says whether there is more to do.
    pub(crate) fn pump(&mut self, watcher: &Watcher<'_>) -> bool {
        self.attach(watcher);
        let mut started = None;
        for _ in 0..TURN {
            self.read();
            // A deadline may be the reason for this turn, so its first step always processes.
            let mut is_over = false;
            if started.is_none() || self.connection.has_work() {
                let now = Instant::now();
                is_over = now - *started.get_or_insert(now) > TURN_TIME;
                self.connection.process(&mut self.handler, now);
            }
            self.write(watcher);
            if is_over || !self.can_move() {
                break;
            }
        }
        self.end_turn(watcher);
        self.can_move()
    }

    /// Brings what is watched, and the width of the pipes, into line with the connection.
    pub(super) fn end_turn(&mut self, watcher: &Watcher<'_>) {
        self.update_writer_watch(watcher);
        if self.width.is_some() {
            self.fit_width();
        }
    }

    /// Reads and dispatches what the wire holds now, up to `limit` bytes, as the last input.
    pub(crate) fn drain_input(&mut self, limit: usize) {
        let mut total = 0;
        while !self.connection.is_input_finished() && !self.connection.is_closed() {
            if self.connection.wants_read() {
                let reader = self.reader.as_mut().filter(|_| total < limit);
                match reader.map(|reader| self.connection.read_from(reader)) {
                    Some(Ok(count)) => total += count,
                    Some(Err(error)) if error.kind() == io::ErrorKind::Interrupted => {}
                    _ => self.connection.end_input(),
                }
            }
            self.process();
        }
    }

    pub(crate) fn close_writer(&mut self, watcher: &Watcher<'_>) {
        if let Some(writer) = self.writer.take() {
            if std::mem::take(&mut self.watching_writer) {
                watcher.unwatch(&*writer.0);
            }
            self.connection
                .fail_output(&io::ErrorKind::BrokenPipe.into());
        }
    }

    /// Closes the wire.
    pub(crate) fn detach(&mut self, watcher: &Watcher<'_>) {
        self.close_writer(watcher);
        if let Some(reader) = self.reader.take() {
            watcher.unwatch(&*reader.0);
        }
    }

    /// Starts to watch a new wire.
    pub(super) fn attach(&mut self, watcher: &Watcher<'_>) {
        if std::mem::replace(&mut self.attached, true) {
            return;
        }
        self.connection.set_waker(watcher.waker(Channel::Handle));
        if let Some(reader) = &mut self.reader
            && let Err(error) = watcher.watch(&mut *reader.0, Channel::Input)
        {
            self.connection.fail_output(&error);
        }
        if self.has_hung_up() {
            self.connection.note_hang_up();
        }
    }

    fn has_hung_up(&self) -> bool {
        self.reader
            .as_ref()
            .is_some_and(|reader| reader.0.has_hung_up())
    }

    fn can_read(&self) -> bool {
        self.readable && self.reader.is_some() && self.connection.wants_read()
    }

    fn can_write(&self) -> bool {
        self.writable && self.writer.is_some() && self.connection.wants_write()
    }

    pub(super) fn can_move(&self) -> bool {
        self.connection.has_work() || self.can_read() || self.can_write()
    }

    pub(super) fn process(&mut self) {
        self.connection.process(&mut self.handler, Instant::now());
    }

    /// Makes one read if the wire and the connection are ready for it.
    pub(super) fn read(&mut self) {
        if self.can_read()
            && let Some(reader) = &mut self.reader
        {
            match self.connection.read_from(reader) {
                Ok(count) => self.widen_after(count),
                Err(error) => self.readable = error.kind() != io::ErrorKind::WouldBlock,
            }
        }
    }

    /// Makes one write if the wire and the connection are ready for it.
    pub(super) fn write(&mut self, watcher: &Watcher<'_>) {
        if self.can_write()
            && let Some(writer) = &mut self.writer
        {
            match self.connection.write_to(writer) {
                Ok(count) => self.widen_after(count),
                Err(error) => self.writable = error.kind() != io::ErrorKind::WouldBlock,
            }
        }
        if self.connection.is_output_finished() {
            self.close_writer(watcher);
        }
    }

    fn widen_after(&mut self, count: usize) {
        if count >= FULL_PIPE {
            self.fit_width();
        }
    }

    fn fit_width(&mut self) {
        let is_large = self.connection.carries_large_lines();
        let width = if is_large { WIDEST } else { WIDE };
        if self.width.replace(width) != Some(width) {
            self.reader.iter_mut().for_each(|it| it.0.set_width(width));
            self.writer.iter_mut().for_each(|it| it.0.set_width(width));
        }
    }

    fn update_writer_watch(&mut self, watcher: &Watcher<'_>) {
        let wanted = self.connection.wants_write() || self.connection.is_draining();
        let Some(writer) = self
            .writer
            .as_mut()
            .filter(|_| wanted != self.watching_writer)
        else {
            return;
        };
        (self.watching_writer, self.writable) = (wanted, true);
        if !wanted {
            watcher.unwatch(&*writer.0);
        } else if let Err(error) = watcher.watch(&mut *writer.0, Channel::Output) {
            self.connection.fail_output(&error);
        }
    }
}

impl<H: Handler> Task for Driver<H> {
    fn notice(&mut self, channel: Channel, hung_up: bool) {
        self.mark_ready(channel);
        match channel {
            Channel::Input if hung_up || self.has_hung_up() => self.connection.note_hang_up(),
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
            Next::Wait(self.connection.deadline())
        }
    }
}
