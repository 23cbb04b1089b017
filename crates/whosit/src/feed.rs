//! What `sync` and `serve` share: from what the sources gave to a proposal, and the note of a failure.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use whosit_config::Config;
use whosit_directory::{Entries, Finding, Resolver};
use whosit_store::{Claim, Editor, Proposal};

use crate::host::sssd_id;

pub(crate) const TLS_FILE: &str = "tls.json";
pub(crate) const FAILURE_FILE: &str = "failure.json";

/// One whole read of every source, in the order of the config.
pub(crate) struct Read {
    pub(crate) entries: Vec<Entries>,
    pub(crate) read_at: Timestamp,
    pub(crate) warnings: Vec<Finding>,
}

/// Where the slices of mapped ids come from, besides the config.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Slices {
    Keep,
    Learn,
}

/// Why the last sync failed, if it did.
#[derive(Serialize, Deserialize)]
pub(crate) struct Failure {
    pub(crate) at: Timestamp,
    pub(crate) error: String,
}

pub(crate) fn resolve(
    editor: &Editor<'_>,
    config: &Config,
    Read { entries, read_at, warnings: mut findings }: Read,
    slices: Slices,
) -> anyhow::Result<Proposal> {
    findings.extend_from_slice(&editor.warnings);
    let previous = editor.baseline().map(|baseline| baseline.snapshot()).transpose()?;
    let mut resolver = Resolver::new(previous.as_ref());
    resolver.slices = editor.baseline().map(|it| it.slices().clone()).unwrap_or_default();
    for (domain, entries) in config.domains.iter().zip(entries) {
        if let (Slices::Learn, Some(mapping)) = (slices, &domain.rules.id_mapping) {
            findings.extend(resolver.slices.learn(&domain.name, mapping, &entries, sssd_id)?);
        }
        resolver.add(&domain.name, &domain.rules, entries)?;
    }
    let mut resolved = resolver.finish();
    resolved.findings.splice(..0, findings);
    let sources = config.domains.iter().map(|domain| domain.source.to_string()).collect();
    Ok(Proposal { resolved, sources, guard: config.guard, read_at })
}

/// Leaves the error for `status` to show, or with `None` takes the last one away.
pub(crate) fn note_failure(claim: &Claim, error: Option<&anyhow::Error>) {
    let failure = error.map(|error| Failure { at: Timestamp::now(), error: format!("{error:#}") });
    // If this cannot be written, the error that it would hold is the one to report.
    _ = claim.remember(FAILURE_FILE, failure.as_ref());
}
