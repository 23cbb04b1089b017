//! Lays a record out in the caller's buffer, as `struct passwd` or `struct group`.

use core::ffi::c_char;
use core::mem::MaybeUninit;

use whosit_snapshot::{Error, Group, User};

use crate::libc;

/// With `x`, PAM looks for a shadow entry and refuses the account when there is none.
const PASSWORD: &[u8] = b"*";
const POINTER_LEN: usize = size_of::<usize>();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    NotFound,
    BufferTooSmall,
    /// There is no snapshot, or it is damaged.
    Unavailable,
    OutOfMemory,
    Busy,
}

impl From<Error> for Failure {
    fn from(_: Error) -> Self {
        Self::Unavailable
    }
}

/// The part of the caller's buffer that is still unused.
pub(crate) struct Buffer<'a>(pub(crate) &'a mut [MaybeUninit<u8>]);

impl<'a> Buffer<'a> {
    #[inline]
    pub(crate) fn passwd(mut self, user: &User<'_>) -> Result<libc::Passwd, Failure> {
        Ok(libc::Passwd {
            name: self.string(user.name)?,
            password: self.string(PASSWORD)?,
            uid: user.uid,
            gid: user.gid,
            gecos: self.string(user.gecos)?,
            home: self.string(user.home)?,
            shell: self.string(user.shell)?,
        })
    }

    /// Callers double their buffer until a large group fits, so all the room is taken before any
    /// member is copied.
    #[inline]
    pub(crate) fn group(mut self, group: &Group<'_>) -> Result<libc::Group, Failure> {
        let (count, packed) = (group.members().len(), group.members().packed());
        self.take(self.0.as_ptr().addr().wrapping_neg() % POINTER_LEN)?;
        let pointers = self.take((count + 1) * POINTER_LEN)?;
        let (name, password) = (self.string(group.name)?, self.string(PASSWORD)?);
        let names = self.copy(packed)?;
        unpack(packed, names, pointers.as_chunks_mut().0).ok_or(Failure::Unavailable)?;
        Ok(libc::Group { name, password, gid: group.gid, members: pointers.as_mut_ptr().cast() })
    }

    #[inline]
    fn string(&mut self, text: &[u8]) -> Result<*mut c_char, Failure> {
        Ok(self.copy(text)?.as_mut_ptr().cast())
    }

    /// Copies `text` and a NUL.
    #[inline]
    fn copy(&mut self, text: &[u8]) -> Result<&'a mut [MaybeUninit<u8>], Failure> {
        let room = self.take(text.len() + 1)?;
        let (end, start) = room.split_last_mut().ok_or(Failure::BufferTooSmall)?;
        for (to, &from) in start.iter_mut().zip(text) {
            to.write(from);
        }
        end.write(0);
        Ok(room)
    }

    #[inline]
    fn take(&mut self, len: usize) -> Result<&'a mut [MaybeUninit<u8>], Failure> {
        let whole = core::mem::take(&mut self.0);
        let (taken, rest) = whole.split_at_mut_checked(len).ok_or(Failure::BufferTooSmall)?;
        self.0 = rest;
        Ok(taken)
    }
}

/// Turns `names`, a copy of `packed`, into C strings: each length byte becomes the NUL that ends
/// the name before it.
#[inline]
fn unpack(
    packed: &[u8],
    names: &mut [MaybeUninit<u8>],
    pointers: &mut [[MaybeUninit<u8>; POINTER_LEN]],
) -> Option<()> {
    let encode = |address: usize| address.to_ne_bytes().map(MaybeUninit::new);
    let base = names.as_mut_ptr().expose_provenance();
    let (last, pointers) = pointers.split_last_mut()?;
    let mut at = 0;
    for pointer in pointers {
        let len = usize::from(*packed.get(at)?);
        names.get_mut(at)?.write(0);
        *pointer = encode(base + at + 1);
        at += 1 + len;
    }
    *last = encode(0);
    (at == packed.len()).then_some(())
}
