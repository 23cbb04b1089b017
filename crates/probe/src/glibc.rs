//! The module, asked directly and through glibc. Every symbol here is in glibc 2.17.

use core::ffi::{c_char, c_int, c_void};

pub(crate) enum Listed {
    User(u32),
    Nobody,
    Unavailable,
}

/// Room for the longest name, gecos, home and shell that a snapshot can hold.
const BUFFER_LEN: usize = 256 << 10;

const NSS_UNAVAILABLE: c_int = -1;
const NSS_SUCCESS: c_int = 1;

#[repr(C)]
#[derive(Default)]
struct Passwd {
    name_and_password: [usize; 2],
    uid: u32,
    gid: u32,
    gecos_home_and_shell: [usize; 3],
}

#[link(name = "c")]
unsafe extern "C" {
    fn _nss_whosit_getpwent_r(
        out: &mut Passwd,
        buffer: *mut u8,
        len: usize,
        errno: &mut c_int,
    ) -> c_int;
    fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    safe fn getpwuid(uid: u32) -> *const c_void;
    fn write(fd: c_int, bytes: *const c_void, len: usize) -> isize;
    safe fn _exit(status: c_int) -> !;
}

pub(crate) fn first_user() -> Listed {
    let (mut user, mut buffer) = (Passwd::default(), [0; BUFFER_LEN]);
    // SAFETY: the buffer is as long as stated.
    match unsafe { _nss_whosit_getpwent_r(&mut user, buffer.as_mut_ptr(), BUFFER_LEN, &mut 0) } {
        NSS_SUCCESS => Listed::User(user.uid),
        NSS_UNAVAILABLE => Listed::Unavailable,
        _ => Listed::Nobody,
    }
}

/// Whether glibc finds the user when the module is its only service.
pub(crate) fn finds(uid: u32) -> bool {
    // SAFETY: both end with a NUL.
    let status = unsafe { __nss_configure_lookup(c"passwd".as_ptr(), c"whosit".as_ptr()) };
    status == 0 && !getpwuid(uid).is_null()
}

pub(crate) fn fail(message: &str) -> ! {
    // SAFETY: the message is as long as stated.
    unsafe { write(2, message.as_ptr().cast(), message.len()) };
    _exit(1)
}

pub(crate) fn succeed() -> ! {
    _exit(0)
}
