//! Lines do not depend on how the input is cut, or where the ring wraps.

use linewire_core::{Piece, Splitter, Storage};
use proptest::prelude::*;

use crate::support::seeded;

/// Acts as a double mapping does, by rotating and copying.
struct Mirror {
    bytes: Vec<u8>,
    /// The offset in the ring of `bytes[0]`.
    origin: usize,
}

impl Storage for Mirror {
    fn capacity(&self) -> usize {
        self.bytes.len()
    }

    fn is_mirrored(&self) -> bool {
        true
    }

    fn window(&self, start: usize, len: usize) -> &[u8] {
        let capacity = self.capacity();
        assert!(start < capacity && len <= capacity);
        let ring = self
            .bytes
            .iter()
            .cycle()
            .skip(capacity + start - self.origin);
        ring.take(len).copied().collect::<Vec<_>>().leak()
    }

    fn window_mut(&mut self, start: usize, len: usize) -> &mut [u8] {
        let turn = (self.capacity() + start - self.origin) % self.capacity();
        self.bytes.rotate_left(turn);
        self.origin = start;
        &mut self.bytes[..len]
    }
}

fn split(storage: impl Storage, mut input: &[u8], cuts: &[usize]) -> Vec<Vec<u8>> {
    let capacity = storage.capacity();
    let mut splitter = Splitter::new(storage);
    let (mut lines, mut line) = (Vec::new(), Vec::new());
    for &cut in cuts.iter().cycle() {
        let was_empty = splitter.pending().is_empty();
        let spare = splitter.spare();
        assert!(spare.len() >= if was_empty { capacity } else { 1 });
        let room = cut.min(spare.len());
        let count = std::io::Read::read(&mut input, &mut spare[..room]).unwrap();
        if count == 0 {
            break;
        }
        splitter.commit(count);
        while let Some(piece) = splitter.next_piece() {
            match piece {
                Piece::Line(end) => lines.push([&std::mem::take(&mut line), end].concat()),
                Piece::Partial(part) => {
                    assert_eq!(part.len(), capacity);
                    line.extend(part);
                }
            }
        }
    }
    lines.push([&line, splitter.take_rest()].concat());
    assert!(splitter.pending().is_empty());
    lines
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn any_cuts_and_any_ring_give_the_same_lines(
        input in prop::collection::vec(prop_oneof![1 => Just(b'\n'), 12 => any::<u8>()], 0..300),
        cuts in prop::collection::vec(1..50usize, 1..8),
        capacity in 1..40usize,
    ) {
        let expected: Vec<_> = input.split(|&byte| byte == b'\n').collect();
        prop_assert_eq!(&split(vec![0; capacity], &input, &cuts), &expected);
        let mirror = Mirror { bytes: vec![0; capacity], origin: 0 };
        prop_assert_eq!(&split(mirror, &input, &cuts), &expected);
    }
}

#[test]
fn only_lf_ends_a_line() {
    let line = "a\r\u{2028}\u{2029}\u{85}\x0B\x0C🚚";
    assert_eq!(
        split([0; 64], format!("{line}\n").as_bytes(), &[1]),
        [line.as_bytes(), b""]
    );
}

#[test]
#[should_panic(expected = "more than the spare room")]
fn committing_too_much_is_caught() {
    Splitter::new([0; 4]).commit(5);
}
