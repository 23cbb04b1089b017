//! Reads a directory from the first LDAP server that gives all of it.

mod ber;
mod connect;
mod failure;
mod kerberos;
mod protocol;
mod ranges;
mod search;
mod server;
mod wire;

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use whosit_directory::{Entries, Map};
use whosit_net::{Password, Tls};

use crate::entry::Entry;
use crate::layout::Layout;
use crate::mapper::Mapper;
use crate::{Error, Progress};
use failure::Failure;
pub use server::Server;
pub use whosit_net::Kerberos;

#[derive(Clone, Debug, PartialEq)]
pub struct Ldap {
    pub servers: Vec<Server>,
    pub bind: Bind,
    /// Unset, StartTLS is used where it is offered, and from then on required.
    pub start_tls: Option<bool>,
    pub tls: Tls,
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

/// A [`TlsHistory`], and the way to store it. That is done at once, as the read may never end.
pub struct TlsMemory<'a> {
    pub history: TlsHistory,
    pub store: &'a dyn Fn(&TlsHistory) -> Result<(), String>,
}

impl TlsMemory<'_> {
    fn has_offered(&self, server: &Server) -> bool {
        self.history.offered.contains(&server.to_string())
    }

    fn note_offer(&mut self, server: &Server) -> Result<(), Failure> {
        if !self.history.offered.insert(server.to_string()) {
            return Ok(());
        }
        (self.store)(&self.history).map_err(Failure::for_all_servers)
    }
}

impl Ldap {
    pub(crate) fn read(
        &self,
        layout: &Layout,
        history: &mut TlsMemory<'_>,
        progress: Progress<'_>,
    ) -> Result<Entries, Error> {
        let mut failures = Vec::new();
        for server in &self.servers {
            match self.read_from(server, layout, history, progress) {
                Ok(mut entries) => {
                    for failure in Error(failures).lines() {
                        entries.warn(format!("read {server} instead of {failure}"));
                    }
                    return Ok(entries);
                }
                Err(failure) => {
                    failures.push((server.to_string(), failure.problem));
                    if failure.is_final {
                        break;
                    }
                }
            }
        }
        Err(Error(failures))
    }

    fn read_from(
        &self,
        server: &Server,
        layout: &Layout,
        history: &mut TlsMemory<'_>,
        progress: Progress<'_>,
    ) -> Result<Entries, Failure> {
        let mut entries = Entries::default();
        let mut session = connect::open(self, server, history, &mut entries)?;
        let mapper = Mapper::new(layout);
        for (map, bases) in [(Map::User, layout.user_bases()), (Map::Group, layout.group_bases())] {
            let bases =
                if bases.is_empty() { vec![session.default_base()?] } else { bases.to_vec() };
            for base in bases {
                let take = &mut |entry: Entry<'_>| {
                    mapper.add(map, &entry, &mut entries).map_err(Failure::for_all_servers)?;
                    progress(entries.seen());
                    Ok(())
                };
                session.search(&base, &mapper.filter(map), &mapper.attributes(map), take)?;
            }
        }
        session.close();
        Ok(entries)
    }
}
