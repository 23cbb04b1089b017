//! Files that survive a crash whole, and that every user can read whatever the umask is.

mod last_seen;

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, lchown};
use std::path::Path;
use std::time::{Duration, Instant};

pub use last_seen::LastSeen;

/// Makes a folder that lasts, and its parents. It gets its name only when it has its mode, or a
/// kill under a tight umask would leave it closed to readers for good.
pub fn make_dir(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    parent.map_or(Ok(()), make_dir)?;
    let temporary = path.with_file_name(".whosit-new-folder");
    _ = fs::remove_dir(&temporary);
    match create_open_dir(&temporary).and_then(|()| fs::rename(&temporary, path)) {
        Ok(()) => sync_dir(parent.unwrap_or(Path::new("."))),
        Err(error) => {
            _ = fs::remove_dir(&temporary);
            // Another process may have been quicker.
            if path.is_dir() { Ok(()) } else { Err(error) }
        }
    }
}

pub fn create_open_dir(path: &Path) -> io::Result<()> {
    fs::create_dir(path)?;
    hand_over(path);
    fs::set_permissions(path, Permissions::from_mode(0o755))
}

/// Write, fsync, rename. The caller holds a lock, so one temporary name is enough, and what a
/// killed writer left under it is simply replaced.
pub fn replace(path: &Path, temporary: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    _ = fs::remove_file(temporary);
    let write = || {
        // Whoever opened it under a wider mode could go on reading.
        let mut file = File::options().write(true).create_new(true).mode(mode).open(temporary)?;
        file.set_permissions(Permissions::from_mode(mode))?;
        hand_over(temporary);
        file.write_all(bytes)?;
        file.sync_all()?;
        fs::rename(temporary, path)
    };
    write().inspect_err(|_| _ = fs::remove_file(temporary))
}

/// Gives something new to its folder's owner, so that `sudo whosit lock` leaves nothing that the
/// service's own user cannot replace. For anyone but root it fails, and is not needed.
pub fn hand_over(path: &Path) {
    let folder = path.parent().and_then(|folder| fs::metadata(folder).ok());
    if let Some(folder) = folder.filter(|folder| folder.uid() != 0) {
        _ = lchown(path, Some(folder.uid()), Some(folder.gid()));
    }
}

pub fn sync_dir(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// `None` if another process kept the lock for all of `patience`. The kernel gives it up when the
/// process ends in any way.
pub fn lock(path: &Path, patience: Duration) -> io::Result<Option<File>> {
    let started = Instant::now();
    // Whoever can open the file can hold the lock, and so stop every writer.
    let lock = File::options().write(true).create(true).truncate(false).mode(0o600).open(path)?;
    hand_over(path);
    loop {
        match lock.try_lock() {
            Ok(()) => return Ok(Some(lock)),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(_) if started.elapsed() >= patience => return Ok(None),
            Err(_) => std::thread::sleep(Duration::from_millis(5)),
        }
    }
}
