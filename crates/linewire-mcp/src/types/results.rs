//! The results of tools, prompts and reads.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Content, Object, ResourceContents, Shaped, object};
use crate::Revision;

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
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolResult {
    #[serde(default)]
    content: Vec<Content>,
    #[serde(skip_serializing_if = "Option::is_none")]
    structured_content: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    is_error: Option<bool>,
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    meta: Option<Object>,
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

    /// Adds a value for programs to read. A client whose revision cannot carry it gets only the
    /// blocks.
    #[must_use]
    pub fn with_structured(mut self, value: Value) -> Self {
        self.structured_content = Some(value);
        self
    }

    /// Sets a member of `_meta`.
    #[must_use]
    pub fn with_meta(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.meta
            .get_or_insert_default()
            .insert(key.to_owned(), value.into());
        self
    }

    /// The blocks.
    pub fn content(&self) -> &[Content] {
        &self.content
    }

    /// The text blocks, with a newline between each two.
    pub fn text(&self) -> String {
        self.content
            .iter()
            .filter_map(Content::as_text)
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// The value for programs to read.
    pub fn structured(&self) -> Option<&Value> {
        self.structured_content.as_ref()
    }

    /// Whether the tool failed.
    pub fn is_error(&self) -> bool {
        self.is_error == Some(true)
    }

    /// A member of `_meta`.
    pub fn meta(&self, key: &str) -> Option<&Value> {
        self.meta.as_ref()?.get(key)
    }
}

impl Shaped for ToolResult {
    fn shape(self, revision: Revision) -> Object {
        let structured = self
            .structured_content
            .filter(|v| revision.has_structured(v.is_object()));
        let members = [
            ("content", Some(shape_all(self.content, revision))),
            ("structuredContent", structured),
            ("isError", self.is_error.map(Value::from)),
            ("_meta", self.meta.map(Value::from)),
        ];
        members
            .into_iter()
            .filter_map(|(k, v)| Some((k.to_owned(), v?)))
            .collect()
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

impl Shaped for PromptMessage {
    fn shape(self, revision: Revision) -> Object {
        let role = serde_json::json!(self.role);
        object([
            ("role", role),
            ("content", self.content.shape(revision).into()),
        ])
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
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PromptResult {
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    messages: Vec<PromptMessage>,
}

impl PromptResult {
    /// A prompt made of these messages.
    pub fn new(messages: impl IntoIterator<Item = PromptMessage>) -> Self {
        Self {
            description: None,
            messages: messages.into_iter().collect(),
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
}

impl Shaped for PromptResult {
    fn shape(self, revision: Revision) -> Object {
        let mut result = object([("messages", shape_all(self.messages, revision))]);
        result.extend(
            self.description
                .map(|text| ("description".into(), text.into())),
        );
        result
    }
}

impl Shaped for Vec<ResourceContents> {
    fn shape(self, revision: Revision) -> Object {
        object([("contents", shape_all(self, revision))])
    }
}

fn shape_all(items: Vec<impl Shaped>, revision: Revision) -> Value {
    items.into_iter().map(|item| item.shape(revision)).collect()
}
