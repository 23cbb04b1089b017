//! `profile explain`: the denials in a log, and their cures.

use std::io;
use std::path::PathBuf;

use whosit_profiles::explain::{Denial, Explainer};

use super::{MAX_LOG, parse_file};
use crate::Exit;
use crate::cli::Format;
use crate::output::{self, count, line};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// resume.log, slurmsync.log, or the output of `gcloud logging read --format=json`
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// The cluster's profile file, which makes the cures exact
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

pub(super) fn run(options: &Options) -> anyhow::Result<Exit> {
    let plan = options.profile.as_deref().map(super::load).transpose()?;
    let mut explainer = Explainer::new(plan.as_ref());
    for file in &options.logs {
        parse_file(file, MAX_LOG, |text| explainer.read(&file.display().to_string(), text))?;
    }
    let report = explainer.finish();
    if options.format.json {
        output::json(&report)?;
    } else {
        report.denials.iter().try_for_each(print)?;
        line(format_args!(
            "{} in {}",
            count(report.denials.len(), "cause"),
            entries(report.entries)
        ))?;
        for principal in &report.other_principals {
            output::say(
                "note",
                format_args!(
                    "{principal} was denied too, but is not one of the cluster's accounts"
                ),
            );
        }
    }
    Ok(if report.needs_attention() { Exit::NeedsAttention } else { Exit::Done })
}

fn print(denial: &Denial) -> io::Result<()> {
    let what: Vec<_> =
        [&denial.permission, &denial.resource].into_iter().flatten().cloned().collect();
    let colon = if what.is_empty() { "" } else { ": " };
    line(format_args!("{}{colon}{}", denial.cause.title(), what.join(" on ")))?;
    if let Some(principal) = &denial.principal {
        line(format_args!("  caller: {principal}"))?;
    }
    let latest = denial.last_at.as_ref().map(|it| format!(", latest {it}")).unwrap_or_default();
    line(format_args!(
        "  seen: {}, first at {}{latest}",
        entries(denial.entries),
        denial.first_place
    ))?;
    line(format_args!("  cure: {}", denial.cure))
}

fn entries(number: usize) -> String {
    format!("{number} {}", if number == 1 { "entry" } else { "entries" })
}
