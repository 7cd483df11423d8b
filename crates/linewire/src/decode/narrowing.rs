//! Finds a number that serde would turn into an infinite `f32`.
//!
//! For a flattened struct or a tagged enum, serde copies each number as an `f64` before it knows the
//! field's type, and later narrows it with `as`. So a payload with a number past the range of `f32`
//! is decoded again, with a marked string in that number's place. The type then refuses the string,
//! and says what it expected.

use std::cell::Cell;

use linewire_core::internal::Numeral;
use serde::de::{Expected, Unexpected};

const MARK: &str = "\0past f32 ";

thread_local!(static NARROWED: Cell<Option<String>> = const { Cell::new(None) });

/// Whether `visitor` is the one with which serde copies a value, and an `f32` cannot hold `number`.
#[inline]
pub(super) fn may_overflow(number: Numeral<'_>, visitor: &dyn Expected) -> bool {
    // `f32::MAX` has 39 digits.
    let may_be_large = number.width() >= 39
        || !number.is_plain_integer() && number.text().bytes().any(|byte| byte | 0x20 == b'e');
    may_be_large && number.to_f32().is_none() && visitor.to_string() == "any value"
}

pub(super) fn mark(number: Numeral<'_>) -> String {
    format!("{MARK}{}", number.text())
}

/// Takes note of a type's refusal. It cannot be read from the error, which an untagged enum drops.
pub(super) fn note_refusal(found: Unexpected<'_>, expected: &dyn Expected) {
    if let Unexpected::Str(text) = found
        && let Some(number) = text.strip_prefix(MARK)
        && expected.to_string() == "f32"
    {
        let _ = NARROWED.try_with(|narrowed| narrowed.set(Some(number.into())));
    }
}

/// The number whose mark an `f32` has refused since this was last asked.
pub(super) fn take_narrowed() -> Option<String> {
    NARROWED.try_with(Cell::take).ok().flatten()
}
