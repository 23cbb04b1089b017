//! `sync`: from the sources, or from a store, to a generation.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Context;
use indicatif::ProgressBar;
use jiff::Timestamp;
use whosit_config::{Config, Domain};
use whosit_directory::{Entries, Finding};
use whosit_sources::{TlsHistory, TlsMemory};
use whosit_store::{Claim, Editor, Followed, Follower, Outcome, State};

use super::outcome::{self, print_findings};
use crate::cli::{Format, Origin, Paths};
use crate::feed::{self, Read, Slices, TLS_FILE};
use crate::output::{self, Errors};
use crate::{Exit, config};

pub(crate) fn run(
    paths: &Paths,
    from: &Origin,
    slices: Slices,
    format: Format,
) -> anyhow::Result<Exit> {
    let started = Instant::now();
    let (config, warnings) = config::load(paths, Some(from))?;
    let maps_ids = config.domains.iter().any(|domain| domain.rules.id_mapping.is_some());
    anyhow::ensure!(
        maps_ids || slices == Slices::Keep,
        "no source maps ids from SIDs, so there is nothing to learn; leave out --learn-ids"
    );
    if let Some(follower) = feed::follower(&config)? {
        outcome::print_followed(&follow_once(&paths.state(), follower)?, started, format)?;
        return Ok(Exit::Done);
    }
    let outcome = sync(&paths.state(), &config, slices, warnings)?;
    print_findings(&outcome.report.findings);
    outcome::print(&outcome, started, format)
}

pub(super) fn sync(
    state: &State,
    config: &Config,
    slices: Slices,
    warnings: Vec<Finding>,
) -> anyhow::Result<Outcome> {
    let (claim, publisher) = (state.claim()?, feed::publisher(config, state)?);
    let progress = ProgressBar::new_spinner();
    progress.enable_steady_tick(Duration::from_millis(100));
    let result = feed::until_first(|| {
        let read_at = Timestamp::now();
        // The last generation is checked while the source is waited for. A failure shows again below.
        let last = state.clone();
        let last = thread::Builder::new().spawn(move || last.edit(None, None).ok()?.finish());
        let entries = config.domains.iter().map(|domain| read(domain, &claim, &progress));
        let entries = entries.collect::<Result<_, _>>();
        let last = last.ok().and_then(|it| it.join().ok()?);
        progress.set_message("resolving");
        let read = Read { entries: entries?, read_at, warnings: warnings.clone() };
        propose(state.edit(publisher.as_ref(), last)?, config, read, slices, &progress)
    });
    progress.finish_and_clear();
    if result.is_ok() {
        feed::tidy(state, publisher.as_ref());
    }
    feed::note_failure(&claim, result.as_ref().err());
    result
}

pub(super) fn follow_once(state: &State, mut follower: Follower) -> anyhow::Result<Followed> {
    let claim = state.claim()?;
    let followed = follower.follow(state, Duration::ZERO).map_err(anyhow::Error::from);
    let followed = followed.and_then(|it| it.context("the store gave no answer"));
    feed::note_failure(&claim, followed.as_ref().err());
    if let Ok(Followed { warning: Some(warning), .. }) = &followed {
        output::say("warning", warning);
    }
    if let Ok(Followed { detour: Some(cause), .. }) = &followed {
        output::say("warning", format_args!("{cause}; the whole snapshot was fetched instead"));
    }
    followed
}

fn propose(
    editor: Editor<'_>,
    config: &Config,
    read: Read,
    slices: Slices,
    progress: &ProgressBar,
) -> anyhow::Result<Outcome> {
    if editor.has_later_read(read.read_at, Timestamp::now()) {
        let note = "another publisher has read the source meanwhile, and its generation stands";
        progress.suspend(|| output::say("note", note));
        return Ok(editor.leave()?);
    }
    let proposal = feed::resolve(&editor, config, read, slices)?;
    if editor.baseline().is_none() && proposal.is_empty() {
        // No report will be written, and these may say why there is nobody.
        progress.suspend(|| print_findings(&proposal.resolved.findings));
    }
    progress.set_message("writing the snapshot");
    Ok(editor.propose(proposal, Timestamp::now())?)
}

fn read(domain: &Domain, claim: &Claim, progress: &ProgressBar) -> anyhow::Result<Entries> {
    let source = &domain.source;
    progress.set_message(format!("reading {source}"));
    let show = |(users, groups): (usize, usize)| {
        if (users + groups) % 500 == 0 {
            progress.set_message(format!("reading {source}: {users} users, {groups} groups"));
        }
    };
    let store = &|history: &TlsHistory| {
        claim.remember(TLS_FILE, Some(history)).map_err(|it| it.to_string())
    };
    let mut tls = TlsMemory { history: claim.state().recall(TLS_FILE)?.unwrap_or_default(), store };
    Ok(source
        .read(&domain.rules, &mut tls, &show)
        .map_err(|error| Errors(error.lines().collect()))?)
}
