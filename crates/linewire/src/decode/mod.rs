//! Decodes payloads into serde types.
//!
//! One serde deserializer (`de`) reads tokens from either of two sources, so that both give the
//! same values and the same errors. The usual source is simd-json's tape. A payload that
//! simd-json refuses whole (a lone surrogate, an integer past 64 bits), or whose tape could be
//! huge, is validated and then read from its text.

mod de;
mod error;
mod key;
mod source;
#[cfg(test)]
mod tests;
mod text;

use std::{fmt, mem};

use linewire_core::Raw;
use serde::Deserialize;
use simd_json::{Buffers, Tape};

use crate::reader::release;
pub use error::DecodeError;
use source::Source;

/// The deepest nesting that is decoded.
const MAX_DEPTH: usize = 128;
/// The longest payload that gets a tape, which can take 28 bytes for each of its bytes.
const MAX_TAPE_INPUT: usize = 256 * 1024;
/// Memory for payloads up to this length is not worth giving back.
pub(crate) const MODEST_INPUT: usize = 32 * 1024;

/// Decodes payloads into serde types, and allocates nothing of its own once warm.
///
/// Values borrow from the decoder, so a `&str` field works for strings with escapes too.
/// Malformed JSON, or nesting past 128 levels, is an error wherever it stands. A lone surrogate or
/// an integer past 64 bits is an error only if it is read into a type that cannot hold it. Note
/// that `serde_json::Value`, `#[serde(flatten)]` and untagged enums read every field.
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
pub struct Decoder {
    /// A padded copy of the payload, which simd-json unescapes in place.
    scratch: Vec<u8>,
    /// Where strings that are read from the text go.
    arena: Vec<u8>,
    buffers: Option<Buffers>,
    tape: Tape<'static>,
    longest: usize,
    lossy: bool,
}

impl Decoder {
    /// Creates a decoder, which holds no memory until it is used.
    pub fn new() -> Self {
        Self {
            scratch: Vec::new(),
            arena: Vec::new(),
            buffers: None,
            tape: Tape(Vec::new()),
            longest: 0,
            lossy: false,
        }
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
        self.decode_with(payload, payload.text().len() <= MAX_TAPE_INPUT)
    }

    fn decode_with<'a, T: Deserialize<'a>>(
        &'a mut self,
        payload: Raw<'_>,
        use_tape: bool,
    ) -> Result<T, DecodeError> {
        let text = payload.text();
        self.longest = self.longest.max(text.len());
        let mut tape = mem::replace(&mut self.tape, Tape(Vec::new())).reset();
        let taped = use_tape && fill_tape(text, &mut self.scratch, &mut self.buffers, &mut tape);
        let nodes = if taped {
            Ok(Some(&tape.0[..]))
        } else {
            validate(payload).map(|()| None)
        };
        let result = nodes.and_then(|nodes| {
            let mut source = Source::new(nodes, text, &mut self.arena, self.lossy);
            let result = source.value(|source| T::deserialize(source));
            if source.was_too_deep() {
                Err(DecodeError::too_deep())
            } else {
                result
            }
        });
        self.tape = tape.reset();
        result
    }

    /// Whether [`trim`](Self::trim) would free anything.
    pub(crate) fn has_spare_memory(&self) -> bool {
        self.longest > MODEST_INPUT
    }

    /// Frees the memory that large payloads needed.
    pub fn trim(&mut self) {
        if self.has_spare_memory() {
            release(&mut self.scratch);
            release(&mut self.arena);
            *self = Self::new().lossy_strings(self.lossy);
        }
    }
}

/// Returns whether simd-json accepted `text`.
fn fill_tape<'a>(
    text: &str,
    scratch: &'a mut Vec<u8>,
    buffers: &mut Option<Buffers>,
    tape: &mut Tape<'a>,
) -> bool {
    scratch.clear();
    scratch.reserve(text.len() + simd_json::INPUT_PADDING);
    scratch.extend_from_slice(text.as_bytes());
    scratch.extend_from_slice(&[b' '; simd_json::INPUT_PADDING]);
    // Anything near the depth limit is left to the text source, which alone enforces it.
    let buffers = buffers.get_or_insert_with(|| Buffers::with_max_depth(0, MAX_DEPTH / 2));
    simd_json::fill_tape_padded(scratch, text.len(), buffers, tape).is_ok()
}

fn validate(payload: Raw<'_>) -> Result<(), DecodeError> {
    payload.validate().map(drop).map_err(DecodeError::malformed)
}

impl Default for Decoder {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Decoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decoder")
            .field("lossy_strings", &self.lossy)
            .finish_non_exhaustive()
    }
}
