//! The exact value of a JSON number, of any length and exponent.

use core::hash::{Hash, Hasher};

/// `digits × 10^(exponent + shift)`, where the digits neither start nor end with a zero.
pub(crate) struct Decimal<'a> {
    negative: bool,
    /// May have the decimal point among them. Empty for zero.
    digits: &'a str,
    shift: i128,
    exponent_sign: i128,
    exponent: &'a str,
}

impl<'a> Decimal<'a> {
    /// `token` must be a valid number.
    pub(crate) fn new(token: &'a str) -> Self {
        let (mantissa, exponent) = token.split_once(['e', 'E']).unwrap_or((token, ""));
        let point = mantissa.find('.').unwrap_or(mantissa.len());
        let significant = mantissa.trim_end_matches(['0', '.']);
        let past_point = significant.len() > point;
        Self {
            negative: token.starts_with('-'),
            digits: significant.trim_start_matches(['-', '0', '.']),
            shift: point as i128 - significant.len() as i128 + i128::from(past_point),
            exponent_sign: if exponent.starts_with('-') { -1 } else { 1 },
            exponent: exponent.trim_start_matches(['+', '-']),
        }
    }

    fn digits(&self) -> impl Iterator<Item = u8> {
        self.digits
            .bytes()
            .filter(|&byte| byte != b'.')
            .map(|byte| byte - b'0')
    }

    /// The exponent's digits, each with its sign, after enough zeros to make `width`.
    fn exponent_digits(&self, width: usize) -> impl Iterator<Item = i128> {
        let digits = self
            .exponent
            .bytes()
            .map(|byte| self.exponent_sign * i128::from(byte - b'0'));
        core::iter::repeat_n(0, width.saturating_sub(self.exponent.len())).chain(digits)
    }

    /// The value, if it is a whole number that `T` holds. `-0` is zero.
    pub(crate) fn to_integer<T: TryFrom<u128> + TryFrom<i128>>(&self) -> Option<T> {
        if self.digits.is_empty() {
            return T::try_from(0_u128).ok();
        }
        let power = checked_value(self.exponent_digits(0))?.checked_add(self.shift)?;
        let digits = self.digits().try_fold(0_u128, |value, digit| {
            value.checked_mul(10)?.checked_add(digit.into())
        })?;
        let magnitude = digits.checked_mul(10_u128.checked_pow(power.try_into().ok()?)?)?;
        if self.negative {
            T::try_from(0_i128.checked_sub_unsigned(magnitude)?).ok()
        } else {
            T::try_from(magnitude).ok()
        }
    }
}

fn checked_value(mut digits: impl Iterator<Item = i128>) -> Option<i128> {
    digits.try_fold(0i128, |value, digit| {
        value.checked_mul(10)?.checked_add(digit)
    })
}

impl PartialEq for Decimal<'_> {
    fn eq(&self, other: &Self) -> bool {
        if self.digits.is_empty() || other.digits.is_empty() {
            return self.digits == other.digits;
        }
        // Exponents may be of any size, but a difference that overflows exceeds any shift.
        let width = self.exponent.len().max(other.exponent.len());
        let pairs = self
            .exponent_digits(width)
            .zip(other.exponent_digits(width));
        self.negative == other.negative
            && self.digits().eq(other.digits())
            && checked_value(pairs.map(|(ours, theirs)| ours - theirs))
                == Some(other.shift - self.shift)
    }
}

/// For numbers other than zero.
impl Hash for Decimal<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let exponent = self.exponent_digits(0).fold(0i128, |value, digit| {
            value.wrapping_mul(10).wrapping_add(digit)
        });
        (self.negative, exponent.wrapping_add(self.shift)).hash(state);
        self.digits().for_each(|digit| state.write_u8(digit));
        state.write_u8(u8::MAX);
    }
}
