//! Turns one snapshot into another, byte for byte, at the cost of the records that differ.
//!
//! A patch is a plan and the new bytes, compressed with the old bytes that they replace as their
//! dictionary. Indexes change all over when one record grows, so they are rebuilt and not sent.
//! Applying a patch takes no knowledge of any other section, which lets a newer publisher serve an
//! older follower. `docs/store-format.md` has the bytes.

use std::ops::Range;

use aws_lc_rs::digest::{Context, SHA256};
use whosit_snapshot::format::{self, HEADER_LEN, hash_id, hash_name};
use whosit_snapshot::{Alias, Error, Notes, Snapshot};
use zstd::zstd_safe::{self, CCtx, CParameter, DCtx, DParameter};

use crate::comparison::{Comparison, Piece};
use crate::finding::Map;
use crate::layout::{Layout, kinds};
use crate::parallel::side_by_side;
use crate::write::put_index;

const COPY: u32 = 0;
const DICTIONARY: u32 = 1;
const NEW: u32 = 2;
const INDEX: u32 = 3;

const STEP_LEN: usize = 12;
const HEAD_LEN: usize = 8;
const MAX_WINDOW_LOG: u32 = 31;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PatchError {
    #[error("it was made for another snapshot than the one here")]
    WrongBase,
    #[error("it is damaged, or of a kind that only a newer whosit knows")]
    Unreadable,
}

/// The patch that turns `old` into `new`.
pub fn make(old: &[u8], new: &[u8]) -> Result<Vec<u8>, Error> {
    one_way(&Comparison::new(old, new, || ())?, [0, 1])
}

impl Comparison<'_> {
    /// The patch from the old file to the new, and the one back.
    pub fn patches(&self) -> Result<[Vec<u8>; 2], Error> {
        let (back, there) = side_by_side(|| one_way(self, [1, 0]), || one_way(self, [0, 1]));
        Ok([there?, back?])
    }
}

fn one_way(comparison: &Comparison<'_>, [from, to]: [usize; 2]) -> Result<Vec<u8>, Error> {
    let (old, new) = (&comparison.files[from], &comparison.files[to]);
    let mut plan = Plan { old: old.file, new: new.file, ..Plan::default() };
    let head = |layout: &Layout<'_>| 0..layout.sections.first().map_or(0, |(_, it)| it.start);
    plan.replace(head(old), head(new));
    for (kind, range) in &new.sections {
        plan.replace(0..0, plan.done..range.start.max(plan.done));
        match [Map::User, Map::Group].into_iter().find(|&map| kinds(map).contains(kind)) {
            Some(map) if kinds(map)[0] == *kind => {
                for Piece { ranges, is_same } in comparison.pieces(map) {
                    match is_same {
                        true => plan.push(COPY, ranges[from].start, ranges[from].len()),
                        false => plan.replace(ranges[from].clone(), ranges[to].clone()),
                    }
                }
            }
            Some(_) => plan.push(INDEX, *kind as usize, range.len()),
            None => plan.replace(old.section(*kind), range.clone()),
        }
    }
    plan.replace(0..0, plan.done..new.file.len());
    plan.encode().ok_or(Error::Damaged)
}

/// The snapshot that `patch` makes of `old`, checked against its own digest. It may be `limit`
/// bytes long.
pub fn apply(old: &[u8], patch: &[u8], limit: usize) -> Result<Vec<u8>, PatchError> {
    let (steps, packed) = decode(patch, old.len() + limit).ok_or(PatchError::Unreadable)?;
    let total = |wanted: &[u32]| -> usize {
        steps.iter().filter(|[op, ..]| wanted.contains(op)).map(|&[.., len]| len as usize).sum()
    };
    let len = total(&[COPY, NEW, INDEX]);
    if len > limit || steps.iter().any(|&[op, ..]| op > INDEX) {
        return Err(PatchError::Unreadable);
    }
    let of_old = |at: u32, len: u32| old.get(at as usize..at as usize + len as usize);
    let mut dictionary = Vec::new();
    for &[_, at, len] in steps.iter().filter(|[op, ..]| *op == DICTIONARY) {
        let bytes = of_old(at, len).filter(|_| dictionary.len() + len as usize <= old.len());
        dictionary.extend(bytes.ok_or(PatchError::WrongBase)?);
    }
    let fresh = unpack(packed, &dictionary, total(&[NEW])).ok_or(PatchError::WrongBase)?;

    let (mut file, mut fresh, mut indexes) = (Vec::with_capacity(len), &fresh[..], Vec::new());
    for &[op, at, len] in &steps {
        match op {
            COPY => file.extend(of_old(at, len).ok_or(PatchError::WrongBase)?),
            NEW => file.extend(fresh.split_off(..len as usize).ok_or(PatchError::Unreadable)?),
            INDEX => {
                indexes.push(at);
                file.resize(file.len() + len as usize, 0);
            }
            _ => {}
        }
    }
    finish(&mut file, &indexes).map(|()| file).ok_or(PatchError::WrongBase)
}

#[derive(Default)]
struct Plan<'a> {
    old: &'a [u8],
    new: &'a [u8],
    /// An operation, an offset in the old file or an index's kind, and a length.
    steps: Vec<[u32; 3]>,
    dictionary: Vec<u8>,
    fresh: Vec<u8>,
    /// How much of the new file the steps give.
    done: usize,
}

impl Plan<'_> {
    fn replace(&mut self, old: Range<usize>, new: Range<usize>) {
        let (before, after) = (&self.old[old.clone()], &self.new[new]);
        if before == after {
            self.push(COPY, old.start, old.len());
        } else if !after.is_empty() {
            self.push(DICTIONARY, old.start, old.len());
            self.push(NEW, 0, after.len());
            self.dictionary.extend(before);
            self.fresh.extend(after);
        }
    }

    /// A snapshot is under 4 GiB, so each number fits.
    fn push(&mut self, op: u32, at: usize, len: usize) {
        self.done += if op == DICTIONARY { 0 } else { len };
        let (at, len) = (at as u32, len as u32);
        match self.steps.last_mut() {
            _ if len == 0 => {}
            Some([NEW, _, so_far]) if op == NEW => *so_far += len,
            Some([COPY, start, so_far]) if op == COPY && *start + *so_far == at => *so_far += len,
            _ => self.steps.push([op, at, len]),
        }
    }

    fn encode(&self) -> Option<Vec<u8>> {
        let steps: Vec<_> = self.steps.iter().flatten().flat_map(|it| it.to_le_bytes()).collect();
        let steps = pack(&steps, &[])?;
        let head = [self.steps.len(), steps.len()].map(|it| (it as u32).to_le_bytes());
        Some([head.as_flattened(), &steps, &pack(&self.fresh, &self.dictionary)?].concat())
    }
}

/// The steps, and the new bytes still compressed. A step of a true patch covers several bytes of
/// the two files, whose length is `both`.
fn decode(patch: &[u8], both: usize) -> Option<(Vec<[u32; 3]>, &[u8])> {
    let words = |bytes: &[u8]| -> Vec<_> {
        bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
    };
    let (head, rest) = patch.split_at_checked(HEAD_LEN)?;
    let [count, packed_len] = words(head)[..] else { return None };
    let (steps, fresh) = rest.split_at_checked(packed_len as usize)?;
    let len = Some(count as usize * STEP_LEN).filter(|&len| len <= both)?;
    Some((words(&unpack(steps, &[], len)?).as_chunks().0.to_vec(), fresh))
}

fn pack(bytes: &[u8], dictionary: &[u8]) -> Option<Vec<u8>> {
    let bits = (bytes.len() + dictionary.len()).next_power_of_two().ilog2();
    let mut packer = CCtx::try_create()?;
    packer.set_parameter(CParameter::WindowLog(bits.clamp(10, MAX_WINDOW_LOG))).ok()?;
    // zstd looks at no more of a dictionary than eight times its table.
    packer.set_parameter(CParameter::HashLog(bits.clamp(12, 26) - 2)).ok()?;
    packer.ref_prefix(dictionary).ok()?;
    let mut packed = Vec::with_capacity(zstd_safe::compress_bound(bytes.len()));
    packer.compress2(&mut packed, bytes).ok()?;
    Some(packed)
}

fn unpack(packed: &[u8], dictionary: &[u8], len: usize) -> Option<Vec<u8>> {
    let mut unpacker = DCtx::try_create()?;
    unpacker.set_parameter(DParameter::WindowLogMax(MAX_WINDOW_LOG)).ok()?;
    unpacker.ref_prefix(dictionary).ok()?;
    let mut bytes = Vec::with_capacity(len);
    (unpacker.decompress(&mut bytes, packed).ok()? == len).then_some(bytes)
}

/// Fills in the indexes of these kinds, and checks the whole against its digest. What lies before
/// the first of them is hashed while they are built.
fn finish(file: &mut [u8], wanted: &[u32]) -> Option<()> {
    let layout = Layout::new(file).ok()?;
    let hashed = wanted.iter().map(|&kind| layout.section(kind).start).min().unwrap_or(file.len());
    let (start, mut hash) = (file.get(HEADER_LEN..hashed)?, Context::new(&SHA256));
    let (indexes, ()) = side_by_side(|| indexes(&layout, wanted), || hash.update(start));
    for (range, index) in indexes? {
        file.get_mut(range).filter(|it| it.len() == index.len())?.copy_from_slice(&index);
    }
    hash.update(&file[hashed..]);
    (hash.finish().as_ref() == Snapshot::new(file).ok()?.digest()).then_some(())
}

/// Builds them from the records, as the writer does, and says where each belongs.
fn indexes(layout: &Layout<'_>, wanted: &[u32]) -> Option<Vec<(Range<usize>, Vec<u8>)>> {
    let mut built = Vec::new();
    for map in [Map::User, Map::Group] {
        let [records, indexes @ ..] = kinds(map).map(|kind| (kind, layout.section(kind)));
        let mut keys = [Vec::new(), Vec::new(), Vec::new()];
        let mut places = layout.records(map).map(|record| (record.start - records.1.start) as u32);
        let mut add = |name, id, notes: Notes<'_>| {
            let at = places.next()?;
            keys[0].push((hash_name(name), at));
            keys[1].extend(notes.aliases().filter_map(|alias| match alias {
                Alias::Short(text) | Alias::Address(text) => Some((hash_name(text), at)),
                _ => None,
            }));
            keys[2].push((hash_id(id), at));
            Some(())
        };
        match map {
            Map::User => layout.snapshot.users().try_for_each(|user| {
                user.ok().and_then(|user| add(user.name, user.uid, user.notes))
            })?,
            Map::Group => layout.snapshot.groups().try_for_each(|group| {
                group.ok().and_then(|group| add(group.name, group.gid, group.notes))
            })?,
        }
        for ((kind, range), keys) in indexes.into_iter().zip(keys) {
            if wanted.contains(&kind) {
                let mut index = Vec::new();
                put_index(&mut index, &keys, format::offset_mask(records.1.len())).ok()?;
                built.push((range, index));
            }
        }
    }
    Some(built)
}
