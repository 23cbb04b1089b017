//! Whole files and folders, with no allocation. Each failure is reported with its path.

use core::ffi::CStr;

use crate::system::{self, Errno};
use crate::{Failed, fail, failed};

/// A file must be shorter.
pub(super) const MAX_LEN: usize = 128 << 10;

/// Its last byte is always a NUL.
pub(super) struct Path([u8; 512]);

impl Path {
    pub(super) fn join(folder: &CStr, name: &[u8]) -> Result<Self, Failed> {
        let mut path = [0; 512];
        let mut bytes = folder.to_bytes().iter().chain(b"/").chain(name);
        path.iter_mut().take(511).zip(&mut bytes).for_each(|(to, from)| *to = *from);
        bytes.next().map_or(Ok(Self(path)), |_| Err(fail(&[b"this name is too long: ", name])))
    }

    pub(super) fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.0).unwrap_or_default()
    }
}

pub(super) fn read<'a>(path: &CStr, buffer: &'a mut [u8]) -> Result<&'a [u8], Failed> {
    system::read_file(path, buffer).map_err(|error| failed(b"read", path, error))
}

/// Fills a new file with what `make` emits.
pub(super) fn write<T>(
    path: &CStr,
    make: impl FnOnce(&mut dyn FnMut(&[u8])) -> T,
) -> Result<T, Failed> {
    write_with_mode(path, 0o644, make)
}

/// The same, but closed to other users if `original` is: a module's arguments may hold a secret.
pub(super) fn write_like<T>(
    original: &CStr,
    path: &CStr,
    make: impl FnOnce(&mut dyn FnMut(&[u8])) -> T,
) -> Result<T, Failed> {
    let stat = system::open_to_read(original).and_then(system::stat);
    let is_open = stat.map_err(|error| failed(b"read", original, error))?.mode() & 0o004 != 0;
    write_with_mode(path, if is_open { 0o644 } else { 0o600 }, make)
}

pub(super) fn copy_program(from: &CStr, to: &CStr) -> Result<(), Failed> {
    let copied = write_with_mode(to, 0o555, |emit| {
        let (source, mut buffer) = (system::open_to_read(from)?, [0; 16 << 10]);
        while let piece @ [_, ..] = system::fill(source, &mut buffer)? {
            emit(piece);
        }
        Ok(())
    });
    copied?.map_err(|error| failed(b"read", from, error))
}

/// Init containers run again after a node's reboot, when a tag may stand for another image.
pub(super) fn empty_folder(folder: &CStr) -> Result<(), Failed> {
    system::make_folder(folder).map_err(|error| failed(b"make", folder, error))?;
    each_name(folder, |name| Path::join(folder, name).map(|path| system::remove(path.as_c_str())))
}

/// Gives the name, the path and the content of each. Folders and dead links are passed over.
pub(super) fn each_file(
    folder: &CStr,
    mut visit: impl FnMut(&[u8], &CStr, &[u8]) -> Result<(), Failed>,
) -> Result<(), Failed> {
    let mut buffer = [0; MAX_LEN];
    each_name(folder, |name| {
        let path = Path::join(folder, name)?;
        match system::read_file(path.as_c_str(), &mut buffer) {
            Ok(content) => visit(name, path.as_c_str(), content),
            Err(Errno::IS_FOLDER | Errno::NOT_FOUND) => Ok(()),
            Err(error) => Err(failed(b"read", path.as_c_str(), error)),
        }
    })
}

fn each_name(
    folder: &CStr,
    mut visit: impl FnMut(&[u8]) -> Result<(), Failed>,
) -> Result<(), Failed> {
    let unread = |error| failed(b"list", folder, error);
    let (listing, mut buffer) = (system::open_to_read(folder).map_err(unread)?, [0; 4096]);
    while let mut rest @ [_, ..] = system::list(listing, &mut buffer).map_err(unread)? {
        // A record has its length at 16, and at 19 a name that ends with a NUL.
        while let Some(&[low, high]) = rest.get(16..18)
            && let len @ 20.. = u16::from_ne_bytes([low, high])
            && let Some((record, after)) = rest.split_at_checked(len.into())
        {
            let name = record.get(19..).and_then(|it| it.split(|&byte| byte == 0).next());
            name.filter(|it| !matches!(*it, b"." | b"..")).map_or(Ok(()), &mut visit)?;
            rest = after;
        }
    }
    Ok(())
}

fn write_with_mode<T>(
    path: &CStr,
    mode: usize,
    make: impl FnOnce(&mut dyn FnMut(&[u8])) -> T,
) -> Result<T, Failed> {
    let written = system::create(path).and_then(|file| {
        let mut result = system::set_mode(file, mode);
        let made = make(&mut |piece| result = result.and_then(|()| system::write_all(file, piece)));
        result.map(|()| made)
    });
    written.map_err(|error| failed(b"write", path, error))
}
