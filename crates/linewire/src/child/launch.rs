//! The recipe for starting a server.

use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, io};

use super::process::Status;
use super::run::Run;
use super::supervisor::{Minder, Supervisor};
use crate::diagnostic::Escaped;
use crate::sync::unpoisoned;
use crate::sys::{ProcessTree, Spawned};
use crate::{Child, Config, Connection, Handler, LoopThread, Process, Restart, Wire};

pub(super) type OnStderr = Arc<Mutex<dyn FnMut(&[u8]) + Send>>;

/// The recipe for starting a server, and for stopping it. It can be used many times.
///
/// The server gets the [`Command`]'s arguments, folder and environment, pipes for stdin and
/// stdout, and a process group of its own (on Windows, a job object).
///
/// **Ctrl-C** in a terminal therefore reaches only your process. If that dies of it, the server
/// sees the end of its input, at which a sound one exits. To stop the others too, catch the
/// signal and [close](Child::close) them. For the same reason a server cannot prompt on that
/// terminal. On Unix, a descendant that leaves the group, as a daemon does, is not stopped.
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
pub struct Launch {
    command: Arc<Mutex<Command>>,
    pub(super) config: Config,
    inherit_stderr: bool,
    pub(super) on_stderr: Option<OnStderr>,
    pub(super) tail_limit: usize,
    pub(super) restart: Option<Restart>,
    pub(super) exit_wait: Duration,
    pub(super) terminate_wait: Duration,
}

impl Launch {
    /// A recipe with the defaults. What `command` says of stdin, stdout and stderr is replaced.
    pub fn new(command: Command) -> Self {
        Self {
            command: Arc::new(Mutex::new(command)),
            config: Config::new(),
            inherit_stderr: false,
            on_stderr: None,
            tail_limit: 8 * 1024,
            restart: None,
            exit_wait: Duration::from_secs(2),
            terminate_wait: Duration::from_secs(2),
        }
    }

    /// The settings of the connection.
    pub fn config(self, config: Config) -> Self {
        Self { config, ..self }
    }

    /// Lets the server write to our stderr. There is then no tail and no callback.
    pub fn inherit_stderr(self) -> Self {
        Self {
            inherit_stderr: true,
            ..self
        }
    }

    /// Takes the server's stderr as it comes, in pieces that need not be lines. The callback runs
    /// on the loop and must not block. By default stderr is drained, and only its tail is kept.
    pub fn on_stderr(self, callback: impl FnMut(&[u8]) + Send + 'static) -> Self {
        Self {
            on_stderr: Some(Arc::new(Mutex::new(callback))),
            inherit_stderr: false,
            ..self
        }
    }

    /// How many of the last bytes of stderr are kept for [`Exit`](crate::Exit). Default: 8 KiB.
    pub fn stderr_tail_limit(self, tail_limit: usize) -> Self {
        Self { tail_limit, ..self }
    }

    /// When a server that has died is started again. Default: never.
    pub fn restart(self, policy: impl Into<Option<Restart>>) -> Self {
        Self {
            restart: policy.into(),
            ..self
        }
    }

    /// How long a shutdown waits between closing stdin and SIGTERM, and between SIGTERM and
    /// SIGKILL. Default: 2 s each.
    pub fn shutdown_waits(self, exit_wait: Duration, terminate_wait: Duration) -> Self {
        Self {
            exit_wait,
            terminate_wait,
            ..self
        }
    }

    /// Starts the server, with a loop thread of its own that ends with it. To share one, use
    /// [`LoopThread::launch`] or [`EventLoop::launch`](crate::EventLoop::launch).
    pub fn start(&self, handler: impl Handler + Send + 'static) -> io::Result<Child> {
        LoopThread::new()?.launch(self, handler)
    }

    /// Starts the server, and leaves its stdin and stdout to you. A thread drains its stderr and
    /// shuts it down; it is not restarted. Drop the wire's writer when you stop the process.
    pub fn start_raw(&self) -> io::Result<(Wire, Process)> {
        let thread = LoopThread::new()?;
        let status = Arc::<Status>::default();
        let (wire, run) = self.start_run(&status)?;
        thread.insert(Box::new(Minder::new(run, status.clone())));
        Ok((wire, Process::new(status)))
    }

    pub(crate) fn spawn<H: Handler>(&self, handler: H) -> io::Result<(Child, Supervisor<H>)> {
        let status = Arc::<Status>::default();
        let (wire, run) = self.start_run(&status)?;
        let connection = Connection::supervised(self.config.clone());
        let child = Child::new(connection.peer().clone(), Process::new(status.clone()));
        Ok((
            child,
            Supervisor::new(self.clone(), run, status, wire, connection, handler),
        ))
    }

    pub(super) fn start_run(&self, status: &Arc<Status>) -> io::Result<(Wire, Run)> {
        let mut command = unpoisoned(self.command.lock());
        let stderr = if self.inherit_stderr {
            Stdio::inherit()
        } else {
            Stdio::piped()
        };
        let Spawned { tree, wire, stderr } =
            ProcessTree::spawn(&mut command, stderr).map_err(|error| explain(&command, &error))?;
        Ok((wire, Run::new(tree, stderr, self, status.clone())))
    }
}

/// The OS says "not found" alike for the program and for the folder, and names neither.
fn explain(command: &Command, error: &io::Error) -> io::Error {
    let program = Escaped(command.get_program().as_encoded_bytes());
    let message = match command.get_current_dir() {
        Some(folder) => {
            let folder = Escaped(folder.as_os_str().as_encoded_bytes());
            format!("cannot start `{program}` in `{folder}`: {error}")
        }
        None => format!("cannot start `{program}`: {error}"),
    };
    io::Error::new(error.kind(), message)
}

/// It leaves out the command, whose environment often holds secrets.
impl fmt::Debug for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Launch")
            .field("restart", &self.restart)
            .finish_non_exhaustive()
    }
}
