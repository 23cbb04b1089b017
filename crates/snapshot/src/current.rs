//! The snapshot that a state folder serves now.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::vec::Vec;
use std::{fmt, format};

use crate::format::HEADER_LEN;
use crate::{Error, Snapshot};

/// A copy in memory of a state folder's snapshot. It needs the feature `std`.
///
/// It maps nothing and takes no lock, so nothing that happens to the folder can harm it.
///
/// ```
/// use whosit_snapshot::Current;
///
/// // On a host, this is `Current::open(Current::DEFAULT_STATE)`.
/// let mut current = Current::open("examples/state")?;
/// let alice = current.snapshot()?.user_by_name(b"alice")?;
/// assert_eq!(alice.map(|user| user.uid), Some(2001));
///
/// // Later, before the next lookup:
/// let is_new = current.refresh()?;
/// assert!(!is_new);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Current {
    path: PathBuf,
    file: Vec<u8>,
    written: Option<SystemTime>,
}

impl Current {
    /// Where whosit keeps its state unless told otherwise.
    pub const DEFAULT_STATE: &str = "/var/lib/whosit";

    /// Reads the whole snapshot.
    ///
    /// # Errors
    ///
    /// [`io::ErrorKind::NotFound`] before the first sync, [`io::ErrorKind::InvalidData`] if
    /// [`Snapshot::new`] refuses the file, or whatever kept it from being read. Each names the file.
    pub fn open(state: impl AsRef<Path>) -> io::Result<Self> {
        let path = state.as_ref().join("current/snapshot");
        let mut current = Self { path, file: Vec::new(), written: None };
        current.refresh().map(|_| current)
    }

    /// The snapshot as it was last read. This takes constant time, and no system call.
    pub fn snapshot(&self) -> Result<Snapshot<'_>, Error> {
        Snapshot::new(&self.file)
    }

    /// Reads the snapshot again if the file was replaced, and returns whether its content has
    /// changed. Otherwise this reads only the file's header.
    ///
    /// # Errors
    ///
    /// Those of [`open`](Self::open). The last good snapshot then stays in use.
    pub fn refresh(&mut self) -> io::Result<bool> {
        self.reread().map_err(|error| {
            io::Error::new(error.kind(), format!("{}: {error}", self.path.display()))
        })
    }

    fn reread(&mut self) -> io::Result<bool> {
        let invalid = |error| io::Error::new(io::ErrorKind::InvalidData, error);
        // Opening a FIFO would never return.
        if !fs::metadata(&self.path)?.is_file() {
            return Err(invalid(Error::NotASnapshot));
        }
        let (mut source, mut file) = (File::open(&self.path)?, Vec::new());
        // The header holds the digest of all the rest, but a damaged file and its repair share it.
        let written = source.metadata()?.modified().ok();
        source.by_ref().take(HEADER_LEN as u64).read_to_end(&mut file)?;
        if written == self.written && self.file.get(..HEADER_LEN) == Some(&file) {
            return Ok(false);
        }
        source.read_to_end(&mut file)?;
        Snapshot::new(&file).map_err(invalid)?;
        let is_new = file != self.file;
        (self.file, self.written) = (file, written);
        Ok(is_new)
    }
}

impl fmt::Debug for Current {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Current").field("path", &self.path).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_repair_replaces_a_damaged_copy_with_the_same_header() -> io::Result<()> {
        let whole = fs::read("examples/state/current/snapshot")?;
        let state = std::env::temp_dir().join(format!("whosit-current-{}", std::process::id()));
        fs::create_dir_all(state.join("current"))?;
        let put = |bytes: &[u8], second| {
            let mut file = File::create(state.join("current/snapshot"))?;
            file.write_all(bytes)?;
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(second))
        };
        let mut damaged = whole.clone();
        damaged.iter_mut().rev().take(1).for_each(|byte| *byte ^= 1);
        put(&damaged, 1)?;
        let mut current = Current::open(&state)?;

        put(&whole, 2)?;
        assert!(current.refresh()? && current.file == whole);
        put(&whole, 3)?;
        assert!(!current.refresh()?);
        fs::remove_dir_all(state)
    }
}
