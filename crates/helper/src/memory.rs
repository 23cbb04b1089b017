//! The functions of libc that the compiler calls by itself. Their accesses are volatile, or it
//! might turn each loop back into such a call.
//!
//! All have the safety contract of their namesakes in C.

use core::ffi::c_int;

#[unsafe(no_mangle)]
unsafe extern "C" fn memcpy(to: *mut u8, from: *const u8, len: usize) -> *mut u8 {
    // SAFETY: both have `len` bytes.
    (0..len).for_each(|at| unsafe { to.add(at).write_volatile(from.add(at).read_volatile()) });
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memset(to: *mut u8, byte: c_int, len: usize) -> *mut u8 {
    // SAFETY: it has `len` bytes.
    (0..len).for_each(|at| unsafe { to.add(at).write_volatile(byte as u8) });
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bcmp(a: *const u8, b: *const u8, len: usize) -> c_int {
    // SAFETY: both have `len` bytes.
    (0..len).any(|at| unsafe { a.add(at).read_volatile() != b.add(at).read_volatile() }).into()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn strlen(text: *const u8) -> usize {
    // SAFETY: no byte after the NUL is read.
    (0..usize::MAX).take_while(|&at| unsafe { text.add(at).read_volatile() } != 0).count()
}
