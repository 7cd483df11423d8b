//! The transport to a server that runs as our child.

use std::future::poll_fn;
use std::io::{self, Write};
use std::sync::{Arc, mpsc};
use std::thread;

use linewire::{Diagnostic, Launch, Process};
use rmcp::RoleClient;
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::sync::SetOnce;
use tokio::time::{Instant, sleep, timeout_at};

use super::{LAST_WORDS, WireTransport};

/// How many reads of the child's stderr may wait for ours.
const FORWARD_QUEUE: usize = 256;

/// An rmcp transport that starts a server and talks to it over its stdin and stdout.
///
/// Closing or dropping it closes the server's stdin, and then, after 2 s each, sends SIGTERM and
/// SIGKILL to what is left of its process tree. Closing returns when the tree is gone.
///
/// ```
/// use linewire_tokio::rmcp::ChildProcess;
/// use rmcp::ServiceExt;
///
/// async fn list_tools(server: tokio::process::Command) -> Result<(), Box<dyn std::error::Error>> {
///     let client = ().serve(ChildProcess::new(server)?).await?;
///     for tool in client.list_all_tools().await? {
///         println!("{}", tool.name);
///     }
///     client.cancel().await?;
///     Ok(())
/// }
/// ```
#[derive(Debug)]
pub struct ChildProcess {
    transport: WireTransport,
    process: StopOnDrop,
    /// Set when all of the child's stderr has been passed on to ours.
    forwarded: Option<Arc<SetOnce<()>>>,
    ended_at: Option<Instant>,
}

#[derive(Debug)]
struct StopOnDrop(Arc<Process>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.stop();
    }
}

impl ChildProcess {
    /// Starts `command`, which is tokio's or the standard library's.
    ///
    /// The server's stderr is passed on to ours, and its tail is [kept](Process::stderr_tail). If
    /// ours is not being read, some is left out, and the server never waits.
    ///
    /// # Errors
    ///
    /// If the server cannot be started. The error names the command.
    pub fn new(command: impl Into<tokio::process::Command>) -> io::Result<Self> {
        let (sender, pieces) = mpsc::sync_channel::<Vec<u8>>(FORWARD_QUEUE);
        let forwarded = Arc::new(SetOnce::new());
        let done = forwarded.clone();
        thread::Builder::new()
            .name("linewire-stderr".into())
            .spawn(move || {
                let _ = pieces
                    .iter()
                    .try_for_each(|piece| io::stderr().write_all(&piece));
                let _ = done.set(());
            })?;
        let launch = Launch::new(command.into().into_std()).on_stderr(move |piece| {
            let _ = sender.try_send(piece.to_vec());
        });
        Ok(Self {
            forwarded: Some(forwarded),
            ..Self::launch(&launch)?
        })
    }

    /// Starts a server with the stderr settings and shutdown waits of `launch`. Its connection
    /// settings and its restart policy do not apply.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new).
    pub fn launch(launch: &Launch) -> io::Result<Self> {
        let (wire, process) = launch.start_raw()?;
        let process = StopOnDrop(Arc::new(process));
        Ok(Self {
            transport: WireTransport::new(wire),
            process,
            forwarded: None,
            ended_at: None,
        })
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
        self.process.0.id()
    }

    /// A handle for the exit status and the tail of stderr, which stays useful after rmcp has
    /// taken the transport. Holding it does not keep the server alive.
    pub fn process(&self) -> Arc<Process> {
        self.process.0.clone()
    }

    /// Gives the reason why a server ended a moment to reach our stderr, since our own process
    /// may well exit next.
    async fn last_words(&mut self) {
        if let Some(forwarded) = &self.forwarded {
            let deadline = *self.ended_at.get_or_insert_with(Instant::now) + LAST_WORDS;
            let _ = timeout_at(deadline, forwarded.wait()).await;
        }
    }
}

impl Transport<RoleClient> for ChildProcess {
    type Error = io::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleClient>,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        Transport::<RoleClient>::send(&mut self.transport, message)
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleClient>> {
        loop {
            // A descendant that left the process group can hold stdout open for ever.
            let silent_after_exit = async {
                self.process.0.exited().await;
                sleep(LAST_WORDS).await;
            };
            tokio::select! {
                biased;
                message = poll_fn(|cx| self.transport.poll_receive::<RoleClient>(cx)) => {
                    if message.is_none() {
                        self.last_words().await;
                    }
                    return message;
                }
                () = silent_after_exit => self.transport.end_input(),
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        // A server that does not read its last lines is stopped all the same.
        drop(self.transport.close_output());
        self.process.0.stop();
        // A server that is stuck writing could not see that its input has ended.
        let discard = async {
            while poll_fn(|cx| self.transport.poll_receive::<RoleClient>(cx))
                .await
                .is_some()
            {}
            std::future::pending().await
        };
        tokio::select! {
            _ = self.process.0.gone() => {}
            () = discard => {}
        }
        self.last_words().await;
        Ok(())
    }
}
