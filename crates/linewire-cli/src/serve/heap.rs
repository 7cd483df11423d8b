//! Keeps the allocator from reserving address space that the server does not need.

#![allow(unsafe_code)]

/// glibc gives each thread an arena that reserves 64 MiB. Under `ulimit -v` a few of them leave no
/// room for a large message.
pub fn share_one_arena() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `mallopt` takes two integers and no pointer, and no other thread has been started.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}
