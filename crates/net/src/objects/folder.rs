//! Objects as files. Writers take turns under a lock; readers need none.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rustix::fs::OFlags;
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use tokio::net::unix::pipe::Receiver;

use super::{Object, ObjectError, Objects, Settings, Version, Waited};
use crate::{durable, locked, too_large};

const LOCK: &str = ".lock";

/// Every write goes through this one name, so the next clears away what a killed one left.
const TEMPORARY: &str = ".whosit-new";

pub(super) struct Folder {
    root: PathBuf,
    interval: Duration,
    timeout: Duration,
    /// Closing an inotify descriptor takes milliseconds, which would delay every change.
    idle_watchers: Mutex<Vec<OwnedFd>>,
}

impl Folder {
    pub(super) fn new(root: PathBuf, settings: &Settings) -> Self {
        let (interval, timeout) = (settings.interval(), settings.patience());
        Self { root, interval, timeout, idle_watchers: Mutex::default() }
    }

    fn lock(&self) -> Result<File, ObjectError> {
        durable::make_dir(&self.root).map_err(|error| failed("create", &self.root, error))?;
        let path = self.root.join(LOCK);
        let lock = durable::lock(&path, self.timeout).map_err(|it| failed("lock", &path, it))?;
        lock.ok_or_else(|| {
            let problem = format!(
                "another publisher has held this lock for {} s; end it if it is stuck",
                self.timeout.as_secs()
            );
            ObjectError::new(path.display(), problem)
        })
    }

    fn write(&self, _lock: &File, name: &str, bytes: &[u8]) -> Result<(), ObjectError> {
        let path = self.root.join(name);
        let folder = path.parent().unwrap_or(&self.root);
        durable::make_dir(folder)
            .and_then(|()| durable::replace(&path, &self.root.join(TEMPORARY), bytes, 0o444))
            .and_then(|()| durable::sync_dir(folder))
            .map_err(|error| failed("write", &path, error))
    }
}

impl Objects for Folder {
    fn get(&self, name: &str, limit: u64) -> Result<Option<Object>, ObjectError> {
        let path = self.root.join(name);
        match read(&path, limit) {
            Ok(bytes) => Ok(Some(Object { version: Version::of(&bytes), bytes })),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(failed("read", &path, error)),
        }
    }

    /// inotify knows nothing of another machine's writes, and may be used up, so it also polls.
    fn wait(
        &self,
        name: &str,
        known: Option<&Version>,
        patience: Duration,
        limit: u64,
    ) -> Result<Waited, ObjectError> {
        let (started, path) = (Instant::now(), self.root.join(name));
        let watcher = locked(&self.idle_watchers).pop();
        let watcher =
            watcher.or_else(|| inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok());
        let events = WatchFlags::MOVED_TO | WatchFlags::CLOSE_WRITE | WatchFlags::DELETE;
        let outcome = loop {
            // Anew each time, as the folder may have been made or replaced since.
            let watching = watcher.as_ref().filter(|watcher| {
                inotify::add_watch(watcher, path.parent().unwrap_or(&self.root), events).is_ok()
            });
            let left = patience.saturating_sub(started.elapsed());
            match self.get(name, limit).map(|found| Waited::between(known, found)) {
                Ok(Waited::Unchanged) if !left.is_zero() => {}
                outcome => break outcome,
            }
            let pause = left.min(self.interval);
            if watching.is_none_or(|watcher| await_event(watcher, pause).is_err()) {
                std::thread::sleep(pause);
            }
        };
        locked(&self.idle_watchers).extend(watcher);
        outcome
    }

    fn put(&self, name: &str, bytes: &[u8]) -> Result<(), ObjectError> {
        self.write(&self.lock()?, name, bytes)
    }

    fn replace(
        &self,
        name: &str,
        expected: Option<&Version>,
        bytes: &[u8],
    ) -> Result<Option<Version>, ObjectError> {
        let lock = self.lock()?;
        if self.get(name, u32::MAX.into())?.as_ref().map(|it| &it.version) != expected {
            return Ok(None);
        }
        self.write(&lock, name, bytes)?;
        Ok(Some(Version::of(bytes)))
    }

    fn list(&self, folder: &str) -> Result<Vec<String>, ObjectError> {
        let path = self.root.join(folder);
        let entries = match fs::read_dir(&path).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            entries => entries.map_err(|error| failed("list", &path, error))?,
        };
        let files = entries.iter().filter(|it| it.file_type().is_ok_and(|kind| !kind.is_dir()));
        let names = files.filter_map(|file| file.file_name().into_string().ok());
        Ok(names.map(|name| format!("{folder}/{name}")).collect())
    }

    fn delete(&self, name: &str) -> Result<(), ObjectError> {
        let path = self.root.join(name);
        match fs::remove_file(&path) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(failed("remove", &path, error))
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Folder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.root.display().fmt(f)
    }
}

fn read(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    // Opening a FIFO would otherwise wait for a writer.
    let file =
        File::options().read(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    if metadata.len() > limit {
        return Err(io::Error::other(too_large(limit)));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Returns after `patience` at the latest, and leaves no event queued.
fn await_event(watcher: &OwnedFd, patience: Duration) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        // It is not a pipe, but is waited for like one.
        let events = Receiver::from_owned_fd_unchecked(watcher.try_clone()?)?;
        _ = tokio::time::timeout(patience, events.readable()).await;
        while rustix::io::read(watcher, &mut [0; 4096]).is_ok_and(|len| len > 0) {}
        Ok(())
    })
}

fn failed(verb: &str, path: &Path, error: io::Error) -> ObjectError {
    let cure = match error.kind() {
        ErrorKind::PermissionDenied => "; check the folder's owner and mode",
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "; make room in the store",
        ErrorKind::NotADirectory => "; `url` must name a folder",
        ErrorKind::Unsupported => "; the file system must support flock",
        _ => "",
    };
    ObjectError::new(path.display(), format!("cannot {verb} it: {error}{cure}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: Duration = Duration::from_secs(60);

    fn folder(root: &Path, poll_interval: f64) -> Folder {
        Folder::new(root.join("store"), &Settings { poll_interval, ..Settings::default() })
    }

    #[test]
    fn objects_are_put_listed_and_deleted() {
        let dir = tempfile::tempdir().unwrap();
        let store = folder(dir.path(), 1.0);
        assert!(store.get("a/b", 3).unwrap().is_none() && store.list("a").unwrap().is_empty());
        store.put("a/b", b"one").unwrap();
        assert_eq!(store.get("a/b", 3).unwrap().unwrap().bytes, b"one");
        assert!(store.get("a/b", 2).is_err() && store.get("a", 1 << 20).is_err());
        assert_eq!(store.list("a").unwrap(), ["a/b"]);
        store.delete("a/b").and_then(|()| store.delete("a/b")).unwrap();
        assert!(store.list("a").unwrap().is_empty());
    }

    #[test]
    fn rivals_lose_no_update() {
        let dir = tempfile::tempdir().unwrap();
        let store = folder(dir.path(), 1.0);
        store.replace("head", None, b"").unwrap().unwrap();
        assert!(store.replace("head", None, b"late").unwrap().is_none());
        let append = || {
            let Object { bytes, version } = store.get("head", 99).unwrap().unwrap();
            store.replace("head", Some(&version), &[&bytes[..], b"x"].concat()).unwrap()
        };
        std::thread::scope(|threads| {
            for _ in 0..4 {
                threads.spawn(|| std::iter::repeat_with(append).flatten().take(5).count());
            }
        });
        assert_eq!(store.get("head", 99).unwrap().unwrap().bytes.len(), 20);
    }

    #[test]
    fn a_waiter_wakes_without_a_poll() {
        let dir = tempfile::tempdir().unwrap();
        let (store, started) = (folder(dir.path(), 3600.0), Instant::now());
        let first = store.replace("head", None, b"1").unwrap();
        let wait = |patience| store.wait("head", first.as_ref(), patience, 9).unwrap();
        assert!(matches!(wait(Duration::ZERO), Waited::Unchanged));
        std::thread::scope(|threads| {
            threads.spawn(|| {
                while !locked(&store.idle_watchers).is_empty() && started.elapsed() < LONG {
                    std::thread::sleep(Duration::from_millis(20));
                }
                store.put("head", b"2").unwrap();
            });
            assert!(matches!(wait(LONG), Waited::Changed(object) if object.bytes == b"2"));
        });
        assert!(started.elapsed() < LONG);
        store.delete("head").unwrap();
        assert!(matches!(wait(LONG), Waited::Missing));
    }
}
