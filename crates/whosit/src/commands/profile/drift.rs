//! `profile drift`: gcloud's JSON against a profile file.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use whosit_profiles::drift::{self, AUDIT_LIMITS, Observed, Report, Resource, Usage};
use whosit_profiles::gcloud::{LogEntry, Policy, Role};

use super::{MAX_LISTING, MAX_LOG, parse_file};
use crate::Exit;
use crate::cli::Format;
use crate::output::{self, count, line};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("observed").required(true).multiple(true))]
pub(crate) struct Options {
    /// The profile file
    file: PathBuf,
    /// The project's policy, or that of a resource such as serviceAccounts/ID or buckets/NAME
    #[arg(long, value_name = "[RESOURCE=]FILE", group = "observed")]
    policy: Vec<String>,
    /// The output of `gcloud iam roles describe` or `list`
    #[arg(long, value_name = "FILE", num_args = 1.., group = "observed")]
    roles: Vec<PathBuf>,
    /// Audit entries, to list what was granted and never used
    #[arg(long, value_name = "FILE", num_args = 1.., group = "observed")]
    audit_log: Vec<PathBuf>,
    #[command(flatten)]
    format: Format,
}

pub(super) fn run(options: &Options) -> anyhow::Result<Exit> {
    let plan = super::load(&options.file)?;
    let mut observed = Observed::default();
    for argument in &options.policy {
        let (resource, file) = match argument.split_once('=') {
            Some((resource, file)) => (Resource::parse(resource, &plan)?, file),
            None => (Resource::project(&plan), argument.as_str()),
        };
        ensure!(
            !observed.policies.contains_key(&resource),
            "{file}: a second policy for {resource}; say whose it is, with --policy RESOURCE=FILE"
        );
        observed
            .policies
            .insert(resource, parse_file(Path::new(file), MAX_LISTING, Policy::parse)?);
    }
    for file in &options.roles {
        observed.roles.extend(parse_file(file, MAX_LISTING, Role::parse_all)?);
    }
    for file in &options.audit_log {
        observed.log.get_or_insert_default().extend(parse_file(
            file,
            MAX_LOG,
            LogEntry::parse_all,
        )?);
    }

    let report = drift::drift(&plan, &observed);
    let audit_limits = if observed.log.is_some() { &AUDIT_LIMITS[..] } else { &[] };
    if options.format.json {
        output::json(&Json { report: &report, audit_limits })?;
    } else {
        print(&report, audit_limits)?;
    }
    Ok(if report.findings.is_empty() { Exit::Done } else { Exit::NeedsAttention })
}

#[derive(serde::Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    report: &'a Report,
    audit_limits: &'a [&'a str],
}

fn print(report: &Report, audit_limits: &[&str]) -> io::Result<()> {
    for finding in &report.findings {
        line(format_args!("{}: {}", finding.kind.name(), finding.message))?;
    }
    report.usage.iter().try_for_each(print_usage)?;
    if !audit_limits.is_empty() {
        line("A permission that the log never shows may still be needed:")?;
        audit_limits.iter().try_for_each(|limit| line(format_args!("  {limit}")))?;
    }
    for unchecked in &report.unchecked {
        line(format_args!("not checked: {}", unchecked.resource))?;
        line(format_args!(
            "  write FILE with `{}`, and add {}",
            unchecked.command, unchecked.option
        ))?;
    }
    line(format_args!(
        "{}, {} not checked; grants that the project inherits, or that come through a group, are not seen",
        count(report.findings.len(), "finding"),
        report.unchecked.len()
    ))
}

fn print_usage(usage: &Usage) -> io::Result<()> {
    let Usage { identity, entries, from, to, used, denied, unused, beyond_roles } = usage;
    if *entries == 0 {
        return line(format_args!("{identity}: not in the log, so its use is unknown"));
    }
    let period = from.as_ref().zip(to.as_ref()).map(|(from, to)| format!(" from {from} to {to}"));
    line(format_args!(
        "{identity}: {} used and {} denied{}",
        count(used.len(), "permission"),
        denied.len(),
        period.unwrap_or_default()
    ))?;
    let list = |label, permissions: &BTreeSet<String>| {
        permissions.iter().try_for_each(|it| line(format_args!("  {label}: {it}")))
    };
    list("used through another role", beyond_roles)?;
    list("never used", unused)
}
