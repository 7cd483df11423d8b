//! Asking the user a typed question.
//!
//! The rules are those of <https://modelcontextprotocol.io/specification/2026-07-28/client/elicitation>.

use linewire::{Payload, Raw, RpcError};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::exchange::no_arguments;
use super::failure::Failure;
use super::state::Context;
use crate::revision::Revision;
use crate::schema::{InputRules, Refusal, input_schema};
use crate::types::{InputRequired, Object};

/// The keywords that a form's field may have. Others are still enforced on the answer.
const FIELD_KEYWORDS: [&str; 13] = [
    "type",
    "title",
    "description",
    "default",
    "enum",
    "format",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "items",
    "minItems",
    "maxItems",
];
const FORMATS: [&str; 4] = ["date", "date-time", "email", "uri"];

/// What a user did with a question. See [`Context::elicit`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer<T> {
    /// The user agreed, and gave this.
    Accepted(T),
    /// The user said no.
    Declined,
    /// The user closed the question without choosing.
    Cancelled,
}

impl Context {
    /// Asks the user to fill in a form with the fields of `T`, or just to confirm if `T` is `()`.
    ///
    /// Use it with `?`. The first time, that ends the handler with the question. The handler then
    /// runs again from the top, and this gives the answer. `key` tells a call's questions apart.
    ///
    /// ```
    /// use linewire_mcp::{Answer, Context, Failure};
    ///
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Guest {
    ///     name: String,
    /// }
    ///
    /// fn book(_: (), cx: Context) -> Result<String, Failure> {
    ///     Ok(match cx.elicit::<Guest>("guest", "Who is coming?")? {
    ///         Answer::Accepted(guest) => format!("Booked for {}", guest.name),
    ///         Answer::Declined | Answer::Cancelled => "Not booked".into(),
    ///     })
    /// }
    /// ```
    ///
    /// # Errors
    /// The question, until it is answered. Also if a field of `T` is not a string, a number, a
    /// boolean, a unit enum or a list of one, or if the answer does not fit `T`.
    pub fn elicit<T: DeserializeOwned + JsonSchema>(
        &self,
        key: &str,
        message: &str,
    ) -> Result<Answer<T>, Failure> {
        let question =
            || Ok(json!({"message": message, "requestedSchema": form::<T>(self.revision())?}));
        self.answer_to(key, question, |content| {
            let decoded = InputRules::derived::<T>()?
                .decode(content, true, |raw| Payload::from(raw).decode());
            decoded.map_err(|(Refusal::Malformed(cause) | Refusal::Invalid(cause))| {
                format!("the answer to {key:?} does not fit its form: {cause}").into()
            })
        })
    }

    /// Asks the user to open `url`, for what must not pass through the client, such as a password.
    /// It is used as [`elicit`](Self::elicit) is. Acceptance says only that the user agreed to go there.
    ///
    /// # Errors
    /// The question, until it is answered.
    pub fn elicit_url(&self, key: &str, message: &str, url: &str) -> Result<Answer<()>, Failure> {
        self.answer_to(
            key,
            || Ok(json!({"mode": "url", "message": message, "url": url})),
            |_| Ok(()),
        )
    }

    fn answer_to<T>(
        &self,
        key: &str,
        question: impl FnOnce() -> Result<Value, Failure>,
        read: impl FnOnce(Raw<'_>) -> Result<T, Failure>,
    ) -> Result<Answer<T>, Failure> {
        let Some(answer) = self
            .0
            .details
            .as_ref()
            .and_then(|details| details.answers.by_key.get(key))
        else {
            return Err(InputRequired::new()
                .with_request(key, "elicitation/create", question()?)
                .into());
        };
        let content = answer.find(&["content"]).filter(Raw::is_object);
        match answer.string(&["action"]) {
            Some("accept") => read(content.unwrap_or_else(no_arguments)).map(Answer::Accepted),
            Some("decline") => Ok(Answer::Declined),
            Some("cancel") => Ok(Answer::Cancelled),
            _ => Err(RpcError::invalid_params(format!(
                "the answer to {key:?} has no valid action"
            ))
            .into()),
        }
    }
}

/// The schema of `T`, cut down to the flat form that a client can show.
fn form<T: JsonSchema>(revision: Revision) -> Result<Object, Failure> {
    let mut schema = input_schema::<T>();
    schema.retain(|keyword, _| ["type", "properties", "required"].contains(&keyword.as_str()));
    for (name, field) in schema["properties"].as_object_mut().into_iter().flatten() {
        let is_choices = field["items"]["type"] == "string" && field["items"]["enum"].is_array();
        match field["type"].as_str() {
            Some("string" | "number" | "integer" | "boolean") => {}
            Some("array") if is_choices && revision >= Revision::V2025_11_25 => {}
            _ => {
                return Err(format!(
                    "a form in revision {revision} cannot ask for the field {name:?}"
                )
                .into());
            }
        }
        field.as_object_mut().into_iter().for_each(|field| {
            field.retain(|keyword, value| match keyword.as_str() {
                "format" => FORMATS.iter().any(|known| value == known),
                keyword => FIELD_KEYWORDS.contains(&keyword) && !value.is_null(),
            });
        });
    }
    Ok(schema)
}
