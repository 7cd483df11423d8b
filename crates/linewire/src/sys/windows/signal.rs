//! Catches Ctrl-C, which is the only request to end that Windows sends to a console program.

#![allow(unsafe_code)]

use std::io;
use std::sync::{Arc, Mutex, Once, Weak};
use std::task::Waker;

use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};

use crate::sync::unpoisoned;
use crate::sys::end::End;

static WAITING: Mutex<Vec<Weak<Mutex<State>>>> = Mutex::new(Vec::new());

#[derive(Default)]
struct State {
    has_come: bool,
    waker: Option<Waker>,
}

/// Becomes ready when the process has been asked to end.
pub(crate) struct EndSignal(Arc<Mutex<State>>);

impl EndSignal {
    /// There is no SIGTERM, so this gives `None` unless `with_ctrl_c` is set.
    pub(crate) fn catch(with_ctrl_c: bool) -> io::Result<Option<Self>> {
        static INSTALL: Once = Once::new();
        Ok(with_ctrl_c.then(|| {
            // SAFETY: the handler is a plain function, which does not unwind.
            INSTALL.call_once(|| _ = unsafe { SetConsoleCtrlHandler(Some(on_event), 1) });
            let (state, mut waiting) = (Arc::default(), unpoisoned(WAITING.lock()));
            waiting.retain(|state| state.strong_count() > 0);
            waiting.push(Arc::downgrade(&state));
            Self(state)
        }))
    }

    pub(crate) fn has_come(&self) -> bool {
        unpoisoned(self.0.lock()).has_come
    }
}

impl End for EndSignal {
    fn set_waker(&mut self, waker: Waker) {
        unpoisoned(self.0.lock()).waker = Some(waker);
    }
}

/// It runs on a thread of its own. With no loop left to tell, as at a second Ctrl-C, it gives zero,
/// and the default handler ends the process.
extern "system" fn on_event(event: u32) -> i32 {
    let mut is_handled = false;
    if event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT {
        let mut waiting = unpoisoned(WAITING.lock());
        for state in waiting.drain(..).filter_map(|state| state.upgrade()) {
            let mut state = unpoisoned(state.lock());
            (state.has_come, is_handled) = (true, true);
            state.waker.iter().for_each(Waker::wake_by_ref);
        }
    }
    is_handled.into()
}
