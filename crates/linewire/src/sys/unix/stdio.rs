//! The stdio guard.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::BorrowedFd;

use rustix::fs::fstat;
use rustix::io::fcntl_dupfd_cloexec;
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout, stderr, stdin, stdout};

use super::descriptor::{Blocking, shared_reader, shared_writer};
use crate::Wire;

pub(crate) fn take_stdio() -> io::Result<Wire> {
    let input = fcntl_dupfd_cloexec(stdin(), 3)?;
    let output = fcntl_dupfd_cloexec(stdout(), 3)?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    if !stderr().is_terminal() && (is_stderr(stdout()) || is_stderr(stdin())) {
        dup2_stderr(&null)?;
    }
    dup2_stdin(&null)?;
    dup2_stdout(stderr()).or_else(|_| dup2_stdout(&null))?;
    Ok(Wire {
        reader: shared_reader(input)?,
        writer: shared_writer(output)?,
    })
}

fn is_stderr(fd: BorrowedFd<'_>) -> bool {
    let identity = |fd| fstat(fd).ok().map(|stat| (stat.st_dev, stat.st_ino));
    identity(fd).is_some_and(|wire| identity(stderr()) == Some(wire))
}

pub(crate) fn write_stderr(bytes: &[u8]) {
    let _ = Blocking(stderr()).write_all(bytes);
}
