//! What goes wrong when a blueprint is converted, and can be seen beforehand.

use std::collections::BTreeSet;

use super::draft::{Draft, Identity};
use super::{Notes, Surroundings, Topic, features};
use crate::blueprint::{Blueprint, Kind, Module, Value};
use crate::{BASELINE_ROLES, Profile};

pub(super) fn all(blueprint: &Blueprint, draft: &Draft, around: &Surroundings, notes: &mut Notes) {
    for identity in &draft.identities {
        account(identity, notes);
        if let Some(block) = identity.block {
            baseline(blueprint, identity, block, notes);
            other_roles(blueprint, block, notes);
            if around.deployed.is_none() && !block.id.ends_with("_sa") {
                let message = format!(
                    "must keep its id, its group and its `name`, though such blocks are usually \
                     called {}_sa: a change makes Terraform destroy and recreate the account",
                    identity.name
                );
                notes.warn(block, Topic::RecreatedAccount, message);
            }
        }
    }
    prefixes(blueprint, &around.clusters, notes);
    readers(blueprint, draft, notes);
    unsupported(blueprint, notes);
    if let Some(deployed) = &around.deployed {
        since(deployed, blueprint, notes);
    }
}

fn account(identity: &Identity, notes: &mut Notes) {
    let [first, others @ ..] = &identity.users[..] else { return };
    if let Some(email) = identity.email().filter(|_| identity.is_new()) {
        let rest: String = others.iter().map(|it| format!(", like `{}`,", it.id)).take(1).collect();
        let id = email.split('@').next().unwrap_or_default();
        let message = format!(
            "runs{rest} as the project's default account, which takes no profile: make the account \
             {id} with a service-account module, and `use` it through the profile `{}`",
            identity.name
        );
        notes.warn(first, Topic::DefaultAccount, message);
    }
    if matches!(identity.profile, Profile::Controller | Profile::ImageBuilder) {
        for other in others.iter().filter(|it| it.kind != first.kind) {
            let message = format!(
                "shares the account of `{}`, so whoever runs code on it holds the {} profile: \
                 give it an account of its own",
                first.id,
                identity.profile.name()
            );
            notes.warn(other, Topic::SharedAccount, message);
        }
    }
}

fn baseline(blueprint: &Blueprint, identity: &Identity, block: &Module, notes: &mut Notes) {
    if identity.block_baseline.is_empty() {
        return;
    }
    let held = identity.block_baseline.join(" and ");
    let message = match rival(blueprint, block) {
        Some(profile) => format!(
            "grants {held}, and so does `{}`. With two owners, removing either silently removes \
             the binding: set `grant_baseline_roles: false` there",
            profile.id
        ),
        None => format!(
            "grants {held}, so the profile has `grant_baseline_roles = false`. Leave it so: with \
             two owners, or a change of owner, Terraform can silently remove the binding"
        ),
    };
    notes.warn(block, Topic::Baseline, message);
    for role in BASELINE_ROLES.iter().filter(|it| !identity.block_baseline.contains(it)) {
        let message =
            format!("lacks {role}, the other half of the baseline: add it to `project_roles`");
        notes.warn(block, Topic::Baseline, message);
    }
}

/// A block of the Toolkit's own profile module that grants the baseline to the same account.
fn rival<'a>(blueprint: &'a Blueprint, block: &Module) -> Option<&'a Module> {
    let email = blueprint.email(block);
    blueprint.of_kind(Kind::Profile).find(|it| {
        blueprint.email(it) == email
            && blueprint.input(it, "grant_baseline_roles").switch(true) != Ok(false)
    })
}

fn other_roles(blueprint: &Blueprint, block: &Module, notes: &mut Notes) {
    let roles = blueprint.input(block, "project_roles").items();
    if roles.iter().any(|it| matches!(it, Value::Unknown(_))) {
        let message = "has `project_roles` that are not known before deployment: if they include \
                       the baseline, set `grant_baseline_roles = false`";
        notes.warn(block, Topic::Baseline, message.into());
    }
    let others: Vec<_> =
        roles.iter().filter_map(Value::text).filter(|it| !is_baseline(it)).collect();
    if !others.is_empty() {
        let message = format!(
            "grants {} on the whole project, and a profile takes nothing away: remove them from \
             `project_roles`, and bind what is still needed on single resources",
            others.join(", ")
        );
        notes.warn(block, Topic::ProjectRoles, message);
    }
}

fn is_baseline(short_name: &str) -> bool {
    BASELINE_ROLES.iter().any(|role| role.strip_prefix("roles/") == Some(short_name))
}

fn prefixes(blueprint: &Blueprint, neighbours: &[String], notes: &mut Notes) {
    let controllers = blueprint.of_kind(Kind::Controller);
    let named: Vec<_> = controllers
        .filter_map(|it| Some((it, features::cluster_name(blueprint, it).ok()?)))
        .collect();
    for (controller, own) in &named {
        let beside = named.iter().filter(|(it, _)| it.id != controller.id).map(|(_, name)| name);
        for other in beside.chain(neighbours) {
            let (ours, theirs) = (format!("{own}-"), format!("{other}-"));
            let overlap = if ours == theirs {
                format!("has the prefix {ours}, as another cluster does")
            } else if theirs.starts_with(&ours) {
                format!("has the prefix {ours}, which covers every VM of the cluster {other}")
            } else if ours.starts_with(&theirs) {
                format!("has the prefix {ours}, which lies within that of the cluster {other}")
            } else {
                continue;
            };
            let message = format!(
                "{overlap}, so one controller could take over the other's VMs: choose another \
                 `slurm_cluster_name`, or list one prefix for each nodeset"
            );
            notes.warn(controller, Topic::Prefix, message);
        }
        let deployment = blueprint.input(controller, "deployment_name");
        let letters =
            deployment.text().unwrap_or_default().chars().skip_while(|it| !it.is_alphabetic());
        let is_derived = blueprint.input(controller, "slurm_cluster_name").text().is_none();
        if is_derived && letters.filter(char::is_ascii_alphanumeric).count() > own.len() {
            let message = format!(
                "has the prefix {own}-, cut from the deployment's name, so a deployment that \
                 starts alike shares it: for a new cluster, set `slurm_cluster_name`"
            );
            notes.warn(controller, Topic::Prefix, message);
        }
    }
}

/// No profile reads storage project-wide, so each bucket must name the accounts that read it.
fn readers(blueprint: &Blueprint, draft: &Draft, notes: &mut Notes) {
    let mut reads = BTreeSet::new();
    for module in &blueprint.modules {
        let Some(own) = draft.index_of(module) else { continue };
        let mut add = |input, index| {
            let sources = blueprint.sources(module, input).into_iter();
            let wanted =
                if input == "network_storage" { Kind::Storage } else { Kind::StartupScript };
            reads.extend(sources.filter(|it| it.kind == wanted).map(|it| (&it.id, index)));
        };
        add("network_storage", own);
        match module.kind {
            Kind::Controller => {
                add("controller_startup_script", own);
                for member in features::members(blueprint, module) {
                    let Some(index) = draft.index_of(member) else { continue };
                    add("network_storage", index);
                    // No module has an output of this name, so `use` does not fill it.
                    if member.kind == Kind::Login && module.sets("login_startup_script") {
                        add("login_startup_script", index);
                    }
                }
            }
            Kind::Nodeset | Kind::DynamicNodeset | Kind::Packer => add("startup_script", own),
            _ => {}
        }
    }
    for source in &blueprint.modules {
        let readers = reads.range((&source.id, 0)..=(&source.id, usize::MAX));
        let readers: Vec<_> = readers.map(|(_, index)| &draft.identities[*index]).collect();
        match source.kind {
            _ if readers.is_empty() => {}
            Kind::StartupScript => bucket_viewers(blueprint, source, &readers, notes),
            _ => mounted_bucket(blueprint, source, &readers, notes),
        }
    }
}

fn bucket_viewers(
    blueprint: &Blueprint,
    script: &Module,
    readers: &[&Identity],
    notes: &mut Notes,
) {
    let viewers = blueprint.input(script, "bucket_viewers").items();
    let is_listed = |identity: &Identity| {
        identity
            .email()
            .is_some_and(|it| viewers.contains(&Value::Text(format!("serviceAccount:{it}"))))
    };
    let absent =
        readers.iter().filter(|it| !is_listed(it)).map(|it| match (it.block, it.email()) {
            (Some(block), _) => format!("$({}.service_account_iam_email)", block.id),
            (None, Some(email)) => format!("serviceAccount:{email}"),
            (None, None) => format!("the account of [identity.{}]", it.name),
        });
    let absent = absent.collect::<Vec<_>>().join(", ");
    if absent.is_empty() {
        return;
    }
    let message = if viewers.iter().any(|it| matches!(it, Value::Unknown(_))) {
        format!(
            "has `bucket_viewers` that are not known before deployment: check that they include {absent}"
        )
    } else {
        format!("cannot be read by VMs that run it: add {absent} to its `bucket_viewers`")
    };
    notes.warn(script, Topic::BucketViewers, message);
}

fn mounted_bucket(
    blueprint: &Blueprint,
    storage: &Module,
    readers: &[&Identity],
    notes: &mut Notes,
) {
    if storage.name == "cloud-storage-bucket"
        || blueprint.input(storage, "fs_type").text() == Some("gcsfuse")
    {
        let names: Vec<_> = readers.iter().map(|it| format!("[identity.{}]", it.name)).collect();
        let message = format!(
            "is a mounted bucket, which no profile may read: add it to `bucket_bindings` of {}, \
             with the role that its users need",
            names.join(", ")
        );
        notes.warn(storage, Topic::Storage, message);
    }
}

fn unsupported(blueprint: &Blueprint, notes: &mut Notes) {
    for controller in blueprint.of_kind(Kind::Controller) {
        for (setting, need) in [
            ("controller_network_attachment", "let the controller write to Slurm's bucket"),
            ("controller_project_id", "check which project the controller's account must be in"),
        ] {
            if blueprint.input(controller, setting).is_filled() != Ok(false) {
                let message = format!("sets `{setting}`, which no flag covers: {need}");
                notes.warn(controller, Topic::Unsupported, message);
            }
        }
    }
}

/// What has changed since the deployment, in the accounts' blocks.
fn since(deployed: &Blueprint, blueprint: &Blueprint, notes: &mut Notes) {
    let name = |of: &Blueprint, block: &Module| of.input(block, "name");
    let has_baseline = |of: &Blueprint, block: &Module| {
        of.input(block, "project_roles").items().iter().filter_map(Value::text).any(is_baseline)
    };
    let olds: Vec<_> = deployed.of_kind(Kind::Account).map(|it| (it, name(deployed, it))).collect();
    for block in blueprint.of_kind(Kind::Account) {
        let now = name(blueprint, block);
        let by_id = olds.iter().find(|(old, _)| old.id == block.id);
        let Some((old, before)) = by_id.or(olds.iter().find(|(_, before)| *before == now)) else {
            continue;
        };
        let change = if old.id != block.id {
            Some(format!("was deployed with the id `{}`", old.id))
        } else if old.group != block.group {
            Some(format!("was deployed in the group `{}`", old.group))
        } else {
            (*before != now)
                .then(|| format!("was deployed with `name: {}`", before.text().unwrap_or("...")))
        };
        if let Some(change) = change {
            let message = format!(
                "{change}, so Terraform would destroy and recreate the account: put that back"
            );
            notes.warn(block, Topic::RecreatedAccount, message);
        }
        if has_baseline(deployed, old) && !has_baseline(blueprint, block) {
            let message = "granted the baseline when it was deployed. If a profile takes it over, \
                           the old owner's delete can come last and silently remove it: put it \
                           back in `project_roles`";
            notes.warn(block, Topic::Baseline, message.into());
        }
    }
}
