//! A hint to the processor, and the crate's only `unsafe`.

/// Asks for the cache lines after the first of `bytes`. They would otherwise be fetched only once
/// the first had arrived and its lengths were known.
#[inline(always)]
pub(crate) fn prefetch(bytes: &[u8], lines: usize) {
    for address in (1..=lines).map(|line| bytes.as_ptr().wrapping_add(line * 64)) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch reads nothing and cannot fault, at any address.
        unsafe {
            use core::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            _mm_prefetch::<_MM_HINT_T0>(address.cast());
        }
        #[cfg(not(target_arch = "x86_64"))]
        let _ = address;
    }
}
