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
        let rehash = |&place: &u32| hasher.hash_one(&text.as_bytes()[span(ends, place)]);
        places.insert_unique(hasher.hash_one(name.as_bytes()), place, rehash);
        place
    }

    /// As [`Self::add`] for each, trimmed, and without those that are not UTF-8. Only a name that
    /// is not here yet has to be checked for either.
    ///
    /// One search waits for memory four times in a row, so each step is taken for a batch of names
    /// before the next, and their waits overlap.
    pub(crate) fn add_all<S: AsRef<[u8]>>(&mut self, names: impl Iterator<Item = S>) -> Vec<u32> {
        const BATCH: usize = 64;
        let names: Vec<_> = names.collect();
        let mut places = Vec::with_capacity(names.len());
        let (mut hashes, mut guesses) = ([0; BATCH], [None; BATCH]);
        for batch in names.chunks(BATCH) {
            for (hash, name) in hashes.iter_mut().zip(batch) {
                *hash = self.hasher.hash_one(name.as_ref());
            }
            let guesses = &mut guesses[..batch.len()];
            for (guess, &hash) in guesses.iter_mut().zip(&hashes) {
                *guess = self.places.find(hash, |_| true).copied();
            }
            let mut starts = [0; BATCH];
            for (start, guess) in starts.iter_mut().zip(&*guesses) {
                *start = guess.map_or(0, |place| span(&self.ends, place).start);
            }
            let fetch = |&start: &usize| self.text.as_bytes().get(start).copied().unwrap_or(0);
            std::hint::black_box(starts.iter().map(fetch).fold(0, u8::wrapping_add));
            for (name, guess) in batch.iter().map(S::as_ref).zip(guesses) {
                let found = guess.filter(|&place| self.bytes(place) == name);
                places.extend(found.or_else(|| Some(self.add(str::from_utf8(name).ok()?.trim()))));
            }
        }
        places
    }

    pub(crate) fn reserve(&mut self, more: usize) {
        let Self { text, ends, places, hasher } = self;
        places.reserve(more, |&place| hasher.hash_one(&text.as_bytes()[span(ends, place)]));
    }

    pub(crate) fn find(&self, name: &str) -> Option<u32> {
        let is_it = |&place: &u32| self.bytes(place) == name.as_bytes();
        self.places.find(self.hasher.hash_one(name.as_bytes()), is_it).copied()
    }

    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    fn bytes(&self, place: u32) -> &[u8] {
        &self.text.as_bytes()[span(&self.ends, place)]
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_gets_the_numbers_that_its_names_would_get_one_by_one() {
        let names =
            || (0..5000).map(|number| "n".repeat(number % 3) + &(number % 1700).to_string());
        let names = || names().chain(["".into(), "".into()]).chain(names());
        let (mut single, mut batched) = (Names::default(), Names::default());
        let expected: Vec<_> = names().map(|name| single.add(&name)).collect();
        assert_eq!(batched.add_all(names()), expected);
        assert_eq!(batched, single);
    }

    #[test]
    fn a_batch_is_trimmed_and_loses_what_is_not_text() {
        let mut names = Names::default();
        let values: [&[u8]; _] = [b" ann", b"b\xf6b", b"ann", b"cy\t", b" ann"];
        assert_eq!(names.add_all(values.into_iter()), [0, 0, 1, 0]);
        assert_eq!([&names[0], &names[1]], ["ann", "cy"]);
    }
}
