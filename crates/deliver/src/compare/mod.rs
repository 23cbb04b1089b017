//! The snapshot against what the host's other NSS services answer.

mod answers;
mod cause;
mod judge;

use serde::Serialize;
use whosit_directory::{LeftOut, Map};
use whosit_snapshot::Snapshot;

use crate::host::{self, Host};
pub use cause::Cause;

#[derive(Debug, Default, Serialize)]
pub struct Comparison {
    pub users: usize,
    pub groups: usize,
    /// Whether the host listed any user that is not local. If not, it may know users that nobody
    /// has asked it about.
    pub host_lists: bool,
    /// Of the users asked for, those that neither side has.
    pub unknown: Vec<String>,
    pub differences: Vec<Difference>,
}

#[derive(Debug, Serialize)]
pub struct Difference {
    pub map: Map,
    pub name: String,
    pub field: Field,
    /// For [`Field::Groups`], each side has only what the other lacks.
    pub snapshot: Option<String>,
    pub host: Option<String>,
    pub cause: Cause,
    /// Why the sync left an entry out.
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Field {
    /// One side lacks the entry. The other has its id.
    Entry,
    Uid,
    Gid,
    Groups,
    Name,
    /// The name that the user's uid leads back to.
    NameOfUid,
    Home,
    Shell,
    Gecos,
}

pub trait Progress: Sync {
    /// A listing has no known `total`.
    fn begin(&self, stage: &'static str, total: Option<usize>);
    fn step(&self);
}

/// Compares `users` and their groups or, if there are none, everything.
pub fn compare(
    snapshot: &Snapshot<'_>,
    left_out: &[LeftOut],
    users: &[String],
    host: Host<'_>,
    progress: &dyn Progress,
) -> Result<Comparison, Error> {
    let answers = answers::gather(snapshot, left_out, users, host, progress)?;
    Ok(judge::judge(snapshot, left_out, &answers)?)
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Host(#[from] host::Error),
    #[error(transparent)]
    Snapshot(#[from] whosit_snapshot::Error),
    #[error(
        "NSS (`{0}`) knows none of the snapshot's users, so SSSD is not answering. Check that it \
         runs and is online; if nsswitch.conf does not list it, add `--service sss`"
    )]
    NotAnswering(String),
}
