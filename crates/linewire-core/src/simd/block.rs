//! The operations on a block that each instruction set provides.

/// Bytes in a block. A mask has one bit for each, the first byte's being the lowest.
pub(crate) const BLOCK: usize = 64;

/// Work that a kernel compiles once for each instruction set.
pub(crate) trait Task {
    type Output;

    fn run<S: Simd>(self, simd: S) -> Self::Output;
}

pub(crate) trait Simd: Copy {
    type Block: Copy;
    /// Some of a block's bytes, in the form that is cheapest to combine and to test.
    type Set: Copy;

    fn load(self, bytes: &[u8; BLOCK]) -> Self::Block;

    fn store(self, block: Self::Block, to: &mut [u8; BLOCK]);

    fn find_equal(self, block: Self::Block, byte: u8) -> Self::Set;

    /// `bound` is from 1 to 0x80.
    fn find_below(self, block: Self::Block, bound: u8) -> Self::Set;

    fn find_non_ascii(self, block: Self::Block) -> Self::Set;

    fn either(self, a: Self::Set, b: Self::Set) -> Self::Set;

    fn except(self, a: Self::Set, b: Self::Set) -> Self::Set;

    fn is_empty(self, set: Self::Set) -> bool;

    fn mask(self, set: Self::Set) -> u64;

    /// Sets `bits` in every byte.
    fn with_bits(self, block: Self::Block, bits: u8) -> Self::Block;

    #[inline(always)]
    fn equal(self, block: Self::Block, byte: u8) -> u64 {
        self.mask(self.find_equal(block, byte))
    }

    #[inline(always)]
    fn below(self, block: Self::Block, bound: u8) -> u64 {
        self.mask(self.find_below(block, bound))
    }

    #[inline(always)]
    fn non_ascii(self, block: Self::Block) -> u64 {
        self.mask(self.find_non_ascii(block))
    }

    /// Loads less than a block, padded with zeros, and touches no memory outside `bytes`.
    #[inline(always)]
    fn load_short(self, bytes: &[u8]) -> Self::Block {
        self.load(&padded(bytes))
    }

    /// Writes `block` over the start of `room`, which must be long enough.
    #[inline(always)]
    fn store_front(self, block: Self::Block, room: &mut [u8]) {
        let room = room.first_chunk_mut();
        self.store(block, room.expect("the caller has made room for a block"));
    }

    /// The first block of `bytes`, padded with zeros if they end sooner.
    #[inline(always)]
    fn load_front(self, bytes: &[u8]) -> Self::Block {
        match bytes.first_chunk() {
            Some(whole) => self.load(whole),
            None => self.load_short(bytes),
        }
    }

    /// Each bit becomes the parity of itself and all lower bits, which turns quotes into strings:
    ///
    /// ```text
    /// text     {"ab":"c"}
    /// mask     .1..1.1.1.
    /// result   .111..11..
    /// ```
    #[inline(always)]
    fn prefix_xor(self, mut mask: u64) -> u64 {
        for shift in [1, 2, 4, 8, 16, 32] {
            mask ^= mask << shift;
        }
        mask
    }

    /// Whether `block` is shown to continue `previous` as UTF-8; its last character may be cut.
    /// An instruction set without a byte shuffle shows nothing, and leaves the text to `core`.
    #[inline(always)]
    fn proves_utf8(self, _previous: Self::Block, _block: Self::Block) -> bool {
        false
    }

    /// XORs each byte below 16 with its entry in `table`. An instruction set without a byte
    /// shuffle changes nothing.
    #[inline(always)]
    fn xor_lowest(self, block: Self::Block, _table: [u8; 16]) -> Self::Block {
        block
    }

    /// Replaces each `marked` byte, which is ASCII, by the entry of `table` for its low four bits.
    #[inline(always)]
    fn replace_marked(self, block: Self::Block, marked: u64, table: [u8; 16]) -> Self::Block {
        let mut bytes = [0; BLOCK];
        self.store(block, &mut bytes);
        for (at, byte) in bytes.iter_mut().enumerate() {
            if marked >> at & 1 != 0 {
                *byte = table[usize::from(*byte & 15)];
            }
        }
        self.load(&bytes)
    }

    /// Whether [`shuffle`](Self::shuffle) is one instruction. The methods that move or replace
    /// bytes are quick only then.
    const HAS_SHUFFLE: bool = false;

    /// The bytes of two little-endian words, picked by the indices in `order`.
    #[inline(always)]
    fn shuffle(self, words: [u64; 2], order: &[u8; 16]) -> [u8; 16] {
        let bytes = words.map(u64::to_le_bytes);
        order.map(|index| bytes.as_flattened()[usize::from(index)])
    }

    /// Writes `block` with a backslash before each `marked` byte, eight bytes at a time.
    ///
    /// ```text
    /// bytes     {"a":1}n       the n was a line break
    /// marked    .1.1...1
    /// order     08128345687    index 8 is a backslash
    /// written   {\"a\":1}\n
    /// ```
    #[inline(always)]
    fn store_with_backslashes(self, block: Self::Block, marked: u64, room: &mut [u8; 2 * BLOCK]) {
        let mut bytes = [0; BLOCK];
        self.store(block, &mut bytes);
        let mut at = 0;
        for (word, marks) in bytes.as_chunks().0.iter().zip(marked.to_le_bytes()) {
            let words = [u64::from_le_bytes(*word), u64::from(b'\\')];
            room[at..at + 16]
                .copy_from_slice(&self.shuffle(words, &INSERTIONS[usize::from(marks)]));
            at += 8 + u32::from(marks).count_ones() as usize;
        }
    }

    /// Writes the `kept` bytes of `block` side by side, eight bytes at a time.
    ///
    /// ```text
    /// bytes     a\"b\\cd
    /// kept      1.11.111
    /// order     023567
    /// written   a"b\cd
    /// ```
    #[inline(always)]
    fn store_kept(self, block: Self::Block, kept: u64, room: &mut [u8; BLOCK]) {
        let mut bytes = [0; BLOCK];
        self.store(block, &mut bytes);
        let mut at = 0;
        for (word, marks) in bytes.as_chunks().0.iter().zip(kept.to_le_bytes()) {
            let picked = self.shuffle(
                [u64::from_le_bytes(*word), 0],
                &SELECTIONS[usize::from(marks)],
            );
            room[at..at + 8].copy_from_slice(&picked[..8]);
            at += u32::from(marks).count_ones() as usize;
        }
    }

    /// Whether [`gather_bits`](Self::gather_bits) and [`spread_bits`](Self::spread_bits) are one
    /// instruction each.
    const HAS_BIT_MOVES: bool = false;

    /// The bits of `bits` that stand at `places`, moved side by side to the low end.
    ///
    /// ```text
    /// bits     ..1.11..
    /// places   1.1..1.1
    /// result   .11.
    /// ```
    #[inline(always)]
    fn gather_bits(self, bits: u64, places: u64) -> u64 {
        let places = (0..64).rev().filter(|at| places >> at & 1 != 0);
        places.fold(0, |result, at| result << 1 | bits >> at & 1)
    }

    /// The reverse of [`gather_bits`](Self::gather_bits): the lowest `bits`, moved to `places`.
    #[inline(always)]
    fn spread_bits(self, bits: u64, places: u64) -> u64 {
        let places = (0..64).filter(|at| places >> at & 1 != 0).enumerate();
        places.fold(0, |result, (from, at)| result | (bits >> from & 1) << at)
    }
}

/// For each mask of eight bytes, the shuffle that puts byte 8 before each marked byte.
static INSERTIONS: [[u8; 16]; 256] = {
    let mut table = [[8; 16]; 256];
    let mut entry = 0;
    while entry < 256 * 8 {
        let (mask, from) = (entry / 8, entry % 8);
        let inserted = (mask & ((2_usize << from) - 1)).count_ones() as usize;
        table[mask][from + inserted] = from as u8;
        entry += 1;
    }
    table
};

/// For each mask of eight bytes, the shuffle that puts the marked bytes first.
static SELECTIONS: [[u8; 16]; 256] = {
    let mut table = [[0; 16]; 256];
    let mut entry = 0;
    while entry < 256 * 8 {
        let (mask, from) = (entry / 8, entry % 8);
        // An unmarked byte is overwritten by the next marked one.
        table[mask][(mask & ((1_usize << from) - 1)).count_ones() as usize] = from as u8;
        entry += 1;
    }
    table
};

/// Less than a block, followed by zeros.
#[inline(always)]
pub(super) fn padded(bytes: &[u8]) -> [u8; BLOCK] {
    let mut padded = [0; BLOCK];
    padded[..bytes.len()].copy_from_slice(bytes);
    padded
}

/// Whether a masked load of a block at `bytes` ends in the page where `bytes` end. AMD's manual
/// lets such a load fault on bytes that it does not select.
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
#[inline(always)]
pub(super) fn stays_in_page(bytes: &[u8]) -> bool {
    const SMALLEST_PAGE: usize = 4096;
    let start = bytes.as_ptr().addr();
    !bytes.is_empty() && (start + bytes.len() - 1) ^ (start + BLOCK - 1) < SMALLEST_PAGE
}
