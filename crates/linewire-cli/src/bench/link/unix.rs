//! Pipes or sockets under `poll`: three system calls a round trip.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use super::{Ready, Transport};

/// Our ends of a server's stdin and stdout.
#[derive(Debug)]
pub struct Link {
    input: Option<File>,
    output: File,
}

/// A reading end and a writing end.
fn channel(transport: Transport) -> io::Result<(OwnedFd, OwnedFd)> {
    match transport {
        Transport::Pipe => io::pipe().map(|(reader, writer)| (reader.into(), writer.into())),
        Transport::Socket => UnixStream::pair().map(|(one, other)| (one.into(), other.into())),
    }
}

impl Link {
    /// Starts `command` in a process group of its own.
    pub fn open(mut command: Command, transport: Transport) -> io::Result<(Child, Self)> {
        let (stdin, input) = channel(transport)?;
        let (output, stdout) = channel(transport)?;
        rustix::io::ioctl_fionbio(&input, true)?;
        let child = command
            .stdin(stdin)
            .stdout(stdout)
            .process_group(0)
            .spawn()?;
        let (input, output) = (Some(input.into()), output.into());
        Ok((child, Self { input, output }))
    }

    /// Writes what the server has room for.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let input = self.input.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        match input.write(bytes) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(0),
            written => written,
        }
    }

    /// Waits for output, or, if `write`, for room too. It may return early with neither.
    pub fn wait(&mut self, write: bool, timeout: Duration) -> io::Result<Ready> {
        let input = self.input.as_ref().filter(|_| write);
        let mut fds = [
            PollFd::new(&self.output, PollFlags::IN),
            PollFd::new(input.unwrap_or(&self.output), PollFlags::OUT),
        ];
        let timeout = Timespec::try_from(timeout).map_err(io::Error::other)?;
        match poll(&mut fds[..=usize::from(input.is_some())], Some(&timeout)) {
            Ok(_) | Err(rustix::io::Errno::INTR) => Ok(Ready {
                read: !fds[0].revents().is_empty(),
                write: !fds[1].revents().is_empty(),
            }),
            Err(error) => Err(error.into()),
        }
    }

    /// Gives the server EOF.
    pub fn close_input(&mut self) {
        self.input = None;
    }

    /// Whether `child` has exited. It is not reaped, so its group's id stays its own.
    pub fn has_exited(child: &mut Child) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        !matches!(
            waitid(WaitId::Pid(Pid::from_child(child)), options),
            Ok(None)
        )
    }

    /// Kills `child` and its group.
    pub fn kill(child: &mut Child) {
        let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
        let _ = child.kill();
    }
}

impl Read for Link {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.output.read(buffer)
    }
}
