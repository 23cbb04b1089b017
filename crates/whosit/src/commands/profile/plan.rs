//! `profile plan`.

use std::io;
use std::path::PathBuf;

use clap::Args;
use serde_json::{Value, json};
use whosit_profiles::table::Basis;
use whosit_profiles::{BASELINE_ROLES, Identity, Role};

use crate::cli::Format;
use crate::{Exit, output};

#[derive(Args)]
pub(crate) struct Options {
    /// The profile file
    file: PathBuf,
    /// Write Terraform here: a root, and a module for each identity
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// List every permission, with its reason
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    format: Format,
}

pub(super) fn run(options: &Options) -> anyhow::Result<Exit> {
    let plan = super::load(&options.file)?;
    for warning in &plan.warnings {
        output::say("warning", format_args!("{}:{warning}", options.file.display()));
    }
    if let Some(folder) = &options.out {
        for module in plan.write(folder)? {
            output::say("note", format_args!("removed {}: its identity is gone", module.display()));
        }
        let modules = output::count(plan.identities.len(), "module");
        output::say("note", format_args!("wrote {modules} and their root to {}", folder.display()));
    }
    if options.format.json {
        output::json(&json!({
            "project_id": plan.project,
            "deployment_name": plan.deployment,
            "identities": plan.identities.iter().map(to_json).collect::<Vec<_>>(),
            "warnings": plan.warnings,
        }))?;
    } else {
        plan.identities.iter().try_for_each(|identity| print(identity, options))?;
    }
    Ok(Exit::Done)
}

fn print(identity: &Identity, options: &Options) -> io::Result<()> {
    let row = |label: &str, text: &str| output::line(format_args!("  {label:<9} {text}"));
    let print_role = |role: &Role, reach: &str| {
        let permissions = output::count(role.permissions.len(), "permission");
        row("role", &format!("{}: {permissions} on {reach}", role.id))?;
        let mut listed = role.permissions.iter().filter(|_| options.all);
        listed.try_for_each(|it| row("", &format!("{it:<38} {}", reason(identity, it))))
    };
    let Identity { name, profile, account, .. } = identity;
    output::line(format_args!("{name}: {} for {account}", profile.name()))?;
    if !identity.flags.is_empty() {
        row("flags", &flags(identity).join(", "))?;
    }
    identity.role.iter().try_for_each(|role| print_role(role, "the project"))?;
    if let Some(scoped) = &identity.scoped {
        let patterns: Vec<_> = scoped.prefixes.iter().map(|prefix| format!("{prefix}*")).collect();
        print_role(&scoped.role, &format!("instances named {}", patterns.join(", ")))?;
    }
    for role in &identity.custom_roles {
        row("role", &format!("{role}, whose contents are not checked"))?;
    }
    identity.act_as.iter().try_for_each(|account| row("acts as", account))?;
    identity.bindings.iter().try_for_each(|binding| row("binding", &binding.to_string()))?;
    let baseline = identity.baseline.then(|| BASELINE_ROLES.join(", "));
    row("baseline", baseline.as_deref().unwrap_or("left to another owner"))
}

fn reason(identity: &Identity, permission: &str) -> String {
    let Some(row) = identity.rows().find(|row| row.permission == permission) else {
        return "Listed in the file".into();
    };
    let doubt = match row.basis {
        Basis::Known => "",
        Basis::Inferred => " (inferred)",
        Basis::NoCaller => " (no caller found)",
    };
    format!("{}{doubt}", row.reason)
}

fn flags(identity: &Identity) -> Vec<&'static str> {
    identity.flags.iter().map(|flag| flag.name()).collect()
}

fn to_json(identity: &Identity) -> Value {
    let bindings = identity.bindings.iter().map(
        |it| json!({ "kind": it.kind.key, "name": it.key, "role": it.role, "target": it.target }),
    );
    json!({
        "name": identity.name,
        "profile": identity.profile.name(),
        "account": identity.account,
        "flags": flags(identity),
        "role": identity.role,
        "scoped_role": identity.scoped,
        "custom_roles": identity.custom_roles,
        "baseline": identity.baseline,
        "act_as": identity.act_as,
        "bindings": bindings.collect::<Vec<_>>(),
        "wait_seconds": identity.wait_seconds,
    })
}
