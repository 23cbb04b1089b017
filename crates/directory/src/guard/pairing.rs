//! Tells which entry of one generation is which in the next.

use foldhash::HashMap;

use crate::model::{Group, User};
use whosit_snapshot as stored;

/// A user or a group, as far as it takes to recognise it.
#[derive(Clone, Copy)]
pub(super) struct Identity<'a> {
    pub(super) name: &'a [u8],
    pub(super) id: u32,
    /// Empty if the source has none.
    pub(super) source_id: &'a [u8],
}

pub(super) trait Identified {
    fn identity(&self) -> Identity<'_>;
}

impl Identified for User {
    fn identity(&self) -> Identity<'_> {
        Identity { name: self.name.as_bytes(), id: self.uid, source_id: &self.origin.id }
    }
}

impl Identified for Group {
    fn identity(&self) -> Identity<'_> {
        Identity { name: self.name.as_bytes(), id: self.gid, source_id: &self.origin.id }
    }
}

pub(super) struct OldUser<'a> {
    pub(super) name: &'a [u8],
    pub(super) uid: u32,
    pub(super) gid: u32,
    pub(super) domain: u8,
    pub(super) source_id: &'a [u8],
    pub(super) position: stored::Position,
}

impl Identified for OldUser<'_> {
    fn identity(&self) -> Identity<'_> {
        Identity { name: self.name, id: self.uid, source_id: self.source_id }
    }
}

impl Identified for stored::Group<'_> {
    fn identity(&self) -> Identity<'_> {
        let source_id = self.notes.source_id().unwrap_or_default();
        Identity { name: self.name, id: self.gid, source_id }
    }
}

/// For each entry on either side, its place on the other.
pub(super) struct Pairing {
    new_of_old: Vec<Option<u32>>,
    old_of_new: Vec<Option<u32>>,
    /// The places of the old entries that are gone, in order. One whose name has passed to another
    /// entry, by a rename, is not among them: no hold could keep it.
    pub(super) removed: Vec<usize>,
    /// For the place of a new entry, the old one whose name it takes under another id, although
    /// the source says that it is another entry.
    pub(super) replaces: HashMap<usize, usize>,
}

impl Pairing {
    /// The source's own id follows an entry through a rename. The name stands in for it where there
    /// is none, or where all have changed because the directory was loaded anew from a dump.
    pub(super) fn new(old: &[impl Identified], new: &[impl Identified]) -> Self {
        let mut pairing = Self {
            new_of_old: vec![None; old.len()],
            old_of_new: vec![None; new.len()],
            removed: Vec::new(),
            replaces: HashMap::default(),
        };
        pairing.pair_unchanged(old, new);
        pairing.pair_by(old, new, |it| it.source_id);
        pairing.pair_by(old, new, |it| it.name);
        pairing.part_strangers(old, new);

        let single = (0..old.len()).filter(|&place| pairing.new_of(place).is_none());
        let mut gone: HashMap<_, _> =
            single.map(|place| (old[place].identity().name, place)).collect();
        if !gone.is_empty() {
            new.iter().for_each(|entry| _ = gone.remove(entry.identity().name));
        }
        pairing.removed = gone.into_values().collect();
        pairing.removed.sort_unstable();
        pairing
    }

    pub(super) fn new_of(&self, old: usize) -> Option<usize> {
        self.new_of_old[old].map(|place| place as usize)
    }

    pub(super) fn old_of(&self, new: usize) -> Option<usize> {
        self.old_of_new[new].map(|place| place as usize)
    }

    fn pair(&mut self, old: u32, new: u32) {
        self.old_of_new[new as usize] = Some(old);
        self.new_of_old[old as usize] = Some(new);
    }

    /// Both sides are sorted by name within each domain, so one walk pairs nearly everything. What
    /// it misses is left to the slower ways.
    fn pair_unchanged(&mut self, old: &[impl Identified], new: &[impl Identified]) {
        let mut old = (0..).zip(old.iter().map(Identified::identity)).peekable();
        for (place, entry) in (0..).zip(new.iter().map(Identified::identity)) {
            while old.next_if(|(_, it)| it.name < entry.name).is_some() {}
            let is_same = |(_, it): &(u32, Identity<'_>)| {
                (it.name, it.source_id) == (entry.name, entry.source_id)
            };
            if let Some((partner, _)) = old.next_if(is_same) {
                self.pair(partner, place);
            }
        }
    }

    /// A name alone does not outweigh a different source id and a different number.
    fn part_strangers(&mut self, old: &[impl Identified], new: &[impl Identified]) {
        for (place, new) in new.iter().map(Identified::identity).enumerate() {
            let Some(partner) = self.old_of(place) else { continue };
            let old = old[partner].identity();
            let both_known = !old.source_id.is_empty() && !new.source_id.is_empty();
            if old.id != new.id && both_known && old.source_id != new.source_id {
                (self.old_of_new[place], self.new_of_old[partner]) = (None, None);
                self.replaces.insert(place, partner);
            }
        }
    }

    /// Pairs the entries that are still single. An empty key pairs nothing.
    fn pair_by(
        &mut self,
        old: &[impl Identified],
        new: &[impl Identified],
        key: impl for<'a> Fn(Identity<'a>) -> &'a [u8],
    ) {
        let mut single: HashMap<_, _> = (0..)
            .zip(old)
            .filter(|&(place, _)| self.new_of_old[place as usize].is_none())
            .map(|(place, entry)| (key(entry.identity()), place))
            .filter(|(key, _)| !key.is_empty())
            .collect();
        for (place, entry) in (0..).zip(new) {
            if self.old_of_new[place as usize].is_none()
                && let Some(partner) = single.remove(key(entry.identity()))
            {
                self.pair(partner, place);
            }
        }
    }
}
