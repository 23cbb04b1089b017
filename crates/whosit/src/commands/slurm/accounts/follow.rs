//! `slurm accounts --follow`. The main thread only waits for signals, so that a slurmrestd that
//! hangs cannot delay a stop. Each change is one request, so a stop leaves none half made.

use std::collections::BTreeSet;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tracing::{error, info, warn};
use whosit_config::slurm::{Accounts, Slurm};
use whosit_net::durable::LastSeen;
use whosit_net::server::Server;
use whosit_slurm::accounts::{Keeper, Kind, Notice, Report};
use whosit_slurm::rest;
use whosit_snapshot::Current;

use super::TICK;
use super::status::Status;
use crate::Exit;
use crate::cli::Paths;
use crate::serve::log::{self, LogFormat, escaped};
use crate::serve::systemd;

/// For what no snapshot tells: jobs that end, accounts that expire, an administrator's changes.
const ROUND: Duration = Duration::from_secs(60);

const REREAD: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

type Settings = (Slurm, Accounts);

struct Follower {
    paths: Paths,
    settings: Settings,
    last_seen: LastSeen<Result<Settings, String>>,
    reread_at: Instant,
    current: Option<Current>,
    keeper: Option<Keeper>,
    next_round: Instant,
    /// While the last attempt has failed: why, and since when.
    failure: Option<(String, Instant)>,
    logged: BTreeSet<Notice>,
    logged_hold: Option<String>,
    status: Status,
}

pub(super) fn run(paths: Paths, settings: Settings, format: LogFormat) -> anyhow::Result<Exit> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    let status = Status::default();
    let bind = |at| Server::bind(at).with_context(|| format!("cannot listen on {at}"));
    let server = settings.1.listen.map(bind).transpose()?;
    server.iter().for_each(|server| server.show(status.site()));
    log::start(format)?;
    let listen = server.as_ref().map(|server| server.address().to_string());
    info!(version = env!("CARGO_PKG_VERSION"), listen, "started");

    let (wake, woken) = mpsc::channel();
    thread::Builder::new().name("accounts".into()).spawn(move || {
        let follower = Follower {
            paths,
            last_seen: LastSeen::default(),
            reread_at: Instant::now(),
            settings,
            current: None,
            keeper: None,
            next_round: Instant::now(),
            failure: None,
            logged: BTreeSet::new(),
            logged_hold: None,
            status,
        };
        follower.run(&woken);
    })?;
    systemd::notify("READY=1");
    signals.forever().take_while(|signal| *signal == SIGHUP).for_each(|_| _ = wake.send(()));
    systemd::notify("STOPPING=1");
    info!("stopped");
    Ok(Exit::Done)
}

impl Follower {
    fn run(mut self, woken: &Receiver<()>) {
        loop {
            if self.reread_at.elapsed() >= REREAD {
                self.reread_config();
            }
            if self.failure.is_none() || self.next_round <= Instant::now() {
                let result = self.step();
                self.record(result);
            }
            match woken.recv_timeout(TICK) {
                Ok(()) => self.next_round = Instant::now(),
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(mpsc::RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn reread_config(&mut self) {
        let loaded = super::settings(&self.paths).and_then(|new| {
            ensure!(new.1.listen == self.settings.1.listen, "a change of `listen` needs a restart");
            Ok(new)
        });
        let loaded = loaded.map_err(escaped);
        self.reread_at = Instant::now();
        self.status.update(|facts| facts.has_bad_config = loaded.is_err());
        let is_settled = self.last_seen.settles(&loaded);
        match loaded {
            Ok(new) if is_settled && new != self.settings => {
                (self.settings, self.keeper, self.next_round) = (new, None, Instant::now());
                info!("reloaded");
            }
            Err(problem) if !is_settled => error!("the last good config stays in use: {problem}"),
            _ => {}
        }
    }

    /// Gives whether it has been through a whole round.
    fn step(&mut self) -> anyhow::Result<bool> {
        let current = match &mut self.current {
            Some(current) => current,
            none => none.insert(super::open_snapshot(&self.paths)?),
        };
        let is_new = current.refresh()?;
        let snapshot = current.snapshot()?;
        let keeper = match &mut self.keeper {
            Some(keeper) => keeper,
            none => none.insert(Keeper::connect(&self.settings.0, &self.settings.1)?),
        };
        let is_due = self.next_round <= Instant::now()
            || (is_new && keeper.learn(&snapshot)?)
            || keeper.watch(&snapshot)?;
        if is_due {
            keeper.apply(&snapshot, None)?;
            self.next_round = Instant::now() + ROUND;
        }
        Ok(is_due)
    }

    /// Whatever lasts is logged when it begins.
    fn record(&mut self, result: anyhow::Result<bool>) {
        let is_round = matches!(result, Ok(true));
        let cause = result.as_ref().err().and_then(|error| error.downcast_ref());
        let must_reconnect = cause.is_some_and(rest::Error::is_unknown_path);
        match (result.map_err(escaped), self.failure.take()) {
            (Err(problem), before) => {
                if before.as_ref().is_none_or(|(last, _)| *last != problem) {
                    error!("will try again: {problem}");
                }
                let since = before.map_or_else(Instant::now, |(_, since)| since);
                self.next_round = Instant::now() + (since.elapsed() / 4).clamp(TICK, LONGEST_PAUSE);
                self.failure = Some((problem, since));
            }
            (Ok(_), Some(_)) => info!("in step again"),
            (Ok(_), None) => {}
        }
        let report = self.keeper.as_mut().map(Keeper::report);
        report.iter().for_each(|report| self.log(report));
        self.status.update(|facts| facts.record(report, self.failure.is_some(), is_round));
        self.keeper.take_if(|_| must_reconnect);
    }

    fn log(&mut self, Report { changes, held, notices, .. }: &Report) {
        changes.iter().for_each(|change| info!("done: {}", escaped(change)));
        if let Some(held) = held.as_ref().filter(|it| Some(&it.id) != self.logged_hold.as_ref()) {
            let (id, removals) = (held.id.as_str(), held.removals.len());
            warn!(id, removals, "held; review the removals with `whosit slurm accounts`");
        }
        self.logged_hold = held.as_ref().map(|held| held.id.clone());
        for notice in notices.iter().filter(|it| !self.logged.contains(it)) {
            match notice.kind {
                Kind::Failed => error!("{}", escaped(notice)),
                Kind::Unused => info!("{}", escaped(notice)),
                _ => warn!("{}", escaped(notice)),
            }
        }
        self.logged = notices.iter().cloned().collect();
    }
}
