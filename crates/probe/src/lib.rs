//! The probe, which shows that an image's own glibc loads the module and gets users from it.
//!
//! It is linked to the module, so that a loader that cannot find or load it says why. glibc itself
//! would pass over such a module in silence. It is built as the helper is.
#![cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#![cfg_attr(panic = "abort", no_std, no_main)]
#![deny(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[allow(unsafe_code)]
mod glibc;
#[cfg(panic = "abort")]
#[allow(unsafe_code)]
#[path = "../../helper/src/start.rs"]
mod start;

use core::ffi::CStr;

use glibc::Listed;

pub fn main<'a>(_arguments: impl Iterator<Item = &'a CStr>) -> ! {
    match glibc::first_user() {
        Listed::Unavailable => glibc::fail(
            "whosit: error: the module loads, but cannot read the snapshot in /var/lib/whosit; \
             see the log of the container `whosit`\n",
        ),
        Listed::User(uid) if !glibc::finds(uid) => {
            glibc::fail("whosit: error: the module loads, but this image's libc does not ask it\n")
        }
        // A snapshot may list nobody, and still answer for a name.
        Listed::User(_) | Listed::Nobody => glibc::succeed(),
    }
}
