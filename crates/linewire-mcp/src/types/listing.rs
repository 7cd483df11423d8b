//! What a server says about itself and what it offers.

use linewire::EncodeError;
use schemars::JsonSchema;
use serde_json::{Value, json};

use super::json_text::JsonText;
use super::object::open_object;
use super::writer::{ObjectWriter, Shaped, copy_members};
use crate::revision::Revision;
use crate::schema::{InputSource, input_schema, output_schema};

open_object! {
    /// The name and version of a server or a client.
    Implementation requires "name"
}

impl Implementation {
    /// Names a program. [`with`](Self::with) adds a `title`, `description`, `websiteUrl` or `icons`.
    pub fn new(name: &str, version: &str) -> Self {
        Self(JsonText::of_strings(&[
            ("name", name),
            ("version", version),
        ]))
    }

    /// The program's name.
    pub fn name(&self) -> &str {
        self.string("name").unwrap_or_default()
    }

    /// The program's version.
    pub fn version(&self) -> &str {
        self.string("version").unwrap_or_default()
    }
}

impl Shaped for Implementation {
    fn write_members(
        &self,
        revision: Revision,
        out: &mut ObjectWriter<'_>,
    ) -> Result<(), EncodeError> {
        let dropped: &[_] = if revision < Revision::V2025_11_25 {
            &["description", "websiteUrl"]
        } else {
            &[]
        };
        copy_members(self.json(), dropped, revision, out)
    }
}

/// What a tool tells the host about its effects. A client should trust it only as far as it trusts
/// the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hint {
    /// The tool changes nothing.
    ReadOnly,
    /// The tool may delete or overwrite.
    Destructive,
    /// Repeating a call has no further effect.
    Idempotent,
    /// The tool reaches beyond a closed set of things, as a web search does.
    OpenWorld,
}

impl Hint {
    fn member(self) -> &'static str {
        match self {
            Self::ReadOnly => "readOnlyHint",
            Self::Destructive => "destructiveHint",
            Self::Idempotent => "idempotentHint",
            Self::OpenWorld => "openWorldHint",
        }
    }
}

open_object! {
    /// A tool, as `tools/list` shows it.
    ///
    /// A server derives the schemas from the handler's types, unless they are set here.
    ///
    /// ```
    /// use linewire_mcp::{Hint, Tool};
    ///
    /// let tool = Tool::new("uptime", "Seconds since boot")
    ///     .with_hint(Hint::ReadOnly, true)
    ///     .with("title", "Uptime");
    /// assert_eq!(tool.hint(Hint::ReadOnly), Some(true));
    /// ```
    Tool requires "name"; keeps InputSource
}

impl Tool {
    /// Names a tool, and tells a model what it is for.
    pub fn new(name: &str, description: &str) -> Self {
        let members = [("name", name), ("description", description)];
        Self(JsonText::of_strings(&members), InputSource::default())
    }

    /// Sets one of the tool's annotations.
    #[must_use]
    pub fn with_hint(self, hint: Hint, value: bool) -> Self {
        Self(
            self.0.with_nested("annotations", hint.member(), &value),
            self.1,
        )
    }

    /// Derives the input schema from `T`. Inline tools need this; others get it from their handler.
    ///
    /// # Panics
    /// If `T` is not read from a JSON object and is not `()`.
    #[must_use]
    pub fn with_input<T: JsonSchema>(self) -> Self {
        Self(self.0, InputSource::of::<T>()).with("inputSchema", input_schema::<T>())
    }

    /// Derives the output schema from `T`. A handler that returns
    /// [`Structured<T>`](crate::Structured) does not need this.
    #[must_use]
    pub fn with_output<T: JsonSchema>(self) -> Self {
        self.with("outputSchema", output_schema::<T>())
    }

    /// The name that calls use.
    pub fn name(&self) -> &str {
        self.string("name").unwrap_or_default()
    }

    /// What the tool is for.
    pub fn description(&self) -> Option<&str> {
        self.string("description")
    }

    /// One of the tool's annotations, if it is set.
    pub fn hint(&self, hint: Hint) -> Option<bool> {
        self.0
            .find(&["annotations", hint.member()])?
            .text()
            .parse()
            .ok()
    }

    /// The JSON Schema of the arguments.
    pub fn input_schema(&self) -> Option<&Value> {
        self.get("inputSchema")
    }

    /// The JSON Schema of the structured result.
    pub fn output_schema(&self) -> Option<&Value> {
        self.get("outputSchema")
    }
}

impl Shaped for Tool {
    fn write_members(
        &self,
        revision: Revision,
        out: &mut ObjectWriter<'_>,
    ) -> Result<(), EncodeError> {
        let is_object = self.0.string(&["outputSchema", "type"]) == Some("object");
        let dropped: &[_] = match revision {
            Revision::V2024_11_05 => &["outputSchema", "annotations"],
            _ if revision.has_structured(is_object) => &[],
            _ => &["outputSchema"],
        };
        copy_members(self.json(), dropped, revision, out)
    }
}

open_object! {
    /// A resource, as `resources/list` shows it.
    Resource requires "uri", "name"
}

impl Resource {
    /// Names the resource at `uri`. [`with`](Self::with) adds a `title` or `size`.
    pub fn new(uri: &str, name: &str) -> Self {
        Self(JsonText::of_strings(&[("uri", uri), ("name", name)]))
    }

    /// Sets the media type, which also goes to contents that have none.
    #[must_use]
    pub fn with_mime_type(self, mime_type: &str) -> Self {
        self.with("mimeType", mime_type)
    }

    /// Says what it holds.
    #[must_use]
    pub fn with_description(self, description: impl Into<String>) -> Self {
        self.with("description", description.into())
    }

    /// What it holds.
    pub fn description(&self) -> Option<&str> {
        self.string("description")
    }

    /// The URI that reads it.
    pub fn uri(&self) -> &str {
        self.string("uri").unwrap_or_default()
    }

    /// The resource's name.
    pub fn name(&self) -> &str {
        self.string("name").unwrap_or_default()
    }

    /// The media type.
    pub fn mime_type(&self) -> Option<&str> {
        self.string("mimeType")
    }
}

impl Shaped for Resource {
    fn write_members(
        &self,
        revision: Revision,
        out: &mut ObjectWriter<'_>,
    ) -> Result<(), EncodeError> {
        copy_members(self.json(), &[], revision, out)
    }
}

open_object! {
    /// A family of resources, as `resources/templates/list` shows it.
    ResourceTemplate requires "uriTemplate", "name"
}

impl ResourceTemplate {
    /// Names the resources that match an RFC 6570 template, such as `file:///{+path}`.
    pub fn new(uri_template: &str, name: &str) -> Self {
        Self(JsonText::of_strings(&[
            ("uriTemplate", uri_template),
            ("name", name),
        ]))
    }

    /// Sets the media type, which also goes to contents that have none.
    #[must_use]
    pub fn with_mime_type(self, mime_type: &str) -> Self {
        self.with("mimeType", mime_type)
    }

    /// Says what they hold.
    #[must_use]
    pub fn with_description(self, description: impl Into<String>) -> Self {
        self.with("description", description.into())
    }

    /// What they hold.
    pub fn description(&self) -> Option<&str> {
        self.string("description")
    }

    /// The template that the URIs match.
    pub fn uri_template(&self) -> &str {
        self.string("uriTemplate").unwrap_or_default()
    }

    /// The family's name.
    pub fn name(&self) -> &str {
        self.string("name").unwrap_or_default()
    }

    /// The media type that all of the resources have.
    pub fn mime_type(&self) -> Option<&str> {
        self.string("mimeType")
    }
}

impl Shaped for ResourceTemplate {
    fn write_members(
        &self,
        revision: Revision,
        out: &mut ObjectWriter<'_>,
    ) -> Result<(), EncodeError> {
        copy_members(self.json(), &[], revision, out)
    }
}

open_object! {
    /// A prompt, as `prompts/list` shows it. `get("arguments")` describes its arguments.
    Prompt requires "name"
}

impl Prompt {
    /// Names a prompt, and tells a user what it is for.
    pub fn new(name: &str, description: &str) -> Self {
        Self(JsonText::of_strings(&[
            ("name", name),
            ("description", description),
        ]))
    }

    /// The name that fetches it.
    pub fn name(&self) -> &str {
        self.string("name").unwrap_or_default()
    }

    /// What the prompt is for.
    pub fn description(&self) -> Option<&str> {
        self.string("description")
    }

    /// Lists the fields of `T` as the arguments, the required ones first, unless there is a list.
    pub(crate) fn or_arguments_of<T: JsonSchema>(self) -> Self {
        if self.0.find(&["arguments"]).is_some() {
            return self;
        }
        let schema = Value::from(input_schema::<T>());
        let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        let mut fields: Vec<_> = schema["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .collect();
        let rank = |name: &str| required.iter().position(|r| r == name);
        fields.sort_by_key(|(name, _)| rank(name).unwrap_or(usize::MAX));
        let arguments = fields.into_iter().map(|(name, field)| {
            let mut argument = json!({"name": name, "required": rank(name).is_some()});
            if let Some(description) = field.get("description") {
                argument["description"] = description.clone();
            }
            argument
        });
        self.with("arguments", Value::from_iter(arguments))
    }
}

impl Shaped for Prompt {
    fn write_members(
        &self,
        revision: Revision,
        out: &mut ObjectWriter<'_>,
    ) -> Result<(), EncodeError> {
        copy_members(self.json(), &[], revision, out)
    }
}
