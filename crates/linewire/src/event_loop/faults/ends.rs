//! Wire ends that fail in every way that the system allows itself to.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::sync::{Arc, Mutex};
use std::task::Waker;

use fastrand::Rng;

use crate::sys::end::{End, ReadEnd, WriteEnd};
use crate::{Wire, WireReader, WireWriter};

/// Wraps an end with seeded faults, none of which loses a byte until `budget` runs out.
struct Faulty<E: ?Sized> {
    end: Box<E>,
    random: Rng,
    waker: Option<Waker>,
    /// How many more bytes pass before the other side seems to be gone.
    budget: usize,
}

/// Adds faults to both directions. After `write_budget` bytes, writes fail with `EPIPE`.
pub(super) fn faulty(wire: Wire, random: &mut Rng, write_budget: usize) -> Wire {
    let reader = Faulty::<dyn ReadEnd>::new(wire.reader.0, random, usize::MAX);
    let writer = Faulty::<dyn WriteEnd>::new(wire.writer.0, random, write_budget);
    Wire {
        reader: WireReader(Box::new(reader)),
        writer: WireWriter(Box::new(writer)),
    }
}

impl<E: ?Sized> Faulty<E> {
    fn new(end: Box<E>, random: &mut Rng, budget: usize) -> Self {
        Self {
            end,
            random: random.fork(),
            waker: None,
            budget,
        }
    }

    /// Fails, or says how many bytes at most this call may move.
    fn allowance(&mut self) -> io::Result<usize> {
        match (self.random.u8(..12), &self.waker) {
            (0, _) => return Err(ErrorKind::Interrupted.into()),
            // `EAGAIN` promises an event, which we cannot raise on a descriptor.
            (1, Some(waker)) => {
                waker.wake_by_ref();
                return Err(ErrorKind::WouldBlock.into());
            }
            (2, Some(waker)) => waker.wake_by_ref(),
            _ => {}
        }
        let most = 1 << self.random.u8(..18);
        Ok(self.random.usize(1..=most))
    }
}

impl<E: End + ?Sized> End for Faulty<E> {
    #[cfg(unix)]
    fn pollable_fd(&self) -> Option<std::os::fd::BorrowedFd<'_>> {
        self.end.pollable_fd()
    }

    fn was_read_short(&self) -> bool {
        self.end.was_read_short()
    }

    fn set_waker(&mut self, waker: Waker) {
        self.waker = Some(waker.clone());
        self.end.set_waker(waker);
    }
}

impl Read for Faulty<dyn ReadEnd> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.allowance()?.min(buffer.len());
        self.end.read(&mut buffer[..len])
    }
}

impl Write for Faulty<dyn WriteEnd> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        if self.budget == 0 {
            return Err(ErrorKind::BrokenPipe.into());
        }
        let mut room = self.allowance()?.min(self.budget);
        let fronts = slices.iter().map(|slice| {
            let front = &slice[..slice.len().min(room)];
            room -= front.len();
            IoSlice::new(front)
        });
        let written = self.end.write_vectored(&Vec::from_iter(fronts))?;
        self.budget -= written;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.allowance()?;
        self.end.flush()
    }
}

/// One end of a pipe in memory. Like an edge-triggered descriptor, it wakes only on a change.
struct PipeEnd {
    pipe: Arc<Mutex<Pipe>>,
    side: usize,
}

#[derive(Default)]
struct Pipe {
    bytes: VecDeque<u8>,
    wakers: [Option<Waker>; 2],
    is_closed: bool,
}

const CAPACITY: usize = 20_000;

/// Two wires that are joined in memory.
pub(super) fn in_memory() -> [Wire; 2] {
    let pipes: [Arc<Mutex<Pipe>>; 2] = Default::default();
    let end = |index: usize, side| {
        Box::new(PipeEnd {
            pipe: pipes[index].clone(),
            side,
        })
    };
    [0, 1].map(|index| Wire {
        reader: WireReader(end(index, 0)),
        writer: WireWriter(end(1 - index, 1)),
    })
}

impl PipeEnd {
    fn wake_other(&self, pipe: &Pipe) {
        pipe.wakers[1 - self.side]
            .iter()
            .for_each(Waker::wake_by_ref);
    }
}

impl End for PipeEnd {
    fn set_waker(&mut self, waker: Waker) {
        self.pipe.lock().unwrap().wakers[self.side] = Some(waker);
    }
}

impl Read for PipeEnd {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut pipe = self.pipe.lock().unwrap();
        match pipe.bytes.len() {
            0 if !pipe.is_closed => return Err(ErrorKind::WouldBlock.into()),
            CAPACITY => self.wake_other(&pipe),
            _ => {}
        }
        pipe.bytes.read(buffer)
    }
}

impl Write for PipeEnd {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut pipe = self.pipe.lock().unwrap();
        match pipe.bytes.len() {
            _ if pipe.is_closed => return Err(ErrorKind::BrokenPipe.into()),
            CAPACITY => return Err(ErrorKind::WouldBlock.into()),
            0 => self.wake_other(&pipe),
            _ => {}
        }
        let room = CAPACITY - pipe.bytes.len();
        pipe.bytes.write(&bytes[..bytes.len().min(room)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for PipeEnd {
    fn drop(&mut self) {
        let mut pipe = self.pipe.lock().unwrap();
        pipe.is_closed = true;
        self.wake_other(&pipe);
    }
}
