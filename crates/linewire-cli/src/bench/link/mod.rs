//! A server's process and its two streams.
//!
//! Each platform supplies `Link`, with `open`, `write` (which never blocks), `wait`, `read`
//! (one read, once `wait` allows it), `close_input`, `has_exited` and `kill`.

#[cfg(not(unix))]
mod threads;
#[cfg(unix)]
mod unix;

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::{self, Read};
use std::process::{Child, ChildStderr, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

#[cfg(not(unix))]
pub use threads::Link;
#[cfg(unix)]
pub use unix::Link;

use super::args::Transport;

/// The bytes of stderr that are kept.
const TAIL: usize = 1024;

/// What a link is ready for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ready {
    /// A read will not block.
    pub read: bool,
    /// A write may take some bytes.
    pub write: bool,
}

/// A running server. Dropping it kills what is left of it.
#[derive(Debug)]
pub struct Process {
    /// Its stdin and stdout.
    pub link: Link,
    child: Child,
    reaped: bool,
    stderr: Arc<Mutex<VecDeque<u8>>>,
    /// Disconnects when stderr has ended.
    stderr_open: mpsc::Receiver<()>,
}

impl Process {
    /// Starts `command`, which is not empty.
    pub fn start(command: &[OsString], transport: Transport) -> io::Result<Self> {
        let mut builder = Command::new(&command[0]);
        builder.args(&command[1..]).stderr(Stdio::piped());
        let (mut child, link) = Link::open(builder, transport)?;
        let (open, stderr_open) = mpsc::channel();
        let stderr = Arc::default();
        let (source, tail) = (child.stderr.take(), Arc::clone(&stderr));
        std::thread::spawn(move || {
            if let Some(source) = source {
                drain(source, &tail);
            }
            drop(open);
        });
        Ok(Self {
            link,
            child,
            reaped: false,
            stderr,
            stderr_open,
        })
    }

    /// The process's id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Lets the server exit until `deadline`, then kills the rest. Gives the status of a
    /// server that exited by itself.
    pub fn end(&mut self, deadline: Instant) -> Option<ExitStatus> {
        if std::mem::replace(&mut self.reaped, true) {
            return None;
        }
        while !Link::has_exited(&mut self.child) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        let exited = Link::has_exited(&mut self.child);
        Link::kill(&mut self.child);
        self.child.wait().ok().filter(|_| exited)
    }

    /// The end of what an ended server wrote to stderr.
    pub fn last_words(&self) -> String {
        let _ = self.stderr_open.recv_timeout(Duration::from_secs(1));
        let mut tail = self.stderr.lock().unwrap_or_else(|it| it.into_inner());
        String::from_utf8_lossy(tail.make_contiguous())
            .trim()
            .into()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end(Instant::now());
    }
}

fn drain(mut source: ChildStderr, tail: &Mutex<VecDeque<u8>>) {
    let mut buffer = [0; 16 * 1024];
    while let Ok(length @ 1..) = source.read(&mut buffer) {
        let mut tail = tail.lock().unwrap_or_else(|it| it.into_inner());
        tail.extend(&buffer[..length]);
        let excess = tail.len().saturating_sub(TAIL);
        tail.drain(..excess);
    }
}
