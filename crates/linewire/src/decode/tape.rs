//! Reads a payload of no known type through simd-json's tape.

use std::{fmt, iter, mem};

use linewire_core::internal::{Numeral, checked_end};
use linewire_core::{JsonError, Kernel, Raw};
use serde::de::{Error as _, IgnoredAny};
use simd_json::{Buffers, Node as Entry, StaticNode, Tape};

use super::decoder::Decoder;
use super::error::{DecodeError, MAX_DEPTH, Result};

/// The longest payload that gets a tape, which can take 32 bytes for each of its bytes.
const MAX_PAYLOAD: usize = 1 << 20;

/// Reads a payload whose type is not known in advance, with no allocation once warm.
///
/// It checks all of the payload and builds a *tape*: a flat list of its values, in which each
/// object or array knows its extent. That pays when you look at many parts of one payload. Each
/// [`Raw::get`] walks the text again, and a `serde_json::Value` allocates for every string.
///
/// ```
/// use linewire::{Kernel, Raw, TapeReader};
///
/// let payload = Raw::new(r#"{"rows":[{"n":1},{"n":2.0,"tag":"a\nb"}]}"#, Kernel::detect());
/// let sum = TapeReader::new().read(payload, |root| {
///     let rows = root.get("rows")?;
///     assert_eq!(rows.elements().last()?.get("tag")?.as_str(), Some("a\nb"));
///     rows.elements().map(|row| row.get("n")?.as_number()?.as_u64()).sum::<Option<u64>>()
/// })?;
/// assert_eq!(sum, Some(3));
/// # Ok::<(), linewire::DecodeError>(())
/// ```
pub struct TapeReader {
    /// A padded copy of the payload, which simd-json unescapes in place.
    copy: Vec<u8>,
    /// Each number's start above 32 bits of its end, in the order of the text.
    numbers: Vec<u64>,
    /// The places on the tape of one object's keys.
    keys: Vec<usize>,
    buffers: Buffers,
    tape: Tape<'static>,
}

impl TapeReader {
    /// Creates a reader. Keep it for many payloads, since it reuses its memory.
    pub fn new() -> Self {
        Self {
            copy: Vec::new(),
            numbers: Vec::new(),
            keys: Vec::new(),
            buffers: Buffers::with_max_depth(0, MAX_DEPTH),
            tape: Tape(Vec::new()),
        }
    }

    /// Builds the tape of `payload`, and lends its outermost value to `read`.
    ///
    /// # Errors
    ///
    /// If the payload is longer than 1 MiB, is malformed, nests past 128 levels, or has a lone
    /// surrogate or a key given twice.
    pub fn read<T>(&mut self, payload: Raw<'_>, read: impl FnOnce(Node<'_>) -> T) -> Result<T> {
        let text = payload.text();
        if text.len() > MAX_PAYLOAD {
            return Err(DecodeError::custom(
                "a payload of more than 1 MiB gets no tape",
            ));
        }
        self.copy_without_numbers(payload)
            .map_err(DecodeError::malformed)?;
        let mut tape = mem::replace(&mut self.tape, Tape(Vec::new())).reset();
        let result = match simd_json::fill_tape_padded(
            &mut self.copy,
            text.len(),
            &mut self.buffers,
            &mut tape,
        ) {
            Ok(()) => {
                let numbers = tape.0.iter_mut().filter(|entry| is_number(entry));
                for (entry, &place) in numbers.zip(&self.numbers) {
                    *entry = Entry::Static(StaticNode::U64(place));
                }
                refuse_repeats(&tape.0, &mut self.keys).map(|()| {
                    read(Node {
                        entries: &tape.0,
                        text,
                    })
                })
            }
            // Of valid JSON, simd-json refuses only lone surrogates.
            Err(_) => Decoder::new()
                .decode::<IgnoredAny>(payload)
                .and(Err(DecodeError::lone_surrogate())),
        };
        self.tape = tape.reset();
        result
    }

    /// Copies the payload with a zero in place of each number, and notes where the numbers lie.
    /// simd-json must not read them: any crate in a build can turn on features that round them.
    fn copy_without_numbers(&mut self, payload: Raw<'_>) -> std::result::Result<(), JsonError> {
        let bytes = payload.text().as_bytes();
        self.numbers.clear();
        self.copy.clear();
        self.copy.extend_from_slice(bytes);
        self.copy
            .extend_from_slice(&[b' '; simd_json::INPUT_PADDING]);
        let mut at = 0;
        while let Some(byte) = bytes.get(at) {
            at = match byte {
                b'"' => checked_end(payload.kernel(), bytes, at, 0)?,
                b'-' | b'0'..=b'9' => {
                    let end = at + Numeral::read(bytes, at)?.width();
                    self.numbers.push((at as u64) << 32 | end as u64);
                    self.copy[at..end].fill(b' ');
                    self.copy[at] = b'0';
                    end
                }
                _ => at + 1,
            };
        }
        Ok(())
    }
}

fn is_number(entry: &Entry<'_>) -> bool {
    matches!(entry, Entry::Static(node) if !matches!(node, StaticNode::Null | StaticNode::Bool(_)))
}

/// How many entries the value that starts with `entry` takes.
fn extent(entry: &Entry<'_>) -> usize {
    match entry {
        Entry::Object { count, .. } | Entry::Array { count, .. } => count + 1,
        _ => 1,
    }
}

fn refuse_repeats(entries: &[Entry<'_>], keys: &mut Vec<usize>) -> Result<()> {
    let name = |at: &usize| {
        Node {
            entries: &entries[*at..],
            text: "",
        }
        .as_str()
        .unwrap_or_default()
    };
    for (start, entry) in entries.iter().enumerate() {
        let Entry::Object { len, .. } = *entry else {
            continue;
        };
        keys.clear();
        let mut at = start + 1;
        for _ in 0..len {
            keys.push(at);
            at += 1 + extent(&entries[at + 1]);
        }
        keys.sort_unstable_by_key(name);
        if let Some(pair) = keys
            .windows(2)
            .find(|pair| name(&pair[0]) == name(&pair[1]))
        {
            return Err(DecodeError::repeated_key(name(&pair[0]).chars()));
        }
    }
    Ok(())
}

impl Default for TapeReader {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for TapeReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TapeReader").finish_non_exhaustive()
    }
}

/// One value of a payload that a [`TapeReader`] has read.
#[derive(Clone, Copy, Debug)]
pub struct Node<'a> {
    /// The value's own entry comes first.
    entries: &'a [Entry<'a>],
    text: &'a str,
}

impl<'a> Node<'a> {
    /// Whether it is `null`.
    pub fn is_null(self) -> bool {
        matches!(self.entries[0], Entry::Static(StaticNode::Null))
    }

    /// Whether it is an array.
    pub fn is_array(self) -> bool {
        matches!(self.entries[0], Entry::Array { .. })
    }

    /// Whether it is an object.
    pub fn is_object(self) -> bool {
        matches!(self.entries[0], Entry::Object { .. })
    }

    /// The value, if it is `true` or `false`.
    pub fn as_bool(self) -> Option<bool> {
        match self.entries[0] {
            Entry::Static(StaticNode::Bool(flag)) => Some(flag),
            _ => None,
        }
    }

    /// The unescaped text, if it is a string.
    pub fn as_str(self) -> Option<&'a str> {
        match self.entries[0] {
            Entry::String(text) => Some(text),
            _ => None,
        }
    }

    /// The digits as they were sent, if it is a number. [`Raw::as_i64`], [`Raw::as_u64`] and
    /// [`Raw::as_f64`] give its value.
    pub fn as_number(self) -> Option<Raw<'a>> {
        let Entry::Static(StaticNode::U64(place)) = self.entries[0] else {
            return None;
        };
        let digits = &self.text[(place >> 32) as usize..place as u32 as usize];
        Some(Raw::new(digits, Kernel::portable()))
    }

    /// The member named `key`, if this is an object that has it.
    pub fn get(self, key: &str) -> Option<Self> {
        self.members()
            .find_map(|(name, value)| (name == key).then_some(value))
    }

    /// An object's keys and values, in order. Anything else has none.
    pub fn members(self) -> impl Iterator<Item = (&'a str, Self)> {
        let mut inside = self.inside(self.is_object());
        iter::from_fn(move || Some((inside.next()?.as_str()?, inside.next()?)))
    }

    /// An array's values, in order. Anything else has none.
    pub fn elements(self) -> impl Iterator<Item = Self> {
        self.inside(self.is_array())
    }

    /// The values one level down, an object's keys among them; none unless `is_wanted`.
    fn inside(self, is_wanted: bool) -> impl Iterator<Item = Self> {
        let end = if is_wanted {
            extent(&self.entries[0])
        } else {
            1
        };
        let mut rest = &self.entries[1..end];
        iter::from_fn(move || {
            let entries = rest.split_off(..extent(rest.first()?))?;
            Some(Self { entries, ..self })
        })
    }
}
