//! Which custom roles a deployment has left behind. Any doubt keeps a role.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::gcloud::{Policy, Role, Unreadable, quote};
use crate::{Plan, names};

/// What speaks for a role.
#[derive(Debug)]
pub struct Keep<'a> {
    pub plans: &'a [Plan],
    pub policies: &'a [Policy],
    /// Parts of ids, in which a dash stands for an underscore.
    pub exclusions: &'a [String],
}

#[derive(Debug, Default, Serialize)]
pub struct Sweep {
    pub leaked: Vec<Leaked>,
    pub kept: Vec<Kept>,
}

#[derive(Debug, Serialize)]
pub struct Leaked {
    pub role: String,
    pub command: String,
}

#[derive(Debug, Serialize)]
pub struct Kept {
    pub role: String,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    AlreadyDeleted,
    OtherId,
    OtherDescription,
    Planned,
    Bound,
    Excluded,
}

impl Reason {
    pub fn text(self) -> &'static str {
        match self {
            Self::AlreadyDeleted => "already deleted",
            Self::OtherId => "not named as a profile's role is",
            Self::OtherDescription => "not described as a profile's role is",
            Self::Planned => "planned by a profile file",
            Self::Bound => "bound to a member that still exists",
            Self::Excluded => "excluded",
        }
    }
}

pub fn sweep(roles: &[Role], keep: &Keep) -> Sweep {
    let identities = keep.plans.iter().flat_map(|plan| &plan.identities);
    let planned: BTreeSet<&str> = identities
        .flat_map(|it| it.roles().map(|role| &role.name).chain(&it.custom_roles))
        .map(String::as_str)
        .collect();
    let grants = keep.policies.iter().flat_map(|policy| &policy.grants);
    let live = grants.filter(|grant| !grant.member.starts_with("deleted:"));
    let bound: BTreeSet<&str> = live.map(|grant| grant.role.as_str()).collect();
    let fold = |text: &str| text.to_lowercase().replace('-', "_");
    let exclusions: Vec<_> = keep.exclusions.iter().map(|it| fold(it.trim())).collect();

    let judge = |role: &Role| {
        let (project, id) = project_and_id(&role.name).ok_or(Reason::OtherId)?;
        let is_excluded = |it: &String| id.contains(it.as_str()) || *it == fold(&role.name);
        if role.deleted {
            Err(Reason::AlreadyDeleted)
        } else if !names::DESCRIPTION_STARTS.iter().any(|it| role.description.starts_with(it)) {
            Err(Reason::OtherDescription)
        } else if planned.contains(role.name.as_str()) {
            Err(Reason::Planned)
        } else if bound.contains(role.name.as_str()) {
            Err(Reason::Bound)
        } else if exclusions.iter().any(is_excluded) {
            Err(Reason::Excluded)
        } else {
            Ok(format!("gcloud iam roles delete {} --project={}", quote(id), quote(project)))
        }
    };

    // A role that is listed twice is kept if either entry says so.
    let mut verdicts = BTreeMap::new();
    for role in roles {
        let verdict = judge(role);
        if verdict.is_err() || !verdicts.contains_key(&role.name) {
            verdicts.insert(role.name.clone(), verdict);
        }
    }
    let mut sweep = Sweep::default();
    for (role, verdict) in verdicts {
        match verdict {
            Ok(command) => sweep.leaked.push(Leaked { role, command }),
            Err(reason) => sweep.kept.push(Kept { role, reason }),
        }
    }
    sweep
}

/// By another project's policy, every role would look unused. A project's custom roles can be
/// bound only within it, so they tell whose policy it is.
pub fn check_policy(policy: Policy, roles: &[Role]) -> Result<Policy, Unreadable> {
    let listed: BTreeSet<_> = roles.iter().filter_map(|it| Some(split(&it.name)?.0)).collect();
    let mut bound = policy.grants.iter().filter_map(|it| Some(split(&it.role)?.0));
    match bound.find(|project| !listed.is_empty() && !listed.contains(project)) {
        Some(project) => Err(Unreadable(format!(
            "it binds a role of {project}, and the listing has none of that project; \
             read both from the same project"
        ))),
        None => Ok(policy),
    }
}

/// The project and the id of a project's custom role.
fn split(name: &str) -> Option<(&str, &str)> {
    name.strip_prefix("projects/")?.split_once("/roles/")
}

/// Of a project's role whose id a profile could have made.
fn project_and_id(name: &str) -> Option<(&str, &str)> {
    let (project, id) = split(name)?;
    let fits = |it: char| it.is_ascii_lowercase() || it.is_ascii_digit() || "-.:".contains(it);
    (!project.is_empty() && project.chars().all(fits) && names::is_role_id(id))
        .then_some((project, id))
}
