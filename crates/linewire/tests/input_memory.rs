//! What the reader and the decoder allocate.

use std::io::{self, Read};

use allocation_counter::measure;
use linewire::internal::Decoder;
use linewire::internal::{Item, LineReader};
use linewire::{Kernel, Raw};
use serde::Deserialize;

const RING: usize = 4096;

/// Returns how many lines were delivered.
fn read_all(reader: &mut LineReader, mut input: impl Read) -> usize {
    let mut lines = 0;
    while reader.read_from(&mut input).unwrap() > 0 {
        while let Some(item) = reader.next_item() {
            lines += usize::from(matches!(item, Item::Line(_)));
        }
    }
    lines
}

#[test]
fn a_warm_reader_allocates_nothing_for_lines_of_any_size() {
    let input = [10, 300_000, 5000, 0, 200_000, 4096]
        .map(|len| "x".repeat(len) + "\n")
        .concat();
    let mut reader = LineReader::new(RING, 1 << 20, Kernel::detect());
    read_all(&mut reader, input.as_bytes());
    let warm = measure(|| assert_eq!(read_all(&mut reader, input.as_bytes()), 6));
    assert_eq!(warm.count_total, 0);
}

#[test]
fn an_endless_line_holds_no_memory_once_it_is_refused() {
    let limit = 1_500_000;
    let mut reader = LineReader::new(RING, limit, Kernel::detect());
    let used = measure(|| assert_eq!(read_all(&mut reader, io::repeat(b'x').take(64 << 20)), 0));
    assert!(used.bytes_current <= RING as i64, "only the ring is kept");
    // This allocator grows a block by copying it, so the last two sizes are counted at once.
    assert!(used.bytes_max < 2 * limit as u64);
}

#[test]
fn a_warm_decoder_allocates_nothing_on_either_path() {
    #[derive(Deserialize)]
    struct Params<'a> {
        text: &'a str,
        at: (u8, f64),
    }

    let mut decoder = Decoder::new();
    for unread in [
        "[{},[1]]",
        r#""\ud83d""#,
        &format!("\"{}\"", "x".repeat(1 << 20)),
    ] {
        let text = format!(r#"{{"unread":{unread},"text":"a\nb","at":[1,0.5]}}"#);
        let mut decode = || {
            let params: Params = decoder.decode(Raw::new(&text, Kernel::detect())).unwrap();
            assert_eq!((params.text, params.at), ("a\nb", (1, 0.5)));
        };
        decode();
        assert_eq!(measure(decode).count_total, 0);
    }
}
