//! Follows each call from its request to its reply, its cancellation or the end of the file.

use std::rc::Rc;

use linewire_core::{Id, Raw};

use crate::inspect::calls::{CALL_LIMIT, OpenCall};
use crate::inspect::conversation::{Conversation, cancelled_id};
use crate::inspect::entry::Place;
use crate::inspect::problem::ProblemKind;
use crate::inspect::roles::Side;
use crate::inspect::summary::{Latency, ListedCall};
use crate::inspect::timeline::{self, Ending, Outcome};
use crate::json::{abridged, entries, is_true, member, string_member, wording};
use crate::judge::{Question, Severity};
use crate::term;

use super::{TEXT_LIMIT, Tally};

/// The most unanswered or cancelled calls that are listed. All are counted.
const LISTED: usize = 1000;

/// The most warnings that are kept.
const WARNING_LIMIT: usize = 100;

impl Tally<'_> {
    /// Opens a call, and says so if its id is in use.
    pub(super) fn request(
        &mut self,
        place: Place,
        from: Side,
        id: Id<'_>,
        method: Rc<str>,
        params: Raw<'_>,
        text: &[u8],
    ) -> Option<String> {
        let tool = member(params, "name").filter(|_| &*method == "tools/call");
        let tool = tool.map(|name| self.tools.intern(&wording(name, 128)));
        if let Some(tool) = &tool {
            self.summary
                .tools
                .entry(tool.to_string())
                .or_default()
                .calls += 1;
        }
        let row = self.report.add_row(|| {
            let place = Place {
                from: Some(from),
                ..place
            };
            timeline::Row::call(
                place,
                tool.as_ref().unwrap_or(&method),
                arguments(&method, params),
            )
        });
        let limit = CALL_LIMIT / self.conversations.len();
        let conversation = self.conversation(place);
        let subject = conversation.subject(&method, params);
        let altered = conversation.check_retry(subject, params);
        let call = OpenCall {
            id: term::excerpt(id.text(), 64),
            question: Question::new(&method, Some(params)),
            method,
            tool,
            subject,
            place,
            row,
            is_cancelled: false,
        };
        let earlier = conversation.calls[from as usize].open(id, call, limit);
        if let Some(cause) = altered {
            self.flag(place, ProblemKind::AlteredState, cause, text);
        }
        let earlier = earlier?;
        self.end_call(
            &earlier,
            place,
            Outcome::Unknown,
            Some("its id was used again".into()),
        );
        Some(format!(
            "id {} is still in use by line {}",
            earlier.id, earlier.place.line
        ))
    }

    pub(super) fn notification(
        &mut self,
        place: Place,
        from: Side,
        method: Option<&str>,
        params: Raw<'_>,
    ) {
        let conversation = self.conversation(place);
        let cancelled = cancelled_id(method, Some(params))
            .and_then(|id| conversation.calls[from as usize].get(id));
        if let Some(open) = cancelled.filter(|call| !call.is_cancelled) {
            open.is_cancelled = true;
            let (call, reason) = (
                open.clone(),
                member(params, "reason").map(|it| wording(it, TEXT_LIMIT)),
            );
            self.summary.cancelled += 1;
            if call.is_subscription() || &*call.method == "server/discover" {
                return self.end_call(
                    &call,
                    place,
                    Outcome::Unknown,
                    Some("ended by its sender".into()),
                );
            }
            self.summary.abandoned += 1;
            if self.summary.abandoned_calls.len() < LISTED {
                let after_us = call.time_until(place);
                self.summary.abandoned_calls.push(ListedCall {
                    after_us,
                    reason: reason.clone(),
                    ..listed(&call, from)
                });
            }
            self.end_call(&call, place, Outcome::Cancelled, reason);
        } else if method == Some("notifications/tools/list_changed") {
            conversation.judge.forget_tools();
        } else if method == Some("notifications/message") {
            let part = |name| {
                member(params, name)
                    .map(|it| wording(it, TEXT_LIMIT))
                    .unwrap_or_default()
            };
            self.report.add_row(|| {
                timeline::Row::note(place, "log", format!("{} {}", part("level"), part("data")))
            });
        }
    }

    /// Ends a call with its result or its error, which is `body`.
    pub(super) fn reply(
        &mut self,
        place: Place,
        from: Side,
        call: &OpenCall,
        is_error: bool,
        body: Raw<'_>,
        text: &[u8],
    ) {
        let say = |value: Option<Raw<'_>>| value.map(|it| wording(it, TEXT_LIMIT));
        let (outcome, detail) = if is_error {
            let [message, code] =
                ["message", "code"].map(|name| say(member(body, name)).unwrap_or_default());
            (Outcome::Error, Some(format!("{message} ({code})")))
        } else if is_true(member(body, "isError")) {
            (
                Outcome::ToolError,
                say(entries(body, "content").find_map(|block| member(block, "text"))),
            )
        } else if string_member(body, "resultType").as_deref() == Some("input_required") {
            self.conversation(place)
                .note_question(call.subject, place.line, body);
            (Outcome::InputRequired, None)
        } else {
            (Outcome::Ok, None)
        };
        self.answered(call, place, outcome, detail);

        if from == Side::Server && !is_error {
            for violation in self.conversation(place).judge.result(&call.question, body) {
                let cause = format!("{} {}. {}", violation.path, violation.rule, violation.cure);
                if violation.severity != Severity::Warning {
                    self.flag(place, ProblemKind::BadResult, cause, text);
                } else if self.summary.warnings.len() < WARNING_LIMIT {
                    self.summary.warnings.insert(cause);
                }
            }
        }
    }

    pub(super) fn answered(
        &mut self,
        call: &OpenCall,
        place: Place,
        outcome: Outcome,
        detail: Option<String>,
    ) {
        self.summary.answered += 1;
        if let Some(us) = call.time_until(place).filter(|_| !call.is_subscription()) {
            let times = self.latencies.entry(Rc::clone(&call.method));
            // Only a time past 2^63 microseconds is refused.
            let _ = times.or_insert_with(Latency::histogram).record(us);
        }
        self.end_call(call, place, outcome, detail);
    }

    /// Enters how a call ended, under its tool and in the timeline.
    fn end_call(
        &mut self,
        call: &OpenCall,
        place: Place,
        outcome: Outcome,
        detail: Option<String>,
    ) {
        let latency_us = call.time_until(place);
        if let Some(counts) = call
            .tool
            .as_deref()
            .and_then(|tool| self.summary.tools.get_mut(tool))
        {
            counts.max_us = counts.max_us.max(latency_us);
            counts.tool_errors += u64::from(outcome == Outcome::ToolError);
            counts.errors += u64::from(outcome == Outcome::Error);
            counts.cancelled += u64::from(outcome == Outcome::Cancelled);
            counts.unanswered += u64::from(outcome == Outcome::Unanswered);
            if matches!(outcome, Outcome::ToolError | Outcome::Error) {
                counts.last_error.clone_from(&detail);
            }
        }
        self.report.end_row(
            call.row,
            Ending {
                outcome,
                latency_us,
                detail,
            },
            || {
                let name = call.tool.as_ref().unwrap_or(&call.method);
                timeline::Row::call(
                    Place {
                        from: None,
                        ..place
                    },
                    name,
                    format!("(the call on line {})", call.place.line),
                )
            },
        );
    }

    pub(super) fn end_conversation(&mut self, conversation: Conversation) {
        let is_two_sided = self.is_two_sided();
        for (from, calls) in [Side::Client, Side::Server]
            .into_iter()
            .zip(conversation.calls)
        {
            self.summary.not_followed += if is_two_sided { calls.forgotten } else { 0 };
            for call in calls
                .into_waiting()
                .filter(|call| is_two_sided && !call.is_subscription())
            {
                if self.has_gaps {
                    self.summary.not_followed += 1;
                    continue;
                }
                self.summary.unanswered += 1;
                if self.summary.unanswered_calls.len() < LISTED {
                    self.summary.unanswered_calls.push(listed(&call, from));
                }
                self.end_call(
                    &call,
                    Place {
                        us: None,
                        ..call.place
                    },
                    Outcome::Unanswered,
                    None,
                );
            }
        }
    }
}

/// What the timeline shows of a request's params.
fn arguments(method: &str, params: Raw<'_>) -> String {
    if method == "tools/call" {
        return member(params, "arguments")
            .map(|it| abridged(it, TEXT_LIMIT))
            .unwrap_or_default();
    }
    let members = params
        .members()
        .map_while(Result::ok)
        .filter(|(key, _)| *key != "_meta");
    let members = members.take(8).map(|(key, value)| {
        format!(
            "{}={}",
            String::from_iter(key.chars().take(40)),
            abridged(value, 80)
        )
    });
    Vec::from_iter(members).join(" ")
}

fn listed(call: &OpenCall, from: Side) -> ListedCall {
    ListedCall {
        line: call.place.line,
        from,
        id: call.id.clone(),
        method: call.method.to_string(),
        tool: call.tool.as_deref().map(str::to_owned),
        after_us: None,
        reason: None,
    }
}
