//! The slices that earlier syncs used or learnt. They stand, whichever domains turn up later.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Basis, Block, IdMapping, Slices};
use crate::entries::Entries;
use crate::finding::{Finding, Map};
use crate::sid::Sid;

/// SSSD may hide some of a block's entries, so this many are tried.
const WITNESSES: usize = 20;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeptSlices(Vec<Table>);

/// A table means nothing under other settings. It stays, in case they are put back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Table {
    source: String,
    settings: IdMapping,
    slices: BTreeMap<Block, (u32, Basis)>,
}

#[derive(Debug, thiserror::Error)]
pub enum LearnError<E> {
    #[error("cannot ask SSSD: {0:#}")]
    Asking(E),
    #[error(
        "SSSD knows none of the names tried, such as `{0}`; start it, and give the source the \
         `name` of SSSD's domain"
    )]
    NoAnswer(String),
    #[error(
        "SSSD gives `{name}` ({sid}) the id {id}, which no free slice of this id range explains; \
         check that SSSD maps ids, and with the same range and size"
    )]
    Unexplained { name: String, sid: Sid, id: u32 },
}

impl KeptSlices {
    /// A source that has been renamed finds its table by the domains that it `needs`.
    pub(crate) fn of(
        &mut self,
        source: &str,
        settings: &IdMapping,
        needs: &BTreeSet<Block>,
    ) -> &mut BTreeMap<Block, (u32, Basis)> {
        let settings = IdMapping {
            slices: Slices::new(),
            helper_table_size: IdMapping::default().helper_table_size,
            ..settings.clone()
        };
        let find = |is_it: &dyn Fn(&Table) -> bool| {
            self.0.iter().position(|it| it.settings == settings && is_it(it))
        };
        let place = find(&|it| it.source == source)
            .or_else(|| find(&|it| it.slices.keys().any(|block| needs.contains(block))));
        let place = place.unwrap_or_else(|| {
            self.0.push(Table { source: source.into(), settings, slices: BTreeMap::new() });
            self.0.len() - 1
        });
        &mut self.0[place].slices
    }

    /// Takes each block's slice from the id that `ask` gives for one of its names.
    pub fn learn<E>(
        &mut self,
        source: &str,
        settings: &IdMapping,
        entries: &Entries,
        mut ask: impl FnMut(Map, &str) -> Result<Option<u32>, E>,
    ) -> Result<Vec<Finding>, LearnError<E>> {
        let (mut learnt, mut findings, mut tried) = (Slices::new(), Vec::new(), None);
        for (block, witnesses) in witnesses(source, settings, entries) {
            for (map, name, sid) in witnesses {
                let Some(id) = ask(map, &name).map_err(LearnError::Asking)? else {
                    tried.get_or_insert(name);
                    continue;
                };
                let slice = settings.locate(id).map(|(slice, _)| slice).filter(|&slice| {
                    settings.id(slice, sid) == id && learnt.values().all(|&other| other != slice)
                });
                learnt.insert(block, slice.ok_or(LearnError::Unexplained { name, sid, id })?);
                break;
            }
            match (learnt.get(&block), settings.slices.get(&block)) {
                (None, _) => findings.push(Finding::warning(format!(
                    "SSSD knows nobody of {block}, so its slice was not learnt"
                ))),
                (Some(slice), Some(pinned)) if slice != pinned => {
                    findings.push(Finding::warning(format!(
                        "SSSD has {block} on slice {slice}, but `slices` pins it to {pinned}; \
                         correct that line, or remove it"
                    )));
                }
                _ => {}
            }
        }
        if let Some(name) = tried.filter(|_| learnt.is_empty()) {
            return Err(LearnError::NoAnswer(name));
        }
        let table = self.of(source, settings, &learnt.keys().copied().collect());
        table.retain(|_, (slice, _)| learnt.values().all(|other| other != slice));
        table.extend(learnt.into_iter().map(|(block, slice)| (block, (slice, Basis::Learnt))));
        Ok(findings)
    }
}

/// Users come first, as looking up a group changes what SSSD grants afterwards.
fn witnesses(
    source: &str,
    settings: &IdMapping,
    entries: &Entries,
) -> BTreeMap<Block, Vec<(Map, String, Sid)>> {
    let users = entries
        .users
        .iter()
        .map(|it| (Map::User, &it.user.name, it.sids.as_ref().map(|it| it.own)));
    let groups = entries.groups.iter().filter(|group| group.has_name());
    let mut witnesses = BTreeMap::<_, Vec<_>>::new();
    for (map, name, sid) in users.chain(groups.map(|it| (Map::Group, &it.name, it.sid))) {
        let Some(sid) = sid else { continue };
        let of_block = witnesses.entry(settings.block(sid)).or_default();
        if of_block.len() < WITNESSES {
            let name =
                if source.is_empty() { name.to_string() } else { format!("{name}@{source}") };
            of_block.push((map, name, sid));
        }
    }
    witnesses
}
