//! A user's JSON object that gains members on its way out, with its own left as they were written.

use linewire::{EncodeError, Payload};
use serde::Serialize;
use serde::ser::Error as _;

use super::object::Object;

/// Going through `Value` would round big integers and refuse lone surrogates.
pub(crate) type Members = Vec<(String, Payload)>;

/// Encodes `value`, which must be an object or null. Only `_meta` is decoded, and returned apart.
pub(crate) fn split_meta(
    value: &(impl Serialize + ?Sized),
) -> Result<(Members, Object), EncodeError> {
    let encoded = Payload::encode(value)?;
    let (mut members, mut meta) = (Members::new(), None);
    if encoded.as_raw().is_object() {
        for member in encoded.as_raw().members() {
            let (key, value) = member.map_err(EncodeError::custom)?;
            if key == "_meta" {
                meta = Payload::from(value)
                    .decode()
                    .map_err(|e| EncodeError::custom(format_args!("_meta: {e}")))?;
            } else {
                members.push((key.chars().collect(), value.into()));
            }
        }
    } else if !encoded.as_raw().is_null() {
        return Err(EncodeError::custom("expected a JSON object"));
    }
    Ok((members, meta.unwrap_or_default()))
}
