//! The transport to a server that runs as our child.

use std::io;
use std::sync::Arc;

use linewire::{Diagnostic, Launch, Process};

use super::pair::{MessageSink, MessageStream};
use super::stderr;
use super::transport::WireTransport;

/// An rmcp transport that starts a server and talks to it over its stdin and stdout.
///
/// Closing or dropping it closes the server's stdin, and then, after 2 s each, sends SIGTERM and
/// SIGKILL to what is left of its process tree. With the feature `rmcp-3` it is a
/// transport itself, whose closing returns when the tree is gone.
///
/// ```
/// use linewire_tokio::rmcp::ChildProcess;
/// use rmcp::ServiceExt;
///
/// async fn list_tools(server: tokio::process::Command) -> Result<(), Box<dyn std::error::Error>> {
///     let client = ().serve(ChildProcess::new(server)?.client_pair()).await?;
///     for tool in client.list_all_tools().await? {
///         println!("{}", tool.name);
///     }
///     client.cancel().await?;
///     Ok(())
/// }
/// ```
#[derive(Debug)]
pub struct ChildProcess {
    pub(super) transport: WireTransport,
    process: Arc<Process>,
}

struct StopOnDrop(Arc<Process>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.stop();
    }
}

impl ChildProcess {
    /// Starts `command`, which is tokio's or the standard library's, with the defaults of
    /// [`Launch`].
    ///
    /// The server's stderr is passed on to ours, and its tail is [kept](Process::stderr_tail). If
    /// ours is not being read, some is left out, and the server never waits.
    ///
    /// # Errors
    ///
    /// If the server cannot be started. The error names the command.
    pub fn new(command: impl Into<tokio::process::Command>) -> io::Result<Self> {
        let (forward, forwarded) = stderr::forwarder()?;
        let launch = Launch::new(command.into().into_std()).on_stderr(forward);
        let mut child = Self::launch(&launch)?;
        // Our own process may exit right after the server, whose stderr says why it ended.
        child.transport.hold_end_for(forwarded);
        Ok(child)
    }

    /// Starts a server with the environment, stderr settings and shutdown waits of `launch`. Its
    /// connection settings and its restart policy do not apply.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new).
    pub fn launch(launch: &Launch) -> io::Result<Self> {
        let (wire, process) = launch.start_raw()?;
        let process = Arc::new(process);
        let stopped_with_transport = StopOnDrop(process.clone());
        let mut transport = WireTransport::new(wire);
        transport.end_after(async move {
            let owner = stopped_with_transport;
            owner.0.exited().await;
        });
        Ok(Self { transport, process })
    }

    /// Gives the pair that a client of any rmcp from 1.0 takes as its transport. Dropping the
    /// stream stops the server.
    pub fn client_pair<T>(self) -> (MessageSink, MessageStream<T>) {
        self.transport.client_pair()
    }

    /// See [`WireTransport::line_limit`].
    #[must_use]
    pub fn line_limit(self, bytes: usize) -> Self {
        Self {
            transport: self.transport.line_limit(bytes),
            ..self
        }
    }

    /// See [`WireTransport::on_diagnostic`].
    #[must_use]
    pub fn on_diagnostic(self, report: impl FnMut(&Diagnostic) + Send + 'static) -> Self {
        Self {
            transport: self.transport.on_diagnostic(report),
            ..self
        }
    }

    /// The server's process id, while it runs.
    pub fn id(&self) -> Option<u32> {
        self.process.id()
    }

    /// A handle for the exit status and the tail of stderr, which stays useful after rmcp has
    /// taken the transport. Holding it does not keep the server alive.
    pub fn process(&self) -> Arc<Process> {
        self.process.clone()
    }
}
