//! A child's pipes as ends of a wire.
//!
//! Its output does not go through the [bridge], whose thread holds bytes that have left the pipe
//! and cannot be read yet. Here a thread only waits, and the reader takes the bytes itself. So
//! `WouldBlock` means that the pipe is empty, which is how the output of a dead process is
//! known to be complete while a descendant keeps the pipe open.

use std::io::{self, Read, Write};
use std::os::windows::io::OwnedHandle;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Waker;
use std::thread;

use super::overlapped::{Event, Patience, Pipe};
use crate::sync::unpoisoned;
use crate::sys::bridge;
use crate::sys::end::{End, WireReader, WireWriter};

const WAITER_STACK: usize = 64 * 1024;

/// Makes ends, and when it is dropped, calls their threads back from the OS, whoever still holds
/// the far side. From then on a write that would wait fails, and an empty pipe has ended.
pub(super) struct Pipes {
    closed: Arc<Event>,
}

impl Pipes {
    pub(super) fn new() -> io::Result<Self> {
        let closed = Arc::new(Event::new()?);
        Ok(Self { closed })
    }

    pub(super) fn reader(&self, handle: impl Into<OwnedHandle>) -> io::Result<WireReader> {
        let (ask, asked) = sync_channel(1);
        let reader = Reader {
            pipe: Pipe::new(handle)?,
            ask,
            waiter: Arc::default(),
        };
        let (pipe, waiter) = (reader.pipe.try_clone()?, reader.waiter.clone());
        let closed = self.closed.clone();
        thread::Builder::new()
            .name("linewire-read".into())
            .stack_size(WAITER_STACK)
            .spawn(move || waiter.run(pipe, &asked, &closed))?;
        Ok(WireReader(Box::new(reader)))
    }

    pub(super) fn writer(&self, handle: impl Into<OwnedHandle>) -> io::Result<WireWriter> {
        bridge::writer(Writer {
            pipe: Pipe::new(handle)?,
            closed: self.closed.clone(),
        })
    }
}

impl Drop for Pipes {
    fn drop(&mut self) {
        self.closed.set();
    }
}

struct Reader {
    pipe: Pipe,
    /// Has the thread wait for input, once.
    ask: SyncSender<()>,
    waiter: Arc<Waiter>,
}

#[derive(Default)]
struct Waiter(Mutex<WaiterState>);

#[derive(Default)]
struct WaiterState {
    waker: Option<Waker>,
    has_ended: bool,
}

impl Waiter {
    fn lock(&self) -> MutexGuard<'_, WaiterState> {
        unpoisoned(self.0.lock())
    }

    fn run(&self, mut pipe: Pipe, asked: &Receiver<()>, closed: &Event) {
        let mut has_ended = false;
        while !has_ended && asked.recv().is_ok() {
            has_ended = pipe.read(&mut [], Patience::Until(closed)).is_err();
            let mut state = self.lock();
            state.has_ended = has_ended;
            let waker = state.waker.clone();
            drop(state);
            waker.into_iter().for_each(Waker::wake);
        }
    }
}

impl Reader {
    fn read_now(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.pipe.is_empty()? {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        // What was there can be gone again: a write that waits for room dies with its process.
        self.pipe.read(buffer, Patience::None)
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // Asked first, so that nothing can arrive between an empty pipe and the end.
        let has_ended = self.waiter.lock().has_ended;
        self.read_now(buffer).or_else(|error| match error.kind() {
            io::ErrorKind::WouldBlock if !has_ended => {
                let _ = self.ask.try_send(());
                Err(error)
            }
            io::ErrorKind::WouldBlock | io::ErrorKind::BrokenPipe => Ok(0),
            _ => Err(error),
        })
    }
}

impl End for Reader {
    fn set_waker(&mut self, waker: Waker) {
        self.waiter.lock().waker = Some(waker);
    }
}

struct Writer {
    pipe: Pipe,
    closed: Arc<Event>,
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pipe.write(bytes, Patience::Until(&self.closed))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
