//! From a refusal to the flag, prefix or binding that ends it.

use super::message::Refusal;
use super::{ACT_AS, Cause};
use crate::gcloud::quote;
use crate::table::{self, Scope};
use crate::{BASELINE_ROLES, Flag, Identity, Plan, Profile, denylist, names};

/// What is known of a refused call.
pub(super) struct Call<'a> {
    pub(super) plan: Option<&'a Plan>,
    pub(super) principal: Option<&'a str>,
    /// It went to a managed instance group, to which no name condition applies.
    pub(super) by_group: bool,
}

type Diagnosis = (Cause, String);

impl Call<'_> {
    pub(super) fn diagnose(&self, refusal: &Refusal) -> Diagnosis {
        match refusal {
            Refusal::Permission { permission, resource } => {
                self.permission(permission, resource.as_deref().unwrap_or_default())
            }
            Refusal::Quota(_) => {
                (Cause::Quota, "no grant helps: ask for more quota, or run fewer nodes".into())
            }
            Refusal::RateLimit => {
                (Cause::RateLimit, "none is needed: Slurm's scripts wait and try again".into())
            }
            Refusal::DisabledApi(service) => {
                let service = service.as_deref().map_or("SERVICE".into(), quote);
                (
                    Cause::DisabledApi,
                    format!("no grant helps: run `gcloud services enable {service}`"),
                )
            }
            Refusal::NarrowScopes => (
                Cause::NarrowScopes,
                "no grant helps: put https://www.googleapis.com/auth/cloud-platform in the \
                 `service_account_scopes` of the VM that called"
                    .into(),
            ),
            Refusal::Perimeter => (
                Cause::ServicePerimeter,
                "no grant helps: the call needs a rule in VPC Service Controls".into(),
            ),
            Refusal::PlacementCrash => {
                let (_, cure) = self.permission("compute.resourcePolicies.create", "");
                let crash = "the script crashed before it logged why a placement policy failed";
                (Cause::Unknown, format!("{crash}. The audit log tells; if it was denied: {cure}"))
            }
            Refusal::Other(_) => (
                Cause::Unknown,
                "the message names no permission; look for the call in the audit log".into(),
            ),
        }
    }

    fn permission(&self, permission: &str, resource: &str) -> Diagnosis {
        let caller = self.caller(resource);
        let place =
            caller.map_or("the caller's identity".into(), |it| format!("[identity.{}]", it.name));
        let missing = |cure: String| (Cause::MissingPermission, cure);
        if permission == ACT_AS {
            return act_as(caller, &place, resource.rsplit('/').next().unwrap_or_default());
        }
        let project = part(resource, "projects").filter(|it| it.starts_with(char::is_alphabetic));
        let elsewhere = project.filter(|it| self.plan.is_some_and(|plan| plan.project != *it));
        let binding = binding_for(permission);
        if let Some(project) = elsewhere.filter(|_| binding.is_none()) {
            return missing(format!(
                "the resource is in project {project}, where a profile grants nothing: \
                 have it granted there"
            ));
        }
        let holds = |role: &crate::Role| role.permissions.contains(permission);
        if elsewhere.is_none() {
            if caller.is_some_and(|it| it.role.as_ref().is_some_and(holds)) {
                return not_in_effect(&place);
            }
            if let Some(found) = self.by_name(caller, &place, permission, resource) {
                return found;
            }
            if let Some(cure) = from_table(caller, &place, permission) {
                return missing(cure);
            }
        }
        if let Some(key) = binding {
            let name = resource.split('/').collect::<Vec<_>>();
            let is_bound = |it: &crate::Binding| {
                it.kind.key == key && it.target.values().all(|value| name.contains(&value.as_str()))
            };
            let what = ["buckets", "secrets"].iter().find_map(|it| part(resource, it));
            let what = what.unwrap_or(if resource.is_empty() { "the resource" } else { resource });
            return missing(
                match caller.and_then(|it| it.bindings.iter().find(|it| is_bound(it))) {
                    Some(bound) => format!(
                        "{place} has {} on {what}: choose a role that holds this permission, or \
                     apply the plan",
                        bound.role
                    ),
                    None if names::is_script_bucket(what) => format!(
                        "add the account to `bucket_viewers` of the startup-script module that made \
                     {what}; that module would remove a binding of a profile"
                    ),
                    None => format!(
                        "add {what} to `{key}` of {place}, with a role that holds this permission"
                    ),
                },
            );
        }
        missing(match denylist::permission(permission) {
            Some(why) => format!("no profile grants this, as it {why}: find out what asks for it"),
            None => "no flag grants this: list it in `custom_permissions` of a custom identity, \
                     or grant a role of your own"
                .into(),
        })
    }

    /// Slurm's scripts run on the controller. Of several, the one whose prefix the resource has.
    fn caller(&self, resource: &str) -> Option<&Identity> {
        let identities = self.plan?.identities.iter();
        if let Some(principal) = self.principal {
            return identities.into_iter().find(|it| it.account == principal);
        }
        let controllers: Vec<_> =
            identities.filter(|it| it.profile == Profile::Controller).collect();
        match controllers[..] {
            [only] => Some(only),
            _ => {
                let name = resource.rsplit('/').next()?;
                controllers.into_iter().find(|it| covers(it, name))
            }
        }
    }

    /// For a permission that is granted only on instances with certain names.
    fn by_name(
        &self,
        caller: Option<&Identity>,
        place: &str,
        permission: &str,
        resource: &str,
    ) -> Option<Diagnosis> {
        let is_scoped = match caller {
            Some(identity) => identity.scoped.as_ref()?.role.permissions.contains(permission),
            None => table::rows()
                .iter()
                .any(|it| it.scope == Scope::Name && it.permission == permission),
        };
        if !is_scoped {
            return None;
        }
        if self.by_group {
            let cure = format!(
                "a name condition does not reach a managed group: set `enable_mig`, \
                 `enable_mig_flex` or `enable_tpu_gce` in {place}, whichever the nodeset needs"
            );
            return Some((Cause::MissingPermission, cure));
        }
        let instance = part(resource, "instances")?;
        if caller.is_some_and(|it| covers(it, instance)) {
            return Some(not_in_effect(place));
        }
        // A node is CLUSTER-NODESET-INDEX, and only the cluster's name may have dashes.
        let cure = match instance.rsplitn(3, '-').nth(2) {
            Some(cluster) => format!(
                "set `slurm_cluster_name = \"{cluster}\"` in {place}, or add \"{cluster}-\" to \
                 its `instance_name_prefixes`"
            ),
            None => {
                let start = instance.split_inclusive('-').next().unwrap_or_default();
                format!("add \"{start}\" to `instance_name_prefixes` of {place}")
            }
        };
        let now = match caller.and_then(|it| it.scoped.as_ref()) {
            Some(scoped) => {
                let prefixes: Vec<_> = scoped.prefixes.iter().map(String::as_str).collect();
                format!("it now covers only {}*", prefixes.join("*, "))
            }
            None => "if it has that already, the plan is not applied".into(),
        };
        Some((Cause::WrongPrefix, format!("{cure}; {now}")))
    }
}

fn act_as(caller: Option<&Identity>, place: &str, account: &str) -> Diagnosis {
    if caller.is_some_and(|it| it.act_as.contains(account)) {
        return not_in_effect(place);
    }
    let cure = if account.ends_with("@developer.gserviceaccount.com") {
        format!(
            "the nodes run as the default account, which `act_as` does not take: give the \
             nodeset an account of its own, and add that to `act_as` of {place}"
        )
    } else if caller.is_some_and(|it| it.profile != Profile::Controller) {
        format!("only a slurm-controller may act as other accounts, and {place} is none")
    } else if account.contains('@') {
        format!("add \"{account}\" to `act_as` of {place}")
    } else {
        format!("add the nodes' account to `act_as` of {place}")
    };
    (Cause::MissingActAs, cure)
}

/// The cure for a permission that a profile, a flag or the baseline gives on the project.
fn from_table(caller: Option<&Identity>, place: &str, permission: &str) -> Option<String> {
    let gives = |group: &str| table::of(group).any(|row| row.permission == permission);
    if let Some(role) = BASELINE_ROLES.iter().find(|role| gives(role)) {
        return Some(match caller {
            Some(identity) if identity.baseline => format!("{place} plans {role}: apply it again"),
            _ => format!(
                "grant {role} in one place: the account's `project_roles`, or \
                 `grant_baseline_roles` of {place}"
            ),
        });
    }
    if gives(Profile::Controller.name()) {
        return Some(match caller {
            Some(_) => format!("the slurm-controller profile has it, and {place} is not one"),
            None => "the slurm-controller profile has it with no flag, so the role is out of date \
                     or not bound: apply the plan, and check with `whosit profile drift`"
                .into(),
        });
    }
    // Narrower flags come before those that contain them.
    let flag = Flag::ALL.into_iter().find(|flag| gives(flag.name()))?;
    Some(match caller {
        Some(identity) if !identity.profile.takes(flag) => format!(
            "`{}` grants it, but {place} is a {}, which does not take that flag",
            flag.name(),
            identity.profile.name()
        ),
        _ => format!("set `{} = true` in {place}", flag.name()),
    })
}

fn not_in_effect(place: &str) -> Diagnosis {
    let cure = format!(
        "{place} grants this already: apply the plan, or allow 7 minutes if it was just applied; \
         `whosit profile drift` shows what is bound"
    );
    (Cause::NotInEffect, cure)
}

fn covers(identity: &Identity, instance: &str) -> bool {
    identity.scoped.iter().flat_map(|it| &it.prefixes).any(|it| instance.starts_with(it.as_str()))
}

/// The key of the profile file that grants a permission on one resource.
fn binding_for(permission: &str) -> Option<&'static str> {
    const KEYS: [(&str, &str); 7] = [
        ("storage.", "bucket_bindings"),
        ("secretmanager.", "secret_bindings"),
        ("artifactregistry.", "artifact_registry_bindings"),
        ("bigquery.tables.", "bigquery_dataset_bindings"),
        ("pubsub.topics.", "pubsub_topic_bindings"),
        ("pubsub.subscriptions.", "pubsub_subscription_bindings"),
        ("compute.subnetworks.", "subnetwork_bindings"),
    ];
    KEYS.into_iter().find(|(start, _)| permission.starts_with(start)).map(|(_, key)| key)
}

/// The name that follows a collection in a resource's path.
fn part<'a>(resource: &'a str, collection: &str) -> Option<&'a str> {
    resource.split('/').skip_while(|it| *it != collection).nth(1)
}
