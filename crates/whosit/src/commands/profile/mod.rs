//! `whosit profile`: least-privilege profiles for the cluster's Google Cloud accounts.

mod derive;
mod drift;
mod explain;
mod plan;
mod sweep;

use std::path::Path;

use anyhow::Context;
use clap::Subcommand;
use whosit_net::text::{self, Limit};
use whosit_profiles::Plan;
use whosit_profiles::gcloud::Unreadable;

use crate::Exit;
use crate::output::Errors;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Check a profile file, show what it grants, and write that as Terraform
    Plan(plan::Options),
    /// Write the profile file for a Cluster Toolkit blueprint
    Derive(derive::Options),
    /// Compare policies and roles, as gcloud writes them, with a profile file
    Drift(drift::Options),
    /// Give the cause and the cure of each denial in a log
    Explain(explain::Options),
    /// Print the gcloud commands that delete leaked roles
    Sweep(sweep::Options),
}

pub(crate) fn run(command: Command) -> anyhow::Result<Exit> {
    match command {
        Command::Plan(options) => plan::run(&options),
        Command::Derive(options) => derive::run(&options),
        Command::Drift(options) => drift::run(&options),
        Command::Explain(options) => explain::run(&options),
        Command::Sweep(options) => sweep::run(&options),
    }
}

fn load(file: &Path) -> anyhow::Result<Plan> {
    let bytes = read(file, MAX_WRITTEN)?;
    let text = text::decode(&bytes);
    Plan::from_toml(&text).map_err(|errors| {
        let lines: Vec<_> = text.lines().collect();
        let shown = errors.iter().map(|it| {
            let line = lines.get(it.line - 1).unwrap_or(&"");
            // What follows the column has not been read.
            let near = String::from_iter(line.chars().take(it.column.min(200)));
            format!("{}:{it}{}", file.display(), text::false_space(&near))
        });
        Errors(shown.collect()).into()
    })
}

fn parse_file<T>(
    file: &Path,
    limit: Limit,
    parse: impl FnOnce(&str) -> Result<T, Unreadable>,
) -> anyhow::Result<T> {
    parse(&text::decode(&read(file, limit)?)).with_context(|| file.display().to_string())
}

fn read(file: &Path, limit: Limit) -> anyhow::Result<Vec<u8>> {
    limit.read(file).with_context(|| format!("cannot read {}", file.display()))
}

const MAX_WRITTEN: Limit = Limit::WRITTEN;
/// Of a policy, or a file of roles.
const MAX_LISTING: Limit = Limit { mebibytes: 32, cure: "export one project's at a time" };
const MAX_LOG: Limit = Limit { mebibytes: 256, cure: "give it as several files, or export less" };
