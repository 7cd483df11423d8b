//! Writes single tokens into a sink.
//!
//! A short token is built in a fixed amount of room, with no call to copy it. When a fixed sink
//! has less room than that, the token takes a plain path that needs only its exact length.

use core::fmt::{self, Write as _};

use serde::ser::Error as _;

use super::error::{EncodeError, Full};
use super::sink::{MOST_WANTED, Sink};
use crate::scan::escape;
use crate::simd::Kernel;

/// It is two words, so that it is passed in registers.
pub(super) struct Output<'a, S> {
    pub(super) sink: &'a mut S,
    pub(super) kernel: Kernel,
}

impl<S: Sink> Output<'_, S> {
    #[inline(always)]
    pub(super) fn reborrow(&mut self) -> Output<'_, S> {
        Output {
            sink: self.sink,
            kernel: self.kernel,
        }
    }

    /// Writes a few bytes.
    #[inline(always)]
    pub(super) fn write(&mut self, bytes: &[u8]) -> Result<(), Full> {
        self.write_between(b"", bytes, b"")
    }

    #[inline(always)]
    pub(super) fn write_between(
        &mut self,
        before: &[u8],
        bytes: &[u8],
        after: &[u8],
    ) -> Result<(), Full> {
        let len = before.len() + bytes.len() + after.len();
        let room = self.sink.spare(len).get_mut(..len).ok_or(Full)?;
        let (front, room) = room.split_at_mut(before.len());
        let (middle, back) = room.split_at_mut(bytes.len());
        front.copy_from_slice(before);
        middle.copy_from_slice(bytes);
        back.copy_from_slice(after);
        self.sink.commit(len);
        Ok(())
    }

    /// Writes the name of a field or a variant, escaped. The quotes are part of `before` and
    /// `after`. Names are constants, so the compiler makes a few stores of all this.
    #[inline(always)]
    pub(super) fn name(&mut self, before: &[u8], name: &str, after: &[u8]) -> Result<(), Full> {
        if escape::is_short_and_plain(name.as_bytes()) {
            return self.write_between(before, name.as_bytes(), after);
        }
        self.write(before)?;
        self.reborrow().escaped(name.as_bytes())?;
        self.write(after)
    }

    /// Writes UTF-8 as a string.
    #[inline(never)]
    pub(super) fn string(self, text: &[u8]) -> Result<(), Full> {
        const ROOM: usize = escape::SHORT + 2;
        if let Some([opening, inside @ ..]) = self.sink.spare(ROOM).first_chunk_mut::<ROOM>()
            && escape::copy_short_and_plain(text, inside)
        {
            (*opening, inside[text.len()]) = (b'"', b'"');
            self.sink.commit(text.len() + 2);
            return Ok(());
        }
        self.any_string(text)
    }

    #[inline(never)]
    fn any_string(mut self, text: &[u8]) -> Result<(), Full> {
        self.write(b"\"")?;
        self.reborrow().escaped(text)?;
        self.write(b"\"")
    }

    fn escaped(self, mut text: &[u8]) -> Result<(), Full> {
        while !text.is_empty() {
            let room = self
                .sink
                .spare((text.len() + escape::BLOCK_ROOM).min(MOST_WANTED));
            let (read, written) = escape::escape(self.kernel, text, room);
            if read == 0 {
                return Err(Full);
            }
            self.sink.commit(written);
            text = &text[read..];
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn unsigned(self, value: u64) -> Result<(), Full> {
        if value < 100_000_000
            && let Some(room) = self.sink.spare(8).first_chunk_mut()
        {
            let width;
            (*room, width) = short_integer(value);
            self.sink.commit(width);
            return Ok(());
        }
        self.integer(value)
    }

    #[inline(never)]
    pub(super) fn integer(mut self, value: impl itoa::Integer) -> Result<(), Full> {
        self.write(itoa::Buffer::new().format(value).as_bytes())
    }

    /// Writes a finite `f64`. One with few digits, such as a price, a score or a count, needs no
    /// search for its shortest form: two numbers of up to 15 digits never share a nearest `f64`.
    #[inline(never)]
    pub(super) fn double(self, value: f64) -> Result<(), Full> {
        const SCALE: u64 = 1_000_000;
        // Adding this rounds to a whole number, which then stands in the low bits.
        const ROUNDER: f64 = (1_u64 << 52) as f64;
        let rounded = value.abs() * SCALE as f64 + ROUNDER;
        let millionths = rounded.to_bits().wrapping_sub(ROUNDER.to_bits());
        // A number below 10^-5 is written with an exponent.
        if (10..100_000_000 * SCALE).contains(&millionths)
            && (rounded - ROUNDER) / SCALE as f64 == value.abs()
            && let Some(room) = self.sink.spare(24).first_chunk_mut::<24>()
        {
            room[0] = b'-';
            let sign = usize::from(value < 0.0);
            let (whole, width) = short_integer(millionths / SCALE);
            room[sign..sign + 8].copy_from_slice(&whole);
            // The six decimals follow two zeros. The first zero goes, and the second is the point.
            let decimals = eight_digits(millionths % SCALE) >> 8;
            let text = decimals ^ u64::from_le_bytes(*b".0000000");
            room[sign + width..][..8].copy_from_slice(&text.to_le_bytes());
            // Zeros at the end are left out, but one decimal stays.
            let len = 1 + (decimals | 1 << 8).ilog2() as usize / 8;
            self.sink.commit(sign + width + len);
            return Ok(());
        }
        self.finite_float(value)
    }

    #[inline(never)]
    pub(super) fn finite_float(mut self, value: impl zmij::Float) -> Result<(), Full> {
        self.write(zmij::Buffer::new().format_finite(value).as_bytes())
    }

    /// Writes what `value` displays, as a string.
    pub(super) fn display(
        &mut self,
        value: &(impl fmt::Display + ?Sized),
    ) -> Result<(), EncodeError> {
        self.write(b"\"")?;
        let mut escaper = Escaper {
            out: self.reborrow(),
            outcome: Ok(()),
        };
        let displayed = write!(escaper, "{value}");
        escaper.outcome?;
        displayed.map_err(EncodeError::custom)?;
        Ok(self.write(b"\"")?)
    }

    /// Writes JSON text without its line breaks, which valid JSON has only between tokens.
    pub(super) fn without_breaks(&mut self, json: &[u8]) -> Result<(), EncodeError> {
        let mut start = 0;
        for at in memchr::memchr2_iter(b'\n', b'\r', json) {
            self.sink.put(&json[start..at])?;
            start = at + 1;
        }
        self.sink.put(&json[start..])
    }
}

/// The text of a value below 10^8, padded at its end, and its length.
#[inline(always)]
fn short_integer(value: u64) -> ([u8; 8], usize) {
    let digits = eight_digits(value);
    // The last digit stays, even if it is a zero.
    let zeros = (digits | 1 << 56).trailing_zeros() / 8;
    let text = (digits | u64::from_le_bytes([b'0'; 8])) >> (8 * zeros);
    (text.to_le_bytes(), 8 - zeros as usize)
}

/// The digits of a value below 10^8, one in each byte, the first in the lowest. Each step halves
/// the groups: `12345678`, then `1234 5678`, then `12 34 56 78`, then `1 2 3 4 5 6 7 8`.
#[inline(always)]
fn eight_digits(value: u64) -> u64 {
    let fours = (value / 10_000) | (value % 10_000) << 32;
    // Below 10,000, multiplying by 5243 / 2^19 divides by 100. Below 100, 103 / 2^10 divides by 10.
    let hundreds = ((fours * 5243) >> 19) & 0x0000_007F_0000_007F;
    let pairs = hundreds | (fours - 100 * hundreds) << 16;
    let tens = ((pairs * 103) >> 10) & 0x000F_000F_000F_000F;
    tens | (pairs - 10 * tens) << 8
}

struct Escaper<'a, S> {
    out: Output<'a, S>,
    /// Kept here because a `Display` impl may drop the error.
    outcome: Result<(), Full>,
}

impl<S: Sink> fmt::Write for Escaper<'_, S> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.out
            .reborrow()
            .escaped(text.as_bytes())
            .map_err(|full| {
                self.outcome = Err(full);
                fmt::Error
            })
    }
}
