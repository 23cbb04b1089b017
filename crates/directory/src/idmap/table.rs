//! Gives each block a slice as SSSD does, in the order in which the blocks are met.

use foldhash::HashMap;

use super::{Block, IdMapping};

const HASH_SEED: u32 = 0xdead_beef;

pub(super) struct Table<'a> {
    settings: &'a IdMapping,
    /// Each block's slice, and how many blocks there were once it had been entered.
    slices: HashMap<Block, (u32, usize)>,
    holders: HashMap<u32, Block>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NoSlice {
    /// The domain can have no block but its first.
    NoRange,
    /// The slice that was planned for the block has since gone to another.
    Collision,
    OutOfSlices,
}

impl<'a> Table<'a> {
    pub(super) fn new(settings: &'a IdMapping) -> Self {
        Self { settings, slices: HashMap::default(), holders: HashMap::default() }
    }

    /// Returns false if the block or the slice is already spoken for, or the slice does not exist.
    pub(super) fn pin(&mut self, block: Block, slice: u32) -> bool {
        let is_free = slice < self.settings.slice_count()
            && !self.slices.contains_key(&block)
            && !self.holders.contains_key(&slice);
        if is_free {
            self.holders.insert(slice, block);
            self.slices.insert(block, (slice, self.holders.len()));
        }
        is_free
    }

    pub(super) fn slice(&self, block: Block) -> Option<u32> {
        self.slices.get(&block).map(|&(slice, _)| slice)
    }

    pub(super) fn enter(&mut self, block: Block) -> Result<u32, NoSlice> {
        if let Some(slice) = self.slice(block) {
            return Ok(slice);
        }
        let mut moment = self.holders.len();
        if block.first_rid > 0 {
            let first = Block::first_of(block.domain);
            self.enter(first)?;
            let (registered, helpers) = (self.slices[&first].1, self.settings.helper_table_size);
            if helpers == 0 || registered == self.settings.slice_count() as usize {
                return Err(NoSlice::NoRange);
            }
            // The first few blocks are planned when their domain is met, and reserve nothing.
            let is_planned = block.first_rid / self.settings.range_size <= helpers;
            moment = if is_planned { registered } else { self.holders.len() };
        }
        let was_free =
            |slice: &u32| self.holders.get(slice).is_none_or(|it| self.slices[it].1 > moment);
        let slice = self.choices(block).find(was_free).ok_or(NoSlice::OutOfSlices)?;
        if self.pin(block, slice) { Ok(slice) } else { Err(NoSlice::Collision) }
    }

    pub(super) fn take_first_free(&mut self, block: Block) {
        if let Some(slice) = self.choices(block).find(|slice| !self.holders.contains_key(slice)) {
            self.pin(block, slice);
        }
    }

    /// The blocks that hold the slices which `block` would rather have than the first free one.
    pub(super) fn in_the_way_of(&self, block: Block) -> impl Iterator<Item = Block> {
        self.choices(block).map_while(|slice| self.holders.get(&slice).copied())
    }

    fn choices(&self, block: Block) -> impl Iterator<Item = u32> + use<> {
        let count = self.settings.slice_count();
        let hash = match self.settings.autorid {
            true => 0,
            false => murmur3::murmur3_32(&mut block.to_string().as_bytes(), HASH_SEED)
                .expect("reading from memory cannot fail"),
        };
        let first = hash.checked_rem(count).unwrap_or(0);
        (first..count).chain(0..first)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sid::Sid;

    /// What libsss_idmap 2.8.2 answers, each row starting from an empty table.
    const VECTORS: &str = include_str!("vectors.tsv");

    #[test]
    fn every_vector_of_sssds_library_passes() {
        let rows: Vec<Vec<_>> =
            VECTORS.lines().skip(1).map(|it| it.split('\t').collect()).collect();
        assert_eq!(rows.len(), 240);
        for row in rows {
            let [_, min, max, size, helpers, autorid, default, before, sid, expected] = row[..]
            else {
                panic!("{row:?}");
            };
            let settings = IdMapping {
                range_min: min.parse().unwrap(),
                range_max: max.parse().unwrap(),
                range_size: size.parse().unwrap(),
                helper_table_size: helpers.parse().unwrap(),
                autorid: autorid.parse().unwrap(),
                ..IdMapping::default()
            };
            let mut table = Table::new(&settings);
            if default != "-" {
                table.pin(default.to_owned().try_into().unwrap(), 0);
            }
            for earlier in before.split([',', ' ']).filter(|it| *it != "-") {
                answer(&mut table, earlier);
            }
            let expected = if expected == "builtin" { "no-domain" } else { expected };
            assert_eq!(answer(&mut table, sid), expected, "{row:?}");
        }
    }

    fn answer(table: &mut Table<'_>, sid: &str) -> String {
        let Some(sid) = Sid::parse(sid.as_bytes()).unwrap() else { return "no-domain".into() };
        match table.enter(table.settings.block(sid)) {
            Ok(slice) => table.settings.id(slice, sid).to_string(),
            Err(NoSlice::NoRange) => "no-range".into(),
            Err(NoSlice::Collision) => "collision".into(),
            Err(NoSlice::OutOfSlices) => "out-of-slices".into(),
        }
    }
}
