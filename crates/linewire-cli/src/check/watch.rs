//! Rules that every line of the server's stdout must keep, whichever check is running.

use std::collections::HashMap;

use linewire_core::{Intent, Invalid, Message};

use super::Era;
use super::transcript::{self, Entry};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rule {
    OnlyMessages,
    ValidMessages,
    OneReply,
    NothingUnasked,
}

/// The first time that each rule was broken.
#[derive(Clone, Debug, Default)]
pub struct Watch {
    /// The check that is running.
    pub during: &'static str,
    broken: HashMap<Rule, (String, Entry)>,
}

impl Watch {
    pub fn flag(&mut self, rule: Rule, cause: impl std::fmt::Display, line: &[u8]) {
        self.broken.entry(rule).or_insert_with(|| {
            let text = format!("{cause} (during {})", self.during);
            (text, Entry::Received(transcript::show(line)))
        });
    }

    pub fn broken(&self, rule: Rule) -> Option<(String, Entry)> {
        self.broken.get(&rule).cloned()
    }

    /// Tells a damaged message from text that never was one.
    pub fn invalid(&mut self, invalid: &Invalid<'_>, line: &[u8]) {
        let is_message = line.starts_with(b"{")
            && (invalid.id().is_some() && invalid.intent() != Intent::Unknown
                || memchr::memmem::find(line, br#""jsonrpc""#).is_some());
        let rule = match is_message {
            true => Rule::ValidMessages,
            false => Rule::OnlyMessages,
        };
        self.flag(rule, invalid.cause(), line);
    }

    pub fn message(&mut self, era: Era, message: &Message<'_>, line: &[u8]) {
        let (rule, cause) = match message {
            Message::Result { result, .. } if !result.is_object() => {
                (Rule::ValidMessages, "a result is no object")
            }
            Message::Error { error, .. } if !is_error_object(error.text()) => (
                Rule::ValidMessages,
                "an error lacks an integer `code` or a string `message`",
            ),
            Message::Request { .. } if era == Era::Modern => {
                (Rule::NothingUnasked, "the server sent a request")
            }
            Message::Notification { method, .. }
                if era == Era::Modern && *method == "notifications/message" =>
            {
                let cause = "the server sent a log message, though no level was asked for";
                (Rule::NothingUnasked, cause)
            }
            _ => return,
        };
        self.flag(rule, cause, line);
    }
}

fn is_error_object(json: &str) -> bool {
    #[derive(serde::Deserialize)]
    struct Shape<'a> {
        #[serde(rename = "code")]
        _code: i64,
        #[serde(borrow)]
        message: &'a serde_json::value::RawValue,
    }
    json.starts_with('{')
        && serde_json::from_str(json).is_ok_and(|shape: Shape| shape.message.get().starts_with('"'))
}
