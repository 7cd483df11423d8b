//! Timers, descriptors and connections that share one loop and its thread.

use std::cell::{Cell, RefCell};
use std::io::{self, Write};
use std::rc::Rc;
use std::time::{Duration, Instant};

use linewire::{
    Config, Connection, Error, EventLoop, Handler, LocalConnection, LoopHandle, Registration,
    Request, Wire,
};
use linewire_tests::message::{ping, summary};
use linewire_tests::server::Lines;
use linewire_tests::{NEVER, PATIENCE};

use crate::fixture;
use crate::support::{Quiet, patient};

const MILLISECOND: Duration = Duration::from_millis(1);

/// A wire for a server, with the client's ends of it.
fn wire() -> (Wire, io::PipeWriter, Lines) {
    let ((input, requests), (replies, output)) = (io::pipe().unwrap(), io::pipe().unwrap());
    #[cfg(unix)]
    let wire = Wire::from_fds(input, output);
    #[cfg(not(unix))]
    let wire = Wire::from_blocking(input, output);
    (wire.unwrap(), requests, Lines::new(replies))
}

fn server() -> Connection {
    Connection::server(Config::new())
}

fn pong(request: Request<'_>) {
    request.reply("pong");
}

fn summaries(lines: Lines) -> Vec<String> {
    lines.map(|line| summary(&line)).collect()
}

#[test]
fn timers_fire_once_and_never_early() {
    let (fired, start) = (RefCell::new(Vec::new()), Instant::now());
    let event_loop = EventLoop::new().unwrap();
    for delay in [0, 5, 20].map(Duration::from_millis) {
        let fired = &fired;
        let callback = move || fired.borrow_mut().push(delay <= start.elapsed());
        let timer = event_loop.handle().after(delay, callback);
        timer.keep_loop_alive().detach();
    }
    for delay in [NEVER, Duration::MAX] {
        let callback = || fired.borrow_mut().push(false);
        event_loop.handle().after(delay, callback).detach();
    }
    event_loop.run().unwrap();
    assert_eq!(fired.take(), [true; 3]);
}

#[test]
fn a_timer_that_is_dropped_never_fires_even_if_it_is_due_in_the_same_turn() {
    let (second, has_fired) = (Cell::new(None), Cell::new(false));
    let event_loop = EventLoop::new().unwrap();
    let handle = event_loop.handle();
    handle.after(Duration::ZERO, || second.set(None)).detach();
    let timer = handle.after(Duration::ZERO, || has_fired.set(true));
    second.set(Some(timer.keep_loop_alive()));
    event_loop.run().unwrap();
    assert!(!has_fired.get());
}

#[test]
fn a_periodic_timer_survives_a_panic_and_can_cancel_itself() {
    let (ticks, timer) = (Cell::new(0), Cell::new(None));
    let event_loop = EventLoop::new().unwrap();
    let every = event_loop
        .handle()
        .every(MILLISECOND, || match ticks.replace(ticks.get() + 1) {
            1 => panic!("as asked"),
            4 => timer.set(None),
            _ => {}
        });
    timer.set(Some(every.keep_loop_alive()));
    event_loop.run().unwrap();
    assert_eq!(ticks.get(), 5);
}

/// After a request it counts down on a timer of its own, and then closes. It is not `Send`.
struct Countdown {
    left: u32,
    handle: LoopHandle<'static>,
    this: LocalConnection<Self>,
    timer: Option<Registration>,
}

impl Handler for Countdown {
    fn request(&mut self, request: Request<'_>) {
        let this = self.this.clone();
        let tick = |it: &mut Self, connection: &mut Connection| {
            connection.peer().notify("left", &[it.left]).unwrap();
            it.left -= 1;
            if it.left == 0 {
                it.timer = None;
                connection.peer().close();
            }
        };
        self.timer = Some(self.handle.every(MILLISECOND, move || _ = this.with(tick)));
        request.reply("started");
    }
}

#[test]
fn a_timer_reaches_the_handlers_state_and_its_connection() {
    let (event_loop, (wire, mut requests, replies)) = (EventLoop::new().unwrap(), wire());
    let handle = event_loop.handle();
    let connection = handle.add_with(wire, server(), |this| Countdown {
        left: 2,
        handle: handle.clone(),
        this,
        timer: None,
    });
    writeln!(requests, "{}", ping(1)).unwrap();
    assert_eq!(connection.with(|it, _| it.left), Some(2));
    event_loop.run().unwrap();
    let expected = [r#"1 -> "started""#, "- left [2]", "- left [1]"];
    assert_eq!(summaries(replies), expected);
    assert!(connection.is_closed() && connection.with(|it, _| it.left).is_none());
}

#[test]
fn a_callback_that_would_wait_for_its_own_loop_gets_an_error() {
    let outcome = Cell::new(None);
    let (mut event_loop, (wire, _requests, _replies)) = (EventLoop::new().unwrap(), wire());
    let peer = event_loop.add(wire, server(), ());
    let outcome = &outcome;
    let callback = move || {
        outcome.set(Some(peer.call::<String>("ping", &())));
        peer.close();
    };
    event_loop.handle().after(MILLISECOND, callback).detach();
    event_loop.run().unwrap();
    assert!(matches!(outcome.take(), Some(Err(Error::WouldDeadlock))));
}

#[test]
fn a_handler_adds_a_connection_while_the_loop_runs() {
    let (first, mut first_requests, _first_replies) = wire();
    let (second, mut second_requests, second_replies) = wire();
    let mut event_loop = EventLoop::new().unwrap();
    let (handle, mut second) = (event_loop.handle(), Some(second));
    event_loop.add(first, server(), move |request: Request<'_>| {
        handle.add(second.take().unwrap(), server(), pong);
        pong(request);
    });
    writeln!(first_requests, "{}", ping(1)).unwrap();
    writeln!(second_requests, "{}", ping(2)).unwrap();
    drop((first_requests, second_requests));
    event_loop.run().unwrap();
    assert_eq!(summaries(second_replies), [r#"2 -> "pong""#]);
}

#[test]
fn closing_the_loop_ends_connections_launched_servers_and_timers() {
    let child = Cell::new(None);
    let (mut event_loop, (wire, _requests, replies)) = (EventLoop::new().unwrap(), wire());
    let (handle, launch) = (event_loop.handle(), patient(fixture::command("server")));
    event_loop.add(wire, server(), pong);
    handle.every(NEVER, || ()).keep_loop_alive().detach();
    let (inner, child) = (handle.clone(), &child);
    let callback = move || {
        child.set(Some(inner.launch(&launch, Quiet).unwrap()));
        inner.close();
    };
    handle.after(MILLISECOND, callback).detach();
    event_loop.run().unwrap();
    assert_eq!(replies.count(), 0);
    assert!(child.take().unwrap().close().status().unwrap().success());
}

#[test]
fn an_outer_loop_takes_one_turn_at_a_time() {
    let (mut event_loop, (wire, mut requests, replies)) = (EventLoop::new().unwrap(), wire());
    let served = Rc::new(Cell::new(0));
    let counter = served.clone();
    event_loop.add(wire, server(), move |request: Request<'_>| {
        counter.set(counter.get() + 1);
        pong(request);
    });
    for timeout in [Duration::ZERO, Duration::ZERO, MILLISECOND] {
        assert!(event_loop.turn(timeout).unwrap());
    }
    writeln!(requests, "{}", ping(1)).unwrap();
    assert_eq!(served.get(), 0);
    while served.get() == 0 {
        assert!(event_loop.turn(Duration::MAX).unwrap());
    }
    drop(requests);
    while event_loop.turn(PATIENCE).unwrap() {}
    assert_eq!(summaries(replies), [r#"1 -> "pong""#]);
    assert!(!event_loop.turn(Duration::MAX).unwrap());
}

#[cfg(unix)]
mod descriptors {
    use std::io::Read;
    use std::ops::ControlFlow::{Break, Continue};
    use std::os::fd::AsRawFd;
    use std::os::unix::net::{UnixListener, UnixStream};
    use std::thread;

    use linewire_tests::server::Lines;
    use mio::unix::SourceFd;
    use mio::{Events, Interest, Poll, Token};

    use super::*;
    use crate::support::Scratch;

    #[test]
    fn a_listener_serves_clients_that_come_one_after_another() {
        let folder = Scratch::new("l");
        let path = folder.0.join("s");
        let (event_loop, listener) = (EventLoop::new().unwrap(), UnixListener::bind(&path));
        let (handle, mut accepted) = (event_loop.handle(), 0);
        let accept = move |listener: &mut UnixListener| {
            handle.add(Wire::from_socket(listener.accept()?.0)?, server(), pong);
            accepted += 1;
            Ok(if accepted < 3 {
                Continue(())
            } else {
                Break(())
            })
        };
        let listening = event_loop.handle().on_readable(listener.unwrap(), accept);
        listening.unwrap().keep_loop_alive().detach();
        let clients = thread::spawn(move || {
            [1, 2, 3].map(|id| {
                let mut socket = UnixStream::connect(&path).unwrap();
                writeln!(socket, "{}", ping(id)).unwrap();
                socket.shutdown(std::net::Shutdown::Write).unwrap();
                summaries(Lines::new(socket))
            })
        });
        event_loop.run().unwrap();
        let expected = [1, 2, 3].map(|id| [format!(r#"{id} -> "pong""#)]);
        assert_eq!(clients.join().unwrap(), expected);
    }

    #[test]
    fn more_than_a_pipe_holds_passes_between_two_callbacks() {
        let sent: Vec<u8> = (0..1_000_000_u32).map(|it| (it % 251) as u8).collect();
        let (mut unsent, mut received) = (&sent[..], Vec::new());
        let (event_loop, (reader, writer)) = (EventLoop::new().unwrap(), io::pipe().unwrap());
        let writing = event_loop.handle().on_writable(writer, |writer| {
            unsent = &unsent[writer.write(unsent)?..];
            Ok(if unsent.is_empty() {
                Break(())
            } else {
                Continue(())
            })
        });
        let reading = event_loop.handle().on_readable(reader, |reader| {
            let mut buffer = [0; 3000];
            let count = reader.read(&mut buffer)?;
            received.extend_from_slice(&buffer[..count]);
            Ok(if count == 0 { Break(()) } else { Continue(()) })
        });
        let _kept = (writing.unwrap(), reading.unwrap().keep_loop_alive());
        event_loop.run().unwrap();
        assert!(received == sent);
    }

    #[test]
    fn a_descriptor_that_is_always_ready_or_fails_holds_up_no_connection() {
        let (mut event_loop, (wire, mut requests, replies)) = (EventLoop::new().unwrap(), wire());
        let file = || std::fs::File::open(std::env::current_exe().unwrap()).unwrap();
        let handle = event_loop.handle();
        let _busy = handle.on_readable(file(), |_| Ok(Continue(()))).unwrap();
        let _failing = handle.on_readable(file(), |_| Err(io::Error::other("as asked")));
        event_loop.add(wire, server(), pong);
        writeln!(requests, "{}", ping(1)).unwrap();
        drop(requests);
        assert_eq!(event_loop.run().unwrap_err().to_string(), "as asked");
        assert_eq!(summaries(replies), [r#"1 -> "pong""#]);
    }

    #[test]
    fn an_outer_poll_is_woken_for_input_timers_and_other_threads() {
        let (mut event_loop, (wire, mut requests, mut lines)) = (EventLoop::new().unwrap(), wire());
        let peer = event_loop.add(wire, server(), pong);
        let (mut poll, mut events) = (Poll::new().unwrap(), Events::with_capacity(1));
        let source = &mut SourceFd(&event_loop.as_raw_fd());
        let registered = poll
            .registry()
            .register(source, Token(0), Interest::READABLE);
        registered.unwrap();
        let on_loop = peer.clone();
        let callback = move || on_loop.notify("timer", &()).unwrap();
        let _timer = event_loop.handle().after(5 * MILLISECOND, callback);
        let client = thread::spawn(move || {
            assert_eq!(summary(&lines.next().unwrap()), "- timer -");
            for id in 0..100 {
                writeln!(requests, "{}", ping(id)).unwrap();
                assert_eq!(
                    summary(&lines.next().unwrap()),
                    format!(r#"{id} -> "pong""#)
                );
                peer.notify("thread", &()).unwrap();
                assert_eq!(summary(&lines.next().unwrap()), "- thread -");
            }
        });
        while event_loop.turn(Duration::ZERO).unwrap() {
            let timeout = event_loop.prepare_to_sleep();
            poll.poll(&mut events, timeout).unwrap();
        }
        client.join().unwrap();
    }
}
