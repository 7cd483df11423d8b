//! A [`Connection`] in a mio loop of your own, with no `EventLoop`.
//!
//! `echo` returns its params, and `later` answers from another thread.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Instant;
use std::{io, thread};

use linewire::{Config, Connection, Request, RpcError, Wire};
use mio::{Events, Poll, Token};

const WAKE: Token = Token(0);
const INPUT: Token = Token(1);
const OUTPUT: Token = Token(2);

fn serve(request: Request<'_>) {
    match request.method() {
        "echo" => {
            let params = request.params();
            request.reply(&params);
        }
        "later" => request.defer(|responder| drop(thread::spawn(|| responder.reply("done")))),
        _ => request.fail(RpcError::method_not_found()),
    }
}

fn main() -> io::Result<()> {
    let (mut reader, mut writer) = Wire::stdio()?.split();
    let mut connection = Connection::server(Config::new());
    let (mut poll, mut events) = (Poll::new()?, Events::with_capacity(16));

    // Other threads wake the loop, and so do streams that have no descriptor, such as a terminal.
    let waker = Waker::from(Arc::new(WakePoll(mio::Waker::new(poll.registry(), WAKE)?)));
    reader.set_waker(waker.clone());
    writer.set_waker(waker.clone());
    connection.set_waker(waker);
    #[cfg(unix)]
    for (fd, token, interest) in [
        (reader.pollable_fd(), INPUT, mio::Interest::READABLE),
        (writer.pollable_fd(), OUTPUT, mio::Interest::WRITABLE),
    ] {
        if let Some(fd) = fd {
            let fd = std::os::fd::AsRawFd::as_raw_fd(&fd);
            poll.registry()
                .register(&mut mio::unix::SourceFd(&fd), token, interest)?;
        }
    }

    loop {
        connection.process(&mut serve, Instant::now());
        if connection.is_closed() {
            return connection.take_error().map_or(Ok(()), Err);
        }
        // mio reports only changes, so the loop may sleep only when both directions would block.
        let wrote = connection.wants_write() && moved(connection.write_to(&mut writer));
        let read = connection.wants_read() && moved(connection.read_from(&mut reader));
        let deadline = (wrote || read).then(Instant::now).or(connection.deadline());
        let timeout = deadline.map(|at| at.saturating_duration_since(Instant::now()));
        match poll.poll(&mut events, timeout) {
            Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
        for event in &events {
            match event.token() {
                // While its output is full a server reads nothing, so it has to be told of these.
                INPUT if event.is_read_closed() => connection.note_hang_up(),
                WAKE if reader.has_hung_up() => connection.note_hang_up(),
                OUTPUT if event.is_write_closed() => {
                    connection.fail_output(&io::ErrorKind::BrokenPipe.into());
                }
                // Your own descriptors go here.
                _ => {}
            }
        }
    }
}

/// The connection has taken note of any other error.
fn moved(outcome: io::Result<usize>) -> bool {
    !outcome.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
}

struct WakePoll(mio::Waker);

impl Wake for WakePoll {
    fn wake(self: Arc<Self>) {
        let _ = self.0.wake();
    }
}
