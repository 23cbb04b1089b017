//! What the commands that make a generation say of it, and their exit status.

use std::io;
use std::time::Instant;

use serde_json::json;
use whosit_directory::Finding;
use whosit_directory::diff::{Change, Difference, Subject};
use whosit_store::{Followed, Manifest, Outcome, Record, Report};

use super::history;
use crate::Exit;
use crate::cli::Format;
use crate::output::{self, count};

/// How many warnings, and how many holds, a sync prints. `status --all` has the rest.
const SHOWN: usize = 20;

/// Entries that have just gone bad come first, as somebody has lost an account.
pub(super) fn print_findings(findings: &[Finding]) {
    let mut findings: Vec<_> = findings.iter().collect();
    findings
        .sort_by_key(|finding| !matches!(finding, Finding::LeftOut(entry) if entry.served_before));
    findings.iter().take(SHOWN).for_each(|finding| output::say("warning", finding));
    if let Some(more @ 1..) = findings.len().checked_sub(SHOWN) {
        output::say("warning", format_args!("and {more} more; see `whosit status --all`"));
    }
}

pub(super) fn print(outcome: &Outcome, started: Instant, format: Format) -> anyhow::Result<Exit> {
    let Outcome { manifest, report, record, is_new, .. } = outcome;
    print_holds(report, record);
    if format.json {
        let (findings, holds) = (&report.findings, &report.holds);
        output::json(
            &json!({ "changed": is_new, "manifest": manifest, "findings": findings, "holds": holds }),
        )?;
    } else {
        let left_out = report.findings.iter().filter(|it| it.is_left_out()).count();
        let mut parts = vec![output::counts(manifest.counts)];
        parts.extend((left_out > 0).then(|| format!("{left_out} left out")));
        parts.extend(
            (!report.holds.is_empty()).then(|| count(report.holds.len(), "change") + " held"),
        );
        print_generation(manifest, *is_new, &parts, started)?;
    }
    Ok(exit(report, record))
}

/// Whoever comes back is never cut from the list.
pub(super) fn print_rollback(
    outcome: &Outcome,
    started: Instant,
    format: Format,
) -> anyhow::Result<Exit> {
    let Outcome { manifest, report, is_new, differences, .. } = outcome;
    if format.json {
        let (findings, holds) = (&report.findings, &report.holds);
        output::json(&json!({
            "changed": is_new, "manifest": manifest, "findings": findings, "holds": holds,
            "differences": differences,
        }))?;
        return Ok(exit(report, &outcome.record));
    }
    let comes_back = |it: &&Difference| {
        let gains = !it.gained.is_empty() || !it.keys_gained.is_empty();
        it.map == Subject::User && (it.change == Change::Added || gains)
    };
    let (back, others): (Vec<_>, Vec<_>) = differences.iter().partition(comes_back);
    let is_rollback = outcome.record.rollback.is_some();
    let title = if is_rollback { "Who comes back, or gets a group back" } else { "Who gains" };
    output::section(title, back.into_iter().map(history::describe), usize::MAX)?;
    let rest = "`whosit diff` shows them";
    output::cut_section("Other changes", others.into_iter().map(history::describe), 20, rest)?;
    if !differences.is_empty() {
        output::line("")?;
    }
    print(outcome, started, format)
}

pub(super) fn print_followed(it: &Followed, started: Instant, format: Format) -> io::Result<()> {
    let Followed { manifest, is_new, by_delta, downloaded, .. } = it;
    if format.json {
        return output::json(&json!({
            "changed": is_new, "manifest": manifest, "findings": [], "holds": [],
            "by_delta": by_delta, "downloaded_bytes": downloaded,
        }));
    }
    let parts = [output::counts(manifest.counts), format!("{downloaded} bytes fetched")];
    print_generation(manifest, *is_new, &parts, started)
}

pub(super) fn print_holds(report: &Report, record: &Record) {
    for hold in report.holds.iter().take(SHOWN) {
        output::say("held", format_args!("{} ({})", hold.summary, hold.id));
    }
    if !report.holds.is_empty() {
        output::say("note", "review with `whosit status`, and then run `whosit approve ID`");
    }
    if let Some(rollback) = &record.rollback {
        let note = "only lock-outs get through until `whosit rollback --release`";
        output::say("held", format_args!("rolled back to {}: {note}", rollback.generation));
    }
}

pub(super) fn exit(report: &Report, record: &Record) -> Exit {
    let is_settled = report.holds.is_empty() && record.rollback.is_none();
    if is_settled { Exit::Done } else { Exit::NeedsAttention }
}

fn print_generation(
    manifest: &Manifest,
    is_new: bool,
    parts: &[String],
    started: Instant,
) -> io::Result<()> {
    output::line(format_args!(
        "generation {} {}: {} ({:.2} s)",
        manifest.generation,
        if is_new { "installed" } else { "unchanged" },
        parts.join("; "),
        started.elapsed().as_secs_f64()
    ))
}
