//! The protocol state of a connection: everything but its input buffers.
//!
//! Its work is split by direction: `serving` answers the peer's requests, `calling` follows our
//! own, `dispatch` routes each line to one of them, and `phase` ends it all.

use std::mem;
use std::time::Instant;

use linewire_core::{Encoder, Parser};

use super::batch::Batches;
use super::output::Output;
use super::pending::Pending;
use super::phase::Phase;
use super::served::Served;
use crate::diagnostic::Place;
use crate::handle::latest::Latest;
use crate::handle::mailbox::Mail;
use crate::handler::shield;
use crate::{Config, Diagnostic, Handler, Peer, Problem};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Server,
    Client,
    /// A client of a launched process, whose supervisor decides when it ends.
    Supervised,
}

pub(super) struct Session {
    pub(super) role: Role,
    pub(super) config: Config,
    pub(super) parser: Parser,
    pub(super) encoder: Encoder,
    pub(super) peer: Peer,
    pub(super) phase: Phase,
    pub(super) close_requested: bool,
    pub(super) output: Output,
    pub(super) latest: Latest,
    /// The bytes to be written before `latest` joins the output.
    pub(super) ahead_of_latest: usize,
    pub(super) served: Served,
    pub(super) batches: Batches,
    pub(super) pending: Pending,
    /// The time given to the latest `process`.
    pub(super) now: Option<Instant>,
    /// The line in hand, or the last one.
    pub(super) place: Place,
    diagnostics: Vec<Diagnostic>,
    mail: Vec<Mail>,
    /// The size of the output that the mailbox knows, if it does.
    published: Option<usize>,
}

impl Session {
    pub(super) fn new(role: Role, config: Config) -> Self {
        Self {
            role,
            parser: Parser::new(config.kernel).strict(config.strict),
            encoder: Encoder::new(config.kernel),
            peer: Peer::new(&config),
            config,
            phase: Phase::Open,
            close_requested: false,
            output: Output::default(),
            latest: Latest::default(),
            ahead_of_latest: 0,
            served: Served::default(),
            batches: Batches::default(),
            pending: Pending::default(),
            now: None,
            place: Place::default(),
            diagnostics: Vec::new(),
            mail: Vec::new(),
            published: None,
        }
    }

    /// Only a server stops for its output: two ends that both did could deadlock.
    #[inline]
    pub(super) fn is_paused(&self) -> bool {
        self.role == Role::Server && self.output.len() >= self.config.output_limit
    }

    #[inline]
    pub(super) fn is_backlogged(&self) -> bool {
        self.output.len() >= self.config.backlog_limit
    }

    /// Acts on what the handles have posted. This precedes every inline message, so that the
    /// wire has messages in the order in which they were sent.
    #[inline]
    pub(super) fn take_mail(&mut self) {
        if self.peer.mailbox.has_mail() {
            self.open_mail();
        }
    }

    fn open_mail(&mut self) {
        let mut mail = mem::take(&mut self.mail);
        let mut latest = Latest::default();
        self.close_requested = self.peer.mailbox.take(&mut mail, &mut latest);
        self.published = None;
        for mail in mail.drain(..) {
            match mail {
                Mail::Notification { line, about } => {
                    if !about.is_some_and(|call| call.has_ended()) {
                        self.output.push(line);
                    }
                }
                Mail::Latest(place) => {
                    let entry = &latest.entries()[place];
                    if !entry.about.as_ref().is_some_and(|call| call.has_ended()) {
                        self.send_latest(entry.about.as_ref(), &entry.key, &entry.line);
                    }
                }
                Mail::Reply { line, to } => self.finish_deferred(&to, line),
                Mail::Call(call) => self.start_call(call),
                Mail::Cancel(number) => self.cancel_call(number),
                Mail::Dialect(dialect) => self.config.dialect = dialect,
            }
        }
        mail.shrink_to(1024);
        self.mail = mail;
    }

    #[inline]
    pub(super) fn publish_output(&mut self) {
        if self.published != Some(self.output.len()) {
            self.published = Some(self.output.len());
            self.peer.mailbox.publish(self.output.len());
        }
    }

    #[cold]
    pub(super) fn report(&mut self, problem: Problem, text: &[u8]) {
        self.diagnostics.push(Diagnostic::new(
            problem,
            self.place.line,
            self.place.offset,
            text,
        ));
    }

    #[inline]
    pub(super) fn report_panic(&mut self, returned: bool) {
        if !returned {
            self.report(Problem::Panicked, b"");
        }
    }

    #[inline]
    pub(super) fn deliver_diagnostics(&mut self, handler: &mut impl Handler) {
        #[cold]
        fn deliver(diagnostics: &mut Vec<Diagnostic>, handler: &mut impl Handler) {
            for diagnostic in diagnostics.drain(..) {
                shield(|| handler.diagnostic(&diagnostic));
            }
        }
        if !self.diagnostics.is_empty() {
            deliver(&mut self.diagnostics, handler);
        }
    }
}
