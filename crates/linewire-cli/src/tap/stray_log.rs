//! The stderr of `tap --quiet-stdout`, which must not stall the messages if nobody reads it.

use std::io::{self, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use linewire::internal::{lock, unpoisoned};

/// The most bytes that wait for stderr.
const LIMIT: usize = 1 << 20;

/// The most bytes in one write, so that a slow reader is seen to make progress.
const PIECE: usize = 4096;

/// After this long without progress, stderr counts as unread.
const STALL: Duration = Duration::from_millis(500);

/// A bounded queue that a thread writes to stderr. Text waits for a reader that is slow, and is
/// dropped, with a note, for one that has stopped.
#[derive(Clone, Default)]
pub struct StrayLog(Arc<(Mutex<Queue>, Condvar)>);

#[derive(Default)]
struct Queue {
    /// The bytes that have not been written yet, the current piece among them.
    bytes: std::collections::VecDeque<u8>,
    written: u64,
    dropped: usize,
}

impl StrayLog {
    pub fn start(mut stderr: impl Write + Send + 'static) -> io::Result<Self> {
        let log = Self::default();
        let shared = log.clone();
        thread::Builder::new().spawn(move || {
            loop {
                let queue = (shared.0.1).wait_while(shared.lock(), |queue| queue.bytes.is_empty());
                let queue = unpoisoned(queue);
                let piece: Vec<u8> = queue.bytes.iter().copied().take(PIECE).collect();
                drop(queue);
                // A closed stderr must not stop the messages.
                let _ = stderr.write_all(&piece);
                let mut queue = shared.lock();
                queue.bytes.drain(..piece.len());
                queue.written += piece.len() as u64;
                if queue.dropped > 0 {
                    let count = std::mem::take(&mut queue.dropped);
                    let note = format!("\nlinewire tap: stderr was not read; {count} bytes lost\n");
                    queue.bytes.extend(note.bytes());
                }
                shared.0.1.notify_all();
            }
        })?;
        Ok(log)
    }

    pub fn write(&self, text: &[u8]) {
        for piece in text.chunks(PIECE) {
            let mut queue = self.wait_until_under(LIMIT);
            match queue.bytes.len() < LIMIT {
                true => queue.bytes.extend(piece),
                false => queue.dropped += piece.len(),
            }
            self.0.1.notify_all();
        }
    }

    /// Waits until everything has been written, or stderr has stalled.
    pub fn flush(&self) {
        drop(self.wait_until_under(1));
    }

    fn wait_until_under(&self, length: usize) -> MutexGuard<'_, Queue> {
        let mut queue = self.lock();
        while queue.bytes.len() >= length && queue.dropped == 0 {
            let before = queue.written;
            let waited = (self.0.1).wait_timeout_while(queue, STALL, |it| it.written == before);
            queue = unpoisoned(waited).0;
            if queue.written == before {
                break;
            }
        }
        queue
    }

    fn lock(&self) -> MutexGuard<'_, Queue> {
        lock(&self.0.0)
    }
}
