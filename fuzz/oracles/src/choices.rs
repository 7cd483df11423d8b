//! A fuzzer's bytes as a series of choices.

use linewire_core::Kernel;

/// Once the bytes run out every choice is the first, so generators list a leaf first.
pub(crate) struct Choices<'a>(&'a [u8]);

impl<'a> Choices<'a> {
    pub(crate) fn new(data: &'a [u8]) -> Self {
        Self(data)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    pub(crate) fn bytes<const N: usize>(&mut self) -> [u8; N] {
        std::array::from_fn(|_| self.byte())
    }

    /// A number below `bound`, which is from 1 to 256.
    pub(crate) fn below(&mut self, bound: usize) -> usize {
        usize::from(self.byte()) % bound
    }

    pub(crate) fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == odds - 1
    }

    pub(crate) fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    /// An index into `len` items, counted from the newest.
    pub(crate) fn recent(&mut self, len: usize) -> Option<usize> {
        (len > 0).then(|| len - 1 - self.below(len.min(256)))
    }

    pub(crate) fn kernel(&mut self) -> Kernel {
        self.pick(&Vec::from_iter(Kernel::available()))
    }
}
