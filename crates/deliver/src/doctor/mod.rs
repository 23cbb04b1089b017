//! Why a program cannot see a user, and the cure.
//!
//! `inspect` gathers the facts, and does all the I/O. `judge` turns them into findings. Nothing of
//! what is examined is ever run.

mod clashes;
mod elf;
mod facts;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod inspect;
mod judge;
mod loader;
mod order;
mod probe;
mod program;
mod socket;
mod tree;

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

pub use program::{Libc, Resolver, Route};

#[derive(Clone, Copy)]
pub enum Target<'a> {
    /// With no program, those that use the system's libc.
    Host {
        program: Option<&'a Path>,
    },
    Image {
        root: &'a Path,
        program: Option<&'a Path>,
    },
    Process(u32),
}

pub struct Doctor<'a> {
    /// This machine's state folder.
    pub state: &'a Path,
    /// Where the module looks for one.
    pub default_state: &'a Path,
    /// A snapshot whose source was last read longer ago is stale.
    pub max_age: Duration,
    /// The program of the `probe` crate. It is empty on an architecture that has none.
    pub probe: &'a [u8],
}

impl Doctor<'_> {
    pub fn examine(&self, target: Target<'_>) -> Result<Report, Error> {
        let facts = inspect::inspect(self, target)?;
        let findings = judge::judge(&facts, Timestamp::now(), self.max_age);
        Ok(Report {
            route: facts.resolver.route(),
            summary: facts.resolver.to_string(),
            subject: facts.subject,
            interpreters: facts.interpreters,
            resolver: facts.resolver,
            findings,
        })
    }
}

#[derive(Serialize)]
pub struct Report {
    pub subject: String,
    /// What runs a script, in order. The last is the program that was examined.
    pub interpreters: Vec<String>,
    pub resolver: Resolver,
    /// `resolver` in words.
    pub summary: String,
    pub route: Route,
    pub findings: Vec<Finding>,
}

impl Report {
    pub fn needs_attention(&self) -> bool {
        self.findings.iter().any(|finding| finding.level == Level::Problem)
    }
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub level: Level,
    /// A name for scripts, which stays when the words change.
    pub kind: &'static str,
    pub message: String,
    pub cure: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Ok,
    Note,
    Unchecked,
    Problem,
}

impl Level {
    pub fn of(
        self,
        kind: &'static str,
        message: impl Into<String>,
        cure: impl Into<String>,
    ) -> Finding {
        Finding { level: self, kind, message: message.into(), cure: Some(cure.into()) }
    }
}

impl Finding {
    pub fn ok(kind: &'static str, message: impl Into<String>) -> Self {
        Self { level: Level::Ok, kind, message: message.into(), cure: None }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}{}", path.display(), crate::cure(cause))]
    Read { path: PathBuf, cause: io::Error },
    #[error("there is no program `{}` on the PATH; give its path", .0.display())]
    NotOnPath(PathBuf),
    #[error("there is no process {0} that runs a program; `ps -e` lists them")]
    NoProcess(u32),
    #[error("{} {problem}", path.display())]
    NoProgram { path: PathBuf, problem: String },
}

/// A cure is pasted into a shell, and a path or a name may be anyone's choice.
pub fn quoted(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    if word.chars().all(|c| c.is_ascii_alphanumeric() || "/._-+".contains(c)) {
        word.into_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// For `map_err`.
fn unreadable(path: impl AsRef<Path>) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Read { path: path.as_ref().to_owned(), cause }
}

/// The first few of `items`, and how many more there are.
fn some_of(items: &[String]) -> String {
    const SHOWN: usize = 5;
    match items.split_at_checked(SHOWN) {
        Some((shown, rest)) if !rest.is_empty() => {
            format!("{} and {} more", shown.join(", "), rest.len())
        }
        _ => items.join(", "),
    }
}
