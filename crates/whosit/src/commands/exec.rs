//! `exec`: becomes a command for which the directory's users exist.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, bail};
use whosit_deliver::Namespace;
use whosit_store::{DEFAULT_STATE, State};

use super::{config, sync};
use crate::cli::Paths;
use crate::feed::Slices;
use crate::{Exit, MODULE};

/// Returns only if the command could not be started. Signals and the exit status are then the
/// command's own, as no process of whosit's is left.
pub(crate) fn run(paths: &Paths, from: Option<&str>, command: &[OsString]) -> anyhow::Result<Exit> {
    let (program, arguments) = command.split_first().context("no command was given")?;
    let (state, target) = (paths.state(), Path::new(DEFAULT_STATE));
    if from.is_some() {
        let (config, warnings) = config::load(paths, from)?;
        Namespace::enter()?.prepare(MODULE, None, target)?;
        sync::print_findings(
            &sync::sync(&State::new(target), &config, Slices::Keep, warnings)?.report.findings,
        );
    } else {
        state.current()?.snapshot()?;
        Namespace::enter()?.prepare(MODULE, Some(state.dir()), target)?;
    }
    let error = Command::new(program).args(arguments).exec();
    bail!("cannot run `{}`: {error}", program.display())
}
