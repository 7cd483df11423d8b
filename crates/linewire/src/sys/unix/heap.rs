//! Hands the allocator's free pages back to the OS.

#![allow(unsafe_code)]

/// glibc keeps freed blocks of up to 32 MiB in its heap once it has seen one that large.
pub(crate) fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `malloc_trim` has no preconditions, and takes the allocator's own locks.
    unsafe {
        libc::malloc_trim(0);
    }
}
