use linewire_core::Intent;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::refusal::BOM;
use super::*;

const PING: &str = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;

#[derive(Clone, Debug, PartialEq)]
enum Seen {
    Line {
        bytes: Vec<u8>,
        number: u64,
        offset: u64,
        terminated: bool,
    },
    Refused {
        reason: Refusal,
        number: u64,
        offset: u64,
        start: Vec<u8>,
    },
    Dropped {
        intent: Intent,
        id: Option<String>,
        length: u64,
    },
}

fn drain(reader: &mut LineReader, seen: &mut Vec<Seen>) {
    while let Some(item) = reader.next_item() {
        seen.push(match item {
            Item::Line(line) => Seen::Line {
                bytes: line.bytes().to_vec(),
                number: line.number(),
                offset: line.offset(),
                terminated: line.is_terminated(),
            },
            Item::Refused(line) => Seen::Refused {
                reason: line.reason(),
                number: line.number(),
                offset: line.offset(),
                start: line.start().to_vec(),
            },
            Item::Dropped(line) => Seen::Dropped {
                intent: line.intent(),
                id: line.id().map(|id| id.text().to_owned()),
                length: line.length(),
            },
        });
    }
}

/// Feeds `input` in writes of `cut` bytes, and leaves the stream open.
fn feed(reader: &mut LineReader, input: &[u8], cut: usize) -> Vec<Seen> {
    let mut seen = Vec::new();
    for mut chunk in input.chunks(cut) {
        while !chunk.is_empty() {
            assert_ne!(reader.read_from(&mut chunk).unwrap(), 0);
            drain(reader, &mut seen);
        }
    }
    seen
}

/// The items of `input`, having checked that neither the ring nor the cuts change them.
fn items(input: &[u8], limit: usize, finish: bool) -> Vec<Seen> {
    let kernel = Kernel::default();
    let mut first = None;
    for cut in [usize::MAX, 1, 7, 4096] {
        let readers = [16, 61, 4096, 1 << 16].map(|size| LineReader::new(size, limit, kernel));
        for mut reader in readers {
            let mut seen = feed(&mut reader, input, cut);
            if finish {
                reader.finish();
                drain(&mut reader, &mut seen);
            }
            assert_eq!(
                first.get_or_insert_with(|| seen.clone()),
                &seen,
                "{cut}, {reader:?}"
            );
        }
    }
    first.unwrap()
}

fn line(bytes: impl AsRef<[u8]>, number: u64, offset: usize) -> Seen {
    Seen::Line {
        bytes: bytes.as_ref().to_vec(),
        number,
        offset: offset as u64,
        terminated: true,
    }
}

#[test]
fn only_lf_ends_a_line() {
    let first = "{\"a\":\"\u{1F600}\u{2028}\u{2029}\u{85}\r\"}\r";
    let seen = items(format!("{first}\n\n{PING}\n").as_bytes(), 1000, false);
    let end = first.len();
    assert_eq!(
        seen,
        [
            line(first, 1, 0),
            line("", 2, end + 1),
            line(PING, 3, end + 2)
        ]
    );
}

#[test]
fn lines_around_the_ring_size_are_delivered() {
    for len in 4094..=4098 {
        let long = "x".repeat(len);
        let seen = items(format!("a\n{long}\n{long}\nb\n").as_bytes(), 1 << 20, false);
        let expected = [
            line("a", 1, 0),
            line(&long, 2, 2),
            line(&long, 3, len + 3),
            line("b", 4, 2 * len + 4),
        ];
        assert_eq!(seen, expected);
    }
}

#[test]
fn the_limit_is_per_line_and_counts_no_bom_or_cr() {
    for limit in [40, 100, 5000] {
        let exact = format!("\u{FEFF}{}\r", "x".repeat(limit));
        let seen = items(format!("{exact}\n{PING}\n").as_bytes(), limit, false);
        assert_eq!(seen, [line(&exact, 1, 0), line(PING, 2, exact.len() + 1)]);

        let seen = items("x".repeat(limit + 1).as_bytes(), limit, false);
        assert!(matches!(
            seen[..],
            [Seen::Refused {
                reason: Refusal::TooLong,
                ..
            }]
        ));
    }
}

#[test]
fn an_oversized_line_gives_its_id_and_the_next_is_served() {
    let text = "x".repeat(9000);
    for bom in ["", "\u{FEFF}"] {
        let long = format!(r#"{bom}{{"jsonrpc":"2.0","method":"m","params":["{text}"],"id":"z"}}"#);
        for limit in [200, 5000] {
            let start = long.as_bytes()[..START_LEN].to_vec();
            let (id, length) = (Some(r#""z""#.to_owned()), long.len() as u64);
            let expected = [
                Seen::Refused {
                    reason: Refusal::TooLong,
                    number: 1,
                    offset: 0,
                    start,
                },
                Seen::Dropped {
                    intent: Intent::Request,
                    id,
                    length,
                },
                line(PING, 2, long.len() + 1),
            ];
            assert_eq!(
                items(format!("{long}\n{PING}\n").as_bytes(), limit, false),
                expected
            );
        }
    }
}

#[test]
fn a_last_line_needs_no_lf() {
    for len in [1, 16, 4096, 9000] {
        let bytes = vec![b'x'; len];
        assert_eq!(items(&bytes, 9000, false), []);
        let seen = items(&bytes, 9000, true);
        assert_eq!(
            seen,
            [Seen::Line {
                bytes,
                number: 1,
                offset: 0,
                terminated: false
            }]
        );
    }
}

#[test]
fn utf16_is_refused_at_once_and_costs_no_later_line() {
    for encode in [u16::to_le_bytes, u16::to_be_bytes] {
        for text in [format!("{PING}\n"), format!("\u{FEFF}{PING}\r\n{PING}\n\n")] {
            let mut input: Vec<u8> = text.encode_utf16().flat_map(encode).collect();
            let seen = items(&input[..2], 1000, false);
            assert!(matches!(
                seen[..],
                [Seen::Refused {
                    reason: Refusal::Utf16,
                    ..
                }]
            ));

            let ping = line(PING, text.lines().count() as u64 + 1, input.len());
            input.extend(format!("{PING}\n").bytes());
            assert_eq!(items(&input, 1000, true).last(), Some(&ping));
        }
    }
}

/// Reads one line of `len` bytes, and returns its address and its buffer.
fn read_large(reader: &mut LineReader, len: usize) -> (*const u8, Option<bytes::Bytes>) {
    let mut input = io::repeat(b'x').take(len as u64).chain(&b"\n"[..]);
    loop {
        reader.read_from(&mut input).unwrap();
        if let Some(Item::Line(line)) = reader.next_item() {
            assert!(line.bytes() == vec![b'x'; len]);
            return (
                line.bytes().as_ptr(),
                line.shared().map(|all| all.slice_ref(line.bytes())),
            );
        }
    }
}

#[test]
fn the_large_buffer_is_reused_unless_it_is_held() {
    let mut reader = LineReader::new(4096, 64 << 20, Kernel::default());
    let (first, held) = read_large(&mut reader, 5 << 20);
    assert_eq!(held.as_ref().unwrap().as_ptr(), first);
    let (second, shared) = read_large(&mut reader, 5 << 20);
    assert_ne!(second, first);
    drop(shared);
    // A line that fills little of the buffer must not pin it.
    assert_eq!(read_large(&mut reader, 10_000), (second, None));

    assert!(reader.has_spare_memory());
    reader.trim();
    assert!(!reader.has_spare_memory());
    assert!(read_large(&mut reader, 10_000).1.is_some());
}

#[test]
fn trimming_spares_a_line_in_progress() {
    let mut reader = LineReader::new(16, 1000, Kernel::default());
    feed(&mut reader, PING.as_bytes(), 100);
    reader.trim();
    assert_eq!(feed(&mut reader, b"\n", 1), [line(PING, 1, 0)]);
}

#[test]
fn reading_into_a_full_reader_is_not_mistaken_for_the_end() {
    let mut reader = LineReader::new(16, 1000, Kernel::default());
    let mut input = io::repeat(b'\n');
    reader.read_from(&mut input).unwrap();
    assert!(reader.read_from(&mut input).is_err());
}

#[test]
fn readers_that_take_turns_on_one_thread_keep_their_unfinished_lines() {
    let mut readers = [(); 9].map(|()| LineReader::new(64, 1000, Kernel::default()));
    for round in 0..3 {
        for (index, reader) in readers.iter_mut().enumerate() {
            assert_eq!(feed(reader, index.to_string().as_bytes(), 10), []);
        }
        for (index, reader) in readers.iter_mut().enumerate() {
            let expected = line(format!("{index}!"), round + 1, 3 * round as usize);
            assert_eq!(feed(reader, b"!\n", 10), [expected]);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn items_account_for_every_byte_however_it_is_cut(
        parts in prop::collection::vec(prop::sample::select(vec![
            &b"\n"[..], b"\n", b"\r", b"\0", b"{", BOM, b"\xEF", b"\xFF\xFE", b"xxxxxxxxxxxxx", PING.as_bytes(),
        ]), 0..60),
        limit in 0..90_usize,
    ) {
        let input = parts.concat();
        let mut expected = input.split_inclusive(|&byte| byte == b'\n');
        let mut end = 0;
        for seen in items(&input, limit, true) {
            let (Seen::Line { offset, .. } | Seen::Refused { offset, .. }) = seen else { continue };
            let whole = expected.next().unwrap();
            let nul = offset as usize - end;
            end += whole.len();
            prop_assert!(nul == 0 || (nul == 1 && whole[0] == 0));
            let text = &whole.strip_suffix(b"\n").unwrap_or(whole)[nul..];
            let fits = counted_len(text) <= limit.max(1) && utf16_order(text).is_none();
            match seen {
                Seen::Line { bytes, .. } => prop_assert!(fits && bytes == text),
                _ => prop_assert!(!fits),
            }
        }
        prop_assert!(matches!(expected.next(), None | Some([0])));
    }
}
