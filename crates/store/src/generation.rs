//! The files of one generation.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use memmap2::Mmap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use whosit_directory::guard::{Hold, Recent, Retired, Settings};
use whosit_directory::{Allocations, Counts, Directory, Finding, KeptSlices, Person, Trace};
use whosit_snapshot::{Shadows, Snapshot};

use crate::{Error, disk};

/// The version of the folder's layout and of its JSON files. It rises with the snapshot's too.
pub(crate) const FORMAT: u32 = 1;

/// That of a generation, or a store's ledger, with data that a whosit of [`FORMAT`] would drop.
pub(crate) const EXTENDED_FORMAT: u32 = 2;

pub(crate) const SNAPSHOT: &str = "snapshot";
pub(crate) const SHADOW: &str = "shadow";
pub(crate) const MANIFEST: &str = "manifest.json";
pub(crate) const REPORT: &str = "report.json";
pub(crate) const RECORD: &str = "record.json";
pub(crate) const TRACE: &str = "trace.json";
pub(crate) const PROPOSED: &str = "proposed";

/// Read first, since a newer format may not parse as this one.
#[derive(Deserialize)]
pub(crate) struct Versioned {
    pub(crate) format: u32,
}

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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub store: Option<Lineage>,
}

/// The store that a generation was published in, or fetched from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lineage {
    pub role: Role,
    pub url: String,
    pub id: String,
    pub epoch: u64,
    pub revision: u64,
    /// How many changes the publisher holds.
    pub holds: usize,
    /// The generation that the publisher serves again, while a rollback is in force.
    pub rolled_back_to: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Publisher,
    Follower,
}

impl Manifest {
    pub(crate) fn read(dir: &Path) -> Result<Self, Error> {
        let path = dir.join(MANIFEST);
        let Versioned { format } = disk::read_json(&path)?;
        if format > EXTENDED_FORMAT {
            return Err(Error::TooNew { path, format });
        }
        disk::read_json(&path)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub sources: Vec<String>,
    pub findings: Vec<Finding>,
    pub holds: Vec<Hold>,
    /// Kept so that `approve` needs no config.
    pub guard: Settings,
}

/// What each generation hands on to the next. A field that is added needs a default, or an upgrade
/// takes the record for damaged and forgets who held each id.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub retired: Retired,
    #[serde(default)]
    pub recent: Recent,
    pub approvals: Vec<Approval>,
    pub slices: KeptSlices,
    #[serde(default, skip_serializing_if = "Allocations::is_empty")]
    pub allocations: Allocations,
    #[serde(default)]
    pub locks: Vec<Lock>,
    pub rollback: Option<Rollback>,
}

impl Record {
    /// The oldest format whose writers hand all of it on.
    pub(crate) fn format(&self) -> u32 {
        if self.allocations.is_empty() { FORMAT } else { EXTENDED_FORMAT }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lock {
    #[serde(flatten)]
    pub user: Person,
    pub reason: String,
    pub by: String,
    pub at: Timestamp,
}

/// While it is in force, only lock-outs get through from the source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rollback {
    /// The one that is served again.
    pub generation: u64,
    pub by: String,
    pub at: Timestamp,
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
        Ok(Self { manifest: Manifest::read(&dir)?, file: disk::map(&dir.join(SNAPSHOT))?, dir })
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
            store: None,
        };
        Ok(Self { dir, manifest, file })
    }

    /// The snapshot, checked as the NSS module checks it.
    pub fn snapshot(&self) -> Result<Snapshot<'_>, Error> {
        Snapshot::new(&self.file).map_err(|error| self.damaged(error))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.file
    }

    /// The file of password hashes, if this machine has one, checked against its digest.
    pub fn shadow_file(&self) -> Result<Option<Vec<u8>>, Error> {
        let path = self.dir.join(SHADOW);
        if !path.exists() {
            return Ok(None);
        }
        let file = disk::map(&path)?;
        whosit_directory::verify(&file).map_err(|error| Error::damaged(&path, error))?;
        Ok(Some(file.to_vec()))
    }

    /// For a writer, to whom a damaged file is one to replace.
    pub(crate) fn whole_shadow_file(&self) -> Result<Option<Vec<u8>>, Error> {
        match self.shadow_file() {
            Err(Error::Damaged { .. }) => Ok(None),
            other => other,
        }
    }

    /// A follower has the snapshot alone. Its report and its record are empty, and it has no trace.
    pub fn is_followed(&self) -> bool {
        self.manifest.store.as_ref().is_some_and(|store| store.role == Role::Follower)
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
        self.read_own(REPORT)
    }

    pub fn record(&self) -> Result<Record, Error> {
        self.read_own(RECORD)
    }

    pub fn trace(&self) -> Result<Trace, Error> {
        match &self.manifest.store {
            Some(store) if self.is_followed() => Err(Error::Follows(store.url.clone())),
            _ => disk::read_json(&self.dir.join(TRACE)),
        }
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
    pub(crate) fn proposed(&self, shadows: &Shadows<'_>) -> Result<Directory, Error> {
        Snapshot::new(&self.proposed_file()?)
            .and_then(|snapshot| Directory::with_passwords(&snapshot, shadows))
            .map_err(|error| Error::damaged(&self.dir.join(PROPOSED), error))
    }

    pub(crate) fn proposed_file(&self) -> Result<Mmap, Error> {
        let path = self.dir.join(PROPOSED);
        let file = disk::map(&path)?;
        whosit_directory::verify(&file).map_err(|error| Error::damaged(&path, error))?;
        Ok(file)
    }

    fn read_own<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T, Error> {
        if self.is_followed() { Ok(T::default()) } else { disk::read_json(&self.dir.join(name)) }
    }
}
