//! Finds names and ids that mean one account on the machine and another in the directory.

use std::collections::{HashMap, HashSet};

use super::facts::{Account, Accounts};
use super::{Finding, Level, some_of};

/// Groups whose members can become root, or read what only root should.
const PRIVILEGED: [&str; 11] = [
    "sudo",
    "wheel",
    "admin",
    "adm",
    "docker",
    "lxd",
    "incus-admin",
    "libvirt",
    "disk",
    "shadow",
    "kmem",
];

/// An account that has the same name and id on both sides is one account, as in rendered files.
pub(super) fn judge(local: [&Accounts; 2], directory: &Accounts) -> Vec<Finding> {
    let users: Vec<_> = local.iter().flat_map(|it| &it.users).collect();
    let groups: Vec<_> = local.iter().flat_map(|it| &it.groups).collect();
    let mut findings = privileges(&groups, directory);
    findings.extend(between("user", "uid", &users, &directory.users));
    findings.extend(between("group", "gid", &groups, &directory.groups));
    if findings.is_empty() {
        findings.push(Finding::ok("clashes", "no local name or id clashes with the directory's"));
    }
    findings
}

fn between(kind: &str, id: &str, local: &[&Account], directory: &[Account]) -> Vec<Finding> {
    // Reversed, because the first line of a file wins.
    let by_name: HashMap<_, _> = local.iter().rev().map(|it| (&it.name, it.id)).collect();
    let by_id: HashMap<_, _> = local.iter().rev().map(|it| (it.id, &it.name)).collect();
    let served: HashSet<_> = directory.iter().map(|it| (&it.name, it.id)).collect();
    let (mut names, mut ids) = (Vec::new(), Vec::new());
    for Account { name, id: theirs, .. } in directory {
        if let Some(ours) = by_name.get(name).filter(|ours| *ours != theirs) {
            names.push(format!("`{name}` ({ours} here, {theirs} there)"));
        }
        if let Some(ours) = by_id.get(theirs).filter(|ours| !served.contains(&(**ours, *theirs))) {
            ids.push(format!("{theirs} (`{ours}` here, `{name}` there)"));
        }
    }
    let cure = format!(
        "change or remove the local {kind}, or leave the directory's out of whosit's scope"
    );
    let hidden =
        format!("a local {kind} hides the directory's of the same name, and has another {id}");
    let one = format!(
        "a local {kind} and another of the directory share a {id}, and so each other's files"
    );
    [("name_clash", hidden, names), ("id_clash", one, ids)]
        .into_iter()
        .filter(|(.., all)| !all.is_empty())
        .map(|(code, text, all)| {
            Level::Problem.of(code, format!("{text}: {}", some_of(&all)), &cure)
        })
        .collect()
}

fn privileges(local: &[&Account], directory: &Accounts) -> Vec<Finding> {
    let judge = |ours: &&Account| {
        let Account { name, id: gid, .. } = ours;
        let groups = directory.groups.iter().filter(|group| group.id == *gid);
        let users = directory.users.iter().filter(|user| user.gid == Some(*gid));
        let is_meant = groups.clone().any(|group| group.name == *name);
        let holders: Vec<_> = (groups.map(|group| format!("the members of `{}`", group.name)))
            .chain(users.map(|user| format!("`{}`", user.name)))
            .collect();
        let text = format!(
            "gid {gid} is the local group `{name}`, and the directory gives it to {}",
            some_of(&holders)
        );
        let cure = "unless they are to have that group's rights here, change the gid in the \
                    directory, or stop allowing it in whosit.toml";
        let level = if is_meant { Level::Note } else { Level::Problem };
        (!holders.is_empty()).then(|| level.of("privileged_gid", text, cure))
    };
    let mut seen = HashSet::new();
    let privileged =
        local.iter().filter(|it| PRIVILEGED.contains(&&*it.name) && seen.insert(&it.name));
    privileged.filter_map(judge).collect()
}
