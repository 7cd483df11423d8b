//! Lets linewire's encoder write into a `BytesMut`.

use bytes::BytesMut;
use linewire_core::{EncodeError, Encoder, Sink};
use serde::Serialize;

/// Appends `message` to `buffer` as one line, or appends nothing.
pub(crate) fn put_line(
    encoder: Encoder,
    buffer: &mut BytesMut,
    message: &(impl Serialize + ?Sized),
) -> Result<(), EncodeError> {
    let mut sink = BufferSink::new(buffer);
    encoder.value(&mut sink, message)?;
    sink.put(b"\n")
}

pub(crate) struct BufferSink<'a> {
    buffer: &'a mut BytesMut,
    /// Past this, the buffer holds only room that was lent out. That is cut off on drop.
    len: usize,
}

impl<'a> BufferSink<'a> {
    pub(crate) fn new(buffer: &'a mut BytesMut) -> Self {
        Self {
            len: buffer.len(),
            buffer,
        }
    }
}

impl Sink for BufferSink<'_> {
    #[inline]
    fn position(&self) -> usize {
        self.len
    }

    fn truncate(&mut self, position: usize) {
        self.len = self.len.min(position);
    }

    #[inline]
    fn spare(&mut self, want: usize) -> &mut [u8] {
        /// Room is zeroed in steps, so that the many short writes of a message share one.
        const STEP: usize = 256;
        if self.buffer.len() - self.len < want {
            self.buffer.resize(self.len + want + STEP, 0);
        }
        &mut self.buffer[self.len..]
    }

    #[inline]
    fn commit(&mut self, count: usize) {
        self.len += count;
    }
}

impl Drop for BufferSink<'_> {
    fn drop(&mut self) {
        self.buffer.truncate(self.len);
    }
}
