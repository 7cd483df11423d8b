//! The decoder's entry points, and the memory that it keeps between payloads.

use std::cell::Cell;
use std::fmt;

use linewire_core::Raw;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::arena::Arena;
use super::error::DecodeError;
use super::reader::Reader;
use super::repeats::SeenKeys;
use crate::memory::release;

/// The buffers for payloads of up to 256 KiB are kept when a decoder is trimmed.
const KEPT: usize = 260 * 1024;

/// Decodes payloads into serde types in one pass, and allocates nothing of its own once warm.
///
/// Values borrow from the decoder, so a `&str` field works for strings with escapes too.
/// Malformed JSON, or nesting past 128 levels, is an error wherever it stands, and is reported in
/// preference to a wrong shape. A lone surrogate or a huge number is an error only if it is read
/// into a type that cannot hold it. Note that `serde_json::Value`, `#[serde(flatten)]` and
/// untagged enums read every field.
///
/// It gives the value that serde_json gives, except for these inputs:
///
/// | Input | Here |
/// |---|---|
/// | `3.0`, `3e0` or `-0` for an integer | Accepted, if the number is exactly whole |
/// | Any float | The nearest one; serde_json's last digit can be off |
/// | `1e39` for an `f32` | Refused |
/// | A key given twice in a map or a `Value` | Refused |
/// | An array for a struct | Refused, except for the whole payload (positional params) |
/// | A lone surrogate in the name of an unknown field | Passed over with the field |
/// | `{"Name":null}` for a unit variant | Refused: it is written `"Name"` |
///
/// serde reads a flattened struct, or an enum with a `tag` or `untagged` attribute, before it knows
/// the types of the fields. If such a type refuses a payload that holds a number like `3.0`, the
/// payload is read once more with those numbers as integers. An error there names each field that
/// holds the refused value. serde itself turns `1e39` into an infinite `f32` there, so use `f64`.
///
/// The decoder keeps at most twice a payload's size for strings, and 16 bytes for each key of a
/// map. The value itself can be far larger: a `serde_json::Value` takes up to 100 times its text.
///
/// ```
/// use linewire::Decoder;
/// use linewire_core::{Kernel, Raw};
///
/// #[derive(Debug, serde::Deserialize)]
/// struct Params<'a> {
///     text: &'a str,
/// }
///
/// let mut decoder = Decoder::new();
/// let params: Params = decoder.decode(Raw::new(r#"{"text":"a\nb"}"#, Kernel::detect()))?;
/// assert_eq!(params.text, "a\nb");
///
/// let error = decoder.decode::<Params>(Raw::new(r#"{"text":7}"#, Kernel::detect())).unwrap_err();
/// assert!(error.to_string().starts_with("text: invalid type"));
/// # Ok::<(), linewire::DecodeError>(())
/// ```
#[derive(Default)]
pub struct Decoder {
    /// One buffer for each attempt at a payload.
    strings: [Vec<u8>; 2],
    keys: SeenKeys,
    pub(super) lossy: bool,
}

impl Decoder {
    /// Creates a decoder, which holds no memory until it is used.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets whether a lone surrogate in a string becomes U+FFFD rather than an error.
    #[must_use]
    pub fn lossy_strings(mut self, lossy: bool) -> Self {
        self.lossy = lossy;
        self
    }

    /// Decodes `payload`, and leaves its bytes as they are.
    ///
    /// # Errors
    ///
    /// If the payload is malformed, nests too deep, or does not fit `T`.
    pub fn decode<'a, T: Deserialize<'a>>(
        &'a mut self,
        payload: Raw<'_>,
    ) -> Result<T, DecodeError> {
        self.run(payload, None)
    }

    /// As [`decode`](Self::decode), for a payload that lives as long as the value. A `&str` with
    /// no escapes is then borrowed from the payload, and not from a copy.
    ///
    /// # Errors
    ///
    /// As for [`decode`](Self::decode).
    pub fn decode_borrowed<'a, T: Deserialize<'a>>(
        &'a mut self,
        payload: Raw<'a>,
    ) -> Result<T, DecodeError> {
        self.run(payload, Some(payload.text()))
    }

    fn run<'a, T: Deserialize<'a>>(
        &'a mut self,
        payload: Raw<'_>,
        lasting: Option<&'a str>,
    ) -> Result<T, DecodeError> {
        self.keys.truncate(0);
        let [first, second] = self
            .strings
            .each_mut()
            .map(|buffer| Arena::new(buffer, payload.text().len()));
        let mut reader = Reader::new(payload, lasting, first, &mut self.keys, self.lossy);
        let mut second = Some(second);
        loop {
            let value = reader.value(|reader| T::deserialize(reader));
            reader.finish()?;
            // serde reads a flattened struct or a tagged enum before it knows the fields' types,
            // and then refuses a float for an integer.
            match second.take_if(|_| value.is_err() && reader.saw_whole_float) {
                Some(arena) => reader.restart(arena),
                None => return value,
            }
        }
    }

    /// Whether [`trim`](Self::trim) would free anything.
    pub(crate) fn has_spare_memory(&self) -> bool {
        self.strings[0].len().max(self.keys.bytes()) > KEPT
    }

    /// Frees the memory that payloads of more than 256 KiB needed.
    pub fn trim(&mut self) {
        if self.has_spare_memory() {
            self.strings.iter_mut().for_each(release);
            self.keys = SeenKeys::default();
        }
    }
}

impl fmt::Debug for Decoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decoder")
            .field("lossy_strings", &self.lossy)
            .finish_non_exhaustive()
    }
}

/// Decodes with a decoder that each thread reuses.
pub(crate) fn decode_owned<T: DeserializeOwned>(
    raw: Raw<'_>,
    lossy: bool,
) -> Result<T, DecodeError> {
    thread_local!(static DECODER: Cell<Option<Box<Decoder>>> = const { Cell::new(None) });
    let mut decoder = DECODER
        .try_with(Cell::take)
        .ok()
        .flatten()
        .unwrap_or_default();
    decoder.lossy = lossy;
    let value = decoder.decode_borrowed(raw);
    decoder.trim();
    let _ = DECODER.try_with(|kept| kept.set(Some(decoder)));
    value
}
