//! Users and groups, as they lie in the file.

use crate::Error;
use crate::bytes::Bytes;
use crate::format::{is_forbidden_id, note};

/// What the notes of one record may add up to. It bounds the work that a damaged file can cause.
const MAX_NOTES_LEN: usize = 1 << 20;

const USER_HEAD_LEN: usize = 20;
const GROUP_HEAD_LEN: usize = 14;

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
    #[doc(hidden)]
    pub domain: u8,
    /// What is known beyond the passwd line.
    pub notes: Notes<'a>,
    text: &'a [u8],
    gids: &'a [u8],
}

impl<'a> User<'a> {
    /// Name, gecos, home and shell, each with the byte after it, which should be a NUL. The NSS
    /// module copies them at once.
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
    #[doc(hidden)]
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
        Some(self.names.string(len.into()).ok_or(Error::Damaged))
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
    /// A name that obeys its source's rules for case and qualification.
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

    /// Whether the directory has disabled the account.
    pub fn is_disabled(&self) -> bool {
        self.value(note::DISABLED).is_some()
    }

    /// Whether `whosit lock` has shut the user out. Treat it as you treat a disabled account.
    pub fn is_locked(&self) -> bool {
        self.value(note::LOCKED).is_some()
    }

    /// Whether the entry lies outside the publisher's scope, and is here only so that files keep an
    /// owner. Such a user is also disabled.
    pub fn is_name_only(&self) -> bool {
        self.value(note::NAME_ONLY).is_some()
    }

    /// When the account ends, in seconds since 1970.
    pub fn expires(&self) -> Option<u64> {
        Bytes(self.value(note::EXPIRES)?).u64()
    }

    /// The user's lines for `authorized_keys`, as the source has them and without their newlines.
    /// Whoever hands them to sshd must first refuse a user who is disabled, locked or expired,
    /// or whom [`Snapshot::access`](crate::Snapshot::access) or [`hosts`](Self::hosts) rules out.
    pub fn ssh_keys(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.values(note::SSH_KEY)
    }

    /// Whether the user has an entry among the [`Shadows`](crate::Shadows), on a machine that has
    /// that file.
    #[doc(hidden)]
    pub fn has_shadow(&self) -> bool {
        self.value(note::HAS_SHADOW).is_some()
    }

    /// The hosts that the user may log in to. If there are none, any will do. Otherwise `!name`
    /// refuses, and then `name` or `*` must match, in any ASCII case.
    pub fn hosts(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.values(note::HOST)
    }

    /// For whosit's own writer. [`Snapshot::access`](crate::Snapshot::access) has the whole verdict.
    #[doc(hidden)]
    pub fn refusal(&self) -> Option<&'a [u8]> {
        self.value(note::REFUSED)
    }

    pub(crate) fn value(&self, wanted: u8) -> Option<&'a [u8]> {
        self.values(wanted).next()
    }

    fn values(&self, wanted: u8) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.all().filter_map(move |(tag, value)| (tag == wanted).then_some(value))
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
    const LINES_AHEAD: usize = 2;

    #[inline(always)]
    fn read(records: &mut Bytes<'a>) -> Option<Self> {
        let (mut head, mut rest) = split::<USER_HEAD_LEN>(records)?;
        let (uid, domain, name_len) = (id(&mut head)?, head.u8()?, head.u8()?);
        let lengths = [name_len.into(), head.u16()?, head.u16()?, head.u16()?].map(usize::from);
        let (gid, gids_len) = (id(&mut head)?, head.u32()?);
        let text = rest.take(lengths.iter().sum::<usize>() + lengths.len())?;
        let mut strings = Bytes(text);
        let [name, gecos, home, shell] = lengths.map(|len| strings.string(len));
        let (name, gecos, home, shell) = (checked_name(name?)?, gecos?, home?, shell?);
        let gids = rest.take(gids_len as usize)?;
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
    const LINES_AHEAD: usize = 10;

    #[inline(always)]
    fn read(records: &mut Bytes<'a>) -> Option<Self> {
        let (mut head, mut rest) = split::<GROUP_HEAD_LEN>(records)?;
        let (gid, domain, name_len) = (id(&mut head)?, head.u8()?, head.u8()?);
        let (count, names_len) = (head.u32()? as usize, head.u32()? as usize);
        let name = checked_name(rest.string(name_len.into())?)?;
        let members = Members { lengths: rest.take(count)?, names: Bytes(rest.take(names_len)?) };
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

/// Takes one record, and returns its head, after the record's own length, and the rest. All lengths
/// stand in the head at fixed places, so that nothing has to be guessed while memory is awaited.
#[inline]
fn split<'a, const HEAD_LEN: usize>(records: &mut Bytes<'a>) -> Option<(Bytes<'a>, Bytes<'a>)> {
    let len = records.u32()?;
    let mut record = Bytes(records.take(len as usize)?);
    Some((Bytes(record.array::<HEAD_LEN>()?), record))
}

/// The writer never stores root's id or name. Checking again here means that damage to the file
/// cannot make anyone root either.
#[inline]
fn id(record: &mut Bytes<'_>) -> Option<u32> {
    record.u32().filter(|&id| !is_forbidden_id(id))
}

#[inline]
fn checked_name(name: &[u8]) -> Option<&[u8]> {
    (!matches!(name, b"" | b"root")).then_some(name)
}

#[inline]
fn notes(bytes: Bytes<'_>) -> Option<Notes<'_>> {
    (bytes.0.len() <= MAX_NOTES_LEN).then_some(Notes { bytes })
}
