//! Rules that every line of the server's stdout must keep, whichever check is running.

use std::fmt::Display;

use linewire_core::{Id, Intent, Invalid, Message, Raw};
use linewire_mcp::Revision;
use linewire_mcp::internal::meta;

use super::finding::{Finding, Judgement, Verdict};
use super::transcript::{self, Evidence};
use crate::json::{is_true, member, nested, raw};
use crate::{judge, term};

/// The most findings that one process can add to one rule.
const LIMIT: usize = 20;

#[derive(Clone, Copy, Debug)]
pub enum Rule {
    OnlyMessages,
    ValidMessages,
    OneReply,
    NothingUnasked,
}

/// What the client has asked one process for, and where that process broke each [`Rule`].
#[derive(Debug, Default)]
pub struct Watch {
    /// The check that is running.
    pub during: &'static str,
    /// The capabilities that the server has declared, as JSON.
    pub capabilities: Option<String>,
    pub has_asked_for_progress: bool,
    pub has_subscribed_to_resource: bool,
    /// The id of a `subscriptions/listen` for changes of the tool list.
    pub subscription: Option<String>,
    is_acknowledged: bool,
    pub broken: [Judgement; 4],
}

impl Watch {
    pub fn flag(&mut self, rule: Rule, cause: impl Display, line: &[u8]) {
        self.add(rule, Finding::new(Verdict::Breach, cause.to_string()), line);
    }

    fn add(&mut self, rule: Rule, mut finding: Finding, line: &[u8]) {
        let broken = &mut self.broken[rule as usize];
        if broken.findings.len() < LIMIT {
            finding.found += &format!(" (during {})", self.during);
            broken.merge(Judgement {
                findings: vec![finding],
                skipped: None,
                evidence: vec![Evidence::Received(transcript::show(line))],
            });
        }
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

    pub fn message(&mut self, revision: Revision, message: &Message<'_>, line: &[u8]) {
        for violation in judge::message(revision, message) {
            self.add(Rule::ValidMessages, violation.into(), line);
        }
        // A lenient parser may read past a null `error` or `result`, but JSON-RPC forbids both.
        let both = raw(str::from_utf8(line).unwrap_or_default()).get_many(["result", "error"]);
        if matches!(both, Ok([Some(_), Some(_)])) {
            self.flag(
                Rule::ValidMessages,
                "a response has both `result` and `error`",
                line,
            );
        }
        let Some(method) = message
            .method()
            .map(|it| term::excerpt(it.to_string(), 100))
        else {
            return;
        };
        let params = message.payload().unwrap_or(raw("{}"));
        let unasked = match (message.id().is_some(), revision.is_modern()) {
            _ if method == "notifications/progress" && !self.has_asked_for_progress => Some((
                Verdict::Breach,
                "for a request that had no progress token",
                "Send progress only if the request's `_meta` has a `progressToken`.",
            )),
            // See basic/transports/stdio in the specification of 2026-07-28.
            (true, true) => Some((
                Verdict::Breach,
                "as a request, which this revision forbids",
                "Ask for input with an `input_required` result.",
            )),
            (false, true) => self.modern_notification(&method, params),
            (is_request, false) => self.legacy(revision, &method, is_request),
        };
        if let Some((verdict, why, fix)) = unasked {
            let finding = Finding {
                verdict,
                found: format!("the server sent {method} {why}"),
                path: Some(method),
                fix: Some(fix.to_owned()),
            };
            self.add(Rule::NothingUnasked, finding, line);
        }
    }

    /// Whether a notification's params name our subscription.
    pub fn is_on_subscription(&self, params: Raw<'_>) -> bool {
        self.is_subscription(nested(params, &["_meta", meta::SUBSCRIPTION]))
    }

    fn is_subscription(&self, id: Option<Raw<'_>>) -> bool {
        let ours = self.subscription.as_deref().and_then(Id::parse);
        ours.is_some() && ours == id.and_then(|id| id.as_id())
    }

    /// See basic/patterns/subscriptions, basic/patterns/cancellation and server/utilities/logging
    /// in the specification of 2026-07-28.
    fn modern_notification(&mut self, method: &str, params: Raw<'_>) -> Option<Unasked> {
        let is_ours = self.is_on_subscription(params);
        let (why, fix) = match method.strip_prefix("notifications/")? {
            "message" => ("though no log level was asked for", "Log to stderr."),
            "cancelled" if !self.is_subscription(member(params, "requestId")) => (
                "for something that is not a subscription",
                "Send it only to end a `subscriptions/listen`.",
            ),
            "subscriptions/acknowledged" if is_ours => {
                self.is_acknowledged = true;
                return None;
            }
            "tools/list_changed" if is_ours && self.is_acknowledged => return None,
            "tools/list_changed" if is_ours => (
                "before it acknowledged the subscription",
                "Send notifications/subscriptions/acknowledged first.",
            ),
            "subscriptions/acknowledged"
            | "tools/list_changed"
            | "prompts/list_changed"
            | "resources/list_changed"
            | "resources/updated" => (
                "outside any subscription that asked for it",
                "Send it only for a `subscriptions/listen` that asks for it, with that id in `_meta`.",
            ),
            _ => return None,
        };
        Some((Verdict::Breach, why, fix))
    }

    /// Both sides use only negotiated capabilities. basic/lifecycle in the specification says
    /// SHOULD until 2025-03-26, and MUST from 2025-06-18 on.
    fn legacy(&self, revision: Revision, method: &str, is_request: bool) -> Option<Unasked> {
        let verdict = match revision >= Revision::V2025_06_18 {
            true => Verdict::Breach,
            false => Verdict::Fragile,
        };
        if is_request {
            let fix = "Look at the client's `capabilities` before you send it a request.";
            let needs_capability = judge::INPUT_METHODS.iter().any(|(name, _)| *name == method);
            return needs_capability.then_some((
                verdict,
                "to a client that lacks the capability",
                fix,
            ));
        }
        let capabilities = raw(self.capabilities.as_deref()?);
        match method.strip_prefix("notifications/")? {
            "message" if member(capabilities, "logging").is_none() => Some((
                Verdict::Breach,
                "without declaring `logging`",
                "Declare the `logging` capability, or log to stderr.",
            )),
            "resources/updated" if !self.has_subscribed_to_resource => Some((
                Verdict::Fragile,
                "though nobody subscribed",
                "Send it only for a URI that the client gave to `resources/subscribe`.",
            )),
            other => {
                let kind = other.strip_suffix("/list_changed")?;
                let is_declared = is_true(nested(capabilities, &[kind, "listChanged"]));
                let fix = "Declare `listChanged: true` in that capability.";
                (!is_declared).then_some((verdict, "without declaring `listChanged`", fix))
            }
        }
    }
}

/// The verdict on a message that was not asked for, the reason, and the cure.
type Unasked = (Verdict, &'static str, &'static str);
