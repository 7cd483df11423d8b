//! Closes a loop when the process is asked to end.

use std::mem;
use std::rc::Rc;

use super::poller::{Channel, Watcher};
use super::requests::Requests;
use super::task::{Next, Task};
use crate::sys::EndSignal;

/// It stays on the loop after the signal too, so that the signal stays caught.
pub(super) struct CloseOnSignal {
    pub(super) signal: EndSignal,
    pub(super) requests: Rc<Requests>,
    pub(super) is_watched: bool,
}

impl Task for CloseOnSignal {
    fn drive(&mut self, watcher: &Watcher<'_>) -> Next {
        if !mem::replace(&mut self.is_watched, true)
            && let Err(error) = watcher.watch(&mut self.signal, Channel::Signal)
        {
            return Next::Done(Some(error));
        }
        if self.signal.has_come() {
            self.requests.close.set(true);
        }
        Next::Wait(None)
    }

    fn keeps_loop_alive(&self, _: bool) -> bool {
        false
    }
}
