//! Whole numbers in any spelling, and the ranges of Rust's number types.

use serde_json::Number;

/// The digits of `u128::MAX`.
const MAX_DIGITS: usize = 39;
/// A number just below the point at which rounding to `f32` gives infinity.
const F32_LIMIT: f64 = 3.402_823_567e38;

/// The formats that schemars gives to Rust's numbers.
pub(super) const FORMATS: [&str; 14] = [
    "int8", "int16", "int32", "int64", "int128", "int", "uint8", "uint16", "uint32", "uint64",
    "uint128", "uint", "float", "double",
];

/// The least and greatest values of the Rust type that has this format, where JSON Schema's
/// numbers can hold them.
pub(super) fn range_of(format: &str) -> [Option<Number>; 2] {
    fn both(min: impl Into<Number>, max: impl Into<Number>) -> [Option<Number>; 2] {
        [Some(min.into()), Some(max.into())]
    }
    match format {
        "int8" => both(i8::MIN, i8::MAX),
        "int16" => both(i16::MIN, i16::MAX),
        "int32" => both(i32::MIN, i32::MAX),
        "int64" => both(i64::MIN, i64::MAX),
        "int" => both(isize::MIN, isize::MAX),
        "uint8" => both(0, u8::MAX),
        "uint16" => both(0, u16::MAX),
        "uint32" => both(0, u32::MAX),
        "uint64" => both(0, u64::MAX),
        "uint" => both(0, usize::MAX),
        "uint128" => [Some(0.into()), None],
        "float" => [Number::from_f64(-F32_LIMIT), Number::from_f64(F32_LIMIT)],
        _ => [None, None],
    }
}

/// Spells a valid JSON number as an integer, if it is whole and has at most 39 digits: `3.0`,
/// `0.3e1` and `30e-1` all give `3`. It works on the digits, since a float would change
/// `9007199254740993.0`.
pub(super) fn as_integer(number: &str) -> Option<String> {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let (sign, mantissa) = mantissa.split_at(usize::from(mantissa.starts_with('-')));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = [whole, fraction].concat();
    let without_trailing_zeros = all.trim_end_matches('0');
    let digits = without_trailing_zeros.trim_start_matches('0');
    if digits.is_empty() {
        return Some("0".into());
    }
    let zeros = i64::from(exponent.parse::<i32>().ok()?) + whole.len() as i64
        - without_trailing_zeros.len() as i64;
    let zeros = usize::try_from(zeros).ok()?;
    (digits.len() + zeros <= MAX_DIGITS).then(|| format!("{sign}{digits}{}", "0".repeat(zeros)))
}
