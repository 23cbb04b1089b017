//! `status`: what is being served, and what is not.

use std::io;

use jiff::Timestamp;
use serde_json::json;
use whosit_directory::guard::{Hold, id_of_all};
use whosit_store::{Error, Lineage, Lock, Role, Rollback, State};

use super::outcome;
use crate::Exit;
use crate::cli::{Format, Paths};
use crate::feed::{FAILURE_FILE, Failure};
use crate::output::{self, count, line, section};

const SHOWN: usize = 10;

/// What the small files of a generation take at the least.
const PAPERS_BYTES: u64 = 16 << 10;

pub(crate) fn run(paths: &Paths, all: bool, format: Format) -> anyhow::Result<Exit> {
    let state = paths.state();
    let failure: Option<Failure> = state.recall(FAILURE_FILE)?;
    if let Some(Failure { at, error }) = &failure {
        output::say("warning", format_args!("the last sync, at {}, failed: {error}", when(*at)));
    }
    warn_of_full_disk(&state);
    let generation = state.current()?;
    generation.verify()?;
    // Anybody may ask for the status, and not everybody may read the hashes.
    let has_hashes = match generation.shadow_file() {
        Err(Error::Io { .. }) => true,
        file => file?.is_some(),
    };
    let (manifest, report, record) =
        (&generation.manifest, generation.report()?, generation.record()?);

    if format.json {
        output::json(&json!({
            "manifest": manifest,
            "age_seconds": age(manifest.source_read),
            "sources": report.sources,
            "last_failure": failure,
            "findings": report.findings,
            "holds": report.holds,
            "id_of_all_holds": (!report.holds.is_empty()).then(|| id_of_all(&report.holds)),
            "approvals": record.approvals,
            "locks": record.locks,
            "rollback": record.rollback,
        }))?;
    } else {
        let shown = if all { usize::MAX } else { SHOWN };
        line(format_args!(
            "generation   {}, made {}",
            manifest.generation,
            when(manifest.created)
        ))?;
        line(format_args!("serving      {}", output::counts(manifest.counts)))?;
        if manifest.counts.shadows > 0 && !has_hashes {
            line("passwords    not on this machine; they come only with `shadow_key_file`")?;
        }
        if !generation.is_followed() {
            line(format_args!("source       {}", report.sources.join("; ")))?;
        }
        manifest.store.as_ref().map_or(Ok(()), print_store)?;
        line(format_args!("source read  {}", when(manifest.source_read)))?;
        line(format_args!(
            "snapshot     {} bytes, whole (digest {:.16})",
            manifest.bytes, manifest.digest
        ))?;
        if let Some(Rollback { generation, by, at }) = &record.rollback {
            line(format_args!("rolled back  to generation {generation}, {} by {by}", when(*at)))?;
            line("             only lock-outs get through until `whosit rollback --release`")?;
        }
        section("Locked", record.locks.iter().map(describe_lock), shown)?;
        section("Warnings", report.findings.iter().map(ToString::to_string), shown)?;
        let approvals = record.approvals.iter().rev();
        section(
            "Approved",
            approvals.map(|it| format!("{:.0} by {}: {}", it.at, it.by, it.summary)),
            shown,
        )?;
        print_holds(&report.holds, shown)?;
    }
    Ok(outcome::exit(&report, &record))
}

/// A full disk is the one failure that leaves no note of itself.
fn warn_of_full_disk(state: &State) {
    // Some file systems in memory give no sizes at all.
    let Some(disk) = rustix::fs::statvfs(state.dir()).ok().filter(|it| it.f_blocks > 0) else {
        return;
    };
    let free = disk.f_bavail.saturating_mul(disk.f_frsize);
    if free < state.manifest().map_or(0, |it| it.bytes).saturating_add(PAPERS_BYTES) {
        let dir = state.dir().display();
        let problem = format!("{dir} has {free} bytes free, too few for another generation");
        output::say("warning", format_args!("{problem}; free some space there"));
    }
}

fn print_store(store: &Lineage) -> io::Result<()> {
    let Lineage { role, url, id, epoch, holds, rolled_back_to, .. } = store;
    let label = if *role == Role::Follower { "follows" } else { "published to" };
    line(format_args!("{label:<12} {url} (store {id}, epoch {epoch})"))?;
    if *role == Role::Follower && *holds > 0 {
        line(format_args!("held         {}, on the publisher", count(*holds, "change")))?;
    }
    if let (Role::Follower, Some(generation)) = (role, rolled_back_to) {
        line(format_args!("rolled back  to generation {generation}, on the publisher"))?;
    }
    Ok(())
}

fn describe_lock(Lock { user, reason, by, at }: &Lock) -> String {
    let colon = if reason.is_empty() { "" } else { ": " };
    format!("{} (uid {}), {at:.0} by {by}{colon}{reason}", user.name, user.uid)
}

fn print_holds(holds: &[Hold], shown: usize) -> io::Result<()> {
    for hold in holds.iter().take(shown) {
        section(
            &format!("Held {}: {}", hold.id, hold.summary),
            hold.meanwhile.iter().cloned(),
            shown,
        )?;
    }
    if holds.is_empty() {
        return Ok(());
    }
    line("")?;
    match holds {
        [one] => line(format_args!("To let it through: whosit approve {}", one.id)),
        // The id of all is offered only to someone who has been shown all.
        _ if holds.len() > shown => {
            line(format_args!("{} in all; --all shows them", count(holds.len(), "held change")))
        }
        _ => line(format_args!(
            "To let one through, approve its id. For all: whosit approve {}",
            id_of_all(holds)
        )),
    }
}

fn age(time: Timestamp) -> usize {
    usize::try_from(Timestamp::now().duration_since(time).as_secs()).unwrap_or(0)
}

fn when(time: Timestamp) -> String {
    let ago = match age(time) {
        seconds @ ..120 => count(seconds, "second"),
        seconds @ ..7200 => count(seconds / 60, "minute"),
        seconds @ ..172_800 => count(seconds / 3600, "hour"),
        seconds => count(seconds / 86_400, "day"),
    };
    format!("{time:.0} ({ago} ago)")
}
