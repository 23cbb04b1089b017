//! `whosit profile`: least-privilege profiles for the cluster's Google Cloud accounts.

mod derive;
mod drift;
mod explain;
mod plan;
mod sweep;

use std::path::Path;

use anyhow::Context;
use clap::Subcommand;
use whosit_profiles::gcloud::Unreadable;
use whosit_profiles::{Plan, text};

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
    let name = file.display();
    Plan::from_toml(&read(file, MAX_WRITTEN)?)
        .map_err(|errors| Errors(errors.iter().map(|it| format!("{name}:{it}")).collect()).into())
}

fn parse_file<T>(
    file: &Path,
    max_bytes: u64,
    parse: impl FnOnce(&str) -> Result<T, Unreadable>,
) -> anyhow::Result<T> {
    parse(&read(file, max_bytes)?).with_context(|| file.display().to_string())
}

fn read(file: &Path, max_bytes: u64) -> anyhow::Result<String> {
    text::read(file, max_bytes).with_context(|| format!("cannot read {}", file.display()))
}

/// Of a file that people write.
const MAX_WRITTEN: u64 = 1 << 20;
/// Of a policy, or a file of roles.
const MAX_LISTING: u64 = 32 << 20;
const MAX_LOG: u64 = 256 << 20;
