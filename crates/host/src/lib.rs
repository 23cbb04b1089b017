//! Asks the host's other NSS services about users and groups.
//!
//! Their modules run in a child process, so one that crashes or hangs costs an error. The child is
//! this same program, which must pass [`SUBCOMMAND`] on to [`serve`].

mod child;
mod glibc;
pub mod nsswitch;
mod services;

use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::process::{ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{fmt, thread};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use child::serve;
pub use services::Services;

pub const SUBCOMMAND: &str = "ask-host";

/// More than a snapshot holds, so a listing that gets here would never end.
const MAX_LISTED: usize = 5_000_000;

/// Bytes that are not UTF-8 become U+FFFD, here and in [`Group`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct User {
    pub name: String,
    /// Whether the password field is `x`. The field itself may be a hash, and stays in the child.
    pub sees_shadow: bool,
    pub uid: u32,
    pub gid: u32,
    pub gecos: String,
    pub home: String,
    pub shell: String,
    /// What `getgrouplist` gives, sorted, with `gid` among them. Only
    /// [`Host::users_with_groups`] fills it in.
    pub gids: Vec<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group {
    pub name: String,
    pub gid: u32,
    pub members: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
pub enum Key<'a> {
    Name(&'a str),
    Id(u32),
}

/// Each call starts one child. A batch gives an answer for each key, in order.
#[derive(Clone, Copy)]
pub struct Host<'a> {
    pub services: &'a Services,
    /// For each answer, and not for the whole batch.
    pub timeout: Duration,
    /// Is called after each answer.
    pub progress: &'a (dyn Fn() + Sync),
}

impl<'a> Host<'a> {
    pub fn new(services: &'a Services) -> Self {
        Self { services, timeout: Duration::from_secs(120), progress: &|| {} }
    }

    pub fn users(&self, keys: &[Key<'_>]) -> Result<Vec<Option<User>>, Error> {
        self.ask(Query::Users, keys)
    }

    pub fn users_with_groups(&self, keys: &[Key<'_>]) -> Result<Vec<Option<User>>, Error> {
        self.ask(Query::UsersWithGroups, keys)
    }

    pub fn groups(&self, keys: &[Key<'_>]) -> Result<Vec<Option<Group>>, Error> {
        self.ask(Query::Groups, keys)
    }

    /// glibc passes over a service that cannot list, such as SSSD by default, without a word.
    pub fn list_users(&self) -> Result<Vec<User>, Error> {
        self.ask(Query::ListUsers, &[])
    }

    pub fn list_groups(&self) -> Result<Vec<Group>, Error> {
        self.ask(Query::ListGroups, &[])
    }

    /// For each name, a service that is out of order. glibc takes that for "no such user".
    pub fn unavailable_for_users(&self, keys: &[Key<'_>]) -> Result<Vec<Option<String>>, Error> {
        self.ask(Query::UnavailableForUsers, keys)
    }

    pub fn unavailable_for_groups(&self, keys: &[Key<'_>]) -> Result<Vec<Option<String>>, Error> {
        self.ask(Query::UnavailableForGroups, keys)
    }

    /// Runs `ask`. If a module fails, runs it on each service alone, to name the one at fault.
    pub fn blaming<T>(&self, ask: impl Fn(&Host<'_>) -> Result<T, Error>) -> Result<T, Error> {
        let result = ask(self);
        let Err(Error::Failed { cause: seen, .. }) = &result else { return result };
        for (name, services) in &self.services.each() {
            if let Err(Error::Failed { question, cause, .. }) = ask(&Host { services, ..*self })
                && cause == *seen
            {
                let cause = cause + "; mend that service, or take it out of nsswitch.conf";
                return Err(Error::Failed { services: (*name).into(), question, cause });
            }
        }
        result
    }

    fn ask<T: DeserializeOwned>(&self, query: Query, keys: &[Key<'_>]) -> Result<Vec<T>, Error> {
        // Unlike its path, this leads to the running program even after an upgrade.
        let mut child = Command::new("/proc/self/exe")
            .arg(SUBCOMMAND)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(Error::Start)?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let (sender, replies) = mpsc::channel();
        // Not joined: a process that a module has forked may keep the pipe open.
        thread::spawn(move || {
            BufReader::new(output).lines().map_while(Result::ok).try_for_each(|it| sender.send(it))
        });
        // If this fails the child has gone, and its status says why.
        _ = send(input, self.services, query, keys);

        let mut answers = Vec::with_capacity(keys.len());
        let problem = loop {
            match replies.recv_timeout(self.timeout).map(|line| serde_json::from_str(&line)) {
                Ok(Ok(Reply::Answer(_))) if answers.len() > MAX_LISTED.max(keys.len()) => {
                    break Some(Some("the list has no end".into()));
                }
                Ok(Ok(Reply::Answer(answer))) => answers.push(answer),
                Ok(Ok(Reply::End)) => break None,
                Ok(Ok(Reply::Failed(cause))) => break Some(Some(cause)),
                Ok(Err(error)) => break Some(Some(format!("the answer is garbled: {error}"))),
                Err(RecvTimeoutError::Timeout) => {
                    break Some(Some(format!("no answer in {} s", self.timeout.as_secs())));
                }
                Err(RecvTimeoutError::Disconnected) => break Some(None),
            }
            (self.progress)();
        };
        _ = child.kill();
        let status = child.wait().map_err(Error::Start)?;
        let Some(cause) = problem else { return Ok(answers) };
        Err(Error::Failed {
            services: self.services.to_string(),
            question: match keys.get(answers.len()) {
                Some(key) => format!("{query} {key}"),
                None => format!("its {query}s"),
            },
            cause: cause.unwrap_or_else(|| format!("a module crashed ({status})")),
        })
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read nsswitch.conf: {0}")]
    Nsswitch(io::Error),
    #[error("`{0}` is not the name of another NSS service; name one such as `sss` or `ldap`")]
    BadService(String),
    #[error("cannot run a process to ask the host's NSS: {0}; is /proc mounted?")]
    Start(io::Error),
    #[error("asking NSS (`{services}`) for {question}: {cause}")]
    Failed { services: String, question: String, cause: String },
}

/// The child reads all of this before it answers, so neither side waits on a full pipe.
#[derive(Serialize, Deserialize)]
struct Request {
    services: Services,
    query: Query,
    keys: Vec<SentKey>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Query {
    Users,
    UsersWithGroups,
    Groups,
    ListUsers,
    ListGroups,
    UnavailableForUsers,
    UnavailableForGroups,
}

#[derive(Serialize, Deserialize)]
enum SentKey {
    Name(String),
    Id(u32),
}

/// One line of JSON.
#[derive(Serialize, Deserialize)]
enum Reply<T> {
    Answer(T),
    Failed(String),
    End,
}

fn send(to: ChildStdin, services: &Services, query: Query, keys: &[Key<'_>]) -> io::Result<()> {
    let keys = keys.iter().map(|key| match *key {
        Key::Name(name) => SentKey::Name(name.to_owned()),
        Key::Id(id) => SentKey::Id(id),
    });
    let request = Request { services: services.clone(), query, keys: keys.collect() };
    let mut to = BufWriter::new(to);
    serde_json::to_writer(&mut to, &request)?;
    to.flush()
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Users | Self::UsersWithGroups | Self::ListUsers | Self::UnavailableForUsers => {
                "user"
            }
            Self::Groups | Self::ListGroups | Self::UnavailableForGroups => "group",
        })
    }
}

impl fmt::Display for Key<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => write!(f, "`{name}`"),
            Self::Id(id) => id.fmt(f),
        }
    }
}
