//! A server's questions to its client.

use std::collections::BTreeMap;

use linewire::internal::{Decoder, Encoder};
use linewire::{EncodeError, Raw};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::departures::Departures;
use super::json_text::JsonText;
use super::object::{FromJson, Object, describe, deserialize_from_json, require_strings};
use super::other_members::{OtherMembers, same_json};
use super::writer::{ObjectWriter, Shaped};
use crate::revision::Revision;

/// The most questions that are read from one result.
const MAX_QUESTIONS: usize = 1024;

const ELICITATION: &str = "elicitation/create";
const SAMPLING: &str = "sampling/createMessage";
const ROOTS: &str = "roots/list";

/// A server's answer that it needs more before it can finish a request.
///
/// A handler returns it as its error, and runs again with the answers in
/// [`Context::input`](crate::Context::input). That holds in both eras: a modern client gets an
/// `input_required` result and retries, and a legacy client is sent each question as a request. A
/// client meets it as [`Error::InputRequired`](crate::Error::InputRequired).
///
/// ```
/// use linewire_mcp::{Context, Failure, InputRequired};
/// use serde_json::json;
///
/// fn count_roots(_: (), cx: Context) -> Result<String, Failure> {
///     let Some(answer) = cx.input("roots") else {
///         return Err(InputRequired::new().with_request("roots", "roots/list", json!({})).into());
///     };
///     Ok(answer["roots"].as_array().map_or(0, Vec::len).to_string())
/// }
/// ```
#[derive(Clone, Debug, Default)]
pub struct InputRequired {
    input_requests: BTreeMap<String, InputRequest>,
    request_state: Option<String>,
    /// Boxed, since this type is a variant of every call's error.
    others: Box<OtherMembers>,
}

/// Why a client cannot be asked.
#[derive(Debug)]
pub(crate) enum Unaskable {
    /// The handler asked something that is no question of the client's revision.
    Invalid(String),
    /// The client has not declared the capabilities in `required`.
    Undeclared { sentence: String, required: Object },
}

impl InputRequired {
    /// Asks nothing yet. Add a request, a state or both.
    pub fn new() -> Self {
        Self::default()
    }

    /// Asks a question, whose answer comes back under `key`. `method` is `elicitation/create`,
    /// `sampling/createMessage` or `roots/list`.
    #[must_use]
    pub fn with_request(mut self, key: &str, method: &str, params: Value) -> Self {
        let mut request = InputRequest(JsonText::of_strings(&[("method", method)]));
        if !params.is_null() {
            request.0 = request.0.with("params", &params);
        }
        self.input_requests.insert(key.to_owned(), request);
        self
    }

    /// Sets a text that comes back with the answers. It passes through the client, which can read
    /// it.
    #[must_use]
    pub fn with_state(mut self, state: impl Into<String>) -> Self {
        self.request_state = Some(state.into());
        self
    }

    /// The questions, with their keys.
    pub fn requests(&self) -> impl Iterator<Item = (&str, &InputRequest)> {
        self.input_requests
            .iter()
            .map(|(key, request)| (key.as_str(), request))
    }

    /// The text that must come back with the answers.
    pub fn state(&self) -> Option<&str> {
        self.request_state.as_deref()
    }

    /// Any member of a result that was received, by its name on the wire, such as `_meta`.
    pub fn get(&self, member: &str) -> Option<&Value> {
        self.others.tree(&[member])
    }

    /// The whole result as JSON text, if it was received.
    pub fn json(&self) -> Option<Raw<'_>> {
        self.others.whole()
    }

    /// Checks the questions, and puts them in the form of `revision`. `declared` is the client's
    /// capabilities.
    pub(crate) fn for_client(
        mut self,
        revision: Revision,
        declared: Raw<'_>,
    ) -> Result<Self, Unaskable> {
        if self.input_requests.is_empty() && self.request_state.is_none() {
            let sentence = "the handler asked for input, with no question and no state";
            return Err(Unaskable::Invalid(sentence.into()));
        }
        let mut required = Object::new();
        for (key, request) in &mut self.input_requests {
            request
                .check()
                .map_err(|cause| Unaskable::Invalid(format!("the question {key:?} {cause}")))?;
            match request.lacking(revision, declared) {
                Some((name, part)) => {
                    let parts = required.entry(name).or_insert_with(|| json!({}));
                    if let Some(part) = part {
                        parts[part] = json!({});
                    }
                }
                None => request.put_in(revision)?,
            }
        }
        let Some((name, parts)) = required.iter().next() else {
            return Ok(self);
        };
        let part = parts.as_object().and_then(|parts| parts.keys().next());
        let part = part
            .map(|part| format!(" with `{part}`"))
            .unwrap_or_default();
        let sentence =
            format!("This needs the {name} capability{part}, which the client has not declared");
        Err(Unaskable::Undeclared { sentence, required })
    }
}

impl FromJson for InputRequired {
    fn from_json(json: JsonText, departures: &mut Departures) -> Result<Self, String> {
        const KNOWN: [&str; 2] = ["inputRequests", "requestState"];
        let members = json.raw().get_many(KNOWN).map_err(describe)?;
        let [requests, state] = members.map(|member| member.filter(|raw| !raw.is_null()));
        // Keys and the state must go back exactly as they came, so none is mended.
        let exact = |raw| {
            Decoder::new()
                .decode::<String>(raw)
                .map_err(|error| error.to_string())
        };
        let mut input_requests = BTreeMap::new();
        for member in requests.iter().flat_map(Raw::members) {
            let (key, request) = member.map_err(describe)?;
            let request = InputRequest::from_json(json.part(request), departures)?;
            if input_requests
                .insert(exact(key.as_json().as_raw())?, request)
                .is_some()
            {
                return Err("two questions have the same key".into());
            } else if input_requests.len() > MAX_QUESTIONS {
                return Err(format!("it has more than {MAX_QUESTIONS} questions"));
            }
        }
        Ok(Self {
            input_requests,
            request_state: state.map(exact).transpose()?,
            others: Box::new(OtherMembers::new(json, &KNOWN)),
        })
    }
}

deserialize_from_json!(InputRequired);

impl Serialize for InputRequired {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut map = to.serialize_map(None)?;
        if !self.input_requests.is_empty() {
            map.serialize_entry("inputRequests", &self.input_requests)?;
        }
        if let Some(state) = &self.request_state {
            map.serialize_entry("requestState", state)?;
        }
        self.others.finish(map)
    }
}

impl PartialEq for InputRequired {
    fn eq(&self, other: &Self) -> bool {
        same_json(self, other)
    }
}

impl Shaped for InputRequired {
    fn write_members(&self, _: Revision, out: &mut ObjectWriter<'_>) -> Result<(), EncodeError> {
        if !self.input_requests.is_empty() {
            let mut requests = ObjectWriter::open(out.key("inputRequests"));
            for (key, request) in &self.input_requests {
                let request = request.0.raw().to_json_unchecked();
                Encoder::default().value(requests.any_key(key)?, &request)?;
            }
            requests.close();
        }
        if let Some(state) = &self.request_state {
            out.member("requestState", state)?;
        }
        self.others.write(out)
    }

    fn result_meta(&self) -> Option<Raw<'_>> {
        self.others.meta()
    }
}

/// One question from a server to its client.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(transparent)]
pub struct InputRequest(JsonText);

impl InputRequest {
    /// What kind of question it is, such as `elicitation/create`.
    pub fn method(&self) -> &str {
        self.0.string(&["method"]).unwrap_or_default()
    }

    /// The question, or null. Its tree is built on first use, within the limits that
    /// [`ToolResult::structured`](crate::ToolResult::structured) states.
    pub fn params(&self) -> &Value {
        self.0.tree(&["params"]).unwrap_or(&Value::Null)
    }

    /// The question as JSON text.
    pub fn params_json(&self) -> Option<Raw<'_>> {
        self.0.find(&["params"])
    }

    fn has_param(&self, key: &str) -> bool {
        self.0
            .find(&["params", key])
            .is_some_and(|raw| !raw.is_null())
    }

    fn mode(&self) -> Option<&str> {
        self.0.string(&["params", "mode"])
    }

    /// Refuses what is a question in no revision.
    fn check(&self) -> Result<(), String> {
        let method = self.method();
        let has_known_mode = !self.has_param("mode") || matches!(self.mode(), Some("form" | "url"));
        if ![ELICITATION, SAMPLING, ROOTS].contains(&method) {
            Err(format!(
                "has the method {method:?}, but a client answers only {ELICITATION}, {SAMPLING} and {ROOTS}"
            ))
        } else if self
            .params_json()
            .map_or(method != ROOTS, |params| !params.is_object())
        {
            Err("needs params that are a JSON object".into())
        } else if method == ELICITATION && !has_known_mode {
            Err("has a mode that is neither \"form\" nor \"url\"".into())
        } else {
            Ok(())
        }
    }

    /// The capability that this question needs and the client lacks, and the part of it. A
    /// capability that `revision` does not define counts as lacking.
    ///
    /// See <https://modelcontextprotocol.io/specification/2025-11-25/client/elicitation#capabilities>
    /// and <https://modelcontextprotocol.io/specification/2025-11-25/client/sampling#capabilities>.
    fn lacking(
        &self,
        revision: Revision,
        declared: Raw<'_>,
    ) -> Option<(&'static str, Option<&'static str>)> {
        fn member<'a>(object: Option<Raw<'a>>, key: &str) -> Option<Raw<'a>> {
            object?.get(key).ok()?.filter(|raw| !raw.is_null())
        }
        let (name, since) = match self.method() {
            ELICITATION => ("elicitation", Revision::V2025_06_18),
            SAMPLING => ("sampling", Revision::V2024_11_05),
            _ => ("roots", Revision::V2024_11_05),
        };
        let capability = member(Some(declared), name).filter(|_| revision >= since);
        let has_part =
            |part| revision >= Revision::V2025_11_25 && member(capability, part).is_some();
        let part = match self.method() {
            SAMPLING if self.has_param("tools") || self.has_param("toolChoice") => Some("tools"),
            ELICITATION if self.mode() == Some("url") => Some("url"),
            // An `elicitation` that names no mode means forms.
            ELICITATION if has_part("url") => Some("form"),
            _ => None,
        };
        (!part.map_or(capability.is_some(), has_part)).then_some((name, part))
    }

    /// Only the schema of 2025-11-25 has `elicitationId`, and requires it with a URL. The schema
    /// of 2025-06-18 has no `mode`.
    fn put_in(&mut self, revision: Revision) -> Result<(), Unaskable> {
        let Some(params) = self.params_json().filter(|_| self.method() == ELICITATION) else {
            return Ok(());
        };
        let params = self.0.part(params);
        let params = match revision {
            Revision::V2025_06_18 => params.without("mode"),
            Revision::V2025_11_25
                if self.mode() == Some("url") && !self.has_param("elicitationId") =>
            {
                let mut id = [0; 16];
                getrandom::fill(&mut id).map_err(|error| {
                    Unaskable::Invalid(format!("no random id could be made: {error}"))
                })?;
                params.with(
                    "elicitationId",
                    &format!("{:032x}", u128::from_le_bytes(id)),
                )
            }
            Revision::V2025_11_25 => return Ok(()),
            _ => params.without("elicitationId"),
        };
        self.0 = self.0.with("params", &params.raw().to_json_unchecked());
        Ok(())
    }
}

impl FromJson for InputRequest {
    fn from_json(json: JsonText, _: &mut Departures) -> Result<Self, String> {
        require_strings(json.raw(), ["method"])?;
        Ok(Self(json))
    }
}

deserialize_from_json!(InputRequest);
