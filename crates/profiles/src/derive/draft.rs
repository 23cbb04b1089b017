//! One identity for each account that the blueprint's clusters and image builds run as.

use std::collections::{BTreeMap, BTreeSet};

use super::features::{self, Subnetwork};
use super::{FILL_IN, Notes, Topic};
use crate::blueprint::{Blueprint, EMAIL, Kind, Module, Value};
use crate::gcloud::Unreadable;
use crate::{BASELINE_ROLES, Flag, Profile, names};

pub(super) struct Draft<'a> {
    pub(super) project: String,
    pub(super) deployment: String,
    pub(super) identities: Vec<Identity<'a>>,
}

pub(super) struct Identity<'a> {
    pub(super) name: String,
    pub(super) profile: Profile,
    pub(super) account: Account,
    /// The modules whose VMs run as it.
    pub(super) users: Vec<&'a Module>,
    /// The service-account module that makes it.
    pub(super) block: Option<&'a Module>,
    /// The baseline roles that the block grants.
    pub(super) block_baseline: Vec<&'static str>,
    /// `None` for a name that is not known.
    pub(super) clusters: BTreeSet<Option<String>>,
    /// Indexes of identities.
    pub(super) act_as: BTreeSet<usize>,
    pub(super) flags: BTreeMap<Flag, Need>,
    pub(super) subnetworks: BTreeSet<Subnetwork>,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Account {
    Existing(String),
    /// To be made, in place of the project's default account.
    New(String),
    /// With the expression.
    Unknown(String),
}

pub(super) enum Need {
    /// With the module and setting that need it.
    On(String),
    Unknown,
}

impl<'a> Draft<'a> {
    pub(super) fn new(blueprint: &'a Blueprint, notes: &mut Notes) -> Result<Self, Unreadable> {
        let controllers: Vec<_> = blueprint.of_kind(Kind::Controller).collect();
        let Some(first) = controllers.first().copied().or(blueprint.of_kind(Kind::Packer).next())
        else {
            return Err(Unreadable(
                "no schedmd-slurm-gcp-v6-controller or packer/custom-image module, so no \
                 built-in profile applies; write a `custom` one by hand"
                    .into(),
            ));
        };
        if let Some(Module { line, .. }) = controllers.get(MAX_CONTROLLERS) {
            return Err(Unreadable(format!(
                "line {line}: a blueprint may have {MAX_CONTROLLERS} controllers at most; split it"
            )));
        }
        let text = |name| {
            let values = [blueprint.input(first, name), blueprint.var(name)];
            values.iter().find_map(Value::text).unwrap_or_default().to_owned()
        };
        let (project, deployment) = (text("project_id"), text("deployment_name"));
        let mut draft = Self { project, deployment, identities: Vec::new() };

        // An account that serves several ends gets the first of their profiles, which is the widest.
        let indexes: Vec<_> =
            controllers.iter().map(|it| draft.add(blueprint, it, notes)).collect();
        for kind in
            [Kind::Packer, Kind::Nodeset, Kind::TpuNodeset, Kind::DynamicNodeset, Kind::Login]
        {
            blueprint.of_kind(kind).for_each(|module| _ = draft.add(blueprint, module, notes));
        }
        for (controller, index) in controllers.into_iter().zip(indexes) {
            draft.equip(blueprint, controller, index, notes);
        }
        Ok(draft)
    }

    /// The index of the identity that a module's VMs run as.
    pub(super) fn index_of(&self, module: &Module) -> Option<usize> {
        self.identities.iter().position(|it| it.users.iter().any(|user| user.id == module.id))
    }

    fn add(&mut self, blueprint: &'a Blueprint, module: &'a Module, notes: &mut Notes) -> usize {
        let (profile, word) = match module.kind {
            Kind::Controller => (Profile::Controller, "controller"),
            Kind::Packer => (Profile::ImageBuilder, "builder"),
            Kind::Login => (Profile::Login, "login"),
            _ => (Profile::Compute, "compute"),
        };
        let given = match blueprint.input(module, EMAIL) {
            Value::Unknown(expression) => Some(Account::Unknown(expression)),
            value => value
                .text()
                .filter(|it| *it != "default" && !it.ends_with("@developer.gserviceaccount.com"))
                .map(|email| Account::Existing(email.to_owned())),
        };
        let shares = |it: &Identity| match &given {
            Some(account) => it.account == *account,
            None => it.profile == profile && it.is_new() && profile != Profile::Controller,
        };
        if let Some(index) = self.identities.iter().position(shares) {
            self.identities[index].users.push(module);
            return index;
        }

        let makes = |it: &&Module| match (&given, blueprint.email(it)) {
            (Some(Account::Existing(given)), Value::Text(made))
            | (Some(Account::Unknown(given)), Value::Unknown(made)) => *given == made,
            _ => false,
        };
        let block = blueprint.of_kind(Kind::Account).find(makes);
        let wish = block.and_then(|it| Some(blueprint.input(it, "name").text()?.to_lowercase()));
        let planned = blueprint.of_kind(Kind::Planned).find(makes).map(|it| it.name.clone());
        let name = self.free_name(
            planned.or(wish).filter(|it| names::LABEL.fits(it)).as_deref().unwrap_or(word),
        );
        if let Some(Account::Unknown(expression)) = &given {
            notes.unknown(module, &format!("`account` of [identity.{name}]"), expression);
        }
        let roles =
            block.map(|it| blueprint.input(it, "project_roles").items()).unwrap_or_default();
        let is_granted =
            |role: &&str| roles.iter().any(|it| it.text() == role.strip_prefix("roles/"));
        self.identities.push(Identity {
            account: given.unwrap_or_else(|| Account::New(self.new_address(&name))),
            name,
            profile,
            users: vec![module],
            block,
            block_baseline: BASELINE_ROLES.into_iter().filter(is_granted).collect(),
            clusters: BTreeSet::new(),
            act_as: BTreeSet::new(),
            flags: BTreeMap::new(),
            subnetworks: BTreeSet::new(),
        });
        self.identities.len() - 1
    }

    fn free_name(&self, wish: &str) -> String {
        let mut name = wish.to_owned();
        for number in 2.. {
            if self.identities.iter().all(|it| it.name != name) {
                break;
            }
            name = format!("{wish}{number}");
        }
        name
    }

    /// As the service-account module would name it, with the deployment cut to make 30 characters.
    fn new_address(&self, name: &str) -> String {
        let start: String =
            self.deployment.chars().take(29usize.saturating_sub(name.len())).collect();
        format!("{}-{name}@{}", start.trim_end_matches('-'), names::account_domain(&self.project))
    }

    /// Gives a controller's identity what its cluster needs.
    fn equip(
        &mut self,
        blueprint: &'a Blueprint,
        controller: &'a Module,
        index: usize,
        notes: &mut Notes,
    ) {
        let members = features::members(blueprint, controller);
        // Terraform makes the login VMs, and others those of a dynamic nodeset.
        let created =
            members.iter().filter(|it| matches!(it.kind, Kind::Nodeset | Kind::TpuNodeset));
        let mut act_as: Vec<_> = created.filter_map(|it| self.index_of(it)).collect();
        let identity = &mut self.identities[index];
        act_as.extend(identity.builds_images().then_some(index));
        identity.act_as.extend(act_as);
        let place = format!("of [identity.{}]", identity.name);

        let cluster = features::cluster_name(blueprint, controller);
        // A deployment without a name is reported once, and not again for all that follows from it.
        if let Some(expression) =
            cluster.as_ref().err().filter(|_| self.deployment != super::DEPLOYMENT)
        {
            notes.unknown(controller, &format!("the cluster's name {place}"), expression);
        }
        identity.clusters.insert(cluster.ok());

        let modules = || members.iter().copied().chain([controller]);
        let needs: Vec<_> = modules()
            .flat_map(|it| features::needs(blueprint, it).into_iter().map(move |need| (it, need)))
            .collect();
        for (module, (flag, _, setting)) in needs.iter().filter(|(_, need)| need.1 == Ok(true)) {
            if !matches!(identity.flags.get(flag), Some(Need::On(_))) {
                identity.flags.insert(*flag, Need::On(format!("{}: {setting}", module.id)));
            }
        }
        for (module, (flag, switch, _)) in &needs {
            let Err(expression) = switch else { continue };
            if matches!(identity.flags.entry(*flag).or_insert(Need::Unknown), Need::Unknown) {
                notes.unknown(module, &format!("`{}` {place}", flag.name()), expression);
            }
        }

        let nodesets = || members.iter().filter(|it| it.kind == Kind::Nodeset);
        for nodeset in nodesets() {
            for found in features::shared_subnetworks(blueprint, nodeset, &self.project) {
                identity.subnetworks.insert(found.unwrap_or_else(|(network, setting)| {
                    notes.unknown(network, &format!("`subnetwork_bindings` {place}"), setting);
                    Subnetwork {
                        project: FILL_IN.into(),
                        region: FILL_IN.into(),
                        name: FILL_IN.into(),
                    }
                }));
            }
        }
        for local in members.iter().filter(|it| it.kind == Kind::Local) {
            let message = "is not a module of the Toolkit: if it adds nodes, add their flags and \
                           their account by hand";
            notes.warn(local, Topic::Unknown, message.into());
        }
        let used = nodesets().flat_map(|it| blueprint.used(it));
        for local in used.filter(|it| it.kind == Kind::Local) {
            let message = "is not a module of the Toolkit: if it gives a nodeset an external \
                           address or a shared subnetwork, add the flag or the binding by hand";
            notes.warn(local, Topic::Unknown, message.into());
        }
    }
}

impl Identity<'_> {
    pub(super) fn is_new(&self) -> bool {
        matches!(self.account, Account::New(_))
    }

    pub(super) fn builds_images(&self) -> bool {
        self.users.iter().any(|it| it.kind == Kind::Packer)
    }

    pub(super) fn email(&self) -> Option<&str> {
        match &self.account {
            Account::Existing(email) | Account::New(email) => Some(email),
            Account::Unknown(_) => None,
        }
    }
}

const MAX_CONTROLLERS: usize = 20;
