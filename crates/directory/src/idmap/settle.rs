//! Finds the slices that SSSD would give in any order. SSSD meets domains as people log in, and a
//! sync meets them all at once, so where the order matters there is nothing to go by.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::table::{NoSlice, Table};
use super::{Block, IdMapping, Slices};
use crate::limits::{MAX_BLOCKS, TooLarge};

/// Why a block has its slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Basis {
    Pinned,
    Learnt,
    DefaultDomain,
    Computed,
}

#[derive(Default)]
pub(crate) struct Settled {
    pub(crate) slices: BTreeMap<Block, (u32, Basis)>,
    /// The cause and the cure, for each block that has no slice.
    pub(crate) failed: HashMap<Block, String>,
}

/// Gives slices to the blocks that are `needed`. `rivals` are those that SSSD may also have met.
pub(crate) fn settle(
    settings: &IdMapping,
    kept: &BTreeMap<Block, (u32, Basis)>,
    needed: &BTreeSet<Block>,
    rivals: impl Iterator<Item = Block>,
) -> Result<Settled, TooLarge> {
    let mut table = Table::new(settings);
    let mut settled = Settled::default();
    let with =
        |slices: &Slices, basis| slices.iter().map(|(&b, &s)| (b, (s, basis))).collect::<Vec<_>>();
    let default = settings.default_domain_sid.map(|sid| (Block::first_of(sid), 0));
    // As in SSSD, whose saved table it is, what was learnt beats the setting for the default domain.
    for (block, (slice, basis)) in with(&settings.slices, Basis::Pinned)
        .into_iter()
        .chain(kept.clone())
        .chain(with(&default.into_iter().collect(), Basis::DefaultDomain))
    {
        if table.pin(block, slice) {
            settled.slices.insert(block, (slice, basis));
        }
    }

    let firsts = needed.iter().map(|block| Block::first_of(block.domain));
    let mut new: BTreeSet<_> = needed.iter().copied().chain(firsts).chain(rivals).collect();
    new.retain(|&block| table.slice(block).is_none());
    if settings.helper_table_size == 0 {
        let higher = new.iter().filter(|block| block.first_rid > 0);
        settled.failed.extend(higher.map(|&block| (block, no_slice(block, NoSlice::NoRange))));
        new.retain(|block| block.first_rid == 0);
    }
    if new.len() > MAX_BLOCKS {
        return Err(TooLarge::Blocks);
    }
    let mut contested = HashMap::default();
    for &block in &new {
        // A domain's first block is always met before its others, so it is no rival to them unless
        // its own slice is in doubt.
        let first = Some(Block::first_of(block.domain)).filter(|it| !contested.contains_key(it));
        for rival in table.in_the_way_of(block).filter(|it| new.contains(it) && Some(*it) != first)
        {
            contested.entry(block).or_insert(rival);
            contested.entry(rival).or_insert(block);
        }
        if let Err(cause) = table.enter(block) {
            settled.failed.insert(block, no_slice(block, cause));
            // In another order it would have had a slice, and been in the way of others.
            table.take_first_free(block);
        }
    }
    for &block in new.intersection(needed) {
        if let Some(rival) = contested.get(&block) {
            settled.failed.insert(block, undecided(block, *rival));
        } else if let Some(slice) =
            table.slice(block).filter(|_| !settled.failed.contains_key(&block))
        {
            settled.slices.insert(block, (slice, Basis::Computed));
        }
    }
    Ok(settled)
}

fn undecided(block: Block, rival: Block) -> String {
    format!(
        "its id depends on whether SSSD met {block} or {rival} first; run `whosit sync \
         --learn-ids` beside that SSSD, or pin `slices` under [source.rules.id_mapping]"
    )
}

fn no_slice(block: Block, cause: NoSlice) -> String {
    let cause = match cause {
        NoSlice::NoRange => "its RID is beyond the first slice, and no further one is allowed",
        NoSlice::Collision => "the slice for its RID has gone to another block",
        NoSlice::OutOfSlices => "every slice of the id range is taken",
    };
    format!(
        "{cause}; if SSSD serves it, run `whosit sync --learn-ids`, or pin {block} in `slices` \
         under [source.rules.id_mapping]"
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn block(domain: u32, number: u32) -> Block {
        format!("S-1-5-21-1-2-{domain}-{}", number * 10).try_into().unwrap()
    }

    fn settled(settings: &IdMapping, blocks: &[Block]) -> Settled {
        let needed = blocks.iter().copied().collect();
        settle(settings, &BTreeMap::new(), &needed, std::iter::empty()).unwrap()
    }

    fn small(autorid: bool) -> IdMapping {
        let (range_min, range_max, range_size) = (1000, 1120, 10);
        IdMapping {
            range_min,
            range_max,
            range_size,
            helper_table_size: 2,
            autorid,
            ..IdMapping::default()
        }
    }

    proptest! {
        #[test]
        fn a_settled_slice_is_the_one_that_sssd_gives_in_any_order(
            met in prop::collection::vec((0..5u32, 0..4u32), 1..7),
            autorid: bool,
        ) {
            let settings = small(autorid);
            let met: Vec<_> = met.into_iter().map(|(domain, number)| block(domain, number)).collect();
            let (settled, mut table) = (settled(&settings, &met), Table::new(&settings));
            for block in met {
                let given = table.enter(block);
                match settled.slices.get(&block) {
                    Some(&(slice, _)) => prop_assert_eq!(given, Ok(slice)),
                    None => prop_assert!(settled.failed.contains_key(&block)),
                }
            }
        }
    }

    #[test]
    fn autorid_is_certain_for_one_domain_and_for_the_one_after_the_pinned() {
        let (first, second) = (block(1, 0), block(2, 0));
        assert_eq!(settled(&small(true), &[first, block(1, 1)]).slices.len(), 2);
        assert!(settled(&small(true), &[first, second]).slices.is_empty());
        let pinned = IdMapping { slices: [(second, 0)].into(), ..small(true) };
        assert_eq!(settled(&pinned, &[first, second]).slices[&first], (1, Basis::Computed));
    }

    #[test]
    fn a_trusted_domain_is_a_rival_though_none_of_its_entries_is_read() {
        let (own, trusted) = (block(1, 0), block(2, 0));
        let settled = settle(&small(true), &BTreeMap::new(), &[own].into(), [trusted].into_iter());
        assert!(settled.unwrap().failed[&own].contains("S-1-5-21-1-2-2 first"));
    }
}
