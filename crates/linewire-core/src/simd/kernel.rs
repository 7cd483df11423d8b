//! Picks an instruction set at run time.

use core::fmt;

use super::block::{Simd, Task};
#[cfg(all(
    target_arch = "aarch64",
    target_feature = "neon",
    target_endian = "little"
))]
use super::neon::Neon;
use super::portable::Portable;
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
use super::{avx2::Avx2, avx512::Avx512, sse2::Sse2};

/// A set of SIMD instructions that this CPU has. All kernels give the same results.
///
/// ```
/// use linewire_core::{Kernel, Parser};
///
/// assert_eq!(Kernel::available().next(), Some(Kernel::detect()));
/// let parser = Parser::new(Kernel::from_name("portable").unwrap());
/// assert_eq!(parser.kernel(), Kernel::portable());
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Kernel(Choice);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(usize)] // A `Raw` is copied by words, and a load that spans two recent stores stalls.
enum Choice {
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    Avx512(Avx512),
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    Avx2(Avx2),
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    Sse2,
    #[cfg(all(
        target_arch = "aarch64",
        target_feature = "neon",
        target_endian = "little"
    ))]
    Neon,
    Portable,
}

impl Kernel {
    /// The fastest kernel for this CPU; without the `std` feature, for the compile target.
    #[inline]
    pub fn detect() -> Self {
        let fastest = || Self::available().next().unwrap_or(Self::portable());
        #[cfg(feature = "std")]
        let fastest = || {
            static FASTEST: std::sync::OnceLock<Kernel> = std::sync::OnceLock::new();
            *FASTEST.get_or_init(fastest)
        };
        fastest()
    }

    /// The kernel that runs on any CPU.
    pub const fn portable() -> Self {
        Self(Choice::Portable)
    }

    /// Every kernel that this CPU runs, fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let choices = [
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            Avx512::detect().map(Choice::Avx512),
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            Avx2::detect().map(Choice::Avx2),
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            Some(Choice::Sse2),
            #[cfg(all(
                target_arch = "aarch64",
                target_feature = "neon",
                target_endian = "little"
            ))]
            Some(Choice::Neon),
            Some(Choice::Portable),
        ];
        choices.into_iter().flatten().map(Self)
    }

    /// `avx512`, `avx2`, `sse2`, `neon` or `portable`.
    pub const fn name(self) -> &'static str {
        match self.0 {
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            Choice::Avx512(_) => "avx512",
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            Choice::Avx2(_) => "avx2",
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            Choice::Sse2 => "sse2",
            #[cfg(all(
                target_arch = "aarch64",
                target_feature = "neon",
                target_endian = "little"
            ))]
            Choice::Neon => "neon",
            Choice::Portable => "portable",
        }
    }

    /// The kernel of that [`name`](Self::name), if this CPU runs it.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::available().find(|kernel| kernel.name() == name)
    }

    #[inline(always)]
    pub(crate) fn run<T: Task>(self, task: T) -> T::Output {
        match self.0 {
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            Choice::Avx512(simd) => simd.enter(task),
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            Choice::Avx2(simd) => simd.enter(task),
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            Choice::Sse2 => enter(Sse2, task),
            #[cfg(all(
                target_arch = "aarch64",
                target_feature = "neon",
                target_endian = "little"
            ))]
            Choice::Neon => enter(Neon, task),
            Choice::Portable => enter(Portable, task),
        }
    }
}

/// Keeps the baseline kernels out of the dispatcher, whose stack frame every kernel pays for.
#[inline(never)]
fn enter<T: Task>(simd: impl Simd, task: T) -> T::Output {
    task.run(simd)
}

impl Default for Kernel {
    #[inline]
    fn default() -> Self {
        Self::detect()
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
