//! Moves the wire off descriptors 0 and 1, and writes to stderr.

use std::env;
use std::fs::File;
use std::io::{self, IsTerminal, Write};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, fstat};
use rustix::io::fcntl_dupfd_cloexec;
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout, stderr, stdin, stdout};

use super::descriptor::{Blocking, bridged_ends, flagged_ends, is_same_file, shared_ends};
use crate::sys::end::{WireReader, WireWriter};

/// Makes Linux treat stdio as macOS does, so that this code can be tested and measured there.
const PORTABLE_STDIO: &str = "LINEWIRE_PORTABLE_STDIO";

pub(crate) fn take_stdio() -> io::Result<(WireReader, WireWriter)> {
    let input = fcntl_dupfd_cloexec(stdin(), 3)?;
    let output = fcntl_dupfd_cloexec(stdout(), 3)?;
    let null = open_null("/dev/null")?;
    let is_merged = is_same_file(stdout(), stderr()) || is_same_file(stdin(), stderr());
    if is_merged && !stderr().is_terminal() {
        dup2_stderr(&null)?;
    }
    dup2_stdin(&null)?;
    dup2_stdout(stderr()).or_else(|_| dup2_stdout(&null))?;
    let is_portable = !cfg!(target_os = "linux") || env::var_os(PORTABLE_STDIO).is_some();
    match (is_portable, is_merged) {
        (false, _) => shared_ends(input, output),
        (true, false) => flagged_ends(input, output),
        // A stream that was also stderr is likely to be the stderr of other processes too.
        (true, true) => bridged_ends(input, output),
    }
}

fn open_null(path: &str) -> io::Result<File> {
    let opened = File::options().read(true).write(true).open(path);
    opened.map_err(|error| {
        let message = format!("cannot open {path}, which replaces stdin: {error}");
        io::Error::new(error.kind(), message)
    })
}

pub(crate) fn write_stderr(bytes: &[u8]) {
    let _ = Blocking(stderr()).write_all(bytes);
}

pub(crate) fn stderr_room() -> usize {
    /// What a writable socket takes, even in small writes, which its buffer counts as larger ones.
    const SOCKET_ROOM: usize = 2048;

    let kind = fstat(stderr()).map(|stat| FileType::from_raw_mode(stat.st_mode));
    if !matches!(kind, Ok(FileType::Fifo | FileType::Socket)) {
        return usize::MAX;
    }
    let mut polled = [PollFd::from_borrowed_fd(stderr(), PollFlags::OUT)];
    if poll(&mut polled, Some(&Timespec::default())) != Ok(1) {
        0
    } else if kind == Ok(FileType::Socket) {
        SOCKET_ROOM
    } else {
        pipe_room().unwrap_or(0)
    }
}

/// A pipe is a ring of pages, and a write that does not fit in the last page starts a new one. So
/// the bytes in it may take twice their size.
#[cfg(target_os = "linux")]
fn pipe_room() -> io::Result<usize> {
    let size = rustix::pipe::fcntl_getpipe_size(stderr())?;
    let used = rustix::io::ioctl_fionread(stderr())? as usize;
    Ok(size.saturating_sub(2 * used + rustix::param::page_size()))
}

/// On macOS a pipe holds at least 16 KiB, and `fstat` gives how much is in it.
#[cfg(not(target_os = "linux"))]
fn pipe_room() -> io::Result<usize> {
    Ok(16_384_usize.saturating_sub(fstat(stderr())?.st_size as usize))
}

#[cfg(test)]
#[test]
fn a_missing_null_device_is_named() {
    let error = open_null("/no such folder/null").unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::NotFound);
    assert!(
        error.to_string().contains("/no such folder/null"),
        "{error}"
    );
}
