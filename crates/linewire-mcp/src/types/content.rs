//! The blocks that results are made of.

use std::borrow::Cow;
use std::sync::LazyLock;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use linewire::{EncodeError, Raw};
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::departures::Departures;
use super::json_text::JsonText;
use super::listing::Resource;
use super::object::{FromJson, deserialize_from_json, open_object, require_strings};
use super::tree::decode_lossy;
use super::walk::{Walk, set_once};
use super::writer::{ObjectWriter, Shaped, copy_members};
use crate::revision::Revision;

/// One block of a tool's result or of a prompt: text, an image, audio, a resource or a link.
///
/// A client whose revision lacks the kind gets audio as an embedded resource, and a link as
/// the text of its URI. Both keep their annotations.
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
#[derive(Clone, Debug)]
pub struct Content(Block);

#[derive(Clone, Debug)]
enum Block {
    /// Text that is escaped only as it goes into its line. It is a `Value` so that `get` can lend it.
    Text(Box<Value>),
    Json(JsonText),
}

static TEXT_KIND: LazyLock<Value> = LazyLock::new(|| "text".into());

impl Content {
    /// Text.
    pub fn text(text: impl Into<String>) -> Self {
        Self(Block::Text(Box::new(Value::String(text.into()))))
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
        let data = BASE64.encode(bytes);
        let members = [("type", kind), ("data", &data), ("mimeType", mime_type)];
        Self(Block::Json(JsonText::of_strings(&members)))
    }

    /// A resource's contents, embedded.
    pub fn resource(contents: ResourceContents) -> Self {
        let block = JsonText::of_strings(&[("type", "resource")]);
        Self(Block::Json(
            block.with("resource", &contents.json().to_json_unchecked()),
        ))
    }

    /// A link to a resource that the client can read.
    pub fn link(resource: Resource) -> Self {
        Self(Block::Json(resource.0.with("type", "resource_link")))
    }

    /// Sets any member by its name on the wire, such as `annotations` or `_meta`, in place of all
    /// that it held.
    #[must_use]
    pub fn with(self, member: &str, value: impl Into<Value>) -> Self {
        Self(Block::Json(self.to_json().with(member, &value.into())))
    }

    /// Any member, by its name on the wire. Its tree is built on first use, within the limits
    /// that [`ToolResult::structured`](crate::ToolResult::structured) states.
    pub fn get(&self, member: &str) -> Option<&Value> {
        match (&self.0, member) {
            (Block::Json(json), _) => json.tree(&[member]),
            (Block::Text(_), "type") => Some(&TEXT_KIND),
            (Block::Text(text), "text") => Some(text),
            (Block::Text(_), _) => None,
        }
    }

    /// `text`, `image`, `audio`, `resource`, `resource_link`, or a kind from a later revision.
    pub fn kind(&self) -> &str {
        match &self.0 {
            Block::Text(_) => "text",
            Block::Json(json) => json.string(&["type"]).unwrap_or_default(),
        }
    }

    /// The text of a text block. A block of another kind has none, whatever members it holds.
    pub fn as_text(&self) -> Option<&str> {
        match &self.0 {
            Block::Text(text) => text.as_str(),
            Block::Json(json) => json.string_of(text_member(json)?),
        }
    }

    /// Like [`as_text`](Self::as_text), but the block keeps no unescaped copy.
    pub(super) fn to_text(&self) -> Option<Cow<'_, str>> {
        let Block::Json(json) = &self.0 else {
            return self.as_text().map(Cow::Borrowed);
        };
        let text = text_member(json)?;
        let plain = text.as_str()?.as_plain().map(Cow::Borrowed);
        plain.or_else(|| decode_lossy(text).ok().map(Cow::Owned))
    }

    /// The bytes of an image or of audio. `None` also if they are not valid base64.
    pub fn to_bytes(&self) -> Option<Vec<u8>> {
        BASE64.decode(self.as_json()?.string(&["data"])?).ok()
    }

    /// The contents of an embedded resource.
    pub fn to_resource(&self) -> Option<ResourceContents> {
        let json = self.as_json()?;
        let embedded = json.part(json.find(&["resource"])?);
        ResourceContents::from_json(embedded, &mut Departures::default()).ok()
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
        let json = self.as_json()?;
        json.string(&[member])
            .or_else(|| json.string(&["resource", member]))
    }

    fn as_json(&self) -> Option<&JsonText> {
        match &self.0 {
            Block::Text(_) => None,
            Block::Json(json) => Some(json),
        }
    }

    fn to_json(&self) -> JsonText {
        (self.as_json().cloned()).unwrap_or_else(|| JsonText::encode(self))
    }
}

fn text_member(block: &JsonText) -> Option<Raw<'_>> {
    let [kind, text] = block.raw().get_many(["type", "text"]).ok()?;
    text.filter(|_| {
        kind.and_then(|kind| kind.as_str())
            .is_some_and(|kind| kind == "text")
    })
}

impl PartialEq for Content {
    fn eq(&self, other: &Self) -> bool {
        self.to_json() == other.to_json()
    }
}

impl Serialize for Content {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Block::Text(text) => to.collect_map([("type", &*TEXT_KIND), ("text", text)]),
            Block::Json(json) => json.serialize(to),
        }
    }
}

impl FromJson for Content {
    fn from_json(json: JsonText, _: &mut Departures) -> Result<Self, String> {
        require_strings(json.raw(), ["type"])?;
        Ok(Self(Block::Json(json)))
    }
}

impl Content {
    /// Reads the block that comes next in a walk of `result`.
    #[inline]
    pub(super) fn walk(walk: &mut Walk<'_>, result: &JsonText) -> Option<Self> {
        let mut kind = None;
        let block = walk.object(|walk, key| match key {
            "type" => set_once(&mut kind, walk.plain_string()?),
            _ => walk.value().map(drop),
        })?;
        kind.map(|_| Self(Block::Json(result.part(block))))
    }
}

deserialize_from_json!(Content);

impl Shaped for Content {
    fn write_members(
        &self,
        revision: Revision,
        out: &mut ObjectWriter<'_>,
    ) -> Result<(), EncodeError> {
        let json = match &self.0 {
            Block::Json(json) => json,
            Block::Text(text) => return write_text_members(text, out),
        };
        let member = |key| json.find(&[key]).map(|raw| raw.to_json_unchecked());
        match self.kind() {
            "audio" if revision < Revision::V2025_03_26 => {
                out.member("type", "resource")?;
                let mut resource = ObjectWriter::open(out.key("resource"));
                resource.member("uri", "attachment:audio")?;
                resource.member("blob", &member("data"))?;
                resource.member("mimeType", &member("mimeType"))?;
                resource.close();
                copy_members(
                    json.raw(),
                    &["type", "data", "mimeType", "resource"],
                    revision,
                    out,
                )
            }
            "resource_link" if revision < Revision::V2025_06_18 => {
                write_text_members(self.uri().unwrap_or_default(), out)?;
                let replaced = [
                    "type",
                    "text",
                    "uri",
                    "name",
                    "description",
                    "mimeType",
                    "size",
                ];
                copy_members(json.raw(), &replaced, revision, out)
            }
            _ => match json.find(&["resource"]).filter(Raw::is_object) {
                None => copy_members(json.raw(), &[], revision, out),
                Some(embedded) => {
                    copy_members(json.raw(), &["resource"], revision, out)?;
                    ResourceContents(json.part(embedded))
                        .write_object(revision, out.key("resource"))
                }
            },
        }
    }
}

fn write_text_members(
    text: &(impl Serialize + ?Sized),
    out: &mut ObjectWriter<'_>,
) -> Result<(), EncodeError> {
    out.key("type").copy(br#""text""#);
    out.member("text", text)
}

open_object! {
    /// What reading a resource gives: text or bytes.
    ResourceContents requires "uri"
}

impl ResourceContents {
    /// The text at `uri`.
    pub fn text(uri: &str, text: impl Into<String>) -> Self {
        Self(JsonText::of_strings(&[
            ("uri", uri),
            ("text", &text.into()),
        ]))
    }

    /// The bytes at `uri`.
    pub fn bytes(uri: &str, bytes: impl AsRef<[u8]>) -> Self {
        Self(JsonText::of_strings(&[
            ("uri", uri),
            ("blob", &BASE64.encode(bytes)),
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
    fn write_members(
        &self,
        revision: Revision,
        out: &mut ObjectWriter<'_>,
    ) -> Result<(), EncodeError> {
        copy_members(self.json(), &[], revision, out)
    }
}
