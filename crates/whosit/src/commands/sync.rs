//! `sync`: from the sources to a generation.

use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;
use whosit_config::{Config, Domain};
use whosit_directory::{Entries, Finding, Resolver};
use whosit_sources::{TlsHistory, TlsMemory};
use whosit_store::{Outcome, Proposal, State, Writer};

use super::config;
use crate::Exit;
use crate::cli::{Format, Paths};
use crate::host::sssd_id;
use crate::output::{self, Errors, count};

const TLS_FILE: &str = "tls.json";
pub(crate) const FAILURE_FILE: &str = "failure.json";

/// How many warnings, and how many holds, a sync prints. `status --all` has the rest.
const SHOWN: usize = 20;

/// Why the last sync failed, if it did.
#[derive(Serialize, Deserialize)]
pub(crate) struct Failure {
    pub(crate) at: Timestamp,
    pub(crate) error: String,
}

/// Where the slices of mapped ids come from, besides the config.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Slices {
    Keep,
    Learn,
}

pub(crate) fn run(
    paths: &Paths,
    from: Option<&str>,
    slices: Slices,
    format: Format,
) -> anyhow::Result<Exit> {
    let started = Instant::now();
    let (config, warnings) = config::load(paths, from)?;
    let maps_ids = config.domains.iter().any(|domain| domain.rules.id_mapping.is_some());
    anyhow::ensure!(
        maps_ids || slices == Slices::Keep,
        "no source maps ids from SIDs, so there is nothing to learn; leave out --learn-ids"
    );
    let outcome = sync(&paths.state(), &config, slices, warnings)?;
    print_findings(&outcome.report.findings);
    print_outcome(&outcome, started, format)
}

pub(crate) fn sync(
    state: &State,
    config: &Config,
    slices: Slices,
    warnings: Vec<Finding>,
) -> anyhow::Result<Outcome> {
    let writer = state.lock()?;
    let progress = ProgressBar::new_spinner();
    progress.enable_steady_tick(Duration::from_millis(100));
    let result = read_and_propose(state, &writer, config, slices, warnings, &progress);
    progress.finish_and_clear();

    let failure = result
        .as_ref()
        .err()
        .map(|error| Failure { at: Timestamp::now(), error: format!("{error:#}") });
    // If this cannot be written, the error that it would hold is the one to report.
    _ = writer.remember(FAILURE_FILE, failure.as_ref());
    result
}

fn read_and_propose(
    state: &State,
    writer: &Writer,
    config: &Config,
    slices: Slices,
    mut findings: Vec<Finding>,
    progress: &ProgressBar,
) -> anyhow::Result<Outcome> {
    let baseline = writer.baseline(&mut findings)?;
    let previous = baseline.as_ref().map(|baseline| baseline.snapshot()).transpose()?;
    let read_at = Timestamp::now();
    let mut resolver = Resolver::new(previous.as_ref());
    resolver.slices = baseline.as_ref().map(|it| it.slices().clone()).unwrap_or_default();
    for domain in &config.domains {
        let entries = read(domain, state, writer, progress)?;
        if let (Slices::Learn, Some(mapping)) = (slices, &domain.rules.id_mapping) {
            progress.set_message("asking SSSD");
            findings.extend(resolver.slices.learn(&domain.name, mapping, &entries, sssd_id)?);
        }
        progress.set_message("resolving");
        resolver.add(&domain.name, &domain.rules, entries)?;
    }
    let mut resolved = resolver.finish();
    resolved.findings.splice(..0, findings);
    if baseline.is_none() && resolved.directory.counts().users == 0 {
        // No report will be written, and these may say why there is nobody.
        progress.suspend(|| print_findings(&resolved.findings));
    }

    progress.set_message("writing the snapshot");
    let sources = config.domains.iter().map(|domain| domain.source.to_string()).collect();
    let proposal = Proposal { resolved, sources, guard: config.guard, read_at };
    Ok(writer.propose(baseline, proposal, Timestamp::now())?)
}

fn read(
    domain: &Domain,
    state: &State,
    writer: &Writer,
    progress: &ProgressBar,
) -> anyhow::Result<Entries> {
    let source = &domain.source;
    progress.set_message(format!("reading {source}"));
    let show = |(users, groups): (usize, usize)| {
        if (users + groups) % 500 == 0 {
            progress.set_message(format!("reading {source}: {users} users, {groups} groups"));
        }
    };
    let store = &|history: &TlsHistory| {
        writer.remember(TLS_FILE, Some(history)).map_err(|it| it.to_string())
    };
    let mut tls = TlsMemory { history: state.recall(TLS_FILE)?.unwrap_or_default(), store };
    Ok(source
        .read(&domain.rules, &mut tls, &show)
        .map_err(|error| Errors(error.lines().collect()))?)
}

/// Entries that have just gone bad come first, as somebody has lost an account.
pub(crate) fn print_findings(findings: &[Finding]) {
    let mut findings: Vec<_> = findings.iter().collect();
    findings
        .sort_by_key(|finding| !matches!(finding, Finding::LeftOut(entry) if entry.served_before));
    findings.iter().take(SHOWN).for_each(|finding| output::say("warning", finding));
    if let Some(more @ 1..) = findings.len().checked_sub(SHOWN) {
        output::say("warning", format_args!("and {more} more; see `whosit status --all`"));
    }
}

pub(crate) fn print_outcome(
    outcome: &Outcome,
    started: Instant,
    format: Format,
) -> anyhow::Result<Exit> {
    let Outcome { manifest, report, is_new } = outcome;
    for hold in report.holds.iter().take(SHOWN) {
        output::say("held", format_args!("{} ({})", hold.summary, hold.id));
    }
    if !report.holds.is_empty() {
        output::say("note", "review with `whosit status`, and then run `whosit approve ID`");
    }
    if format.json {
        let (findings, holds) = (&report.findings, &report.holds);
        output::json(
            &json!({ "changed": is_new, "manifest": manifest, "findings": findings, "holds": holds }),
        )?;
    } else {
        let left_out =
            report.findings.iter().filter(|it| matches!(it, Finding::LeftOut(_))).count();
        let mut parts = vec![output::counts(manifest.counts)];
        parts.extend((left_out > 0).then(|| format!("{left_out} left out")));
        parts.extend(
            (!report.holds.is_empty()).then(|| count(report.holds.len(), "change") + " held"),
        );
        output::line(format_args!(
            "generation {} {}: {} ({:.2} s)",
            manifest.generation,
            if *is_new { "installed" } else { "unchanged" },
            parts.join("; "),
            started.elapsed().as_secs_f64()
        ))?;
    }
    Ok(if report.holds.is_empty() { Exit::Done } else { Exit::NeedsAttention })
}
