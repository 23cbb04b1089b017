//! The hash tables that lead from a name or an id to a record.

use crate::Error;
use crate::format::{MAX_PROBES, SLOT_LEN, home_slot, tag};
use crate::prefetch::prefetch;

/// Open addressing with linear probing. Slots are small so that the table stays in the cache, and a
/// lookup waits for memory once, for the record.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Index<'a>(&'a [[u8; SLOT_LEN]]);

impl<'a> Index<'a> {
    pub(crate) fn new(section: &'a [u8]) -> Self {
        Self(section.as_chunks().0)
    }

    /// Starts to fetch the slot at which a search for `hash` begins.
    #[inline(always)]
    pub(crate) fn prefetch(self, hash: u32) {
        prefetch(self.0.as_ptr().wrapping_add(home_slot(hash, self.0.len())).cast());
    }

    /// The offset of each record that may be stored under `hash`, in the order in which they were
    /// written. After an error there is nothing more to ask for.
    #[inline(always)]
    pub(crate) fn candidates(self, hash: u32, offset_mask: u32) -> Candidates<'a> {
        let (at, tag) = (home_slot(hash, self.0.len()), tag(hash, offset_mask));
        Candidates { slots: self.0, at, tag, offset_mask, probes_left: MAX_PROBES }
    }
}

pub(crate) struct Candidates<'a> {
    slots: &'a [[u8; SLOT_LEN]],
    at: usize,
    tag: u32,
    offset_mask: u32,
    probes_left: usize,
}

impl Iterator for Candidates<'_> {
    type Item = Result<usize, Error>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        while self.probes_left > 0
            && let Some(&slot) = self.slots.get(self.at)
        {
            let slot = u32::from_le_bytes(slot);
            let offset = (slot & self.offset_mask).checked_sub(1)?;
            self.at = if self.at + 1 == self.slots.len() { 0 } else { self.at + 1 };
            self.probes_left -= 1;
            if slot & !self.offset_mask == self.tag {
                return Some(Ok(offset as usize));
            }
        }
        Some(Err(Error::Damaged))
    }
}
