//! The part of glibc that the module uses.
//!
//! Every function here had its present symbol version by glibc 2.17, so a module built on a new
//! system loads on an old one. That rules out `stat`, which got a new one in 2.33.

use core::ffi::{c_char, c_int, c_long, c_void};

#[cfg(not(all(
    target_os = "linux",
    target_pointer_width = "64",
    not(any(target_arch = "mips64", target_arch = "sparc64"))
)))]
compile_error!("the constants of the NSS module are those of 64-bit Linux");

pub(crate) const ENOENT: c_int = 2;
pub(crate) const EINTR: c_int = 4;
pub(crate) const EAGAIN: c_int = 11;
pub(crate) const ENOMEM: c_int = 12;
pub(crate) const EACCES: c_int = 13;
pub(crate) const ERANGE: c_int = 34;

pub(crate) const F_OK: c_int = 0;
pub(crate) const O_RDONLY: c_int = 0;
pub(crate) const O_NOCTTY: c_int = 0o400;
pub(crate) const O_NONBLOCK: c_int = 0o4000;
pub(crate) const O_CLOEXEC: c_int = 0o2000000;
pub(crate) const SEEK_END: c_int = 2;
pub(crate) const PROT_READ: c_int = 1;
pub(crate) const MAP_SHARED: c_int = 1;
pub(crate) const MAP_FAILED: *mut c_void = usize::MAX as *mut c_void;
pub(crate) const MADV_HUGEPAGE: c_int = 14;
pub(crate) const CLOCK_MONOTONIC_COARSE: c_int = 6;
pub(crate) const PTHREAD_CANCEL_DISABLE: c_int = 1;

#[repr(C)]
pub(crate) struct Passwd {
    pub(crate) name: *mut c_char,
    pub(crate) password: *mut c_char,
    pub(crate) uid: u32,
    pub(crate) gid: u32,
    pub(crate) gecos: *mut c_char,
    pub(crate) home: *mut c_char,
    pub(crate) shell: *mut c_char,
}

#[repr(C)]
pub(crate) struct Group {
    pub(crate) name: *mut c_char,
    pub(crate) password: *mut c_char,
    pub(crate) gid: u32,
    pub(crate) members: *mut *mut c_char,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Shadow {
    pub(crate) name: *mut c_char,
    pub(crate) hash: *mut c_char,
    /// In the order of the line, with all bits set in one that is empty.
    pub(crate) numbers: [c_long; 7],
}

#[repr(C)]
#[derive(Default)]
pub(crate) struct Timespec {
    pub(crate) seconds: i64,
    pub(crate) nanoseconds: c_long,
}

#[link(name = "c")]
unsafe extern "C" {
    #[cfg(panic = "abort")]
    pub(crate) safe fn abort() -> !;
    pub(crate) safe fn __errno_location() -> *mut c_int;
    pub(crate) safe fn clock_gettime(clock: c_int, time: &mut Timespec) -> c_int;
    pub(crate) safe fn pthread_setcancelstate(state: c_int, old: &mut c_int) -> c_int;
    pub(crate) safe fn lseek(fd: c_int, offset: i64, whence: c_int) -> i64;
    pub(crate) safe fn geteuid() -> u32;
    pub(crate) safe fn malloc(len: usize) -> *mut c_void;
    pub(crate) fn free(block: *mut c_void);
    pub(crate) fn access(path: *const c_char, mode: c_int) -> c_int;
    pub(crate) fn open(path: *const c_char, flags: c_int, ...) -> c_int;
    pub(crate) fn close(fd: c_int) -> c_int;
    pub(crate) fn pread(fd: c_int, buffer: *mut c_void, len: usize, offset: i64) -> isize;
    pub(crate) fn mmap(
        address: *mut c_void,
        len: usize,
        protection: c_int,
        flags: c_int,
        fd: c_int,
        offset: i64,
    ) -> *mut c_void;
    pub(crate) fn madvise(address: *mut c_void, len: usize, advice: c_int) -> c_int;
    pub(crate) fn munmap(address: *mut c_void, len: usize) -> c_int;
    pub(crate) fn realloc(block: *mut c_void, len: usize) -> *mut c_void;
}

pub(crate) fn errno() -> c_int {
    // SAFETY: glibc gives the address of this thread's errno, which lives as long as the thread.
    unsafe { *__errno_location() }
}

/// Runs `work` so that the host sees no trace of its system calls: errno is put back, and the
/// thread cannot be cancelled halfway, in `open` or `close`, with a descriptor or a slot held.
pub(crate) fn undisturbed<T>(work: impl FnOnce() -> T) -> T {
    let (saved, mut state) = (errno(), 0);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut state);
    let result = work();
    pthread_setcancelstate(state, &mut 0);
    // SAFETY: as in `errno`.
    unsafe { *__errno_location() = saved };
    result
}

/// Seconds since boot. The coarse clock is read from the vDSO, with no system call.
pub(crate) fn this_second() -> i64 {
    let mut time = Timespec::default();
    clock_gettime(CLOCK_MONOTONIC_COARSE, &mut time);
    time.seconds
}
