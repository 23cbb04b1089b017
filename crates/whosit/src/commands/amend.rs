//! `approve`, `lock`, `unlock` and `rollback`: changes by hand, each recorded with who made it.

use std::time::Instant;

use jiff::Timestamp;
use whosit_store::{Amendment, Error, Publisher, Role};

use super::{nsscache, outcome};
use crate::cli::{Format, Paths};
use crate::{Exit, config, feed, output};

pub(crate) fn run(paths: &Paths, change: Amendment<'_>, format: Format) -> anyhow::Result<Exit> {
    let (started, state, publisher) = (Instant::now(), paths.state(), publisher(paths)?);
    if publisher.is_none() {
        // Taking the lock would make a state folder where there is none.
        state.manifest()?;
    }
    let outcome = feed::until_first(|| {
        let editor = state.edit(publisher.as_ref(), None)?;
        outcome::print_findings(&editor.warnings);
        Ok(editor.amend(change, &author(), Timestamp::now())?)
    });
    let outcome = match outcome {
        Err(error) if is_absence(&error) => {
            output::say("error", error);
            return Ok(Exit::NoSuchEntry);
        }
        outcome => outcome?,
    };
    feed::tidy(&state, publisher.as_ref());
    let exit = match change {
        Amendment::RollBack(_) | Amendment::Release => {
            outcome::print_rollback(&outcome, started, format)
        }
        _ => outcome::print(&outcome, started, format),
    }?;
    if outcome.is_new {
        nsscache::mention_if_behind(&state);
    }
    // A lock that worked must not look like a failure because something else is held.
    let is_about_holds = matches!(change, Amendment::Approve(_) | Amendment::Release);
    Ok(if is_about_holds { exit } else { Exit::Done })
}

/// A machine that publishes nothing needs no config, and its user may have no right to read it.
fn publisher(paths: &Paths) -> anyhow::Result<Option<Publisher>> {
    let state = paths.state();
    let store = state.manifest().ok().and_then(|manifest| manifest.store);
    match (config::load(paths, None), store) {
        (Ok((config, _)), _) => feed::publisher(&config, &state),
        (Err(error), Some(store)) if store.role == Role::Publisher => {
            output::say("error", Error::NeedsPublisher(store.url));
            Err(error)
        }
        (Err(_), _) => Ok(None),
    }
}

fn is_absence(error: &anyhow::Error) -> bool {
    use Error::{NoSuchGeneration, NoSuchUser, NotLocked};
    matches!(error.downcast_ref(), Some(NoSuchUser(_) | NotLocked(_) | NoSuchGeneration(_)))
}

/// The name is a courtesy, as anyone can set a variable. The uid is the kernel's word.
fn author() -> String {
    let uid = rustix::process::getuid().as_raw();
    match ["SUDO_USER", "LOGNAME", "USER"].iter().find_map(|name| std::env::var(name).ok()) {
        Some(name) => format!("{name} (as uid {uid})"),
        None => format!("uid {uid}"),
    }
}
