//! The permission table: what each profile, flag and baseline role gives, and why.

use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row {
    /// The name of a profile, a flag or a baseline role.
    pub group: &'static str,
    pub permission: &'static str,
    pub scope: Scope,
    pub basis: Basis,
    pub reason: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Project,
    /// Instances whose names have one of the identity's prefixes.
    Name,
    /// Single service accounts.
    Account,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// A call in Cluster Toolkit's scripts needs it, or Google or the Toolkit's authors say so.
    Known,
    /// The need is reasoned from what a request names.
    Inferred,
    /// Cluster Toolkit grants it, though its scripts of v1.95.0 make no call that needs it.
    NoCaller,
}

pub fn rows() -> &'static [Row] {
    static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
        let lines = include_str!("permissions.tsv").lines().skip(1);
        lines.map(|line| parse(line).expect("the table is well-formed")).collect()
    });
    &ROWS
}

pub fn of(group: &str) -> impl Iterator<Item = &'static Row> {
    rows().iter().filter(move |row| row.group == group)
}

fn parse(line: &'static str) -> Option<Row> {
    let [group, permission, scope, basis, reason] = line.split('\t').collect::<Vec<_>>()[..] else {
        return None;
    };
    let scope = match scope {
        "project" => Scope::Project,
        "name" => Scope::Name,
        "account" => Scope::Account,
        _ => return None,
    };
    let basis = match basis {
        "known" => Basis::Known,
        "inferred" => Basis::Inferred,
        "no-caller" => Basis::NoCaller,
        _ => return None,
    };
    Some(Row { group, permission, scope, basis, reason })
}
