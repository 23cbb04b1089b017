//! Which of the granted permissions an audit log shows in use.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Finding, Kind, Report};
use crate::gcloud::LogEntry;
use crate::{Identity, Plan};

/// Why a permission that a log never shows may be needed all the same.
pub const AUDIT_LIMITS: [&str; 4] = [
    "reads are logged only where Data Access logs are on, which by default they are not",
    "a call's entry need not list all that it needed: actAs is missing from an insert's",
    "what a managed group does is logged under Google's own account",
    "rare paths, such as repair, reservations and clean-up, may not have run in that time",
];

/// One identity in the log.
#[derive(Debug, Default, Serialize)]
pub struct Usage {
    pub identity: String,
    pub entries: usize,
    pub from: Option<String>,
    pub to: Option<String>,
    pub used: BTreeSet<String>,
    pub denied: BTreeSet<String>,
    /// In the planned custom roles, and never asked for. Empty if there is no entry to go by.
    pub unused: BTreeSet<String>,
    /// Used, and not in the planned custom roles.
    pub beyond_roles: BTreeSet<String>,
}

pub(super) fn measure(plan: &Plan, log: &[LogEntry], report: &mut Report) {
    for identity in &plan.identities {
        let usage = of(identity, log, &mut report.findings);
        if usage.entries > 0 || identity.roles().next().is_some() {
            report.usage.push(usage);
        }
    }
}

fn of(identity: &Identity, log: &[LogEntry], findings: &mut Vec<Finding>) -> Usage {
    let mut usage = Usage { identity: identity.name.clone(), ..Usage::default() };
    let (mut times, mut denied) = (Vec::new(), BTreeMap::new());
    for entry in log {
        let own = entry.audit.as_ref().filter(|it| it.principal() == Some(&identity.account));
        let Some(audit) = own else { continue };
        usage.entries += 1;
        times.extend(&entry.timestamp);
        let granted =
            audit.authorization_info.iter().filter(|it| it.granted && !it.permission.is_empty());
        usage.used.extend(granted.map(|check| check.permission.clone()));
        for check in audit.denied() {
            denied.entry(&check.permission).or_insert(audit.resource_of(check));
        }
    }
    usage.from = times.iter().copied().min().cloned();
    usage.to = times.into_iter().max().cloned();
    for (permission, resource) in denied {
        usage.denied.insert(permission.clone());
        findings.push(Finding {
            kind: Kind::Denied,
            subject: identity.member(),
            item: permission.clone(),
            resource: resource.to_owned(),
            message: format!(
                "{} was denied {permission} on {resource}; `whosit profile explain` gives the cure",
                identity.account
            ),
        });
    }
    if usage.entries > 0 {
        let granted: BTreeSet<_> =
            identity.roles().flat_map(|it| &it.permissions).cloned().collect();
        usage.unused = &(&granted - &usage.used) - &usage.denied;
        usage.beyond_roles = &usage.used - &granted;
    }
    usage
}
