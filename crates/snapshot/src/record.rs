//! Users and groups, as they lie in the file.

use crate::Error;
use crate::bytes::Bytes;
use crate::format::{is_forbidden_id, note};

/// What the notes of one record may add up to. It bounds the work that a damaged file can cause.
const MAX_NOTES_LEN: usize = 1 << 20;

/// An entry of the passwd map, with the user's groups.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct User<'a> {
    /// The name as `getpwnam` gives it.
    pub name: &'a [u8],
    /// The user's id: never 0 or 4294967295.
    pub uid: u32,
    /// The primary group's id: never 0 or 4294967295.
    pub gid: u32,
    /// The comment field, usually a full name.
    pub gecos: &'a [u8],
    /// The home directory, which may be empty.
    pub home: &'a [u8],
    /// The login shell, which may be empty.
    pub shell: &'a [u8],
    /// The place of the user's domain in [`Snapshot::domains`](crate::Snapshot::domains).
    pub domain: u8,
    /// What is known beyond the passwd line.
    pub notes: Notes<'a>,
    text: &'a [u8],
    gids: &'a [u8],
}

impl<'a> User<'a> {
    /// The bytes in which name, gecos, home and shell lie, in that order and with at least one
    /// byte between them, for the NSS module to copy at once.
    #[doc(hidden)]
    #[inline]
    pub fn text(&self) -> &'a [u8] {
        self.text
    }

    /// The supplementary groups, in rising order. The primary group may be among them.
    #[inline]
    pub fn gids(&self) -> Gids<'a> {
        Gids { steps: Bytes(self.gids), last: 0 }
    }
}

/// An entry of the group map.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Group<'a> {
    /// The name as `getgrnam` gives it.
    pub name: &'a [u8],
    /// The group's id: never 0 or 4294967295.
    pub gid: u32,
    /// The place of the group's domain in [`Snapshot::domains`](crate::Snapshot::domains).
    pub domain: u8,
    /// What is known beyond the group line.
    pub notes: Notes<'a>,
    members: Members<'a>,
}

impl<'a> Group<'a> {
    /// The members' names, in byte order, with nested groups flattened.
    #[inline]
    pub fn members(&self) -> Members<'a> {
        self.members
    }
}

/// A user's supplementary group ids.
#[derive(Clone, Copy, Debug)]
pub struct Gids<'a> {
    steps: Bytes<'a>,
    last: u32,
}

impl Iterator for Gids<'_> {
    type Item = Result<u32, Error>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.steps.0.is_empty() {
            return None;
        }
        let step = self.steps.varint().filter(|&step| step != 0);
        match step.and_then(|step| self.last.checked_add(step)) {
            Some(gid) if !is_forbidden_id(gid) => {
                self.last = gid;
                Some(Ok(gid))
            }
            _ => {
                self.steps = Bytes::default();
                Some(Err(Error::Damaged))
            }
        }
    }
}

/// The names of a group's members.
#[derive(Clone, Copy, Debug)]
pub struct Members<'a> {
    lengths: &'a [u8],
    names: Bytes<'a>,
}

impl<'a> Members<'a> {
    /// The length of each name, and the names with a NUL after each, for the NSS module to copy at
    /// once. Neither has been checked against the other.
    #[doc(hidden)]
    #[inline]
    pub fn packed(&self) -> (&'a [u8], &'a [u8]) {
        (self.lengths, self.names.0)
    }
}

impl<'a> Iterator for Members<'a> {
    type Item = Result<&'a [u8], Error>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let &len = self.lengths.split_off_first()?;
        let name = self.names.take(usize::from(len)).filter(|_| self.names.u8() == Some(0));
        Some(name.ok_or(Error::Damaged))
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.lengths.len(), Some(self.lengths.len()))
    }
}

impl ExactSizeIterator for Members<'_> {}

/// Another name under which a record is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Alias<'a> {
    /// A name that obeys the domain's rules for case and qualification.
    Short(&'a [u8]),
    /// A mail address or a user principal name: matched whole, in any case.
    Address(&'a [u8]),
}

/// The part of a record that a passwd or group line has no room for.
#[derive(Clone, Copy, Debug)]
pub struct Notes<'a> {
    bytes: Bytes<'a>,
}

impl<'a> Notes<'a> {
    /// The record's other names.
    pub fn aliases(&self) -> impl Iterator<Item = Alias<'a>> + use<'a> {
        self.all().filter_map(|(tag, value)| match tag {
            note::SHORT_NAME => Some(Alias::Short(value)),
            note::ADDRESS => Some(Alias::Address(value)),
            _ => None,
        })
    }

    /// The id that stays with the entry when it is renamed, such as the 16 bytes of its entryUUID.
    pub fn source_id(&self) -> Option<&'a [u8]> {
        self.value(note::SOURCE_ID)
    }

    /// Whether the directory has locked the account.
    pub fn is_disabled(&self) -> bool {
        self.value(note::DISABLED).is_some()
    }

    /// When the account ends, in seconds since 1970.
    pub fn expires(&self) -> Option<u64> {
        Bytes(self.value(note::EXPIRES)?).u64()
    }

    pub(crate) fn value(&self, wanted: u8) -> Option<&'a [u8]> {
        self.all().find_map(|(tag, value)| (tag == wanted).then_some(value))
    }

    fn all(&self) -> impl Iterator<Item = (u8, &'a [u8])> + use<'a> {
        let mut bytes = self.bytes;
        core::iter::from_fn(move || Some((bytes.u8()?, bytes.field()?)))
    }
}

/// What the indexes need to know of either kind of record.
pub(crate) trait Record<'a>: Sized {
    /// How many cache lines after its first a lookup of an ordinary record reads.
    const LINES_AHEAD: usize;

    fn read(records: &mut Bytes<'a>) -> Option<Self>;
    fn id(&self) -> u32;
    fn name(&self) -> &'a [u8];
    fn domain(&self) -> u8;
    fn notes(&self) -> Notes<'a>;
}

impl<'a> Record<'a> for User<'a> {
    const LINES_AHEAD: usize = 1;

    #[inline]
    fn read(records: &mut Bytes<'a>) -> Option<Self> {
        let mut rest = Bytes(records.field()?);
        let (uid, domain, gid) = (id(&mut rest)?, rest.u8()?, id(&mut rest)?);
        let start = rest;
        let (name, gecos, home, shell) =
            (name(&mut rest)?, rest.field()?, rest.field()?, rest.field()?);
        let text = start.0.get(..start.0.len() - rest.0.len())?;
        let gids = rest.field()?;
        Some(Self { name, uid, gid, gecos, home, shell, domain, notes: notes(rest)?, text, gids })
    }

    fn id(&self) -> u32 {
        self.uid
    }

    fn name(&self) -> &'a [u8] {
        self.name
    }

    fn domain(&self) -> u8 {
        self.domain
    }

    fn notes(&self) -> Notes<'a> {
        self.notes
    }
}

impl<'a> Record<'a> for Group<'a> {
    const LINES_AHEAD: usize = 4;

    #[inline]
    fn read(records: &mut Bytes<'a>) -> Option<Self> {
        let mut rest = Bytes(records.field()?);
        let (gid, domain, name) = (id(&mut rest)?, rest.u8()?, name(&mut rest)?);
        let names_len = rest.varint()? as usize;
        let members = Members { lengths: rest.field()?, names: Bytes(rest.take(names_len)?) };
        Some(Self { name, gid, domain, notes: notes(rest)?, members })
    }

    fn id(&self) -> u32 {
        self.gid
    }

    fn name(&self) -> &'a [u8] {
        self.name
    }

    fn domain(&self) -> u8 {
        self.domain
    }

    fn notes(&self) -> Notes<'a> {
        self.notes
    }
}

/// The writer never stores root's id or name. Checking again here means that damage to the file
/// cannot make anyone root either.
#[inline]
fn id(record: &mut Bytes<'_>) -> Option<u32> {
    record.u32().filter(|&id| !is_forbidden_id(id))
}

#[inline]
fn name<'a>(record: &mut Bytes<'a>) -> Option<&'a [u8]> {
    record.field().filter(|&name| !matches!(name, b"" | b"root"))
}

#[inline]
fn notes(bytes: Bytes<'_>) -> Option<Notes<'_>> {
    (bytes.0.len() <= MAX_NOTES_LEN).then_some(Notes { bytes })
}
