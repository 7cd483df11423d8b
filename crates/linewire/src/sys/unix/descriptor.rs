//! Finds a way to use each kind of descriptor without blocking.
//!
//! `O_NONBLOCK` belongs to the open file, which other processes may share, so it is set only on
//! descriptors that are private to us.
//!
//! | Kind | Private | Shared |
//! |---|---|---|
//! | Socket | `O_NONBLOCK` | `MSG_DONTWAIT`; but only Linux is sure to honour it in sends, so else those take a thread |
//! | Anonymous pipe | `O_NONBLOCK` | Linux: opened again through `/proc`; else a thread |
//! | Named pipe | `O_NONBLOCK`; macOS: a thread, since kqueue misses its hang-up | A thread, since opening it again loses its hang-up |
//! | Regular file | Always ready | Always ready |
//! | Terminal or other device | A thread | A thread |

use std::collections::VecDeque;
use std::io::{self, IoSlice, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::thread;
use std::time::Duration;

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, fstat};
use rustix::io::{Errno, ioctl_fionbio, read, write, writev};
use rustix::net::{RecvFlags, SendFlags, Shutdown, recv, send, sendmsg, shutdown};
use rustix::param::page_size;

use crate::wire::{End, bridge};
use crate::{WireReader, WireWriter};

#[cfg(not(target_vendor = "apple"))]
const SEND: SendFlags = SendFlags::DONTWAIT.union(SendFlags::NOSIGNAL);
#[cfg(target_vendor = "apple")]
const SEND: SendFlags = SendFlags::DONTWAIT;

/// How often a device that cannot be polled is tried.
const TRY_AGAIN: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Pipe,
    Socket,
    /// A private socket's output, which another descriptor keeps open for input.
    SocketOutput,
    File,
}

/// A descriptor on which no call blocks.
pub(super) struct Direct {
    fd: OwnedFd,
    kind: Kind,
    /// What a read from a pipe took beyond the caller's buffer.
    surplus: VecDeque<u8>,
    #[cfg(target_os = "linux")]
    widened: bool,
}

impl Direct {
    fn new(fd: OwnedFd, kind: Kind) -> Self {
        Self {
            fd,
            kind,
            surplus: VecDeque::new(),
            #[cfg(target_os = "linux")]
            widened: false,
        }
    }

    /// A pipe in packet mode drops the part of a packet, up to a page, that a read has no room for.
    #[cold]
    fn read_by_page(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.surplus.is_empty() && !buffer.is_empty() {
            let mut page = Vec::with_capacity(page_size());
            read(&self.fd, spare_capacity(&mut page))?;
            self.surplus = page.into();
        }
        self.surplus.read(buffer)
    }
}

/// What needs a thread is the `Err`.
type Choice = Result<Direct, OwnedFd>;

pub(crate) fn private_reader(fd: OwnedFd) -> io::Result<WireReader> {
    reader(private(fd, Kind::Socket)?)
}

pub(crate) fn private_writer(fd: OwnedFd) -> io::Result<WireWriter> {
    writer(private(fd, Kind::SocketOutput)?)
}

/// Our end of a pipe that was made for a child.
pub(super) fn child_pipe(fd: OwnedFd) -> io::Result<Box<Direct>> {
    ioctl_fionbio(&fd, true)?;
    Ok(Box::new(Direct::new(fd, Kind::Pipe)))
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
        Err(fd) => bridge::reader(Blocking(fd), Blocking::has_hung_up),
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
        // There an anonymous pipe is on no device.
        FileType::Fifo if cfg!(target_vendor = "apple") && fstat(&fd)?.st_dev != 0 => {
            return Ok(Err(fd));
        }
        FileType::Fifo => Kind::Pipe,
        FileType::Socket => socket,
        _ => return shared(fd, false),
    };
    ioctl_fionbio(&fd, true)?;
    Ok(Ok(Direct::new(fd, kind)))
}

fn shared(fd: OwnedFd, writing: bool) -> io::Result<Choice> {
    Ok(match file_type(&fd)? {
        FileType::RegularFile => Ok(Direct::new(fd, Kind::File)),
        FileType::Socket if !writing || cfg!(target_os = "linux") => {
            Ok(Direct::new(fd, Kind::Socket))
        }
        FileType::Fifo => reopen(&fd, writing)
            .map(|fd| Direct::new(fd, Kind::Pipe))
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
    fn set_width(&mut self, bytes: usize) {
        use rustix::pipe::{fcntl_getpipe_size, fcntl_setpipe_size};

        if self.kind == Kind::Pipe
            && fcntl_getpipe_size(&self.fd).is_ok_and(|size| size < bytes || self.widened)
        {
            // Growing is refused once the user's pipes hold their quota, and shrinking while the
            // pipe holds more. Neither loses a byte.
            self.widened |= fcntl_setpipe_size(&self.fd, bytes).is_ok();
        }
    }
}

impl Read for Direct {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(match self.kind {
            Kind::Pipe if buffer.len() < page_size() || !self.surplus.is_empty() => {
                self.read_by_page(buffer)?
            }
            Kind::Pipe | Kind::File => read(&self.fd, buffer)?,
            _ => recv(&self.fd, buffer, RecvFlags::DONTWAIT)?.0,
        })
    }
}

impl Write for Direct {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(match self.kind {
            Kind::Pipe | Kind::File => write(&self.fd, bytes)?,
            _ => send(&self.fd, bytes, SEND).map_err(as_hang_up)?,
        })
    }

    fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        Ok(match self.kind {
            Kind::Pipe | Kind::File => writev(&self.fd, slices)?,
            _ => sendmsg(&self.fd, slices, &mut Default::default(), SEND).map_err(as_hang_up)?,
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// macOS has two more ways to say that the peer is closing a socket that we write to.
fn as_hang_up(error: Errno) -> Errno {
    match error {
        Errno::NOTCONN | Errno::PROTOTYPE if cfg!(target_vendor = "apple") => Errno::PIPE,
        _ => error,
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
                Err(Errno::AGAIN) => self.wait(ready)?,
                outcome => return Ok(outcome?),
            }
        }
    }

    fn has_hung_up(&self) -> bool {
        let mut polled = [PollFd::new(&self.0, PollFlags::IN)];
        poll(&mut polled, Some(&Timespec::default())).is_ok()
            && polled[0].revents().contains(PollFlags::HUP)
    }

    fn wait(&self, ready: PollFlags) -> io::Result<()> {
        let mut polled = [PollFd::new(&self.0, ready)];
        poll(&mut polled, None)?;
        // macOS cannot poll some devices, `/dev/tty` among them, and says so at once.
        if polled[0].revents().contains(PollFlags::NVAL) {
            thread::sleep(TRY_AGAIN);
        }
        Ok(())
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
        self.retry(PollFlags::OUT, || write(&self.0, bytes).map_err(as_hang_up))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
