//! An event loop on a thread of its own.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, TryRecvError, channel};
use std::{fmt, io, thread};

use super::driver::Driver;
use super::poller::{Poller, Sleep};
use super::scheduler::EventLoop;
use super::task::Task;
use super::wakeups::{LOOP, Wakeups};
use crate::handle::OnLoop;
use crate::{Connection, Handler, Peer, Wire};

type SendTask = Box<dyn Task + Send>;

/// An [`EventLoop`] in the background, to which any thread can add connections and servers.
///
/// The thread ends when this handle and its clones are dropped and all that was added has ended.
///
/// ```
/// use linewire::{Config, Connection, LoopThread, Request, Wire};
///
/// let (server_in, client_out) = std::io::pipe()?;
/// let (client_in, server_out) = std::io::pipe()?;
///
/// let thread = LoopThread::new()?;
/// let wire = Wire::from_blocking(server_in, server_out)?;
/// thread.add(wire, Connection::server(Config::new()), |request: Request<'_>| request.reply("pong"));
/// let wire = Wire::from_blocking(client_in, client_out)?;
/// let peer = thread.add(wire, Connection::client(Config::new()), ());
///
/// assert_eq!(peer.call::<String>("ping", &())?, "pong");
/// peer.close();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct LoopThread {
    // Fields drop in this order, so the thread wakes to find the channel closed.
    tasks: Sender<SendTask>,
    wakeups: WakeOnDrop,
}

#[derive(Clone)]
struct WakeOnDrop(Arc<Wakeups>);

impl Drop for WakeOnDrop {
    fn drop(&mut self) {
        self.0.send(LOOP);
    }
}

impl LoopThread {
    /// Starts the thread.
    pub fn new() -> io::Result<Self> {
        let poller = Poller::new()?;
        let (tasks, added) = channel();
        let handle = Self {
            tasks,
            wakeups: WakeOnDrop(poller.wakeups.clone()),
        };
        let builder = thread::Builder::new().name("linewire".into());
        builder.spawn(move || run(EventLoop::with_poller(poller), &added))?;
        Ok(handle)
    }

    /// Adds a connection, and returns the handle for sending on it.
    pub fn add(
        &self,
        wire: Wire,
        connection: Connection,
        handler: impl Handler + Send + 'static,
    ) -> Peer {
        let peer = connection.peer().clone();
        peer.mailbox.forget_driver();
        self.insert(Box::new(Driver::new(wire, connection, handler)));
        peer
    }

    /// If the thread has failed, the task is dropped, which ends its calls and its process.
    pub(crate) fn insert(&self, task: SendTask) {
        let _ = self.tasks.send(task);
        self.wakeups.0.send(LOOP);
    }
}

fn run(mut event_loop: EventLoop<'static>, added: &Receiver<SendTask>) {
    let _on_loop = OnLoop::enter();
    loop {
        match added.try_recv() {
            Ok(task) => event_loop.insert(task),
            Err(TryRecvError::Disconnected) if !event_loop.is_alive() => return,
            Err(_) => {
                if let Err(error) = event_loop.sleep_and_drive(Sleep::Forever) {
                    return crate::log::write(&format_args!("the event loop failed: {error}"));
                }
            }
        }
    }
}

impl fmt::Debug for LoopThread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LoopThread").finish_non_exhaustive()
    }
}
