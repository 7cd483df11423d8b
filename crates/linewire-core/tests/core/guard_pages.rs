//! No kernel touches a byte outside its input or output, at any length.

#![allow(unsafe_code)]

use linewire_core::{Encoder, IdScanner, Kernel, Parser, Raw, SliceSink};

use crate::support::parse;

/// One page between two that can be neither read nor written. It is never unmapped.
fn fenced_page() -> &'static mut [u8] {
    // SAFETY: a new private mapping of three pages aliases nothing, and the slice covers only the
    // middle one, which is zeroed, readable and writable.
    unsafe {
        let size = usize::try_from(libc::sysconf(libc::_SC_PAGESIZE)).unwrap();
        let flags = libc::MAP_PRIVATE | libc::MAP_ANON;
        let start = libc::mmap(
            std::ptr::null_mut(),
            3 * size,
            libc::PROT_NONE,
            flags,
            -1,
            0,
        );
        assert_ne!(start, libc::MAP_FAILED);
        let page = start.byte_add(size);
        assert_eq!(
            libc::mprotect(page, size, libc::PROT_READ | libc::PROT_WRITE),
            0
        );
        std::slice::from_raw_parts_mut(page.cast(), size)
    }
}

/// The first and the last `len` bytes of the page.
fn both_ends(page: &mut [u8], len: usize) -> [&mut [u8]; 2] {
    let (front, back) = page.split_at_mut(page.len() - len);
    [&mut front[..len], back]
}

/// What each way of reading gives.
fn read(kernel: Kernel, bytes: &[u8]) -> String {
    let parser = Parser::new(kernel);
    let mut scanner = IdScanner::new(kernel);
    scanner.feed(bytes);
    let mut found = format!(
        "{:?}",
        (
            parser.parse(bytes).is_ok(),
            parser.strict(true).parse(bytes).is_ok(),
            scanner.id()
        )
    );
    if let Ok(text) = str::from_utf8(bytes) {
        let raw = Raw::new(text, kernel);
        let mut output = [0; 4096];
        let mut sink = SliceSink::new(&mut output);
        Encoder::new(kernel).value(&mut sink, text).unwrap();
        let parts = (raw.get("id"), raw.members().count(), raw.elements().count());
        found += &format!(
            "{:?}",
            (
                raw.validate(),
                raw.as_str(),
                parts,
                str::from_utf8(sink.written())
            )
        );
    }
    found
}

#[test]
fn input_of_every_length_is_read_against_an_unreadable_page() {
    let page = fenced_page();
    for filler in ["a", "é", "🚚", r#"\""#, r"\u00e9"] {
        for (before, after) in [
            (r#"{"jsonrpc":"2.0","id":1,"result":[""#, r#"",1.5,true]}"#),
            (r#"{"jsonrpc":"2.0","method":"m","id":""#, r#""}"#),
            (r#"[{"method":""#, r#""}]"#),
            ("\"", "\""),
        ] {
            let whole = |count| format!("{before}{}{after}", filler.repeat(count)).into_bytes();
            let longest = whole(260 / filler.len());
            let torn = (0..longest.len()).map(|len| longest[..len].to_vec());
            for input in (0..=260 / filler.len()).map(whole).chain(torn) {
                let expected = read(Kernel::portable(), &input);
                for placed in both_ends(page, input.len()) {
                    placed.copy_from_slice(&input);
                    assert_eq!(parse(placed, false), parse(&input, false));
                    for kernel in Kernel::available() {
                        assert_eq!(read(kernel, placed), expected, "{kernel}");
                    }
                }
            }
        }
    }
}

#[test]
fn output_of_every_length_is_written_against_an_unwritable_page() {
    let page = fenced_page();
    let text = "\u{1}".repeat(70) + &"a\n".repeat(70);
    let expected = serde_json::to_string(&text).unwrap();
    for len in 0..1200 {
        for output in both_ends(page, len) {
            for kernel in Kernel::available() {
                let mut sink = SliceSink::new(output);
                let fits = Encoder::new(kernel).value(&mut sink, &text).is_ok();
                assert_eq!(fits, len >= expected.len());
                assert_eq!(sink.written(), if fits { expected.as_bytes() } else { b"" });
            }
        }
    }
}
