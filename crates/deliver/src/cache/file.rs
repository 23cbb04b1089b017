//! What one cache file should hold, and how that differs from what is on disk.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use whosit_directory::MapName;

use super::side_by_side;
use super::table::Table;
use super::timestamp::Timestamps;
use crate::{Error, read_if_there, text};

pub struct CacheFile {
    pub(super) map: MapName,
    pub(super) path: PathBuf,
    pub(super) bytes: Vec<u8>,
    pub(super) indexes: Vec<(PathBuf, Vec<u8>)>,
    pub(super) timestamps: Timestamps,
}

/// Of the `had` entries on disk, `lost` would go, and the file would be left with `left`.
pub struct Loss {
    pub had: usize,
    pub lost: usize,
    pub left: usize,
    /// The names that would get another uid or gid, sorted.
    pub renumbered: Vec<String>,
}

impl CacheFile {
    pub(super) fn new(map: MapName, path: PathBuf, table: Table, timestamps: Timestamps) -> Self {
        let fields: &[_] = match map {
            MapName::Passwd => &[("ixname", 0), ("ixuid", 2)],
            MapName::Group => &[("ixname", 0), ("ixgid", 2)],
            MapName::Shadow | MapName::Sshkey => &[("ixname", 0)],
            MapName::Netgroup | MapName::Automount => &[],
        };
        let index = |&(ending, field): &(&str, usize)| {
            let mut path = path.clone();
            path.as_mut_os_string().push(format!(".{ending}"));
            (path, table.index(field))
        };
        Self { map, indexes: side_by_side(fields, index), path, bytes: table.bytes, timestamps }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What is wrong with the file on disk or with one of its indexes, if anything is.
    pub fn fault(&self) -> Option<String> {
        let describe = |path: &Path, fault: String| format!("{} {fault}", path.display());
        let written = match self.check(&self.path, &self.bytes) {
            Ok(written) => written,
            Err(fault) => return Some(describe(&self.path, fault)),
        };
        self.indexes.iter().find_map(|(path, bytes)| match self.check(path, bytes) {
            Ok(time) => (time < written).then(|| describe(path, "is older than its map".into())),
            Err(fault) => Some(describe(path, fault)),
        })
    }

    /// `None` if there is nothing to lose.
    pub fn loss(&self) -> Result<Option<Loss>, Error> {
        let old = read_if_there(&self.path)?;
        let old = self.entries(&old);
        Ok((!old.is_empty()).then(|| {
            let new = self.entries(&self.bytes);
            let lost = old.keys().filter(|&key| !new.contains_key(key)).count();
            let differing =
                old.iter().filter(|&(key, ids)| new.get(key).is_some_and(|it| it != ids));
            let mut renumbered: Vec<_> = differing.map(|(key, _)| text(key).into_owned()).collect();
            renumbered.sort();
            Loss { had: old.len(), lost, left: new.len(), renumbered }
        }))
    }

    pub(super) fn has_changed(&self) -> bool {
        !holds(&self.path, &self.bytes).unwrap_or(false)
    }

    /// Gives the second in which the file was written.
    fn check(&self, path: &Path, bytes: &[u8]) -> Result<i64, String> {
        match holds(path, bytes).and_then(|is_same| Ok((is_same, fs::metadata(path)?))) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err("is missing".into()),
            Err(error) => Err(format!("cannot be read: {error}")),
            Ok((false, _)) => Err("differs from the snapshot".into()),
            Ok((_, file)) if self.map == MapName::Shadow && file.mode() & 0o007 != 0 => {
                Err("is open to every user".into())
            }
            Ok((_, file)) => Ok(file.mtime()),
        }
    }

    /// The ids of each key, in the maps that have any.
    fn entries<'a>(&self, bytes: &'a [u8]) -> HashMap<&'a [u8], [Option<&'a [u8]>; 2]> {
        let end = if self.indexes.is_empty() { b' ' } else { b':' };
        let ids = match self.map {
            MapName::Passwd => 2,
            MapName::Group => 1,
            _ => 0,
        };
        let entries = bytes.split(|&byte| byte == b'\n').filter_map(|line| {
            let mut fields = line.split(|&byte| byte == end);
            let (key, mut ids) = (fields.next()?, fields.skip(1).take(ids));
            Some((key, [ids.next(), ids.next()]))
        });
        entries.filter(|(key, _)| !key.is_empty() && !key.starts_with(b"#")).collect()
    }
}

pub(super) fn holds(path: &Path, bytes: &[u8]) -> io::Result<bool> {
    Ok(fs::metadata(path)?.len() == bytes.len() as u64 && fs::read(path)? == bytes)
}
