//! Checks a user's password by binding as her, with nothing but what a snapshot says.

pub(super) mod answer;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use ldap3::Scope;
use serde::{Deserialize, Serialize};
use whosit_net::{Socket, TlsClient};

use super::ber::Elements;
use super::failure::{Failure, Limit};
use super::protocol::{Found, Reply, Request, control};
use super::wire::{Stream, Wire};
use super::{Ldap, Server, connect, discovery};
use crate::{Base, Schema};
pub use answer::Rejection;

/// How long one server may take to connect, to start TLS, or to answer.
const STEP: Duration = Duration::from_secs(3);
const LIMIT: Limit = Limit::fixed(STEP);

/// For all servers together. The PAM module waits a little longer.
const TOTAL: Duration = Duration::from_secs(8);

/// For so long a server that has failed is tried after the others.
const DISGRACE: Duration = Duration::from_secs(60);

/// Room for a system's whole bundle of CAs, four times over.
const MAX_AUTHORITIES_LEN: usize = 700 << 10;

/// `password_check` of a `[[source]]`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PasswordCheck {
    /// Over TLS with a verified certificate, however the directory itself is read.
    #[default]
    Tls,
    /// As loosely as `start_tls` and `verify` allow.
    Unprotected,
    None,
}

/// Where and how to bind. It goes into the snapshot, which everyone can read.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Directions {
    servers: Vec<String>,
    /// For `ldap://`. Unset, StartTLS is used if it is offered.
    start_tls: Option<bool>,
    trust: Trust,
    /// The attribute that says when a password expires, where a bind takes no notice of that.
    expiry: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Trust {
    /// Those of the machine that checks the password.
    System,
    /// Each is DER, in base64.
    Authorities(Vec<String>),
    Anyone,
    /// Why the CAs could not be passed on. That must not hold up a sync that has no need of them.
    Unknown(String),
}

impl Ldap {
    /// What [`PasswordChecker::check`] needs. The same settings and CAs give the same bytes.
    pub(super) fn directions(&self, schema: Schema) -> Vec<u8> {
        let (start_tls, verify) = match self.password_check {
            PasswordCheck::Tls => (Some(true), true),
            PasswordCheck::Unprotected => (self.start_tls, self.tls.verify),
            PasswordCheck::None => return Vec::new(),
        };
        let trust = match verify.then(|| self.tls.named_authorities()) {
            None => Trust::Anyone,
            Some(Err(error)) => Trust::Unknown(error.to_string()),
            Some(Ok(None)) => Trust::System,
            Some(Ok(Some(all))) if all.iter().flatten().count() > MAX_AUTHORITIES_LEN => {
                Trust::Unknown("they are over 700 KiB; name only the directory's own".into())
            }
            Some(Ok(Some(all))) => {
                Trust::Authorities(all.iter().map(|it| BASE64_STANDARD.encode(it)).collect())
            }
        };
        let servers = self.servers.iter().map(Server::to_string).collect();
        let expiry = (schema == Schema::Ipa).then(|| "krbPasswordExpiration".into());
        serde_json::to_vec(&Directions { servers, start_tls, trust, expiry }).unwrap_or_default()
    }
}

/// Remembers which servers have failed, so that a dead one does not slow every login.
#[derive(Default)]
pub struct PasswordChecker {
    failed: Mutex<BTreeMap<String, Instant>>,
}

/// Why a password does not count.
#[derive(Debug, PartialEq, Eq)]
pub enum PasswordError {
    Rejected(Rejection),
    /// No server has judged it: the causes and the cures.
    Unchecked(String),
}

struct Attempt<'a> {
    start_tls: Option<bool>,
    tls: TlsClient,
    expiry: Option<String>,
    dn: &'a str,
    password: &'a [u8],
    deadline: Instant,
}

impl PasswordChecker {
    /// `directions` are what the snapshot holds for the user's source. The first server that judges
    /// the password has the last word, as asking another would lock the account all the sooner.
    pub fn check(&self, directions: &[u8], dn: &str, password: &[u8]) -> Result<(), PasswordError> {
        // Without a DN or a password a bind is anonymous, and succeeds (RFC 4513, 5.1). A server
        // written in C may take a NUL for the password's end.
        if password.is_empty() || password.contains(&0) {
            return Err(PasswordError::Rejected(Rejection::Empty));
        }
        if directions.is_empty() || dn.trim().is_empty() {
            return Err(PasswordError::Rejected(Rejection::NotOffered));
        }
        let deadline = Instant::now() + TOTAL;
        let Directions { servers, start_tls, trust, expiry } =
            serde_json::from_slice(directions).map_err(unreadable)?;
        let listed = servers.iter().map(|url| Server::parse(url).map(|(server, _)| server));
        let mut listed = listed.collect::<Result<Vec<_>, _>>().map_err(unreadable)?;
        let attempt = Attempt { start_tls, tls: trust.client()?, expiry, dn, password, deadline };
        let (mut problems, mut last_resorts) = (Vec::new(), Vec::new());
        self.failed().retain(|_, at| at.elapsed() < DISGRACE);
        listed.sort_by_cached_key(|server| self.failed_at(server));
        for listed in listed.iter().take_while(|_| attempt.has_time()) {
            let limit = Limit::fixed(STEP.min(attempt.left()));
            let servers = discovery::servers(limit, listed).unwrap_or_else(|failure| {
                problems.push(self.note(listed, failure));
                Vec::new()
            });
            let (sound, failed): (Vec<_>, Vec<_>) =
                servers.into_iter().partition(|server| self.failed_at(server).is_none());
            last_resorts.extend(failed);
            if let Some(verdict) = self.first_verdict(&attempt, &sound, &mut problems) {
                return verdict;
            }
        }
        last_resorts.sort_by_cached_key(|server| self.failed_at(server));
        self.first_verdict(&attempt, &last_resorts, &mut problems)
            .unwrap_or_else(|| Err(PasswordError::Unchecked(problems.join("; "))))
    }

    fn first_verdict(
        &self,
        attempt: &Attempt<'_>,
        servers: &[Server],
        problems: &mut Vec<String>,
    ) -> Option<Result<(), PasswordError>> {
        servers.iter().take_while(|_| attempt.has_time()).find_map(|server| {
            let verdict = attempt.ask(server).map_err(|it| problems.push(self.note(server, it)));
            let verdict = verdict.ok()?;
            self.failed().remove(&server.to_string());
            Some(verdict.map_err(PasswordError::Rejected))
        })
    }

    fn note(&self, server: &Server, failure: Failure) -> String {
        self.failed().insert(server.to_string(), Instant::now());
        format!("{server}: {}", failure.problem)
    }

    fn failed_at(&self, server: &Server) -> Option<Instant> {
        self.failed().get(&server.to_string()).copied()
    }

    fn failed(&self) -> MutexGuard<'_, BTreeMap<String, Instant>> {
        self.failed.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn unreadable(cause: impl Display) -> PasswordError {
    PasswordError::Unchecked(format!(
        "the snapshot's servers cannot be read ({cause}); upgrade whosit"
    ))
}

impl Trust {
    fn client(self) -> Result<TlsClient, PasswordError> {
        match self {
            Self::System => Ok(TlsClient::trusting_the_system()),
            Self::Anyone => Ok(TlsClient::trusting_anyone()),
            Self::Authorities(all) => {
                Ok(TlsClient::trusting(all.iter().filter_map(|it| BASE64_STANDARD.decode(it).ok())))
            }
            Self::Unknown(why) => {
                Err(PasswordError::Unchecked(format!("the sync could not pass on its CAs: {why}")))
            }
        }
    }
}

impl Attempt<'_> {
    fn ask(&self, server: &Server) -> Result<Result<(), Rejection>, Failure> {
        let mut wire = Wire::new(self.open(server)?);
        let mut ask = |request: Request, doing| {
            let failed = |error| Failure::wire(error, doing, LIMIT, || Failure::lost(doing));
            wire.ask(&request).map_err(failed)
        };
        let policy = control(answer::PASSWORD_POLICY, false, None);
        let bound = ask(Request::simple_bind(self.dn, self.password).with(&policy), "binding")?;
        let mut verdict = match answer::to_bind(&bound)? {
            Ok(()) => answer::to_who_am_i(&ask(Request::who_am_i(), "asking who is bound")?)?,
            rejected => rejected,
        };
        if let (Ok(()), Some(attribute)) = (verdict, &self.expiry) {
            verdict = self.judge_expiry(&mut wire, attribute)?;
        }
        _ = wire.send(&Request::unbind());
        Ok(verdict)
    }

    fn judge_expiry(
        &self,
        wire: &mut Wire<Box<dyn Stream>>,
        attribute: &str,
    ) -> Result<Result<(), Rejection>, Failure> {
        let doing = "reading when the password expires";
        let own = Base { dn: self.dn.into(), scope: Scope::Base, filter: String::new() };
        let (request, mut found) =
            (Request::search(&own, "(objectClass=*)", &[attribute], 1)?, Vec::new());
        wire.send(&request)
            .and_then(|()| wire.receive(&mut found))
            .map_err(|error| Failure::wire(error, doing, LIMIT, || Failure::lost(doing)))?;
        match Reply::read(&mut Elements(&found)).and_then(Reply::found) {
            Some(Found::Entry(entry)) => {
                answer::to_expiry(entry.values(attribute).next(), Timestamp::now())
            }
            _ => Err(Failure::new(format!(
                "the user cannot read her own entry, for its {attribute}; let her"
            ))),
        }
    }

    fn open(&self, server: &Server) -> Result<Box<dyn Stream>, Failure> {
        let mut socket = self.connect(server)?;
        if !server.is_ldaps {
            if self.start_tls == Some(false) {
                return Ok(Box::new(socket));
            }
            if !connect::start_tls(LIMIT, &mut socket, || Ok(()))? {
                return match self.start_tls {
                    None => Ok(Box::new(self.connect(server)?)),
                    Some(_) => Err(Failure::new(
                        "the server does not offer StartTLS, so the password was not sent; give \
                         it a certificate, or see `password_check` in docs/passwords.md",
                    )),
                };
            }
        }
        let stream = self.tls.connect(&server.host, socket);
        Ok(Box::new(stream.map_err(|error| Failure::handshake(&error, LIMIT))?))
    }

    /// A name may have many addresses, and each has its own time-out.
    fn connect(&self, server: &Server) -> Result<Socket, Failure> {
        let (host, port) = (server.host.clone(), server.port);
        let mut socket =
            whosit_net::within(self.left(), move || Socket::connect(&host, port, STEP))
                .flatten()
                .map_err(|error| Failure::io(&error, "connecting", LIMIT))?;
        socket.limit(STEP, self.deadline);
        Ok(socket)
    }

    fn has_time(&self) -> bool {
        !self.left().is_zero()
    }

    fn left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }
}
