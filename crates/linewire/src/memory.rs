//! Gives memory back to the system.

use std::mem;

/// Frees a large buffer so that its pages go back to the system.
///
/// When glibc frees a mapped block, it raises the size from which it maps blocks to that block's
/// size, and from then on keeps as much on its heap. A block that was shrunk first has no such
/// effect (`M_MMAP_THRESHOLD` in mallopt(3)).
pub(crate) fn release(buffer: &mut Vec<u8>) {
    let mut buffer = mem::take(buffer);
    buffer.clear();
    buffer.shrink_to(1);
    std::hint::black_box(&buffer);
}
