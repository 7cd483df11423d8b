//! What `tap` needs from Windows: its own stdio, Ctrl-C, and the child's end.

#![allow(unsafe_code)]

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::windows::io::{AsHandle, AsRawHandle, FromRawHandle, IntoRawHandle};
use std::process::{self, Child, Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use windows_sys::Win32::System::Console::{
    STD_HANDLE, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle,
};

use crate::recording::Recorder;

/// Takes stdin and stdout, so that dropping one closes it, and shares stderr.
pub fn take_stdio() -> io::Result<(File, File, File)> {
    let take = |stream: &dyn AsHandle, slot: STD_HANDLE| {
        // Unlike the original, the copy is not inherited by the server.
        let copy = stream.as_handle().try_clone_to_owned()?;
        let original = stream.as_handle().as_raw_handle();
        let null = File::options().read(true).write(true).open(r"\\.\NUL")?;
        // SAFETY: the new handle is open and is never closed, so the slot stays valid.
        if unsafe { SetStdHandle(slot, null.into_raw_handle()) } == 0 {
            return Err(io::Error::last_os_error());
        }
        io::Result::Ok((File::from(copy), original))
    };
    let stderr = io::stderr().as_handle().try_clone_to_owned()?;
    let (stdin, old_stdin) = take(&io::stdin(), STD_INPUT_HANDLE)?;
    let (stdout, old_stdout) = take(&io::stdout(), STD_OUTPUT_HANDLE)?;
    // A host may give one handle for several streams. It is closed once, and never if it is
    // also stderr.
    let mut originals = vec![old_stdin, old_stdout];
    originals.dedup();
    originals.retain(|handle| !handle.is_null() && *handle != io::stderr().as_raw_handle());
    for handle in originals {
        // SAFETY: the handle is open and has left its slot. std looks the slot up for each use,
        // so nothing refers to the handle any more.
        drop(unsafe { File::from_raw_handle(handle) });
    }
    Ok((stdin, stdout, stderr.into()))
}

/// The server's command. A bare `npx` is a `.cmd` file, which std does not look for.
pub fn command(program: &OsStr) -> Command {
    Command::new(which::which(program).unwrap_or_else(|_| program.into()))
}

/// Waits for the child.
pub struct ChildWatcher {
    /// How many pumps are waiting for the child's output, as opposed to passing it on.
    reading: Arc<AtomicUsize>,
}

impl ChildWatcher {
    pub fn new() -> io::Result<Self> {
        // The console sends Ctrl-C to the child too, and the child decides.
        crate::interrupt::catch();
        Ok(Self {
            reading: Arc::default(),
        })
    }

    pub fn until_exit<R: Read>(&self, pipe: R) -> UntilExit<R> {
        UntilExit(pipe, Arc::clone(&self.reading))
    }

    pub fn wait(&mut self, child: &mut Child, _: Option<&Recorder>) -> io::Result<ExitStatus> {
        child.wait()
    }

    /// Waits until what the child wrote has been passed on. Pipes that a grandchild keeps
    /// open are given up after two seconds of waiting on them.
    pub fn drain(self, pumps: [JoinHandle<()>; 2]) {
        let mut ticks_left = 200;
        while ticks_left > 0 {
            match pumps.iter().filter(|pump| !pump.is_finished()).count() {
                0 => return,
                live if live == self.reading.load(Ordering::Relaxed) => ticks_left -= 1,
                _ => {}
            }
            thread::sleep(Duration::from_millis(10));
        }
    }
}

/// A child's pipe that tells the watcher when it is being waited on.
pub struct UntilExit<R>(R, Arc<AtomicUsize>);

impl<R: Read> Read for UntilExit<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.fetch_add(1, Ordering::Relaxed);
        let result = self.0.read(buffer);
        self.1.fetch_sub(1, Ordering::Relaxed);
        result
    }
}

/// Ends this process with the same code.
pub fn exit_like(status: ExitStatus) -> ! {
    process::exit(status.code().unwrap_or(1))
}
