//! Makes the missing homes of those who may log in, for `[serve.homes]`.
//!
//! One thread, which outlasts reloads, is all that touches the storage. It holds no lock meanwhile,
//! so a mount that hangs stops nothing else, and the service's tick can tell of it.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use anyhow::{Context, anyhow, bail};
use tracing::{info, warn};
use whosit_config::Homes;
use whosit_home::{Home, Outcome, Settings};
use whosit_login::local::{Account, PASSWD_FILES};
use whosit_snapshot::{Snapshot, User};
use whosit_store::{Error, State};

use super::log::escaped;
use super::shift::spawn;
use crate::machine;
use crate::output::count;

/// How often the thread looks for a new generation.
const PERIOD: Duration = Duration::from_millis(200);

/// After this, storage that has not answered is reported.
const PATIENCE: Duration = Duration::from_secs(5);

/// The rest after a round with failures doubles up to this.
const LONGEST_REST: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Maker {
    shared: Arc<Shared>,
    is_started: bool,
}

#[derive(Default)]
struct Shared(Mutex<Facts>);

#[derive(Default)]
struct Facts {
    /// Each reload brings a new `Arc`, by which the thread knows to start afresh.
    config: Option<Arc<Homes>>,
    /// The home in hand, and since when.
    busy: Option<(PathBuf, Instant)>,
    problem: Option<String>,
}

/// The work under one config.
struct Job<'a> {
    state: &'a State,
    shared: &'a Shared,
    config: Arc<Homes>,
    /// How the last try at each uid's home went. One that went well is not looked at again.
    tried: HashMap<(u32, PathBuf), Result<(), String>>,
}

struct Wanted {
    name: String,
    uid: u32,
    gid: u32,
    path: PathBuf,
    /// The home of another user, which this one is or lies in.
    rival: Option<PathBuf>,
}

impl Maker {
    pub(super) fn configure(&mut self, state: &State, config: Option<&Homes>) {
        let mut facts = self.shared.facts();
        facts.config = config.cloned().map(Arc::new);
        if config.is_some() && !std::mem::replace(&mut self.is_started, true) {
            let (state, shared) = (state.clone(), self.shared.clone());
            spawn("homes", move || work(&state, &shared));
        }
    }

    pub(super) fn problem(&self) -> Option<String> {
        let facts = self.shared.facts();
        facts.config.as_ref()?;
        match &facts.busy {
            Some((path, since)) if since.elapsed() > PATIENCE => Some(format!(
                "no homes are made, since the storage of {} does not answer; check its mount",
                path.display()
            )),
            _ => facts.problem.clone(),
        }
    }
}

impl Shared {
    fn facts(&self) -> MutexGuard<'_, Facts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn work(state: &State, shared: &Shared) {
    loop {
        let config = shared.facts().config.clone();
        match config {
            Some(config) => Job { state, shared, config, tried: HashMap::new() }.run(),
            None => shared.facts().problem = None,
        }
        thread::sleep(PERIOD);
    }
}

impl Job<'_> {
    fn run(&mut self) {
        let (mut seen, mut retry, mut rest) = (None, None, PERIOD);
        while self.is_current() {
            let digest = self.state.manifest().ok().map(|manifest| manifest.digest);
            if digest != seen || retry.is_some_and(|time| time <= Instant::now()) {
                let problem = self.round().err().map(|error| format!("{error:#}"));
                rest = if problem.is_some() { LONGEST_REST.min(rest * 2) } else { PERIOD };
                (seen, retry) = (digest, problem.is_some().then(|| Instant::now() + rest));
                if self.is_current() {
                    self.shared.facts().problem = problem;
                }
            }
            thread::sleep(PERIOD);
        }
    }

    fn is_current(&self) -> bool {
        self.shared.facts().config.as_ref().is_some_and(|it| Arc::ptr_eq(it, &self.config))
    }

    fn round(&mut self) -> anyhow::Result<()> {
        let (wanted, unknown_group) = match self.state.current() {
            Err(Error::NoSnapshot(_)) => return Ok(()),
            current => self.wanted(&current?.snapshot()?).context("no homes are made")?,
        };
        let (mut first, mut failures) = (None, 0);
        for user in wanted {
            if !self.is_current() {
                break;
            }
            self.shared.facts().busy = Some((user.path.clone(), Instant::now()));
            let result = self.make(&user).map_err(|error| {
                format!("cannot make the home {} of {}: {error:#}", user.path.display(), user.name)
            });
            self.shared.facts().busy = None;
            let before = self.tried.insert((user.uid, user.path), result.clone());
            if let Err(problem) = &result {
                if before.as_ref() != Some(&result) {
                    warn!("{}", escaped(problem));
                }
                first.get_or_insert_with(|| problem.clone());
                failures += 1;
            }
        }
        match (first, unknown_group) {
            (Some(first), _) => bail!("{} not made: {first}", count(failures, "home")),
            (_, Some(name)) => bail!("there is no group {name}; mend `groups` in [serve.homes]"),
            _ => Ok(()),
        }
    }

    /// The users to try, and a name in `groups` that is none.
    fn wanted(&self, snapshot: &Snapshot<'_>) -> anyhow::Result<(Vec<Wanted>, Option<String>)> {
        let (mut gids, mut unknown_group) = (Vec::new(), None);
        for name in self.config.groups.iter().flatten() {
            match snapshot.group_by_name(name.as_bytes())? {
                Some(group) => gids.push(group.gid),
                None => unknown_group = Some(name.clone()),
            }
        }
        let is_member = |user: &User<'_>| {
            self.config.groups.is_none()
                || user.gids().flatten().chain([user.gid]).any(|gid| gids.contains(&gid))
        };
        let (local, now) = (local_uids(snapshot)?, machine::now());
        let mut wanted = Vec::new();
        for user in snapshot.users() {
            let (user @ User { uid, gid, .. }, path) = (user?, home_of(&user?).to_owned());
            let key = (uid, path);
            if !user.home.is_empty()
                && self.tried.get(&key) != Some(&Ok(()))
                && is_member(&user)
                && !local.contains(&uid)
                && whosit_login::decide_anywhere(snapshot, &user, now).is_ok()
            {
                let name = String::from_utf8_lossy(user.name).into_owned();
                wanted.push(Wanted { name, uid, gid, path: key.1, rival: None });
            }
        }
        if !wanted.is_empty() {
            find_rivals(snapshot, &self.config.roots, &mut wanted);
        }
        Ok((wanted, unknown_group))
    }

    fn make(&self, Wanted { name, uid, gid, path, rival }: &Wanted) -> anyhow::Result<()> {
        if let Some(rival) = rival.as_ref().filter(|_| path.symlink_metadata().is_err()) {
            bail!("{} is the home of another user; mend one of the entries", rival.display());
        }
        let roots = Vec::from_iter(self.config.roots.iter().map(String::as_bytes));
        let skeleton = self.config.skeleton.as_bytes();
        let settings = Settings { roots: &roots, skeleton, mode: self.config.mode() };
        let home = Home { path: path.as_os_str().as_bytes(), uid: *uid, gid: *gid };
        let outcome =
            whosit_home::create(&home, &settings).map_err(|error| match error.errno() {
                Some(errno) => {
                    anyhow!("{} ({})", error.reason(), io::Error::from_raw_os_error(errno))
                }
                None => anyhow!(error.reason()),
            })?;
        if outcome == Outcome::Created {
            info!(user = %escaped(name), home = %escaped(path.display()), "made a home");
        }
        Ok(())
    }
}

/// The uids of this machine's own accounts, and of the directory's users who borrow their names.
fn local_uids(snapshot: &Snapshot<'_>) -> anyhow::Result<Vec<u32>> {
    let mut uids = Vec::new();
    for path in PASSWD_FILES.map(|path| Path::new(OsStr::from_bytes(path.to_bytes()))) {
        let text = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            text => text.with_context(|| format!("cannot read {}", path.display()))?,
        };
        for account in text.split(|&byte| byte == b'\n').filter_map(Account::parse) {
            uids.extend(account.uid);
            uids.extend(snapshot.user_by_name(account.name)?.map(|user| user.uid));
        }
    }
    Ok(uids)
}

/// The storage can show only that a path leads into a home that exists. The snapshot also knows of
/// those that are still to be made.
fn find_rivals(snapshot: &Snapshot<'_>, roots: &[String], wanted: &mut [Wanted]) {
    // `None` stands for several.
    let mut owners = HashMap::<&Path, Option<u32>>::new();
    for user in snapshot.users().flatten() {
        let owner = owners.entry(home_of(&user)).or_insert(Some(user.uid));
        *owner = owner.filter(|&uid| uid == user.uid);
    }
    let is_root = |path: &Path| roots.iter().any(|root| Path::new(root).starts_with(path));
    for user in wanted {
        let is_anothers = |path: &&Path| owners.get(path).is_some_and(|&it| it != Some(user.uid));
        let mut below_root = user.path.ancestors().take_while(|path| !is_root(path));
        user.rival = below_root.find(is_anothers).map(Path::to_owned);
    }
}

fn home_of<'a>(user: &User<'a>) -> &'a Path {
    Path::new(OsStr::from_bytes(user.home))
}
