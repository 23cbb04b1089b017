//! Keeps a follower small. An update takes twice the snapshot's size for a moment, and glibc's
//! allocator would hold on to that for good.
#![allow(unsafe_code)]

/// From now on, large blocks go back to the kernel as they are freed. Left alone, glibc stops doing
/// so for any size that it has once seen freed.
pub fn be_frugal() {
    // SAFETY: it sets a parameter of the allocator, under the allocator's lock.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10);
    }
}

/// Returns the free pages that lie between small blocks.
pub fn give_back() {
    // SAFETY: it touches only memory that is free, under the allocator's locks.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::malloc_trim(0);
    }
}
