//! C++ simdjson, through the library that `benches/compare` builds from `simdjson.cpp`.

use std::ffi::{CStr, c_char};

use libloading::Library;
use linewire_benches::{Contender, Failure, Member};

/// `Found` in `simdjson.cpp`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Found {
    kind: u8,
    text: *const u8,
    /// The length of the text, or the bits of a number.
    number: u64,
}

type Parse = unsafe extern "C" fn(*const u8, usize, &mut [Found; 3]) -> *const c_char;

pub fn contenders() -> Result<[Contender; 2], Failure> {
    let path =
        std::env::var_os("SIMDJSON_CONTENDER").ok_or("SIMDJSON_CONTENDER names no library")?;
    // SAFETY: the library is our own, and loading it only constructs two parsers.
    let library: &Library = Box::leak(Box::new(unsafe { Library::new(path) }?));
    let contender = |name, symbol: &[u8]| {
        // SAFETY: both functions have this signature, and the library is never unloaded.
        let parse: Parse = *unsafe { library.get(symbol) }?;
        Ok::<_, Failure>(Contender::parser(name, move |line, findings| {
            let mut found = [Found {
                kind: 0,
                text: std::ptr::null(),
                number: 0,
            }; 3];
            // SAFETY: simdjson reads at most 64 bytes past the line, and `padded` has those.
            let error = unsafe { parse(line.padded().as_ptr(), line.bytes().len(), &mut found) };
            if !error.is_null() {
                // SAFETY: simdjson's messages are static C strings.
                return Err(unsafe { CStr::from_ptr(error) }.to_string_lossy().into());
            }
            findings.add(member(&found[0]), member(&found[1]), member(&found[2]));
            Ok(())
        }))
    };
    Ok([
        contender("simdjson On-Demand", b"parse_on_demand")?,
        contender("simdjson DOM", b"parse_dom")?,
    ])
}

#[inline]
fn member(found: &Found) -> Option<Member<'_>> {
    // SAFETY: for the kinds that have text, it is UTF-8 that simdjson has checked. It lies in the
    // line or in the parser, and both stay as they are until the next line.
    let text = || unsafe {
        str::from_utf8_unchecked(std::slice::from_raw_parts(
            found.text,
            found.number as usize,
        ))
    };
    Some(match found.kind {
        0 => return None,
        1 => Member::Json(text()),
        2 => Member::Text(text()),
        3 => Member::Integer(found.number.cast_signed().into()),
        4 => Member::Integer(found.number.into()),
        5 => Member::Float(f64::from_bits(found.number)),
        _ => Member::Other,
    })
}
