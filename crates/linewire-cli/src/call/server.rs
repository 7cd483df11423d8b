//! The server's process, the waiting, and what is kept to explain a failure.

use std::ffi::OsString;
use std::fmt::Display;
use std::pin::pin;
use std::process::Command;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use linewire::{Config, Diagnostic, Launch, Process};
use linewire_mcp::{CallBuilder, Client, ClientBuilder, Error, Revision};

use super::Args;
use crate::exit::Failure;
use crate::interrupt;
use crate::lines::Lines;
use crate::term::{self, Paint};

/// How often Ctrl-C and news are looked for. A quicker call never shows a spinner.
const TICK: Duration = Duration::from_millis(60);

/// How long a server may ignore the era probe before it is taken as legacy.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

/// How many stray lines of stdout, and how many last lines of stderr, are shown.
const SHOWN: usize = 10;

/// Why there is no result.
pub enum Stop {
    Failed(Error),
    Interrupted,
}

/// What the loop's thread tells ours. It must not block, so a flood is dropped.
enum News {
    Progress(linewire_mcp::Progress),
    Stray(Diagnostic),
    /// A line for `--verbose`, escaped.
    Aside(String),
}

pub struct Server {
    launch: Launch,
    builder: ClientBuilder,
    timeout: Duration,
    /// The process is ours and not the client's, so that it can be stopped mid-handshake.
    process: Option<Process>,
    client: Option<Client>,
    /// Disconnects when the server's stdout has been read to its end.
    read_out: Option<Receiver<()>>,
    sender: SyncSender<News>,
    news: Receiver<News>,
    progress: indicatif::ProgressBar,
    /// What is being waited for.
    step: String,
    strays: usize,
}

impl Server {
    pub fn new(args: &Args) -> Result<Self, Failure> {
        let (sender, news) = mpsc::sync_channel(4096);
        let mut launch = Launch::new(command(&args.command)?);
        let mut builder = Client::builder("linewire-call", env!("CARGO_PKG_VERSION"))
            .probe_timeout(PROBE_TIMEOUT.min(args.timeout));
        if args.verbose {
            let (log, notices) = (sender.clone(), sender.clone());
            let mut lines = Lines::new(4096);
            launch = launch.on_stderr(move |chunk| {
                lines.feed(chunk, |line, _| {
                    let line = term::escape(line.trim_ascii_end());
                    let _ = log.try_send(News::Aside(format!("stderr: {line}")));
                });
            });
            builder = builder.on_notification(move |notice| {
                let params = notice.params().map_or("", |params| params.text());
                let line = term::excerpt(format!("{} {params}", notice.method()), 4096);
                let _ = notices.try_send(News::Aside(line));
            });
        }
        Ok(Self {
            launch,
            builder,
            timeout: args.timeout,
            process: None,
            client: None,
            read_out: None,
            sender,
            news,
            progress: term::progress_bar(None, "{elapsed}"),
            step: String::new(),
            strays: 0,
        })
    }

    /// Starts the server and agrees a revision. One that dies on the era probe gets a second
    /// start without it.
    pub fn connect(&mut self, revisions: &[Revision]) -> Result<Client, Stop> {
        let legacy: Vec<_> = revisions
            .iter()
            .copied()
            .filter(|r| !r.is_modern())
            .collect();
        let may_fall_back = !legacy.is_empty() && legacy != revisions;
        let client = match self.attempt(revisions) {
            Err(Stop::Failed(error)) if may_fall_back && is_gone(&error) => {
                self.stop();
                // The second run will say all that again.
                self.news.try_iter().for_each(drop);
                self.attempt(&legacy)
            }
            connected => connected,
        };
        Ok(self.client.insert(client?).clone())
    }

    fn attempt(&mut self, revisions: &[Revision]) -> Result<Client, Stop> {
        let started = self.launch.start_raw();
        let (wire, process) = started.map_err(|error| Stop::Failed(error.into()))?;
        self.process = Some(process);

        let config = Config::new().recover_glued_replies(true);
        let config = config.timeout(self.timeout).max_timeout(Duration::MAX);
        let (strays, (reading, read_out)) = (self.sender.clone(), mpsc::channel());
        self.read_out = Some(read_out);
        let builder = self.builder.clone().revisions(revisions);
        let builder = builder.on_diagnostic(move |stray| {
            let _dropped_with_the_connection = &reading;
            let _ = strays.try_send(News::Stray(stray.clone()));
        });
        let (sender, connected) = mpsc::channel();
        let waiter = thread::current();
        thread::spawn(move || {
            let _ = sender.send(builder.connect(wire, config));
            waiter.unpark();
        });
        self.block_on("the handshake", || connected.try_recv().ok())
            .map_err(|stop| match stop {
                // An error reply here is not the answer to the user's call.
                Stop::Failed(Error::Rpc(error)) => Stop::Failed(Error::Protocol(format!(
                    "the server refused the handshake: {error}"
                ))),
                other => other,
            })
    }

    /// Makes a call and shows its progress. Ctrl-C cancels it.
    pub fn wait<T: 'static>(&mut self, step: &str, call: CallBuilder<'_, T>) -> Result<T, Stop> {
        let sender = self.sender.clone();
        let call = call.on_progress(move |report| drop(sender.try_send(News::Progress(report))));
        let mut call = pin!(call.send());
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        self.block_on(step, || {
            match call.as_mut().poll(&mut Context::from_waker(&waker)) {
                Poll::Ready(outcome) => Some(outcome),
                Poll::Pending => None,
            }
        })
    }

    fn block_on<T>(
        &mut self,
        step: &str,
        mut poll: impl FnMut() -> Option<Result<T, Error>>,
    ) -> Result<T, Stop> {
        step.clone_into(&mut self.step);
        let began = Instant::now();
        let mut label = format!("waiting for {step}");
        loop {
            if let Some(outcome) = poll() {
                return outcome.map_err(Stop::Failed);
            } else if interrupt::is_raised() {
                return Err(Stop::Interrupted);
            } else if began.elapsed() >= TICK {
                if let Some(report) = self.read_news() {
                    label = report.message().unwrap_or(step).to_owned();
                }
                self.progress.set_message(term::escape(&label));
            }
            thread::park_timeout(TICK);
        }
    }

    /// Prints what has come, and returns the latest progress.
    fn read_news(&mut self) -> Option<linewire_mcp::Progress> {
        let mut latest = None;
        for news in self.news.try_iter().take(4096).collect::<Vec<_>>() {
            match news {
                News::Progress(report) => latest = Some(report),
                News::Aside(line) => self.say(line.dim()),
                News::Stray(stray) if self.strays < SHOWN => {
                    self.strays += 1;
                    let (warning, line) = ("warning:".warn(), stray.line());
                    self.say(format!("{warning} stdout line {line}: {}", stray.problem()));
                    self.say(format!("  {}", term::escape(stray.excerpt()).dim()));
                }
                News::Stray(_) => {}
            }
        }
        latest
    }

    /// Prints a line on stderr, above the progress bar.
    pub fn say(&self, line: impl Display) {
        self.progress.suspend(|| errln!("{line}"));
    }

    /// Clears the way for the result.
    pub fn end_waiting(&mut self) {
        self.progress.finish_and_clear();
        self.read_news();
    }

    /// Stops the server, and waits until its whole tree is gone.
    fn stop(&mut self) -> Option<linewire::Exit> {
        self.client.take().map(|client| client.close());
        let process = self.process.take()?;
        process.stop();
        let exit = process.wait_gone(Duration::MAX);
        // A last line with no newline is reported only then.
        let _ = self.read_out.take()?.recv_timeout(Duration::from_secs(2));
        exit
    }

    pub fn close(mut self) {
        self.stop();
        self.read_news();
    }

    /// Stops the server, and says what became of it.
    pub fn explain(mut self, error: Error) -> Failure {
        let exit = self.stop().unwrap_or_default();
        self.read_news();
        let (step, time) = (&self.step, term::duration(self.timeout));
        let mut failure = Failure::server(match (&error, exit.status()) {
            (Error::Timeout, _) => format!("no reply to {step} within {time}"),
            (_, Some(status)) if is_gone(&error) => {
                format!("the server ended during {step} ({status})")
            }
            _ => error.to_string(),
        });
        let last: Vec<_> = exit
            .stderr_tail()
            .trim_end()
            .lines()
            .rev()
            .take(SHOWN)
            .collect();
        if !last.is_empty() {
            failure = failure.note("its stderr ends with:");
        }
        last.iter().rev().fold(failure, |failure, line| {
            failure.note(format!("  {}", line.replace('\t', "    ")))
        })
    }
}

fn is_gone(error: &Error) -> bool {
    matches!(
        error,
        Error::Exited(_) | Error::Connection(linewire::Error::Closed)
    )
}

/// The user's command, or else the reference server.
fn command(words: &[OsString]) -> Result<Command, Failure> {
    let mut command = Command::new(match words.first() {
        Some(program) => program.into(),
        None => std::env::current_exe()
            .map_err(|error| Failure::server(format!("cannot find linewire itself: {error}")))?,
    });
    match words {
        [] => command.arg("serve"),
        [_, arguments @ ..] => command.args(arguments),
    };
    Ok(command)
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
