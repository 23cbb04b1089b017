//! The roles that are made for an identity: one for the project, and one under a name condition.

use std::collections::BTreeSet;

use super::keys::{At, Keys};
use super::{Deployment, Settings};
use crate::names::{self, DESCRIPTION_STARTS, MAX_ROLE_ID, SCOPED};
use crate::table::{self, Scope};
use crate::{Condition, Flag, Profile, Role, Scoped};

/// What the file adds to the profile's own permissions.
pub(super) struct Contents<'a> {
    pub(super) title: Option<&'a str>,
    pub(super) listed: Vec<&'a str>,
    pub(super) flags: &'a BTreeSet<Flag>,
}

pub(super) fn read(
    keys: &mut Keys<'_>,
    name: At<&str>,
    profile: Option<Profile>,
    contents: Contents<'_>,
    deployment: &Deployment<'_>,
    settings: Settings<'_>,
) -> (Option<Role>, Option<Scoped>) {
    let stage = keys.choice("custom_role_stage", &STAGES).unwrap_or("GA");
    let prefixes = prefixes(keys, profile, deployment);
    let narrowed = keys.boolean("scope_delete_and_start").is_some_and(|it| it.value);
    let Some(profile) = profile else { return (None, None) };
    let (wide, by_name) = permissions(profile, &contents, narrowed);
    check_stage(keys, stage, !wide.is_empty() || keys.has_entries("custom_permissions"));
    if wide.is_empty() {
        return (None, None);
    }

    let deployment_name = deployment.name.unwrap_or_default();
    let parts = [deployment_name, name.value].into_iter().chain(settings.suffix);
    let id = parts.collect::<Vec<_>>().join(".").replace('-', "_");
    let excess = (id.len() + SCOPED.len()).saturating_sub(MAX_ROLE_ID);
    if excess > 0 {
        let cure = format!("shorten the deployment's name, this name or the suffix by {excess}");
        keys.refuse(name.at, format!("the role id {id} leaves no room for `{SCOPED}`; {cure}"));
    }
    let (title, purpose) = match profile {
        Profile::Controller => ("Slurm controller", "the Slurm controller"),
        Profile::ImageBuilder => ("Image builder", "the image builder"),
        _ => [contents.title.unwrap_or_default(); 2].into(),
    };
    let start = DESCRIPTION_STARTS[usize::from(profile == Profile::Custom)];
    let role = |id: String, title: String, permissions| Role {
        name: format!("projects/{}/roles/{id}", deployment.project.unwrap_or_default()),
        id,
        title,
        description: format!("{start}{purpose}. Planned by whosit for {deployment_name}."),
        permissions,
        stage,
        deletion_policy: settings.deletion_policy,
    };
    let scoped = (!by_name.is_empty()).then(|| Scoped {
        role: role(format!("{id}{SCOPED}"), format!("{title} (name-scoped)"), by_name),
        condition: Condition::on_instances(&prefixes),
        prefixes,
    });
    let role = role(id, title.into(), wide);
    check_size(keys, &role);
    (Some(role), scoped)
}

/// Those for the whole project, and those for instances by name.
fn permissions(
    profile: Profile,
    contents: &Contents<'_>,
    narrowed: bool,
) -> (BTreeSet<String>, BTreeSet<String>) {
    let mut wide: BTreeSet<_> = contents.listed.iter().map(|&it| it.to_owned()).collect();
    let mut by_name = BTreeSet::new();
    for row in table::of(profile.name()).chain(contents.flags.iter().flat_map(|it| it.rows())) {
        let set = match row.scope {
            Scope::Project if narrowed && NARROWED.contains(&row.permission) => &mut by_name,
            Scope::Project => &mut wide,
            Scope::Name => &mut by_name,
            Scope::Account => continue,
        };
        set.insert(row.permission.to_owned());
    }
    (wide, by_name)
}

fn prefixes(
    keys: &mut Keys<'_>,
    profile: Option<Profile>,
    deployment: &Deployment<'_>,
) -> BTreeSet<String> {
    const KEY: &str = "instance_name_prefixes";
    let cluster = keys.shaped("slurm_cluster_name", &names::CLUSTER);
    let listed = keys.list(KEY, &names::PREFIX);
    if let Some(at) = keys.place(KEY) {
        if !keys.has_entries(KEY) || listed.len() > MAX_PREFIXES {
            keys.refuse(at, format!("`{KEY}` takes 1 to {MAX_PREFIXES} prefixes"));
        }
        return listed.iter().map(|it| it.value.into()).collect();
    }
    let (cluster, at) = match (profile, cluster, deployment.name) {
        (Some(Profile::ImageBuilder), ..) => ("packer".into(), keys.at),
        (Some(Profile::Controller), Some(At { value, at }), _) => (value.into(), at),
        (Some(Profile::Controller), None, Some(name)) => (names::cluster_name(name), keys.at),
        _ => return BTreeSet::new(),
    };
    let prefix = format!("{cluster}-");
    if !names::PREFIX.fits(&prefix) {
        let cure = format!("set a longer `slurm_cluster_name`, or `{KEY}`");
        keys.refuse(at, format!("the prefix {prefix:?} is under 4 characters; {cure}"));
    }
    [prefix].into()
}

fn check_stage(keys: &mut Keys<'_>, stage: &str, has_role: bool) {
    let Some(at) = keys.place("custom_role_stage") else { return };
    if !has_role {
        keys.refuse(at, "no role is made for this identity, so it has no stage; remove the key");
    } else if stage == "DISABLED" {
        keys.warn(at, "a disabled role stays bound, and grants nothing");
    }
}

/// Google's limits.
fn check_size(keys: &Keys<'_>, role: &Role) {
    let texts = role.permissions.iter().chain([&role.title, &role.description]);
    if role.permissions.len() > 3000 || texts.map(String::len).sum::<usize>() > 64_000 {
        keys.refuse(keys.at, "a role holds 3,000 permissions and 64 KB at most; split this one");
    }
}

const STAGES: [&str; 6] = ["ALPHA", "BETA", "GA", "DEPRECATED", "DISABLED", "EAP"];
const NARROWED: [&str; 2] = ["compute.instances.delete", "compute.instances.start"];
const MAX_PREFIXES: usize = 5;
