//! The files that nsscache writes, and that libnss-cache and autofs read.

mod automount;
mod content;
mod file;
mod replace;
mod table;
mod timestamp;

use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::thread;

use jiff::Timestamp;
use whosit_directory::MapName;

pub use automount::Rewrite;
pub use content::{Content, Dialect};
pub use file::{CacheFile, Loss};
pub use replace::{Renew, replace};
pub use timestamp::{Timestamps, local_time};

use crate::Error;

/// Where and how one map is cached.
#[derive(Clone, Debug)]
pub struct Cache {
    pub map: MapName,
    pub dialect: Dialect,
    pub files_dir: PathBuf,
    /// Without its dot.
    pub suffix: String,
    pub timestamp_dir: PathBuf,
    /// The master map is the machine's own, and only the maps that it names are written.
    pub local_automount_master: bool,
    pub rewrite: Option<Rewrite>,
}

impl Cache {
    /// For automount, the master map.
    pub fn path(&self) -> PathBuf {
        self.file(if self.map == MapName::Automount { "auto.master" } else { self.map.as_str() })
    }

    /// Whether writing it would replace the machine's own accounts, root among them.
    pub fn is_local_accounts(&self) -> bool {
        matches!(self.map, MapName::Passwd | MapName::Group | MapName::Shadow)
            && self.suffix.is_empty()
            && self.files_dir.canonicalize().ok() == Path::new("/etc").canonicalize().ok()
    }

    /// Each file that is cached now, with its timestamps.
    pub fn files(&self) -> Result<Vec<(PathBuf, Timestamps)>, Error> {
        let mut files = vec![(self.path(), self.timestamps())];
        if self.map == MapName::Automount {
            let master = self.master_on_disk()?.into_iter();
            files.extend(master.map(|(point, path)| (path, self.timestamps_of(&point))));
        }
        Ok(files)
    }

    fn file(&self, name: &str) -> PathBuf {
        let dot = if self.suffix.is_empty() { "" } else { "." };
        self.files_dir.join(format!("{name}{dot}{}", self.suffix))
    }

    fn timestamps(&self) -> Timestamps {
        Timestamps::new(&self.timestamp_dir, self.map.as_str())
    }
}

/// What the files should hold, and the warnings.
pub fn render(
    caches: &[Cache],
    from: &Content<'_>,
    now: Timestamp,
) -> Result<(Vec<CacheFile>, Vec<String>), Error> {
    let maps = side_by_side(caches, |cache| {
        let table = match cache.map {
            MapName::Passwd => from.passwd(),
            MapName::Group => from.group(cache.dialect),
            MapName::Shadow => from.shadow(),
            MapName::Sshkey => from.sshkey(cache.dialect, now.as_second().unsigned_abs()),
            MapName::Netgroup => from.netgroup(),
            MapName::Automount => return cache.automount_files(from),
        };
        Ok((vec![CacheFile::new(cache.map, cache.path(), table?, cache.timestamps())], Vec::new()))
    });
    let (files, warnings): (Vec<_>, Vec<_>) = maps.into_iter().collect::<Result<_, _>>()?;
    Ok((files.into_iter().flatten().collect(), warnings.concat()))
}

/// Shares `items` among a few threads, which mostly wait for memory or for the disk.
fn side_by_side<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    const THREADS: usize = 8;
    let do_all = &|share: &[T]| share.iter().map(&work).collect::<Vec<_>>();
    thread::scope(|scope| {
        let start =
            |share| (share, thread::Builder::new().spawn_scoped(scope, move || do_all(share)));
        let started: Vec<_> =
            items.chunks(items.len().div_ceil(THREADS).max(1)).map(start).collect();
        let results = started.into_iter().flat_map(|(share, thread)| match thread {
            Ok(thread) => thread.join().unwrap_or_else(|panic| resume_unwind(panic)),
            Err(_) => do_all(share),
        });
        results.collect()
    })
}
