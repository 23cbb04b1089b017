//! The hash tables that lead from a name or an id to a record.

use crate::Error;
use crate::format::{MAX_PROBES, SLOT_LEN, home_slot};

/// Open addressing with linear probing. A slot holds a key's hash and its record's offset plus 1.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Index<'a>(&'a [[u8; SLOT_LEN]]);

impl<'a> Index<'a> {
    pub(crate) fn new(section: &'a [u8]) -> Self {
        Self(section.as_chunks().0)
    }

    /// Offers `accept` the offset of each record stored under `hash`, in the writer's order of
    /// preference, until it takes one.
    #[inline]
    pub(crate) fn find<T>(
        &self,
        hash: u32,
        mut accept: impl FnMut(usize) -> Result<Option<T>, Error>,
    ) -> Result<Option<T>, Error> {
        let mut at = home_slot(hash, self.0.len());
        for _ in 0..MAX_PROBES {
            let slot = u64::from_le_bytes(*self.0.get(at).ok_or(Error::Damaged)?);
            let Some(offset) = (slot >> 32).checked_sub(1) else {
                return Ok(None);
            };
            if slot as u32 == hash
                && let Some(found) = accept(offset as usize)?
            {
                return Ok(Some(found));
            }
            at = if at + 1 == self.0.len() { 0 } else { at + 1 };
        }
        Err(Error::Damaged)
    }
}
