//! A draft as the text of a profile file.

use super::FILL_IN;
use super::draft::{Draft, Identity, Need};
use crate::{Flag, Profile, names};

pub(super) fn write(draft: &Draft) -> String {
    let mut lines = vec![
        format!("project_id = {}", string(&draft.project)),
        format!("deployment_name = {}", string(&draft.deployment)),
    ];
    for identity in &draft.identities {
        lines.extend(section(draft, identity));
    }
    lines.join("\n") + "\n"
}

fn section(draft: &Draft, identity: &Identity) -> Vec<String> {
    let name = &identity.name;
    let mut lines = vec![
        format!("\n[identity.{name}]"),
        format!("profile = {}", string(identity.profile.name())),
        format!(
            "account = {}{}",
            account(draft, identity),
            if identity.is_new() { comment("to be made") } else { String::new() }
        ),
    ];
    if let Some(block) = identity.block.filter(|_| !identity.block_baseline.is_empty()) {
        let why = comment(&format!("{} grants them", block.id));
        lines.push(format!("grant_baseline_roles = false{why}"));
    }
    if identity.profile != Profile::Controller {
        return lines;
    }

    let clusters: Vec<_> =
        identity.clusters.iter().map(|it| it.as_deref().unwrap_or(FILL_IN)).collect();
    match clusters[..] {
        [only] if !identity.builds_images() => {
            lines.push(format!("slurm_cluster_name = {}", string(only)))
        }
        _ => {
            let starts = clusters.into_iter().chain(identity.builds_images().then_some("packer"));
            let prefixes: Vec<_> = starts.map(|it| string(&format!("{it}-"))).collect();
            lines.push(format!("instance_name_prefixes = [{}]", prefixes.join(", ")));
        }
    }
    let act_as: Vec<_> =
        identity.act_as.iter().map(|it| account(draft, &draft.identities[*it])).collect();
    if !act_as.is_empty() {
        lines.push(format!("act_as = [{}]", act_as.join(", ")));
    }
    for flag in Flag::ALL {
        let value = match identity.flags.get(&flag) {
            Some(Need::On(why)) => format!("true{}", comment(why)),
            Some(Need::Unknown) => format!("{}{}", string(FILL_IN), comment("true or false")),
            None if flag == Flag::PlacementPolicies => {
                format!("false{}", comment("no nodeset needs them"))
            }
            None => continue,
        };
        lines.push(format!("{} = {value}", flag.name()));
    }
    for (index, subnetwork) in identity.subnetworks.iter().enumerate() {
        lines.extend([
            format!("\n[identity.{name}.subnetwork_bindings.shared{}]", index + 1),
            format!("project = {}", string(&subnetwork.project)),
            format!("region = {}", string(&subnetwork.region)),
            format!("subnetwork = {}", string(&subnetwork.name)),
            format!("role = {}", string("roles/compute.networkUser")),
        ]);
    }
    lines
}

/// An account of the project goes by its id.
fn account(draft: &Draft, identity: &Identity) -> String {
    let email = identity.email().unwrap_or(FILL_IN);
    let domain = format!("@{}", names::account_domain(&draft.project));
    string(email.strip_suffix(&domain).unwrap_or(email))
}

/// A TOML string of printable ASCII, on one line.
fn string(text: &str) -> String {
    let escaped = text.chars().map(|it| match it {
        ' '..='~' if it != '"' && it != '\\' => it.to_string(),
        _ => format!("\\U{:08X}", u32::from(it)),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

fn comment(text: &str) -> String {
    format!("  # {}", text.escape_default())
}
