//! Custom roles against the planned ones.

use std::collections::BTreeSet;

use super::{Finding, Kind, Report, Unchecked};
use crate::gcloud::{self, quote};
use crate::{Plan, Role, denylist};

pub(super) fn compare(plan: &Plan, given: &[gcloud::Role], report: &mut Report) {
    let project = format!("projects/{}/", plan.project);
    let has_listing =
        given.iter().any(|it| it.name.starts_with(&project) && it.included_permissions.is_none());
    let generated = plan.identities.iter().flat_map(|it| it.roles());
    let existing: BTreeSet<_> = plan.identities.iter().flat_map(|it| &it.custom_roles).collect();
    let all =
        generated.map(|it| (&it.name, Some(it))).chain(existing.into_iter().map(|it| (it, None)));

    for (name, planned) in all {
        let named = given.iter().filter(|role| role.name == *name);
        let found = named.max_by_key(|role| role.included_permissions.is_some());
        let differences = match found {
            Some(found) if !found.deleted => {
                if found.included_permissions.is_none() {
                    report.unchecked.push(unchecked(name));
                }
                differences(planned, found)
            }
            Some(_) => vec![(Kind::Missing, "role", "is deleted, and grants nothing".into())],
            None if has_listing && name.starts_with(&project) => {
                vec![(Kind::Missing, "role", "is not in the listing of roles".into())]
            }
            None => {
                report.unchecked.push(unchecked(name));
                continue;
            }
        };
        report.findings.extend(differences.into_iter().map(|(kind, item, what)| Finding {
            kind,
            subject: name.clone(),
            item: item.to_owned(),
            resource: name.clone(),
            message: format!("{name} {what}"),
        }));
    }
}

/// A role from `custom_roles` has no plan, and may hold anything that does not escalate.
fn differences<'a>(
    planned: Option<&'a Role>,
    found: &'a gcloud::Role,
) -> Vec<(Kind, &'a str, String)> {
    let mut all = Vec::new();
    let stage = found.stage();
    if planned.map_or(stage == "DISABLED", |it| it.stage != stage) {
        let plan = planned.map(|it| format!("; the plan has {}", it.stage)).unwrap_or_default();
        all.push((Kind::Changed, "stage", format!("is at stage {stage}{plan}")));
    }
    let Some(held) = &found.included_permissions else { return all };
    for permission in
        held.iter().filter(|it| planned.is_none_or(|role| !role.permissions.contains(*it)))
    {
        match denylist::permission(permission) {
            Some(why) => {
                all.push((Kind::Escalating, permission, format!("holds {permission}, which {why}")))
            }
            None if planned.is_some() => {
                all.push((Kind::Extra, permission, format!("holds {permission}")))
            }
            None => {}
        }
    }
    let lacking = planned.into_iter().flat_map(|role| role.permissions.difference(held));
    all.extend(lacking.map(|it| (Kind::Missing, it.as_str(), format!("lacks {it}"))));
    all
}

fn unchecked(name: &str) -> Unchecked {
    let (parent, id) = name.split_once("/roles/").unwrap_or_default();
    let parent = parent.replacen("s/", "=", 1);
    Unchecked {
        resource: name.to_owned(),
        command: format!(
            "gcloud iam roles describe {} --{} --format=json",
            quote(id),
            quote(&parent)
        ),
        option: "--roles FILE".into(),
    }
}
