//! An entry in the benchmark, and the way in which input reaches it.

use std::fmt;
use std::io::{self, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};

use linewire_typed::Failure;

use crate::findings::Findings;
use crate::input::{Input, PADDING};

/// The input of one pass. Each `read` gives at most the benchmark's read size.
#[derive(Debug)]
pub struct Reads<'a> {
    /// What is unread, and the padding.
    rest: &'a mut [u8],
    read_size: Option<usize>,
}

impl Reads<'_> {
    /// All of the input, if no read size was chosen. It then stands for a buffer that one read has
    /// filled, so a contender need not copy it. It must be left unchanged.
    pub fn in_place(&mut self) -> Option<&mut [u8]> {
        let len = self.rest.len() - PADDING;
        self.read_size.is_none().then(|| &mut self.rest[..len])
    }
}

impl Read for Reads<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let most = self
            .read_size
            .unwrap_or(usize::MAX)
            .min(self.rest.len() - PADDING);
        let count = most.min(buffer.len());
        let bytes = self
            .rest
            .split_off_mut(..count)
            .expect("the count is within the input");
        buffer[..count].copy_from_slice(bytes);
        Ok(count)
    }
}

/// A line without its LF. Its UTF-8 has not been checked.
#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    rest: &'a [u8],
    len: usize,
}

impl<'a> Line<'a> {
    /// The line.
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        &self.rest[..self.len]
    }

    /// The line as text, checked with simdutf8.
    #[inline]
    pub fn text(self) -> Result<&'a str, Failure> {
        Ok(simdutf8::basic::from_utf8(self.bytes())?)
    }

    /// The line, and 64 bytes of no meaning after it, for a parser that reads past its input.
    #[inline]
    pub fn padded(self) -> &'a [u8] {
        &self.rest[..self.len + PADDING]
    }
}

type Pass = dyn FnMut(Reads<'_>, &mut Findings<'_>) -> Result<(), Failure>;

/// An entry in the benchmark.
pub struct Contender {
    pub(crate) name: String,
    /// False for the limit, which finds nothing but the ends of lines.
    pub(crate) is_checked: bool,
    pass: Box<Pass>,
}

impl fmt::Debug for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl Contender {
    /// One that splits lines itself. `pass` reads the whole input, and reports each line.
    pub fn framer(
        name: &str,
        pass: impl FnMut(Reads<'_>, &mut Findings<'_>) -> Result<(), Failure> + 'static,
    ) -> Self {
        Self {
            name: name.into(),
            is_checked: true,
            pass: Box::new(pass),
        }
    }

    /// One that is given each line, which `memchr` has found, and reports it.
    pub fn parser(
        name: &str,
        mut parse: impl FnMut(Line<'_>, &mut Findings<'_>) -> Result<(), Failure> + 'static,
    ) -> Self {
        let mut buffer = Vec::new();
        Self::framer(name, move |mut reads, findings| {
            // Parses the lines that end within `fresh`, and gives the start of what is left.
            let mut parse_lines = |bytes: &[u8], fresh: std::ops::Range<usize>| {
                let mut start = 0;
                for end in memchr::memchr_iter(b'\n', &bytes[fresh.clone()]) {
                    let end = fresh.start + end;
                    parse(
                        Line {
                            rest: &bytes[start..],
                            len: end - start,
                        },
                        findings,
                    )?;
                    start = end + 1;
                }
                Ok::<_, Failure>(start)
            };
            let Some(read_size) = reads.read_size else {
                return parse_lines(reads.rest, 0..reads.rest.len() - PADDING).map(drop);
            };
            let mut held = 0;
            loop {
                let end = held + read_size.min(reads.rest.len());
                buffer.resize(buffer.len().max(end + PADDING), 0);
                let filled = held + reads.read(&mut buffer[held..end])?;
                if filled == held {
                    return Ok(());
                }
                let start = parse_lines(&buffer, held..filled)?;
                if start > 0 {
                    buffer.copy_within(start..filled, 0);
                }
                held = filled - start;
            }
        })
    }

    pub(crate) fn pass(
        &mut self,
        bytes: &mut [u8],
        read_size: Option<usize>,
        findings: &mut Findings<'_>,
    ) -> Result<(), Failure> {
        (self.pass)(
            Reads {
                rest: bytes,
                read_size,
            },
            findings,
        )
    }

    /// Runs one pass on a copy of the input, and names the first line that the contender gets wrong.
    pub(crate) fn check(&mut self, input: &Input, read_size: Option<usize>) -> Result<(), String> {
        let (mut bytes, mut findings) = (input.bytes.clone(), Findings::checking(&input.expected));
        let pass = AssertUnwindSafe(|| self.pass(&mut bytes, read_size, &mut findings));
        let outcome = catch_unwind(pass).unwrap_or_else(|_| Err("it panicked".into()));
        let changed = (bytes != input.bytes).then(|| "it changed the input".to_owned());
        match outcome.err().map(|error| error.to_string()).or(changed) {
            None if !self.is_checked => Ok(()),
            error => findings.verdict(error),
        }
    }
}
