//! The reply to each request: from the local accounts, then the snapshot, then other services.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::Local;
use super::generation::Generation;
use super::netgroups::{self, Netgroups, Triple};
use super::others::Question;
use super::switch::Switch;
use super::watched::Watched;
use super::wire::{Absence, NO_PASSWORD, Passwd, Reply, Request, SEE_SHADOW};
use crate::accounts::{Accounts, Group, Key, Merged, User};

/// How long what nsswitch.conf said is taken on trust. The local accounts are checked at each use.
const SWITCH_LIFE: Duration = Duration::from_secs(1);

pub(super) struct Answers {
    /// Only for [`Local::Host`].
    switch_read: Option<Instant>,
    switch: Switch,
    files: LocalFiles,
    generation: Generation,
    shadow: PathBuf,
}

/// Apart, so that a request costs the `stat` of one.
struct LocalFiles {
    users: Watched<Accounts>,
    groups: Watched<Accounts>,
    netgroups: Watched<Netgroups>,
}

impl Answers {
    pub(super) fn new(state: &Path, local: Local) -> Self {
        let (switch, switch_read) = match local {
            Local::Host => (
                Switch::of_host().unwrap_or_else(|_| Switch::of_folder(Path::new("/etc"))),
                Some(Instant::now()),
            ),
            Local::Folder(folder) => (Switch::of_folder(&folder), None),
        };
        Self {
            files: LocalFiles::new(&switch.folders),
            switch_read,
            switch,
            generation: Generation::new(state),
            shadow: state.join("current/shadow"),
        }
    }

    /// With a question for the other services, `reply` is what to send if they cannot be asked.
    pub(super) fn answer(&mut self, request: Request<'_>, reply: &mut Reply) -> Option<Question> {
        self.follow_switch();
        let found = match request {
            Request::User(key) => self.user(key, reply),
            Request::Group(key) => self.group(key, reply),
            Request::Initgroups(name) => return self.initgroups(name, reply),
            Request::Netgroup(name) => self.netgroup(name, |triples| reply.triples(triples)),
            Request::InNetgroup(name, asked) => self.netgroup(name, |triples| {
                reply.membership(triples.iter().any(|it| netgroups::matches(it, asked)));
            }),
            _ => Err(Absence::Declined),
        };
        let absence = found.err()?;
        reply.absent(request, absence);
        let question = match request {
            _ if absence == Absence::Declined => None,
            Request::User(key) if self.switch.has_other_users => Question::user(key, reply.clone()),
            Request::Group(key) if self.switch.has_other_groups => {
                Question::group(key, reply.clone())
            }
            _ => None,
        };
        question.inspect(|_| reply.absent(request, Absence::Failed))
    }

    fn user(&mut self, key: Key<'_>, reply: &mut Reply) -> Result<(), Absence> {
        let (local, snapshot) = (self.files.users()?, self.generation.snapshot());
        let User { name, password, uid, gid, gecos, home, shell, notes } = match &snapshot {
            Some(snapshot) => Merged { local, snapshot }.user(key)?.ok_or(Absence::NotFound)?,
            None => local.user(key).ok_or(Absence::Failed)?.into(),
        };
        let has_shadow = self.switch.reaches_shadow
            && notes.is_some_and(|notes| notes.has_shadow())
            && self.shadow.exists();
        let password = if has_shadow { SEE_SHADOW } else { password.as_bytes() };
        reply.passwd(&Passwd { name, password, uid, gid, gecos, home, shell });
        Ok(())
    }

    fn group(&mut self, key: Key<'_>, reply: &mut Reply) -> Result<(), Absence> {
        let (local, snapshot) = (self.files.groups()?, self.generation.snapshot());
        let group = match &snapshot {
            Some(snapshot) => Merged { local, snapshot }.group(key)?.ok_or(Absence::NotFound)?,
            None => Group::Local(local.group(key).ok_or(Absence::Failed)?),
        };
        match group {
            Group::Local(it) => {
                let members = it.members.iter().map(Vec::as_slice);
                reply.group([&it.name, it.password.as_bytes()], it.gid, members);
            }
            Group::Directory(it) => {
                reply.stored_group([it.name, NO_PASSWORD], it.gid, it.members())?;
            }
        }
        Ok(())
    }

    /// A directory user's groups never wait for another service.
    fn initgroups(&mut self, name: &[u8], reply: &mut Reply) -> Option<Question> {
        let request = Request::Initgroups(name);
        let Ok(local) = self.files.groups() else {
            reply.absent(request, Absence::Declined);
            return None;
        };
        let snapshot = self.generation.snapshot();
        let merged =
            snapshot.as_ref().and_then(|snapshot| Merged { local, snapshot }.gids(name).ok());
        let is_whole = merged.is_some();
        let gids = merged.unwrap_or_else(|| local.gids(name).collect());
        let mut is_local = || self.files.users().is_ok_and(|it| it.user(Key::Name(name)).is_some());
        if is_whole || is_local() {
            reply.gids(&gids);
        } else {
            reply.absent(request, Absence::Failed);
        }
        let is_ours = || snapshot.is_some_and(|it| matches!(it.user_by_name(name), Ok(Some(_))));
        let goes_on = self.switch.has_other_groups && !is_ours();
        goes_on.then(|| Question::groups(name, gids, reply.clone()))?
    }

    /// What another service might know is left to glibc, the only libc that has netgroups.
    fn netgroup(&mut self, name: &[u8], take: impl FnOnce(&[Triple<'_>])) -> Result<(), Absence> {
        let (local, snapshot) = (self.files.netgroups()?, self.generation.snapshot());
        let has_others = self.switch.has_other_netgroups;
        match local.flatten(name, snapshot.as_ref()) {
            Ok(flat) if has_others && flat.has_gaps => Err(Absence::Declined),
            Err(_) if has_others => Err(Absence::Declined),
            flat => flat.map(|flat| take(&flat.triples)),
        }
    }

    fn follow_switch(&mut self) {
        if self.switch_read.is_some_and(|at| at.elapsed() > SWITCH_LIFE)
            && let Ok(switch) = Switch::of_host()
        {
            if switch.folders != self.switch.folders {
                self.files = LocalFiles::new(&switch.folders);
            }
            (self.switch, self.switch_read) = (switch, Some(Instant::now()));
        }
    }
}

/// A file that cannot be read is left to the client, which may have more rights.
impl LocalFiles {
    fn new(folders: &[PathBuf]) -> Self {
        let named = |name| folders.iter().map(|folder| folder.join(name)).collect();
        Self {
            users: Watched::new(named("passwd")),
            groups: Watched::new(named("group")),
            netgroups: Watched::new(named("netgroup")),
        }
    }

    fn users(&mut self) -> Result<&Accounts, Absence> {
        let read = |paths: &[_]| Ok(Accounts::parse(&joined(paths)?, b""));
        self.users.current(read).map_err(|_| Absence::Declined)
    }

    fn groups(&mut self) -> Result<&Accounts, Absence> {
        let read = |paths: &[_]| Ok(Accounts::parse(b"", &joined(paths)?));
        self.groups.current(read).map_err(|_| Absence::Declined)
    }

    fn netgroups(&mut self) -> Result<&Netgroups, Absence> {
        let read = |paths: &[_]| Ok(Netgroups::parse(&joined(paths)?));
        self.netgroups.current(read).map_err(|_| Absence::Declined)
    }
}

fn joined(paths: &[PathBuf]) -> io::Result<Vec<u8>> {
    crate::read_joined(paths).map_err(io::Error::other)
}
