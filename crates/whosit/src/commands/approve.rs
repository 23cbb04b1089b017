//! `approve`: lets reviewed changes through, and records who did.

use std::time::Instant;

use jiff::Timestamp;

use super::sync;
use crate::Exit;
use crate::cli::{Format, Paths};

pub(crate) fn run(paths: &Paths, ids: &[String], format: Format) -> anyhow::Result<Exit> {
    let (started, state) = (Instant::now(), paths.state());
    // Taking the lock would make a state folder where there is none.
    state.current()?;
    let outcome = state.edit(None, None)?.amend(
        whosit_store::Amendment::Approve(ids),
        &approver(),
        Timestamp::now(),
    )?;
    sync::print_outcome(&outcome, started, format)
}

/// The name is a courtesy, as anyone can set a variable. The uid is the kernel's word.
fn approver() -> String {
    let uid = rustix::process::getuid().as_raw();
    match ["SUDO_USER", "LOGNAME", "USER"].iter().find_map(|name| std::env::var(name).ok()) {
        Some(name) => format!("{name} (as uid {uid})"),
        None => format!("uid {uid}"),
    }
}
