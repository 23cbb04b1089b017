//! What the commands that write share: the store's clients, the way from what the sources gave to a
//! proposal, and the note of a failure.

use anyhow::Context;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use whosit_config::{Config, Fleet};
use whosit_directory::{Entries, Finding, Resolver, SourceRead};
use whosit_net::objects;
use whosit_store::{Claim, Editor, Error, Follower, Proposal, Publisher, State};

use crate::host::sssd_id;
use crate::output;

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

/// Where the config publishes to, if it does.
pub(crate) fn published_store(config: &Config, state: &State) -> Option<objects::Settings> {
    let Fleet::Publish(_, store) = &config.fleet else { return None };
    let url = state.dir().join("store").to_string_lossy().into_owned();
    Some(store.clone().unwrap_or(objects::Settings { url, ..Default::default() }))
}

pub(crate) fn publisher(config: &Config, state: &State) -> anyhow::Result<Option<Publisher>> {
    Ok(match (&config.fleet, published_store(config, state)) {
        (Fleet::Publish(publish, _), Some(it)) => Some(Publisher::new(it.open()?, publish.clone())),
        _ => None,
    })
}

pub(crate) fn follower(config: &Config) -> anyhow::Result<Option<Follower>> {
    let Fleet::Follow(follow, store) = &config.fleet else { return Ok(None) };
    Ok(Some(Follower::new(store.open()?, follow.clone())))
}

/// Tries again for as long as it is reasonable, if another publisher's write came first.
pub(crate) fn until_first<T>(mut attempt: impl FnMut() -> anyhow::Result<T>) -> anyhow::Result<T> {
    for _ in 1..8 {
        match attempt() {
            Err(error) if matches!(error.downcast_ref(), Some(Error::Overtaken(_))) => {}
            other => return other,
        }
    }
    attempt()
}

/// The change itself is published by now, so a failure here is only a warning.
pub(crate) fn tidy(state: &State, publisher: Option<&Publisher>) {
    match publisher.map(|it| state.edit(Some(it), None).and_then(Editor::tidy)) {
        None | Some(Ok(_) | Err(Error::Overtaken(_))) => {}
        Some(Err(error)) => output::say("warning", format_args!("cannot tidy the store: {error}")),
    }
}

pub(crate) fn resolve(
    editor: &Editor<'_>,
    config: &Config,
    Read { mut entries, read_at, warnings: mut findings }: Read,
    slices: Slices,
) -> anyhow::Result<Proposal> {
    findings.extend_from_slice(&editor.warnings);
    let previous = editor.baseline().map(|baseline| baseline.snapshot()).transpose()?;
    let mut resolver = Resolver::new(previous.as_ref());
    resolver.slices = editor.baseline().map(|it| it.slices().clone()).unwrap_or_default();
    resolver.allocations = editor.baseline().map(|it| it.allocations().clone()).unwrap_or_default();
    let reads = config.domains.iter().zip(&mut entries);
    let reads = reads.map(|(it, entries)| SourceRead { name: &it.name, rules: &it.rules, entries });
    let past = previous.as_ref().zip(editor.baseline().map(|it| it.retired()));
    resolver.allocations.assign(&mut Vec::from_iter(reads), past)?;
    for (domain, entries) in config.domains.iter().zip(entries) {
        if let (Slices::Learn, Some(mapping)) = (slices, &domain.rules.id_mapping) {
            findings.extend(resolver.slices.learn(&domain.name, mapping, &entries, sssd_id)?);
        }
        let added = resolver.add(&domain.name, &domain.rules, entries);
        added.with_context(|| domain.source.to_string())?;
    }
    let mut resolved = resolver.finish();
    config.scope.as_ref().map_or(Ok(()), |scope| resolved.narrow(scope))?;
    resolved.findings.splice(..0, findings);
    let sources = config.domains.iter().map(|domain| domain.source.to_string()).collect();
    let expects_users = config.domains.iter().any(|domain| domain.source.gives_users());
    Ok(Proposal { expects_users, resolved, sources, guard: config.guard, read_at })
}

/// Leaves the error for `status` to show, or with `None` takes the last one away.
pub(crate) fn note_failure(claim: &Claim, error: Option<&anyhow::Error>) {
    let failure = error.map(|error| Failure { at: Timestamp::now(), error: format!("{error:#}") });
    // If this cannot be written, the error that it would hold is the one to report.
    _ = claim.remember(FAILURE_FILE, failure.as_ref());
}
