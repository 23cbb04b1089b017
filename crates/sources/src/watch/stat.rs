//! Tells that files have changed, without reading them.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

/// Links are followed, as Kubernetes swaps a Secret by turning one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Stats(Vec<Option<Stat>>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Stat {
    file: (u64, u64),
    len: u64,
    /// Unlike the time of modification, `cp -p` and rsync cannot set this one back.
    changed: SystemTime,
}

impl Stats {
    pub(crate) fn of(paths: &[impl AsRef<Path>]) -> Self {
        let stat = |path: &Path| {
            let it = path.metadata().ok()?;
            let changed =
                Duration::new(it.ctime().try_into().ok()?, it.ctime_nsec().try_into().ok()?);
            let changed = SystemTime::UNIX_EPOCH + changed;
            Some(Stat { file: (it.dev(), it.ino()), len: it.len(), changed })
        };
        Self(paths.iter().map(|path| stat(path.as_ref())).collect())
    }

    /// How long ago the last of them changed.
    pub(super) fn age(&self) -> Duration {
        let latest = self.0.iter().flatten().map(|stat| stat.changed).max();
        latest.map_or(Duration::MAX, |time| time.elapsed().unwrap_or_default())
    }

    /// Whether a file has become shorter without being replaced, as it does while it is rewritten.
    pub(super) fn has_shrunk_from(&self, earlier: &Self) -> bool {
        let mut pairs = self.0.iter().zip(&earlier.0).filter_map(|(now, then)| now.zip(*then));
        pairs.any(|(now, then)| now.file == then.file && now.len < then.len)
    }
}
