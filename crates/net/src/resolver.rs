//! libc's DNS client. It follows resolv.conf and retries over TCP, and Kerberos finds its KDC with
//! the same one.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int};
use std::io;

use libloading::os::unix::Library;

type Query = unsafe extern "C" fn(*const c_char, c_int, c_int, *mut u8, c_int) -> c_int;

unsafe extern "C" {
    safe fn __h_errno_location() -> *const c_int;
}

/// The reply to a question for the SRV records of `name`, or `None` if there are none.
pub(crate) fn query_srv(name: &CStr) -> io::Result<Option<Vec<u8>>> {
    const INTERNET: c_int = 1;
    const SRV: c_int = 33;
    const HOST_NOT_FOUND: c_int = 1;
    const NO_DATA: c_int = 4;

    let (query, _library) = find_query().map_err(io::Error::other)?;
    let mut reply = vec![0; u16::MAX.into()];
    // SAFETY: the name is a C string, the length is that of the buffer, and `_library` keeps the
    // code mapped. h_errno is this thread's own.
    let (len, error) = unsafe {
        let len = query(name.as_ptr(), INTERNET, SRV, reply.as_mut_ptr(), reply.len() as c_int);
        (len, *__h_errno_location())
    };
    match (usize::try_from(len), error) {
        (Ok(len), _) => {
            reply.truncate(len);
            Ok(Some(reply))
        }
        (_, HOST_NOT_FOUND | NO_DATA) => Ok(None),
        _ => Err(io::Error::other("no name server gave an answer")),
    }
}

/// Before 2.34, glibc had the function in another library and under another name.
fn find_query() -> Result<(Query, Library), libloading::Error> {
    let libc = Library::this();
    // SAFETY: the type is that of resolv.h, and libresolv is a part of the libc that is loaded.
    unsafe {
        if let Ok(query) = libc.get("res_query") {
            return Ok((*query, libc));
        }
        let libresolv = Library::new("libresolv.so.2")?;
        Ok((*libresolv.get("__res_query")?, libresolv))
    }
}
