//! `whosit profile`: least-privilege profiles for the cluster's Google Cloud accounts.

mod plan;

use std::path::Path;

use anyhow::Context;
use clap::Subcommand;
use whosit_profiles::{Plan, text};

use crate::Exit;
use crate::output::Errors;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Check a profile file, show what it grants, and write that as Terraform
    Plan(plan::Options),
}

pub(crate) fn run(command: Command) -> anyhow::Result<Exit> {
    match command {
        Command::Plan(options) => plan::run(&options),
    }
}

fn load(file: &Path) -> anyhow::Result<Plan> {
    let name = file.display();
    let text = text::read(file, 1 << 20).with_context(|| format!("cannot read {name}"))?;
    Plan::from_toml(&text)
        .map_err(|errors| Errors(errors.iter().map(|it| format!("{name}:{it}")).collect()).into())
}
