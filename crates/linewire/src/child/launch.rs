//! The recipe for starting a server.

use std::process::Command;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;
use std::{fmt, io};

use super::handles::{Child, Process};
use super::recipe::Recipe;
use super::restart::Restart;
use super::run::Run;
use super::status::Status;
use super::supervisor::{RawSupervisor, Supervisor};
use crate::event_loop::driver::Driver;
use crate::sync::unpoisoned;
use crate::{Config, Connection, EventLoop, Handler, LoopHandle, LoopThread, Wire};

/// The recipe for starting a server, and for stopping it. It can be used many times.
///
/// The server gets the [`Command`]'s arguments and folder, and pipes for its three streams. Of your
/// environment it gets only what the official MCP SDKs pass on, such as `PATH` and `HOME`, so your
/// secrets stay with you. Give it others with [`Command::env`], or see
/// [`inherit_env`](Self::inherit_env).
///
/// It runs in a session of its own (on Windows, a job object), so **Ctrl-C** in a terminal reaches
/// only your process. If that dies of it, the server sees the end of its input, at which a sound
/// one exits. To stop the others too, catch the signal and [close](Child::close) them. A server
/// that tries to prompt on `/dev/tty` gets an error at once. On Unix, a descendant that leaves the
/// process group, as a daemon does, is not stopped.
///
/// ```
/// # #[cfg(unix)] {
/// use linewire::Launch;
/// use std::process::Command;
///
/// let mut command = Command::new("sh");
/// command.args(["-c", r#"read request; echo '{"jsonrpc":"2.0","id":1,"result":5}'"#]);
///
/// let child = Launch::new(command).start(())?;
/// assert_eq!(child.peer().call::<i32>("add", &[2, 3])?, 5);
/// assert!(child.close().status().unwrap().success());
/// # }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Launch(Recipe);

impl Launch {
    /// A recipe with the defaults. What `command` says of stdin, stdout and stderr is replaced.
    pub fn new(command: Command) -> Self {
        Self(Recipe::new(command))
    }

    /// The settings of the connection.
    pub fn config(mut self, config: Config) -> Self {
        self.0.config = config;
        self
    }

    /// Gives the server what a shell would: your whole environment and, on Unix, every descriptor
    /// that is not marked close-on-exec. `env_remove` and `env_clear` on the command still hold.
    pub fn inherit_env(mut self) -> Self {
        self.0.options.inherit_env = true;
        self
    }

    /// Makes the server's stdin and stdout sockets, as a Node.js host does, in place of pipes. On
    /// Windows the start then fails with `Unsupported`.
    pub fn sockets(mut self, sockets: bool) -> Self {
        self.0.options.sockets = sockets;
        self
    }

    /// Lets the server write to our stderr. There is then no tail and no callback.
    pub fn inherit_stderr(mut self) -> Self {
        self.0.options.inherit_stderr = true;
        self
    }

    /// Takes the server's stderr as it comes, in pieces that need not be lines. The callback runs
    /// on the loop and must not block. By default stderr is drained, and only its tail is kept.
    pub fn on_stderr(mut self, callback: impl FnMut(&[u8]) + Send + 'static) -> Self {
        self.0.on_stderr = Some(Arc::new(Mutex::new(callback)));
        self.0.options.inherit_stderr = false;
        self
    }

    /// How many of the last bytes of stderr are kept for [`Exit`](crate::Exit). Default: 8 KiB.
    pub fn stderr_tail_limit(mut self, tail_limit: usize) -> Self {
        self.0.tail_limit = tail_limit;
        self
    }

    /// When a server that has died is started again. Default: never.
    pub fn restart(mut self, policy: impl Into<Option<Restart>>) -> Self {
        self.0.restart = policy.into();
        self
    }

    /// How long a shutdown waits between closing stdin and SIGTERM, and between SIGTERM and
    /// SIGKILL. Default: 2 s each.
    pub fn shutdown_waits(mut self, exit_wait: Duration, terminate_wait: Duration) -> Self {
        (self.0.exit_wait, self.0.terminate_wait) = (exit_wait, terminate_wait);
        self
    }

    /// Starts the server, with a loop thread of its own that ends with it. To share one, use
    /// [`LoopThread::launch`] or [`EventLoop::launch`].
    pub fn start(&self, handler: impl Handler + Send + 'static) -> io::Result<Child> {
        let thread = LoopThread::new().map_err(|error| self.0.explain(&error))?;
        thread.launch(self, handler)
    }

    /// Starts the server, and leaves its stdin and stdout to you. It is not restarted. Drop the
    /// wire's writer when you stop the process.
    ///
    /// One thread drains the stderr of all servers that were started this way, and shuts them down.
    #[doc(hidden)]
    pub fn start_raw(&self) -> io::Result<(Wire, Process)> {
        let thread = shared_thread().map_err(|error| self.0.explain(&error))?;
        let status = Arc::<Status>::default();
        let (wire, run) = Run::new(self.0.spawn()?, &self.0, &status);
        thread.insert(Box::new(RawSupervisor::new(
            run,
            status.clone(),
            thread.clone(),
        )));
        Ok((wire, Process::new(status)))
    }

    fn supervise<H: Handler>(&self, handler: H) -> io::Result<(Child, Supervisor<H>)> {
        let status = Arc::<Status>::default();
        let (wire, run) = Run::new(self.0.spawn()?, &self.0, &status);
        let connection = Connection::supervised(self.0.config.clone());
        let child = Child::new(connection.peer().clone(), Process::new(status.clone()));
        let driver = Driver::new(wire, connection, handler);
        Ok((child, Supervisor::new(self.0.clone(), run, status, driver)))
    }
}

/// The loop of the raw servers. It ends with the last of them.
fn shared_thread() -> io::Result<Arc<LoopThread>> {
    static SHARED: Mutex<Weak<LoopThread>> = Mutex::new(Weak::new());
    let mut shared = unpoisoned(SHARED.lock());
    if let Some(thread) = shared.upgrade() {
        return Ok(thread);
    }
    let thread = Arc::new(LoopThread::new()?);
    *shared = Arc::downgrade(&thread);
    Ok(thread)
}

impl<'h> EventLoop<'h> {
    /// Starts a server, and adds its connection. Its calls move only while the loop runs.
    pub fn launch(&mut self, launch: &Launch, handler: impl Handler + 'h) -> io::Result<Child> {
        self.handle().launch(launch, handler)
    }
}

impl<'h> LoopHandle<'h> {
    /// Starts a server, and adds its connection. The loop waits while the process is created.
    pub fn launch(&self, launch: &Launch, handler: impl Handler + 'h) -> io::Result<Child> {
        let (child, supervisor) = launch.supervise(handler)?;
        self.insert(Box::new(supervisor));
        Ok(child)
    }
}

impl LoopThread {
    /// Starts a server, and adds its connection.
    pub fn launch(
        &self,
        launch: &Launch,
        handler: impl Handler + Send + 'static,
    ) -> io::Result<Child> {
        let (child, supervisor) = launch.supervise(handler)?;
        child.peer().mailbox.forget_driver();
        self.insert(Box::new(supervisor));
        Ok(child)
    }
}

/// It leaves out the command, whose environment often holds secrets.
impl fmt::Debug for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Launch")
            .field("restart", &self.0.restart)
            .finish_non_exhaustive()
    }
}
