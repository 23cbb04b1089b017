//! Opening a file, and the lookups.

use crate::bytes::Bytes;
use crate::case::same_folded;
use crate::format::{self, hash_id, hash_name, note, section};
use crate::header::{Header, Section};
use crate::index::Index;
use crate::maps::Table;
use crate::prefetch::prefetch;
use crate::record::Record;
use crate::{Alias, Domain, Error, Group, Notes, User};

const CACHE_LINE_LEN: usize = 64;

/// The users and groups of one generation.
#[derive(Clone, Copy, Debug)]
pub struct Snapshot<'a> {
    digest: &'a [u8; 32],
    domains: Bytes<'a>,
    dn_patterns: &'a [u8],
    users: Map<'a>,
    groups: Map<'a>,
    pub(crate) netgroups: Table<'a>,
    pub(crate) automounts: &'a [u8],
    unknown_critical: bool,
    any_qualified_only: bool,
}

/// A place in the list of users or of groups. The default is the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position(usize);

impl Position {
    /// The record that begins this many bytes into its section.
    pub fn at(offset: usize) -> Self {
        Self(offset)
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Map<'a> {
    records: &'a [u8],
    names: Index<'a>,
    aliases: Index<'a>,
    ids: Index<'a>,
}

impl<'a> Snapshot<'a> {
    /// Checks the header, the table of sections and the file's length, in constant time.
    ///
    /// The rest is checked as it is read, for bounds only. To prove a file whole, compare
    /// [`digest`](Self::digest) with the SHA-256 of all that follows its first 64 bytes.
    pub fn new(file: &'a [u8]) -> Result<Self, Error> {
        let header = Header::read(file)?;
        let mut snapshot = Self {
            digest: header.digest,
            domains: Bytes::default(),
            dn_patterns: &[],
            users: Map::default(),
            groups: Map::default(),
            netgroups: Table::default(),
            automounts: &[],
            unknown_critical: false,
            any_qualified_only: false,
        };
        for section in header.sections() {
            let Section { kind, flags, bytes } = section?;
            match kind {
                section::DOMAINS => snapshot.domains = Bytes(bytes),
                section::DN_PATTERNS => snapshot.dn_patterns = bytes,
                section::USERS => snapshot.users.records = bytes,
                section::USER_NAMES => snapshot.users.names = Index::new(bytes),
                section::USER_ALIASES => snapshot.users.aliases = Index::new(bytes),
                section::USER_IDS => snapshot.users.ids = Index::new(bytes),
                section::GROUPS => snapshot.groups.records = bytes,
                section::GROUP_NAMES => snapshot.groups.names = Index::new(bytes),
                section::GROUP_ALIASES => snapshot.groups.aliases = Index::new(bytes),
                section::GROUP_IDS => snapshot.groups.ids = Index::new(bytes),
                section::NETGROUPS => snapshot.netgroups.records = bytes,
                section::NETGROUP_NAMES => snapshot.netgroups.names = Index::new(bytes),
                section::AUTOMOUNTS => snapshot.automounts = bytes,
                _ => snapshot.unknown_critical |= flags & format::SECTION_CRITICAL != 0,
            }
        }
        snapshot.any_qualified_only = snapshot.domains().any(|domain| domain.is_qualified_only());
        Ok(snapshot)
    }

    /// The SHA-256 that the header claims for the rest of the file.
    pub fn digest(&self) -> &'a [u8; 32] {
        self.digest
    }

    /// Whether a newer whosit stored a rule that this release cannot apply. Names still resolve,
    /// but whoever decides on logins must refuse them.
    #[doc(hidden)]
    pub fn has_unknown_critical_section(&self) -> bool {
        self.unknown_critical
    }

    /// Finds a user by name, by alias, or by `name@domain`.
    #[inline(always)]
    pub fn user_by_name(&self, name: &[u8]) -> Result<Option<User<'a>>, Error> {
        self.by_name(&self.users, name)
    }

    /// Finds a user by id. Of several that share it, the first is given.
    #[inline(always)]
    pub fn user_by_uid(&self, uid: u32) -> Result<Option<User<'a>>, Error> {
        self.users.find(self.users.ids, hash_id(uid), |user: &User| user.id() == uid)
    }

    /// Finds a group by name, by alias, or by `name@domain`.
    #[inline(always)]
    pub fn group_by_name(&self, name: &[u8]) -> Result<Option<Group<'a>>, Error> {
        self.by_name(&self.groups, name)
    }

    /// Finds a group by id. Of several that share it, the first is given.
    #[inline(always)]
    pub fn group_by_gid(&self, gid: u32) -> Result<Option<Group<'a>>, Error> {
        self.groups.find(self.groups.ids, hash_id(gid), |group: &Group| group.id() == gid)
    }

    /// The user at `position`, which is then moved on.
    #[doc(hidden)]
    pub fn next_user(&self, position: &mut Position) -> Option<Result<User<'a>, Error>> {
        self.users.next(position)
    }

    /// The group at `position`, which is then moved on.
    #[doc(hidden)]
    pub fn next_group(&self, position: &mut Position) -> Option<Result<Group<'a>, Error>> {
        self.groups.next(position)
    }

    /// All users, by source and then by name.
    pub fn users(&self) -> impl Iterator<Item = Result<User<'a>, Error>> + use<'a> {
        let (users, mut position) = (self.users, Position::default());
        core::iter::from_fn(move || users.next(&mut position))
    }

    /// All groups, by source and then by name.
    pub fn groups(&self) -> impl Iterator<Item = Result<Group<'a>, Error>> + use<'a> {
        let (groups, mut position) = (self.groups, Position::default());
        core::iter::from_fn(move || groups.next(&mut position))
    }

    /// The domains, in the order in which they are searched.
    #[doc(hidden)]
    #[inline]
    pub fn domains(&self) -> impl Iterator<Item = Domain<'a>> + use<'a> {
        let mut section = self.domains;
        core::iter::from_fn(move || Domain::read(&mut section)).take(256)
    }

    /// The distinguished name of the record with this name and these notes, in three pieces that
    /// are to be joined.
    #[doc(hidden)]
    pub fn dn(&self, name: &'a [u8], notes: Notes<'a>) -> Option<[&'a [u8]; 3]> {
        let mut dn = Bytes(notes.value(note::DN)?);
        let mut pattern = Bytes::at(self.dn_patterns, dn.varint()? as usize)?;
        Some([pattern.field()?, if dn.0.is_empty() { name } else { dn.0 }, pattern.field()?])
    }

    #[inline(always)]
    fn by_name<R: Record<'a>>(&self, map: &Map<'a>, key: &[u8]) -> Result<Option<R>, Error> {
        let hash = hash_name(key);
        // A miss searches both indexes, and this way waits for memory once.
        map.aliases.prefetch(hash);
        match map.find(map.names, hash, |record: &R| self.is_key(record, record.name(), key))? {
            None => self.by_other_name(map, key, hash),
            found => Ok(found),
        }
    }

    /// A qualified name comes before any alias, so that nobody can take over `alice@domain` by
    /// making it their mail address.
    #[inline(never)]
    fn by_other_name<R: Record<'a>>(
        &self,
        map: &Map<'a>,
        key: &[u8],
        hash: u32,
    ) -> Result<Option<R>, Error> {
        if format::may_be_qualified(key)
            && let found @ Some(_) = self.by_qualified_name(map, key)?
        {
            return Ok(found);
        }
        map.find(map.aliases, hash, |record: &R| {
            record.notes().aliases().any(|alias| match alias {
                Alias::Short(name) => self.is_key(record, name, key),
                Alias::Address(address) => same_folded(address, key),
            })
        })
    }

    fn by_qualified_name<R: Record<'a>>(
        &self,
        map: &Map<'a>,
        key: &[u8],
    ) -> Result<Option<R>, Error> {
        let mut domains = (0..=u8::MAX).zip(self.domains());
        let Some((place, domain, key)) =
            domains.find_map(|(place, it)| Some((place, it, it.unqualify(key)?)))
        else {
            return Ok(None);
        };
        let is_key = |record: &R, name| record.domain() == place && domain.same_name(name, key);
        match map.find(map.names, hash_name(key), |record| is_key(record, record.name()))? {
            None => map.find(map.aliases, hash_name(key), |record: &R| {
                record
                    .notes()
                    .aliases()
                    .any(|it| matches!(it, Alias::Short(name) if is_key(record, name)))
            }),
            found => Ok(found),
        }
    }

    /// Whether `name`, one of `record`'s own, is found by `key` with no domain.
    #[inline(always)]
    fn is_key(&self, record: &impl Record<'a>, name: &[u8], key: &[u8]) -> bool {
        (name == key && !self.any_qualified_only) || self.is_key_by_rule(record.domain(), name, key)
    }

    #[inline(never)]
    fn is_key_by_rule(&self, place: u8, name: &[u8], key: &[u8]) -> bool {
        let domain = self.domains().nth(place.into());
        domain.is_some_and(|domain| !domain.is_qualified_only() && domain.same_name(name, key))
    }
}

impl<'a> Map<'a> {
    #[inline(always)]
    fn find<R: Record<'a>>(
        &self,
        index: Index<'a>,
        hash: u32,
        wanted: impl Fn(&R) -> bool,
    ) -> Result<Option<R>, Error> {
        for offset in index.candidates(hash, format::offset_mask(self.records.len())) {
            let mut at = Bytes::at(self.records, offset?).ok_or(Error::Damaged)?;
            // These would otherwise be fetched only once the head had told their length.
            for line in 1..=R::LINES_AHEAD {
                prefetch(at.0.as_ptr().wrapping_add(line * CACHE_LINE_LEN));
            }
            let record = R::read(&mut at).ok_or(Error::Damaged)?;
            if wanted(&record) {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }

    fn next<R: Record<'a>>(&self, position: &mut Position) -> Option<Result<R, Error>> {
        let mut rest = Bytes::at(self.records, position.0).filter(|rest| !rest.0.is_empty())?;
        let record = R::read(&mut rest);
        // Nothing after a damaged record can be trusted to start where it should.
        let unread = if record.is_some() { rest.0.len() } else { 0 };
        position.0 = self.records.len() - unread;
        Some(record.ok_or(Error::Damaged))
    }
}
