//! Starts a server again without holding up the loop.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::task::Waker;
use std::{io, thread};

use super::recipe::Recipe;
use crate::sys::ProcessTree;
use crate::sys::spawn::Streams;

pub(super) type Started = io::Result<(ProcessTree, Streams)>;

/// A thread that starts one server whenever it is asked to.
///
/// It lives as long as the server does, since a command that sets `PR_SET_PDEATHSIG` is signalled
/// when the thread that started it ends.
pub(super) struct Starter {
    ask: Sender<()>,
    started: Receiver<Started>,
}

impl Starter {
    pub(super) fn new(recipe: Recipe, waker: Waker) -> io::Result<Self> {
        let (ask, asked) = channel();
        let (report, started) = channel();
        let builder = thread::Builder::new().name("linewire-start".into());
        builder.spawn(move || {
            for () in asked {
                // If the supervisor has gone, the tree is dropped here, which kills it.
                let _ = report.send(recipe.spawn());
                waker.wake_by_ref();
            }
        })?;
        Ok(Self { ask, started })
    }

    pub(super) fn ask(&self) {
        // The thread ends only after this sender is dropped.
        let _ = self.ask.send(());
    }

    pub(super) fn take(&self) -> Option<Started> {
        self.started.try_recv().ok()
    }
}
