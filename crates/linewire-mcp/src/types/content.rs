//! The blocks that results are made of.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::Deserialize;
use serde_json::Value;

use super::object::{drop_later_members, open_object};
use super::{Object, Resource, Shaped, object};
use crate::Revision;

open_object! {
    /// One block of a tool's result or of a prompt: text, an image, audio, a resource or a link.
    ///
    /// A client whose revision lacks the kind gets audio as an embedded resource, and a link as
    /// the text of its URI.
    ///
    /// ```
    /// use linewire_mcp::{Content, Resource, ResourceContents};
    ///
    /// fn show(block: &Content) -> Option<String> {
    ///     Some(match block.kind() {
    ///         "text" => block.as_text()?.to_owned(),
    ///         "image" | "audio" => format!("{}, {} B", block.mime_type()?, block.to_bytes()?.len()),
    ///         "resource" => format!("{}: {}", block.uri()?, block.to_resource()?.as_text()?),
    ///         "resource_link" => format!("see {}", block.uri()?),
    ///         _ => return None,
    ///     })
    /// }
    ///
    /// let blocks = [
    ///     Content::text("hi"),
    ///     Content::image(b"GIF89a", "image/gif"),
    ///     Content::resource(ResourceContents::text("note:1", "milk")),
    ///     Content::link(Resource::new("note:2", "second")),
    /// ];
    /// let shown: Vec<_> = blocks.iter().filter_map(show).collect();
    /// assert_eq!(shown, ["hi", "image/gif, 6 B", "note:1: milk", "see note:2"]);
    /// ```
    Content requires "type"
}

impl Content {
    /// Text.
    pub fn text(text: impl Into<String>) -> Self {
        Self(object([
            ("type", "text".into()),
            ("text", text.into().into()),
        ]))
    }

    /// An image, from the bytes of its file.
    pub fn image(bytes: impl AsRef<[u8]>, mime_type: &str) -> Self {
        Self::media("image", bytes.as_ref(), mime_type)
    }

    /// Audio, from the bytes of its file.
    pub fn audio(bytes: impl AsRef<[u8]>, mime_type: &str) -> Self {
        Self::media("audio", bytes.as_ref(), mime_type)
    }

    fn media(kind: &str, bytes: &[u8], mime_type: &str) -> Self {
        Self(object([
            ("type", kind.into()),
            ("data", BASE64.encode(bytes).into()),
            ("mimeType", mime_type.into()),
        ]))
    }

    /// A resource's contents, embedded.
    pub fn resource(contents: ResourceContents) -> Self {
        Self(object([
            ("type", "resource".into()),
            ("resource", contents.0.into()),
        ]))
    }

    /// A link to a resource that the client can read.
    pub fn link(resource: Resource) -> Self {
        Self(resource.shape(Revision::V2026_07_28)).with("type", "resource_link")
    }

    /// `text`, `image`, `audio`, `resource`, `resource_link`, or a kind from a later revision.
    pub fn kind(&self) -> &str {
        self.string("type").unwrap_or_default()
    }

    /// The text of a text block.
    pub fn as_text(&self) -> Option<&str> {
        self.string("text")
    }

    /// The bytes of an image or of audio. `None` also if they are not valid base64.
    pub fn to_bytes(&self) -> Option<Vec<u8>> {
        BASE64.decode(self.string("data")?).ok()
    }

    /// The contents of an embedded resource.
    pub fn to_resource(&self) -> Option<ResourceContents> {
        ResourceContents::deserialize(self.get("resource")?).ok()
    }

    /// The URI of a link or of an embedded resource.
    pub fn uri(&self) -> Option<&str> {
        self.own_or_embedded("uri")
    }

    /// The media type of anything but text.
    pub fn mime_type(&self) -> Option<&str> {
        self.own_or_embedded("mimeType")
    }

    fn own_or_embedded(&self, member: &str) -> Option<&str> {
        self.string(member)
            .or_else(|| self.get("resource")?.get(member)?.as_str())
    }
}

impl Shaped for Content {
    fn shape(mut self, revision: Revision) -> Object {
        if self.kind() == "audio" && revision < Revision::V2025_03_26 {
            let mut take = |member| self.0.remove(member).unwrap_or_default();
            self = Self::resource(ResourceContents(object([
                ("uri", "attachment:audio".into()),
                ("blob", take("data")),
                ("mimeType", take("mimeType")),
            ])));
        } else if self.kind() == "resource_link" && revision < Revision::V2025_06_18 {
            self = Self::text(self.uri().unwrap_or_default());
        }
        if let Some(Value::Object(embedded)) = self.0.get_mut("resource") {
            *embedded = drop_later_members(std::mem::take(embedded), revision);
        }
        drop_later_members(self.0, revision)
    }
}

open_object! {
    /// What reading a resource gives: text or bytes.
    ResourceContents requires "uri"
}

impl ResourceContents {
    /// The text at `uri`.
    pub fn text(uri: &str, text: impl Into<String>) -> Self {
        Self(object([("uri", uri.into()), ("text", text.into().into())]))
    }

    /// The bytes at `uri`.
    pub fn bytes(uri: &str, bytes: impl AsRef<[u8]>) -> Self {
        Self(object([
            ("uri", uri.into()),
            ("blob", BASE64.encode(bytes).into()),
        ]))
    }

    /// Sets the media type.
    #[must_use]
    pub fn with_mime_type(self, mime_type: &str) -> Self {
        self.with("mimeType", mime_type)
    }

    /// Where the contents are from.
    pub fn uri(&self) -> &str {
        self.string("uri").unwrap_or_default()
    }

    /// The text, if the contents are text.
    pub fn as_text(&self) -> Option<&str> {
        self.string("text")
    }

    /// The bytes, if the contents are binary. `None` also if they are not valid base64.
    pub fn to_bytes(&self) -> Option<Vec<u8>> {
        BASE64.decode(self.string("blob")?).ok()
    }

    /// The media type.
    pub fn mime_type(&self) -> Option<&str> {
        self.string("mimeType")
    }
}

impl Shaped for ResourceContents {
    fn shape(self, revision: Revision) -> Object {
        drop_later_members(self.0, revision)
    }
}
