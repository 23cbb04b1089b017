//! Netgroups and automount maps, as they lie in the file.

use crate::bytes::Bytes;
use crate::format::{hash_name, member, offset_mask};
use crate::index::Index;
use crate::{Error, Snapshot};

/// An entry of the netgroup map.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Netgroup<'a> {
    /// The name as `setnetgrent` takes it.
    pub name: &'a [u8],
    members: &'a [u8],
}

/// What a netgroup contains.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NetgroupMember<'a> {
    /// A host, a user and a domain. An empty one matches anything, and `-` matches nothing.
    Triple([&'a [u8]; 3]),
    /// The name of another netgroup. It may be absent, or contain this one in turn.
    Nested(&'a [u8]),
}

/// The members of one netgroup: its triples, and then the netgroups in it.
#[derive(Clone, Copy, Debug)]
pub struct NetgroupMembers<'a>(Bytes<'a>);

/// One line of one of the automounter's maps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Automount<'a> {
    /// `auto.master`, or a name such as `auto.home`.
    pub map: &'a [u8],
    /// In `auto.master`, the mount point.
    pub key: &'a [u8],
    /// With their dash, as in `-rw,soft`. There may be none.
    pub options: &'a [u8],
    /// In `auto.master`, the map that serves the mount point.
    pub location: &'a [u8],
}

impl<'a> Snapshot<'a> {
    /// Finds a netgroup by its exact name.
    pub fn netgroup_by_name(&self, name: &[u8]) -> Result<Option<Netgroup<'a>>, Error> {
        self.netgroups.find(name, Netgroup::read, |group| group.name == name)
    }

    /// All netgroups, by name.
    pub fn netgroups(&self) -> impl Iterator<Item = Result<Netgroup<'a>, Error>> + use<'a> {
        each(self.netgroups.records, Netgroup::read)
    }

    /// All automount entries, by map and then by key. A map's wildcard comes last.
    pub fn automounts(&self) -> impl Iterator<Item = Result<Automount<'a>, Error>> + use<'a> {
        each(self.automounts, |mut record| {
            let (map, key) = (record.field()?, record.field()?);
            Some(Automount { map, key, options: record.field()?, location: record.field()? })
        })
    }
}

impl<'a> Netgroup<'a> {
    /// Its own members. Those of a nested netgroup take another lookup.
    pub fn members(&self) -> NetgroupMembers<'a> {
        NetgroupMembers::new(self.members)
    }

    fn read(mut record: Bytes<'a>) -> Option<Self> {
        Some(Self { name: record.field()?, members: record.field()? })
    }
}

impl<'a> NetgroupMembers<'a> {
    /// Goes on from a copy of [`packed`](Self::packed).
    #[doc(hidden)]
    pub fn new(packed: &'a [u8]) -> Self {
        Self(Bytes(packed))
    }

    /// The members that are still to come, for the NSS module to keep between calls.
    #[doc(hidden)]
    pub fn packed(&self) -> &'a [u8] {
        self.0.0
    }

    fn read(&mut self, kind: u8) -> Option<NetgroupMember<'a>> {
        let rest = &mut self.0;
        match kind {
            member::TRIPLE => {
                Some(NetgroupMember::Triple([rest.field()?, rest.field()?, rest.field()?]))
            }
            member::NESTED => rest.field().map(NetgroupMember::Nested),
            _ => None,
        }
    }
}

impl<'a> Iterator for NetgroupMembers<'a> {
    type Item = Result<NetgroupMember<'a>, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let kind = self.0.u8()?;
        let member = self.read(kind);
        if member.is_none() {
            self.0 = Bytes::default();
        }
        Some(member.ok_or(Error::Damaged))
    }
}

/// Records that are a field each, and their index by name. A file may lack both.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Table<'a> {
    pub(crate) records: &'a [u8],
    pub(crate) names: Index<'a>,
}

impl<'a> Table<'a> {
    pub(crate) fn find<R>(
        &self,
        name: &[u8],
        read: impl Fn(Bytes<'a>) -> Option<R>,
        wanted: impl Fn(&R) -> bool,
    ) -> Result<Option<R>, Error> {
        if self.records.is_empty() {
            return Ok(None);
        }
        for offset in self.names.candidates(hash_name(name), offset_mask(self.records.len())) {
            let record = Bytes::at(self.records, offset?).and_then(|mut at| at.field());
            let record = record.map(Bytes).and_then(&read).ok_or(Error::Damaged)?;
            if wanted(&record) {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }
}

/// It ends with the first damaged record.
fn each<'a, R>(
    records: &'a [u8],
    read: fn(Bytes<'a>) -> Option<R>,
) -> impl Iterator<Item = Result<R, Error>> + use<'a, R> {
    let mut rest = Bytes(records);
    core::iter::from_fn(move || {
        rest.0.first()?;
        let record = rest.field().map(Bytes).and_then(read);
        if record.is_none() {
            rest = Bytes::default();
        }
        Some(record.ok_or(Error::Damaged))
    })
}
