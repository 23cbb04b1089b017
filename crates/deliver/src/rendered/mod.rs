//! A passwd and a group file that hold local accounts and then the snapshot's, for programs that
//! read nothing else. Each file keeps its inode, so that it can be mounted.

mod edit;
mod local;
mod mounted;

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Seek};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use edit::Step;
pub use local::Local;
pub(crate) use local::OTHER_FOLDERS;
pub use mounted::{Machine, Mounted};
use whosit_net::durable::{self, LastSeen};
use whosit_snapshot::Snapshot;

use crate::accounts::{Accounts, Merged};
use crate::{Error, failed};

/// How often whoever keeps the files should call [`Rendered::update`].
pub const PERIOD: Duration = Duration::from_secs(1);

/// In the order of writing, so that a new user never appears without her groups.
const NAMES: [&str; 2] = ["group", "passwd"];

/// The writers' lock, which also says that the folder's files are whosit's.
const MARK: &str = ".whosit-rendered";

const PAUSE: Duration = Duration::from_secs(1);

pub struct Rendered {
    dir: PathBuf,
    local: Local,
    /// The local text at the last look, in the order of `NAMES`.
    last_seen: LastSeen<[Vec<u8>; 2]>,
    written: Option<Written>,
}

#[derive(PartialEq)]
struct Written {
    digest: [u8; 32],
    local: [Vec<u8>; 2],
    /// Each file's inode, size and time.
    stamps: [Option<(u64, u64, i64, i64)>; 2],
}

impl Rendered {
    pub fn new(dir: impl Into<PathBuf>, local: Local) -> Self {
        Self { dir: dir.into(), local, last_seen: LastSeen::default(), written: None }
    }

    /// Cheap if nothing has changed. Otherwise the answers change at once, and it returns up to a
    /// few seconds later, when it has tidied up.
    pub fn update(&mut self, snapshot: &Snapshot<'_>) -> Result<(), Error> {
        let seen = [self.local.text(NAMES[0])?, self.local.text(NAMES[1])?];
        // An editor that writes in place leaves /etc/passwd empty for a moment.
        let is_settled = self.last_seen.settles(&seen);
        let local = match &self.written {
            Some(written) if !is_settled => written.local.clone(),
            _ => seen,
        };
        let now = Written { digest: *snapshot.digest(), local, stamps: self.stamps() };
        if self.written.as_ref() != Some(&now) {
            let merged = Merged { local: &Accounts::parse(&now.local[1], &now.local[0]), snapshot };
            self.write([merged.group_file()?, merged.passwd_file()?])?;
            self.written = Some(Written { stamps: self.stamps(), ..now });
        }
        Ok(())
    }

    fn stamps(&self) -> [Option<(u64, u64, i64, i64)>; 2] {
        let stamp = |it: Metadata| (it.ino(), it.size(), it.mtime(), it.mtime_nsec());
        NAMES.map(|name| fs::symlink_metadata(self.dir.join(name)).ok().map(stamp))
    }

    fn write(&self, texts: [Vec<u8>; 2]) -> Result<(), Error> {
        let _lock = self.claim()?;
        let mut edited = Vec::new();
        for (name, text) in NAMES.into_iter().zip(texts) {
            let path = self.dir.join(name);
            if let Some(file) = self.open(&path)? {
                apply(&file, |present| edit::change(present, &text))
                    .map_err(failed("write", &path))?;
                edited.push((file, path));
            } else {
                let text = [&text, edit::NOTICE].concat();
                durable::replace(&path, &self.dir.join(".whosit-new"), &text, 0o644)
                    .map_err(failed("write", &path))?;
            }
        }
        edited.iter().try_for_each(|(it, path)| apply(it, edit::tidy).map_err(failed("tidy", path)))
    }

    /// No path tells a machine's /etc from another folder, as it may be mounted anywhere. But it
    /// has a passwd that was there before whosit came.
    fn claim(&self) -> Result<File, Error> {
        let mark = self.dir.join(MARK);
        let mut paths = NAMES.into_iter().map(|name| self.dir.join(name));
        if let Some(path) = paths.find(|it| it.symlink_metadata().is_ok() && !mark.exists()) {
            return Err(Error::NotRendered { path, why: "whosit did not write it" });
        }
        durable::make_dir(&self.dir).map_err(failed("make", &self.dir))?;
        let lock = durable::lock(&mark, 30 * PAUSE);
        let lock = lock.and_then(|lock| lock.ok_or_else(|| ErrorKind::TimedOut.into()));
        lock.map_err(failed("lock", &mark))
    }

    fn open(&self, path: &Path) -> Result<Option<File>, Error> {
        let refuse = |why| Err(Error::NotRendered { path: path.to_owned(), why });
        let mut options = File::options();
        let file = match options.read(true).write(true).custom_flags(libc::O_NOFOLLOW).open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(_) if path.is_symlink() => return refuse("it is a symbolic link"),
            opened => opened.map_err(failed("open", path))?,
        };
        let own = file.metadata().map_err(failed("open", path))?;
        let is_same = |other: &PathBuf| {
            fs::metadata(other).is_ok_and(|it| (it.dev(), it.ino()) == (own.dev(), own.ino()))
        };
        if [self.local.paths(NAMES[0])?, self.local.paths(NAMES[1])?].concat().iter().any(is_same) {
            return refuse("it is the very file that holds the local accounts");
        }
        if !own.is_file() || own.nlink() > 1 {
            return refuse("it has a hard link, or is not a plain file");
        }
        Ok(Some(file))
    }
}

fn apply(mut file: &File, plan: impl FnOnce(&[u8]) -> Vec<Step>) -> io::Result<()> {
    let mut present = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut present)?;
    for step in plan(&present) {
        match step {
            Step::Write(at, bytes) => file.write_all_at(&bytes, at as u64)?,
            Step::Pause => thread::sleep(PAUSE),
            Step::Truncate(len) => file.set_len(len as u64)?,
        }
    }
    file.sync_data()
}
