//! Judges the jobs: which are stuck, and which their owner may no longer run.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use whosit_deliver::doctor::Finding;
use whosit_deliver::doctor::Level::{Note, Problem, Unchecked};
use whosit_directory::some_of;

use super::facts::{Facts, Job, Loss, NOBODY, Owner, Standing};
use super::hold::Outcome;

/// A job, and what is wrong with it.
pub(super) struct Case<'a> {
    pub job: &'a Job,
    owner: &'a str,
    cause: Cause,
    /// If it was tried.
    pub hold: Option<Outcome>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    Nobody,
    NoCredential,
    NoEnvironment,
    LockedOut(String),
    Removed,
    OldUid(u32),
    LostGroups(String),
    /// It would be one of the four above, but the uid may be a local account's.
    MaybeLocal,
}

#[derive(Serialize)]
pub struct Listed {
    pub id: u32,
    pub uid: u32,
    pub user: String,
    /// That of its finding.
    pub kind: &'static str,
    pub state: State,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Queued,
    /// By an administrator.
    Held,
    Running,
}

pub(super) fn cases(facts: &Facts) -> Vec<Case<'_>> {
    let cases = facts.jobs.iter().filter_map(|job| {
        let (owner, revoked) = match facts.owners.get(&job.user_id) {
            Some(owner) => (owner.name(), revoked(job, owner, facts)),
            None => (job.user_name.as_str(), None),
        };
        Some(Case { job, owner, cause: revoked.or_else(|| stuck(job))?, hold: None })
    });
    cases.collect()
}

/// One finding for the jobs that share an owner, a cause and a state.
pub(super) fn judge(facts: &Facts, cases: &[Case<'_>]) -> Vec<Finding> {
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for case in cases {
        let key = (&case.cause, case.job.user_id, case.state(), &case.hold);
        alike.entry(key).or_default().push(case);
    }
    let mut findings: Vec<_> = alike.values().map(|cases| finding(cases, facts)).collect();
    if cases.is_empty() {
        let text = "no job is held for its identity, or is known to have outlived its rights";
        findings.push(Finding::ok("jobs", text));
    }
    let is_old = |job: &&Job| {
        job.is_queued()
            && job.submit_time.number < facts.known_since
            && matches!(facts.owners.get(&job.user_id), Some(Owner::Present { .. }))
    };
    let old: Vec<_> = facts.jobs.iter().filter(is_old).collect();
    if !old.is_empty() {
        let text = format!(
            "{}: older than this machine's history, and Slurm shows no job's supplementary groups",
            ids(old)
        );
        findings.push(Unchecked.of("job_groups", text, "if the owner has lost a group, resubmit"));
    }
    findings
}

fn revoked(job: &Job, owner: &Owner, facts: &Facts) -> Option<Cause> {
    let cause = match owner {
        Owner::Gone { is_forgotten: false, .. } => Cause::MaybeLocal,
        Owner::Gone { new_uid, .. } => new_uid.map_or(Cause::Removed, Cause::OldUid),
        Owner::Present { person, lost } => {
            if let Standing::Refused(why) = &person.standing {
                Cause::LockedOut(why.clone())
            } else {
                let submitted = job.submit_time.number;
                let carried = lost.iter().filter_map(|(gid, losses)| {
                    let had_it =
                        |it: &&Loss| (it.joined.unwrap_or(i64::MIN)..=it.at).contains(&submitted);
                    losses.iter().find(|it| had_it(it) || *gid == job.group_id)
                });
                let own = facts.group_names.get(&job.group_id);
                let own = own.filter(|_| !person.gids.contains(&job.group_id));
                let names: BTreeSet<_> = carried.map(|loss| &loss.group).chain(own).collect();
                if names.is_empty() {
                    return None;
                }
                Cause::LostGroups(some_of(&Vec::from_iter(names)))
            }
        }
    };
    let is_hers = job.user_name.is_empty()
        || job.user_name == job.user_id.to_string()
        || job.user_name == owner.name();
    Some(if is_hers { cause } else { Cause::MaybeLocal })
}

fn stuck(job: &Job) -> Option<Cause> {
    if !job.is_queued() {
        None
    } else if job.user_id == NOBODY {
        Some(Cause::Nobody)
    } else if job.is_held_by_admin() && job.system_comment.contains("slurm_cred_create") {
        Some(Cause::NoCredential)
    } else if job.state_description.replace('_', " ").contains("user env retrieval failed") {
        Some(Cause::NoEnvironment)
    } else {
        None
    }
}

fn finding(cases: &[&Case<'_>], facts: &Facts) -> Finding {
    let case = cases[0];
    let (kind, uid) = (case.cause.kind(), case.job.user_id);
    let jobs = ids(cases.iter().map(|case| case.job));
    let list: Vec<_> = cases.iter().map(|case| case.job.job_id.to_string()).collect();
    let [cancel, release] =
        ["scancel", "scontrol release"].map(|command| format!("`{command} {}`", list.join(",")));
    let owner = if case.owner.is_empty() { format!("uid {uid}") } else { case.owner.into() };

    let why = match &case.cause {
        Cause::Nobody => {
            // All unknown names share the uid, so these may be anybody's.
            let level = if facts.subject.is_some() { Note } else { Problem };
            let text =
                format!("{jobs}: nobody's (uid 99), as slurmctld did not know who submitted");
            let cure = format!("no job changes its owner: run {cancel}, and have her resubmit");
            return level.of(kind, text, cure);
        }
        Cause::NoCredential => {
            let text = format!("{jobs} of {owner}: held, as slurmctld could not resolve uid {uid}");
            return Problem.of(kind, text, format!("once it can, run {release}"));
        }
        Cause::NoEnvironment => {
            let text = format!("{jobs} of {owner}: held, as the node got no login environment");
            let cure = format!("see that `su -` to her works on the node, and run {release}");
            return Problem.of(kind, text, cure);
        }
        Cause::MaybeLocal => {
            let text = format!(
                "{jobs}: the snapshot is against {owner}, but to Slurm uid {uid} is a local account, \
                 or its snapshot lags"
            );
            let cure = format!("on the controller, see `getent passwd {uid}`, and ask again");
            return Unchecked.of(kind, text, cure);
        }
        Cause::LockedOut(why) => format!("she may not log in ({why})"),
        Cause::Removed => "she has left the snapshot".into(),
        Cause::OldUid(new) => format!("her uid has changed from {uid} to {new}"),
        Cause::LostGroups(groups) => format!("she is no longer in {groups}"),
    };
    let text = |state: &str| format!("{jobs} of {owner}: {state}, and {why}");
    match (case.state(), &case.hold) {
        (State::Running, _) => Note.of(kind, text("running"), format!("to end that, run {cancel}")),
        (State::Held, tried) => Note.of(
            kind,
            text(if tried.is_some() { "now held" } else { "held" }),
            format!("run {cancel}, or {release} if that was a mistake"),
        ),
        (State::Queued, Some(Err(error))) => {
            Problem.of(kind, text(&format!("not held ({error})")), format!("run {cancel}"))
        }
        (State::Queued, _) => {
            Problem.of(kind, text("queued"), format!("ask again with --hold, or run {cancel}"))
        }
    }
}

fn ids<'a>(jobs: impl IntoIterator<Item = &'a Job>) -> String {
    let ids: Vec<_> = jobs.into_iter().map(|job| job.job_id.to_string()).collect();
    format!("job{} {}", if ids.len() == 1 { "" } else { "s" }, some_of(&ids))
}

impl Case<'_> {
    pub(super) fn wants_hold(&self) -> bool {
        use Cause::{LockedOut, LostGroups, OldUid, Removed};
        matches!(self.cause, LockedOut(_) | Removed | OldUid(_) | LostGroups(_))
            && self.state() == State::Queued
    }

    fn state(&self) -> State {
        if self.job.is_running() {
            State::Running
        } else if self.job.is_held_by_admin() || self.hold == Some(Ok(())) {
            State::Held
        } else {
            State::Queued
        }
    }
}

impl Cause {
    fn kind(&self) -> &'static str {
        match self {
            Self::Nobody => "job_nobody",
            Self::NoCredential => "job_unresolved",
            Self::NoEnvironment => "job_environment",
            Self::LockedOut(_) => "job_locked_out",
            Self::Removed => "job_removed",
            Self::OldUid(_) => "job_old_uid",
            Self::LostGroups(_) => "job_groups",
            Self::MaybeLocal => "job_maybe_local",
        }
    }
}

impl Owner {
    fn name(&self) -> &str {
        match self {
            Self::Present { person, .. } => &person.name,
            Self::Gone { name, .. } => name,
        }
    }
}

impl From<&Case<'_>> for Listed {
    fn from(case: &Case<'_>) -> Self {
        Self {
            id: case.job.job_id,
            uid: case.job.user_id,
            user: case.owner.into(),
            kind: case.cause.kind(),
            state: case.state(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::facts::{Person, Time};
    use super::*;

    fn queue(standing: Standing, lost_at: Option<i64>) -> Facts {
        let person = Person { name: "ada".into(), uid: 5000, gid: 50, gids: [50].into(), standing };
        let lost = lost_at.map(|at| (60, vec![Loss { group: "lab".into(), joined: None, at }]));
        let lost = lost.into_iter().collect();
        let job = Job {
            user_id: 5000,
            group_id: 50,
            job_state: vec!["PENDING".into()],
            submit_time: Time { number: 1000 },
            ..Job::default()
        };
        let owners = [(5000, Owner::Present { person, lost })].into();
        Facts { jobs: vec![job], owners, ..Facts::default() }
    }

    fn holds(facts: &Facts) -> bool {
        cases(facts).iter().any(Case::wants_hold)
    }

    #[test]
    fn a_group_lost_before_the_submission_does_not_count() {
        assert!(!holds(&queue(Standing::Good, Some(999))));
        assert!(holds(&queue(Standing::Good, Some(1000))));
    }

    #[test]
    fn the_jobs_own_group_counts_only_if_it_is_the_directorys() {
        let mut facts = queue(Standing::Good, None);
        facts.jobs[0].group_id = 70;
        assert!(!holds(&facts));
        facts.group_names.insert(70, "other".into());
        assert!(holds(&facts));
    }

    #[test]
    fn a_snapshot_without_a_decision_holds_nothing() {
        assert!(!holds(&queue(Standing::Undecided("too new".into()), None)));
    }

    #[test]
    fn a_local_account_with_a_disabled_users_uid_is_not_held() {
        let mut facts = queue(Standing::Refused("disabled".into()), None);
        assert!(holds(&facts));
        facts.jobs[0].user_name = "backup".into();
        assert!(!holds(&facts));
    }

    #[test]
    fn a_job_older_than_the_history_is_unchecked() {
        let facts = Facts { known_since: 1001, ..queue(Standing::Good, None) };
        let last = judge(&facts, &[]).pop().unwrap();
        assert_eq!((last.level, last.kind), (Unchecked, "job_groups"));
    }

    #[test]
    fn a_hold_that_failed_stays_a_problem() {
        let facts = queue(Standing::Refused("disabled".into()), None);
        let mut cases = cases(&facts);
        cases[0].hold = Some(Err("no answer".into()));
        let finding = &judge(&facts, &cases)[0];
        assert_eq!(finding.level, Problem);
        assert!(finding.message.contains("not held (no answer)"));
    }
}
