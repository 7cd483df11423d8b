//! Makes a blocking stream non-blocking, by a thread that hands over one chunk at a time.
//!
//! The threads are never joined, so one that is stuck in the OS holds up nothing.

use std::io::{self, IoSlice, Read, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::task::Waker;
use std::time::Duration;
use std::{mem, thread};

use super::end::{End, WireReader, WireWriter};

use crate::sync::unpoisoned;

const CHUNK: usize = 64 * 1024;
const STACK: usize = 256 * 1024;
/// How often an input that nobody takes is looked at for a hang-up.
const LOOK_AGAIN: Duration = Duration::from_millis(250);

#[derive(Default)]
struct Handover {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    chunk: Vec<u8>,
    /// How much of a chunk of input has been read.
    taken: usize,
    /// The thread is writing a chunk of output.
    busy: bool,
    /// Why the thread stopped: the end of the input, or an error.
    end: Option<io::Result<()>>,
    /// The far side of the input has closed, though not all of it has been read.
    hung_up: bool,
    abandoned: bool,
    waker: Option<Waker>,
}

impl Handover {
    fn lock(&self) -> MutexGuard<'_, State> {
        unpoisoned(self.state.lock())
    }

    fn wait_until(&self, ready: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let state = self
            .changed
            .wait_while(self.lock(), |s| !s.abandoned && !ready(s));
        unpoisoned(state)
    }

    /// A server whose output is full takes no input, but must learn that its client has left.
    fn wait_for_room(&self, has_hung_up: impl Fn() -> bool) -> MutexGuard<'_, State> {
        let is_full = |state: &mut State| !state.abandoned && state.chunk.len() >= CHUNK;
        loop {
            let waited = self
                .changed
                .wait_timeout_while(self.lock(), LOOK_AGAIN, is_full);
            let (state, wait) = unpoisoned(waited);
            if !wait.timed_out() {
                return state;
            }
            drop(state);
            if has_hung_up() {
                let mut state = self.lock();
                state.hung_up = true;
                wake(state);
                return self.wait_until(|state| state.chunk.len() < CHUNK);
            }
        }
    }
}

fn wake(state: MutexGuard<'_, State>) {
    let waker = state.waker.clone();
    drop(state);
    waker.into_iter().for_each(Waker::wake);
}

/// The non-blocking side.
struct Bridge(Arc<Handover>);

fn spawn(name: &str, work: impl FnOnce(&Handover) + Send + 'static) -> io::Result<Box<Bridge>> {
    let handover = Arc::<Handover>::default();
    let bridge = Bridge(handover.clone());
    thread::Builder::new()
        .name(name.into())
        .stack_size(STACK)
        .spawn(move || work(&handover))?;
    Ok(Box::new(bridge))
}

/// `has_hung_up` tells, without reading, whether the far side of `input` has closed.
pub(crate) fn reader<R: Read + Send + 'static>(
    input: R,
    has_hung_up: fn(&R) -> bool,
) -> io::Result<WireReader> {
    Ok(WireReader(spawn("linewire-read", move |handover| {
        read_all(input, has_hung_up, handover)
    })?))
}

pub(crate) fn writer(output: impl Write + Send + 'static) -> io::Result<WireWriter> {
    Ok(WireWriter(spawn("linewire-write", |handover| {
        write_all(output, handover)
    })?))
}

fn read_all<R: Read>(mut input: R, has_hung_up: fn(&R) -> bool, handover: &Handover) {
    let mut buffer = vec![0; CHUNK];
    loop {
        let outcome = match input.read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            outcome => outcome,
        };
        let Ok(count @ 1..) = outcome else {
            let mut state = handover.lock();
            (state.end, state.hung_up) = (Some(outcome.map(drop)), true);
            return wake(state);
        };
        let mut state = handover.wait_for_room(|| has_hung_up(&input));
        if state.abandoned {
            return;
        }
        state.chunk.extend_from_slice(&buffer[..count]);
        wake(state);
    }
}

fn write_all(mut output: impl Write, handover: &Handover) {
    let mut chunk = Vec::new();
    loop {
        let mut state = handover.wait_until(|state| !state.chunk.is_empty());
        if state.chunk.is_empty() {
            return;
        }
        chunk.clear();
        mem::swap(&mut chunk, &mut state.chunk);
        state.busy = true;
        // Only a full chunk can have turned a write away.
        if chunk.len() == CHUNK {
            wake(state);
        } else {
            drop(state);
        }
        let outcome = output.write_all(&chunk).and_then(|()| output.flush());
        let failed = outcome.is_err();
        let mut state = handover.lock();
        state.busy = false;
        state.end = failed.then_some(outcome);
        wake(state);
        if failed {
            return;
        }
    }
}

impl State {
    /// Gives the thread's error, once.
    fn take_end(&mut self) -> Option<io::Result<()>> {
        self.end.as_mut().map(|end| mem::replace(end, Ok(())))
    }

    fn check_output(&mut self) -> io::Result<()> {
        match self.take_end() {
            // A stream that turns out to be non-blocking has lost bytes, and must not be retried.
            Some(Err(error)) if error.kind() != io::ErrorKind::WouldBlock => Err(error),
            Some(_) => Err(io::ErrorKind::BrokenPipe.into()),
            None => Ok(()),
        }
    }
}

impl Read for Bridge {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut state = self.0.lock();
        if state.chunk.is_empty() {
            return match state.take_end() {
                Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => {
                    Err(io::Error::other("the reader is not a blocking one"))
                }
                Some(end) => end.map(|()| 0),
                None => Err(io::ErrorKind::WouldBlock.into()),
            };
        }
        let count = (&state.chunk[state.taken..]).read(buffer)?;
        state.taken += count;
        if state.taken == state.chunk.len() {
            state.chunk.clear();
            state.taken = 0;
            self.0.changed.notify_one();
        }
        Ok(count)
    }
}

impl Write for Bridge {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        let mut state = self.0.lock();
        state.check_output()?;
        let mut count = 0;
        for bytes in slices {
            let taken = bytes.len().min(CHUNK - state.chunk.len());
            state.chunk.extend_from_slice(&bytes[..taken]);
            count += taken;
        }
        if count == 0 && slices.iter().any(|bytes| !bytes.is_empty()) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        // Woken under the lock, the thread would only go to sleep on that.
        drop(state);
        self.0.changed.notify_one();
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut state = self.0.lock();
        state.check_output()?;
        if state.busy || !state.chunk.is_empty() {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        Ok(())
    }
}

impl End for Bridge {
    fn set_waker(&mut self, waker: Waker) {
        self.0.lock().waker = Some(waker);
    }

    fn has_hung_up(&self) -> bool {
        self.0.lock().hung_up
    }
}

impl Drop for Bridge {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        (state.abandoned, state.waker) = (true, None);
        self.0.changed.notify_one();
    }
}
