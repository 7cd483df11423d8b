//! A nonblocking pipe in memory, which shows each whole line to the ledger.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice, Read, Write};

use crate::ledger::{self, Side};

pub struct Pipe {
    writer: Side,
    capacity: usize,
    bytes: VecDeque<u8>,
    /// What has been written since the last LF.
    pub unfinished: Vec<u8>,
    /// The most bytes that the next read or write moves.
    pub cut: usize,
    pub has_writer: bool,
    pub has_reader: bool,
}

impl Pipe {
    pub fn new(writer: Side, capacity: usize) -> Self {
        Self {
            writer,
            capacity,
            bytes: VecDeque::new(),
            unfinished: Vec::new(),
            cut: usize::MAX,
            has_writer: true,
            has_reader: true,
        }
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.bytes.is_empty() && self.has_writer {
            return Err(ErrorKind::WouldBlock.into());
        } else if self.bytes.is_empty() && !self.unfinished.is_empty() {
            ledger::with(|ledger| ledger.cut_off.insert(self.writer));
        }
        let count = buffer.len().min(self.cut).min(self.bytes.len());
        self.bytes.read_exact(&mut buffer[..count]).map(|()| count)
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        let room = self.cut.min(self.capacity - self.bytes.len());
        if !self.has_reader || !self.has_writer {
            return Err(ErrorKind::BrokenPipe.into());
        } else if room == 0 {
            return Err(ErrorKind::WouldBlock.into());
        }
        let mut taken = Vec::new();
        for slice in slices {
            taken.extend_from_slice(&slice[..slice.len().min(room - taken.len())]);
        }
        self.bytes.extend(&taken);
        self.unfinished.extend_from_slice(&taken);
        while let Some(end) = memchr::memchr(b'\n', &self.unfinished) {
            ledger::with(|ledger| ledger.line(self.writer, &self.unfinished[..end]));
            self.unfinished.drain(..=end);
        }
        Ok(taken.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
