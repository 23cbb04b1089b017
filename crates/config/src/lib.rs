//! Reads whosit.toml, sssd.conf and nsscache.conf into one typed configuration.
//!
//! The other two are first put into whosit.toml's own terms, so all go through the same checks.
#![forbid(unsafe_code)]

mod caches;
mod convert;
mod file;
mod fleet;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod homes;
mod include;
mod ini;
mod native;
mod note;
mod nsscache;
mod serve;
mod setting;
pub mod slurm;
mod sssd;
mod table;

use std::path::Path;

use whosit_directory::{Rules, Scope, guard};
use whosit_net::objects;
use whosit_sources::Source;
use whosit_store::Follow;

pub use caches::{Cache, Caches};
pub use convert::{Converted, convert};
use file::{File, Format};
pub use fleet::Fleet;
pub use homes::Homes;
pub use note::{Loss, Note, Place, Verdict};
pub use serve::Serve;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config {
    /// A follower has none.
    pub domains: Vec<Domain>,
    pub guard: guard::Settings,
    pub scope: Option<Scope>,
    pub fleet: Fleet,
    pub serve: Serve,
    /// Set if the config is an nsscache.conf, or names one.
    pub caches: Option<Caches>,
    pub slurm: Option<slurm::Slurm>,
}

/// One source, with the rules for what it holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Domain {
    /// What follows the `@` in a qualified name. It may be empty.
    pub name: String,
    pub source: Source,
    pub rules: Rules,
    /// What the rest was made from, with its paths resolved. [`convert`] writes it out.
    table: table::SourceTable,
}

/// What became of each setting and, unless one was refused, the configuration.
#[derive(Debug)]
pub struct Checked {
    pub notes: Vec<Note>,
    pub losses: Vec<Loss>,
    pub config: Option<Config>,
}

impl Checked {
    fn new(config: Config, notes: Vec<Note>, losses: Vec<Loss>) -> Self {
        let is_refused = notes.iter().any(|note| note.verdict == Verdict::Refused);
        Self { notes, losses, config: (!is_refused).then_some(config) }
    }
}

/// Reads a whosit.toml, an sssd.conf or an nsscache.conf, told apart by content.
pub fn load(path: &Path) -> Checked {
    let (mut notes, mut losses) = (Vec::new(), Vec::new());
    let config = File::read(path).map(|file| read(&file, &mut notes, &mut losses));
    let config = config.map_err(|note| notes.push(note)).unwrap_or_default();
    Checked::new(config, notes, losses)
}

fn read(file: &File, notes: &mut Vec<Note>, losses: &mut Vec<Loss>) -> Config {
    match file.format() {
        Format::Whosit => native::read(file, notes, losses).unwrap_or_default(),
        Format::Nsscache => nsscache::read(file, notes),
        Format::Sssd => Config { domains: sssd::read(file, notes, losses), ..Config::default() },
    }
}

/// The configuration that `--from` stands for: one source, and every default.
pub fn from_argument(from: &str) -> Checked {
    if !from.contains("://") && file::is_config(Path::new(from)) {
        return load(Path::new(from));
    }
    let table = table::SourceTable { from: vec![from.to_owned()], ..Default::default() };
    let place = Place { file: "--from".into(), line: None };
    let (domains, notes) = match table.into_domain(Path::new("")) {
        Ok(domain) => (vec![domain], Vec::new()),
        Err(fault) => (Vec::new(), vec![Note::refused(place, "", fault.problem)]),
    };
    Checked::new(Config { domains, ..Config::default() }, notes, Vec::new())
}

/// The configuration that `--from` stands for together with `--trusted-key`: a store to follow.
pub fn from_store(url: &str, trusted_keys: &[String]) -> Checked {
    let follow = Follow { trusted_keys: trusted_keys.to_vec(), ..Follow::default() };
    let store = objects::Settings { url: url.into(), ..Default::default() };
    let (fleet, notes) = match Fleet::new((None, Some(follow), Some(store)), Path::new("")) {
        Ok(fleet) => (fleet, Vec::new()),
        Err((table, _, problem)) => {
            let file = if table == "store" { "--from" } else { "--trusted-key" }.into();
            (Fleet::Alone, vec![Note::refused(Place { file, line: None }, "", problem)])
        }
    };
    Checked::new(Config { fleet, ..Config::default() }, notes, Vec::new())
}
