//! Holds what the connection wrote to what happened.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::value::RawValue;

use linewire::internal::rules::JUNK_LIMIT;
use linewire::{Error, RpcError};

use super::Setup;
use super::ledger::{Asked, Ledger, Stage};
use crate::reference;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written<'a> {
    jsonrpc: &'a str,
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: Option<&'a str>,
    params: Option<serde_json::Value>,
    result: Option<&'a RawValue>,
    error: Option<Failure>,
}

#[derive(Deserialize)]
struct Failure {
    code: i64,
    #[serde(default)]
    data: serde_json::Value,
}

#[derive(Default)]
struct Tally {
    /// By id: results, errors, and refusals that name it in `data`.
    answers: BTreeMap<usize, usize>,
    answered_tags: BTreeSet<usize>,
    answered_batches: BTreeSet<u64>,
    junk_errors: usize,
    notes: Vec<usize>,
    requests: Vec<u64>,
    cancellations: BTreeSet<u64>,
}

/// Nothing may be wrong or repeated. If the run `is_complete`, nothing may be missing either.
pub(super) fn check(ledger: &Ledger, output: &[u8], setup: Setup, is_complete: bool) {
    assert!(ledger.faults.is_empty(), "{:?}", ledger.faults);
    let (lines, rest) = str::from_utf8(output)
        .unwrap()
        .rsplit_once('\n')
        .unwrap_or_default();
    assert!(!is_complete || rest.is_empty() && output.last().is_none_or(|&last| last == b'\n'));
    let mut tally = Tally::default();
    for line in lines.split_terminator('\n') {
        tally.line(ledger, line);
    }

    let mut expected = BTreeMap::<usize, (usize, usize)>::new();
    for asked in &ledger.asked {
        let (least, most) = answers_due(asked, ledger, setup);
        let sum = expected.entry(asked.id).or_default();
        *sum = (sum.0 + if is_complete { least } else { 0 }, sum.1 + most);
    }
    for (id, (least, most)) in expected {
        let count = tally.answers.remove(&id).unwrap_or(0);
        assert!(
            (least..=most).contains(&count),
            "id {id} got {count} answers, not {least} to {most}"
        );
    }
    assert!(
        tally.answers.is_empty(),
        "answers to nothing: {:?}",
        tally.answers
    );

    let junk = if setup.is_server {
        ledger.junk_lines
    } else {
        0
    };
    // A read that fails can cut off one more line.
    let may_be_tired = junk + ledger.refused_lines.len() > JUNK_LIMIT as usize;
    let allowed = if is_complete && !may_be_tired {
        junk..=junk
    } else {
        0..=junk + usize::from(setup.is_server)
    };
    assert!(
        allowed.contains(&tally.junk_errors),
        "{junk} lines of junk got: {lines:.2000}"
    );
    let notes = Vec::from_iter((0..ledger.notes.len()).filter(|&note| ledger.notes[note].is_due));
    assert!(
        tally.notes == notes || !is_complete && notes.starts_with(&tally.notes),
        "{:?}",
        tally.notes
    );

    assert!(
        tally.requests.is_sorted_by(|a, b| a < b),
        "calls were reordered or repeated"
    );
    for call in &ledger.calls {
        let outcome = call.outcome.as_ref().expect("a call never ended");
        let was_sent = tally.requests.contains(&call.number);
        let was_given_up = matches!(outcome, Err(Error::Timeout | Error::Cancelled));
        let told_peer = tally.cancellations.contains(&call.number);
        assert!(
            told_peer == (was_given_up && was_sent) || !is_complete && was_given_up,
            "{outcome:.40?}"
        );
        match outcome {
            Err(Error::Full) => assert!(!was_sent && setup.has_small_limits),
            Err(Error::Cancelled) if setup.has_small_limits => {}
            // With small limits, the response may have come while the call was still held back.
            Err(Error::Closed) => assert!(
                !is_complete || !call.was_answered || !was_sent || setup.has_small_limits,
                "a reply was lost"
            ),
            _ => assert!(was_sent || !is_complete, "a call was lost"),
        }
    }
}

/// The least and the most answers that a request gets.
fn answers_due(asked: &Asked, ledger: &Ledger, setup: Setup) -> (usize, usize) {
    let is_unserved = asked.stage == Stage::Sent;
    let was_refused = is_unserved && ledger.refused_lines.contains(&asked.line);
    if asked.stage == Stage::Cancelled || asked.is_torn && !setup.is_server {
        (0, 0)
    } else if was_refused && (asked.is_batched || !setup.is_server && setup.has_small_limits) {
        // One error answers a whole batch, and a client's output may have no room for one.
        (0, 1)
    } else {
        (1, 1)
    }
}

/// The inverse of `remote::spell`.
fn id_value(json: &str) -> usize {
    let digits = json
        .trim_matches('"')
        .trim_start_matches(r"\u0072")
        .trim_start_matches('r');
    digits.trim_end_matches(".0").parse().unwrap()
}

impl Tally {
    fn line(&mut self, ledger: &Ledger, line: &str) {
        // Reading the line below checks that it is one JSON value.
        assert_eq!(line.trim(), line);
        let Some(members) = reference::elements(line) else {
            let answered = self.message(ledger, line);
            return assert!(
                answered.is_none_or(|asked| !asked.is_batched),
                "left its batch: {line}"
            );
        };
        assert!(!members.is_empty());
        let answered = members
            .into_iter()
            .filter_map(|member| self.message(ledger, member));
        let batches =
            BTreeSet::from_iter(answered.map(|asked| asked.is_batched.then_some(asked.line)));
        for &batch in &batches {
            let is_new = self.answered_batches.insert(batch.expect("joined a batch"));
            assert!(
                is_new && batches.len() == 1,
                "batches were split or mixed: {line}"
            );
        }
    }

    /// Gives the request that the handler's own reply is for.
    fn message<'l>(&mut self, ledger: &'l Ledger, json: &str) -> Option<&'l Asked> {
        let written: Written<'_> = serde_json::from_str(json).unwrap();
        assert_eq!(written.jsonrpc, "2.0");
        let id = written.id.map(RawValue::get);
        let params = written.params.unwrap_or_default();
        let tag = match (written.method, id, written.result, written.error) {
            (Some("ask"), Some(id), None, None) => {
                self.requests.push(id.parse().unwrap());
                return None;
            }
            (Some("notifications/cancelled"), None, None, None) => {
                let number = params["requestId"].as_u64().unwrap();
                assert!(self.requests.contains(&number) && self.cancellations.insert(number));
                return None;
            }
            (Some("note"), None, None, None) => {
                let note = params[0].as_u64().unwrap() as usize;
                assert!(
                    !self.answered_tags.contains(&ledger.notes[note].tag),
                    "a note after the reply"
                );
                self.notes.push(note);
                return None;
            }
            (None, None, None, Some(Failure { code, data })) => {
                if data.is_null() {
                    self.junk_errors += usize::from(code == RpcError::PARSE_ERROR);
                } else {
                    let id = id_value(&data["id"].to_string());
                    assert!(
                        ledger.asked.iter().filter(|asked| asked.id == id).count() > 1,
                        "{json}"
                    );
                    *self.answers.entry(id).or_default() += 1;
                }
                return None;
            }
            (None, Some(_), None, Some(error)) => usize::try_from(error.code).ok(),
            (None, Some(_), Some(result), None) => {
                let (tag, _) = result.get()[1..].split_once(',').unwrap();
                let tag: usize = tag.parse().unwrap();
                assert!(
                    result.get() == ledger.asked[tag].params,
                    "a reply was changed"
                );
                Some(tag)
            }
            _ => panic!("no message of ours: {json}"),
        };
        *self.answers.entry(id_value(id?)).or_default() += 1;
        let asked = &ledger.asked[tag?];
        assert_eq!(id?, asked.id_json, "a reply was misrouted");
        assert_eq!(asked.stage, Stage::Answered, "a reply to id {}", asked.id);
        assert!(self.answered_tags.insert(tag?), "a reply was repeated");
        Some(asked)
    }
}
