//! Checks a number and finds its value, in one pass over its digits.

use crate::number::Decimal;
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

    /// Reads the number at the front of `bytes`. `None` for a malformed number,
    /// for digits past 64 bits and for an exponent past 999.
    #[inline(always)]
    pub fn read_usual(bytes: &'a [u8]) -> Option<Self> {
        let is_negative = *bytes.first()? == b'-';
        let mut at = usize::from(is_negative);
        let mut digits = u64::from(digit_at(bytes, at)?);
        at += 1;
        if digit_at(bytes, at).is_some() {
            if digits == 0 {
                return None;
            }
            (digits, at) = append_digits(digits, bytes, at)?;
        }
        let (whole_end, mut exponent) = (at, 0);
        if bytes.get(at) == Some(&b'.') {
            (digits, at) = append_digits(digits, bytes, at + 1)?;
            exponent = -i32::try_from(at - whole_end - 1)
                .ok()
                .filter(|count| (1..1000).contains(count))?;
        }
        if matches!(bytes.get(at), Some(b'e' | b'E')) {
            let sign = *bytes.get(at + 1)?;
            at += 1 + usize::from(matches!(sign, b'+' | b'-'));
            digit_at(bytes, at)?;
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
        match self.float_bits::<52, 11>() {
            Some(bits) => Some(f64::from_bits(bits)),
            None => ascii(self.text)
                .parse()
                .ok()
                .filter(|value: &f64| value.is_finite()),
        }
    }

    /// The nearest `f32`, unless the number is too large for one.
    #[inline(always)]
    pub fn to_f32(self) -> Option<f32> {
        match self.float_bits::<23, 8>() {
            Some(bits) => Some(f32::from_bits(bits as u32)),
            None => ascii(self.text)
                .parse()
                .ok()
                .filter(|value: &f32| value.is_finite()),
        }
    }

    /// The nearest float with so many bits of fraction and of exponent, if one multiplication
    /// settles it. This is the first step of the Eisel-Lemire method.
    ///
    /// `digits × 10^e` is `digits × 5^e × 2^e`. The table holds the leading 64 bits of `5^e`,
    /// rounded down, so the true product is at least `high` and less than `high + 2`. Both ends
    /// round to the same float, unless the bits that are dropped are at or just under one half.
    #[inline(always)]
    fn float_bits<const FRACTION: u32, const EXPONENT: u32>(self) -> Option<u64> {
        let index = self.exponent.wrapping_add(MOST_POWER as i32) as usize;
        let &(power, power_shift) = POWERS_OF_FIVE.get(index)?;
        let sign = u64::from(self.is_negative) << (FRACTION + EXPONENT);
        if self.digits == 0 {
            return Some(sign);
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
        let bias = (1 << (EXPONENT - 1)) - 1;
        let scale = (64 + dropped + FRACTION - zeros) as i32 + power_shift + self.exponent;
        // The mantissa's leading bit adds one to the exponent, or two if the rounding carried.
        let exponent = scale + bias - 1;
        (0..2 * bias - 1)
            .contains(&exponent)
            .then(|| sign | (((exponent as u64) << FRACTION) + mantissa))
    }
}

fn ascii(text: &[u8]) -> &str {
    core::str::from_utf8(text).unwrap_or_default()
}

#[inline(always)]
fn digit_at(bytes: &[u8], at: usize) -> Option<u8> {
    Some(bytes.get(at)?.wrapping_sub(b'0')).filter(|&digit| digit < 10)
}

/// `value` followed by the run of digits at `at`, and the end of that run. `None` past 64 bits.
#[inline(always)]
fn append_digits(mut value: u64, bytes: &[u8], mut at: usize) -> Option<(u64, usize)> {
    const POWERS_OF_TEN: [u64; 8] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000];
    let splat = |byte| u64::from_le_bytes([byte; 8]);
    while let Some(word) = bytes.get(at..at + 8).and_then(<[u8]>::first_chunk) {
        // A digit becomes 0 to 9. Any other byte has its top bit, or gets it from adding 0x76.
        let word = u64::from_le_bytes(*word) ^ splat(b'0');
        let others = (word | word.wrapping_add(splat(0x76))) & splat(0x80);
        if others != 0 {
            let count = others.trailing_zeros() as usize / 8;
            // The shift pushes out what follows the digits, and brings in leading zeros.
            let last = eight_digits(word << (63 - 8 * count) << 1);
            return Some((
                value.checked_mul(POWERS_OF_TEN[count])?.checked_add(last)?,
                at + count,
            ));
        }
        value = value
            .checked_mul(100_000_000)?
            .checked_add(eight_digits(word))?;
        at += 8;
    }
    while let Some(digit) = digit_at(bytes, at) {
        value = value.checked_mul(10)?.checked_add(digit.into())?;
        at += 1;
    }
    Some((value, at))
}

/// The value of eight digits, one in each byte, the first in the lowest. Each multiplication joins
/// neighbours: `1 2 3 4 5 6 7 8`, then `12 34 56 78`, then `1234 5678`, then `12345678`.
#[inline(always)]
fn eight_digits(digits: u64) -> u64 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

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
        for after in ["", ",", "]       "] {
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
            let bytes = &bytes[..random.usize(..=14)];
            assert_eq!(
                Numeral::read(bytes, 0).map(Numeral::width),
                syntax::number_end(bytes, 0)
            );
        }
    }
}
