//! `nsscache update` and `repair`. They run from cron, so they are silent unless there is news.

use std::collections::HashSet;
use std::thread;
use std::time::Duration;

use clap::Args;
use whosit_deliver::cache::Renew;
use whosit_directory::Finding;
use whosit_store::{Error, Report};

use super::files::{self, Takeover};
use super::lock::{self, Holder};
use super::{Maps, Site};
use crate::Exit;
use crate::commands::{outcome, sync};
use crate::feed::{self, FAILURE_FILE, Failure, Slices};
use crate::output::{self, Errors};

#[derive(Args)]
pub(super) struct Options {
    #[command(flatten)]
    pub(super) maps: Maps,
    /// Write every file, changed or not. The source is always read whole
    #[arg(short, long)]
    full: bool,
    /// Wait this long first
    #[arg(short, long, value_name = "SECONDS", default_value = "0")]
    sleep: u64,
    /// Replace files that whosit did not write, whatever that changes. It approves no held change
    #[arg(long)]
    force_write: bool,
    /// End the process that holds the lock
    #[arg(long)]
    force_lock: bool,
}

pub(super) fn run(site: &Site, options: &Options) -> anyhow::Result<Exit> {
    thread::sleep(Duration::from_secs(options.sleep));
    let holder = if options.force_lock { Holder::Terminate } else { Holder::Respect };
    let Some(_lock) = lock::take(&site.lockfile, holder)? else { return Ok(Exit::Locked) };
    match sync_quietly(site) {
        Err(error) if is_the_sources(&error) => {
            output::failure(&error);
            return Ok(Exit::Unavailable);
        }
        result => result?,
    }
    let renew = if options.full { Renew::All } else { Renew::Faulty };
    let takeover = if options.force_write { Takeover::Forced } else { Takeover::Checked };
    let generation = site.state.current()?;
    for path in files::write(site, &generation, renew, takeover)? {
        site.tell(format_args!("wrote {}", path.display()));
    }
    let (report, record) = (generation.report()?, generation.record()?);
    outcome::print_holds(&report, &record);
    Ok(outcome::exit(&report, &record))
}

pub(super) fn repair(site: &Site) -> anyhow::Result<Exit> {
    let Some(_lock) = lock::take(&site.lockfile, Holder::Respect)? else { return Ok(Exit::Locked) };
    let generation = files::whole_generation(site)?;
    for path in files::write(site, &generation, Renew::Faulty, Takeover::Checked)? {
        output::line(format_args!("wrote {}", path.display()))?;
    }
    Ok(Exit::Done)
}

/// Leaves a current generation that is known to be whole.
fn sync_quietly(site: &Site) -> anyhow::Result<()> {
    let Site { state, config, warnings, .. } = site;
    let before = state.current().and_then(|it| it.report()).ok().filter(|_| !site.is_verbose);
    let synced = match feed::follower(config)? {
        Some(follower) => sync::follow_once(state, follower).map(|it| it.manifest),
        None => sync::sync(state, config, Slices::Keep, warnings.clone()).map(|outcome| {
            print_new_findings(outcome.report, before.unwrap_or_default());
            outcome.manifest
        }),
    };
    let manifest = match synced {
        Err(error) if matches!(error.downcast_ref(), Some(Error::Busy(_))) => {
            site.tell("another whosit keeps the snapshot in step, so the source is not read");
            if let Some(Failure { error, .. }) = state.recall(FAILURE_FILE)? {
                return Err(Errors(vec![error]).into());
            }
            files::whole_generation(site)?.manifest
        }
        synced => synced?,
    };
    site.tell(format_args!(
        "generation {}: {}",
        manifest.generation,
        output::counts(manifest.counts)
    ));
    Ok(())
}

/// An entry that stays bad must not send a mail every quarter of an hour, even if its line moves.
fn print_new_findings(Report { mut findings, .. }: Report, before: Report) {
    let known: HashSet<_> = before.findings.iter().map(Finding::gist).collect();
    findings.retain(|finding| !known.contains(&finding.gist()));
    outcome::print_findings(&findings);
}

fn is_the_sources(error: &anyhow::Error) -> bool {
    error.is::<Errors>()
        || matches!(error.downcast_ref(), Some(Error::Object(_) | Error::Store { .. }))
}
