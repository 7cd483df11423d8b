//! Checks a number and finds its value, in one pass over its digits.

use crate::number::Decimal;
use crate::simd::digits::{leading_digits, sixteen_places};
use crate::syntax::{self, JsonError};

/// A valid JSON number.
#[derive(Clone, Copy, Debug)]
pub struct Numeral<'a> {
    /// Always ASCII.
    text: &'a [u8],
    is_negative: bool,
    /// The magnitude is `digits × 10^exponent`, unless `exponent` is `UNKNOWN`.
    digits: u64,
    exponent: i32,
    is_plain_integer: bool,
}

/// The exponent of a number whose digits or exponent were too many to gather.
const UNKNOWN: i32 = i32::MIN;

impl<'a> Numeral<'a> {
    /// Reads the number that starts at `start`.
    ///
    /// # Errors
    /// If no valid number starts there.
    #[inline(always)]
    pub fn read(json: &'a [u8], start: usize) -> Result<Self, JsonError> {
        match json.get(start..).and_then(Self::read_usual) {
            Some(numeral) => Ok(numeral),
            None => Self::read_any(json, start),
        }
    }

    /// Reads the number at the front of `bytes`. `None` for a malformed number, for digits past 64
    /// bits and for an exponent past 999.
    #[inline(always)]
    pub fn read_usual(bytes: &'a [u8]) -> Option<Self> {
        match bytes.first_chunk().and_then(Self::read_by_words) {
            Some(numeral) => Some(numeral),
            None => Self::read_by_bytes(bytes),
        }
    }

    /// Takes an integer of up to 7 digits, or up to 3 digits with a fraction and no exponent.
    #[inline(always)]
    fn read_by_words(bytes: &'a [u8; 32]) -> Option<Self> {
        let is_negative = bytes[0] == b'-';
        let start = usize::from(is_negative);
        let (mut digits, count) = match bytes[start..] {
            [digit @ b'0'..=b'9', b'.', ..] => (u64::from(digit - b'0'), 1),
            [b'0', b'0'..=b'9', ..] => return None,
            _ => leading_digits(*bytes[start..].first_chunk()?).filter(|&(_, count)| count > 0)?,
        };
        let (mut end, mut exponent) = (start + count, 0);
        if bytes[end] == b'.' {
            let (fraction, places) = sixteen_places(*bytes[end + 1..].first_chunk()?);
            if count > 3 || places == 0 {
                return None;
            }
            (digits, exponent) = (digits * 10_u64.pow(16) + fraction, -16);
            end += 1 + places;
            while let digit @ b'0'..=b'9' = *bytes.get(end)? {
                digits = digits.checked_mul(10)?.checked_add((digit - b'0').into())?;
                (end, exponent) = (end + 1, exponent - 1);
            }
        }
        (bytes[end] | 0x20 != b'e').then_some(Self {
            text: &bytes[..end],
            is_negative,
            digits,
            exponent,
            is_plain_integer: exponent == 0,
        })
    }

    #[inline(always)]
    fn read_by_bytes(bytes: &'a [u8]) -> Option<Self> {
        let is_negative = *bytes.first()? == b'-';
        let start = usize::from(is_negative);
        let (mut digits, whole_end) = append_digits(0, bytes, start)?;
        if bytes[start] == b'0' && whole_end > start + 1 {
            return None;
        }
        let (mut at, mut exponent) = (whole_end, 0);
        if bytes.get(at) == Some(&b'.') {
            (digits, at) = append_digits(digits, bytes, at + 1)?;
            exponent = -i32::from(i16::try_from(at - whole_end - 1).ok()?);
        }
        if matches!(bytes.get(at), Some(b'e' | b'E')) {
            let sign = *bytes.get(at + 1)?;
            at += 1 + usize::from(matches!(sign, b'+' | b'-'));
            let power;
            (power, at) = append_digits(0, bytes, at).filter(|&(power, _)| power < 1000)?;
            exponent += if sign == b'-' {
                -(power as i32)
            } else {
                power as i32
            };
        }
        Some(Self {
            text: bytes.get(..at)?,
            is_negative,
            digits,
            exponent,
            is_plain_integer: at == whole_end,
        })
    }

    #[cold]
    fn read_any(json: &'a [u8], start: usize) -> Result<Self, JsonError> {
        let text = &json[start..syntax::number_end(json, start)?];
        Ok(Self {
            text,
            is_negative: text[0] == b'-',
            digits: 0,
            exponent: UNKNOWN,
            is_plain_integer: !text.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E')),
        })
    }

    /// The length of its text.
    #[inline(always)]
    pub fn width(self) -> usize {
        self.text.len()
    }

    /// The number as it was written.
    #[inline]
    pub fn text(self) -> &'a str {
        ascii(self.text)
    }

    /// Whether it is written with no fraction and no exponent.
    #[inline(always)]
    pub fn is_plain_integer(self) -> bool {
        self.is_plain_integer
    }

    /// The value, if it is a whole number that `T` holds, however it is spelled. `-0` is zero.
    #[inline(always)]
    pub fn to_integer<T: TryFrom<u128> + TryFrom<i128>>(self) -> Option<T> {
        if self.exponent != 0 {
            return Decimal::new(ascii(self.text)).to_integer();
        }
        let magnitude = i128::from(self.digits);
        T::try_from(if self.is_negative {
            -magnitude
        } else {
            magnitude
        })
        .ok()
    }

    /// The nearest `f64`, unless the number is too large for one.
    #[inline(always)]
    pub fn to_f64(self) -> Option<f64> {
        match self.quick_f64() {
            Some(bits) => Some(f64::from_bits(bits | u64::from(self.is_negative) << 63)),
            None => parse(self.text).filter(|value: &f64| value.is_finite()),
        }
    }

    /// The nearest `f32`, unless the number is too large for one.
    #[inline(always)]
    pub fn to_f32(self) -> Option<f32> {
        match self.quick_f32() {
            Some(bits) => Some(f32::from_bits(bits | u32::from(self.is_negative) << 31)),
            None => parse(self.text).filter(|value: &f32| value.is_finite()),
        }
    }

    /// The bits of the `f64` nearest to the magnitude, if one multiplication settles it. This is
    /// the first step of the Eisel-Lemire method.
    ///
    /// `digits × 10^e` is `digits × 5^e × 2^e`. The table holds the leading 64 bits of `5^e`,
    /// rounded down, so the true product is at least `high` and less than `high + 2`. Both ends
    /// round to the same float, unless the bits that are dropped are at or just under one half.
    #[inline(always)]
    fn quick_f64(self) -> Option<u64> {
        const FRACTION: u32 = 52;
        const BIAS: i32 = 1023;
        let index = self.exponent.wrapping_add(MOST_POWER as i32) as usize;
        let &(power, power_shift) = POWERS_OF_FIVE.get(index)?;
        if self.digits == 0 {
            return Some(0);
        }
        let zeros = self.digits.leading_zeros();
        let high = ((u128::from(self.digits << zeros) * u128::from(power)) >> 64) as u64;
        // Both factors have their top bit set, so the leading bit of `high` is bit 62 or 63.
        let dropped = 62 - FRACTION + (high >> 63) as u32;
        let half = 1 << (dropped - 1);
        if (high & (2 * half - 1)).wrapping_sub(half - 1) <= 1 {
            return None;
        }
        let mantissa = ((high >> (dropped - 1)) + 1) >> 1;
        // The table's powers keep this far inside the range of an `f64`.
        let scale = (64 + dropped + FRACTION - zeros) as i32 + power_shift + self.exponent;
        // The mantissa's leading bit adds one to the exponent, or two if the rounding carried.
        Some((((scale + BIAS - 1) as u64) << FRACTION) + mantissa)
    }

    /// The bits of the `f32` nearest to the magnitude, if an estimate in `f64` settles it.
    ///
    /// The estimate is rounded three times, so it is off by at most three in its last place. An
    /// `f32` drops 29 of its bits. That gives the right result unless they are close to one half.
    #[inline(always)]
    fn quick_f32(self) -> Option<u32> {
        const HALF: u64 = 1 << 28;
        let scale = TENTHS.get(self.exponent.wrapping_neg() as usize)?;
        let estimate = i64::try_from(self.digits).ok()? as f64 * scale;
        let is_close = (estimate.to_bits() % (2 * HALF)).wrapping_sub(HALF - 4) <= 8;
        (!is_close).then_some((estimate as f32).to_bits())
    }
}

fn ascii(text: &[u8]) -> &str {
    core::str::from_utf8(text).unwrap_or_default()
}

#[cold]
fn parse<F: core::str::FromStr>(text: &[u8]) -> Option<F> {
    ascii(text).parse().ok()
}

/// `value` followed by the one or more digits at `start`, and their end. `None` past 64 bits.
#[inline(always)]
fn append_digits(mut value: u64, bytes: &[u8], start: usize) -> Option<(u64, usize)> {
    let mut at = start;
    while let Some(digit @ b'0'..=b'9') = bytes.get(at) {
        value = value.checked_mul(10)?.checked_add((digit - b'0').into())?;
        at += 1;
    }
    (at > start).then_some((value, at))
}

/// `10^-e`, rounded once: each power of ten up to `10^22` is an exact `f64`.
static TENTHS: [f64; 23] = {
    let (mut table, mut e) = ([0.0; 23], 0);
    while e < table.len() {
        table[e] = 1.0 / 10_u128.pow(e as u32) as f64;
        e += 1;
    }
    table
};

/// The largest power of five that, doubled, fits in 128 bits.
const MOST_POWER: usize = 54;

/// For each `e` from `-MOST_POWER` up, `(bits, shift)`: `5^e` is `bits × 2^shift`, rounded down.
static POWERS_OF_FIVE: [(u64, i32); 2 * MOST_POWER + 1] = {
    let mut table = [(0, 0); 2 * MOST_POWER + 1];
    let mut e = 0;
    while e <= MOST_POWER {
        let power = 5_u128.pow(e as u32);
        // Long division of one by the power, a bit at a time, until the quotient has 64 bits.
        let (mut quotient, mut remainder, mut shift) = (0_u64, 1, 0);
        while e > 0 && quotient >> 63 == 0 {
            quotient = quotient << 1 | (2 * remainder / power) as u64;
            remainder = 2 * remainder % power;
            shift -= 1;
        }
        table[MOST_POWER - e] = (quotient, shift);
        let zeros = power.leading_zeros();
        table[MOST_POWER + e] = ((power << zeros >> 64) as u64, 64 - zeros as i32);
        e += 1;
    }
    table
};

#[cfg(test)]
mod tests {
    use std::format;

    use super::*;

    #[track_caller]
    fn assert_as_std(text: &str) {
        for after in ["", ",", &format!("{:40}", "]")] {
            let json = format!("{text}{after}");
            let numeral = Numeral::read(json.as_bytes(), 0).unwrap();
            assert_eq!(numeral.text(), text);
            let wide = text.parse().ok().filter(|value: &f64| value.is_finite());
            assert_eq!(
                numeral.to_f64().map(f64::to_bits),
                wide.map(f64::to_bits),
                "{text}"
            );
            let narrow = text.parse().ok().filter(|value: &f32| value.is_finite());
            assert_eq!(
                numeral.to_f32().map(f32::to_bits),
                narrow.map(f32::to_bits),
                "{text}"
            );
            assert_eq!(
                numeral.to_integer::<i128>(),
                Decimal::new(text).to_integer(),
                "{text}"
            );
        }
    }

    #[test]
    fn floats_are_rounded_as_the_standard_library_rounds_them() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let digits = random.u64(..) >> random.u32(..64);
            assert_as_std(&format!("{digits}e{}", random.i32(-70..70)));
            assert_as_std(&format!("-{}.{digits}", random.u8(..12)));
            assert_as_std(&format!("{}", random.f64() - 0.5));
            assert_as_std(&format!("{}", random.f32() * 1000.0));
            // A point halfway between two `f32`s, written with nearly enough digits.
            let low = random.f32() + 0.1;
            assert_as_std(&format!(
                "{}",
                f64::from(low).midpoint(low.next_up().into())
            ));
            // These lie halfway between two floats, or next to such a point.
            for bits in [24, 53] {
                let halfway = (random.u64(1 << bits..2 << bits) | 1) << random.u32(..4);
                assert_as_std(&format!("{}", halfway + random.u64(..3) - 1));
                assert_as_std(&format!("{}e-2", halfway * 25));
            }
        }
        for text in [
            "0",
            "-0",
            "-0.0",
            "0e999",
            "1e1000",
            "1e-1000",
            "5e-324",
            "1e-45",
            "1.1754943e-38",
            "3.4028235e38",
            "3.4028236e38",
            "1.7976931348623157e308",
            "1.7976931348623159e308",
            "18446744073709551615",
            "18446744073709551616",
            "0.99999999999999999",
            "1E+0",
        ] {
            assert_as_std(text);
        }
    }

    #[test]
    fn a_number_ends_where_the_grammar_says() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..50_000 {
            let bytes: [u8; 14] =
                core::array::from_fn(|_| b"0011999--+..eE,/:\xB5"[random.usize(..18)]);
            let mut bytes = bytes[..random.usize(..=14)].to_vec();
            if random.bool() {
                bytes.resize(40, b' ');
            }
            let bytes = &bytes[..];
            assert_eq!(
                Numeral::read(bytes, 0).map(Numeral::width),
                syntax::number_end(bytes, 0)
            );
        }
    }
}
