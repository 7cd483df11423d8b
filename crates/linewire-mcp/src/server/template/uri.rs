//! One spelling for URIs that mean the same (RFC 3986, section 6.2.2).

use std::borrow::Cow;

use percent_encoding::percent_encode_byte;

/// Lower-cases the scheme and normalises the percent-encoding, so that `NOTES://día 1` and
/// `notes://d%c3%ada%201` are equal.
///
/// The host keeps its case and `..` stays, since servers' own schemes put names in those places.
pub(crate) fn normalize_uri(uri: &str) -> Cow<'_, str> {
    let is_in_scheme = |b: u8| b.is_ascii_alphanumeric() || b"+-.".contains(&b);
    let scheme = uri.split_once(':').map_or("", |(scheme, _)| scheme);
    let mut normal = normalize_escapes(uri);
    if scheme.bytes().all(is_in_scheme) && scheme.bytes().any(|b| b.is_ascii_uppercase()) {
        normal.to_mut()[..scheme.len()].make_ascii_lowercase();
    }
    normal
}

/// Decodes the escapes of unreserved characters, upper-cases the others, and escapes every byte
/// that no URI may hold. The result is ASCII.
pub(super) fn normalize_escapes(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|b| is_unreserved(b) || is_reserved(b)) {
        return text.into();
    }
    let mut normal = String::with_capacity(text.len());
    let mut rest = text.as_bytes();
    while let [first, after @ ..] = rest {
        let escaped = escaped_byte(rest);
        let byte = escaped.unwrap_or(*first);
        if is_unreserved(byte) || (escaped.is_none() && is_reserved(byte)) {
            normal.push(byte.into());
        } else {
            normal.push_str(percent_encode_byte(byte));
        }
        rest = if escaped.is_some() { &rest[3..] } else { after };
    }
    normal.into()
}

/// The byte that a leading `%XX` stands for.
pub(super) fn escaped_byte(text: &[u8]) -> Option<u8> {
    let &[b'%', high, low, ..] = text else {
        return None;
    };
    let digit = |byte| char::from(byte).to_digit(16);
    u8::try_from(digit(high)? * 16 + digit(low)?).ok()
}

fn is_unreserved(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-._~".contains(&byte)
}

fn is_reserved(byte: u8) -> bool {
    b":/?#[]@!$&'()*+,;=".contains(&byte)
}
