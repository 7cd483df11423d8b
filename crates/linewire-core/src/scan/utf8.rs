//! UTF-8 checking that rides along with another scan.

#![allow(unsafe_code)]

use crate::simd::{BLOCK, Kernel, Simd, Task};

/// Is shown each block that a scan loads, in order.
pub(crate) trait Watch<S: Simd> {
    fn see(&mut self, simd: S, block: S::Block);
}

/// For text that is known to be UTF-8.
impl<S: Simd> Watch<S> for () {
    #[inline(always)]
    fn see(&mut self, _: S, _: S::Block) {}
}

pub(crate) struct Utf8<S: Simd> {
    previous: S::Block,
    /// 1 if the previous block may have ended inside a character.
    unfinished: u64,
    proven: bool,
}

impl<S: Simd> Utf8<S> {
    #[inline(always)]
    pub(crate) fn new(simd: S) -> Self {
        Self {
            previous: simd.load(&[0; BLOCK]),
            unfinished: 0,
            proven: true,
        }
    }

    /// Whether `seen` is UTF-8. It must be the start of the blocks seen, up to or followed by an
    /// ASCII byte in them.
    #[inline(always)]
    pub(crate) fn accepts(&self, seen: &[u8]) -> bool {
        self.proven || core::str::from_utf8(seen).is_ok()
    }
}

impl<S: Simd> Watch<S> for Utf8<S> {
    #[inline(always)]
    fn see(&mut self, simd: S, block: S::Block) {
        let non_ascii = simd.non_ascii(block);
        if non_ascii | self.unfinished != 0 {
            self.proven &= simd.proves_utf8(self.previous, block);
            self.unfinished = non_ascii >> 63;
        }
        self.previous = block;
    }
}

/// `bytes` as text, or the offset of the first byte that is not UTF-8.
pub(crate) fn check(kernel: Kernel, bytes: &[u8]) -> Result<&str, usize> {
    if kernel.run(Prove(bytes)) {
        // SAFETY: the kernel has just proven it.
        return Ok(unsafe { core::str::from_utf8_unchecked(bytes) });
    }
    core::str::from_utf8(bytes).map_err(|error| error.valid_up_to())
}

pub(super) struct Prove<'a>(pub(super) &'a [u8]);

impl Task for Prove<'_> {
    type Output = bool;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> bool {
        let mut utf8 = Utf8::new(simd);
        let (blocks, tail) = self.0.as_chunks();
        for block in blocks {
            utf8.see(simd, simd.load(block));
        }
        // The padding exposes a character that the end cuts short.
        utf8.see(simd, simd.load_short(tail));
        utf8.proven
    }
}
