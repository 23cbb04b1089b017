//! What a controller's nodesets ask of it. The settings and defaults are those of Cluster Toolkit
//! v1.95.0, and the later `provisioning_engine` and TPU machine types.

use std::collections::BTreeSet;

use crate::blueprint::{Blueprint, Kind, Module, Value, references};
use crate::{Flag, names};

/// On or off, or the expression that decides it at deployment.
pub(super) type Switch = Result<bool, String>;

/// A subnetwork of a Shared VPC.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Subnetwork {
    pub(super) project: String,
    pub(super) region: String,
    pub(super) name: String,
}

pub(super) fn cluster_name(blueprint: &Blueprint, controller: &Module) -> Result<String, String> {
    let explicit = blueprint.input(controller, "slurm_cluster_name");
    if explicit.is_filled()? {
        return Ok(explicit.text().unwrap_or_default().to_owned());
    }
    match blueprint.input(controller, "deployment_name") {
        Value::Text(name) if !name.is_empty() && !name.contains(super::DEPLOYMENT) => {
            Ok(names::cluster_name(&name))
        }
        Value::Unknown(expression) => Err(expression),
        _ => Err("$(vars.deployment_name)".into()),
    }
}

/// The login nodes and nodesets of a controller, through its partitions.
pub(super) fn members<'a>(blueprint: &'a Blueprint, controller: &'a Module) -> Vec<&'a Module> {
    const NODESETS: [&str; 3] = ["nodeset", "nodeset_tpu", "nodeset_dyn"];
    let inputs = NODESETS.iter().chain(&["login_nodes"]);
    let direct: Vec<_> = inputs.flat_map(|it| blueprint.sources(controller, it)).collect();
    let partitions = direct.iter().filter(|it| it.kind == Kind::Partition);
    let behind =
        partitions.flat_map(|it| NODESETS.iter().flat_map(|key| blueprint.sources(it, key)));
    let ids: BTreeSet<_> = behind.chain(direct.iter().copied()).map(|it| &it.id).collect();
    let kinds = [Kind::Login, Kind::Nodeset, Kind::TpuNodeset, Kind::DynamicNodeset, Kind::Local];
    blueprint.modules.iter().filter(|it| kinds.contains(&it.kind) && ids.contains(&it.id)).collect()
}

/// For each flag that a module bears on, whether it needs it, and the setting that says so.
pub(super) fn needs(blueprint: &Blueprint, module: &Module) -> Vec<(Flag, Switch, &'static str)> {
    let input = |name| blueprint.input(module, name);
    let in_group = || match input("provisioning_engine") {
        Value::Unknown(expression) => Err(expression),
        engine => Ok(engine.text() == Some("MIG")),
    };
    match module.kind {
        Kind::Controller => vec![
            (
                Flag::BigqueryLoad,
                input("enable_bigquery_load").switch(false),
                "enable_bigquery_load",
            ),
            (Flag::Mig, in_group(), "provisioning_engine"),
        ],
        Kind::TpuNodeset => vec![(Flag::Tpu, Ok(true), "TPU nodeset")],
        Kind::Nodeset => {
            let machine = input("machine_type");
            let series = machine.text().and_then(|it| it.split('-').next()).unwrap_or_default();
            let is_tpu =
                machine.is_filled().map(|_| series.starts_with("ct") || series.starts_with("tpu"));
            let placed = input("enable_placement").switch(true);
            let flex = input("dws_flex");
            // The default turns it off, but within a given map `enabled` defaults to true.
            let is_flex = flex.field("enabled").switch(flex != Value::Unset);
            let by_group = flex.field("use_bulk_insert").switch(false).map(|it| !it);
            vec![
                (
                    Flag::PlacementPolicies,
                    both(placed, Ok(!UNPLACED.contains(&series))),
                    "enable_placement",
                ),
                // A reservation may carry a policy of its own.
                (
                    Flag::PlacementPolicies,
                    input("reservation_name").is_filled(),
                    "reservation_name",
                ),
                (
                    Flag::PlacementPolicies,
                    input("future_reservation").is_filled(),
                    "future_reservation",
                ),
                (Flag::PublicIps, input("enable_public_ips").switch(false), "enable_public_ips"),
                (Flag::PublicIps, input("access_config").is_filled(), "access_config"),
                (Flag::PublicIps, has_address(blueprint, module), "additional_networks"),
                (Flag::Mig, in_group(), "provisioning_engine"),
                (Flag::MigFlex, both(is_flex, by_group), "dws_flex"),
                (Flag::TpuGce, is_tpu, "machine_type"),
            ]
        }
        _ => Vec::new(),
    }
}

/// The subnetworks of a nodeset that are in another project. An error holds the module and the
/// setting that do not tell.
pub(super) fn shared_subnetworks<'a>(
    blueprint: &'a Blueprint,
    nodeset: &'a Module,
    own_project: &str,
) -> Vec<Result<Subnetwork, (&'a Module, &'static str)>> {
    let sources = blueprint.sources(nodeset, "subnetwork_self_link");
    let link = |module| from_link(blueprint.input(module, "subnetwork_self_link").text()?);
    let networks = sources.into_iter().filter(|it| it.kind == Kind::ExistingNetwork);
    let each = networks.filter_map(|network| {
        if let Some(subnetwork) = link(network) {
            return Some(Ok(subnetwork));
        }
        let text = |name| blueprint.input(network, name).text().map(str::to_owned);
        let key = if network.name == "pre-existing-vpc" { "project_id" } else { "project" };
        let Some(project) = text(key) else {
            return [key, "subnetwork_self_link"]
                .into_iter()
                .find(|it| network.sets(it))
                .map(|it| Err((network, it)));
        };
        let name = ["subnetwork_name", "network_name"].map(|it| blueprint.input(network, it));
        let name = match name.into_iter().find(|it| *it != Value::Unset) {
            Some(name) => name.text().map(str::to_owned),
            None => Some("default".to_owned()),
        };
        match (text("region"), name) {
            (Some(region), Some(name)) => Some(Ok(Subnetwork { project, region, name })),
            _ => (project != own_project).then_some(Err((network, "subnetwork_name"))),
        }
    });
    let all = link(nodeset).map(Ok).into_iter().chain(each);
    all.filter(|it| !it.as_ref().is_ok_and(|it| it.project == own_project)).collect()
}

fn from_link(link: &str) -> Option<Subnetwork> {
    match link.split_once("projects/")?.1.split('/').collect::<Vec<_>>()[..] {
        [project, "regions", region, "subnetworks", name] => {
            Some(Subnetwork { project: project.into(), region: region.into(), name: name.into() })
        }
        _ => None,
    }
}

/// Whether a further interface of a nodeset has an external address.
fn has_address(blueprint: &Blueprint, nodeset: &Module) -> Switch {
    const INPUT: &str = "additional_networks";
    let written = blueprint.input(nodeset, INPUT).items().into_iter().map(|it| match it {
        Value::Unknown(expression) if expression.starts_with(['$', '(']) => {
            address_in(blueprint, &expression)
        }
        network => network.field("access_config").is_filled(),
    });
    // Of the Toolkit's network modules, only multivpc can be told to give addresses.
    let networks = blueprint.sources(nodeset, INPUT).into_iter().filter(|it| it.name == "multivpc");
    let defaults = networks.map(|it| blueprint.input(it, "network_interface_defaults"));
    any(written.chain(defaults.map(|it| it.field("access_config").is_filled())))
}

/// Such an expression mostly joins literal interfaces to those of the Toolkit's network modules.
/// What any other module gives is not known.
fn address_in(blueprint: &Blueprint, expression: &str) -> Switch {
    let compact: String = expression.split_whitespace().collect();
    let literals = compact.split("access_config").skip(1).map(|rest| {
        match rest.trim_start_matches(['"', '=', ':']) {
            value if value.starts_with("[]") || value.starts_with("null") => Ok(false),
            value if value.starts_with("[{") => Ok(true),
            _ => Err(expression.to_owned()),
        }
    });
    let is_opaque = references(expression).any(|reference| match reference {
        ("vars" | "var", name) => may_hold_address(&blueprint.var(name)),
        (id, _) => (blueprint.module(id))
            .is_some_and(|it| !matches!(it.kind, Kind::Network | Kind::ExistingNetwork)),
    });
    any(literals.chain(is_opaque.then(|| Err(expression.to_owned()))))
}

fn may_hold_address(value: &Value) -> bool {
    match value {
        Value::Unset | Value::Text(_) => false,
        Value::Unknown(_) => true,
        Value::List(items) => items.iter().any(may_hold_address),
        Value::Map(fields) => {
            value.field("access_config").is_filled() != Ok(false)
                || fields.values().any(may_hold_address)
        }
    }
}

/// One that is on decides, even if others are unknown.
fn any(switches: impl Iterator<Item = Switch>) -> Switch {
    switches.max_by_key(|it| (*it == Ok(true), it.is_err())).unwrap_or(Ok(false))
}

/// One side that is off decides, even if the other is unknown.
fn both(left: Switch, right: Switch) -> Switch {
    match (left, right) {
        (Ok(false), _) | (_, Ok(false)) => Ok(false),
        (left, right) => left.and(right),
    }
}

/// Machine series for which Slurm's scripts make no placement policy.
const UNPLACED: [&str; 7] = ["e2", "n1", "t2a", "t2d", "m1", "m2", "m3"];
