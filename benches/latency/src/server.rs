//! The servers that are measured. Each call is decoded, and its text is encoded again.

use std::fs::File;
use std::io;
use std::ops::ControlFlow;
use std::os::unix::net::UnixListener;

use linewire::{Config, Connection, EventLoop, Request, Wire};
use serde::{Deserialize, Serialize};

#[derive(Deserialize, Serialize)]
struct Echo<'a> {
    text: &'a str,
}

fn echo(mut request: Request<'_>) {
    match request.decode::<Echo<'_>>() {
        Ok(echo) => request.reply(&echo),
        Err(error) => request.fail(error),
    }
}

/// Serves stdio.
pub fn serve() -> io::Result<()> {
    linewire::serve_stdio(echo)
}

/// Serves stdio and further pipes, all on one loop. The paths name an input and an output in turn.
pub fn serve_pipes(paths: &[String]) -> io::Result<()> {
    let mut event_loop = EventLoop::new()?;
    event_loop.add(Wire::stdio()?, Connection::server(Config::new()), echo);
    for [input, output] in paths.as_chunks().0 {
        let (input, output) = (
            File::open(input)?,
            File::options().write(true).open(output)?,
        );
        let wire = Wire::from_fds(input, output)?;
        event_loop.add(wire, Connection::server(Config::new()), echo);
    }
    event_loop.run()
}

/// Serves stdio and the clients of a Unix socket, all on one loop.
pub fn listen(path: &str) -> io::Result<()> {
    let event_loop = EventLoop::new()?;
    let handle = event_loop.handle();
    let add = move |wire| handle.add(wire, Connection::server(Config::new()), echo);
    add(Wire::stdio()?);
    let accept = move |listener: &mut UnixListener| {
        add(Wire::from_socket(listener.accept()?.0)?);
        Ok(ControlFlow::Continue(()))
    };
    let _listening = event_loop
        .handle()
        .on_readable(UnixListener::bind(path)?, accept)?;
    event_loop.run()
}
