//! The resolved directory: exactly what a snapshot holds.

use std::collections::HashSet;

use compact_str::CompactString;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default)]
pub struct Directory {
    pub(crate) domains: Vec<Domain>,
    pub(crate) users: Vec<User>,
    pub(crate) groups: Vec<Group>,
    pub(crate) member_names: Names,
}

impl Directory {
    pub fn counts(&self) -> Counts {
        Counts {
            users: self.users.len(),
            groups: self.groups.len(),
            memberships: self.users.iter().map(|user| user.gids.len()).sum(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub users: usize,
    pub groups: usize,
    pub memberships: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Domain {
    pub(crate) names: Vec<String>,
    /// Bits of [`whosit_snapshot::format::domain_flag`].
    pub(crate) flags: u8,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct User {
    pub name: CompactString,
    pub aliases: Vec<Alias>,
    pub uid: u32,
    pub gid: u32,
    pub gecos: CompactString,
    pub home: CompactString,
    pub shell: CompactString,
    pub origin: Origin,
    pub disabled: bool,
    /// Seconds since 1970.
    pub expires: Option<u64>,
    /// The supplementary groups, sorted. They are kept apart from the groups' member lists, which
    /// may be switched off, and lack the groups that are granted without a name.
    pub gids: Vec<u32>,
    pub domain: u8,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Group {
    pub(crate) name: CompactString,
    pub(crate) aliases: Vec<Alias>,
    pub(crate) gid: u32,
    /// Places in [`Directory::member_names`], in any order.
    pub(crate) members: Vec<u32>,
    pub(crate) origin: Origin,
    pub(crate) domain: u8,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Alias {
    /// Obeys the domain's rules for case and qualification.
    Short(CompactString),
    /// Matched whole, in any case.
    Address(CompactString),
}

impl Alias {
    pub(crate) fn text(&self) -> &str {
        match self {
            Self::Short(text) | Self::Address(text) => text,
        }
    }
}

/// Which entry of the source a record was made from. Either part is empty if the source has none.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    pub dn: Box<str>,
    /// Stays the same when the entry is renamed.
    pub id: Box<[u8]>,
}

/// Each distinct string once. A million memberships name the same hundred thousand people.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names(IndexSet<CompactString>);

impl Names {
    pub(crate) fn add(&mut self, name: &str) -> u32 {
        self.find(name).unwrap_or_else(|| self.0.insert_full(name.into()).0 as u32)
    }

    pub(crate) fn find(&self, name: &str) -> Option<u32> {
        self.0.get_index_of(name).map(|place| place as u32)
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }
}

impl std::ops::Index<u32> for Names {
    type Output = str;

    fn index(&self, place: u32) -> &str {
        &self.0[place as usize]
    }
}

/// Sorts, and drops repeats.
pub(crate) fn make_set<T: Ord>(items: &mut Vec<T>) {
    items.sort_unstable();
    items.dedup();
}

pub(crate) fn remove_places<T>(items: &mut Vec<T>, places: &HashSet<usize>) {
    let mut all = 0..;
    items.retain(|_| all.next().is_some_and(|place| !places.contains(&place)));
}
