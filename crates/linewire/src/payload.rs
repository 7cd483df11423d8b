//! JSON text that outlives the line it came in.

#![allow(unsafe_code)]

use std::fmt;

use bytes::Bytes;
use linewire_core::{EncodeError, Encoder, Kernel, Raw};
use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};

use crate::decode::{DecodeError, decode_owned};
use crate::output::{self, slice_within};

/// The params or result of a message, owned and cheap to clone: the owned form of [`Raw`].
///
/// It is UTF-8, but its JSON is only checked when it is decoded or sent on.
///
/// ```
/// let payload = linewire::Payload::encode(&[1, 2])?;
/// assert_eq!(payload.text(), "[1,2]");
/// assert_eq!(payload.decode::<(u8, u8)>()?, (1, 2));
/// # Ok::<(), linewire::Error>(())
/// ```
#[derive(Clone)]
pub struct Payload {
    /// Always UTF-8.
    bytes: Bytes,
    kernel: Kernel,
    /// Our own encoder wrote it, so it needs no validation.
    valid: bool,
    /// It came over a connection with `lossy_strings`.
    lossy: bool,
}

impl Payload {
    /// Encodes a value once, to be sent any number of times at the price of a copy.
    pub fn encode(value: &(impl Serialize + ?Sized)) -> Result<Self, EncodeError> {
        let kernel = Kernel::detect();
        let bytes = output::to_bytes(|sink| Encoder::new(kernel).value(sink, value))?;
        if str::from_utf8(&bytes).is_err() {
            return Err(serde::ser::Error::custom("the value is not UTF-8"));
        }
        Ok(Self {
            bytes,
            kernel,
            valid: true,
            lossy: false,
        })
    }

    /// Keeps `raw`, with no copy if it is most of the large line `line`.
    pub(crate) fn keep(raw: Raw<'_>, line: Option<&Bytes>) -> Self {
        let text = raw.text().as_bytes();
        let bytes = slice_within(line, text).unwrap_or_else(|| Bytes::copy_from_slice(text));
        Self {
            bytes,
            kernel: raw.kernel(),
            valid: false,
            lossy: false,
        }
    }

    pub(crate) fn lossy_strings(self, lossy: bool) -> Self {
        Self { lossy, ..self }
    }

    /// The text, as it stood in the message.
    pub fn text(&self) -> &str {
        // SAFETY: `bytes` never changes, and was either checked in `encode` or is exactly the
        // bytes of the `&str` given to `keep`.
        unsafe { str::from_utf8_unchecked(&self.bytes) }
    }

    /// The borrowed form, for looking up single members.
    pub fn as_raw(&self) -> Raw<'_> {
        Raw::new(self.text(), self.kernel)
    }

    /// Decodes it, with the [`lossy_strings`](crate::Config::lossy_strings) of the connection that
    /// it came over.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, DecodeError> {
        decode_owned(self.as_raw(), self.lossy)
    }
}

impl From<Raw<'_>> for Payload {
    fn from(raw: Raw<'_>) -> Self {
        Self::keep(raw, None)
    }
}

/// Validates the text, then writes it as it is.
impl Serialize for Payload {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.valid {
            self.as_raw().to_json_unchecked().serialize(serializer)
        } else {
            self.as_raw().serialize(serializer)
        }
    }
}

impl fmt::Debug for Payload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Payload").field(&self.text()).finish()
    }
}
