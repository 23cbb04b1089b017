//! The removals that went through lately. A script that deletes one entry at a time, seen by a
//! whosit that keeps in step, is a mass removal too.

use serde::{Deserialize, Serialize};

use super::hold::Cause;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recent(Vec<Removal>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Removal {
    /// Seconds since 1970.
    pub(super) at: u64,
    pub(super) cause: Cause,
    pub(super) domain: u8,
    pub(super) count: usize,
}

/// Removals that are this close in seconds share an entry, which keeps the list short.
const GRAIN: u64 = 60;

impl Recent {
    /// For each domain, how many went after the time `since`.
    pub(super) fn counts(&self, cause: Cause, since: u64) -> [usize; 256] {
        let mut counts = [0; 256];
        for removal in self.0.iter().filter(|it| it.cause == cause && it.at > since) {
            counts[usize::from(removal.domain)] += removal.count;
        }
        counts
    }

    /// The list changes only along with a removal, as each change of it makes a generation.
    pub(super) fn add(&mut self, removal: Removal, since: u64) {
        let key = |it: &Removal| (it.at / GRAIN, it.cause, it.domain);
        self.0.retain(|it| it.at > since);
        match self.0.iter_mut().find(|it| key(it) == key(&removal)) {
            Some(same) => *same = Removal { count: same.count + removal.count, ..removal },
            None => self.0.push(removal),
        }
    }

    /// Whoever approves the rest of a removal has seen the whole of it.
    pub(super) fn forget(&mut self, cause: Cause) {
        self.0.retain(|it| it.cause != cause);
    }
}
