//! Reads many digits at once, with the instructions that every CPU of the target has.

#![allow(unsafe_code)]

const fn splat(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

/// The bytes with each digit as its own value, and the top bit of each byte that is no digit.
#[inline(always)]
fn classify(bytes: [u8; 8]) -> (u64, u64) {
    let word = u64::from_le_bytes(bytes) ^ splat(b'0');
    // A byte over 9 has its top bit already, or gets it from the addition.
    (word, (word | word.wrapping_add(splat(0x76))) & splat(0x80))
}

/// The value and the count of the digits that start `bytes`, unless all eight are digits.
///
/// ```text
/// text      125,"a":
/// others    ...11111
/// shifted   00000125
/// ```
#[inline(always)]
pub(crate) fn leading_digits(bytes: [u8; 8]) -> Option<(u64, usize)> {
    let (word, others) = classify(bytes);
    let bit = core::num::NonZero::new(others)?.trailing_zeros();
    Some((eight_digits(word << 8 << (63 - bit)), bit as usize / 8))
}

/// The value of eight digits, one in each byte, the first in the lowest. Each multiplication joins
/// neighbours: `1 2 3 4 5 6 7 8`, then `12 34 56 78`, then `1234 5678`, then `12345678`.
#[inline(always)]
fn eight_digits(digits: u64) -> u64 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// The digits that start `bytes`, filled up with zeros to 16 decimal places, and their count.
///
/// ```text
/// text      125,-0.75,0.5,1.
/// others    ...11.1..1.1.1.1
/// kept      1250000000000000
/// ```
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
#[inline(always)]
pub(crate) fn sixteen_places(bytes: [u8; 16]) -> (u64, usize) {
    use core::arch::x86_64::*;
    static ONES_THEN_ZEROS: [[u8; 16]; 2] = [[0xFF; 16], [0; 16]];
    // SAFETY: the target has SSE2, and both loads are from slices of at least 16 bytes.
    unsafe {
        let digits = _mm_xor_si128(
            _mm_loadu_si128(bytes.as_ptr().cast()),
            _mm_set1_epi8(b'0' as i8),
        );
        let others = _mm_movemask_epi8(_mm_adds_epu8(digits, _mm_set1_epi8(0x76)));
        let count = (others | 1 << 16).trailing_zeros() as usize;
        let wanted = &ONES_THEN_ZEROS.as_flattened()[16 - count..][..16];
        let kept = _mm_and_si128(digits, _mm_loadu_si128(wanted.as_ptr().cast()));
        // Neighbours are joined as in `eight_digits`.
        let pairs = _mm_srli_epi16::<8>(_mm_mullo_epi16(kept, _mm_set1_epi16(10 << 8 | 1)));
        let fours = _mm_madd_epi16(pairs, _mm_set1_epi32(1 << 16 | 100));
        let eights = _mm_madd_epi16(
            _mm_packs_epi32(fours, fours),
            _mm_set1_epi32(1 << 16 | 10_000),
        );
        let eights = _mm_cvtsi128_si64(eights) as u64;
        (
            u64::from(eights as u32) * 100_000_000 + (eights >> 32),
            count,
        )
    }
}

#[cfg(not(all(target_arch = "x86_64", target_feature = "sse2")))]
pub(crate) use sixteen_places_in_words as sixteen_places;

#[cfg(any(test, not(all(target_arch = "x86_64", target_feature = "sse2"))))]
#[inline(always)]
pub(crate) fn sixteen_places_in_words(bytes: [u8; 16]) -> (u64, usize) {
    let both = u128::from_le_bytes(bytes);
    let [(front, front_others), (back, back_others)] =
        [both as u64, (both >> 64) as u64].map(|word| classify(word.to_le_bytes()));
    let others = u128::from(front_others) | u128::from(back_others) << 64;
    let wanted = (others >> 7).wrapping_sub(1) & !(others >> 7);
    let front = eight_digits(front & wanted as u64);
    let back = eight_digits(back & (wanted >> 64) as u64);
    (
        front * 100_000_000 + back,
        others.trailing_zeros() as usize / 8,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_end_at_any_other_byte_in_any_place() {
        for (byte, at) in (0..=255).flat_map(|byte| (0..16).map(move |at| (byte, at))) {
            let mut bytes = *b"9876543210918273";
            bytes[at] = byte;
            let count = bytes
                .iter()
                .take_while(|byte| byte.is_ascii_digit())
                .count();
            let value = bytes[..count]
                .iter()
                .fold(0, |value, digit| value * 10 + u64::from(digit - b'0'));
            let filled = (value * 10_u64.pow(16 - count as u32), count);
            assert_eq!(
                [sixteen_places(bytes), sixteen_places_in_words(bytes)],
                [filled; 2]
            );
            let front = *bytes.first_chunk().unwrap();
            assert_eq!(leading_digits(front), (count < 8).then_some((value, count)));
        }
    }
}
