//! What a client has answered to a handler's questions, and how that is carried between the rounds
//! of a modern call.

use std::collections::BTreeMap;
use std::time::SystemTime;

use linewire::{Payload, Raw, RpcError};
use serde::{Deserialize, Serialize};

use super::params::string;
use super::seal::{self, Binding, Key};
use crate::types::{InputRequired, JsonText};

/// The most bytes of answers that one call keeps, over all of its rounds.
const MAX_ANSWER_BYTES: usize = 4 << 20;
/// The most bytes of a sealed state: the answers and the handler's own state, in base64.
const MAX_SEALED_BYTES: usize = 16 << 20;

/// The answers of all rounds so far.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Answers {
    pub by_key: BTreeMap<String, JsonText>,
    /// What the handler gave to [`InputRequired::with_state`].
    pub state: Option<String>,
    /// The keys of the questions that are open. An answer under any other key is ignored.
    open: Vec<String>,
}

impl Answers {
    /// The answers that go into the next round. A question that is asked again loses its answer.
    pub fn before(&self, next: &InputRequired) -> Self {
        let open: Vec<_> = next.requests().map(|(key, _)| key.to_owned()).collect();
        let mut by_key = self.by_key.clone();
        by_key.retain(|key, _| !open.contains(key));
        Self {
            by_key,
            state: next.state().map(Into::into),
            open,
        }
    }

    pub fn record(&mut self, key: &str, answer: Raw<'_>) -> Result<(), String> {
        let held: usize = self
            .by_key
            .values()
            .map(|json| json.raw().text().len())
            .sum();
        if held + answer.text().len() > MAX_ANSWER_BYTES {
            return Err(format!(
                "the answers of one call exceed {MAX_ANSWER_BYTES} bytes"
            ));
        } else if !answer.is_object() {
            return Err(format!("the answer to {key:?} is not an object"));
        }
        self.by_key
            .insert(key.to_owned(), JsonText::checked(answer.into())?);
        Ok(())
    }

    pub fn seal(&self, key: &Key, call: &Binding) -> Result<String, String> {
        let text = Payload::encode(self).map_err(|error| error.to_string())?;
        let sealed = seal::seal(key, call, text.text(), SystemTime::now())?;
        Some(sealed)
            .filter(|sealed| sealed.len() <= MAX_SEALED_BYTES)
            .ok_or_else(|| format!("the state of the call exceeds {MAX_SEALED_BYTES} bytes"))
    }

    /// Opens the `requestState` of a retry, and adds those of its `inputResponses` that were asked for.
    pub fn open(
        key: &Key,
        call: &Binding,
        state: Raw<'_>,
        responses: Option<Raw<'_>>,
    ) -> Result<Self, RpcError> {
        let refuse = |cause: &str| RpcError::invalid_params(format!("params.requestState {cause}"));
        let state = Some(state).filter(|state| state.text().len() <= MAX_SEALED_BYTES + 2);
        let state = string(state).ok_or_else(|| refuse("is not a state of this server's"))?;
        let text = seal::open(key, call, &state, SystemTime::now()).map_err(refuse)?;
        let mut answers: Self =
            serde_json::from_str(&text).map_err(|_| refuse("cannot be read"))?;
        for key in std::mem::take(&mut answers.open) {
            if let Some(answer) = responses.map(|all| all.get(&key)).transpose()?.flatten() {
                answers
                    .record(&key, answer)
                    .map_err(RpcError::invalid_params)?;
            }
        }
        Ok(answers)
    }
}
