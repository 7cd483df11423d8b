//! The connection to the server: the waiting, and what is kept to explain a failure.

use std::collections::HashSet;
use std::fmt::Display;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use linewire::{Cause, Config, Diagnostic, Problem};
use linewire_mcp::{CallBuilder, Client, Error, Progress, Revision};

use super::args::Args;
use crate::exit::{Exit, Failure};
use crate::interrupt;
use crate::limits::GLUED_REPLY_WAIT;
use crate::lines::Lines;
use crate::target::Program;
use crate::term::{self, Paint};

/// How often Ctrl-C and news are looked for. A quicker call never shows a spinner.
const TICK: Duration = Duration::from_millis(60);

/// How long a server may ignore the era probe before it is taken as legacy.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

/// How many stray lines of stdout, and how many last lines of stderr, are shown.
const SHOWN: usize = 10;

/// Why there is no result.
pub enum NoResult {
    Client(Error),
    /// The command ends with this, and the server needs no explaining.
    Failure(Failure),
}

impl From<io::Error> for NoResult {
    fn from(error: io::Error) -> Self {
        Self::Client(error.into())
    }
}

/// What the loop's thread tells ours. It must not block, so a flood is dropped.
enum News {
    Progress(Progress),
    Diagnostic(Diagnostic),
    /// A line for `--verbose`, escaped.
    Aside(String),
}

/// What the server has written since these were last cleared. No flood can drop them.
#[derive(Default)]
struct Sightings {
    /// A line that held a message behind other text.
    glued_message: AtomicBool,
    /// A response for which no call was waiting.
    unexpected_response: AtomicBool,
}

pub struct ServerConnection<'a> {
    args: &'a Args,
    /// The client, from before its handshake on, so that it can be closed at any time.
    client: Option<Client>,
    sender: SyncSender<News>,
    news: Receiver<News>,
    sightings: Arc<Sightings>,
    progress: ProgressBar,
    /// What is being waited for.
    step: String,
    warnings: HashSet<String>,
}

impl<'a> ServerConnection<'a> {
    pub fn new(args: &'a Args) -> Self {
        let (sender, news) = mpsc::sync_channel(4096);
        Self {
            args,
            client: None,
            sender,
            news,
            sightings: Arc::default(),
            progress: term::progress_bar(None, "{elapsed}"),
            step: String::new(),
            warnings: HashSet::new(),
        }
    }

    /// Starts the server and agrees a revision.
    pub fn connect(
        &mut self,
        program: &Program,
        revisions: &[Revision],
    ) -> Result<Client, NoResult> {
        let config = Config::new().recover_glued_replies(true);
        let config = config.timeout(self.args.timeout).max_timeout(Duration::MAX);
        let mut launch = program.launch().config(config);
        let (news, sightings) = (self.sender.clone(), Arc::clone(&self.sightings));
        let mut builder = Client::builder("linewire-call", env!("CARGO_PKG_VERSION"))
            .probe_timeout(PROBE_TIMEOUT.min(self.args.timeout))
            .revisions(revisions)
            .on_diagnostic(move |diagnostic| {
                match diagnostic.problem() {
                    Problem::UnexpectedResponse => {
                        sightings.unexpected_response.store(true, Ordering::Relaxed)
                    }
                    Problem::Invalid(Cause::NotJson) => {}
                    Problem::Invalid(_) => sightings.glued_message.store(true, Ordering::Relaxed),
                    _ => {}
                }
                let _ = news.try_send(News::Diagnostic(diagnostic.clone()));
            });
        if self.args.verbose {
            let (log, notices) = (self.sender.clone(), self.sender.clone());
            let mut lines = Lines::new(4096);
            launch = launch.on_stderr(move |chunk| {
                lines.feed(chunk, |line, _| {
                    let line = term::excerpt(line.trim_ascii_end(), 8192);
                    let _ = log.try_send(News::Aside(format!("stderr: {line}")));
                });
            });
            builder = builder.on_notification(move |notice| {
                let params = notice.params().map_or("", |params| params.text());
                let [method, params] = [notice.method(), params].map(|it| term::excerpt(it, 4096));
                let _ = notices.try_send(News::Aside(format!("{method} {params}")));
            });
        }

        let ((attempt, attempts), (done, connected)) = (mpsc::channel(), mpsc::channel());
        let waiter = thread::current();
        thread::Builder::new().spawn(move || {
            let _ = done.send(builder.launch_watched(&launch, |it| drop(attempt.send(it.clone()))));
            waiter.unpark();
        })?;
        let outcome = self.block_on("the handshake", || connected.try_recv().ok());
        // After Ctrl-C the launch is still running, and closing its client is what ends it.
        for client in attempts {
            if outcome.is_err() && interrupt::is_raised() {
                client.close();
            }
            self.client = Some(client);
        }
        outcome.map_err(|why| match why {
            // An error reply here is not the answer to the user's call.
            NoResult::Client(Error::Rpc(error)) => NoResult::Client(Error::Protocol(format!(
                "the server refused the handshake: {error}"
            ))),
            other => other,
        })
    }

    /// Makes a call and shows its progress. Ctrl-C cancels it.
    pub fn wait<T: 'static>(
        &mut self,
        step: &str,
        call: CallBuilder<'_, T>,
    ) -> Result<T, NoResult> {
        let sender = self.sender.clone();
        let call = call.on_progress(move |report| drop(sender.try_send(News::Progress(report))));
        self.sightings.glued_message.store(false, Ordering::Relaxed);
        self.sightings
            .unexpected_response
            .store(false, Ordering::Relaxed);
        let mut call = pin!(call.send());
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        self.block_on(step, || {
            match call.as_mut().poll(&mut Context::from_waker(&waker)) {
                Poll::Ready(outcome) => Some(outcome),
                Poll::Pending => None,
            }
        })
    }

    /// Whether a reply for which no call was waiting has come since the last call was made.
    pub fn has_seen_extra_reply(&self) -> bool {
        self.sightings.unexpected_response.load(Ordering::Relaxed)
    }

    /// Fails if the reply to the last call stood behind other text, and a second one follows. The
    /// first was then part of a log line. The server may be stopped to find that out.
    pub fn confirm_reply(&mut self) -> Result<(), NoResult> {
        let sightings = Arc::clone(&self.sightings);
        if !sightings.glued_message.load(Ordering::Relaxed) {
            return Ok(());
        }
        let has_second = || sightings.unexpected_response.load(Ordering::Relaxed);
        let began = Instant::now();
        let is_over = || (has_second() || began.elapsed() >= GLUED_REPLY_WAIT).then_some(Ok(()));
        self.block_on("a reply on a line of its own", is_over)?;
        self.stop();
        match has_second() {
            false => Ok(()),
            true => Err(NoResult::Failure(
                Failure::new(Exit::Fault, "the call got two replies, and one of them is in a log line")
                    .note("the server must log to stderr; until then, run it behind `linewire tap --quiet-stdout`"),
            )),
        }
    }

    fn block_on<T>(
        &mut self,
        step: &str,
        mut poll: impl FnMut() -> Option<Result<T, Error>>,
    ) -> Result<T, NoResult> {
        step.clone_into(&mut self.step);
        let began = Instant::now();
        let mut label = format!("waiting for {step}");
        loop {
            if let Some(outcome) = poll() {
                return outcome.map_err(NoResult::Client);
            } else if interrupt::is_raised() {
                return Err(NoResult::Failure(Failure::interrupted()));
            } else if began.elapsed() >= TICK {
                if let Some(report) = self.read_news() {
                    label = report.message().unwrap_or(step).to_owned();
                    self.show_progress(&report, &mut label);
                }
                self.progress.set_message(term::excerpt(&label, 200));
            }
            thread::park_timeout(TICK);
        }
    }

    fn show_progress(&mut self, report: &Progress, label: &mut String) {
        let Some(total) = report.total().filter(|total| *total > 0.0) else {
            return *label += &format!(" ({})", report.progress());
        };
        if self.progress.length().is_none() {
            self.progress.finish_and_clear();
            self.progress = term::progress_bar(Some(1000), "{percent:>3}%");
        }
        self.progress
            .set_position((report.progress() / total * 1000.0).clamp(0.0, 1000.0) as u64);
    }

    /// Prints what has come, and returns the latest progress.
    fn read_news(&mut self) -> Option<Progress> {
        let mut latest = None;
        for news in self.news.try_iter().take(4096).collect::<Vec<_>>() {
            match news {
                News::Progress(report) => latest = Some(report),
                News::Aside(line) => self.say(line.dim()),
                News::Diagnostic(it) if it.problem() == Problem::Nonconforming => {
                    self.warn(term::escape(it.excerpt()))
                }
                News::Diagnostic(it) => {
                    let (line, excerpt) = (it.line(), term::escape(it.excerpt()));
                    self.warn(format!(
                        "stdout line {line}: {}\n  {}",
                        it.problem(),
                        excerpt.dim()
                    ));
                }
            }
        }
        latest
    }

    /// Prints a line on stderr, above the progress bar.
    pub fn say(&self, line: impl Display) {
        self.progress.suspend(|| errln!("{line}"));
    }

    /// Prints one of the first few warnings. A server that is started twice repeats its own.
    pub fn warn(&mut self, escaped: String) {
        if self.warnings.len() < SHOWN && self.warnings.insert(escaped.clone()) {
            self.say(format!("{} {escaped}", "warning:".warn()));
        }
    }

    /// Erases the progress bar, so that the result can be printed.
    pub fn end_waiting(&mut self) {
        self.progress.finish_and_clear();
        self.read_news();
    }

    /// Stops the server, and waits until its whole tree is gone.
    pub fn stop(&mut self) -> Option<linewire::Exit> {
        let exit = self.client.take()?.close();
        self.read_news();
        exit
    }

    /// Stops the server, and says what became of it.
    pub fn explain(&mut self, error: &Error) -> Failure {
        let exit = self.stop().unwrap_or_default();
        let (step, time) = (&self.step, term::duration(self.args.timeout));
        let is_silent = matches!(error, Error::Timeout | Error::Handshake { .. });
        let mut failure = Failure::server(match (error, exit.status()) {
            _ if is_silent => format!("no reply to {step} within {time}"),
            (Error::Exited(_) | Error::Connection(linewire::Error::Closed), Some(status)) => {
                format!("the server ended during {step} ({status})")
            }
            _ => error.to_string(),
        });
        if is_silent && self.sightings.unexpected_response.load(Ordering::Relaxed) {
            failure = failure.note(
                "a reply came once its stdin was closed, so it probably does not flush its stdout",
            );
        }
        let lines = Vec::from_iter(exit.stderr_tail().trim_end().lines());
        if !lines.is_empty() {
            failure = failure.note("its stderr ends with:");
        }
        let last = lines[lines.len().saturating_sub(SHOWN)..].iter();
        last.fold(failure, |failure, line| failure.note(format!("  {line}")))
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
