//! The functions for shadow and netgroup, under the same contract.

use core::ffi::{c_char, c_int};

use super::{Errno, Reply, SUCCESS, key, look_up, next_listed, status};
use crate::answer::Failure;
use crate::libc::Shadow;
use crate::listing::Listing;
use crate::netgroup::Walk;
use crate::shadow;

static SHADOWS: Listing = Listing::new();

#[unsafe(no_mangle)]
unsafe extern "C" fn _nss_whosit_getspnam_r(
    name: *const c_char,
    out: *mut Shadow,
    buffer: *mut c_char,
    len: usize,
    errno: Errno,
) -> c_int {
    // SAFETY: glibc's contract.
    let (name, mut reply) = unsafe { (key(name), Reply::new(out, buffer, len)) };
    if let Err(failure) = shadow::check_caller() {
        return status(errno, Err(failure));
    }
    look_up(errno, |generation| {
        let snapshot = generation.snapshot();
        let user = snapshot.user_by_name(name)?.ok_or(Failure::NotFound)?;
        let entry = shadow::entry(snapshot, &user, name, &mut reply.buffer)?;
        reply.send(Ok(entry), |_, entry| Ok(*entry))
    })
}

#[unsafe(no_mangle)]
extern "C" fn _nss_whosit_setspent(_stay_open: c_int) -> c_int {
    status(Errno::NONE, SHADOWS.rewind())
}

#[unsafe(no_mangle)]
extern "C" fn _nss_whosit_endspent() -> c_int {
    status(Errno::NONE, SHADOWS.rewind())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn _nss_whosit_getspent_r(
    out: *mut Shadow,
    buffer: *mut c_char,
    len: usize,
    errno: Errno,
) -> c_int {
    // SAFETY: glibc's contract.
    let mut reply = unsafe { Reply::new(out, buffer, len) };
    if let Err(failure) = shadow::check_caller() {
        return status(errno, Err(failure));
    }
    let result = SHADOWS.step(|generation, position| {
        let snapshot = generation.snapshot();
        loop {
            let user = next_listed(snapshot, || snapshot.next_user(position), |user| user.domain)?;
            let user = user.ok_or(Failure::NotFound)?;
            let entry = shadow::entry(snapshot, &user, user.name, &mut reply.buffer)?;
            if entry.is_some() {
                return reply.send(Ok(entry), |_, entry| Ok(*entry));
            }
        }
    });
    status(errno, result)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn _nss_whosit_setnetgrent(name: *const c_char, walk: &mut Walk) -> c_int {
    // SAFETY: glibc's contract.
    let name = unsafe { key(name) };
    look_up(Errno::NONE, |generation| {
        walk.begin(
            generation.snapshot().netgroup_by_name(name)?.ok_or(Failure::NotFound)?.members(),
        )
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn _nss_whosit_getnetgrent_r(
    walk: &mut Walk,
    buffer: *mut c_char,
    len: usize,
    errno: Errno,
) -> c_int {
    // SAFETY: glibc's contract.
    status(errno, walk.step(unsafe { super::buffer_at(buffer, len) }))
}

#[unsafe(no_mangle)]
extern "C" fn _nss_whosit_endnetgrent(walk: &mut Walk) -> c_int {
    walk.end();
    SUCCESS
}
