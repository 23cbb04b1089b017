//! The files of one generation.

use std::path::PathBuf;

use jiff::Timestamp;
use memmap2::Mmap;
use serde::{Deserialize, Serialize};
use whosit_directory::guard::{Hold, Retired, Settings};
use whosit_directory::{Counts, Directory, Finding, KeptSlices, Trace};
use whosit_snapshot::Snapshot;

use crate::{Error, disk};

/// The version of the folder's layout and of its JSON files. It rises with the snapshot's too.
pub(crate) const FORMAT: u32 = 1;

pub(crate) const SNAPSHOT: &str = "snapshot";
pub(crate) const MANIFEST: &str = "manifest.json";
pub(crate) const REPORT: &str = "report.json";
pub(crate) const RECORD: &str = "record.json";
pub(crate) const TRACE: &str = "trace.json";
pub(crate) const PROPOSED: &str = "proposed";

/// All that differs between two snapshots of the same records.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    pub generation: u64,
    /// The SHA-256 of the snapshot after its header, in hexadecimal.
    pub digest: String,
    pub bytes: u64,
    #[serde(flatten)]
    pub counts: Counts,
    pub created: Timestamp,
    /// When the source was last read whole, whether or not it had changed.
    pub source_read: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub sources: Vec<String>,
    pub findings: Vec<Finding>,
    pub holds: Vec<Hold>,
    /// Kept so that `approve` needs no config.
    pub guard: Settings,
}

/// What each generation hands on to the next.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub retired: Retired,
    pub approvals: Vec<Approval>,
    pub slices: KeptSlices,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    pub hold: String,
    pub summary: String,
    pub by: String,
    pub at: Timestamp,
}

pub struct Generation {
    pub(crate) dir: PathBuf,
    pub manifest: Manifest,
    file: Mmap,
}

impl Generation {
    pub(crate) fn open(dir: PathBuf) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let path = dir.join(MANIFEST);
        let Versioned { format } = disk::read_json(&path)?;
        if format > FORMAT {
            return Err(Error::TooNew { path, format });
        }
        Ok(Self { manifest: disk::read_json(&path)?, file: disk::map(&dir.join(SNAPSHOT))?, dir })
    }

    /// Opens a generation whose manifest is damaged. Its snapshot carries a digest of its own.
    pub(crate) fn without_manifest(dir: PathBuf, generation: u64) -> Result<Self, Error> {
        let path = dir.join(SNAPSHOT);
        let file = disk::map(&path)?;
        let snapshot =
            whosit_directory::verify(&file).map_err(|error| Error::damaged(&path, error))?;
        let manifest = Manifest {
            format: FORMAT,
            generation,
            digest: hex::encode(snapshot.digest()),
            bytes: file.len() as u64,
            counts: Counts::default(),
            created: Timestamp::UNIX_EPOCH,
            source_read: Timestamp::UNIX_EPOCH,
        };
        Ok(Self { dir, manifest, file })
    }

    /// The snapshot, checked as the NSS module checks it.
    pub fn snapshot(&self) -> Result<Snapshot<'_>, Error> {
        Snapshot::new(&self.file).map_err(|error| self.damaged(error))
    }

    /// Checks every byte of the snapshot against its own digest and the manifest's.
    pub fn verify(&self) -> Result<(), Error> {
        let snapshot = whosit_directory::verify(&self.file).map_err(|error| self.damaged(error))?;
        if hex::encode(snapshot.digest()) != self.manifest.digest {
            return Err(Error::damaged(
                &self.dir.join(SNAPSHOT),
                "not the file that its manifest names",
            ));
        }
        Ok(())
    }

    pub fn report(&self) -> Result<Report, Error> {
        disk::read_json(&self.dir.join(REPORT))
    }

    pub fn record(&self) -> Result<Record, Error> {
        disk::read_json(&self.dir.join(RECORD))
    }

    pub fn trace(&self) -> Result<Trace, Error> {
        disk::read_json(&self.dir.join(TRACE))
    }

    /// Says which file a failed lookup was in.
    pub fn damaged(&self, error: whosit_snapshot::Error) -> Error {
        Error::damaged(&self.dir.join(SNAPSHOT), error)
    }

    /// Takes the snapshot out of this process's resident memory, so that a sync does not hold the
    /// old one and the new one at once.
    pub(crate) fn release_memory(&self) {
        disk::release(&self.file);
    }

    /// What the source said when this generation was made, held changes included.
    pub(crate) fn proposed(&self) -> Result<Directory, Error> {
        let path = self.dir.join(PROPOSED);
        whosit_directory::verify(&disk::map(&path)?)
            .and_then(|snapshot| Directory::from_snapshot(&snapshot))
            .map_err(|error| Error::damaged(&path, error))
    }
}
