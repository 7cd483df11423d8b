//! A server process, driven with no code of the engine's.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::thread::{self, JoinHandle};

use linewire_tests::message::{ping, summary};
use linewire_tests::{PATIENCE, wait_for};

use super::fixture;

/// The setting for a server that must not sit out its grace period.
pub const ENDLESS_GRACE: &str = "grace=3600000";

/// The lines of a stream, which stays unread until the first is asked for.
#[derive(Default)]
pub struct Lines {
    unread: Option<Box<dyn Read + Send>>,
    lines: Option<Receiver<String>>,
}

impl Lines {
    pub fn new(stream: impl Read + Send + 'static) -> Self {
        Self {
            unread: Some(Box::new(stream)),
            lines: None,
        }
    }
}

impl Iterator for Lines {
    type Item = String;

    #[track_caller]
    fn next(&mut self) -> Option<String> {
        if let Some(stream) = self.unread.take() {
            let (sender, lines) = sync_channel(256);
            self.lines = Some(lines);
            thread::spawn(move || {
                let (mut stream, mut line) = (BufReader::new(stream), Vec::new());
                // A terminal ends with an error.
                while stream.read_until(b'\n', &mut line).is_ok() && !line.is_empty() {
                    let text = String::from_utf8_lossy(&line).into_owned();
                    line.clear();
                    if sender.send(text).is_err() {
                        return;
                    }
                }
            });
        }
        match self.lines.as_ref()?.recv_timeout(PATIENCE) {
            Ok(mut line) => {
                assert_eq!(line.pop(), Some('\n'), "half a line: {line:.200}");
                Some(line)
            }
            Err(RecvTimeoutError::Disconnected) => None,
            Err(RecvTimeoutError::Timeout) => panic!("waited in vain for a line"),
        }
    }
}

/// It is killed when this is dropped.
pub struct Server {
    pub process: Child,
    pub input: Box<dyn Write + Send>,
    pub output: Lines,
    pub stderr: Lines,
}

/// The command for the fixture's server, on pipes.
pub fn serve(settings: &[&str]) -> Command {
    piped(fixture(&[&["serve"], settings].concat()))
}

pub fn piped(mut command: Command) -> Command {
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

impl Server {
    pub fn start(settings: &[&str]) -> Self {
        Self::spawn(serve(settings))
    }

    /// It takes the command, which holds the child's ends of the streams open.
    pub fn spawn(mut command: Command) -> Self {
        let mut process = command.spawn().unwrap();
        Self {
            input: match process.stdin.take() {
                Some(stdin) => Box::new(stdin),
                None => Box::new(io::sink()),
            },
            output: process.stdout.take().map(Lines::new).unwrap_or_default(),
            stderr: process.stderr.take().map(Lines::new).unwrap_or_default(),
            process,
        }
    }

    /// One server for each way of reading and writing that the engine has here.
    pub fn on_each_link(settings: &[&str]) -> impl Iterator<Item = Self> {
        #[cfg(unix)]
        use super::link::Kind::{NamedPipe, Pipe, Socket};
        #[cfg(unix)]
        return [Pipe, Socket, NamedPipe].into_iter().map(|kind| {
            eprintln!("on a {kind:?}");
            super::link::server_on(serve(settings), kind.link_in(), kind.link_out())
        });
        #[cfg(not(unix))]
        std::iter::once(Self::start(settings))
    }

    /// Sends the lines in one write.
    #[track_caller]
    pub fn send<S: AsRef<str>>(&mut self, lines: impl IntoIterator<Item = S>) {
        let text: String = lines
            .into_iter()
            .map(|line| format!("{}\n", line.as_ref()))
            .collect();
        self.input.write_all(text.as_bytes()).unwrap();
    }

    /// Sends the lines from a thread, which gives the input back when it is done.
    pub fn send_meanwhile(
        &mut self,
        lines: impl Iterator<Item = String> + Send + 'static,
    ) -> JoinHandle<Box<dyn Write + Send>> {
        let mut input =
            io::BufWriter::new(std::mem::replace(&mut self.input, Box::new(io::sink())));
        thread::spawn(move || {
            lines.for_each(|line| writeln!(input, "{line}").unwrap());
            input.into_inner().map_err(io::Error::from).unwrap()
        })
    }

    #[track_caller]
    pub fn line(&mut self) -> String {
        self.output.next().unwrap_or_else(|| {
            panic!(
                "the output has ended; stderr: {:#?}",
                self.stderr.by_ref().collect::<Vec<_>>()
            )
        })
    }

    /// The [`summary`] of the next message.
    #[track_caller]
    pub fn receive(&mut self) -> String {
        summary(&self.line())
    }

    #[track_caller]
    pub fn ask(&mut self, line: impl AsRef<str>) -> String {
        self.send([line]);
        self.receive()
    }

    /// Checks that the server is alive, has read all that was sent, and has nothing else to say.
    #[track_caller]
    pub fn sync(&mut self) {
        assert_eq!(self.ask(ping(r#""sync""#)), r#""sync" -> "pong""#);
    }

    pub fn close_input(&mut self) {
        self.input = Box::new(io::sink());
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        wait_for("the server to exit", || self.process.try_wait().unwrap())
    }

    /// Closes the input, checks for an exit with 0, and gives the summaries of what was left.
    #[track_caller]
    pub fn finish(&mut self) -> Vec<String> {
        self.close_input();
        let rest = self.output.by_ref().map(|line| summary(&line)).collect();
        let status = self.wait();
        assert!(
            status.success(),
            "{status}: {:#?}",
            self.stderr.by_ref().collect::<Vec<_>>()
        );
        rest
    }

    /// The same, when nothing should be left.
    #[track_caller]
    pub fn finish_quietly(&mut self) {
        assert_eq!(self.finish(), [""; 0]);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
