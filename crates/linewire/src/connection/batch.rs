//! Collects the replies of a batch into one array.

use std::collections::BTreeMap;

use bytes::Bytes;
use linewire_core::Sink;

use crate::handle::deferred::BatchKey;
use crate::output::Output;

#[derive(Debug, Default)]
pub(super) struct Batches {
    open: BTreeMap<BatchKey, Batch>,
    opened: u64,
    bytes: usize,
}

#[derive(Debug)]
struct Batch {
    replies: Output,
    /// One for each deferred member, and one while the batch is being dispatched.
    holds: usize,
}

impl Batches {
    /// The bytes of replies that wait for the rest of their batch.
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn open(&mut self) -> BatchKey {
        self.opened += 1;
        self.open.insert(
            BatchKey(self.opened),
            Batch {
                replies: Output::default(),
                holds: 1,
            },
        );
        BatchKey(self.opened)
    }

    pub(super) fn hold(&mut self, key: BatchKey) {
        if let Some(batch) = self.open.get_mut(&key) {
            batch.holds += 1;
        }
    }

    /// Adds a reply, given as a line with its LF.
    pub(super) fn add(&mut self, key: BatchKey, line: &[u8]) {
        if let Some(Batch { replies, .. }) = self.open.get_mut(&key) {
            replies.copy(if replies.is_empty() { b"[" } else { b"," });
            replies.copy(&line[..line.len() - 1]);
            self.bytes += line.len();
        }
    }

    /// Ends a hold. The last one gives the batch's line, unless it has no replies.
    pub(super) fn release(&mut self, key: BatchKey) -> Option<Bytes> {
        let batch = self.open.get_mut(&key)?;
        batch.holds -= 1;
        if batch.holds > 0 {
            return None;
        }
        let mut replies = self.open.remove(&key)?.replies;
        self.bytes -= replies.position();
        (!replies.is_empty()).then(|| {
            replies.copy(b"]\n");
            replies.take_bytes()
        })
    }
}
