//! The queue of bytes that wait to be written.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, IoSlice, Write};

use bytes::{Buf, Bytes};
use linewire_core::{EncodeError, Sink};

/// Pieces of this size are queued by reference; smaller ones are cheaper to copy.
pub(crate) const LARGE: usize = 32 * 1024;
/// An output that has been written in full keeps a buffer of up to this size.
const IDLE: usize = 2 * 1024;
/// Buffers of up to this size are reused by the thread. Larger ones stay until they are trimmed.
const KEPT: usize = 256 * 1024;
const MOST_SPARE_BUFFERS: usize = 4;
const MOST_SLICES: usize = 16;

thread_local!(static SPARE_BUFFERS: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) });

/// One buffer that encoders write straight into, with large pieces spliced in by reference.
#[derive(Debug, Default)]
pub struct Output {
    /// `start..end` is unwritten; the rest is initialised spare room.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    splices: VecDeque<Splice>,
    spliced: usize,
    /// The large line in hand, parts of which can be queued with no copy.
    pub(crate) source: Option<Bytes>,
}

#[derive(Debug)]
struct Splice {
    /// It goes out before this byte of the buffer.
    before: usize,
    bytes: Bytes,
}

impl Output {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.end - self.start + self.spliced
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn push(&mut self, bytes: Bytes) {
        if bytes.len() >= LARGE {
            self.spliced += bytes.len();
            self.splices.push_back(Splice {
                before: self.end,
                bytes,
            });
        } else {
            self.copy(&bytes);
        }
    }

    /// Appends `bytes`.
    #[inline(always)]
    pub fn copy(&mut self, bytes: &[u8]) {
        self.copy_all([bytes]);
    }

    /// Appends each of `pieces`, with one check for room.
    #[inline(always)]
    pub fn copy_all<const N: usize>(&mut self, pieces: [&[u8]; N]) {
        let len = pieces.iter().map(|piece| piece.len()).sum();
        let end = self.end + len;
        let mut room = match self.buffer.get_mut(self.end..end) {
            Some(room) => room,
            None => &mut self.spare(len)[..len],
        };
        for piece in pieces {
            let (place, rest) = room.split_at_mut(piece.len());
            place.copy_from_slice(piece);
            room = rest;
        }
        self.end = end;
    }

    /// What was written from `position` on, for an output with nothing spliced in after it.
    pub fn written_since(&self, position: usize) -> &[u8] {
        &self.buffer[position - self.spliced..self.end]
    }

    /// Writes a whole line or nothing, also if `write` panics.
    #[inline]
    pub(crate) fn whole_line(
        &mut self,
        write: impl FnOnce(&mut Self) -> Result<(), EncodeError>,
    ) -> Result<(), EncodeError> {
        struct Rollback<'a>(&'a mut Output, usize);
        impl Drop for Rollback<'_> {
            fn drop(&mut self) {
                self.0.truncate(self.1);
            }
        }
        let position = self.position();
        let rollback = Rollback(self, position);
        write(rollback.0)?;
        std::mem::forget(rollback);
        Ok(())
    }

    /// Writes the reply to the request whose id has the text `id`, and whose result `write` supplies.
    #[inline]
    pub(crate) fn result_line(
        &mut self,
        id: &str,
        write: impl FnOnce(&mut Self) -> Result<(), EncodeError>,
    ) -> Result<(), EncodeError> {
        self.whole_line(|out| {
            out.copy_all([
                br#"{"jsonrpc":"2.0","id":"#,
                id.as_bytes(),
                br#","result":"#,
            ]);
            write(out)?;
            out.copy(b"}\n");
            Ok(())
        })
    }

    /// Makes one write, and drops what it took.
    pub(crate) fn write_to(&mut self, writer: &mut (impl Write + ?Sized)) -> io::Result<usize> {
        let written = if self.splices.is_empty() {
            writer.write(&self.buffer[self.start..self.end])?
        } else {
            let mut slices = [IoSlice::new(&[]); MOST_SLICES];
            let filled = slices.iter_mut().zip(self.pieces());
            let count = filled
                .map(|(slice, piece)| *slice = IoSlice::new(piece))
                .count();
            writer.write_vectored(&slices[..count])?
        };
        if written == 0 {
            return Err(io::ErrorKind::WriteZero.into());
        }
        self.consume(written);
        if self.buffer.len() > IDLE && self.is_empty() {
            self.give_back();
        }
        Ok(written)
    }

    fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        let mut from = self.start;
        let last = self.splices.back().map_or(from, |splice| splice.before);
        self.splices
            .iter()
            .flat_map(move |splice| {
                let buffered = &self.buffer[from..splice.before];
                from = splice.before;
                [buffered, &splice.bytes[..]]
            })
            .chain([&self.buffer[last..self.end]])
            .filter(|piece| !piece.is_empty())
    }

    fn consume(&mut self, mut count: usize) {
        while let Some(splice) = self.splices.front_mut()
            && count > splice.before - self.start
        {
            count -= splice.before - self.start;
            self.start = splice.before;
            let taken = count.min(splice.bytes.len());
            splice.bytes.advance(taken);
            self.spliced -= taken;
            count -= taken;
            if splice.bytes.is_empty() {
                self.splices.pop_front();
            }
        }
        self.start += count;
        // Moving no more than has been written keeps the cost linear.
        if self.start >= self.end - self.start {
            self.buffer.copy_within(self.start..self.end, 0);
            self.splices
                .iter_mut()
                .for_each(|splice| splice.before -= self.start);
            (self.start, self.end) = (0, self.end - self.start);
        }
    }

    pub(crate) fn is_large(&self) -> bool {
        self.len() > KEPT
    }

    pub(crate) fn has_spare_memory(&self) -> bool {
        self.buffer.len() > KEPT && self.end <= KEPT
    }

    pub(crate) fn trim(&mut self) {
        if self.has_spare_memory() {
            self.buffer = self.buffer[..self.end].to_vec();
        }
    }

    /// Takes the bytes of an output that has no splices and has not been written from.
    pub(crate) fn take_bytes(&mut self) -> Bytes {
        let end = std::mem::take(&mut self.end);
        if self.buffer.len() <= KEPT || end < LARGE {
            return Bytes::copy_from_slice(&self.buffer[..end]);
        }
        let mut buffer = std::mem::take(&mut self.buffer);
        buffer.truncate(end);
        buffer.into_boxed_slice().into()
    }

    #[inline(never)]
    fn grow(&mut self, want: usize) {
        if self.buffer.is_empty()
            && let Ok(Some(spare)) = SPARE_BUFFERS.try_with(|spare| spare.borrow_mut().pop())
        {
            self.buffer = spare;
        }
        if self.buffer.len() - self.end < want {
            let ahead = self.buffer.len().clamp(256, 64 * 1024);
            self.buffer.resize(self.end + want + ahead, 0);
        }
    }

    /// Leaves the buffer to the thread's next output, so that an idle connection holds none.
    #[inline]
    fn give_back(&mut self) {
        if (1..=KEPT).contains(&self.buffer.len()) {
            let buffer = std::mem::take(&mut self.buffer);
            let _ = SPARE_BUFFERS.try_with(|spare| {
                let mut spare = spare.borrow_mut();
                if spare.len() < MOST_SPARE_BUFFERS {
                    spare.push(buffer);
                }
            });
        }
    }
}

impl Drop for Output {
    #[inline]
    fn drop(&mut self) {
        self.give_back();
    }
}

impl Sink for Output {
    #[inline]
    fn position(&self) -> usize {
        self.end + self.spliced
    }

    fn truncate(&mut self, position: usize) {
        while let Some(last) = self.splices.back()
            && last.before + self.spliced - last.bytes.len() >= position
        {
            self.spliced -= last.bytes.len();
            self.splices.pop_back();
        }
        self.end = position - self.spliced;
    }

    #[inline]
    fn spare(&mut self, want: usize) -> &mut [u8] {
        if self.buffer.len() - self.end < want {
            self.grow(want);
        }
        &mut self.buffer[self.end..]
    }

    #[inline]
    fn commit(&mut self, count: usize) {
        self.end += count;
    }

    #[inline]
    fn put(&mut self, bytes: &[u8]) -> Result<(), EncodeError> {
        match slice_within(self.source.as_ref(), bytes) {
            Some(part) => self.push(part),
            None => self.copy(bytes),
        }
        Ok(())
    }
}

/// `part` as a slice of `line`, if it is enough of it to be worth keeping the whole line for.
#[inline]
pub(crate) fn slice_within(line: Option<&Bytes>, part: &[u8]) -> Option<Bytes> {
    if part.len() < LARGE {
        return None;
    }
    let line = line?;
    let (outer, inner) = (line.as_ptr_range(), part.as_ptr_range());
    let inside = outer.start <= inner.start && inner.end <= outer.end;
    (inside && part.len() >= line.len() / 2).then(|| line.slice_ref(part))
}

/// Encodes into bytes of their own.
pub(crate) fn to_bytes(
    encode: impl FnOnce(&mut Output) -> Result<(), EncodeError>,
) -> Result<Bytes, EncodeError> {
    let mut output = Output::default();
    encode(&mut output).map(|()| output.take_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes at most `room` bytes, from any number of slices.
    struct Short<'a> {
        room: usize,
        taken: &'a mut Vec<u8>,
    }

    impl Write for Short<'_> {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            let count = bytes.len().min(self.room);
            self.taken.extend_from_slice(&bytes[..count]);
            self.room -= count;
            Ok(count)
        }

        fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
            slices.iter().map(|slice| self.write(slice)).sum()
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    #[test]
    fn any_mix_of_copies_splices_rollbacks_and_short_writes_matches_a_vec() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut pool = vec![0; 3 * LARGE];
        random.fill(&mut pool);
        let pool = Bytes::from(pool);
        let (mut output, mut model, mut taken) = (Output::default(), Vec::new(), Vec::new());
        for _ in 0..3000 {
            let (position, model_len) = (output.position(), model.len());
            for _ in 0..random.usize(..3) {
                let len = random.usize(1..200) + if random.u8(..4) == 0 { LARGE } else { 0 };
                let piece = pool.slice(random.usize(..LARGE)..).slice(..len);
                model.extend_from_slice(&piece);
                output.push(piece);
            }
            if random.u8(..4) == 0 {
                output.truncate(position);
                model.truncate(model_len);
            }
            if !output.is_empty() && random.bool() {
                let room = 1 << random.u8(..20);
                output
                    .write_to(&mut Short {
                        room,
                        taken: &mut taken,
                    })
                    .unwrap();
                output.trim();
            }
            assert_eq!(output.len(), model.len() - taken.len());
        }
        while !output.is_empty() {
            output.write_to(&mut taken).unwrap();
        }
        assert!(taken == model);
    }
}
