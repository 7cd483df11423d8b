//! From bytes to routed lines, for the codec and the transports alike.

use std::fmt;

use linewire::internal::rules::RING_SIZE;
use linewire::internal::{Item, Line, LineReader};
use linewire::{Diagnostic, Problem};
use linewire_core::{Frame, Id, Intent, Parser};

/// A line that is no message. The lines after it are not affected.
#[derive(Clone, Debug)]
pub struct BadLine {
    diagnostic: Diagnostic,
    intent: Intent,
    id: Option<Box<str>>,
}

impl BadLine {
    fn new(diagnostic: Diagnostic, intent: Intent, id: Option<Id<'_>>) -> Self {
        Self {
            diagnostic,
            intent,
            id: id.map(|id| id.text().into()),
        }
    }

    /// The line's place, its start, and what is wrong with it.
    pub fn diagnostic(&self) -> &Diagnostic {
        &self.diagnostic
    }

    /// What kind of message the line was meant to be.
    pub fn intent(&self) -> Intent {
        self.intent
    }

    /// The line's id, where that is beyond doubt.
    pub fn id(&self) -> Option<Id<'_>> {
        Id::parse(self.id.as_deref()?)
    }
}

impl fmt::Display for BadLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.diagnostic.fmt(f)
    }
}

impl std::error::Error for BadLine {}

pub(crate) enum Step<'a> {
    Routed(Frame<'a>, Line<'a>),
    Invalid(BadLine, Line<'a>),
    /// A line is being dropped, and `Dropped` follows when it ends.
    Refused(BadLine),
    Dropped(BadLine),
}

#[derive(Debug)]
pub(crate) struct Inbound {
    pub(crate) reader: LineReader,
    pub(crate) parser: Parser,
    pub(crate) line_limit: usize,
    refusal: Option<Diagnostic>,
}

impl Inbound {
    pub(crate) fn new(parser: Parser, line_limit: usize) -> Self {
        let reader = LineReader::new(RING_SIZE, line_limit, parser.kernel());
        Self {
            reader,
            parser,
            line_limit,
            refusal: None,
        }
    }

    #[inline]
    pub(crate) fn next(&mut self) -> Option<Step<'_>> {
        Some(match self.reader.next_item()? {
            Item::Line(line) => match self.parser.parse(line.bytes()) {
                Ok(frame) => Step::Routed(frame, line),
                Err(invalid) => {
                    let problem = Problem::of_line(&line, &invalid);
                    let bad = BadLine::new(diagnose(problem, line), invalid.intent(), invalid.id());
                    Step::Invalid(bad, line)
                }
            },
            Item::Refused(line) => {
                let problem = Problem::of_refusal(line.reason(), self.line_limit);
                let diagnostic =
                    Diagnostic::new(problem, line.number(), line.offset(), line.start());
                self.refusal = Some(diagnostic.clone());
                Step::Refused(BadLine::new(diagnostic, Intent::Unknown, None))
            }
            Item::Dropped(line) => {
                let diagnostic = self
                    .refusal
                    .take()
                    .expect("a line is refused before it is dropped");
                Step::Dropped(BadLine::new(diagnostic, line.intent(), line.id()))
            }
        })
    }
}

pub(crate) fn diagnose(problem: Problem, line: Line<'_>) -> Diagnostic {
    Diagnostic::new(problem, line.number(), line.offset(), line.bytes())
}
