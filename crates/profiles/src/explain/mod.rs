//! The denials in a log, each with its cause and its cure.

mod cure;
mod message;
mod text_log;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::Plan;
use crate::gcloud::{self, LogEntry, Unreadable};
use message::Refusal;

/// Takes logs one by one, and gathers the entries that have the same cure.
#[derive(Debug)]
pub struct Explainer<'a> {
    plan: Option<&'a Plan>,
    report: Report,
    known: BTreeMap<Key, Seen>,
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// Log entries read.
    pub entries: usize,
    pub denials: Vec<Denial>,
    /// Those who were denied something, and are not the cluster's accounts.
    pub other_principals: BTreeSet<String>,
}

#[derive(Debug, Serialize)]
pub struct Denial {
    pub cause: Cause,
    /// Slurm's logs do not say who called.
    pub principal: Option<String>,
    pub permission: Option<String>,
    /// The first that was refused; or the quota, the service or the message.
    pub resource: Option<String>,
    pub cure: String,
    /// How many log entries tell of it.
    pub entries: usize,
    /// `FILE:LINE` or `FILE, entry N`.
    pub first_place: String,
    pub last_at: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    MissingPermission,
    MissingActAs,
    WrongPrefix,
    NotInEffect,
    Quota,
    RateLimit,
    DisabledApi,
    NarrowScopes,
    ServicePerimeter,
    Unknown,
}

impl Cause {
    pub fn title(self) -> &'static str {
        match self {
            Self::MissingPermission => "missing permission",
            Self::MissingActAs => "missing actAs",
            Self::WrongPrefix => "wrong prefix",
            Self::NotInEffect => "planned, but not in effect",
            Self::Quota => "quota",
            Self::RateLimit => "rate limit",
            Self::DisabledApi => "disabled API",
            Self::NarrowScopes => "narrow scopes",
            Self::ServicePerimeter => "service perimeter",
            Self::Unknown => "unknown cause",
        }
    }
}

impl Report {
    /// A rate limit passes by itself.
    pub fn needs_attention(&self) -> bool {
        self.denials.iter().any(|denial| denial.cause != Cause::RateLimit)
    }
}

impl<'a> Explainer<'a> {
    pub fn new(plan: Option<&'a Plan>) -> Self {
        Self { plan, report: Report::default(), known: BTreeMap::new() }
    }

    /// Reads one of Slurm's logs, or entries of Cloud Logging.
    pub fn read(&mut self, file: &str, text: &str) -> Result<(), Unreadable> {
        // Audit entries after a stray line are refused as JSON, and not half read as text.
        if gcloud::is_json(text) || text.contains("\"protoPayload\":") {
            for (index, entry) in LogEntry::parse_all(text)?.iter().enumerate() {
                self.cloud_entry(&|| format!("{file}, entry {}", index + 1), entry);
            }
            return Ok(());
        }
        for entry in text_log::entries(&text_log::plain(text))? {
            let place = || format!("{file}:{}", entry.line);
            self.record(&place, entry.time, None, in_text(entry.text));
        }
        Ok(())
    }

    pub fn finish(mut self) -> Report {
        // Slurm's scripts log the bare code of a quota error beside the message that names it.
        let is_quota =
            |it: &Denial, named| it.cause == Cause::Quota && it.resource.is_some() == named;
        if self.report.denials.iter().any(|it| is_quota(it, true)) {
            self.report.denials.retain(|it| !is_quota(it, false));
        }
        self.report
    }

    fn cloud_entry(&mut self, place: &dyn Fn() -> String, entry: &LogEntry) {
        let time = entry.timestamp.as_deref();
        let Some(audit) = &entry.audit else {
            return self.record(place, time, None, in_text(entry.text().unwrap_or_default()));
        };
        let mut refusals = message::refusals(&audit.status.message);
        let has_other_cause = refusals.iter().any(|it| !matches!(it, Refusal::Permission { .. }));
        if !has_other_cause {
            refusals.extend(audit.denied().map(|check| Refusal::Permission {
                permission: check.permission.clone(),
                resource: Some(audit.resource_of(check).to_owned()).filter(|it| !it.is_empty()),
            }));
        }
        match audit.status.code {
            _ if !refusals.is_empty() => {}
            PERMISSION_DENIED => refusals.push(Refusal::Other(audit.status.message.clone())),
            RESOURCE_EXHAUSTED if audit.status.message.to_lowercase().contains("quota") => {
                refusals.push(Refusal::Quota(None));
            }
            _ => {}
        }
        // Google may leave out who was denied a read, but never a service account.
        let stranger = match audit.principal() {
            Some(principal) => (!self.is_ours(principal)).then_some(principal),
            None => (audit.status.code == PERMISSION_DENIED).then_some("an unnamed caller"),
        };
        if let Some(stranger) = stranger.filter(|_| !refusals.is_empty()) {
            self.report.other_principals.insert(stranger.to_owned());
            refusals.clear();
        }
        let by_group = audit.resource_name.contains(GROUP_MANAGERS);
        let refusals = refusals.into_iter().map(|it| (it, by_group)).collect();
        self.record(place, time, audit.principal(), refusals);
    }

    fn is_ours(&self, principal: &str) -> bool {
        match self.plan {
            Some(plan) => plan.identities.iter().any(|identity| identity.account == principal),
            None => principal.ends_with(".gserviceaccount.com"),
        }
    }

    fn record(
        &mut self,
        place: &dyn Fn() -> String,
        time: Option<&str>,
        principal: Option<&str>,
        refusals: Vec<(Refusal, bool)>,
    ) {
        self.report.entries += 1;
        let Report { entries, denials, .. } = &mut self.report;
        for (refusal, by_group) in refusals {
            let call = cure::Call { plan: self.plan, principal, by_group };
            let (cause, cure) = call.diagnose(&refusal);
            let (permission, resource) = match refusal {
                Refusal::Permission { permission, resource } => (Some(permission), resource),
                Refusal::Quota(name) | Refusal::DisabledApi(name) => (None, name),
                Refusal::Other(message) => (None, Some(message)),
                _ => (None, None),
            };
            let principal = principal.map(str::to_owned);
            let subject = permission.clone().or_else(|| resource.clone());
            let key = (cause, principal.clone(), subject, cure.clone());
            let seen = self.known.entry(key).or_insert_with(|| {
                let (first_place, entries, last_at) = (place(), 0, None);
                denials.push(Denial {
                    cause,
                    principal,
                    permission,
                    resource,
                    cure,
                    entries,
                    first_place,
                    last_at,
                });
                Seen { denial: denials.len() - 1, entry: 0 }
            });
            // One entry often says the same thing twice.
            if seen.entry != *entries {
                seen.entry = *entries;
                let denial = &mut denials[seen.denial];
                denial.entries += 1;
                denial.last_at = denial.last_at.take().max(time.map(str::to_owned));
            }
        }
    }
}

/// The cause, the principal, what was refused, and the cure.
type Key = (Cause, Option<String>, Option<String>, String);

#[derive(Debug)]
struct Seen {
    denial: usize,
    /// The last entry that was counted.
    entry: usize,
}

/// An entry may join several errors. With each refusal, whether the call went to a managed group.
fn in_text(entry: &str) -> Vec<(Refusal, bool)> {
    let mut starts: Vec<_> = entry.match_indices("<HttpError ").map(|(index, _)| index).collect();
    starts.insert(0, 0);
    starts.push(entry.len());
    let errors = starts.windows(2).map(|bounds| &entry[bounds[0]..bounds[1]]);
    let each = errors.flat_map(|error| {
        message::refusals(error).into_iter().map(|it| (it, error.contains(GROUP_MANAGERS)))
    });
    each.collect()
}

const ACT_AS: &str = "iam.serviceAccounts.actAs";
const GROUP_MANAGERS: &str = "/instanceGroupManagers";
const PERMISSION_DENIED: i64 = 7;
const RESOURCE_EXHAUSTED: i64 = 8;
