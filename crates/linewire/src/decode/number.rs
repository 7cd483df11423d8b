//! Hands a number to a visitor, in the form that suits the type that was asked for.

use linewire_core::internal::Numeral;
use serde::de::value::MapDeserializer;
use serde::de::{Error as _, Unexpected, Visitor};

use super::error::{DecodeError, Result};

/// The key under which serde_json's `arbitrary_precision` feature takes a number's digits.
const DIGITS: &str = "$serde_json::private::Number";

/// For an integer type of up to 64 bits.
pub(super) fn visit_integer<'a, V: Visitor<'a>>(
    number: Numeral<'_>,
    visitor: V,
) -> Result<V::Value> {
    if let Some(value) = number.to_integer() {
        visitor.visit_u64(value)
    } else if let Some(value) = number.to_integer() {
        visitor.visit_i64(value)
    } else if number.is_plain_integer() {
        Err(DecodeError::big_integer(number.text()))
    } else {
        match number.to_f64() {
            // A visitor of the user's may take a fraction, as it does from serde_json.
            Some(value) if value.fract() != 0.0 => visitor.visit_f64(value),
            _ => Err(DecodeError::invalid_value(
                Unexpected::Other(&DecodeError::name_number(number.text())),
                &visitor,
            )),
        }
    }
}

pub(super) fn visit_u128<'a, V: Visitor<'a>>(number: Numeral<'_>, visitor: V) -> Result<V::Value> {
    match number.to_integer() {
        Some(value) => visitor.visit_u128(value),
        None if number.is_plain_integer() => Err(DecodeError::out_of_range(number.text())),
        None => visit_integer(number, visitor),
    }
}

pub(super) fn visit_i128<'a, V: Visitor<'a>>(number: Numeral<'_>, visitor: V) -> Result<V::Value> {
    match number.to_integer() {
        Some(value) => visitor.visit_i128(value),
        None if number.is_plain_integer() => Err(DecodeError::out_of_range(number.text())),
        None => visit_integer(number, visitor),
    }
}

pub(super) fn visit_f32<'a, V: Visitor<'a>>(number: Numeral<'_>, visitor: V) -> Result<V::Value> {
    visitor.visit_f32(
        number
            .to_f32()
            .ok_or_else(|| DecodeError::out_of_range(number.text()))?,
    )
}

pub(super) fn visit_f64<'a, V: Visitor<'a>>(number: Numeral<'_>, visitor: V) -> Result<V::Value> {
    visitor.visit_f64(
        number
            .to_f64()
            .ok_or_else(|| DecodeError::out_of_range(number.text()))?,
    )
}

/// Whether [`visit_untyped`] gives a float for a number that a 64-bit integer holds.
#[inline]
pub(super) fn is_whole_float(number: Numeral<'_>) -> bool {
    if number.is_plain_integer() {
        return number.width() == 2 && number.text() == "-0";
    }
    let is_near_whole = number
        .to_f64()
        .is_some_and(|value| value == value as i64 as f64 || value > 9e18);
    is_near_whole && (number.to_integer::<u64>().is_some() || number.to_integer::<i64>().is_some())
}

/// For a type that takes any value, such as `serde_json::Value`. It gets what serde_json gives.
pub(super) fn visit_untyped<'a, V: Visitor<'a>>(
    number: Numeral<'_>,
    visitor: V,
) -> Result<V::Value> {
    if number.is_plain_integer() {
        match (number.to_integer(), number.to_integer()) {
            (Some(0), _) if number.width() > 1 => return visitor.visit_f64(-0.0),
            (Some(value), _) => return visitor.visit_u64(value),
            (_, Some(value)) => return visitor.visit_i64(value),
            _ => {}
        }
    } else if let Some(value) = number.to_f64() {
        return visitor.visit_f64(value);
    }
    // Only with `arbitrary_precision` can serde_json hold a number past 64 bits.
    if serde_json::Number::from_u128(u128::MAX).is_some() {
        visitor.visit_map(MapDeserializer::new([(DIGITS, number.text())].into_iter()))
    } else {
        visit_f64(number, visitor)
    }
}

/// The number, for an error that says what was found.
pub(super) fn describe(number: Numeral<'_>) -> Unexpected<'static> {
    match (
        number.is_plain_integer(),
        number.to_integer(),
        number.to_integer(),
        number.to_f64(),
    ) {
        (true, Some(value), ..) => Unexpected::Unsigned(value),
        (true, _, Some(value), _) => Unexpected::Signed(value),
        (false, .., Some(value)) => Unexpected::Float(value),
        _ => Unexpected::Other("number"),
    }
}
