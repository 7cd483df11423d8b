//! The user's code on this end: the handler, its workers, and a caller.

use std::sync::Arc;
use std::time::Duration;

use linewire::{
    Canceller, Diagnostic, Error, Event, Handler, Notification, Peer, Problem, Raw, Request,
    Responder, RpcError,
};
use serde_json::json;

use super::ledger::{Ledger, MAX_TIMEOUT, Note, OwnCall, Shared, Stage};
use crate::choices::Choices;

pub(super) struct Local {
    shared: Shared,
    peer: Peer,
    cancellers: Vec<Canceller>,
    /// How many messages were sent that no request accounts for.
    pub(super) sent: usize,
}

fn first_number(params: Option<Raw<'_>>) -> usize {
    let first = params.unwrap().elements().next().unwrap().unwrap();
    first.text().parse().unwrap()
}

/// A handler's errors have a request's tag as their code.
fn failure(tag: usize) -> RpcError {
    RpcError::new(tag as i64, "on purpose")
}

fn echo(responder: Responder) {
    let params = responder.params().cloned();
    responder.reply(&params);
}

impl Ledger {
    fn take_responder(&mut self, tag: usize) -> Option<Responder> {
        let asked = self.asked.get_mut(tag)?;
        let responder = asked.responder.take()?;
        self.answers += 1;
        if asked.stage == Stage::Running {
            asked.stage = Stage::Answered;
        }
        Some(responder)
    }

    fn note_cancellation(&mut self, id: usize) {
        for tag in 0..self.asked.len() {
            let asked = &mut self.asked[tag];
            let was_told = asked
                .context
                .as_ref()
                .is_some_and(|call| call.is_cancelled());
            // A reply that has been posted may have been sent already, or may lose the race.
            let is_in_flight = matches!(asked.stage, Stage::Waiting | Stage::Running);
            if asked.id == id && (is_in_flight || was_told) {
                let was_running =
                    std::mem::replace(&mut asked.stage, Stage::Cancelled) == Stage::Running;
                self.require(
                    was_told || !was_running,
                    "a worker missed its cancellation",
                    tag,
                );
            }
        }
    }

    fn end_call(&mut self, index: usize, outcome: Result<String, Error>) {
        let call = &mut self.calls[index];
        let has_cause = match &outcome {
            Ok(result) => result.starts_with(&format!("[{},", call.number)),
            Err(Error::Rpc(error)) => error.code() == call.number as i64,
            Err(Error::BadReply(_)) => call.was_answered,
            Err(Error::Timeout) => call.is_overdue(self.now),
            Err(Error::Cancelled) => call.was_cancelled,
            Err(Error::Full) => call.started.is_none() || call.is_too_old(self.now),
            Err(error) => matches!(error, Error::Closed),
        };
        if !has_cause || call.outcome.is_some() {
            let fault = format!("a call ended with {outcome:.40?}: {index}");
            self.faults.push(fault);
        }
        call.outcome = Some(outcome);
    }
}

impl Local {
    pub(super) fn new(shared: Shared, peer: Peer) -> Self {
        Self {
            shared,
            peer,
            cancellers: Vec::new(),
            sent: 0,
        }
    }

    /// One thing that another thread might do between two turns.
    pub(super) fn act(&mut self, choices: &mut Choices<'_>) {
        match choices.below(8) {
            ..3 => {
                let mut ledger = self.shared.lock();
                let held =
                    (0..ledger.asked.len()).filter(|&tag| ledger.asked[tag].responder.is_some());
                let held = Vec::from_iter(held);
                if let Some(tag) = choices.recent(held.len()).map(|index| held[index]) {
                    let responder = ledger.take_responder(tag).unwrap();
                    match choices.below(4) {
                        ..2 => echo(responder),
                        2 => responder.fail(failure(tag)),
                        _ => drop(responder),
                    }
                }
            }
            3 => self.note(choices),
            4 => {
                if let Some(index) = choices.recent(self.cancellers.len()) {
                    self.shared.lock().calls[index].was_cancelled = true;
                    self.cancellers[index].cancel();
                }
            }
            _ => self.call(Duration::from_millis(choices.pick(&[60_000, 100, 0]))),
        }
    }

    /// Says whether there was any call to answer.
    pub(super) fn answer_all(&self) -> bool {
        let mut ledger = self.shared.lock();
        let responders = (0..ledger.asked.len()).filter_map(|tag| ledger.take_responder(tag));
        responders.map(echo).count() > 0
    }

    /// Notifies about a call, whether or not it has ended.
    fn note(&mut self, choices: &mut Choices<'_>) {
        let mut ledger = self.shared.lock();
        let started = (0..ledger.asked.len()).filter(|&tag| ledger.asked[tag].context.is_some());
        let started = Vec::from_iter(started);
        if let Some(tag) = choices.recent(started.len()).map(|index| started[index]) {
            let asked = &ledger.asked[tag];
            let sent = asked
                .context
                .as_ref()
                .unwrap()
                .notify("note", &[ledger.notes.len()]);
            let is_due = sent.is_ok() && asked.stage == Stage::Running;
            ledger.notes.push(Note { tag, is_due });
            self.sent += 1;
        }
    }

    fn call(&mut self, timeout: Duration) {
        let index = self.cancellers.len();
        let call = self
            .peer
            .request("ask", &json!({"_meta": {"progressToken": index}}));
        let number = call.id();
        self.shared.lock().calls.push(OwnCall {
            number,
            timeout,
            ..OwnCall::default()
        });
        let (for_progress, for_reply) = (self.shared.clone(), self.shared.clone());
        let call = call
            .timeout(timeout)
            .max_timeout(MAX_TIMEOUT)
            .on_progress(move |_| {
                let ledger = &mut *for_progress.lock();
                let call = &mut ledger.calls[index];
                call.progressed = Some(ledger.now);
                let is_live = call.outcome.is_none() && !call.was_cancelled;
                ledger.require(is_live, "progress after the end of a call", index);
            });
        self.cancellers.push(call.on_reply(move |outcome| {
            for_reply
                .lock()
                .end_call(index, outcome.map(|raw| raw.text().into()));
        }));
        self.sent += 1;
    }

    fn defer(&self, request: Request<'_>, tag: usize) {
        self.shared.lock().asked[tag].stage = Stage::Waiting;
        self.shared.lock().has_deferred = true;
        let (shared, at_once) = (self.shared.clone(), request.method() == "at once");
        let witness = Arc::new(());
        let is_queued = Arc::downgrade(&witness);
        request.defer(move |responder| {
            drop(witness);
            let mut ledger = shared.lock();
            let asked = &mut ledger.asked[tag];
            let was_waiting = std::mem::replace(&mut asked.stage, Stage::Running) == Stage::Waiting;
            // With no handle left over, the connection reuses the record for a later call.
            asked.context = (!at_once).then(|| responder.context().clone());
            asked.responder = Some(responder);
            ledger.require(was_waiting, "a call started after its end", tag);
            if at_once {
                echo(ledger.take_responder(tag).unwrap());
            }
        });
        let stage = &mut self.shared.lock().asked[tag].stage;
        if *stage == Stage::Waiting && is_queued.strong_count() == 0 {
            *stage = Stage::Answered;
        }
    }
}

impl Handler for Local {
    fn request(&mut self, request: Request<'_>) {
        let (params, tag) = (request.params(), first_number(request.params()));
        let mut ledger = self.shared.lock();
        let asked = &ledger.asked[tag];
        let is_intact =
            params.unwrap().text() == asked.params && request.id().text() == asked.id_json;
        let is_new = asked.stage == Stage::Sent && !asked.is_torn;
        let mut namesakes = ledger.asked[..tag]
            .iter()
            .filter(|other| other.id == asked.id);
        let is_free =
            !namesakes.any(|other| matches!(other.stage, Stage::Waiting | Stage::Running));
        ledger.require(
            is_intact && is_new,
            "a request was changed or repeated",
            tag,
        );
        ledger.require(is_free, "an id in flight was served again", tag);
        ledger.asked[tag].stage = Stage::Answered;
        drop(ledger);
        match request.method() {
            "echo" => request.reply(&params),
            "fail" => request.fail(failure(tag)),
            "drop" => drop(request),
            "panic" => crate::panic_quietly(),
            _ => self.defer(request, tag),
        }
    }

    fn notification(&mut self, notification: Notification<'_>) {
        let (params, mut ledger) = (notification.params(), self.shared.lock());
        if notification.method() == "finish" {
            // A reply that is posted while lines are being dispatched races with their cancellations.
            ledger
                .take_responder(first_number(params))
                .into_iter()
                .for_each(echo);
        } else if let Ok(Some(id)) = params.unwrap().get("id") {
            ledger.note_cancellation(id.text().parse().unwrap());
        }
    }

    fn diagnostic(&mut self, diagnostic: &Diagnostic) {
        if let Problem::Overloaded | Problem::BatchTooLong(_) | Problem::LineTooLong(_) =
            diagnostic.problem()
        {
            let mut ledger = self.shared.lock();
            ledger.refused_lines.insert(diagnostic.line());
            // A waiting member of a batch is refused, by id, if no reply would fit when it starts.
            let mut waiting = ledger
                .asked
                .iter_mut()
                .filter(|it| it.stage == Stage::Waiting);
            if let Some(asked) = waiting.find(|it| it.id_json == diagnostic.excerpt()) {
                asked.stage = Stage::Answered;
            }
        }
    }

    fn event(&mut self, event: Event<'_>) {
        let mut ledger = self.shared.lock();
        ledger.is_ending |= !matches!(event, Event::Started { .. });
        if let Event::Closed { error, .. } = event {
            ledger.closings += 1;
            ledger.failed = error.is_some();
        }
    }
}
