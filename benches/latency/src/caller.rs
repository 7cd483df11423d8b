//! The client's end of one connection. It checks every byte that comes back.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use linewire_tests::message::{request, result};

/// The first id. All ids have as many digits, so all calls have the same length.
const FIRST_ID: usize = 1000;
/// A read or write that must not block moves at most this much, so it takes a few microseconds.
const PIECE: usize = 16 * 1024;

/// What a server is asked, and what it answers.
#[derive(Clone, Copy)]
pub enum Protocol {
    /// It gives the request back, as `cat` does.
    Mirror,
    /// It has a method `echo`, whose result is its params.
    Plain,
    /// It is an MCP server with a tool `echo`.
    Mcp,
}

/// Lines of one length that pass in a cycle.
struct Cycle {
    bytes: Vec<u8>,
    line: usize,
    /// How many bytes have passed.
    position: usize,
}

impl Cycle {
    fn new(lines: usize, line: impl Fn(usize) -> String) -> Self {
        let text: String = (0..lines)
            .map(|index| line(FIRST_ID + index) + "\n")
            .collect();
        Self {
            line: text.len() / lines,
            bytes: text.into_bytes(),
            position: 0,
        }
    }

    fn lines_passed(&self) -> usize {
        self.position / self.line
    }

    /// The next bytes: at most `most` of them, and none after the first `lines` lines.
    fn next(&self, lines: usize, most: usize) -> &[u8] {
        let rest = &self.bytes[self.position % self.bytes.len()..];
        &rest[..rest.len().min(most).min(lines * self.line - self.position)]
    }
}

pub struct Caller {
    input: File,
    output: File,
    requests: Cycle,
    replies: Cycle,
    buffer: Vec<u8>,
    piece: usize,
}

impl Caller {
    /// A caller whose calls each hold `size` bytes of text.
    pub fn new(
        input: impl Into<OwnedFd>,
        output: impl Into<OwnedFd>,
        protocol: Protocol,
        size: usize,
    ) -> io::Result<Self> {
        let (input, output) = (File::from(input.into()), File::from(output.into()));
        let text = "x".repeat(size);
        let echo = format!(r#"{{"text":"{text}"}}"#);
        let call = |id| match protocol {
            Protocol::Mcp => request(
                id,
                "tools/call",
                format!(r#"{{"name":"echo","arguments":{echo}}}"#),
            ),
            _ => request(id, "echo", &echo),
        };
        let lines = if size < PIECE { 100 } else { 1 };
        let replies = match protocol {
            Protocol::Mirror => Cycle::new(lines, call),
            Protocol::Plain => Cycle::new(lines, |id| result(id, &echo)),
            Protocol::Mcp => {
                let hello = r#"{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"latency","version":"1"}}"#;
                ask(&input, &output, &request(0, "initialize", hello))?;
                writeln!(
                    &output,
                    r#"{{"jsonrpc":"2.0","method":"notifications/initialized"}}"#
                )?;
                let reply = ask(&input, &output, &call(FIRST_ID))?;
                if !reply.contains(&text) {
                    return Err(io::Error::other(format!("this is no echo: {reply}")));
                }
                Cycle::new(lines, |id| {
                    reply.replace(&FIRST_ID.to_string(), &id.to_string())
                })
            }
        };
        Ok(Self {
            input,
            output,
            requests: Cycle::new(lines, call),
            buffer: vec![0; replies.bytes.len()],
            replies,
            piece: usize::MAX,
        })
    }

    /// From now on it never sleeps, but tries again.
    pub fn spinning(mut self) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&self.input, true)?;
        rustix::io::ioctl_fionbio(&self.output, true)?;
        self.piece = PIECE;
        Ok(self)
    }

    /// Makes one write towards having `calls` calls answered, and one read unless more can be
    /// written. Without that read, replies would lie unseen for as long as new calls keep falling due.
    fn advance(&mut self, calls: usize) -> io::Result<()> {
        let unsent = self.requests.next(calls, self.piece);
        if !unsent.is_empty() {
            let count = moved(self.output.write(unsent))?;
            self.requests.position += count;
            if count > 0 && !self.requests.next(calls, self.piece).is_empty() {
                return Ok(());
            }
        }
        let expected = self.replies.next(calls, self.piece);
        if !expected.is_empty() {
            let count = moved(self.input.read(&mut self.buffer[..expected.len()]))?;
            if self.buffer[..count] != expected[..count] {
                let found = String::from_utf8_lossy(&self.buffer[..count]);
                return Err(io::Error::other(format!("a wrong reply: {found:.200}")));
            }
            self.replies.position += count;
        }
        Ok(())
    }

    /// Makes one call, or finishes the one that is under way, and gives the time that it took.
    pub fn call(&mut self) -> io::Result<Duration> {
        let (start, calls) = (Instant::now(), self.replies.lines_passed() + 1);
        while self.replies.lines_passed() < calls {
            self.advance(calls)?;
        }
        Ok(start.elapsed())
    }

    /// Sends a call every `period`, whether or not the last has been answered. Each time counts from
    /// when the call was due, so that a stall counts against every call that it delays.
    ///
    /// Meanwhile `beside` makes one call after another.
    pub fn call_steadily(
        &mut self,
        calls: usize,
        period: Duration,
        mut beside: Option<&mut Self>,
    ) -> io::Result<Vec<Duration>> {
        let mut times = Vec::with_capacity(calls);
        let (start, before) = (Instant::now(), self.replies.lines_passed());
        while times.len() < calls {
            let due = (start.elapsed().as_nanos() / period.as_nanos()) as usize + 1;
            self.advance(before + due.min(calls))?;
            for index in times.len()..self.replies.lines_passed() - before {
                times.push(start.elapsed() - period * index as u32);
            }
            if let Some(other) = &mut beside {
                other.advance(other.replies.lines_passed() + 1)?;
            }
        }
        beside.map(Self::call).transpose()?;
        Ok(times)
    }
}

fn ask(input: &File, mut output: &File, line: &str) -> io::Result<String> {
    writeln!(output, "{line}")?;
    BufReader::new(input)
        .lines()
        .next()
        .ok_or(io::ErrorKind::UnexpectedEof)?
}

fn moved(outcome: io::Result<usize>) -> io::Result<usize> {
    match outcome {
        Ok(0) => Err(io::Error::other("the server has closed the connection")),
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(0),
        outcome => outcome,
    }
}
