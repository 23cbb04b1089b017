//! `whosit slurm`: identity and accounting for Slurm's REST API.

mod accounts;
mod doctor;
mod gateway;

use anyhow::Context;
use clap::Subcommand;
use whosit_config::slurm::Slurm;

use crate::Exit;
use crate::cli::Paths;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Say why a user's jobs are held or refused, and which queued jobs should not run
    Doctor(doctor::Options),
    /// Give the members of directory groups their Slurm accounts. By default, show the plan
    Accounts(accounts::Options),
    /// Stand in front of slurmrestd, and turn bearer tokens into the directory's users
    Gateway(gateway::Options),
}

pub(crate) fn run(paths: Paths, command: Command) -> anyhow::Result<Exit> {
    match command {
        Command::Doctor(options) => doctor::run(&paths, &options),
        Command::Accounts(options) => accounts::run(paths, options),
        Command::Gateway(options) => gateway::run(paths, options),
    }
}

fn settings(paths: &Paths) -> anyhow::Result<Slurm> {
    crate::config::read(paths)?.slurm.with_context(|| {
        format!(
            "{} has no `[slurm]`; add it, with `url` and `jwt_key_file`",
            paths.config.display()
        )
    })
}
