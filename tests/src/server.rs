//! A server process, driven with no code of the engine's.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, Command, ExitStatus};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::thread::{self, JoinHandle};

use serde_json::Value;

use crate::message::{ping, summary};
#[cfg(unix)]
use crate::stream::{Ends, Kind};
use crate::wait::{PATIENCE, wait_for};

/// The lines of a stream, which stays unread until the first is asked for.
#[derive(Default)]
#[allow(missing_debug_implementations)]
pub struct Lines {
    unread: Option<Box<dyn Read + Send>>,
    lines: Option<Receiver<String>>,
}

impl Lines {
    /// Reads `stream` on a thread, so that the wait for a line can time out.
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

/// A process and its streams. The process is killed when this is dropped.
#[allow(missing_debug_implementations)]
pub struct Server {
    /// The process, without its streams.
    pub process: Child,
    /// Its stdin. Replacing this closes it.
    pub input: Box<dyn Write + Send>,
    /// Its stdout. Replacing this closes it.
    pub output: Lines,
    /// Its stderr.
    pub stderr: Lines,
}

impl Server {
    /// Starts the command, and takes those of its streams that are pipes. The command is consumed
    /// because it would hold the child's ends of the streams open.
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

    /// Starts the command with these streams as its stdin and stdout.
    #[cfg(unix)]
    pub fn on(mut command: Command, input: Ends, output: Ends) -> Self {
        command.stdin(input.theirs).stdout(output.theirs);
        let mut server = Self::spawn(command);
        (server.input, server.output) = (Box::new(input.ours), Lines::new(output.ours));
        server
    }

    /// One server after another on pipes, and on Unix also on sockets and on named pipes.
    pub fn on_each_stream(command: impl Fn() -> Command) -> impl Iterator<Item = Self> {
        #[cfg(unix)]
        return [Kind::Pipe, Kind::Socket, Kind::NamedPipe]
            .into_iter()
            .map(move |kind| {
                eprintln!("on a {kind:?}");
                Self::on(command(), kind.input(), kind.output())
            });
        #[cfg(not(unix))]
        std::iter::once(Self::spawn(command()))
    }

    /// Sends the bytes as they are.
    #[track_caller]
    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.input.write_all(bytes.as_ref()).unwrap();
    }

    /// Sends the lines in one write, each with an LF.
    #[track_caller]
    pub fn send<S: AsRef<str>>(&mut self, lines: impl IntoIterator<Item = S>) {
        let text: String = lines
            .into_iter()
            .map(|line| format!("{}\n", line.as_ref()))
            .collect();
        self.write(text);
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

    /// The next line, without its LF.
    #[track_caller]
    pub fn line(&mut self) -> String {
        self.output.next().unwrap_or_else(|| {
            panic!(
                "the output has ended; stderr: {:#?}",
                self.stderr.by_ref().collect::<Vec<_>>()
            )
        })
    }

    /// The next line as a tree.
    #[track_caller]
    pub fn json(&mut self) -> Value {
        let line = self.line();
        serde_json::from_str(&line).unwrap_or_else(|error| panic!("{error}: {line:.200}"))
    }

    /// The [`summary`] of the next message.
    #[track_caller]
    pub fn receive(&mut self) -> String {
        summary(&self.line())
    }

    /// Sends a line, and gives the [`summary`] of the next message.
    #[track_caller]
    pub fn ask(&mut self, line: impl AsRef<str>) -> String {
        self.send([line]);
        self.receive()
    }

    /// Checks that the server is alive, has read all that was sent, and has nothing else to say.
    #[track_caller]
    pub fn sync(&mut self) {
        let reply = self.ask(ping(r#""sync""#));
        let result = reply.strip_prefix(r#""sync" -> "#);
        assert!(
            result.is_some_and(|it| !it.starts_with("error")),
            "{reply:.200}"
        );
    }

    /// Closes its stdin.
    pub fn close_input(&mut self) {
        self.input = Box::new(io::sink());
    }

    /// Waits for its exit.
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
