//! UTF-8 checking by table lookup, after Keiser and Lemire, "Validating UTF-8 In Less Than One
//! Instruction Per Byte": three nibbles of each pair of bytes tell whether the pair can occur.

/// Byte-wise operations on one register, for instruction sets that have a shuffle.
pub(super) trait Shuffle: Copy {
    type Vector: Copy;

    fn splat(self, byte: u8) -> Self::Vector;
    fn and(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn or(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn xor(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn saturating_sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn high_nibbles(self, bytes: Self::Vector) -> Self::Vector;
    fn lookup(self, table: [u8; 16], nibbles: Self::Vector) -> Self::Vector;
    /// For each byte of `bytes`, the bytes one, two and three places before it.
    fn earlier(self, previous: Self::Vector, bytes: Self::Vector) -> [Self::Vector; 3];
}

/// The set of nibbles from `first` to `last`.
const fn span(first: u32, last: u32) -> u32 {
    (2 << last) - (1 << first)
}

const ANY: u32 = span(0, 0xF);
const ASCII: u32 = span(0, 7);
const CONTINUATION: u32 = span(8, 0xB);
const LEAD: u32 = span(0xC, 0xF);

/// Suspect pairs, as sets of the first byte's high nibble, its low nibble, and the second byte's
/// high nibble. Each row is one bit of the tables.
const SUSPECTS: [[u32; 3]; 8] = [
    [LEAD, ANY, ASCII | LEAD],              // A character cut short.
    [ASCII, ANY, CONTINUATION],             // A continuation of nothing.
    [1 << 0xC, span(0, 1), CONTINUATION],   // Overlong in two bytes.
    [1 << 0xE, 1 << 0, span(8, 9)],         // Overlong in three bytes.
    [1 << 0xE, 1 << 0xD, span(0xA, 0xB)],   // A surrogate.
    [1 << 0xF, span(4, 0xF), span(9, 0xB)], // Past U+10FFFF.
    [1 << 0xF, 1 | span(5, 0xF), 1 << 8],   // Overlong in four bytes, or past U+10FFFF.
    [CONTINUATION, ANY, CONTINUATION],      // Right only as a third or fourth byte.
];

const fn table(column: usize) -> [u8; 16] {
    let mut table = [0; 16];
    let mut cell = 0;
    while cell < 16 * SUSPECTS.len() {
        let (row, nibble) = (cell / 16, cell % 16);
        table[nibble] |= ((SUSPECTS[row][column] >> nibble & 1) as u8) << row;
        cell += 1;
    }
    table
}

/// Nonzero in each byte of `bytes` that cannot follow what came before it.
///
/// ```text
/// pair          C3 61, a lead byte and then `a`; a bit for each row of SUSPECTS
/// first_high    1.1.....
/// first_low     11.....1
/// second_high   1.......
/// suspects      1.......     a character cut short
/// ```
#[inline(always)]
pub(super) fn faults<S: Shuffle>(s: S, previous: S::Vector, bytes: S::Vector) -> S::Vector {
    let [one_back, two_back, three_back] = s.earlier(previous, bytes);
    let first_high = s.lookup(const { table(0) }, s.high_nibbles(one_back));
    let first_low = s.lookup(const { table(1) }, s.and(one_back, s.splat(0x0F)));
    let second_high = s.lookup(const { table(2) }, s.high_nibbles(bytes));
    let suspects = s.and(s.and(first_high, first_low), second_high);

    let is_third = s.saturating_sub(two_back, s.splat(0xE0 - 0x80));
    let is_fourth = s.saturating_sub(three_back, s.splat(0xF0 - 0x80));
    s.xor(suspects, s.and(s.or(is_third, is_fourth), s.splat(0x80)))
}
