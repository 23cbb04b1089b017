//! A config file's text, and which format it is in.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use whosit_directory::MapName;
use whosit_net::text::{self, Limit};

use crate::note::{Note, Place};

const LIMIT: Limit = Limit { mebibytes: 1, cure: "if it is a dump, give it to --from" };

pub(crate) struct File {
    pub(crate) path: PathBuf,
    pub(crate) text: String,
    /// The offset of each line feed.
    line_ends: Vec<usize>,
}

#[derive(PartialEq, Eq)]
pub(crate) enum Format {
    Whosit,
    Sssd,
    Nsscache,
}

impl File {
    /// Any mode and owner will do: Kubernetes chooses those of a mounted Secret.
    pub(crate) fn read(path: &Path) -> Result<Self, Note> {
        let refused = |reason: String| Note::refused(place(path, None), "", reason);
        let bytes = LIMIT.read(path).map_err(|error| {
            let cure = match error.kind() {
                io::ErrorKind::NotFound => "; name a config with --config, or a source with --from",
                io::ErrorKind::PermissionDenied => "; run as a user who may read it",
                _ => "",
            };
            refused(format!("cannot read the config: {error}{cure}"))
        })?;
        if text::decode(&bytes).contains('\0') {
            return Err(refused("this is not text; save it as UTF-8".into()));
        }
        Ok(Self::decode(path, &bytes))
    }

    pub(crate) fn decode(path: &Path, bytes: &[u8]) -> Self {
        let text = text::decode(bytes).into_owned();
        let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
        Self { path: path.to_owned(), text, line_ends }
    }

    pub(crate) fn format(&self) -> Format {
        let has = |is_telling: &dyn Fn(&str) -> bool| {
            let headers = self.text.lines().filter_map(|line| line.trim().strip_prefix('['));
            let mut names = headers.filter_map(|rest| rest.split(']').next());
            names.any(|name| is_telling(&name.trim().to_ascii_lowercase()))
        };
        if has(&|name| name == "sssd" || name.starts_with("domain/")) {
            Format::Sssd
        } else if has(&|name| name == "default" || name.parse::<MapName>().is_ok()) {
            Format::Nsscache
        } else {
            Format::Whosit
        }
    }

    /// What a relative path in the file starts from.
    pub(crate) fn dir(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    pub(crate) fn place(&self, line: Option<usize>) -> Place {
        place(&self.path, line)
    }

    pub(crate) fn place_at(&self, offset: usize) -> Place {
        self.place(Some(1 + self.line_ends.partition_point(|&end| end < offset)))
    }
}

/// Whether `path` is a config, as against a dump: no line of LDIF starts with a bracket. Looking
/// into a pipe would use it up, so a pipe is taken for a dump.
pub(crate) fn is_config(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = |file: std::fs::File| file.take(1 << 16).read_to_end(&mut start);
    if !path.is_file() || std::fs::File::open(path).and_then(read).is_err() {
        return false;
    }
    let is_telling = |line: &&str| !line.is_empty() && !line.starts_with(['#', ';']);
    text::decode(&start)
        .lines()
        .map(str::trim)
        .find(is_telling)
        .is_some_and(|it| it.starts_with('['))
}

fn place(path: &Path, line: Option<usize>) -> Place {
    Place { file: path.display().to_string(), line }
}
