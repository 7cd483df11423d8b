//! The decoder's entry points, and the memory that it keeps between payloads.

use std::cell::Cell;
use std::fmt;

use linewire_core::Raw;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::arena::Arena;
use super::error::DecodeError;
use super::narrowing;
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
/// It gives the value that serde_json gives, but for a few inputs that
/// the manual's page on the lazy parser lists. Among them, `3.0` is accepted for an integer, while
/// `1e39` for an `f32` and a key that is given twice are refused.
///
/// ```
/// use linewire::internal::Decoder;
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
    strings: [Vec<u8>; 3],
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
        let (len, [first, second, third]) = (payload.text().len(), &mut self.strings);
        let first = Arena::new(first, len);
        let mut reader = Reader::new(payload, lasting, first, &mut self.keys, self.lossy);
        let mut second = Some(second);
        loop {
            let value = read(&mut reader);
            reader.finish()?;
            // serde reads a flattened struct or a tagged enum before it knows the fields' types,
            // and then refuses a float for an integer.
            if let Some(buffer) = second.take_if(|_| value.is_err() && reader.saw_whole_float) {
                reader.restart();
                (reader.arena, reader.prefers_integers) = (Arena::new(buffer, len), true);
                continue;
            }
            if reader.large_floats > 0 && value.is_ok() {
                refuse_narrowing(&mut reader, payload, third, |reader| {
                    read::<T>(reader).is_ok()
                })?;
            }
            return value;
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

fn read<'a, T: Deserialize<'a>>(reader: &mut Reader<'a, '_>) -> Result<T, DecodeError> {
    reader.value(|reader| T::deserialize(reader))
}

/// Fails if one of the large numbers of a payload that has been decoded went to an `f32`. A marked
/// number that goes to an `f64` ends a pass, so the next pass leaves one more as it is.
#[cold]
fn refuse_narrowing<'a, 't>(
    reader: &mut Reader<'a, 't>,
    payload: Raw<'_>,
    buffer: &'a mut Vec<u8>,
    decodes: fn(&mut Reader<'a, 't>) -> bool,
) -> Result<(), DecodeError> {
    let len = payload.text().len();
    let passes = (KEPT / len).clamp(1, reader.large_floats as usize);
    reader.arena = Arena::new(buffer, passes * len);
    narrowing::take_narrowed();
    for pass in 0..passes {
        reader.restart();
        reader.unmarked_floats = pass as u32;
        let has_decoded = decodes(reader);
        if let Some(number) = narrowing::take_narrowed() {
            return Err(DecodeError::narrowed(&number).located_in(payload));
        } else if has_decoded {
            break;
        }
    }
    Ok(())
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
