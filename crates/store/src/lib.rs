//! Generations: in the state folder, and in a store that a fleet follows.
//!
//! ```text
//! current -> generations/7     swapped by rename, so that all files change together
//! generations/7/snapshot       what the NSS module maps
//!               shadow         the password hashes, if any, for the folder's owner alone
//!               manifest.json  its number, digest and times
//!               report.json    what was left out or held back
//!               record.json    who held each id, the approvals, locks, slices and allocated ids
//!               trace.json     what `whosit explain` answers from
//!               proposed       the snapshot that approving every hold would give
//! history/7                    who made it and why, and the way to it and back
//! counter                      tells readers of a swap
//! ```

mod amend;
mod baseline;
mod describe;
mod disk;
mod error;
mod fleet;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod generation;
mod history;
pub mod memory;
mod step;
mod update;
mod verdict;
mod writer;

use std::io;
use std::path::{Path, PathBuf};

pub use amend::Amendment;
pub use baseline::Baseline;
pub use error::Error;
pub use fleet::{
    Endpoint, Follow, Followed, Follower, Offer, Publish, Publisher, is_for_followers,
};
pub use generation::{
    Approval, Generation, Lineage, Lock, Manifest, Record, Report, Role, Rollback,
};
pub use step::LogEntry;
pub use update::{Editor, Outcome, Proposal};
pub use writer::Claim;

/// Where the NSS module looks.
pub const DEFAULT_STATE: &str = "/var/lib/whosit";

/// The one object of a store that changes.
pub const HEAD: &str = "head";

#[derive(Clone, Debug)]
pub struct State {
    dir: PathBuf,
}

impl State {
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into() }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The generation that is being served.
    pub fn current(&self) -> Result<Generation, Error> {
        Generation::open(self.current_dir()?)
    }

    /// The manifest alone, which can be whole where the snapshot is not.
    pub fn manifest(&self) -> Result<Manifest, Error> {
        Manifest::read(&self.current_dir()?)
    }

    /// Reads a small file that [`Claim::remember`] wrote.
    pub fn recall<T: serde::de::DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Error> {
        let path = self.dir.join(name);
        path.exists().then(|| disk::read_json(&path)).transpose().map_err(|error| match error {
            Error::Damaged { path, problem } => Error::DamagedNote { path, problem },
            error => error,
        })
    }

    fn current_dir(&self) -> Result<PathBuf, Error> {
        let number = self.current_number()?.ok_or_else(|| Error::NoSnapshot(self.dir.clone()))?;
        Ok(self.generation_dir(number))
    }

    /// A folder's number is its generation's, unless a new epoch has begun the count again.
    fn current_number(&self) -> Result<Option<u64>, Error> {
        let link = self.dir.join("current");
        match std::fs::read_link(&link) {
            Ok(target) => match target.file_name().and_then(|name| name.to_str()?.parse().ok()) {
                Some(number) => Ok(Some(number)),
                None => Err(Error::damaged(&link, "it does not lead to a generation")),
            },
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Error::io("read", &link, error)),
        }
    }

    fn generations_dir(&self) -> PathBuf {
        self.dir.join("generations")
    }

    fn generation_dir(&self, number: u64) -> PathBuf {
        self.generations_dir().join(number.to_string())
    }
}
