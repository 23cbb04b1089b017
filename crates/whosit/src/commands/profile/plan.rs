//! `profile plan`.

use std::path::PathBuf;

use clap::Args;

use crate::{Exit, output};

#[derive(Args)]
pub(crate) struct Options {
    /// The profile file
    file: PathBuf,
}

pub(super) fn run(options: &Options) -> anyhow::Result<Exit> {
    let plan = super::load(&options.file)?;
    for warning in &plan.warnings {
        output::say("warning", format_args!("{}:{warning}", options.file.display()));
    }
    for identity in &plan.identities {
        output::line(format_args!("{}: {}", identity.name, identity.profile.name()))?;
    }
    Ok(Exit::Done)
}
