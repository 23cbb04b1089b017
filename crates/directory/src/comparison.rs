//! One walk through two snapshots, from which their differences and both patches are made.

use std::ops::Range;

use whosit_snapshot::Error;
use whosit_snapshot::format::section;

use crate::finding::Map;
use crate::layout::Layout;
use crate::parallel::side_by_side;

/// How much of the old file is read between two calls of `release`.
const STRIDE: usize = 1 << 20;

pub struct Comparison<'a> {
    /// The old file and the new.
    pub(crate) files: [Layout<'a>; 2],
    users: Vec<Piece>,
    groups: Vec<Piece>,
}

/// A stretch of each file. It is empty in one that lacks the record.
pub(crate) struct Piece {
    pub(crate) ranges: [Range<usize>; 2],
    /// It is a run of records that say the same in both. Any other piece is one record.
    pub(crate) is_same: bool,
}

impl<'a> Comparison<'a> {
    /// `release` is called now and then, so that a mapped file need never be resident as a whole.
    pub fn new(old: &'a [u8], new: &'a [u8], release: impl Fn() + Sync) -> Result<Self, Error> {
        let files = [Layout::new(old)?, Layout::new(new)?];
        let walk = |map| pieces(&files, map, &release);
        let (groups, users) = side_by_side(|| walk(Map::Group), || walk(Map::User));
        Ok(Self { files, users, groups })
    }

    pub(crate) fn pieces(&self, map: Map) -> &[Piece] {
        match map {
            Map::User => &self.users,
            Map::Group => &self.groups,
        }
    }
}

fn pieces([old, new]: &[Layout<'_>; 2], map: Map, release: impl Fn()) -> Vec<Piece> {
    // With other patterns, the same bytes can mean another DN.
    let [before, after] = [old, new].map(|it| &it.file[it.section(section::DN_PATTERNS)]);
    let same_patterns = before == after;
    let mut pieces = Vec::new();
    for (before, after) in old.pairs(new, map) {
        let [before, after] = [before, after].map(Option::unwrap_or_default);
        let is_same = same_patterns && old.file[before.clone()] == new.file[after.clone()];
        if before.start / STRIDE != before.end / STRIDE {
            release();
        }
        match pieces.last_mut() {
            Some(Piece { ranges, is_same: true }) if is_same => {
                (ranges[0].end, ranges[1].end) = (before.end, after.end);
            }
            _ => pieces.push(Piece { ranges: [before, after], is_same }),
        }
    }
    pieces
}
