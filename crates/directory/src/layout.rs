//! Where the sections and the records of a snapshot lie, for comparing two files by their bytes.

use std::cmp::Ordering;
use std::ops::Range;

use whosit_snapshot::format::{HEADER_LEN, SECTION_ENTRY_LEN, section};
use whosit_snapshot::{Error, Snapshot};

use crate::finding::Map;

pub(crate) struct Layout<'a> {
    pub(crate) file: &'a [u8],
    pub(crate) snapshot: Snapshot<'a>,
    /// In the order of the table, which is that of the file.
    pub(crate) sections: Vec<(u32, Range<usize>)>,
}

/// One record of each file with the same domain and name, or one that the other file lacks.
pub(crate) type Pair = (Option<Range<usize>>, Option<Range<usize>>);

impl<'a> Layout<'a> {
    pub(crate) fn new(file: &'a [u8]) -> Result<Self, Error> {
        // This checks that the table, and each section in it, lies inside the file.
        let snapshot = Snapshot::new(file)?;
        let number = |at| word(file, at).ok_or(Error::Damaged);
        let mut sections: Vec<(u32, Range<usize>)> = Vec::new();
        for entry in (0..number(12)?).map(|place| HEADER_LEN + place * SECTION_ENTRY_LEN) {
            let (kind, start) = (number(entry)? as u32, number(entry + 8)?);
            if sections.iter().any(|(earlier, range)| *earlier == kind || range.end > start) {
                return Err(Error::Damaged);
            }
            sections.push((kind, start..start + number(entry + 12)?));
        }
        Ok(Self { file, snapshot, sections })
    }

    /// Empty if the file has no such section.
    pub(crate) fn section(&self, kind: u32) -> Range<usize> {
        self.sections.iter().find(|(it, _)| *it == kind).map_or(0..0, |(_, range)| range.clone())
    }

    /// Where in the file each record is. A damaged length takes in the rest of the section.
    pub(crate) fn records(&self, map: Map) -> impl Iterator<Item = Range<usize>> {
        let Range { mut start, end } = self.section(kinds(map)[0]);
        std::iter::from_fn(move || {
            let stop = word(self.file, start).map_or(end, |len| end.min(start + 4 + len));
            (start < end).then(|| std::mem::replace(&mut start, stop)..stop)
        })
    }

    /// Walks the records of both files, which are sorted alike.
    pub(crate) fn pairs(&self, newer: &Self, map: Map) -> impl Iterator<Item = Pair> {
        let (mut old, mut new) = (self.records(map).peekable(), newer.records(map).peekable());
        std::iter::from_fn(move || {
            let order = match (old.peek(), new.peek()) {
                (Some(a), Some(b)) => self.key(map, a).cmp(&newer.key(map, b)),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
                (None, None) => return None,
            };
            Some((old.next_if(|_| order.is_le()), new.next_if(|_| order.is_ge())))
        })
    }

    fn key(&self, map: Map, record: &Range<usize>) -> Option<(u8, &'a [u8])> {
        let bytes = &self.file[record.clone()];
        let name = if map == Map::User { USER_NAME_AT } else { GROUP_NAME_AT };
        Some((*bytes.get(8)?, bytes.get(name..name + usize::from(*bytes.get(9)?))?))
    }
}

/// The sections of a map: its records, and its indexes by name, by alias and by id.
pub(crate) fn kinds(map: Map) -> [u32; 4] {
    use section::*;
    match map {
        Map::User => [USERS, USER_NAMES, USER_ALIASES, USER_IDS],
        Map::Group => [GROUPS, GROUP_NAMES, GROUP_ALIASES, GROUP_IDS],
    }
}

fn word(file: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*file.get(at..)?.first_chunk()?) as usize)
}

const USER_NAME_AT: usize = 24;
const GROUP_NAME_AT: usize = 18;
