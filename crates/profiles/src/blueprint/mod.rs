//! A Cluster Toolkit blueprint: its modules, and the values that gcluster would give them.

mod value;

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Yaml;
use serde_saphyr::Spanned;

use crate::gcloud::Unreadable;
pub(crate) use value::Value;

/// A blueprint that has been read, with its expressions still to be worked out.
#[derive(Debug)]
pub struct Blueprint {
    vars: Settings,
    pub(crate) modules: Vec<Module>,
    by_id: BTreeMap<String, usize>,
}

#[derive(Debug)]
pub(crate) struct Module {
    pub(crate) id: String,
    pub(crate) line: u64,
    pub(crate) group: String,
    pub(crate) kind: Kind,
    /// The last part of the module's source.
    pub(crate) name: String,
    uses: Vec<String>,
    settings: Settings,
}

/// The modules that bear on accounts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Account,
    /// Cluster Toolkit's own module for profiles.
    Profile,
    /// A module as `profile plan` writes it: a local one that is given an account.
    Planned,
    Controller,
    Login,
    Partition,
    Nodeset,
    TpuNodeset,
    DynamicNodeset,
    Packer,
    StartupScript,
    Network,
    ExistingNetwork,
    Storage,
    /// One of the user's own, of which nothing is known.
    Local,
    Other,
}

type Settings = BTreeMap<String, Yaml>;

impl Blueprint {
    pub fn parse(text: &str) -> Result<Self, Unreadable> {
        let Document { vars, deployment_groups } = yaml(text)?;
        let Some(groups) = deployment_groups else {
            return Err(Unreadable(
                "no `deployment_groups`, so this is not a blueprint; \
                 a file with only `vars` goes after --deployment-file"
                    .into(),
            ));
        };
        let (mut modules, mut by_id) = (Vec::new(), BTreeMap::new());
        for Group { group, modules: blocks } in groups {
            for Block { id, source, uses, settings } in blocks.unwrap_or_default() {
                let (line, id) = (id.referenced.line(), id.value);
                if by_id.insert(id.clone(), modules.len()).is_some() {
                    return Err(Unreadable(format!(
                        "line {line}: a second module has the id `{id}`; give each its own"
                    )));
                }
                let (kind, name) = Kind::of(&source);
                let (uses, settings) = (uses.unwrap_or_default(), settings.unwrap_or_default());
                modules.push(Module { id, line, group: group.clone(), kind, name, uses, settings });
            }
        }
        if let Some(extra) = modules.get(MAX_MODULES) {
            return Err(Unreadable(format!(
                "line {}: a blueprint may have {MAX_MODULES} modules at most; split it",
                extra.line
            )));
        }
        let unknown = modules.iter().find_map(|module| {
            Some((module, module.uses.iter().find(|id| !by_id.contains_key(*id))?))
        });
        if let Some((Module { id, line, .. }, used)) = unknown {
            return Err(Unreadable(format!(
                "line {line}: `{id}` uses `{used}`, and no module has that id; correct `use`"
            )));
        }
        for index in 0..modules.len() {
            let module = &modules[index];
            let uses_account =
                module.uses.iter().any(|id| modules[by_id[id]].kind == Kind::Account);
            if module.kind == Kind::Local && (uses_account || module.sets(EMAIL)) {
                modules[index].kind = Kind::Planned;
            }
        }
        Ok(Self { vars: vars.unwrap_or_default(), modules, by_id })
    }

    /// Takes the `vars` of a deployment file, as `gcluster --deployment-file` does.
    pub fn apply_deployment_file(&mut self, text: &str) -> Result<(), Unreadable> {
        let Document { vars, .. } = yaml(text)?;
        let missing = || Unreadable("no `vars`, so this is not a deployment file".into());
        self.vars.extend(vars.ok_or_else(missing)?);
        Ok(())
    }

    /// Sets a variable to a YAML value, as `gcluster --vars` does.
    pub fn set_var(&mut self, name: &str, value: &str) {
        self.vars.insert(name.to_owned(), yaml(value).unwrap_or_else(|_| value.into()));
    }

    pub(crate) fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Module> {
        self.modules.iter().filter(move |module| module.kind == kind)
    }

    pub(crate) fn module(&self, id: &str) -> Option<&Module> {
        self.modules.get(*self.by_id.get(id)?)
    }

    /// The modules in `use`, in their order.
    pub(crate) fn used<'a>(&'a self, module: &'a Module) -> impl Iterator<Item = &'a Module> {
        module.uses.iter().filter_map(|id| self.module(id))
    }

    /// The modules from which an input comes: those that its setting names, or else those in `use`.
    pub(crate) fn sources<'a>(&'a self, module: &'a Module, input: &str) -> Vec<&'a Module> {
        let Some(setting) = module.settings.get(input) else {
            return self.used(module).collect();
        };
        let text = setting.to_string();
        let ids: BTreeSet<_> = references(&text).map(|(id, _)| id).collect();
        ids.into_iter().filter_map(|id| self.module(id)).collect()
    }
}

/// Whatever in an expression looks like `MODULE.OUTPUT` or `vars.NAME`, as those two parts.
pub(crate) fn references(expression: &str) -> impl Iterator<Item = (&str, &str)> {
    expression.split(|it: char| !value::is_name_char(it) && it != '.').filter_map(|path| {
        let mut parts = path.strip_prefix("module.").unwrap_or(path).split('.');
        Some((parts.next()?, parts.next()?))
    })
}

impl Module {
    pub(crate) fn sets(&self, input: &str) -> bool {
        self.settings.contains_key(input)
    }
}

impl Kind {
    /// Whether its outputs include the address of an account.
    pub(crate) fn gives_account(self) -> bool {
        matches!(self, Self::Account | Self::Profile | Self::Planned)
    }

    /// A source is a path, or a Git address that ends in one and may have a query.
    fn of(source: &str) -> (Self, String) {
        let path = source.split('?').next().unwrap_or_default().trim_end_matches('/');
        let name = path.rsplit('/').next().unwrap_or_default();
        // The Toolkit's modules are all at modules/CATEGORY/NAME, in whichever copy of it.
        let is_toolkits = path.rsplit('/').nth(2) == Some("modules");
        let kind = match name {
            "service-account" => Self::Account,
            "service-account-profiles" => Self::Profile,
            "schedmd-slurm-gcp-v6-controller" => Self::Controller,
            "schedmd-slurm-gcp-v6-login" => Self::Login,
            "schedmd-slurm-gcp-v6-partition" => Self::Partition,
            "schedmd-slurm-gcp-v6-nodeset" => Self::Nodeset,
            "schedmd-slurm-gcp-v6-nodeset-tpu" => Self::TpuNodeset,
            "schedmd-slurm-gcp-v6-nodeset-dynamic" => Self::DynamicNodeset,
            "custom-image" => Self::Packer,
            "startup-script" => Self::StartupScript,
            "pre-existing-vpc" | "pre-existing-subnetwork" => Self::ExistingNetwork,
            "cloud-storage-bucket" | "pre-existing-network-storage" => Self::Storage,
            "vpc" | "multivpc" | "gpu-rdma-vpc" if is_toolkits => Self::Network,
            _ if is_toolkits => Self::Other,
            _ => Self::Local,
        };
        (kind, name.to_owned())
    }
}

#[derive(Deserialize)]
struct Document {
    vars: Option<Settings>,
    deployment_groups: Option<Vec<Group>>,
}

#[derive(Deserialize)]
struct Group {
    group: String,
    modules: Option<Vec<Block>>,
}

#[derive(Deserialize)]
struct Block {
    id: Spanned<String>,
    source: String,
    #[serde(rename = "use")]
    uses: Option<Vec<String>>,
    settings: Option<Settings>,
}

/// The parser's own budgets bound depth and the expansion of aliases.
fn yaml<T: DeserializeOwned>(text: &str) -> Result<T, Unreadable> {
    // For gcluster, `no` and `on` are text.
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| Unreadable(explain(&error)))
}

/// The parser's own words for its budgets name neither a limit nor a cure.
fn explain(error: &serde_saphyr::Error) -> String {
    let text = error.to_string();
    if !["budget breached", "recursion limit", "alias replay"].iter().any(|it| text.starts_with(it))
    {
        return format!("not the YAML of a blueprint: {text}");
    }
    format!(
        "line {}: with its aliases unfolded, a document may have 64 levels, 250000 values and \
         64 MiB of text; split it",
        error.location().map_or(1, |it| it.line())
    )
}

/// The input, and the output, that holds an account's address.
pub(crate) const EMAIL: &str = "service_account_email";
const MAX_MODULES: usize = 1000;
