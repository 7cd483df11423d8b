//! Finds a way to use each kind of descriptor without blocking.
//!
//! `O_NONBLOCK` belongs to the open file, which other processes may share, so it is set only on
//! descriptors that are private to us.
//!
//! | Kind | Private | Shared |
//! |---|---|---|
//! | Socket | `O_NONBLOCK` | Linux: `MSG_DONTWAIT`; else a thread |
//! | Anonymous pipe | `O_NONBLOCK` | Linux: opened again through `/proc`; else a thread |
//! | Named pipe | `O_NONBLOCK` | A thread, since opening it again loses its hang-up |
//! | Regular file | Always ready | Always ready |
//! | Terminal or other device | A thread | A thread |

use std::io::{self, IoSlice, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{FileType, fstat};
use rustix::io::{Errno, ioctl_fionbio, read, write, writev};
use rustix::net::{RecvFlags, SendFlags, Shutdown, recv, send, sendmsg, shutdown};

use crate::wire::{End, bridge};
use crate::{WireReader, WireWriter};

#[cfg(not(target_vendor = "apple"))]
const SEND: SendFlags = SendFlags::DONTWAIT.union(SendFlags::NOSIGNAL);
#[cfg(target_vendor = "apple")]
const SEND: SendFlags = SendFlags::DONTWAIT;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Pipe,
    Socket,
    /// A private socket's output, which another descriptor keeps open for input.
    SocketOutput,
    File,
}

/// A descriptor on which no call blocks.
struct Direct {
    fd: OwnedFd,
    kind: Kind,
}

/// What needs a thread is the `Err`.
type Choice = Result<Direct, OwnedFd>;

pub(crate) fn private_reader(fd: OwnedFd) -> io::Result<WireReader> {
    reader(private(fd, Kind::Socket)?)
}

pub(crate) fn private_writer(fd: OwnedFd) -> io::Result<WireWriter> {
    writer(private(fd, Kind::SocketOutput)?)
}

pub(super) fn shared_reader(fd: OwnedFd) -> io::Result<WireReader> {
    reader(shared(fd, false)?)
}

pub(super) fn shared_writer(fd: OwnedFd) -> io::Result<WireWriter> {
    writer(shared(fd, true)?)
}

fn reader(choice: Choice) -> io::Result<WireReader> {
    match choice {
        Ok(direct) => Ok(WireReader(Box::new(direct))),
        Err(fd) => bridge::reader(Blocking(fd)),
    }
}

fn writer(choice: Choice) -> io::Result<WireWriter> {
    match choice {
        Ok(direct) => Ok(WireWriter(Box::new(direct))),
        Err(fd) => bridge::writer(Blocking(fd)),
    }
}

fn file_type(fd: &OwnedFd) -> io::Result<FileType> {
    Ok(FileType::from_raw_mode(fstat(fd)?.st_mode))
}

fn private(fd: OwnedFd, socket: Kind) -> io::Result<Choice> {
    let kind = match file_type(&fd)? {
        FileType::Fifo => Kind::Pipe,
        FileType::Socket => socket,
        _ => return shared(fd, false),
    };
    ioctl_fionbio(&fd, true)?;
    Ok(Ok(Direct { fd, kind }))
}

fn shared(fd: OwnedFd, writing: bool) -> io::Result<Choice> {
    Ok(match file_type(&fd)? {
        FileType::RegularFile => Ok(Direct {
            fd,
            kind: Kind::File,
        }),
        FileType::Socket if cfg!(target_os = "linux") => Ok(Direct {
            fd,
            kind: Kind::Socket,
        }),
        FileType::Fifo => reopen(&fd, writing)
            .map(|fd| Direct {
                fd,
                kind: Kind::Pipe,
            })
            .ok_or(fd),
        _ => Err(fd),
    })
}

/// A non-blocking open file of our own on the same anonymous pipe.
#[cfg(target_os = "linux")]
fn reopen(fd: &OwnedFd, writing: bool) -> Option<OwnedFd> {
    use rustix::fs::{Mode, OFlags, fcntl_getfl, fstatfs, open};
    use std::os::fd::AsRawFd;

    const PIPEFS_MAGIC: u32 = 0x5049_5045;
    let access = if writing {
        OFlags::WRONLY
    } else {
        OFlags::RDONLY
    };
    // `/proc` would also open the pipe's other end, for a descriptor that points the wrong way.
    if fstatfs(fd).ok()?.f_type != PIPEFS_MAGIC as rustix::fs::FsWord
        || fcntl_getfl(fd).ok()? & OFlags::ACCMODE != access
    {
        return None;
    }
    let path = format!("/proc/self/fd/{}", fd.as_raw_fd());
    open(
        path,
        access | OFlags::NONBLOCK | OFlags::CLOEXEC,
        Mode::empty(),
    )
    .ok()
}

#[cfg(not(target_os = "linux"))]
fn reopen(_: &OwnedFd, _: bool) -> Option<OwnedFd> {
    None
}

impl End for Direct {
    fn pollable_fd(&self) -> Option<BorrowedFd<'_>> {
        (self.kind != Kind::File).then(|| self.fd.as_fd())
    }

    #[cfg(target_os = "linux")]
    fn widen(&mut self) {
        use rustix::pipe::{fcntl_getpipe_size, fcntl_setpipe_size};

        const WIDE: usize = 256 * 1024;
        if self.kind == Kind::Pipe && fcntl_getpipe_size(&self.fd).is_ok_and(|size| size < WIDE) {
            // It is refused once the user's pipes hold their quota, which only costs speed.
            let _ = fcntl_setpipe_size(&self.fd, WIDE);
        }
    }
}

impl Read for Direct {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(match self.kind {
            Kind::Pipe | Kind::File => read(&self.fd, buffer)?,
            _ => recv(&self.fd, buffer, RecvFlags::DONTWAIT)?.0,
        })
    }
}

impl Write for Direct {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(match self.kind {
            Kind::Pipe | Kind::File => write(&self.fd, bytes)?,
            _ => send(&self.fd, bytes, SEND)?,
        })
    }

    fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        Ok(match self.kind {
            Kind::Pipe | Kind::File => writev(&self.fd, slices)?,
            _ => sendmsg(&self.fd, slices, &mut Default::default(), SEND)?,
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Direct {
    fn drop(&mut self) {
        if self.kind == Kind::SocketOutput {
            let _ = shutdown(&self.fd, Shutdown::Write);
        }
    }
}

/// Blocking calls on a descriptor, even if somebody else has made it non-blocking.
pub(super) struct Blocking<Fd>(pub(super) Fd);

impl<Fd: AsFd> Blocking<Fd> {
    fn retry(
        &self,
        ready: PollFlags,
        mut call: impl FnMut() -> Result<usize, Errno>,
    ) -> io::Result<usize> {
        loop {
            match call() {
                Err(Errno::AGAIN) => poll(&mut [PollFd::new(&self.0, ready)], None)?,
                outcome => return Ok(outcome?),
            };
        }
    }
}

impl<Fd: AsFd> Read for Blocking<Fd> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.retry(PollFlags::IN, || match read(&self.0, &mut *buffer) {
            // A terminal that has been hung up.
            Err(Errno::IO) => Ok(0),
            outcome => outcome,
        })
    }
}

impl<Fd: AsFd> Write for Blocking<Fd> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.retry(PollFlags::OUT, || write(&self.0, bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
