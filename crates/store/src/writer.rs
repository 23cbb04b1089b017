//! Puts a generation in place, so that a crash at any step leaves the old one or the new one.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt, symlink};
use std::path::Path;

use serde::Serialize;
use whosit_directory::Trace;

use crate::generation::{self as names, Generation, Manifest, Record, Report};
use crate::{Error, State, disk};

/// The older ones stand in when the current one is found damaged.
const GENERATIONS_KEPT: usize = 3;

/// The one process that may change a state folder.
pub struct Writer {
    pub(crate) state: State,
    _lock: File,
}

pub(crate) struct Files<'a> {
    pub(crate) manifest: &'a Manifest,
    pub(crate) snapshot: &'a [u8],
    pub(crate) proposed: Option<&'a [u8]>,
    pub(crate) report: &'a Report,
    pub(crate) record: &'a Record,
    pub(crate) trace: &'a Trace,
}

impl State {
    /// Takes the folder's lock, which the kernel gives up when the process ends in any way.
    pub fn lock(&self) -> Result<Writer, Error> {
        disk::make_dir(&self.generations_dir())?;
        let path = self.dir.join("lock");
        // Whoever can open the file can hold the lock, and so stop every sync.
        let lock = File::options().write(true).create(true).truncate(false).mode(0o600).open(&path);
        let lock = lock.map_err(|error| Error::io("open", &path, error))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::Busy(self.dir.clone()),
            TryLockError::Error(error) => Error::io("lock", &path, error),
        })?;
        let writer = Writer { state: self.clone(), _lock: lock };
        writer.prune()?;
        writer.sweep();
        Ok(writer)
    }
}

impl Writer {
    /// Keeps a small file beside the generations, or with `None` removes it.
    pub fn remember(&self, name: &str, value: Option<&impl Serialize>) -> Result<(), Error> {
        let path = self.state.dir.join(name);
        match value {
            Some(value) => {
                disk::write_json(&path, value).and_then(|()| disk::sync_dir(&self.state.dir))
            }
            None => ignore_missing(fs::remove_file(&path))
                .map_err(|error| Error::io("remove", &path, error)),
        }
    }

    /// The number of the generation that is being served, if the link leads to one.
    pub(crate) fn current_number(&self) -> Result<Option<u64>, Error> {
        match self.state.current_number() {
            Ok(number) => Ok(number.filter(|&it| self.state.generation_dir(it).is_dir())),
            Err(Error::Damaged { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The numbers of the generations on disk, newest first.
    pub(crate) fn numbers(&self) -> Result<Vec<u64>, Error> {
        let dir = self.state.generations_dir();
        let entries = fs::read_dir(&dir).map_err(|error| Error::io("read", &dir, error))?;
        let mut numbers: Vec<u64> =
            entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect();
        numbers.sort_unstable_by(|a, b| b.cmp(a));
        Ok(numbers)
    }

    pub(crate) fn install(&self, files: &Files<'_>) -> Result<(), Error> {
        let number = files.manifest.generation;
        let installed =
            self.write(&self.state.generation_dir(number), files).and_then(|()| self.swap(number));
        // On a full disk this also takes away what was written so far.
        installed.and(self.prune())
    }

    /// Notes a read of the source that changed nothing that is served.
    pub(crate) fn refresh(&self, current: &Generation, files: &Files<'_>) -> Result<(), Error> {
        if let Some(proposed) = files.proposed {
            disk::replace(&current.dir.join(names::PROPOSED), proposed, disk::READ_ONLY)?;
        }
        disk::write_json(&current.dir.join(names::REPORT), files.report)?;
        disk::write_dense_json(&current.dir.join(names::TRACE), files.trace)?;
        disk::write_json(&current.dir.join(names::MANIFEST), files.manifest)?;
        // A writer that was killed in its swap has left readers checking the file on every call.
        let counter = Counter::open(&self.state.dir)?;
        if counter.value % 2 == 1 { counter.set(counter.value.wrapping_add(1)) } else { Ok(()) }
    }

    fn write(&self, dir: &Path, files: &Files<'_>) -> Result<(), Error> {
        disk::create_open_dir(dir).map_err(|error| Error::io("create", dir, error))?;
        disk::replace(&dir.join(names::SNAPSHOT), files.snapshot, disk::READ_ONLY)?;
        if let Some(proposed) = files.proposed {
            disk::replace(&dir.join(names::PROPOSED), proposed, disk::READ_ONLY)?;
        }
        disk::write_json(&dir.join(names::REPORT), files.report)?;
        disk::write_json(&dir.join(names::RECORD), files.record)?;
        disk::write_dense_json(&dir.join(names::TRACE), files.trace)?;
        disk::write_json(&dir.join(names::MANIFEST), files.manifest)?;
        disk::sync_dir(dir)?;
        disk::sync_dir(&self.state.generations_dir())
    }

    /// The counter is odd while the link moves. Readers then trust only the file, so even a writer
    /// that dies between the two steps has its generation seen on the next call.
    fn swap(&self, number: u64) -> Result<(), Error> {
        let link = self.state.dir.join("current");
        let next = disk::temporary(&link);
        let failed = |error| Error::io("write", &link, error);
        ignore_missing(fs::remove_file(&next)).map_err(failed)?;
        symlink(format!("generations/{number}"), &next).map_err(failed)?;
        let counter = Counter::open(&self.state.dir)?;
        let odd = counter.value.wrapping_add(1) | 1;
        counter.set(odd)?;
        fs::rename(&next, &link).map_err(failed)?;
        counter.set(odd.wrapping_add(1))?;
        disk::sync_dir(&self.state.dir)
    }

    /// Removes old generations, and any newer than the current one, which a killed writer left.
    /// Processes that have one mapped keep it until they let go.
    fn prune(&self) -> Result<(), Error> {
        let current = self.current_number()?;
        let (unfinished, finished): (Vec<_>, Vec<_>) =
            self.numbers()?.into_iter().partition(|&number| {
                // With the link lost, finished generations are all that the guard has to go by.
                let has_manifest =
                    || self.state.generation_dir(number).join(names::MANIFEST).exists();
                current.map_or_else(|| !has_manifest(), |current| number > current)
            });
        for &number in unfinished.iter().chain(finished.iter().skip(GENERATIONS_KEPT)) {
            let dir = self.state.generation_dir(number);
            fs::remove_dir_all(&dir).map_err(|error| Error::io("remove", &dir, error))?;
        }
        Ok(())
    }

    /// Removes the temporary files of a killed writer. One that stays does no harm.
    fn sweep(&self) {
        for dir in [self.state.dir.clone(), self.state.dir.join("current")] {
            let paths = fs::read_dir(dir).into_iter().flatten().flatten().map(|file| file.path());
            for path in paths.filter(|path| disk::is_temporary(path)) {
                _ = fs::remove_file(path);
            }
        }
    }
}

/// Readers map this file, so once it is there it is never replaced and never shrinks.
struct Counter {
    file: File,
    path: std::path::PathBuf,
    value: u64,
}

impl Counter {
    fn open(state: &Path) -> Result<Self, Error> {
        let path = state.join("counter");
        let mut bytes = [0; size_of::<u64>()];
        if !fs::metadata(&path).is_ok_and(|file| file.is_file() && file.len() >= bytes.len() as u64)
        {
            disk::replace(&path, &bytes, 0o644)?;
        }
        let failed = |error| Error::io("open", &path, error);
        let file = File::options().read(true).write(true).open(&path).map_err(failed)?;
        file.read_exact_at(&mut bytes, 0).map_err(failed)?;
        Ok(Self { file, path, value: u64::from_le_bytes(bytes) })
    }

    fn set(&self, value: u64) -> Result<(), Error> {
        let written = self.file.write_all_at(&value.to_le_bytes(), 0);
        written.map_err(|error| Error::io("write", &self.path, error))
    }
}

fn ignore_missing(result: io::Result<()>) -> io::Result<()> {
    result
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
