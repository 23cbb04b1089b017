//! Reads a directory from the first LDAP server that gives all of it.

mod access;
mod ber;
mod connect;
mod discovery;
mod domain;
mod failure;
mod follow;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod kerberos;
mod password;
mod protocol;
mod ranges;
mod search;
mod server;
mod tables;
mod wire;

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use whosit_directory::Entries;
use whosit_net::{Password, Tls};

use crate::mapper::Mapper;
use crate::{Error, Progress};
use failure::{Failure, Limit};
pub use password::{PasswordCheck, PasswordChecker, PasswordError, Rejection};
pub use server::Server;
pub use whosit_net::Kerberos;

#[derive(Clone, Debug, PartialEq)]
pub struct Ldap {
    pub servers: Vec<Server>,
    pub bind: Bind,
    /// Unset, StartTLS is used where it is offered, and from then on required.
    pub start_tls: Option<bool>,
    pub tls: Tls,
    pub password_check: PasswordCheck,
    pub page_size: u16,
    pub referrals: Referrals,
    pub timeouts: Timeouts,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Bind {
    Anonymous,
    Simple {
        dn: String,
        password: Password,
    },
    /// SASL EXTERNAL: the client certificate says who we are.
    External,
    Kerberos(Kerberos),
}

/// What to do when a server says that a part of the tree is elsewhere. whosit does not follow it,
/// as that would hand the bind password to any host that an entry names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Referrals {
    #[default]
    Fail,
    Ignore,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timeouts {
    /// For the name lookup, the connection and TLS.
    pub connect: Duration,
    /// For each reply.
    pub reply: Duration,
    /// For the whole read from one server.
    pub total: Duration,
}

/// The servers that have offered TLS. It is kept between syncs, so that whoever can tamper with
/// the network cannot talk whosit back into plain text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TlsHistory {
    offered: BTreeSet<String>,
}

impl TlsHistory {
    pub fn add(&mut self, other: &Self) {
        self.offered.extend(other.offered.iter().cloned());
    }
}

/// A [`TlsHistory`], and the way to store it. That is done at once, as the read may never end.
pub struct TlsMemory<'a> {
    pub history: TlsHistory,
    pub store: &'a dyn Fn(&TlsHistory) -> Result<(), String>,
}

impl TlsMemory<'_> {
    fn has_offered(&self, server: &Server) -> bool {
        self.history.offered.contains(&server.to_string())
    }

    /// A server found by DNS also binds its domain, or a forged record could name one with no past.
    fn note_offer(&mut self, server: &Server) -> Result<(), Failure> {
        let before = self.history.offered.len();
        self.history.offered.extend([server, server.listed()].map(Server::to_string));
        if self.history.offered.len() == before {
            return Ok(());
        }
        (self.store)(&self.history).map_err(Failure::for_all_servers)
    }
}

/// What the first server that worked has given.
struct Chosen<T> {
    server: Server,
    result: T,
    warnings: Vec<String>,
    is_first_choice: bool,
}

impl Ldap {
    pub(crate) fn read(
        &self,
        mapper: &Mapper<'_>,
        history: &mut TlsMemory<'_>,
        progress: Progress<'_>,
    ) -> Result<Entries, Error> {
        let Chosen { result: mut entries, warnings, .. } =
            self.first_that_works(|server, warnings| {
                let mut entries = Entries::default();
                let mut session = connect::open(self, server, history, warnings)?;
                domain::read(&mut session, mapper, &mut entries, progress)?;
                session.close();
                Ok(entries)
            })?;
        entries.password_check = self.directions(mapper.layout.schema);
        warnings.into_iter().for_each(|warning| entries.warn(warning));
        Ok(entries)
    }

    fn first_that_works<T>(
        &self,
        mut attempt: impl FnMut(&Server, &mut Vec<String>) -> Result<T, Failure>,
    ) -> Result<Chosen<T>, Error> {
        let mut failures = Vec::new();
        let mut tried = BTreeSet::new();
        for listed in &self.servers {
            let servers =
                discovery::servers(Limit::connect(self), listed).unwrap_or_else(|failure| {
                    failures.push((listed.to_string(), failure.problem));
                    Vec::new()
                });
            for server in servers.iter().filter(|server| tried.insert(server.to_string())) {
                let mut warnings = Vec::new();
                match attempt(server, &mut warnings) {
                    Ok(result) => {
                        let is_first_choice = failures.is_empty();
                        let instead = |failure| format!("read {server} instead of {failure}");
                        warnings.extend(Error(failures).lines().map(instead));
                        let server = server.clone();
                        return Ok(Chosen { server, result, warnings, is_first_choice });
                    }
                    Err(Failure { problem, is_final, .. }) => {
                        // The password has been exposed all the same.
                        let notes: String =
                            warnings.iter().map(|it| format!(". Also, {it}")).collect();
                        failures.push((server.to_string(), problem + &notes));
                        if is_final {
                            return Err(Error(failures));
                        }
                    }
                }
            }
        }
        Err(Error(failures))
    }
}
