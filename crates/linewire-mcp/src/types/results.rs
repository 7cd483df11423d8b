//! The results of tools, prompts and reads.

use std::borrow::Cow;

use linewire::{DecodeError, EncodeError, Payload, Raw};
use serde::de::{DeserializeOwned, Error as _};
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use super::content::{Content, ResourceContents};
use super::departures::Departures;
use super::json_text::JsonText;
use super::object::{FromJson, describe, deserialize_from_json, read_list};
use super::other_members::{OtherMembers, same_json};
use super::tree::decode_lossy;
use super::walk::{Walk, set_once};
use super::writer::{ObjectWriter, Shaped};
use crate::revision::Revision;

/// Refuses a result that is of another type than the one that is being read.
fn require_complete(result_type: Option<Raw<'_>>) -> Result<(), String> {
    match result_type.filter(|kind| !kind.is_null()) {
        Some(kind) if kind.as_str().is_none_or(|kind| kind != "complete") => {
            Err(format!("its resultType is {:.64}", kind.text()))
        }
        _ => Ok(()),
    }
}

/// What a tool call gives. A failure that the model should see is a result too: check
/// [`is_error`](Self::is_error).
///
/// ```
/// use linewire_mcp::{Content, ToolResult};
///
/// let result = ToolResult::new([Content::text("21 °C")])
///     .with_meta("station", 7)
///     .with_structured(serde_json::json!({"celsius": 21}));
/// assert_eq!(result.text(), "21 °C");
/// assert_eq!(result.meta("station").unwrap(), 7);
/// ```
#[derive(Clone, Debug, Default)]
pub struct ToolResult {
    content: Vec<Content>,
    structured: Option<JsonText>,
    is_error: Option<bool>,
    others: OtherMembers,
}

impl ToolResult {
    /// A success made of these blocks.
    pub fn new(content: impl IntoIterator<Item = Content>) -> Self {
        Self {
            content: content.into_iter().collect(),
            ..Self::default()
        }
    }

    /// A failure, in words that a model can act on.
    pub fn error(text: impl Into<String>) -> Self {
        Self {
            is_error: Some(true),
            ..Self::new([Content::text(text)])
        }
    }

    /// Adds a value for programs to read. A client whose revision cannot carry it gets the
    /// blocks, and the value as JSON text if no block is text.
    #[must_use]
    pub fn with_structured(mut self, value: Value) -> Self {
        self.structured = Some(JsonText::encode(&value));
        self
    }

    /// Sets a member of `_meta`.
    #[must_use]
    pub fn with_meta(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.others.set_meta(key, &value.into());
        self
    }

    /// The blocks.
    pub fn content(&self) -> &[Content] {
        &self.content
    }

    /// The text blocks, with a newline between each two.
    pub fn text(&self) -> String {
        let mut texts = self.content.iter().filter_map(Content::to_text);
        let mut joined = texts.next().map(Cow::into_owned).unwrap_or_default();
        for text in texts {
            joined.push('\n');
            joined.push_str(&text);
        }
        joined
    }

    /// The value for programs to read, as a tree that is built on first use.
    ///
    /// It is `None` also if no tree can be built: it would take over 256 MiB, nests over 128 deep,
    /// or has a key twice. [`structured_json`](Self::structured_json) has no such limits.
    pub fn structured(&self) -> Option<&Value> {
        self.structured.as_ref()?.tree(&[])
    }

    /// The value for programs to read, as JSON text with every digit that was sent.
    pub fn structured_json(&self) -> Option<Raw<'_>> {
        self.structured.as_ref().map(JsonText::raw)
    }

    /// Decodes the value for programs to read straight into `T`.
    ///
    /// ```
    /// # use linewire_mcp::ToolResult;
    /// let result = ToolResult::default().with_structured(serde_json::json!([1, 2]));
    /// assert_eq!(result.structured_as::<(u8, u8)>().unwrap(), (1, 2));
    /// ```
    ///
    /// # Errors
    /// If the result has no such value, or it does not fit `T`.
    pub fn structured_as<T: DeserializeOwned>(&self) -> Result<T, DecodeError> {
        let missing = || DecodeError::custom("the result has no structured content");
        decode_lossy(self.structured_json().ok_or_else(missing)?)
    }

    /// Whether the tool failed.
    pub fn is_error(&self) -> bool {
        self.is_error == Some(true)
    }

    /// A member of `_meta`.
    pub fn meta(&self, key: &str) -> Option<&Value> {
        self.others.tree(&["_meta", key])
    }

    /// Any member of a result that was received, by its name on the wire. This reads members that
    /// the protocol does not define.
    pub fn get(&self, member: &str) -> Option<&Value> {
        self.others.tree(&[member])
    }
}

impl ToolResult {
    const KNOWN: [&str; 4] = ["content", "structuredContent", "isError", "resultType"];
    /// A longer list is left to `read_list`, which counts first and so wastes no memory.
    const MAX_WALKED_BLOCKS: usize = 1024;

    /// Checks and reads a result in one pass. It gives back any that is unusual or at fault, for
    /// `from_json`.
    pub(crate) fn in_one_pass(result: Payload) -> Result<Self, Payload> {
        let json = JsonText::whole(result)?;
        let (mut content, mut structured, mut is_error) = (Vec::new(), None, None);
        let (mut list, mut result_type, mut walk) = (None, None, Walk::new(json.raw()));
        let object = walk.object(|walk, key| match key {
            "content" => {
                let blocks = walk.array(|walk| {
                    content.push(Content::walk(walk, &json)?);
                    (content.len() < Self::MAX_WALKED_BLOCKS).then_some(())
                });
                set_once(&mut list, blocks?)
            }
            "structuredContent" => set_once(&mut structured, json.part(walk.value()?)),
            "isError" => set_once(&mut is_error, walk.value()?.as_bool()?),
            "resultType" => set_once(
                &mut result_type,
                walk.plain_string().filter(|kind| *kind == "complete")?,
            ),
            _ => walk.value().map(drop),
        });
        if object.is_none() || list.is_none() || !walk.is_done() {
            return Err(json.source().clone());
        }
        let others = OtherMembers::new(json, &Self::KNOWN);
        Ok(Self {
            content,
            structured,
            is_error,
            others,
        })
    }
}

impl FromJson for ToolResult {
    fn from_json(json: JsonText, departures: &mut Departures) -> Result<Self, String> {
        let [blocks, structured, is_error, result_type] =
            json.raw().get_many(Self::KNOWN).map_err(describe)?;
        require_complete(result_type)?;
        let mut content = Vec::new();
        if blocks.is_some() {
            read_list(&json, ("content", blocks), &mut content, departures)?;
        } else if structured.is_some() {
            departures
                .tolerated
                .push("`content` is missing, and was read as an empty list".into());
        } else {
            let keys = json
                .members()
                .take(8)
                .map(|(key, _)| format!("{:.32}", key.as_json().text()));
            departures.tolerated.push(format!(
                "it has neither `content` nor `structuredContent`, only the members [{}]",
                Vec::from_iter(keys).join(", ")
            ));
        }
        let is_error = is_error
            .filter(|flag| !flag.is_null())
            .map(|flag| flag.text().parse());
        Ok(Self {
            content,
            structured: structured.map(|value| json.part(value)),
            is_error: is_error
                .transpose()
                .map_err(|_| "`isError` is not a boolean")?,
            others: OtherMembers::new(json, &Self::KNOWN),
        })
    }
}

deserialize_from_json!(ToolResult);

impl Serialize for ToolResult {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut map = to.serialize_map(None)?;
        map.serialize_entry("content", &self.content)?;
        if let Some(structured) = &self.structured {
            map.serialize_entry("structuredContent", structured)?;
        }
        if let Some(is_error) = self.is_error {
            map.serialize_entry("isError", &is_error)?;
        }
        self.others.finish(map)
    }
}

impl PartialEq for ToolResult {
    fn eq(&self, other: &Self) -> bool {
        same_json(self, other)
    }
}

impl Shaped for ToolResult {
    fn write_members(
        &self,
        revision: Revision,
        out: &mut ObjectWriter<'_>,
    ) -> Result<(), EncodeError> {
        let structured = self.structured_json();
        let is_carried = structured.is_some_and(|json| revision.has_structured(json.is_object()));
        let as_text = structured
            .filter(|_| !is_carried && self.content.iter().all(|block| block.kind() != "text"))
            .map(|json| Content::text(json.text()));
        out.list("content", self.content.iter().chain(&as_text), revision)?;
        if let Some(json) = structured.filter(|_| is_carried) {
            out.member("structuredContent", &json.to_json_unchecked())?;
        }
        if let Some(is_error) = self.is_error {
            out.member("isError", &is_error)?;
        }
        self.others.write(out)
    }

    fn result_meta(&self) -> Option<Raw<'_>> {
        self.others.meta()
    }
}

/// Who speaks a message of a prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// The person.
    User,
    /// The model.
    Assistant,
}

/// One message of a prompt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PromptMessage {
    role: Role,
    content: Content,
}

impl PromptMessage {
    /// A message that `role` speaks.
    pub fn new(role: Role, content: Content) -> Self {
        Self { role, content }
    }

    /// Who speaks it.
    pub fn role(&self) -> Role {
        self.role
    }

    /// What is said.
    pub fn content(&self) -> &Content {
        &self.content
    }
}

impl FromJson for PromptMessage {
    fn from_json(json: JsonText, departures: &mut Departures) -> Result<Self, String> {
        let [role, content] = json.raw().get_many(["role", "content"]).map_err(describe)?;
        let role = match role.and_then(|role| role.as_str()) {
            Some(role) if role == "user" => Role::User,
            Some(role) if role == "assistant" => Role::Assistant,
            _ => return Err("`role` is neither \"user\" nor \"assistant\"".into()),
        };
        let content = json.part(content.ok_or("missing field `content`")?);
        Ok(Self::new(role, Content::from_json(content, departures)?))
    }
}

impl Shaped for PromptMessage {
    fn write_members(
        &self,
        revision: Revision,
        out: &mut ObjectWriter<'_>,
    ) -> Result<(), EncodeError> {
        out.member("role", &self.role)?;
        self.content.write_object(revision, out.key("content"))
    }
}

/// A prompt, filled in with its arguments.
///
/// ```
/// use linewire_mcp::{Content, PromptMessage, PromptResult, Role};
///
/// let message = PromptMessage::new(Role::User, Content::text("Say hello."));
/// let prompt = PromptResult::new([message]).with_description("A greeting");
/// assert_eq!((prompt.description(), prompt.messages().len()), (Some("A greeting"), 1));
/// ```
#[derive(Clone, Debug, Default)]
pub struct PromptResult {
    description: Option<String>,
    messages: Vec<PromptMessage>,
    others: OtherMembers,
}

impl PromptResult {
    /// A prompt made of these messages.
    pub fn new(messages: impl IntoIterator<Item = PromptMessage>) -> Self {
        Self {
            messages: messages.into_iter().collect(),
            ..Self::default()
        }
    }

    /// Says what this prompt is.
    #[must_use]
    pub fn with_description(mut self, description: impl Into<String>) -> Self {
        self.description = Some(description.into());
        self
    }

    /// What this prompt is.
    pub fn description(&self) -> Option<&str> {
        self.description.as_deref()
    }

    /// The messages, in order.
    pub fn messages(&self) -> &[PromptMessage] {
        &self.messages
    }

    /// Any member of a result that was received, by its name on the wire, such as `_meta`.
    pub fn get(&self, member: &str) -> Option<&Value> {
        self.others.tree(&[member])
    }
}

impl FromJson for PromptResult {
    fn from_json(json: JsonText, departures: &mut Departures) -> Result<Self, String> {
        const KNOWN: [&str; 3] = ["description", "messages", "resultType"];
        let [description, list, result_type] = json.raw().get_many(KNOWN).map_err(describe)?;
        require_complete(result_type)?;
        let mut messages = Vec::new();
        read_list(&json, ("messages", list), &mut messages, departures)?;
        let description = description.map_or(Ok(None), decode_lossy);
        Ok(Self {
            description: description.map_err(|error| format!("description: {error}"))?,
            messages,
            others: OtherMembers::new(json, &KNOWN),
        })
    }
}

deserialize_from_json!(PromptResult);

impl Serialize for PromptResult {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut map = to.serialize_map(None)?;
        if let Some(description) = &self.description {
            map.serialize_entry("description", description)?;
        }
        map.serialize_entry("messages", &self.messages)?;
        self.others.finish(map)
    }
}

impl PartialEq for PromptResult {
    fn eq(&self, other: &Self) -> bool {
        same_json(self, other)
    }
}

impl Shaped for PromptResult {
    fn write_members(
        &self,
        revision: Revision,
        out: &mut ObjectWriter<'_>,
    ) -> Result<(), EncodeError> {
        if let Some(description) = &self.description {
            out.member("description", description)?;
        }
        out.list("messages", &self.messages, revision)?;
        self.others.write(out)
    }

    fn result_meta(&self) -> Option<Raw<'_>> {
        self.others.meta()
    }
}

/// The result of `resources/read`.
impl FromJson for Vec<ResourceContents> {
    fn from_json(json: JsonText, departures: &mut Departures) -> Result<Self, String> {
        let mut contents = Vec::new();
        let [list, result_type] = json
            .raw()
            .get_many(["contents", "resultType"])
            .map_err(describe)?;
        require_complete(result_type)?;
        read_list(&json, ("contents", list), &mut contents, departures)?;
        Ok(contents)
    }
}

impl Shaped for [ResourceContents] {
    fn write_members(
        &self,
        revision: Revision,
        out: &mut ObjectWriter<'_>,
    ) -> Result<(), EncodeError> {
        out.list("contents", self, revision)
    }
}

#[cfg(test)]
mod tests {
    use linewire::Kernel;

    use super::*;

    /// Says whether the one pass took `text`.
    fn assert_both_paths_agree(text: &str) -> bool {
        let payload = Payload::from(Raw::new(text, Kernel::detect()));
        let Ok(quick) = ToolResult::in_one_pass(payload.clone()) else {
            return false;
        };
        let mut departures = Departures::default();
        let general = JsonText::checked(payload)
            .and_then(|json| ToolResult::from_json(json, &mut departures));
        assert_eq!(
            format!("{:?}", Ok::<_, String>(quick)),
            format!("{general:?}"),
            "{text}"
        );
        assert_eq!(departures.sentences().count(), 0, "{text}");
        true
    }

    #[test]
    fn one_pass_takes_only_what_the_general_path_reads_the_same() {
        let usual = [
            r#"{"content":[{"type":"text","text":"a\n"},{"x":[1,{}],"type":"b"}],"isError":false}"#,
            r#"{"resultType": "complete", "structuredContent": {"a": [-1.5e3]}, "content": [], "_meta": null}"#,
        ];
        let pieces = [
            "",
            " ",
            ",",
            ":",
            "\"",
            "\\",
            "{",
            "}",
            "[",
            "]",
            "0",
            "\t",
            "é",
            "null",
            r"\u0074",
            r#""type":"a","#,
            r#""content":[],"#,
            r#""isError":true,"#,
            r#""structuredContent":1,"#,
            r#""resultType":"complete","#,
        ];
        for text in usual {
            assert!(assert_both_paths_agree(text), "{text}");
            for (at, piece) in (0..text.len()).flat_map(|at| pieces.map(|piece| (at, piece))) {
                for rest in [at, at + 1, text.len()] {
                    assert_both_paths_agree(&format!("{}{piece}{}", &text[..at], &text[rest..]));
                }
            }
        }
    }
}
