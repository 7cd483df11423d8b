//! Finds a way to use each kind of descriptor without blocking.
//!
//! `O_NONBLOCK` belongs to the open file, which other processes may share. Linux has ways around
//! that. Elsewhere the flag is set on stdin and stdout while we use them, since hosts make
//! these streams for one child alone. If one of them is also stderr, both take a thread.
//!
//! | Kind | Private | Stdio on Linux | Stdio elsewhere |
//! |---|---|---|---|
//! | Socket | `O_NONBLOCK` | `MSG_DONTWAIT` | `O_NONBLOCK`, since macOS ignores `MSG_DONTWAIT` in a send |
//! | Anonymous pipe | `O_NONBLOCK` | Opened again through `/proc` | `O_NONBLOCK` |
//! | Named pipe | `O_NONBLOCK`; macOS: a thread, since kqueue misses its hang-up | A thread, since opening it again loses its hang-up | A thread |
//! | Regular file | Always ready | Always ready | Always ready |
//! | Terminal or other device | A thread | A thread | A thread |

use std::collections::VecDeque;
use std::io::{self, IoSlice, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, fstat};
use rustix::io::{Errno, ioctl_fionbio, read, write, writev};
use rustix::net::sockopt::set_socket_send_buffer_size;
use rustix::net::{RecvFlags, SendFlags, Shutdown, recv, send, sendmsg, shutdown};
use rustix::param::page_size;

use super::nonblocking::Nonblocking;
use crate::sys::bridge;
use crate::sys::end::{End, WireReader, WireWriter};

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
struct Direct {
    fd: OwnedFd,
    kind: Kind,
    /// What a read from a pipe took beyond the caller's buffer.
    surplus: VecDeque<u8>,
    was_read_short: bool,
    #[cfg(target_os = "linux")]
    width: super::width::Width,
    /// It is shared by the two directions if they are one socket.
    flag: Option<Arc<Nonblocking>>,
}

impl Direct {
    fn new(fd: OwnedFd, kind: Kind) -> Self {
        Self {
            fd,
            kind,
            surplus: VecDeque::new(),
            was_read_short: false,
            #[cfg(target_os = "linux")]
            width: Default::default(),
            flag: None,
        }
    }

    /// A pipe in packet mode drops the part of a packet, up to a page, that a read has no room for.
    #[cold]
    fn read_by_page(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.surplus.is_empty() && !buffer.is_empty() {
            let mut page = Vec::from(std::mem::take(&mut self.surplus));
            page.reserve(page_size());
            let outcome = read(&self.fd, spare_capacity(&mut page));
            self.surplus = page.into();
            outcome?;
        }
        self.surplus.read(buffer)
    }
}

/// Asking the C library takes 40 instructions, and no page is larger than the usual ring.
#[inline]
fn is_under_a_page(buffer: &[u8]) -> bool {
    buffer.len() < 64 * 1024 && buffer.len() < page_size()
}

/// What needs a thread is the `Err`.
type Choice = Result<Direct, OwnedFd>;

pub(crate) fn private_reader(fd: OwnedFd) -> io::Result<WireReader> {
    reader(private(fd, Kind::Socket)?)
}

pub(crate) fn private_writer(fd: OwnedFd) -> io::Result<WireWriter> {
    writer(private(fd, Kind::SocketOutput)?)
}

/// Our end of a stream that was made for a child.
fn child_end(fd: OwnedFd, is_socket: bool) -> io::Result<Box<Direct>> {
    ioctl_fionbio(&fd, true)?;
    let kind = if is_socket { Kind::Socket } else { Kind::Pipe };
    Ok(Box::new(Direct::new(fd, kind)))
}

pub(super) fn child_reader(fd: OwnedFd, is_socket: bool) -> io::Result<WireReader> {
    Ok(WireReader(child_end(fd, is_socket)?))
}

pub(super) fn child_writer(fd: OwnedFd, is_socket: bool) -> io::Result<WireWriter> {
    Ok(WireWriter(child_end(fd, is_socket)?))
}

type Ends = (WireReader, WireWriter);

/// Ends for stdin and stdout that change no flag, by means that only Linux has.
pub(super) fn shared_ends(input: OwnedFd, output: OwnedFd) -> io::Result<Ends> {
    Ok((
        reader(shared(input, false)?)?,
        writer(shared(output, true)?)?,
    ))
}

/// Ends that change no flag, at the price of a thread each.
pub(super) fn bridged_ends(input: OwnedFd, output: OwnedFd) -> io::Result<Ends> {
    Ok((reader(Err(input))?, writer(Err(output))?))
}

/// Ends that set `O_NONBLOCK` for as long as they live.
pub(super) fn flagged_ends(input: OwnedFd, output: OwnedFd) -> io::Result<Ends> {
    let is_one_file = is_same_file(input.as_fd(), output.as_fd());
    let (mut input, output) = (flagged(input)?, flagged(output)?);
    let output = output.map(|mut output| {
        if is_one_file
            && let Ok(input) = &mut input
            && output.kind == Kind::Socket
        {
            // The input set the flag, which has to stay until both directions are done.
            output.flag = input.flag.clone();
        }
        output
    });
    Ok((reader(input)?, writer(output)?))
}

pub(super) fn is_same_file(one: BorrowedFd<'_>, other: BorrowedFd<'_>) -> bool {
    let identity = |fd| fstat(fd).ok().map(|stat| (stat.st_dev, stat.st_ino));
    identity(one).is_some_and(|one| identity(other) == Some(one))
}

fn flagged(fd: OwnedFd) -> io::Result<Choice> {
    let kind = match file_type(&fd)? {
        FileType::RegularFile => return Ok(Ok(Direct::new(fd, Kind::File))),
        FileType::Socket => Kind::Socket,
        FileType::Fifo if is_anonymous(&fd) => Kind::Pipe,
        _ => return Ok(Err(fd)),
    };
    let flag = Nonblocking::set(&fd)?;
    let mut direct = Direct::new(fd, kind);
    direct.flag = Some(Arc::new(flag));
    Ok(Ok(direct))
}

#[cfg(target_os = "linux")]
fn is_anonymous(pipe: &OwnedFd) -> bool {
    const PIPEFS_MAGIC: u32 = 0x5049_5045;
    rustix::fs::fstatfs(pipe).is_ok_and(|fs| fs.f_type == PIPEFS_MAGIC as rustix::fs::FsWord)
}

/// On macOS an anonymous pipe is on no device.
#[cfg(not(target_os = "linux"))]
fn is_anonymous(pipe: &OwnedFd) -> bool {
    fstat(pipe).is_ok_and(|stat| stat.st_dev == 0)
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
        FileType::Fifo if cfg!(target_vendor = "apple") && !is_anonymous(&fd) => {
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
        FileType::Socket => Ok(Direct::new(fd, Kind::Socket)),
        FileType::Fifo => reopen(&fd, writing)
            .map(|fd| Direct::new(fd, Kind::Pipe))
            .ok_or(fd),
        _ => Err(fd),
    })
}

/// A non-blocking open file of our own on the same anonymous pipe.
#[cfg(target_os = "linux")]
fn reopen(fd: &OwnedFd, writing: bool) -> Option<OwnedFd> {
    use rustix::fs::{Mode, OFlags, fcntl_getfl, open};
    use std::os::fd::AsRawFd;

    let access = if writing {
        OFlags::WRONLY
    } else {
        OFlags::RDONLY
    };
    // `/proc` would also open the pipe's other end, for a descriptor that points the wrong way.
    if !is_anonymous(fd) || fcntl_getfl(fd).ok()? & OFlags::ACCMODE != access {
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

    fn may_block(&self) -> bool {
        self.kind == Kind::Pipe && self.flag.as_ref().is_none_or(|flag| flag.was_set_by_us())
    }

    fn was_read_short(&self) -> bool {
        self.was_read_short
    }

    #[cfg(target_os = "linux")]
    fn widen(&mut self, bytes: usize) {
        if self.kind == Kind::Pipe {
            self.width.widen(&self.fd, bytes);
        }
    }

    fn limit_buffer(&mut self, bytes: usize) {
        match self.kind {
            Kind::Socket | Kind::SocketOutput => _ = set_socket_send_buffer_size(&self.fd, bytes),
            #[cfg(target_os = "linux")]
            Kind::Pipe => self.width.fix(&self.fd, bytes),
            _ => {}
        }
    }

    #[cfg(target_os = "linux")]
    fn restore_width(&mut self) -> bool {
        self.width.restore(&self.fd)
    }
}

impl Read for Direct {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.was_read_short = false;
        let count = match self.kind {
            Kind::File => return Ok(read(&self.fd, buffer)?),
            Kind::Pipe if is_under_a_page(buffer) || !self.surplus.is_empty() => {
                return self.read_by_page(buffer);
            }
            Kind::Pipe => read(&self.fd, &mut *buffer)?,
            _ => recv(&self.fd, &mut *buffer, RecvFlags::DONTWAIT)?.0,
        };
        self.was_read_short = count < buffer.len();
        Ok(count)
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
        self.restore_width();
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
