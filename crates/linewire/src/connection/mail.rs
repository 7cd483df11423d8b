//! Acting on what the handles have posted.

use std::sync::Arc;

use super::session::Session;
use crate::handle::deferred::Deferred;
use crate::handle::mailbox::{Line, Mail, Post};

/// Buffers that have held no more mail than this are kept by an idle connection.
const MODEST_MAIL: usize = 4;
const MODEST_TEXT: usize = 1024;

impl Session {
    /// This precedes every inline message, so that the wire has messages in the order in which
    /// they were sent.
    #[inline]
    pub(super) fn take_mail(&mut self) {
        if self.peer.mailbox.has_mail() {
            self.open_mail();
        }
    }

    fn open_mail(&mut self) {
        let mut post = self.post.take().unwrap_or_default();
        self.close_requested = self.peer.mailbox.take(&mut post);
        self.published = None;
        let Post { mail, text, latest } = &mut *post;
        self.was_busy |= mail.len() > MODEST_MAIL || text.len() > MODEST_TEXT;
        let is_open =
            |about: &Option<Arc<Deferred>>| !about.as_ref().is_some_and(|c| c.has_ended());
        for mail in mail.drain(..) {
            match mail {
                Mail::Notification { line, about } => {
                    if is_open(&about) {
                        let before = self.output.len();
                        self.push_line(line, text);
                        self.count_sent(before);
                    }
                }
                Mail::Latest(place) => {
                    let entry = &latest.entries()[place];
                    if is_open(&entry.about) {
                        self.send_latest(entry.about.as_ref(), &entry.key, &entry.line);
                    }
                }
                Mail::Reply { line, to } => self.finish_deferred(to, line, text),
                Mail::Call(call, line) => self.start_call(call, line, text),
                Mail::Cancel(number) => self.cancel_call(number),
                Mail::Dialect(dialect) => self.config.dialect = dialect,
            }
        }
        text.clear();
        if !latest.is_empty() {
            latest.clear();
        }
        self.post = Some(post);
    }

    #[inline]
    pub(super) fn push_line(&mut self, line: Line, text: &[u8]) {
        match line {
            Line::Small(range) => self.output.copy(&text[range]),
            Line::Large(bytes) => self.output.push(bytes),
        }
    }
}
