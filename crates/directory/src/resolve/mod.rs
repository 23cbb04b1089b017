//! Applies a site's rules to what its sources found.

mod access;
mod graph;
mod groups;
mod layers;
mod maps;
mod membership;
mod naming;
mod screen;
mod sids;
mod users;

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use whosit_snapshot::Snapshot;
use whosit_snapshot::format::hash_name;

use crate::allocate::Allocations;
use crate::entries::Entries;
use crate::finding::{Finding, Map};
use crate::idmap::KeptSlices;
use crate::limits::{MAX_SOURCES, TooLarge};
use crate::model::{Alias, Directory, repeats};
use crate::parallel::side_by_side;
use crate::rules::Rules;
use crate::text::folded;
use crate::trace::{self, Trace};
use layers::{Layer, shared_ids};
use membership::Targets;
use naming::{Naming, Taken};
use screen::Screen;

/// Builds one directory from any number of sources. The earlier source wins a name or an id.
pub struct Resolver<'a> {
    directory: Directory,
    findings: Vec<Finding>,
    trace: Trace,
    layers: Vec<Layer>,
    previous: Option<&'a Snapshot<'a>>,
    /// Adding a source with id mapping reads these, and adds to them.
    pub slices: KeptSlices,
    /// It is only handed on. [`Allocations::assign`] comes before any source is added.
    pub allocations: Allocations,
}

pub struct Resolved {
    pub directory: Directory,
    pub findings: Vec<Finding>,
    pub trace: Trace,
    pub slices: KeptSlices,
    pub allocations: Allocations,
}

impl<'a> Resolver<'a> {
    /// `previous` decides which of two entries with one name keeps it, and lets the report say
    /// that an entry has gone bad.
    pub fn new(previous: Option<&'a Snapshot<'a>>) -> Self {
        Self {
            directory: Directory::default(),
            findings: Vec::new(),
            trace: Trace::default(),
            layers: Vec::new(),
            previous,
            slices: KeptSlices::default(),
            allocations: Allocations::default(),
        }
    }

    /// Adds a source. Its `domain` is what follows the `@` in a qualified name, and may be empty.
    pub fn add(
        &mut self,
        domain: &str,
        rules: &Rules,
        mut entries: Entries,
    ) -> Result<(), TooLarge> {
        let directory = &mut self.directory;
        if directory.domains.len() == MAX_SOURCES {
            return Err(TooLarge::Sources);
        }
        let given = entries.flat_name.take().filter(|_| rules.backslash_names);
        let flat_name = rules.flat_name.as_deref().or(given.as_deref());
        let naming = Naming { domain, flat_name, place: directory.domains.len() as u8, rules };
        let mut screen = Screen::new(naming, &mut entries, self.previous);

        sids::drop_repeats(&mut entries);
        sids::join_primary_groups(&mut entries);
        let slices = match &rules.id_mapping {
            Some(settings) => {
                sids::map_ids(&mut entries, settings, (&mut self.slices, &self.trace), &mut screen)?
                    .slices
            }
            None => BTreeMap::new(),
        };

        let taken = Taken::new(directory.users.iter().map(|user| &user.name), &directory.domains);
        let mut users = users::admit(entries.users, &taken, &mut screen);
        maps::admit(entries.maps, &mut users, directory, &mut screen);
        let taken =
            Taken::new(directory.groups.iter().map(|group| &group.name), &directory.domains);
        let mut groups = groups::admit(entries.groups, &taken, &mut screen);

        let (members, listed) = (
            (entries.member_names, entries.member_dns, entries.stand_ins),
            &mut directory.member_names,
        );
        let targets = Targets::new((&users, &groups), members, &screen, listed);
        membership::link(&mut users, &mut groups, &targets, rules)?;
        let graph = graph::trace(&users, &groups, &targets);

        let mut groups: Vec<_> = groups.into_iter().filter_map(|group| group.served).collect();
        groups::add_private(&mut groups, &users, &taken, &screen);
        directory.groups.append(&mut groups);
        let users = users.into_iter().map(|admitted| admitted.user);
        if directory.users.is_empty() {
            // This reuses the memory of the largest list there is.
            directory.users = users.collect();
            directory.users.shrink_to_fit();
        } else {
            directory.users.extend(users);
        }
        directory.domains.push(naming.stored());
        self.layers.push(Layer {
            name: domain.into(),
            members_from: rules.members_from.clone(),
            access: rules.access.clone(),
            password_check: entries.password_check,
        });
        let (findings, hidden) = screen.finish();
        self.findings.extend(findings);
        self.trace.sources.push(trace::Source {
            name: domain.into(),
            id_fields: entries.id_fields,
            id_mapping: rules.id_mapping.clone(),
            slices,
            allocated: entries.allocated,
            override_gid: rules.override_gid,
            private_groups: rules.private_groups,
            token_groups: rules.token_groups,
            nesting: rules.nesting,
            hidden,
            graph,
        });
        Ok(())
    }

    pub fn finish(mut self) -> Resolved {
        self.findings.extend(layers::grant_across(&mut self.directory, &self.layers));
        let Directory { users, groups, .. } = &mut self.directory;
        drop_shared_aliases(users.iter_mut().map(|user| &mut user.aliases).collect());
        drop_shared_aliases(groups.iter_mut().map(|group| &mut group.aliases).collect());
        let uids = users.iter().map(|it| (it.uid, &*it.name, it.domain));
        let gids = groups.iter().map(|it| (it.gid, &*it.name, it.domain));
        self.findings.extend(shared_ids(Map::User, uids, &self.layers));
        self.findings.extend(shared_ids(Map::Group, gids, &self.layers));
        let is_withheld =
            |name: &str| !self.trace.absence(Map::Group, name, &self.findings).is_empty();
        let findings = access::decide(&mut self.directory, &self.layers, &is_withheld);
        self.findings.extend(findings);
        // Servers return entries in any order, and the report must not depend on it.
        self.findings.sort();
        self.findings.dedup();
        let Self { directory, findings, trace, slices, allocations, .. } = self;
        Resolved { directory, findings, trace, slices, allocations }
    }
}

/// An address that two entries have says nothing about who is meant, so it finds neither.
fn drop_shared_aliases(mut lists: Vec<&mut Vec<Alias>>) {
    let addresses = |owners: Range<usize>| {
        let all = owners.flat_map(|owner| lists[owner].iter().map(move |it| (owner, it)));
        all.filter(|(_, it)| matches!(it, Alias::Address(_))).map(|(owner, it)| (owner, it.text()))
    };
    let hash = |owners| Vec::from_iter(addresses(owners).map(|(_, it)| hash_name(it.as_bytes())));
    let (half, all) = (lists.len() / 2, lists.len());
    let (mut hashes, rest) = side_by_side(|| hash(0..half), || hash(half..all));
    hashes.extend(rest);
    let repeated = repeats(hashes.clone());
    if repeated.is_empty() {
        return;
    }
    let mut owners = HashMap::default();
    for ((owner, address), _) in
        addresses(0..all).zip(hashes).filter(|(_, it)| repeated.contains(it))
    {
        let sole = owners.entry(folded(address)).or_insert(Some(owner));
        *sole = sole.filter(|&first| first == owner);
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
