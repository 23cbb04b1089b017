//! `exec`: becomes a command for which the directory's users exist.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, bail};
use whosit_config::Fleet;
use whosit_deliver::Namespace;
use whosit_store::{DEFAULT_STATE, State};

use super::{config, fleet, sync};
use crate::cli::{Origin, Paths};
use crate::feed::{self, Slices};
use crate::{Exit, MODULE};

/// Returns only if the command could not be started. Signals and the exit status are then the
/// command's own, as no process of whosit's is left.
pub(crate) fn run(paths: &Paths, origin: &Origin, command: &[OsString]) -> anyhow::Result<Exit> {
    let (program, arguments) = command.split_first().context("no command was given")?;
    let (state, target) = (paths.state(), Path::new(DEFAULT_STATE));
    if origin.from.is_some() {
        let (mut config, warnings) = config::load(paths, Some(origin))?;
        Namespace::enter()?.prepare(MODULE, None, target)?;
        let state = State::new(target);
        if let Some(follower) = feed::follower(&config)? {
            fleet::follow_once(&state, follower)?;
        } else {
            // A trial run must not reach the fleet.
            config.fleet = Fleet::Alone;
            let outcome = sync::sync(&state, &config, Slices::Keep, warnings)?;
            sync::print_findings(&outcome.report.findings);
        }
    } else {
        state.current()?.snapshot()?;
        Namespace::enter()?.prepare(MODULE, Some(state.dir()), target)?;
    }
    let error = Command::new(program).args(arguments).exec();
    bail!("cannot run `{}`: {error}", program.display())
}
