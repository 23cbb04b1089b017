//! `approve`, `lock`, `unlock` and `rollback`: changes by hand, each recorded with who made it.

use std::time::Instant;

use jiff::Timestamp;
use serde_json::json;
use whosit_directory::diff::{Change, Difference, Subject};
use whosit_store::{Amendment, Error, Outcome, Publisher, Role};

use super::{config, history, nsscache, sync};
use crate::cli::{Format, Paths};
use crate::{Exit, feed, output};

pub(crate) fn run(paths: &Paths, change: Amendment<'_>, format: Format) -> anyhow::Result<Exit> {
    let (started, state, publisher) = (Instant::now(), paths.state(), publisher(paths)?);
    if publisher.is_none() {
        // Taking the lock would make a state folder where there is none.
        state.manifest()?;
    }
    let outcome = feed::until_first(|| {
        let editor = state.edit(publisher.as_ref(), None)?;
        sync::print_findings(&editor.warnings);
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
        Amendment::RollBack(_) | Amendment::Release => print_rollback(&outcome, started, format),
        _ => sync::print_outcome(&outcome, started, format),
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

/// Whoever comes back is never cut from the list.
fn print_rollback(outcome: &Outcome, started: Instant, format: Format) -> anyhow::Result<Exit> {
    let Outcome { manifest, report, is_new, differences, .. } = outcome;
    if format.json {
        let (findings, holds) = (&report.findings, &report.holds);
        output::json(&json!({
            "changed": is_new, "manifest": manifest, "findings": findings, "holds": holds,
            "differences": differences,
        }))?;
        return Ok(sync::exit(report, &outcome.record));
    }
    let comes_back = |it: &&Difference| {
        let gains = !it.gained.is_empty() || !it.keys_gained.is_empty();
        it.map == Subject::User && (it.change == Change::Added || gains)
    };
    let (back, others): (Vec<_>, Vec<_>) = differences.iter().partition(comes_back);
    let is_rollback = outcome.record.rollback.is_some();
    let title = if is_rollback { "Who comes back, or gets a group back" } else { "Who gains" };
    output::section(title, back.into_iter().map(history::describe), usize::MAX)?;
    let rest = "`whosit diff` shows them";
    output::cut_section("Other changes", others.into_iter().map(history::describe), 20, rest)?;
    if !differences.is_empty() {
        output::line("")?;
    }
    sync::print_outcome(outcome, started, format)
}

/// The name is a courtesy, as anyone can set a variable. The uid is the kernel's word.
fn author() -> String {
    let uid = rustix::process::getuid().as_raw();
    match ["SUDO_USER", "LOGNAME", "USER"].iter().find_map(|name| std::env::var(name).ok()) {
        Some(name) => format!("{name} (as uid {uid})"),
        None => format!("uid {uid}"),
    }
}
