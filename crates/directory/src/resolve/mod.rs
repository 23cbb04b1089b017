//! Applies a site's rules to what its sources found.

mod groups;
mod membership;
mod naming;
mod screen;
mod users;

use std::collections::BTreeMap;

use foldhash::HashMap;
use whosit_snapshot::Snapshot;

use crate::entries::Entries;
use crate::finding::{Finding, Map, some_of};
use crate::limits::{MAX_SOURCES, TooLarge};
use crate::model::{Alias, Directory};
use crate::rules::Rules;
use crate::text::folded;
use naming::{Naming, Taken};
use screen::Screen;

/// Builds one directory from any number of sources. The earlier source wins a name or an id.
pub struct Resolver<'a> {
    directory: Directory,
    findings: Vec<Finding>,
    previous: Option<&'a Snapshot<'a>>,
}

impl<'a> Resolver<'a> {
    /// `previous` decides which of two entries with one name keeps it, and lets the report say
    /// that an entry has gone bad.
    pub fn new(previous: Option<&'a Snapshot<'a>>) -> Self {
        Self { directory: Directory::default(), findings: Vec::new(), previous }
    }

    /// Adds a source. Its `domain` is what follows the `@` in a qualified name, and may be empty.
    pub fn add(&mut self, domain: &str, rules: &Rules, entries: Entries) -> Result<(), TooLarge> {
        let directory = &mut self.directory;
        if directory.domains.len() == MAX_SOURCES {
            return Err(TooLarge::Sources);
        }
        let naming = Naming { domain, place: directory.domains.len() as u8, rules };
        let mut screen = Screen::new(naming, entries.places, entries.findings, self.previous);

        let taken = Taken::new(directory.users.iter().map(|user| &user.name), &directory.domains);
        let mut users = users::admit(entries.users, &taken, &mut screen);
        let taken =
            Taken::new(directory.groups.iter().map(|group| &group.name), &directory.domains);
        let mut groups = groups::admit(entries.groups, &taken, &mut screen);

        let members = membership::Members { names: entries.member_names, dns: entries.member_dns };
        membership::link(&mut users, &mut groups, &members, &screen, &mut directory.member_names)?;

        let mut groups: Vec<_> = groups.into_iter().filter_map(|group| group.served).collect();
        groups::add_private(&mut groups, &users, &taken, &screen);
        directory.groups.append(&mut groups);
        let users = users.into_iter().map(|admitted| admitted.user);
        if directory.users.is_empty() {
            // This reuses the memory of the largest list there is.
            directory.users = users.collect();
        } else {
            directory.users.extend(users);
        }
        directory.domains.push(naming.stored());
        self.findings.extend(screen.finish());
        Ok(())
    }

    pub fn finish(mut self) -> (Directory, Vec<Finding>) {
        let Directory { users, groups, .. } = &mut self.directory;
        drop_shared_aliases(users.iter_mut().map(|user| &mut user.aliases).collect());
        drop_shared_aliases(groups.iter_mut().map(|group| &mut group.aliases).collect());
        self.findings.extend(shared_ids(Map::User, users.iter().map(|u| (u.uid, &*u.name))));
        self.findings.extend(shared_ids(Map::Group, groups.iter().map(|g| (g.gid, &*g.name))));
        // Servers return entries in any order, and the report must not depend on it.
        self.findings.sort();
        self.findings.dedup();
        (self.directory, self.findings)
    }
}

/// An address that two entries have says nothing about who is meant, so it finds neither.
fn drop_shared_aliases(mut lists: Vec<&mut Vec<Alias>>) {
    let mut owners = HashMap::default();
    for (owner, aliases) in lists.iter().enumerate() {
        for alias in aliases.iter() {
            if let Alias::Address(address) = alias {
                let sole = owners.entry(folded(address)).or_insert(Some(owner as u32));
                *sole = sole.filter(|&first| first == owner as u32);
            }
        }
    }
    owners.retain(|_, sole| sole.is_none());
    if !owners.is_empty() {
        for aliases in &mut lists {
            aliases.retain(|alias| {
                !matches!(alias, Alias::Address(address) if owners.contains_key(&folded(address)))
            });
        }
    }
}

fn shared_ids<'a>(map: Map, holders: impl Iterator<Item = (u32, &'a str)>) -> Vec<Finding> {
    let mut first = HashMap::default();
    let mut shared = BTreeMap::<u32, Vec<&str>>::new();
    for (id, name) in holders {
        match *first.entry(id).or_insert(name) {
            same if std::ptr::eq(same, name) => {}
            other => shared.entry(id).or_insert_with(|| vec![other]).push(name),
        }
    }
    let warn = |(id, names): (u32, Vec<&str>)| {
        let (word, all, first) = (map.id_word(), some_of(&names), names[0]);
        Finding::warning(format!(
            "{word} {id} belongs to several {map}s ({all}), who can use each other's files; a \
             lookup by number gives `{first}`"
        ))
    };
    shared.into_iter().map(warn).collect()
}
