//! Puts a handler's questions to the client, in the way of its era.

use std::time::Duration;

use linewire::{Responder, RpcError};
use serde_json::{Value, json};

use super::context::Answers;
use super::job::{Job, completed};
use crate::revision::code;
use crate::types::{Object, Shaped};
use crate::{InputRequest, InputRequired};

/// How often a handler may ask a legacy client for input within one request.
const MAX_ROUNDS: u8 = 32;
/// How long a legacy client has to answer a question, which may wait for a person.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(600);

impl Job {
    pub(super) fn ask(mut self, responder: Responder, input: &InputRequired, capabilities: &Value) {
        let lacking: Object = input
            .requests()
            .filter_map(|(_, r)| r.lacking_capability(capabilities))
            .collect();
        if let Some(name) = lacking.keys().next() {
            let text =
                format!("This needs the {name} capability, which the client has not declared");
            if !self.revision.is_modern() {
                return self.fail(responder, text);
            }
            let error = RpcError::new(code::MISSING_CAPABILITY, text);
            responder.fail(error.with_data(&json!({"requiredCapabilities": lacking})));
        } else if *input == InputRequired::new() {
            responder.fail(RpcError::internal(
                "the handler asked for input, with no question and no state",
            ));
        } else if self.revision.is_modern() {
            let mut result = input.clone().shape(self.revision);
            result.insert("resultType".into(), "input_required".into());
            responder.reply(&completed(result, self.revision, &self.server));
        } else if self.rounds == MAX_ROUNDS {
            self.fail(
                responder,
                format!("the handler asked for input more than {MAX_ROUNDS} times"),
            );
        } else {
            self.rounds += 1;
            let questions = input
                .requests()
                .map(|(key, request)| (key.to_owned(), request.clone()));
            let answers = Answers {
                responses: Object::new(),
                state: input.state().map(Into::into),
            };
            self.ask_legacy(responder, Vec::from_iter(questions).into_iter(), answers);
        }
    }

    /// Sends the questions one at a time, holding no thread, and then runs the handler again.
    fn ask_legacy(
        mut self,
        responder: Responder,
        mut questions: std::vec::IntoIter<(String, InputRequest)>,
        mut answers: Answers,
    ) {
        let Some((key, question)) = questions.next() else {
            self.answers = Some(answers);
            return self.start(responder);
        };
        let call = responder.context().clone();
        if call.is_cancelled() {
            return;
        }
        let request = call.peer().request(question.method(), question.params());
        let canceller = request.timeout(ANSWER_TIMEOUT).on_reply(move |answer| {
            match answer.and_then(|raw| Ok(responder.decode_part(raw)?)) {
                Ok(answer) => {
                    answers.responses.insert(key, answer);
                    self.ask_legacy(responder, questions, answers);
                }
                Err(error) => {
                    self.fail(responder, format!("{} failed: {error}", question.method()))
                }
            }
        });
        call.on_cancel(move || canceller.cancel());
    }
}
