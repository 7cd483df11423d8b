//! Memory that is mapped twice in a row, so that a slice can run past its end into its start.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::OwnedFd;
use std::ptr;
use std::slice;
use std::sync::atomic::{Ordering, compiler_fence};

use rustix::mm::{self, MapFlags, ProtFlags};
use rustix::process::{Resource, getrlimit};

pub(super) struct Mirror {
    /// The start of `2 * size` mapped bytes that this value owns; both halves are the same pages.
    base: *mut u8,
    size: usize,
}

// SAFETY: a `Mirror` owns its mapping as a `Box<[u8]>` owns its bytes.
unsafe impl Send for Mirror {}
// SAFETY: a shared reference gives only shared slices.
unsafe impl Sync for Mirror {}

impl Mirror {
    /// Maps `size` zeroed bytes, rounded up to whole pages. No descriptor stays open.
    pub(super) fn new(size: usize) -> io::Result<Self> {
        let size = size
            .checked_next_multiple_of(rustix::param::page_size())
            .filter(|&size| size <= isize::MAX as usize / 2)
            .ok_or(io::ErrorKind::OutOfMemory)?;
        // Growing a file past this limit, even one in memory, kills the process with SIGXFSZ.
        if getrlimit(Resource::Fsize)
            .current
            .is_some_and(|limit| limit < size as u64)
        {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let file = anonymous_file()?;
        rustix::fs::ftruncate(&file, size as u64)?;

        // SAFETY: the system picks the address, so no existing mapping is touched.
        let base = unsafe {
            mm::mmap_anonymous(
                ptr::null_mut(),
                2 * size,
                ProtFlags::empty(),
                MapFlags::PRIVATE,
            )?
        };
        // From here on, an early return unmaps the whole range.
        let mirror = Self {
            base: base.cast(),
            size,
        };
        for offset in [0, size] {
            // SAFETY: this replaces one half of the range reserved above, which nothing refers to.
            unsafe {
                mm::mmap(
                    mirror.base.add(offset).cast(),
                    size,
                    ProtFlags::READ | ProtFlags::WRITE,
                    MapFlags::SHARED | MapFlags::FIXED,
                    &file,
                    0,
                )?;
            }
        }
        Ok(mirror)
    }

    #[inline]
    pub(super) fn size(&self) -> usize {
        self.size
    }

    #[inline]
    pub(super) fn window(&self, start: usize, len: usize) -> &[u8] {
        // SAFETY: see `locate`. Writing takes `&mut self`, so nothing writes while this is borrowed.
        unsafe { slice::from_raw_parts(self.locate(start, len), len) }
    }

    #[inline]
    pub(super) fn window_mut(&mut self, start: usize, len: usize) -> &mut [u8] {
        // SAFETY: see `locate`. `&mut self` rules out any other window, in either half.
        unsafe { slice::from_raw_parts_mut(self.locate(start, len), len) }
    }

    /// Returns the address of `len` mapped, initialised bytes, no two of which are the same byte.
    #[inline]
    fn locate(&self, start: usize, len: usize) -> *mut u8 {
        assert!(len <= self.size && start <= 2 * self.size - len);
        // The compiler does not know that the halves alias. This keeps it from moving an access
        // through the new window ahead of one through the last.
        compiler_fence(Ordering::SeqCst);
        self.base.wrapping_add(start)
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        // SAFETY: this value owns the range, and no window outlives it.
        let _ = unsafe { mm::munmap(self.base.cast(), 2 * self.size) };
    }
}

#[cfg(target_os = "linux")]
fn anonymous_file() -> io::Result<OwnedFd> {
    use rustix::fs::{MemfdFlags, memfd_create};

    Ok(memfd_create(c"linewire-ring", MemfdFlags::CLOEXEC)?)
}

#[cfg(target_os = "macos")]
fn anonymous_file() -> io::Result<OwnedFd> {
    use std::sync::atomic::AtomicU32;

    use rustix::shm::{self, Mode, OFlags};

    static SERIAL: AtomicU32 = AtomicU32::new(0);
    // macOS allows 31 bytes in a name.
    let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
    let name = format!("/linewire-{:x}-{serial:x}", std::process::id());
    let file = shm::open(
        &name,
        OFlags::CREATE | OFlags::EXCL | OFlags::RDWR,
        Mode::RUSR | Mode::WUSR,
    )?;
    shm::unlink(&name)?;
    Ok(file)
}
