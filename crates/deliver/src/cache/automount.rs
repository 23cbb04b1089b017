//! The master map, and a file for each of its mount points.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use regex_lite::Regex;
use whosit_snapshot::Automount;

use super::table::Table;
use super::{Cache, CacheFile, Content, Timestamps};
use crate::{Error, line, read_if_there, text};

const MASTER: &[u8] = whosit_directory::Automount::MASTER.as_bytes();

/// nsscache.conf's `[suffix]`, with nsscache's rules, so that the same things are mounted.
#[derive(Clone, Debug)]
pub struct Rewrite(Regex, String);

impl Rewrite {
    /// In `replacement`, group 1 is the whole match.
    pub fn new(pattern: &str, replacement: &str) -> Result<Self, regex_lite::Error> {
        Ok(Self(Regex::new(&format!("({pattern})"))?, replacement.into()))
    }

    /// Changes every match, but only in an entry that has options and begins with one.
    fn location(&self, entry: &Automount<'_>) -> Option<String> {
        let (Self(pattern, replacement), location) = (self, text(entry.location));
        (!entry.options.is_empty() && pattern.find(&location)?.start() == 0)
            .then(|| pattern.replace_all(&location, replacement).into_owned())
    }
}

impl Cache {
    /// The master map comes last, so that it never names a file that is not there yet.
    pub(super) fn automount_files(
        &self,
        from: &Content<'_>,
    ) -> Result<(Vec<CacheFile>, Vec<String>), Error> {
        let mut maps = BTreeMap::<_, Vec<_>>::new();
        for entry in from.snapshot.automounts() {
            let entry = entry?;
            maps.entry(entry.map).or_default().push(entry);
        }
        let own_master = self.local_automount_master.then(|| self.master_on_disk()).transpose()?;
        let (mut files, mut warnings, mut master) = (Vec::new(), Vec::new(), Table::default());
        let mut taken = BTreeSet::from([self.path()]);
        for &Automount { key, options, location, .. } in maps.get(MASTER).into_iter().flatten() {
            // One that autofs has built in, such as -hosts, or finds by itself, such as program:.
            if location.starts_with(b"-") || location.contains(&b':') {
                master.line(|out| line::words([key, location, options], out));
                continue;
            }
            let point = text(key);
            let path = self.file(&format!("auto.{}", flatten(&point)));
            if !taken.insert(path.clone()) {
                let problem =
                    format!("mount point {point} is left out, as {} is taken", path.display());
                warnings.push(format!("{problem}; give it another name"));
                continue;
            }
            master.line(|out| line::words([key, path.as_os_str().as_bytes(), options], out));
            if own_master.as_ref().is_none_or(|own| own.iter().any(|(_, named)| *named == path)) {
                let table = self.lines(maps.get(location).map_or(&[], Vec::as_slice));
                files.push(CacheFile::new(self.map, path, table, self.timestamps_of(&point)));
            }
        }
        match own_master {
            None => files.push(CacheFile::new(self.map, self.path(), master, self.timestamps())),
            Some(_) if self.path().exists() => {}
            Some(_) => warnings.push(format!(
                "{} is missing, so no automount map is written; write it, or turn \
                 files_local_automount_master off",
                self.path().display()
            )),
        }
        Ok((files, warnings))
    }

    /// Each mount point and its file. nsscache writes options before the file, and autofs after.
    pub(super) fn master_on_disk(&self) -> Result<Vec<(String, PathBuf)>, Error> {
        let entry = |line: &str| {
            let mut words = line.split_whitespace();
            let point = words.next().filter(|it| it.starts_with('/'))?;
            let file =
                words.map(|it| it.trim_start_matches("file:")).find(|it| !it.starts_with('-'));
            Some((point.to_owned(), file?.into()))
        };
        Ok(text(&read_if_there(&self.path())?).lines().filter_map(entry).collect())
    }

    pub(super) fn timestamps_of(&self, point: &str) -> Timestamps {
        Timestamps::new(&self.timestamp_dir, &format!("automount-{}", flatten(point)))
    }

    fn lines(&self, entries: &[Automount<'_>]) -> Table {
        let mut table = Table::default();
        for entry in entries {
            let rewritten = self.rewrite.as_ref().and_then(|it| it.location(entry));
            let location = rewritten.as_ref().map_or(entry.location, String::as_bytes);
            table.line(|out| line::words([entry.key, entry.options, location], out));
        }
        table
    }
}

fn flatten(mount_point: &str) -> String {
    mount_point.trim_start_matches('/').replace('/', "_")
}
