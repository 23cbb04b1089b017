//! `slurm doctor`: why Slurm holds or refuses a user's jobs, and the cure.

use clap::Args;
use whosit_slurm::doctor::{Doctor, Revoked};
use whosit_slurm::rest::Client;

use crate::Exit;
use crate::cli::{Format, Paths};
use crate::commands::doctor::{print_findings, row};
use crate::output;

#[derive(Args)]
pub(crate) struct Options {
    /// A name or a uid. With none, everybody's jobs are examined
    user: Option<String>,
    /// Hold the queued jobs of users who are locked out, are gone, or have lost a group
    #[arg(long)]
    hold: bool,
    #[command(flatten)]
    format: Format,
}

pub(super) fn run(paths: &Paths, options: &Options) -> anyhow::Result<Exit> {
    let slurm = super::settings(paths)?;
    let doctor = Doctor {
        client: &Client::connect(&slurm)?,
        slurm_user: &slurm.slurm_user,
        state: &paths.state(),
    };
    let revoked = if options.hold { Revoked::Hold } else { Revoked::List };
    let report = doctor.examine(options.user.as_deref(), revoked)?;
    if options.format.json {
        output::json(&report)?;
    } else {
        row("examined", &report.subject)?;
        row("in", &report.summary)?;
        print_findings(&report.findings)?;
    }
    Ok(if report.needs_attention() { Exit::NeedsAttention } else { Exit::Done })
}
