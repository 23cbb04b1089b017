//! The state folder: its generations, and the swap from one to the next.
//!
//! ```text
//! current -> generations/7     swapped by rename, so that all files change together
//! generations/7/snapshot       what the NSS module maps
//!               manifest.json  its number, digest and times
//!               report.json    what was left out or held back
//!               record.json    who held each id, who approved what, and the domains' slices
//!               trace.json     what `whosit explain` answers from
//!               proposed       the snapshot that approving every hold would give
//! counter                      tells readers of a swap
//! ```

mod disk;
mod generation;
mod update;
mod writer;

use std::io;
use std::path::{Path, PathBuf};

pub use generation::{Approval, Generation, Manifest, Record, Report};
pub use update::{Baseline, Outcome, Proposal};
pub use writer::Writer;

/// Where the NSS module looks.
pub const DEFAULT_STATE: &str = "/var/lib/whosit";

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
        let number = self.current_number()?.ok_or_else(|| Error::NoSnapshot(self.dir.clone()))?;
        Generation::open(self.generation_dir(number))
    }

    /// Reads a small file that [`Writer::remember`] wrote.
    pub fn recall<T: serde::de::DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Error> {
        let path = self.dir.join(name);
        path.exists().then(|| disk::read_json(&path)).transpose().map_err(|error| match error {
            Error::Damaged { path, problem } => Error::DamagedNote { path, problem },
            error => error,
        })
    }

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

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no snapshot in {}; run `whosit sync` first", .0.display())]
    NoSnapshot(PathBuf),
    #[error("cannot {action} {}: {cause}{}", path.display(), cure(cause))]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("{}: {problem}; `whosit sync` writes a new generation", path.display())]
    Damaged { path: PathBuf, problem: String },
    #[error("{}: {problem}; remove the file, and whosit starts it afresh", path.display())]
    DamagedNote { path: PathBuf, problem: String },
    #[error("{} was written by a newer whosit (format {format}); upgrade this one", path.display())]
    TooNew { path: PathBuf, format: u32 },
    #[error("another whosit is already writing to {}; wait for it to finish", .0.display())]
    Busy(PathBuf),
    #[error(
        "the source gave no user that can be served; check that it has some and, for LDAP, the \
         search base, the object class and what the bind DN may read"
    )]
    Empty,
    #[error(
        "no change is held under the id `{0}`. If the source has changed since you looked, so has \
         the id: review it again with `whosit status`"
    )]
    NoSuchHold(String),
    #[error("hold {0} takes an id that another hold keeps with its holder; approve them together")]
    Entangled(String),
    #[error(transparent)]
    TooLarge(#[from] whosit_directory::limits::TooLarge),
}

impl Error {
    fn io(action: &'static str, path: &Path, cause: io::Error) -> Self {
        Self::Io { action, path: path.to_owned(), cause }
    }

    fn damaged(path: &Path, problem: impl ToString) -> Self {
        Self::Damaged { path: path.to_owned(), problem: problem.to_string() }
    }
}

fn cure(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "; free some space there",
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
            "; run as the folder's owner, or name another with --state"
        }
        _ => "",
    }
}
