//! A look at 16 bytes with the instructions that every CPU of the target has.
//!
//! Most keys and strings are shorter than a block. For them, a call into a kernel would cost more
//! than the scan, so this one is inlined into the encoder and the decoder.

#![allow(unsafe_code)]

/// The position of the first quote, backslash or control character in `bytes`, or 16.
#[inline(always)]
pub(crate) fn first_special(bytes: [u8; 16]) -> usize {
    first::<false>(bytes)
}

/// As [`first_special`], but a byte that is not ASCII counts too.
#[inline(always)]
pub(crate) fn first_special_or_non_ascii(bytes: [u8; 16]) -> usize {
    first::<true>(bytes)
}

/// As [`first_special`], in ordinary integers. The compiler works it out for a constant.
#[inline(always)]
pub(crate) fn first_special_in_words(bytes: [u8; 16]) -> usize {
    first_in_words::<false>(bytes)
}

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
#[inline(always)]
fn first<const NON_ASCII: bool>(bytes: [u8; 16]) -> usize {
    use core::arch::x86_64::*;
    // SAFETY: the target has SSE2, and `bytes` is as long as the load.
    let mask = unsafe {
        let bytes = _mm_loadu_si128(bytes.as_ptr().cast());
        let quotes = _mm_cmpeq_epi8(bytes, _mm_set1_epi8(b'"' as i8));
        let backslashes = _mm_cmpeq_epi8(bytes, _mm_set1_epi8(b'\\' as i8));
        let others = if NON_ASCII {
            // As a signed number, a byte that is not ASCII is below a space too.
            _mm_cmplt_epi8(bytes, _mm_set1_epi8(b' ' as i8))
        } else {
            // 0x9F - byte has its top bit exactly when the byte is below 0x20.
            _mm_subs_epu8(_mm_set1_epi8(0x9F_u8 as i8), bytes)
        };
        _mm_movemask_epi8(_mm_or_si128(_mm_or_si128(quotes, backslashes), others))
    };
    (mask | 1 << 16).trailing_zeros() as usize
}

#[cfg(not(all(target_arch = "x86_64", target_feature = "sse2")))]
use first_in_words as first;

#[inline(always)]
fn first_in_words<const NON_ASCII: bool>(bytes: [u8; 16]) -> usize {
    let marks = |word: u64| {
        let splat = |byte| u64::from_le_bytes([byte; 8]);
        // An ASCII byte gets its top bit from a subtraction only if it, or a lower byte, borrows.
        let borrows = word.wrapping_sub(splat(b' '))
            | (word ^ splat(b'"')).wrapping_sub(splat(1))
            | (word ^ splat(b'\\')).wrapping_sub(splat(1));
        u128::from(
            if NON_ASCII {
                borrows | word
            } else {
                borrows & !word
            } & splat(0x80),
        )
    };
    let both = u128::from_le_bytes(bytes);
    (marks(both as u64) | marks((both >> 64) as u64) << 64).trailing_zeros() as usize / 8
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_is_classified_in_every_place() {
        for (byte, filler) in (0..=255).flat_map(|byte| [(byte, b' '), (byte, b'#'), (byte, 0xFF)])
        {
            for at in 0..16 {
                let mut bytes = [filler; 16];
                bytes[at] = byte;
                let is_special = byte < b' ' || byte == b'"' || byte == b'\\';
                let expected = if is_special { at } else { 16 };
                assert_eq!(first_special(bytes), expected);
                assert_eq!(first_special_in_words(bytes), expected);
                let expected =
                    expected.min(bytes.iter().take_while(|byte| byte.is_ascii()).count());
                assert_eq!(first_special_or_non_ascii(bytes), expected);
                assert_eq!(first_in_words::<true>(bytes), expected);
            }
        }
    }
}
