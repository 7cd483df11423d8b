//! Writes objects in the form of one revision, straight into a line.

use linewire::internal::{Encoder, Output};
use linewire::{EncodeError, JsonStr, Raw};
use serde::Serialize;

use crate::revision::Revision;

/// An object whose form on the wire depends on the revision.
pub(crate) trait Shaped {
    /// Writes the members that `revision` has. A result leaves out `resultType` and `_meta`, to
    /// which the server adds.
    fn write_members(
        &self,
        revision: Revision,
        out: &mut ObjectWriter<'_>,
    ) -> Result<(), EncodeError>;

    /// A result's own `_meta`, which is a valid object.
    fn result_meta(&self) -> Option<Raw<'_>> {
        None
    }

    /// Writes the members, and the braces around them.
    fn write_object(&self, revision: Revision, out: &mut Output) -> Result<(), EncodeError> {
        let mut object = ObjectWriter::open(out);
        self.write_members(revision, &mut object)?;
        object.close();
        Ok(())
    }
}

/// A JSON object that is being written. After an error, the caller takes back the whole line.
pub(crate) struct ObjectWriter<'a> {
    out: &'a mut Output,
    is_empty: bool,
}

impl<'a> ObjectWriter<'a> {
    #[inline]
    pub fn open(out: &'a mut Output) -> Self {
        out.copy(b"{");
        Self {
            out,
            is_empty: true,
        }
    }

    /// Goes on with an object that is open in `out`, and has a member.
    pub fn resume(out: &'a mut Output) -> Self {
        Self {
            out,
            is_empty: false,
        }
    }

    #[inline(always)]
    fn next_member(&mut self) -> &mut Output {
        if !std::mem::take(&mut self.is_empty) {
            self.out.copy(b",");
        }
        self.out
    }

    /// Starts a member, whose value the caller writes. `key` is a name of the protocol, which
    /// needs no escapes.
    #[inline(always)]
    pub fn key(&mut self, key: &'static str) -> &mut Output {
        debug_assert!(!key.contains(|c: char| c.is_control() || c == '"' || c == '\\'));
        let out = self.next_member();
        out.copy_all([b"\"", key.as_bytes(), b"\":"]);
        out
    }

    /// Starts a member under any name, whose value the caller writes. `key` serializes as a string.
    pub fn any_key(&mut self, key: &(impl Serialize + ?Sized)) -> Result<&mut Output, EncodeError> {
        let out = self.next_member();
        Encoder::default().value(out, key)?;
        out.copy(b":");
        Ok(out)
    }

    #[inline]
    pub fn member(
        &mut self,
        key: &'static str,
        value: &(impl Serialize + ?Sized),
    ) -> Result<(), EncodeError> {
        Encoder::default().value(self.key(key), value)
    }

    /// Copies a member of an object that is known to be valid.
    pub fn copy_member(&mut self, key: JsonStr<'_>, valid: Raw<'_>) -> Result<(), EncodeError> {
        Encoder::default().value(self.any_key(&key)?, &valid.to_json_unchecked())
    }

    /// Writes a member that is a list of objects.
    pub fn list<'t, T: Shaped + 't>(
        &mut self,
        key: &'static str,
        entries: impl IntoIterator<Item = &'t T>,
        revision: Revision,
    ) -> Result<(), EncodeError> {
        let out = self.key(key);
        out.copy(b"[");
        for (index, entry) in entries.into_iter().enumerate() {
            if index > 0 {
                out.copy(b",");
            }
            entry.write_object(revision, out)?;
        }
        out.copy(b"]");
        Ok(())
    }

    #[inline]
    pub fn close(self) {
        self.out.copy(b"}");
    }
}

/// Copies the members that `revision` has, of those that are common to many objects. `dropped`
/// names more to leave out.
pub(super) fn copy_members(
    object: Raw<'_>,
    dropped: &[&str],
    revision: Revision,
    out: &mut ObjectWriter<'_>,
) -> Result<(), EncodeError> {
    let later: &[&str] = match revision {
        Revision::V2024_11_05 | Revision::V2025_03_26 => &["icons", "title", "_meta"],
        Revision::V2025_06_18 => &["icons"],
        _ => &[],
    };
    for (key, value) in object.members().flatten() {
        if later.iter().chain(dropped).any(|name| key == *name) {
            continue;
        }
        if revision < Revision::V2025_06_18 && key == "annotations" && value.is_object() {
            let mut annotations = ObjectWriter::open(out.key("annotations"));
            for (key, value) in value.members().flatten() {
                if key != "lastModified" {
                    annotations.copy_member(key, value)?;
                }
            }
            annotations.close();
        } else {
            out.copy_member(key, value)?;
        }
    }
    Ok(())
}
