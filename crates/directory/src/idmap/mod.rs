//! Ids from SIDs, by SSSD's method.
//!
//! The range of ids is cut into slices. A domain's RIDs are cut into blocks of the same size, and
//! each block is given a slice. An id is its slice's start plus the RID's place in its block.

mod kept;
mod settle;
mod table;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::sid::{DomainSid, Sid};
pub use kept::{KeptSlices, LearnError};
pub(crate) use settle::{Basis, Settled, settle};

/// The `[source.rules.id_mapping]` table of whosit.toml.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct IdMapping {
    pub range_min: u32,
    pub range_max: u32,
    pub range_size: u32,
    pub helper_table_size: u32,
    /// Slices are handed out from 0 up, and not by a hash.
    pub autorid: bool,
    /// Has slice 0.
    pub default_domain_sid: Option<DomainSid>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub slices: Slices,
}

pub(crate) type Slices = BTreeMap<Block, u32>;

/// A domain's RIDs from `first_rid` on. It is written as the domain's SID and, unless that is 0,
/// `-FIRST_RID`, which is also the text that is hashed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Block {
    first_rid: u32,
    pub(crate) domain: DomainSid,
}

impl Default for IdMapping {
    fn default() -> Self {
        Self {
            range_min: 200_000,
            range_max: 2_000_200_000,
            range_size: 200_000,
            helper_table_size: 10,
            autorid: false,
            default_domain_sid: None,
            slices: Slices::new(),
        }
    }
}

impl IdMapping {
    /// Returns the key at fault, and the problem.
    pub fn check(&self) -> Result<(), (&'static str, String)> {
        let count = self.slice_count();
        if count == 0 {
            let key = if self.range_size == Self::default().range_size {
                "range_max"
            } else {
                "range_size"
            };
            let Self { range_min, range_max, range_size, .. } = self;
            let problem = format!(
                "the ids from {range_min} to {range_max} hold no slice of {range_size}; widen the \
                 range, or give a size that fits"
            );
            return Err((key, problem));
        }
        let mut holders = BTreeMap::new();
        for (block, &slice) in &self.slices {
            let problem = if slice >= count {
                format!("{block} has slice {slice}, and the last one is {}", count - 1)
            } else if block.first_rid % self.range_size != 0 {
                format!("{block} must end in a multiple of `range_size`, the block's first RID")
            } else if let Some(other) = holders.insert(slice, block) {
                format!("{other} and {block} both have slice {slice}, and would share their ids")
            } else {
                continue;
            };
            return Err(("slices", problem));
        }
        Ok(())
    }

    fn slice_count(&self) -> u32 {
        self.range_max.saturating_sub(self.range_min).checked_div(self.range_size).unwrap_or(0)
    }

    pub(crate) fn block(&self, sid: Sid) -> Block {
        Block { domain: sid.domain, first_rid: sid.rid - self.offset(sid) }
    }

    fn offset(&self, sid: Sid) -> u32 {
        sid.rid.checked_rem(self.range_size).unwrap_or(0)
    }

    pub(crate) fn id(&self, slice: u32, sid: Sid) -> u32 {
        self.ids(slice).start + self.offset(sid)
    }

    pub(crate) fn ids(&self, slice: u32) -> Range<u32> {
        let start = self.range_min + slice * self.range_size;
        start..start + self.range_size
    }

    /// The slice that `id` is in, and its place there.
    pub(crate) fn locate(&self, id: u32) -> Option<(u32, u32)> {
        let above = id.checked_sub(self.range_min)?;
        let slice = above.checked_div(self.range_size).filter(|&it| it < self.slice_count())?;
        Some((slice, above % self.range_size))
    }
}

impl Block {
    pub(crate) fn first_of(domain: DomainSid) -> Self {
        Self { domain, first_rid: 0 }
    }

    pub(crate) fn sid(self, offset: u32) -> Sid {
        Sid { domain: self.domain, rid: self.first_rid.saturating_add(offset) }
    }
}

impl TryFrom<String> for Block {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match Sid::parse(text.as_bytes()).flatten() {
            Some(Sid { domain, rid }) => Ok(Self { domain, first_rid: rid }),
            None => text.try_into().map(Self::first_of),
        }
    }
}

impl From<Block> for String {
    fn from(block: Block) -> Self {
        block.to_string()
    }
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.first_rid == 0 { self.domain.fmt(f) } else { self.sid(0).fmt(f) }
    }
}
