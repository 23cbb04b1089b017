//! What a source found for the further maps, and how the reads of several sources become one.

use std::collections::BTreeMap;
use std::mem::take;

use compact_str::CompactString;

use super::{Automount, MapName, MapSet, Netgroup, Shadow};
use crate::entries::Entries;
use crate::finding::{Finding, Map};
use crate::limits::{MAX_MAP_ENTRIES, TooLarge};
use crate::model::User;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Input {
    /// Each with the name of its user.
    pub(crate) keys: Vec<Placed<(CompactString, Box<str>)>>,
    pub(crate) shadows: Vec<Placed<(CompactString, Shadow)>>,
    pub(crate) netgroups: Vec<Placed<Netgroup>>,
    pub(crate) automounts: Vec<Placed<Automount>>,
    pub(crate) faults: Vec<Placed<Fault>>,
    seen: BTreeMap<MapName, usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Placed<T> {
    pub(crate) entry: T,
    pub(crate) place: Place,
}

/// A file and a line, or a DN and 0.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place(pub(crate) CompactString, pub(crate) u32);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fault {
    pub(crate) map: MapName,
    pub(crate) name: Option<String>,
    pub(crate) reason: String,
}

impl<T> Placed<T> {
    pub(crate) fn new((source, line): (&str, u32), entry: T) -> Self {
        Self { entry, place: Place(source.into(), line) }
    }
}

/// Each `place` is a file or URL and a line, or a DN or key and 0.
impl Entries {
    /// Adds a line of `authorized_keys` for the user whom this source calls `user`.
    pub fn add_key(&mut self, place: (&str, u32), user: &str, key: &str) -> Result<(), TooLarge> {
        self.maps.count(MapName::Sshkey)?;
        self.maps.keys.push(Placed::new(place, (user.into(), key.into())));
        Ok(())
    }

    pub fn add_shadow(
        &mut self,
        place: (&str, u32),
        user: &str,
        shadow: Shadow,
    ) -> Result<(), TooLarge> {
        self.maps.count(MapName::Shadow)?;
        self.maps.shadows.push(Placed::new(place, (user.into(), shadow)));
        Ok(())
    }

    pub fn add_netgroup(&mut self, place: (&str, u32), group: Netgroup) -> Result<(), TooLarge> {
        self.maps.count(MapName::Netgroup)?;
        self.maps.netgroups.push(Placed::new(place, group));
        Ok(())
    }

    pub fn add_automount(&mut self, place: (&str, u32), entry: Automount) -> Result<(), TooLarge> {
        self.maps.count(MapName::Automount)?;
        self.maps.automounts.push(Placed::new(place, entry));
        Ok(())
    }

    /// Notes an entry of a further map that the source could make no sense of. Anybody can read
    /// the report, so neither `name` nor `reason` may quote what could be a hash.
    pub fn leave_out_of(
        &mut self,
        map: MapName,
        place: (&str, u32),
        name: Option<&str>,
        reason: String,
    ) -> Result<(), TooLarge> {
        self.maps.count(map)?;
        let fault = Fault { map, name: name.map(str::to_owned), reason };
        self.maps.faults.push(Placed::new(place, fault));
        Ok(())
    }

    /// Replaces each of `maps` with what `other` read for it, and drops the rest of `other`.
    ///
    /// Keys and shadow entries that come without their users are matched by name. Take passwd
    /// first: what was attached to the users whom it replaces goes with them.
    pub fn absorb(&mut self, mut other: Self, maps: MapSet) {
        let [has_users, has_groups, has_shadow, has_keys, has_netgroups, has_automounts] =
            MapName::ALL.map(|map| maps.contains(map));
        for entry in &mut self.users {
            strip(&mut entry.user, has_keys, has_shadow);
        }
        for entry in &mut other.users {
            strip(&mut entry.user, !has_keys, !has_shadow);
        }
        if has_users || has_groups {
            self.are_the_hosts = other.are_the_hosts && (has_users || self.are_the_hosts);
        }
        if has_users {
            (self.users, self.users_seen) = (take(&mut other.users), other.users_seen);
            self.places.user_file = take(&mut other.places.user_file);
            self.id_fields = take(&mut other.id_fields);
            self.password_check = take(&mut other.password_check);
            self.flat_name = other.flat_name.take();
            self.trusted_domains = take(&mut other.trusted_domains);
            self.hidden = take(&mut other.hidden);
        } else if has_keys || has_shadow {
            other.detach_logins();
        }
        if has_groups {
            (self.groups, self.groups_seen) = (other.groups, other.groups_seen);
            (self.member_names, self.member_dns) = (other.member_names, other.member_dns);
            (self.stand_ins, self.members_seen) = (other.stand_ins, other.members_seen);
            self.places.group_file = other.places.group_file;
        }
        let is_taken = |finding: &Finding| match finding {
            Finding::LeftOut(it) => Some(if it.map == Map::User { has_users } else { has_groups }),
            Finding::Warning { .. } => None,
        };
        self.findings.retain(|it| is_taken(it) != Some(true));
        self.findings.extend(other.findings.into_iter().filter(|it| is_taken(it) != Some(false)));

        let (ours, theirs) = (&mut self.maps, other.maps);
        if has_keys {
            ours.keys = theirs.keys;
        }
        if has_shadow {
            ours.shadows = theirs.shadows;
        }
        if has_netgroups {
            ours.netgroups = theirs.netgroups;
        }
        if has_automounts {
            ours.automounts = theirs.automounts;
        }
        ours.faults.retain(|it| !maps.contains(it.entry.map));
        ours.faults.extend(theirs.faults.into_iter().filter(|it| maps.contains(it.entry.map)));
        ours.seen.retain(|&map, _| !maps.contains(map));
        ours.seen.extend(theirs.seen.into_iter().filter(|&(map, _)| maps.contains(map)));
    }

    /// Files each user's keys and shadow entry under the name. A name that two entries have says
    /// nothing about who is meant, so it gets neither's.
    fn detach_logins(&mut self) {
        self.users.sort_by(|a, b| a.user.name.cmp(&b.user.name));
        for namesakes in self.users.chunk_by_mut(|a, b| a.user.name == b.user.name) {
            let is_alone = namesakes.len() == 1;
            for entry in namesakes {
                let Some(login) = entry.user.login.take() else { continue };
                let place = self.places.of(Map::User, &entry.user.origin.dn, entry.line);
                let (place, name, maps) = ((&*place, 0), &entry.user.name, &mut self.maps);
                maps.faults.extend(login.shadow_fault.map(|reason| {
                    let (name, reason) = (Some(name.to_string()), reason.into());
                    Placed::new(place, Fault { map: MapName::Shadow, name, reason })
                }));
                let shadows = usize::from(login.shadow.is_some());
                for (map, count) in
                    [(MapName::Sshkey, login.keys.len()), (MapName::Shadow, shadows)]
                {
                    *maps.seen.entry(map).or_default() += count;
                    if count > 0 && !is_alone {
                        let reason = "another entry has the same name; rename one of them".into();
                        let fault = Fault { map, name: Some(name.to_string()), reason };
                        maps.faults.push(Placed::new(place, fault));
                    }
                }
                if is_alone {
                    let keys = login.keys.into_iter();
                    maps.keys.extend(keys.map(|key| Placed::new(place, (name.clone(), key))));
                    maps.shadows
                        .extend(login.shadow.map(|it| Placed::new(place, (name.clone(), it))));
                }
            }
        }
    }
}

impl Input {
    fn count(&mut self, map: MapName) -> Result<(), TooLarge> {
        let seen = self.seen.entry(map).or_default();
        *seen += 1;
        if *seen > MAX_MAP_ENTRIES { Err(TooLarge::Map(map)) } else { Ok(()) }
    }
}

fn strip(user: &mut User, keys: bool, shadow: bool) {
    let Some(login) = &mut user.login else { return };
    if keys {
        login.keys = Vec::new();
    }
    if shadow {
        (login.shadow, login.shadow_fault) = (None, None);
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self(source, 0) => f.write_str(source),
            Self(source, line) => write!(f, "{source}:{line}"),
        }
    }
}
