//! One `[identity.NAME]`.

use std::collections::BTreeSet;

use super::keys::{At, Keys};
use super::roles::{self, Contents};
use super::{Deployment, bindings};
use crate::plan::BINDING_KINDS;
use crate::{Flag, Identity, Profile, denylist, names};

/// Without a profile there is no identity, though its other keys are still checked.
pub(super) fn read<'a>(
    name: At<&'a str>,
    mut keys: Keys<'a>,
    deployment: &Deployment<'a>,
) -> Option<Identity> {
    keys.fits(name, &names::LABEL);
    keys.require("profile", "an identity").require("account", "an identity");
    let chosen = keys.choice("profile", &Profile::ALL.map(Profile::name));
    let profile = Profile::ALL.into_iter().find(|profile| Some(profile.name()) == chosen);
    let settings = deployment.defaults.overridden(&mut keys);
    let account = keys.shaped("account", &names::ACCOUNT);
    let flags = flags(&mut keys, profile);
    refuse_keys_of_other_profiles(&mut keys, profile);

    let mut targets = keys.list("act_as", &names::ACCOUNT);
    if profile == Some(Profile::ImageBuilder) {
        targets.extend(account);
    }
    let act_as = act_as(&keys, &targets, deployment);
    if profile == Some(Profile::Controller) && !keys.has_entries("act_as") {
        keys.warn(
            name.at,
            "without `act_as`, the controller can create no node that has an account",
        );
    }
    let contents = Contents {
        title: keys.shaped("custom_profile_name", &names::TITLE).map(|it| it.value),
        listed: custom_permissions(&mut keys, &flags),
        flags: &flags,
    };
    let custom_roles = keys.list("custom_roles", &names::CUSTOM_ROLE);
    let bindings = bindings::read(&mut keys, deployment.project);
    if profile == Some(Profile::Custom) {
        check_custom(&mut keys, &flags);
    }
    let (role, scoped) = roles::read(&mut keys, name, profile, contents, deployment, settings);
    keys.finish();
    Some(Identity {
        name: name.value.into(),
        profile: profile?,
        account: account.map(|it| address(it.value, deployment)).unwrap_or_default(),
        flags,
        baseline: settings.baseline,
        role,
        scoped,
        custom_roles: custom_roles.iter().map(|it| it.value.into()).collect(),
        act_as,
        bindings,
        wait_seconds: settings.wait_seconds,
    })
}

fn flags(keys: &mut Keys<'_>, profile: Option<Profile>) -> BTreeSet<Flag> {
    let mut flags = BTreeSet::new();
    for flag in Flag::ALL {
        let name = flag.name();
        // Nodesets use placement unless they are told not to.
        let value = flag == Flag::PlacementPolicies && profile == Some(Profile::Controller);
        let set = keys.boolean(name).unwrap_or(At { value, at: keys.at });
        let Some(profile) = profile.filter(|_| set.value) else { continue };
        let danger = format!("`{name}` gives setMetadata, and so root, on every VM in the project");
        if profile.takes(flag) {
            flags.insert(flag);
            if flag.manages_groups() {
                keys.warn(set.at, format!("{danger}; give such a cluster a project of its own"));
            }
        } else if profile == Profile::Custom {
            keys.refuse(set.at, format!("{danger}; only slurm-controller may have it"));
        } else {
            keys.warn(set.at, format!("`{name}` is ignored: {} takes no flags", profile.name()));
        }
    }
    flags
}

fn refuse_keys_of_other_profiles(keys: &mut Keys<'_>, profile: Option<Profile>) {
    use Profile::{Controller, Custom, ImageBuilder};
    const OWNERS: [(&str, &[Profile]); 7] = [
        ("act_as", &[Controller]),
        ("slurm_cluster_name", &[Controller]),
        ("scope_delete_and_start", &[Controller]),
        ("instance_name_prefixes", &[Controller, ImageBuilder]),
        ("custom_profile_name", &[Custom]),
        ("custom_permissions", &[Custom]),
        ("custom_roles", &[Custom]),
    ];
    for (key, owners) in OWNERS {
        if let Some(at) = keys.place(key)
            && profile.is_some_and(|profile| !owners.contains(&profile))
        {
            let owners: Vec<_> = owners.iter().map(|owner| owner.name()).collect();
            keys.refuse(at, format!("`{key}` is only for {}; remove it", owners.join(" and ")));
        }
    }
}

fn act_as(keys: &Keys<'_>, targets: &[At<&str>], deployment: &Deployment<'_>) -> BTreeSet<String> {
    let mut addresses = BTreeSet::new();
    let Some(project) = deployment.project else { return addresses };
    let ending = format!("@{}", names::account_domain(project));
    for target in targets {
        let address = address(target.value, deployment);
        if !address.ends_with(&ending) {
            let rule = format!("actAs is given only on accounts that end in {ending}");
            keys.refuse(target.at, format!("{address} is of another project; {rule}"));
        } else if let Some(address) = addresses.replace(address) {
            keys.refuse(target.at, format!("{address} is listed twice"));
        }
    }
    addresses
}

fn address(account: &str, deployment: &Deployment<'_>) -> String {
    if account.contains('@') {
        return account.into();
    }
    format!("{account}@{}", names::account_domain(deployment.project.unwrap_or("PROJECT")))
}

fn custom_permissions<'a>(keys: &mut Keys<'a>, flags: &BTreeSet<Flag>) -> Vec<&'a str> {
    let listed = keys.list("custom_permissions", &names::PERMISSION);
    for &At { value, at } in &listed {
        if let Some(why) = denylist::permission(value) {
            keys.refuse(at, format!("{value} {why}, so no custom profile may hold it; remove it"));
        } else if let Some(flag) = flags.iter().find(|it| it.permissions().any(|it| it == value)) {
            keys.refuse(at, format!("`{}` gives {value} already; remove it here", flag.name()));
        }
    }
    listed.iter().map(|it| it.value).collect()
}

fn check_custom(keys: &mut Keys<'_>, flags: &BTreeSet<Flag>) {
    keys.require("custom_profile_name", "a custom profile");
    let mut lists =
        BINDING_KINDS.iter().map(|kind| kind.key).chain(["custom_permissions", "custom_roles"]);
    if flags.is_empty() && !lists.any(|key| keys.has_entries(key)) {
        keys.refuse(keys.at, "a custom profile needs a permission, a role, a flag or a binding");
    }
}
