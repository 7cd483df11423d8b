//! What `tap` needs from Windows: its own stdio, Ctrl-C, and the child's end.

#![allow(unsafe_code)]

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::windows::io::{AsHandle, AsRawHandle, FromRawHandle};
use std::process::{self, Child, Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::recording::Recorder;

/// Takes stdin and stdout, so that dropping one closes it, and shares stderr.
pub fn take_stdio() -> io::Result<(File, File, File)> {
    let take = |stream: &dyn AsHandle| {
        let handle = stream.as_handle();
        // Unlike the original, the copy is not inherited by the server.
        let copy = handle.try_clone_to_owned()?;
        // SAFETY: the handle is open, and `tap` never uses std's stdin or stdout again: it
        // writes nothing there, and leaves by `exit` or after a flush of nothing.
        drop(unsafe { File::from_raw_handle(handle.as_raw_handle()) });
        io::Result::Ok(File::from(copy))
    };
    let stderr = io::stderr().as_handle().try_clone_to_owned()?;
    Ok((take(&io::stdin())?, take(&io::stdout())?, stderr.into()))
}

/// The server's command. A bare `npx` is a `.cmd` file, which std does not look for.
pub fn command(program: &OsStr) -> Command {
    Command::new(which::which(program).unwrap_or_else(|_| program.into()))
}

/// Waits for the child.
pub struct Supervisor {
    /// How many pumps are waiting for the child's output, as opposed to passing it on.
    reading: Arc<AtomicUsize>,
}

impl Supervisor {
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
        let mut patience = 200;
        while patience > 0 {
            match pumps.iter().filter(|pump| !pump.is_finished()).count() {
                0 => return,
                live if live == self.reading.load(Ordering::Relaxed) => patience -= 1,
                _ => {}
            }
            thread::sleep(Duration::from_millis(10));
        }
    }
}

/// A child's pipe that tells the supervisor when it is being waited on.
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
