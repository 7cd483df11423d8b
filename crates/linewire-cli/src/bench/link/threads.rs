//! Pipes that cannot be polled, served by a thread each.

use std::io::{self, Cursor, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use super::{Ready, Transport};

const CHUNK: usize = 64 * 1024;

#[derive(Debug)]
enum Event {
    /// Empty at the end of the output.
    Read(Vec<u8>),
    Written(io::Result<()>),
}

/// Our ends of a server's stdin and stdout.
#[derive(Debug)]
pub struct Link {
    input: Option<Sender<Vec<u8>>>,
    writing: bool,
    events: Receiver<Event>,
    unread: Cursor<Vec<u8>>,
}

impl Link {
    /// Starts `command`.
    pub fn open(mut command: Command, transport: Transport) -> io::Result<(Child, Self)> {
        if transport != Transport::Pipe {
            return Err(io::Error::other("this system has only pipes for stdio"));
        }
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let mut stdin = child.stdin.take().expect("stdin is piped");
        let mut stdout = child.stdout.take().expect("stdout is piped");
        let (input, chunks) = mpsc::channel::<Vec<u8>>();
        let (written, events) = mpsc::sync_channel(2);
        let read = written.clone();
        std::thread::spawn(move || {
            for chunk in chunks {
                let _ = written.send(Event::Written(stdin.write_all(&chunk)));
            }
        });
        std::thread::spawn(move || {
            let mut buffer = vec![0; CHUNK];
            loop {
                let length = stdout.read(&mut buffer).unwrap_or(0);
                if read.send(Event::Read(buffer[..length].to_vec())).is_err() || length == 0 {
                    break;
                }
            }
        });
        let link = Self {
            input: Some(input),
            writing: false,
            events,
            unread: Cursor::default(),
        };
        Ok((child, link))
    }

    /// Hands bytes to the writing thread, unless it is busy.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if std::mem::replace(&mut self.writing, true) {
            return Ok(0);
        }
        let chunk = &bytes[..bytes.len().min(CHUNK)];
        match self.input.as_ref().map(|input| input.send(chunk.to_vec())) {
            Some(Ok(())) => Ok(chunk.len()),
            _ => Err(io::ErrorKind::BrokenPipe.into()),
        }
    }

    /// Waits for output, or, if `write`, for room too. It may return early with neither.
    pub fn wait(&mut self, write: bool, timeout: Duration) -> io::Result<Ready> {
        let mut read = self.unread.position() < self.unread.get_ref().len() as u64;
        if !read {
            let has_room = write && !self.writing;
            let timeout = if has_room { Duration::ZERO } else { timeout };
            match self.events.recv_timeout(timeout) {
                Ok(Event::Read(chunk)) => (self.unread, read) = (Cursor::new(chunk), true),
                Ok(Event::Written(outcome)) => self.writing = outcome.map(|()| false)?,
                Err(error) => read = error == mpsc::RecvTimeoutError::Disconnected,
            }
        }
        let write = !self.writing;
        Ok(Ready { read, write })
    }

    /// Gives the server EOF.
    pub fn close_input(&mut self) {
        self.input = None;
    }

    /// Whether `child` has exited.
    pub fn has_exited(child: &mut Child) -> bool {
        !matches!(child.try_wait(), Ok(None))
    }

    /// Kills `child`.
    pub fn kill(child: &mut Child) {
        let _ = child.kill();
    }
}

impl Read for Link {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.unread.read(buffer)
    }
}
