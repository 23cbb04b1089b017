//! What Google Cloud holds, against what a profile file plans.

mod grants;
mod resource;
mod roles;
mod usage;

use std::collections::BTreeMap;

use serde::Serialize;

use crate::Plan;
use crate::gcloud::{LogEntry, Policy, Role};
pub use resource::Resource;
pub use usage::{AUDIT_LIMITS, Usage};

/// What the user has read from Google Cloud.
#[derive(Debug, Default)]
pub struct Observed {
    pub policies: BTreeMap<Resource, Policy>,
    pub roles: Vec<Role>,
    /// `None` if no log was given, as against one without entries.
    pub log: Option<Vec<LogEntry>>,
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub findings: Vec<Finding>,
    pub unchecked: Vec<Unchecked>,
    pub usage: Vec<Usage>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub kind: Kind,
    /// A member of a policy, or a role.
    pub subject: String,
    /// The role that a member has or lacks, or a role's permission, `stage` or `role` itself.
    pub item: String,
    pub resource: String,
    pub message: String,
}

/// The gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Escalating,
    Unconditioned,
    Extra,
    Missing,
    Changed,
    Denied,
    Stale,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Escalating => "escalating",
            Self::Unconditioned => "unconditioned",
            Self::Extra => "extra",
            Self::Missing => "missing",
            Self::Changed => "changed",
            Self::Denied => "denied",
            Self::Stale => "stale",
        }
    }
}

/// A policy or role that the plan touches and that was not given.
#[derive(Debug, Serialize)]
pub struct Unchecked {
    pub resource: String,
    /// It writes the missing JSON.
    pub command: String,
    /// It hands that to `drift`.
    pub option: String,
}

pub fn drift(plan: &Plan, observed: &Observed) -> Report {
    let mut report = Report::default();
    grants::compare(plan, observed, &mut report);
    roles::compare(plan, &observed.roles, &mut report);
    if let Some(log) = &observed.log {
        usage::measure(plan, log, &mut report);
    }
    report.findings.sort();
    report.findings.dedup();
    report
}
