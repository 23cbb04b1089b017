//! Each distinct string once. A million memberships name the same hundred thousand people.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// The strings lie end to end and the table holds only numbers, so that both stay in the cache.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    text: String,
    ends: Vec<usize>,
    places: HashTable<u32>,
    hasher: RandomState,
}

impl Names {
    pub(crate) fn add(&mut self, name: &str) -> u32 {
        if let Some(place) = self.find(name) {
            return place;
        }
        let Self { text, ends, places, hasher } = self;
        let place = ends.len() as u32;
        text.push_str(name);
        ends.push(text.len());
        let rehash = |&place: &u32| hasher.hash_one(&text[span(ends, place)]);
        places.insert_unique(hasher.hash_one(name), place, rehash);
        place
    }

    pub(crate) fn reserve(&mut self, more: usize) {
        let Self { text, ends, places, hasher } = self;
        places.reserve(more, |&place| hasher.hash_one(&text[span(ends, place)]));
    }

    pub(crate) fn find(&self, name: &str) -> Option<u32> {
        let is_it =
            |&place: &u32| &self.text.as_bytes()[span(&self.ends, place)] == name.as_bytes();
        self.places.find(self.hasher.hash_one(name), is_it).copied()
    }

    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }
}

impl PartialEq for Names {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text && self.ends == other.ends
    }
}

impl std::ops::Index<u32> for Names {
    type Output = str;

    fn index(&self, place: u32) -> &str {
        &self.text[span(&self.ends, place)]
    }
}

fn span(ends: &[usize], place: u32) -> std::ops::Range<usize> {
    let place = place as usize;
    place.checked_sub(1).map_or(0, |before| ends[before])..ends[place]
}
