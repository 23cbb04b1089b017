//! Why Slurm holds or refuses a user's jobs, and which queued jobs should no longer run.
//!
//! `inspect`, `past` and `trial` gather the facts. `user` and `queue` judge them, and do no I/O.
//! Only `hold` changes anything.

mod facts;
mod hold;
mod inspect;
mod past;
mod queue;
mod trial;
mod user;

use serde::Serialize;
use whosit_deliver::doctor::{Finding, Level};
use whosit_store::State;

use crate::rest::{self, Client};

pub use queue::Listed;

pub struct Doctor<'a> {
    pub client: &'a Client,
    /// As whom the client acts.
    pub slurm_user: &'a str,
    pub state: &'a State,
}

/// What to do with queued jobs whose owner has lost the right to run them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Revoked {
    List,
    Hold,
}

impl Doctor<'_> {
    /// With a name, that user and her jobs. With none, everybody's jobs.
    pub fn examine(&self, name: Option<&str>, revoked: Revoked) -> Result<Report, Error> {
        let facts = inspect::inspect(self, name)?;
        let mut cases = queue::cases(&facts);
        if revoked == Revoked::Hold {
            for case in cases.iter_mut().filter(|case| case.wants_hold()) {
                case.hold = Some(hold::hold(self.client, case.job.job_id));
            }
        }
        let mut findings = user::judge(&facts);
        findings.extend(queue::judge(&facts, &cases));
        Ok(Report {
            subject: name.unwrap_or("every queued job").into(),
            summary: format!(
                "cluster {} on Slurm {}, against generation {} of the snapshot",
                facts.cluster.cluster, facts.cluster.release, facts.generation
            ),
            findings,
            jobs: cases.iter().map(Listed::from).collect(),
        })
    }
}

#[derive(Serialize)]
pub struct Report {
    pub subject: String,
    pub summary: String,
    pub findings: Vec<Finding>,
    /// Every job that a finding is about. Its text names only the first few.
    pub jobs: Vec<Listed>,
}

impl Report {
    pub fn needs_attention(&self) -> bool {
        self.findings.iter().any(|finding| finding.level == Level::Problem)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Rest(#[from] rest::Error),
    #[error(transparent)]
    State(#[from] whosit_store::Error),
    #[error("the snapshot is damaged ({0}); run `whosit sync`")]
    Snapshot(#[from] whosit_snapshot::Error),
    #[error(
        "`{0}` is not Slurm's SlurmUser, and may not see everybody's jobs; set `slurm_user` under \
         [slurm]"
    )]
    NotSlurmUser(String),
    #[error("slurmrestd's `{part}` has a shape that this whosit does not know: {cause}")]
    Shape { part: &'static str, cause: serde_json::Error },
}

/// One member of a reply.
fn part<T: serde::de::DeserializeOwned>(
    reply: &serde_json::Value,
    part: &'static str,
) -> Result<T, Error> {
    T::deserialize(reply.pointer(part).unwrap_or_default())
        .map_err(|cause| Error::Shape { part, cause })
}
