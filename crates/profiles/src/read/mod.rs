//! From a profile file's text to a plan, or to everything that is wrong with it.

mod bindings;
mod identity;
mod keys;
mod roles;

use std::collections::BTreeMap;

use jiff::SignedDuration;
use toml::de::DeTable;

pub use keys::Problem;
use keys::{At, Keys, Report};

use crate::{Identity, Plan, names};

impl Plan {
    pub fn from_toml(text: &str) -> Result<Self, Vec<Problem>> {
        let report = Report::default();
        // What the parser makes of the text after a syntax error is a guess, so it is not checked.
        let table = DeTable::parse(text).map_err(|error| {
            report.errors.add(error.span().map_or(0, |span| span.start), error.message());
            report.errors.locate(text)
        })?;
        let plan = read(Keys::new(table.get_ref(), 0, &report));
        let errors = report.errors.locate(text);
        if !errors.is_empty() {
            return Err(errors);
        }
        Ok(Self { warnings: report.warnings.locate(text), ..plan })
    }
}

/// What the top of the file says to every identity. A name is absent if it was refused.
struct Deployment<'a> {
    project: Option<&'a str>,
    name: Option<&'a str>,
    defaults: Settings<'a>,
}

/// The keys that the top of the file may set for all identities, and each may set for itself.
#[derive(Clone, Copy)]
struct Settings<'a> {
    baseline: bool,
    wait_seconds: u64,
    suffix: Option<&'a str>,
    deletion_policy: &'static str,
}

impl<'a> Settings<'a> {
    const DEFAULT: Self =
        Self { baseline: true, wait_seconds: 30, suffix: None, deletion_policy: "DELETE" };

    fn overridden(self, keys: &mut Keys<'a>) -> Self {
        let suffix = keys.shaped("custom_role_suffix", &names::SUFFIX);
        if let Some(At { value: "scoped", at }) = suffix {
            keys.refuse(at, "`scoped` ends the ids of name-scoped roles; choose another suffix");
        }
        let policy = keys.choice("custom_role_deletion_policy", &["DELETE", "ABANDON", "PREVENT"]);
        Self {
            baseline: keys.boolean("grant_baseline_roles").map_or(self.baseline, |it| it.value),
            wait_seconds: wait_seconds(keys).unwrap_or(self.wait_seconds),
            suffix: suffix.map(|it| it.value).or(self.suffix),
            deletion_policy: policy.unwrap_or(self.deletion_policy),
        }
    }
}

fn read(mut keys: Keys<'_>) -> Plan {
    keys.require("project_id", "the file").require("deployment_name", "the file");
    let deployment = Deployment {
        project: keys.shaped("project_id", &names::PROJECT).map(|it| it.value),
        name: keys.shaped("deployment_name", &names::LABEL).map(|it| it.value),
        defaults: Settings::DEFAULT.overridden(&mut keys),
    };
    if !keys.has_entries("identity") {
        keys.refuse(0, "the file needs at least one [identity.NAME]");
    }
    let identities: Vec<_> = (keys.tables("identity").into_iter())
        .filter_map(|(name, keys)| {
            Some(At { value: identity::read(name, keys, &deployment)?, at: name.at })
        })
        .collect();
    check_owners(&identities, &keys);
    check_targets(&identities, &keys);
    if let Some(at) =
        identities.iter().flat_map(|it| it.value.roles().map(|_| it.at)).nth(MAX_ROLES)
    {
        keys.refuse(at, format!("a project holds {MAX_ROLES} custom roles, and this makes more; use a second project"));
    }
    keys.finish();
    Plan {
        project: deployment.project.unwrap_or_default().into(),
        deployment: deployment.name.unwrap_or_default().into(),
        identities: identities.into_iter().map(|it| it.value).collect(),
        warnings: Vec::new(),
    }
}

/// Terraform's time provider takes only one unit, so `1m30s` has to become seconds.
fn wait_seconds(keys: &mut Keys<'_>) -> Option<u64> {
    let At { value, at } = keys.text("iam_propagation_wait")?;
    let wait = value.parse::<SignedDuration>().ok();
    let wait = wait.filter(|wait| !wait.is_negative() && *wait <= SignedDuration::from_hours(1));
    if wait.is_none() {
        keys.refuse(at, format!("{value:?} must be a time from 0s to 1h, such as 30s or 1m30s"));
    }
    wait.map(|wait| wait.as_secs_f64().ceil() as u64)
}

/// If two Terraform resources hold one grant, destroying either takes it from both.
fn check_owners(identities: &[At<Identity>], keys: &Keys<'_>) {
    let mut owners = BTreeMap::new();
    for At { value: identity, at } in identities.iter().filter(|it| !it.value.account.is_empty()) {
        let project = identity.project_grants().into_iter().map(|grant| match grant.label {
            "baseline" => ("the baseline".to_owned(), "set `grant_baseline_roles = false` on one"),
            _ => (grant.role.to_owned(), "remove one"),
        });
        let act_as = identity.act_as.iter().map(|it| format!("actAs on {it}"));
        let bound = identity.bindings.iter().map(ToString::to_string);
        let grants = project.chain(act_as.chain(bound).map(|grant| (grant, "remove one")));
        for (grant, cure) in grants.collect::<BTreeMap<_, _>>() {
            if let Some(other) = owners.insert((&identity.account, grant.clone()), &identity.name) {
                keys.refuse(
                    *at,
                    format!(
                        "`{other}` also gives {grant} to {}, and a grant must have one owner; {cure}",
                        identity.account
                    ),
                );
            }
        }
    }
}

/// Whoever can attach an account to a VM can do all that the account can.
fn check_targets(identities: &[At<Identity>], keys: &Keys<'_>) {
    let strong: BTreeMap<_, _> = (identities.iter().map(|it| &it.value))
        .filter(|it| it.role.is_some() || !it.custom_roles.is_empty())
        .map(|it| (&it.account, &it.name))
        .collect();
    for At { value: identity, at } in identities {
        let others = identity.act_as.iter().filter(|&target| *target != identity.account);
        for other in others.filter_map(|target| strong.get(target)) {
            let name = &identity.name;
            keys.warn(*at, format!("`{name}` acts as `{other}`, and so can use its roles too"));
        }
    }
}

const MAX_ROLES: usize = 300;
