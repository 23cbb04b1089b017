//! `exec`: becomes a command for which the directory's users exist.

use std::ffi::OsString;
use std::io::{self, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, bail, ensure};
use whosit_config::{Config, Fleet};
use whosit_deliver::accounts::{Key, Merged, User};
use whosit_deliver::rendered::{Local, Machine, Mounted};
use whosit_deliver::{Namespace, identity};
use whosit_directory::Finding;
use whosit_snapshot::Snapshot;
use whosit_store::{DEFAULT_STATE, State};

use super::{outcome, sync};
use crate::cli::{Origin, Paths};
use crate::feed::{self, Slices};
use crate::{Exit, MODULE, config, machine, output};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Also put the directory's users in the command's /etc/passwd and /etc/group, for programs
    /// that read nothing else
    #[arg(long)]
    files: bool,
    /// Run the command as this user, given by name or uid, with her groups and a new environment
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// With --user, pass these variables on
    #[arg(long, value_name = "VARIABLE", value_delimiter = ',', requires = "user")]
    keep_env: Vec<String>,
}

/// Returns only if the command could not be started. Signals and the exit status are then the
/// command's own, as it takes the place of this process.
pub(crate) fn run(
    paths: &Paths,
    origin: &Origin,
    options: &Options,
    command: &[OsString],
) -> anyhow::Result<Exit> {
    let (program, arguments) = command.split_first().context("no command was given")?;
    let trial = origin.from.as_ref().map(|_| config::load(paths, Some(origin))).transpose()?;
    if trial.is_none() {
        paths.state().current()?.snapshot()?;
    }
    // Root in a container cannot mount, and in a user namespace it could not change the user.
    let (state, _keeper) = if options.user.is_some() && !Namespace::may_mount() {
        ensure!(
            !options.files && trial.is_none(),
            "--user with --files or --from takes root with CAP_SYS_ADMIN, to mount; grant that, \
             or use --user by itself"
        );
        (paths.state(), None)
    } else {
        enter(&paths.state(), trial, options)?
    };

    let mut command = Command::new(program);
    if let Some(name) = &options.user {
        let (local, generation) = (Local::host().accounts()?, state.current()?);
        let merged = Merged { local: &local, snapshot: &generation.snapshot()? };
        let Some(user) = find(merged, name)? else {
            let problem = format!("no user {name:?}, local or in the snapshot");
            output::say("error", format_args!("{problem}; see `whosit explain`"));
            return Ok(Exit::NoSuchEntry);
        };
        refuse_if_shut_out(merged.snapshot, &user, name)?;
        identity::set_environment(&mut command, &user, &options.keep_env);
        identity::assume(&user, &merged.gids(user.name)?).with_context(|| {
            format!("cannot become {name:?}, which takes root with CAP_SETUID and CAP_SETGID")
        })?;
    }
    let error = command.args(arguments).exec();
    bail!("cannot run `{}`: {error}", program.display())
}

/// Sets the namespace up. Returns the state as it is seen there, and what holds the keeper of the
/// rendered files back until the command starts.
fn enter(
    outside: &State,
    trial: Option<(Config, Vec<Finding>)>,
    options: &Options,
) -> anyhow::Result<(State, Option<PipeWriter>)> {
    let state = State::new(DEFAULT_STATE);
    let machine = options.files.then(Machine::open).transpose()?;
    let namespace = Namespace::enter()?;
    let needs_module = !options.files && options.user.is_none();
    let module = Some(MODULE).filter(|it| needs_module || Namespace::can_load(it));
    namespace.prepare(module, trial.is_none().then(|| outside.dir()), state.dir())?;

    let mut files = machine.map(|it| Mounted::new(&namespace, it, state.dir())).transpose()?;
    // Before a source is read, which starts threads.
    let keeper = files.as_mut().map(|it| it.start_keeper(refresher(&state))).transpose()?;
    if let Some((config, warnings)) = trial {
        read_source(&state, config, warnings)?;
    }
    if let Some(files) = &mut files {
        files.update(&state.current()?.snapshot()?)?;
    }
    Ok((state, keeper))
}

fn read_source(state: &State, mut config: Config, warnings: Vec<Finding>) -> anyhow::Result<()> {
    if let Some(follower) = feed::follower(&config)? {
        sync::follow_once(state, follower)?;
    } else {
        // A trial run must not reach the fleet.
        config.fleet = Fleet::Alone;
        let outcome = sync::sync(state, &config, Slices::Keep, warnings)?;
        outcome::print_findings(&outcome.report.findings);
    }
    Ok(())
}

/// Says each new problem once.
fn refresher(state: &State) -> impl FnMut(&mut Mounted) {
    let mut last = None;
    move |files| {
        let mut update = || anyhow::Ok(files.update(&state.current()?.snapshot()?)?);
        let problem = update().err().map(|error| format!("{error:#}"));
        if let Some(problem) = problem.as_ref().filter(|_| problem != last) {
            _ = writeln!(io::stderr(), "whosit: /etc/passwd and /etc/group are stale: {problem}");
        }
        last = problem;
    }
}

fn find<'a>(merged: Merged<'a>, name: &str) -> anyhow::Result<Option<User<'a>>> {
    Ok(match (merged.user(Key::Name(name.as_bytes()))?, name.parse()) {
        (None, Ok(uid)) => merged.user(Key::Id(uid))?,
        (found, _) => found,
    })
}

/// A local account with another uid is another person. One with the same may be a rendered line.
fn refuse_if_shut_out(snapshot: &Snapshot<'_>, user: &User<'_>, name: &str) -> anyhow::Result<()> {
    let own = snapshot.user_by_name(user.name)?.filter(|it| it.uid == user.uid);
    let Some(notes) = user.notes.or(own.map(|it| it.notes)) else { return Ok(()) };
    let reasons = [
        (notes.is_locked(), "is locked"),
        (notes.is_disabled(), "is disabled"),
        (notes.expires().is_some_and(|end| end <= machine::now()), "has expired"),
        (snapshot.has_unknown_critical_section(), "is under rules of a newer whosit"),
    ];
    match reasons.into_iter().find(|(holds, _)| *holds) {
        Some((_, why)) => bail!("the account {name:?} {why}; see `whosit explain`"),
        None => Ok(()),
    }
}
