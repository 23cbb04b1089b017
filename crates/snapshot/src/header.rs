//! The start of a snapshot or a shadow file, which says where its sections lie.

use crate::Error;
use crate::bytes::Bytes;
use crate::format::{self, HEADER_LEN};

pub(crate) struct Header<'a> {
    pub(crate) digest: &'a [u8; 32],
    file: &'a [u8],
    table: Bytes<'a>,
}

pub(crate) struct Section<'a> {
    pub(crate) kind: u32,
    pub(crate) flags: u32,
    pub(crate) bytes: &'a [u8],
}

impl<'a> Header<'a> {
    pub(crate) fn read(file: &'a [u8]) -> Result<Self, Error> {
        let mut rest = Bytes(file);
        if rest.array() != Some(&format::MAGIC) {
            return Err(Error::NotASnapshot);
        }
        match rest.u32().ok_or(Error::WrongLength)? {
            format::VERSION => {}
            version => return Err(Error::UnknownVersion(version)),
        }
        let (Some(sections), Some(len), Some(digest), Some(check)) =
            (rest.u32(), rest.u64(), rest.array(), rest.u64())
        else {
            return Err(Error::WrongLength);
        };
        if len != file.len() as u64 {
            return Err(Error::WrongLength);
        }
        let table = Some(sections as usize)
            .filter(|&sections| sections <= format::MAX_SECTIONS)
            .and_then(|sections| rest.take(sections * format::SECTION_ENTRY_LEN));
        match file.get(..HEADER_LEN - size_of_val(&check)).zip(table) {
            Some((head, table)) if format::hash_header(head, table) == check => {
                Ok(Self { digest, file, table: Bytes(table) })
            }
            _ => Err(Error::Damaged),
        }
    }

    pub(crate) fn sections(&self) -> impl Iterator<Item = Result<Section<'a>, Error>> + use<'a> {
        let (file, mut table) = (self.file, self.table);
        core::iter::from_fn(move || {
            let (kind, flags) = (table.u32()?, table.u32()?);
            let (offset, len) = (table.u32()? as usize, table.u32()? as usize);
            let bytes = Bytes::at(file, offset).and_then(|mut rest| rest.take(len));
            Some(bytes.map(|bytes| Section { kind, flags, bytes }).ok_or(Error::Damaged))
        })
    }
}
