//! The kinds of stream that a server's stdin or stdout can be.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Command;

use rustix::fs::{Mode, OFlags, fcntl_getfl, open};
use rustix::io::ioctl_fionbio;
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};

/// A kind of stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Kind {
    Pipe,
    Socket,
    NamedPipe,
    Terminal,
}

/// Every kind.
pub const KINDS: [Kind; 4] = [Kind::Pipe, Kind::Socket, Kind::NamedPipe, Kind::Terminal];

/// The two ends of a stream.
#[derive(Debug)]
pub struct Ends {
    /// The test's end.
    pub ours: File,
    /// The server's end.
    pub theirs: OwnedFd,
}

impl Ends {
    /// Pairs two descriptors.
    pub fn new(ours: impl Into<OwnedFd>, theirs: impl Into<OwnedFd>) -> Self {
        Self {
            ours: ours.into().into(),
            theirs: theirs.into(),
        }
    }
}

impl Kind {
    /// A stream that the server reads.
    pub fn input(self) -> Ends {
        let ends = self.output();
        match self {
            Self::Pipe | Self::NamedPipe => Ends::new(ends.theirs, ends.ours),
            Self::Socket | Self::Terminal => ends,
        }
    }

    /// A stream that the server writes.
    pub fn output(self) -> Ends {
        match self {
            Self::Pipe => io::pipe()
                .map(|(reader, writer)| Ends::new(reader, writer))
                .unwrap(),
            Self::Socket => UnixStream::pair().map(|(a, b)| Ends::new(a, b)).unwrap(),
            Self::NamedPipe => named_pipe(),
            Self::Terminal => terminal(true),
        }
    }
}

fn named_pipe() -> Ends {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pipe");
    assert!(
        Command::new("mkfifo")
            .arg(&path)
            .status()
            .unwrap()
            .success()
    );
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let reader = open(&path, flags, Mode::empty()).unwrap();
    let writer = File::options().write(true).open(&path).unwrap();
    ioctl_fionbio(&reader, false).unwrap();
    Ends::new(reader, writer)
}

/// A terminal. One that is not `raw` echoes, edits lines and writes CRLF, as in a shell.
pub fn terminal(raw: bool) -> Ends {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY;
    #[cfg(target_os = "linux")]
    let flags = flags | OpenptFlags::CLOEXEC;
    let ours = openpt(flags).unwrap();
    rustix::io::fcntl_setfd(&ours, rustix::io::FdFlags::CLOEXEC).unwrap();
    grantpt(&ours).and_then(|()| unlockpt(&ours)).unwrap();
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let theirs = open(ptsname(&ours, []).unwrap(), flags, Mode::empty()).unwrap();
    if raw {
        let mut settings = tcgetattr(&theirs).unwrap();
        settings.make_raw();
        tcsetattr(&theirs, OptionalActions::Now, &settings).unwrap();
    }
    Ends::new(ours, theirs)
}

/// Whether `O_NONBLOCK` is set on the open file.
pub fn is_nonblocking(fd: &OwnedFd) -> bool {
    fcntl_getfl(fd).unwrap().contains(OFlags::NONBLOCK)
}
