//! MIT's GSS-API library (RFC 2744), loaded on first use so that only those who bind by Kerberos
//! need it.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::marker::PhantomData;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

/// What the library said of a failed call.
#[derive(Debug, thiserror::Error)]
#[error("{text}")]
pub(super) struct Status {
    /// Kerberos's own error code.
    pub(super) code: i32,
    pub(super) text: String,
}

macro_rules! library {
    ($(fn $name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        pub(super) struct Library {
            $($name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            _loaded: libloading::Library,
        }

        impl Library {
            fn open() -> Result<Self, libloading::Error> {
                // SAFETY: the library is made to be loaded so, as SASL plug-ins do. The types are
                // those of gssapi.h, gssapi_ext.h and krb5.h, and `_loaded` keeps the code mapped.
                unsafe {
                    let loaded = libloading::Library::new("libgssapi_krb5.so.2")?;
                    Ok(Self { $($name: *loaded.get(stringify!($name))?,)* _loaded: loaded })
                }
            }
        }
    };
}

// The krb5 functions are in libkrb5, which comes with it.
library! {
    fn gss_import_name(&mut u32, &Input<'_>, &Oid, &mut Handle) -> u32;
    fn gss_release_name(&mut u32, &mut Handle) -> u32;
    fn gss_acquire_cred_from(
        &mut u32, Handle, u32, &Set<'_, Oid>, c_int, &Store<'_>, &mut Handle, Unused, Unused
    ) -> u32;
    fn gss_release_cred(&mut u32, &mut Handle) -> u32;
    fn gss_init_sec_context(
        &mut u32, Handle, &mut Handle, Handle, &Oid, u32, u32, Option<&Bindings<'_>>, &Input<'_>,
        Unused, &mut Output, &mut u32, Unused
    ) -> u32;
    fn gss_delete_sec_context(&mut u32, &mut Handle, Unused) -> u32;
    fn gss_wrap(&mut u32, Handle, c_int, u32, &Input<'_>, &mut c_int, &mut Output) -> u32;
    fn gss_unwrap(&mut u32, Handle, &Input<'_>, &mut Output, &mut c_int, Unused) -> u32;
    fn gss_display_status(&mut u32, u32, c_int, Unused, &mut u32, &mut Output) -> u32;
    fn gss_release_buffer(&mut u32, &mut Output) -> u32;
    fn krb5_init_context(&mut Handle) -> i32;
    fn krb5_free_context(Handle);
    fn krb5_kt_default_name(Handle, *mut u8, c_int) -> i32;
    fn krb5_cc_resolve(Handle, *const c_char, &mut Handle) -> i32;
    fn krb5_cc_destroy(Handle, Handle) -> i32;
}

impl Library {
    pub(super) fn load() -> Result<&'static Self, libloading::Error> {
        static LIBRARY: OnceLock<Library> = OnceLock::new();
        if let Some(library) = LIBRARY.get() {
            return Ok(library);
        }
        Self::open().map(|library| LIBRARY.get_or_init(|| library))
    }

    /// `None` if krb5.conf cannot be read.
    pub(super) fn default_keytab(&self) -> Option<String> {
        let mut name = [0; 4096];
        // SAFETY: the length is that of the buffer.
        let code = self.with_krb5(|krb5| unsafe {
            (self.krb5_kt_default_name)(krb5, name.as_mut_ptr(), name.len() as c_int)
        })?;
        let name = CStr::from_bytes_until_nul(&name).ok().filter(|_| code == 0)?;
        Some(name.to_string_lossy().into_owned())
    }

    fn with_krb5<T>(&self, call: impl FnOnce(Handle) -> T) -> Option<T> {
        let mut krb5 = null_mut();
        // SAFETY: the context is used and freed only if it was made.
        unsafe {
            let result = ((self.krb5_init_context)(&mut krb5) == 0).then(|| call(krb5))?;
            (self.krb5_free_context)(krb5);
            Some(result)
        }
    }

    /// Anything but plain success is an error, so a replayed or missing message is one too.
    fn check(&self, major: u32, minor: u32) -> Result<(), Status> {
        let (status, kind) = match (major, minor) {
            (0, _) => return Ok(()),
            (FAILURE | NO_CREDENTIALS, 1..) => (minor, MECHANISM_CODE),
            _ => (major, GSS_CODE),
        };
        let mut text = Output::EMPTY;
        // SAFETY: only references are passed, and the mechanism may be null.
        unsafe { (self.gss_display_status)(&mut 0, status, kind, null(), &mut 0, &mut text) };
        Err(Status { code: minor as i32, text: String::from_utf8_lossy(&self.take(text)).into() })
    }

    fn take(&self, mut output: Output) -> Vec<u8> {
        if output.bytes.is_null() {
            return Vec::new();
        }
        // SAFETY: only the library fills an `Output`, with that many bytes which we are to release.
        unsafe {
            let bytes = std::slice::from_raw_parts(output.bytes, output.len).to_vec();
            (self.gss_release_buffer)(&mut 0, &mut output);
            bytes
        }
    }
}

/// One client's tickets, and its security context with one service.
pub(super) struct Context {
    library: &'static Library,
    /// A ticket cache in memory, which nothing else uses.
    cache: CString,
    client: Handle,
    service: Handle,
    credentials: Handle,
    context: Handle,
}

// SAFETY: the handles belong to no thread, and `&mut self` keeps two from using them at once.
unsafe impl Send for Context {}

impl Context {
    /// Asks the KDC for `client`'s first ticket.
    pub(super) fn log_in(
        library: &'static Library,
        keytab: &CStr,
        client: &str,
        service: &str,
    ) -> Result<Self, Status> {
        static CACHES: AtomicU64 = AtomicU64::new(0);
        let cache = format!("MEMORY:whosit-{}", CACHES.fetch_add(1, Ordering::Relaxed));
        let mut this = Self {
            library,
            cache: CString::new(cache).expect("the name has no NUL"),
            client: null_mut(),
            service: null_mut(),
            credentials: null_mut(),
            context: null_mut(),
        };
        let mut minor = 0;
        for (name, handle) in [(client, &mut this.client), (service, &mut this.service)] {
            let name = Input::new(name.as_bytes());
            // SAFETY: only references are passed.
            let major = unsafe { (library.gss_import_name)(&mut minor, &name, &PRINCIPAL, handle) };
            library.check(major, minor)?;
        }
        let settings = [[c"client_keytab", keytab], [c"ccache", &this.cache]];
        let settings = settings.map(|pair| pair.map(CStr::as_ptr));
        // SAFETY: the name is imported, the strings outlive the call, and the last two may be null.
        let major = unsafe {
            (library.gss_acquire_cred_from)(
                &mut minor,
                this.client,
                INDEFINITE,
                &Set { count: 1, elements: &KERBEROS },
                INITIATE,
                &Store { count: 2, elements: &settings },
                &mut this.credentials,
                null(),
                null(),
            )
        };
        library.check(major, minor).map(|()| this)
    }

    /// Takes the service's token, at first none. Returns ours, and whether the service has now
    /// proved who it is. The first step asks the KDC for a ticket.
    pub(super) fn step(
        &mut self,
        token: &[u8],
        channel: Option<&[u8]>,
    ) -> Result<(Vec<u8>, bool), Status> {
        let no_address = || Address { kind: 0, bytes: Input::new(&[]) };
        let bindings = channel.map(|channel| Bindings {
            addresses: [no_address(), no_address()],
            application: Input::new(channel),
        });
        let (mut minor, mut flags, mut output) = (0, 0, Output::EMPTY);
        // SAFETY: the handles are live, or null for a new context; what is null is optional.
        let major = unsafe {
            (self.library.gss_init_sec_context)(
                &mut minor,
                self.credentials,
                &mut self.context,
                self.service,
                &KERBEROS,
                MUTUAL | REPLAY | SEQUENCE | CONFIDENTIALITY | INTEGRITY,
                0,
                bindings.as_ref(),
                &Input::new(token),
                null(),
                &mut output,
                &mut flags,
                null(),
            )
        };
        let token = self.library.take(output);
        self.library.check(major & !CONTINUE_NEEDED, minor)?;
        Ok((token, major == 0 && flags & MUTUAL != 0))
    }

    pub(super) fn wrap(&mut self, bytes: &[u8], wanted: Protection) -> Result<Vec<u8>, Status> {
        let (mut minor, mut sealed, mut output) = (0, 0, Output::EMPTY);
        let (input, seal) = (Input::new(bytes), wanted as c_int);
        // SAFETY: the context is live, or null, which is refused.
        let major = unsafe {
            let wrap = self.library.gss_wrap;
            wrap(&mut minor, self.context, seal, 0, &input, &mut sealed, &mut output)
        };
        let token = self.library.take(output);
        self.library.check(major, minor).and_then(|()| wanted.check(sealed)).map(|()| token)
    }

    pub(super) fn unwrap(&mut self, token: &[u8], wanted: Protection) -> Result<Vec<u8>, Status> {
        let (mut minor, mut sealed, mut output) = (0, 0, Output::EMPTY);
        let input = Input::new(token);
        // SAFETY: the context is live, or null, which is refused; the last may be null.
        let major = unsafe {
            let unwrap = self.library.gss_unwrap;
            unwrap(&mut minor, self.context, &input, &mut output, &mut sealed, null())
        };
        let bytes = self.library.take(output);
        self.library.check(major, minor).and_then(|()| wanted.check(sealed)).map(|()| bytes)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let library = self.library;
        // SAFETY: each handle is ours and is released once; these functions pass over a null one.
        unsafe {
            (library.gss_delete_sec_context)(&mut 0, &mut self.context, null());
            (library.gss_release_cred)(&mut 0, &mut self.credentials);
            (library.gss_release_name)(&mut 0, &mut self.service);
            (library.gss_release_name)(&mut 0, &mut self.client);
        }
        // A cache in memory would otherwise last as long as the process.
        // SAFETY: the name is a C string, and the cache is destroyed only if it was found.
        library.with_krb5(|krb5| unsafe {
            let mut cache = null_mut();
            if (library.krb5_cc_resolve)(krb5, self.cache.as_ptr(), &mut cache) == 0 {
                (library.krb5_cc_destroy)(krb5, cache);
            }
        });
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Protection {
    Signed = 0,
    Sealed = 1,
}

impl Protection {
    fn check(self, sealed: c_int) -> Result<(), Status> {
        if self == Self::Sealed && sealed == 0 {
            return Err(Status { code: 0, text: "a message is not encrypted".into() });
        }
        Ok(())
    }
}

type Handle = *mut c_void;
/// An optional argument, for which we pass null.
type Unused = *const c_void;

/// A `gss_buffer_desc` that lends our bytes.
#[repr(C)]
struct Input<'a> {
    len: usize,
    bytes: *const u8,
    lent: PhantomData<&'a [u8]>,
}

impl<'a> Input<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        Self { len: bytes.len(), bytes: bytes.as_ptr(), lent: PhantomData }
    }
}

/// A `gss_buffer_desc` for the library to fill.
#[repr(C)]
struct Output {
    len: usize,
    bytes: *mut u8,
}

impl Output {
    const EMPTY: Self = Self { len: 0, bytes: null_mut() };
}

#[repr(C)]
struct Oid {
    len: u32,
    bytes: *const u8,
}

impl Oid {
    const fn new(bytes: &'static [u8]) -> Self {
        Self { len: bytes.len() as u32, bytes: bytes.as_ptr() }
    }
}

#[repr(C)]
struct Set<'a, T> {
    count: usize,
    elements: &'a T,
}

/// A `gss_key_value_set_desc`.
#[repr(C)]
struct Store<'a> {
    count: u32,
    elements: &'a [[*const c_char; 2]; 2],
}

#[repr(C)]
struct Bindings<'a> {
    addresses: [Address<'a>; 2],
    application: Input<'a>,
}

#[repr(C)]
struct Address<'a> {
    kind: u32,
    bytes: Input<'a>,
}

/// The mechanism, 1.2.840.113554.1.2.2, and its kind of name.
const KERBEROS: Oid = Oid::new(b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02");
const PRINCIPAL: Oid = Oid::new(b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02\x01");

const INITIATE: c_int = 1;
const INDEFINITE: u32 = u32::MAX;
const GSS_CODE: c_int = 1;
const MECHANISM_CODE: c_int = 2;

const CONTINUE_NEEDED: u32 = 1;
const NO_CREDENTIALS: u32 = 7 << 16;
const FAILURE: u32 = 13 << 16;

const MUTUAL: u32 = 2;
const REPLAY: u32 = 4;
const SEQUENCE: u32 = 8;
const CONFIDENTIALITY: u32 = 16;
const INTEGRITY: u32 = 32;
