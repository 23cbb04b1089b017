//! Makes automount maps of LDAP entries. An entry belongs to the nearest map above it.

use std::collections::{BTreeMap, HashMap};

use whosit_directory::limits::{MAX_NAME_LEN, TooLarge};
use whosit_directory::{Automount, Entries, MapName, dn};

use super::{Origin, check_room};
use crate::entry::Entry;
use crate::layout::{Layout, Schema};
use crate::mapper::{any, missing};

pub(crate) struct Automounts<'a> {
    pub(crate) map_classes: Vec<&'a str>,
    pub(crate) entry_classes: Vec<&'a str>,
    /// Of each list, the first that an entry has counts.
    map_names: Vec<&'a str>,
    keys: Vec<&'a str>,
    values: Vec<&'a str>,
    master: &'a str,
    /// Both by normalized DN.
    maps: BTreeMap<String, FoundMap>,
    entries: BTreeMap<String, FoundEntry>,
}

struct FoundMap {
    origin: Origin,
    /// The number of its search base.
    rank: usize,
    name: Option<String>,
}

struct FoundEntry {
    origin: Origin,
    key: Option<String>,
    value: Option<String>,
}

impl<'a> Automounts<'a> {
    pub(crate) fn new(layout: &'a Layout) -> Self {
        let set = &layout.maps.automount;
        let pick = |set, nis: &'a str, bis: &'a str, other: &[&'a str]| match layout.schema {
            Schema::Rfc2307 => any(set, &[nis]),
            Schema::Rfc2307bis | Schema::Ipa => any(set, &[bis]),
            // Active Directory comes with the first, and some sites add the second.
            Schema::Ad | Schema::Auto => any(set, &[&[bis, nis], other].concat()),
        };
        Self {
            map_classes: pick(&set.map_class, "nisMap", "automountMap", &[]),
            entry_classes: pick(&set.entry_class, "nisObject", "automount", &[]),
            map_names: pick(&set.map_name, "nisMapName", "automountMapName", &["ou"]),
            keys: pick(&set.key, "cn", "automountKey", &[]),
            values: pick(&set.value, "nisMapEntry", "automountInformation", &[]),
            master: set.master.as_deref().unwrap_or(Automount::MASTER),
            maps: BTreeMap::new(),
            entries: BTreeMap::new(),
        }
    }

    /// All that is read of a map.
    pub(crate) fn map_names(&self) -> &[&'a str] {
        &self.map_names
    }

    /// All that is read of an entry.
    pub(crate) fn fields(&self) -> Vec<&'a str> {
        [&self.keys[..], &self.values].concat()
    }

    pub(crate) fn map_dns(&self) -> Vec<String> {
        self.maps.values().map(|map| map.origin.dn.clone()).collect()
    }

    pub(crate) fn add_map(&mut self, rank: usize, entry: &Entry<'_>) -> Result<(), TooLarge> {
        check_room(MapName::Automount, self.maps.len())?;
        let map = FoundMap { origin: Origin::of(entry), rank, name: first(entry, &self.map_names) };
        self.maps.entry(dn::normalize(&entry.dn)).or_insert(map);
        Ok(())
    }

    pub(crate) fn add_entry(&mut self, entry: &Entry<'_>) -> Result<(), TooLarge> {
        check_room(MapName::Automount, self.entries.len())?;
        let (key, value) = (first(entry, &self.keys), first(entry, &self.values));
        let found = FoundEntry { origin: Origin::of(entry), key, value };
        self.entries.insert(dn::normalize(&entry.dn), found);
        Ok(())
    }

    pub(crate) fn finish(self, file: &str, to: &mut Entries) -> Result<(), TooLarge> {
        let names = self.served_names(file, to)?;
        for (dn, FoundEntry { origin, key, value }) in &self.entries {
            let mut above = dn.match_indices('\0').map(|(at, _)| &dn[at + 1..]);
            let map = above.find(|dn| self.maps.contains_key(*dn)).and_then(|dn| names.get(dn));
            let (Some(&map), place) = (map, origin.place(file)) else { continue };
            let (Some(key), Some(value)) = (key, value) else {
                let lacked = if key.is_none() { &self.keys } else { &self.values };
                let reason = missing(&lacked.join(" or "));
                to.leave_out_of(MapName::Automount, place, key.as_deref(), reason)?;
                continue;
            };
            // LDAP's wildcard is `/`, since `*` is one in its filters.
            let key = if key == "/" && map != Automount::MASTER { "*" } else { key };
            let mut entry = Automount::new(map, key, value);
            if map == Automount::MASTER
                && let Some(name) = referred_dn(&entry.location).and_then(|dn| names.get(&*dn))
            {
                entry.location = (*name).into();
            }
            to.add_automount(place, entry)?;
        }
        Ok(())
    }

    /// The name under which each DN is served. The first base that has a name wins it.
    fn served_names(&self, file: &str, to: &mut Entries) -> Result<HashMap<&str, &str>, TooLarge> {
        let mut maps: Vec<_> = self.maps.iter().collect();
        maps.sort_by_key(|(_, map)| map.rank);
        let (mut names, mut owners) = (HashMap::new(), HashMap::<_, &FoundMap>::new());
        for (dn, map) in maps {
            let place = map.origin.place(file);
            let name = match map.name.as_deref() {
                Some(name) if name == self.master => Automount::MASTER,
                Some(Automount::MASTER) => continue,
                // Each of its entries would hold a copy.
                Some(name) if name.len() > MAX_NAME_LEN => {
                    let reason =
                        format!("its name is longer than {MAX_NAME_LEN} bytes; shorten it");
                    to.leave_out_of(MapName::Automount, place, None, reason)?;
                    continue;
                }
                Some(name) => name,
                None => {
                    let reason = missing(&self.map_names.join(" or "));
                    to.leave_out_of(MapName::Automount, place, None, reason)?;
                    continue;
                }
            };
            match owners.get(name) {
                None => {
                    owners.insert(name, map);
                    names.insert(dn.as_str(), name);
                }
                Some(owner) if owner.rank == map.rank => {
                    let reason = format!("{} has that name too; narrow the base", owner.origin.dn);
                    to.leave_out_of(MapName::Automount, place, Some(name), reason)?;
                }
                Some(_) => {}
            }
        }
        Ok(names)
    }
}

/// Of several values, the one in the RDN.
fn first(entry: &Entry<'_>, attributes: &[&str]) -> Option<String> {
    let own = |at| entry.texts(at).min_by_key(|it| (!dn::is_named(&entry.dn, at, it), *it));
    attributes.iter().find_map(|&attribute| own(attribute)).map(|value| value.trim().into())
}

/// The normalized DN in `ldap://HOST/DN`, `ldap:HOST:DN`, `ldap:DN` or `DN`.
fn referred_dn(location: &str) -> Option<String> {
    let start = location[..location.find('=')?].rfind([':', '/']).map_or(0, |at| at + 1);
    Some(dn::normalize(&location[start..]))
}
