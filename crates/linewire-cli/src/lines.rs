//! Cuts chunks that must also be passed on unchanged into lines.
//!
//! The engine's reader owns its buffer and drops a line that is too long. Here the caller
//! keeps the chunk, and a long line comes out in parts, so no byte is ever lost.

/// Empties a buffer, and gives back the memory that one very long line has made it take.
pub fn clear_buffer(buffer: &mut Vec<u8>) {
    buffer.clear();
    if buffer.capacity() > 4 << 20 {
        buffer.shrink_to(256 << 10);
    }
}

/// Holds the unfinished line between chunks.
#[derive(Debug)]
pub struct Lines {
    held: Vec<u8>,
    limit: usize,
}

impl Lines {
    /// Gives up waiting for an LF once `limit` bytes are held.
    pub fn new(limit: usize) -> Self {
        Self {
            held: Vec::new(),
            limit,
        }
    }

    /// Calls `each` with every line that `chunk` completes, without its LF, and `true`;
    /// or with a part of a line that is over the limit, and `false`.
    pub fn feed(&mut self, chunk: &[u8], mut each: impl FnMut(&[u8], bool)) {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', chunk) {
            if self.held.is_empty() {
                each(&chunk[start..end], true);
            } else {
                self.held.extend_from_slice(&chunk[start..end]);
                each(&self.held, true);
                clear_buffer(&mut self.held);
            }
            start = end + 1;
        }
        self.held.extend_from_slice(&chunk[start..]);
        if self.held.len() >= self.limit {
            self.release(each);
        }
    }

    /// The unfinished line.
    pub fn held(&self) -> &[u8] {
        &self.held
    }

    /// Calls `each` with the unfinished line, if there is one, and `false`.
    pub fn release(&mut self, mut each: impl FnMut(&[u8], bool)) {
        if !self.held.is_empty() {
            each(&self.held, false);
            clear_buffer(&mut self.held);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_byte_is_lost_however_the_input_is_cut() {
        let input = b"one\n\na line over the limit\r\nlast";
        for size in 1..=input.len() {
            let mut output = Vec::new();
            let mut collect = |bytes: &[u8], ended: bool| {
                assert!(!bytes.contains(&b'\n'));
                output.extend_from_slice(bytes);
                output.extend(ended.then_some(b'\n'));
            };
            let mut lines = Lines::new(8);
            for chunk in input.chunks(size) {
                lines.feed(chunk, &mut collect);
                assert!(lines.held.len() < 8);
            }
            lines.release(&mut collect);
            assert_eq!(output, input);
        }
    }
}
