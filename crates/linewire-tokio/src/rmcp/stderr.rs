//! Passes the stderr of every child on to ours, from one thread, since ours may block.

use std::io::{self, Write};
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex};
use std::thread;

use linewire::internal::lock;
use tokio::sync::oneshot;

/// How many reads of the children's stderr may wait for ours.
const QUEUE_LENGTH: usize = 256;

/// The bytes of one read, and a share in the sender whose drop says that a child is done.
type Piece = (Vec<u8>, Arc<oneshot::Sender<()>>);

/// Returns the callback for one child's stderr, and a future that finishes when the callback has
/// been dropped and all that it took has been written.
pub(super) fn forwarder() -> io::Result<(impl FnMut(&[u8]) + Send, impl Future<Output = ()> + Send)>
{
    let queue = queue()?;
    let (alive, done) = oneshot::channel();
    let alive = Arc::new(alive);
    let forward = move |bytes: &[u8]| drop(queue.try_send((bytes.to_vec(), alive.clone())));
    Ok((forward, async {
        let _ = done.await;
    }))
}

fn queue() -> io::Result<SyncSender<Piece>> {
    static QUEUE: Mutex<Option<SyncSender<Piece>>> = Mutex::new(None);
    let mut queue = lock(&QUEUE);
    if let Some(sender) = &*queue {
        return Ok(sender.clone());
    }
    let (sender, pieces) = mpsc::sync_channel::<Piece>(QUEUE_LENGTH);
    thread::Builder::new()
        .name("linewire-stderr".into())
        .spawn(move || {
            for piece in pieces {
                let _ = io::stderr().write_all(&piece.0);
            }
        })?;
    Ok(queue.insert(sender).clone())
}
