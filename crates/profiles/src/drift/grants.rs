//! Policies against the planned bindings.

use std::collections::{BTreeMap, BTreeSet};

use super::{Finding, Kind, Observed, Report, Resource};
use crate::gcloud::{Grant, Policy};
use crate::plan::ACT_AS_ROLE;
use crate::{BASELINE_ROLES, Plan, denylist};

/// For each member and role, the condition under which it is planned.
type Wanted<'a> = BTreeMap<(String, &'a str), Option<&'a str>>;

pub(super) fn compare(plan: &Plan, observed: &Observed, report: &mut Report) {
    let wanted = wanted(plan);
    let absent = wanted.keys().filter(|resource| !observed.policies.contains_key(resource));
    report.unchecked.extend(absent.map(Resource::unchecked));

    let cluster = Cluster::new(plan, observed);
    for (resource, policy) in &observed.policies {
        let mut add = |kind, member: &str, role: &str, what: String| {
            let who = member.strip_prefix("serviceAccount:").unwrap_or(member);
            report.findings.push(Finding {
                kind,
                subject: member.to_owned(),
                item: role.to_owned(),
                resource: resource.to_string(),
                message: format!("{who} {what}"),
            });
        };
        let empty = Wanted::new();
        let wanted = wanted.get(resource).unwrap_or(&empty);
        for grant in &policy.grants {
            let verdict = match wanted.get(&(grant.member.clone(), grant.role.as_str())) {
                Some(planned) => against(*planned, grant),
                None => cluster.unplanned(grant),
            };
            if let Some((kind, remark)) = verdict {
                add(
                    kind,
                    &grant.member,
                    &grant.role,
                    format!("has {} on {resource}{remark}", grant.role),
                );
            }
        }
        for (member, role) in wanted.keys().filter(|(member, role)| !holds(policy, member, role)) {
            add(Kind::Missing, member, role, format!("lacks {role} on {resource}"));
        }
    }
}

fn wanted(plan: &Plan) -> BTreeMap<Resource, Wanted<'_>> {
    let mut all = BTreeMap::<_, Wanted>::new();
    for identity in &plan.identities {
        // Nobody is planned on most accounts, and that is worth checking too.
        all.entry(Resource::account(&identity.account)).or_default();
        let mut want = |resource, role, condition| {
            all.entry(resource).or_default().insert((identity.member(), role), condition);
        };
        for grant in identity.project_grants() {
            want(
                Resource::project(plan),
                grant.role,
                grant.condition.map(|it| it.expression.as_str()),
            );
        }
        // Where the profile does not own the baseline, the account's block must.
        for role in BASELINE_ROLES {
            want(Resource::project(plan), role, None);
        }
        for account in &identity.act_as {
            want(Resource::account(account), ACT_AS_ROLE, None);
        }
        for binding in &identity.bindings {
            if let Some(resource) = Resource::of(binding) {
                want(resource, &binding.role, None);
            }
        }
    }
    all
}

fn holds(policy: &Policy, member: &str, role: &str) -> bool {
    let first = Grant { member: member.to_owned(), role: role.to_owned(), condition: None };
    policy.grants.range(first..).next().is_some_and(|it| it.member == member && it.role == role)
}

fn against(planned: Option<&str>, grant: &Grant) -> Option<(Kind, String)> {
    match (planned, grant.condition.as_deref()) {
        (None, None) => None,
        (Some(planned), Some(found)) if compact(planned) == compact(found) => None,
        (Some(_), None) => {
            Some((Kind::Unconditioned, " without its condition, so on every VM".into()))
        }
        (planned, Some(found)) => {
            let planned = planned.map_or("none".into(), |it| format!("`{it}`"));
            Some((Kind::Changed, format!(" under the condition `{found}`; the plan has {planned}")))
        }
    }
}

/// An expression without the spaces outside its strings. The console rewraps them.
fn compact(expression: &str) -> String {
    let parts = expression.split('"').enumerate().map(|(index, part)| match index % 2 {
        0 => part.split_whitespace().collect(),
        _ => part.to_owned(),
    });
    parts.collect::<Vec<String>>().join("\"")
}

/// What tells the cluster's grants from the rest of a shared project.
struct Cluster<'a> {
    members: BTreeSet<String>,
    roles: BTreeSet<&'a str>,
    /// Roles whose permissions are planned or were given, each with one that escalates.
    dangerous: BTreeMap<&'a str, &'a str>,
}

impl<'a> Cluster<'a> {
    fn new(plan: &'a Plan, observed: &'a Observed) -> Self {
        let roles = || plan.identities.iter().flat_map(|it| it.roles());
        let given = (observed.roles.iter())
            .filter_map(|role| Some((&role.name, role.included_permissions.as_ref()?)));
        let known = roles().map(|role| (&role.name, &role.permissions)).chain(given);
        let dangerous = known.filter_map(|(name, permissions)| {
            let found = permissions.iter().find(|it| denylist::permission(it).is_some())?;
            Some((name.as_str(), found.as_str()))
        });
        Self {
            members: plan.identities.iter().map(|it| it.member()).collect(),
            roles: roles().map(|role| role.name.as_str()).collect(),
            dangerous: dangerous.collect(),
        }
    }

    fn unplanned(&self, Grant { member, role, .. }: &Grant) -> Option<(Kind, String)> {
        let danger = self.danger(role);
        if member.starts_with("deleted:serviceAccount:") {
            return Some((Kind::Stale, ", but the account is deleted".into()));
        }
        if member.ends_with("-compute@developer.gserviceaccount.com") {
            let remark = format!(
                "; that role {}, and every VM without an account of its own runs as it",
                danger?
            );
            return Some((Kind::Escalating, remark));
        }
        let is_everyone = ["allUsers", "allAuthenticatedUsers"].contains(&member.as_str());
        (is_everyone || self.members.contains(member) || self.roles.contains(role.as_str())).then(
            || {
                danger.map_or((Kind::Extra, String::new()), |it| {
                    (Kind::Escalating, format!("; that role {it}"))
                })
            },
        )
    }

    fn danger(&self, role: &str) -> Option<String> {
        let instance_admins = [
            "roles/compute.admin",
            "roles/compute.instanceAdmin",
            "roles/compute.instanceAdmin.v1",
        ];
        let known = instance_admins.contains(&role).then_some("compute.instances.setMetadata");
        let holds = || Some(format!("holds {}", self.dangerous.get(role).copied().or(known)?));
        denylist::role(role).map(str::to_owned).or_else(holds)
    }
}
