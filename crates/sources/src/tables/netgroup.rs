//! Makes netgroups of LDAP entries.

use std::collections::{BTreeMap, HashMap};

use whosit_directory::limits::{MAX_NAME_LEN, MAX_NETGROUP_NAMES, TooLarge};
use whosit_directory::{Entries, MapName, Netgroup, dn};

use super::{Origin, check_room};
use crate::entry::Entry;
use crate::layout::Layout;
use crate::mapper::{missing, one};

pub(crate) struct Netgroups<'a> {
    pub(crate) class: &'a str,
    name: &'a str,
    triple: &'a str,
    member: &'a str,
    /// By normalized DN.
    found: BTreeMap<String, Found>,
}

struct Found {
    origin: Origin,
    /// The number of its search base.
    rank: usize,
    /// The one in the RDN comes first.
    names: Vec<String>,
    triples: Vec<String>,
    members: Vec<String>,
}

impl<'a> Netgroups<'a> {
    pub(crate) fn new(layout: &'a Layout) -> Self {
        let set = &layout.maps.netgroups;
        Self {
            class: one(&set.class, "nisNetgroup"),
            name: one(&set.name, "cn"),
            triple: one(&set.triple, "nisNetgroupTriple"),
            member: one(&set.member, "memberNisNetgroup"),
            found: BTreeMap::new(),
        }
    }

    pub(crate) fn attributes(&self) -> [&'a str; 3] {
        [self.name, self.triple, self.member]
    }

    pub(crate) fn add(&mut self, rank: usize, entry: &Entry<'_>) -> Result<(), TooLarge> {
        check_room(MapName::Netgroup, self.found.len())?;
        let [mut names, triples, members] = self.attributes().map(|attribute| {
            let mut values: Vec<String> =
                entry.texts(attribute).map(|it| it.trim().into()).collect();
            values.sort_unstable();
            values
        });
        names.sort_by_key(|name| !dn::is_named(&entry.dn, self.name, name));
        let found = Found { origin: Origin::of(entry), rank, names, triples, members };
        self.found.entry(dn::normalize(&entry.dn)).or_insert(found);
        Ok(())
    }

    /// As in SSSD, each name of an entry finds it, and the first base that has a name wins it.
    pub(crate) fn finish(self, file: &str, to: &mut Entries) -> Result<(), TooLarge> {
        let mut ranks = HashMap::new();
        for found in self.found.values() {
            for name in &found.names {
                let rank = ranks.entry(name).or_insert(found.rank);
                *rank = found.rank.min(*rank);
            }
        }
        for found in self.found.values() {
            let place = found.origin.place(file);
            if found.names.is_empty() {
                to.leave_out_of(MapName::Netgroup, place, None, missing(self.name))?;
                continue;
            }
            if found.names.len() > MAX_NETGROUP_NAMES {
                let reason = format!("it has more than {MAX_NETGROUP_NAMES} names; remove some");
                to.leave_out_of(MapName::Netgroup, place, Some(&found.names[0]), reason)?;
                continue;
            }
            let members = self.members(found, to);
            for name in found.names.iter().filter(|name| ranks[name] == found.rank) {
                to.add_netgroup(place, Netgroup { name: name.into(), ..members.clone() })?;
            }
        }
        Ok(())
    }

    fn members(&self, found: &Found, to: &mut Entries) -> Netgroup {
        let mut group = Netgroup::default();
        for text in &found.triples {
            let mut parsed = Netgroup::default();
            if parsed.add_members(text).is_ok() && parsed.nested.is_empty() {
                group.triples.append(&mut parsed.triples);
            } else {
                to.warn(format!(
                    "{}: its {} `{text:.80}` is passed over; write `(host,user,domain)`",
                    found.origin.dn, self.triple
                ));
            }
        }
        // A member is a name, or the DN of a netgroup. One whose name is too long is not served,
        // and short DNs must not multiply that name.
        for member in &found.members {
            let by_dn = || {
                let name = self.found.get(&dn::normalize(member))?.names.first();
                name.filter(|it| it.len() <= MAX_NAME_LEN)
            };
            group
                .nested
                .extend(if member.contains('=') { by_dn() } else { Some(member) }.map(Into::into));
        }
        group
    }
}
