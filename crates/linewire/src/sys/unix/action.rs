//! Changes what a signal does, unless the program has chosen that itself.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::{mem, ptr};

/// A function that makes only the calls that signal-safety(7) lists, or `None` for the default.
pub(super) type Action = Option<extern "C" fn(c_int)>;

/// Makes `new` the signal's action if `old` is, and says whether `new` is its action now.
pub(super) fn replace_action(signal: c_int, old: Action, new: Action) -> bool {
    let [old, new] = [old, new].map(|it| it.map_or(libc::SIG_DFL, |it| it as libc::sighandler_t));
    // SAFETY: all zeros are a valid `sigaction`, and `new` may run in a signal.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        if action.sa_sigaction != old {
            return action.sa_sigaction == new;
        }
        (action.sa_sigaction, action.sa_flags) = (new, libc::SA_RESTART);
        libc::sigaction(signal, &action, ptr::null_mut()) == 0
    }
}
