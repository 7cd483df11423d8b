//! Lines that differ only in a call's number, so that neither writing nor checking one
//! takes a parser.

/// The width of a call's number. It is the request's id, and also starts the text, so that a
/// reply under another call's id is caught.
pub const DIGITS: usize = 10;

/// The first call's number: the least of that width. A billion more still fit in 32 bits.
pub const FIRST: u64 = 1_000_000_000;

/// The digits of each number under 10,000, first digit lowest.
static QUADS: [u32; 10_000] = {
    let mut quads = [0; 10_000];
    let mut n = 0;
    while n < 10_000 {
        let values = (n / 1000) | (n / 100 % 10) << 8 | (n / 10 % 10) << 16 | (n % 10) << 24;
        quads[n as usize] = values | u32::from_le_bytes(*b"0000");
        n += 1;
    }
    quads
};

/// A call's number in decimal, put together in registers.
#[inline]
pub fn digits(number: u64) -> [u8; DIGITS] {
    let quad = |part: u64| u128::from(QUADS[(part % 10_000) as usize]);
    let all = quad(number / 100_000_000) >> 16 | quad(number / 10_000) << 16 | quad(number) << 48;
    let [digits @ .., _, _, _, _, _, _] = all.to_le_bytes();
    digits
}

/// A line with the places where a call's number stands.
#[derive(Clone, Debug, Default)]
pub struct Template {
    bytes: Vec<u8>,
    holes: [usize; 2],
}

impl Template {
    /// Takes on the shape of `line`, which has the number at `id`, and maybe at `stamp`.
    pub fn set(&mut self, line: &[u8], id: usize, stamp: Option<usize>) {
        self.bytes.clear();
        self.bytes.extend_from_slice(line);
        self.holes = [id, stamp.unwrap_or(id)];
        self.holes.sort_unstable();
    }

    /// The line, with some call's number.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Puts `number` into a copy of the line.
    pub fn fill(&self, copy: &mut [u8], number: u64) {
        let digits = digits(number);
        for hole in self.holes {
            copy[hole..hole + DIGITS].copy_from_slice(&digits);
        }
    }

    /// Whether `line` is, in every byte, this line for the call `number`.
    #[inline]
    pub fn matches(&self, line: &[u8], number: u64) -> bool {
        if line.len() != self.bytes.len() || line.is_empty() {
            return false;
        }
        let digits = digits(number);
        let [first, second] = self.holes;
        let same = |from: usize, to: usize| from >= to || line[from..to] == self.bytes[from..to];
        line[first..first + DIGITS] == digits
            && line[second..second + DIGITS] == digits
            && same(0, first)
            && same(first + DIGITS, second)
            && same(second + DIGITS, line.len())
    }
}
