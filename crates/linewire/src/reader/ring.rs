//! The ring's memory: mapped twice where the system allows, else plain.

use linewire_core::Storage;

#[cfg(any(target_os = "linux", target_os = "macos"))]
use super::mirror::Mirror;

pub(super) enum Ring {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    Mapped(Mirror),
    Plain(Box<[u8]>),
}

impl Ring {
    pub(super) fn mapped_or_plain(size: usize) -> Self {
        #[cfg(any(target_os = "linux", target_os = "macos"))]
        if let Ok(mirror) = Mirror::new(size) {
            return Self::Mapped(mirror);
        }
        Self::plain(size)
    }

    pub(super) fn plain(size: usize) -> Self {
        Self::Plain(vec![0; size].into_boxed_slice())
    }
}

impl Storage for Ring {
    #[inline]
    fn capacity(&self) -> usize {
        match self {
            #[cfg(any(target_os = "linux", target_os = "macos"))]
            Self::Mapped(mirror) => mirror.size(),
            Self::Plain(bytes) => bytes.len(),
        }
    }

    #[inline]
    fn is_mirrored(&self) -> bool {
        !matches!(self, Self::Plain(_))
    }

    #[inline]
    fn window(&self, start: usize, len: usize) -> &[u8] {
        match self {
            #[cfg(any(target_os = "linux", target_os = "macos"))]
            Self::Mapped(mirror) => mirror.window(start, len),
            Self::Plain(bytes) => &bytes[start..][..len],
        }
    }

    #[inline]
    fn window_mut(&mut self, start: usize, len: usize) -> &mut [u8] {
        match self {
            #[cfg(any(target_os = "linux", target_os = "macos"))]
            Self::Mapped(mirror) => mirror.window_mut(start, len),
            Self::Plain(bytes) => &mut bytes[start..][..len],
        }
    }
}
