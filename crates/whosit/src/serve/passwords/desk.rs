//! Answers one request for a password check.

use std::fmt::Display;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tracing::{error, info, warn};
use whosit_login::password::{HEADER_LEN, Header, Reply};
use whosit_snapshot::{Snapshot, User};
use whosit_sources::{PasswordChecker, PasswordError, Rejection};
use zeroize::Zeroizing;

use super::limits::{Allowance, Limits, ROOT};
use crate::machine;
use crate::serve::log::escaped;
use crate::serve::status::Status;

/// For a whole request. The module has the password before it connects.
const PATIENCE: Duration = Duration::from_secs(2);

/// The label of each reply in the metrics.
pub(in crate::serve) const RESULTS: [(Reply, &str); 5] = [
    (Reply::Accepted, "accepted"),
    (Reply::Wrong, "wrong"),
    (Reply::Refused, "refused"),
    (Reply::TooMany, "too_many"),
    (Reply::Unavailable, "unavailable"),
];

pub(super) struct Desk {
    pub(super) status: Arc<Status>,
    limits: Mutex<Limits>,
    checker: PasswordChecker,
}

/// Any reply but `Accepted`, with its cause.
struct Denial(Reply, String);

impl Desk {
    pub(super) fn new(status: Arc<Status>) -> Self {
        Self { status, limits: Mutex::default(), checker: PasswordChecker::default() }
    }

    pub(super) fn limits(&self) -> MutexGuard<'_, Limits> {
        self.limits.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn hear(&self, stream: &UnixStream, caller: u32) -> Reply {
        let request = read_request(stream);
        // This is not logged, or any user could fill the log.
        if caller != ROOT && !self.limits().take(Allowance::Caller(caller), Instant::now()) {
            return Reply::TooMany;
        }
        let mut known = None;
        let result = request
            .ok_or_else(|| refused("the request is malformed or late, or its password is empty"))
            .and_then(|[name, password]| self.judge(caller, &name, &password, &mut known));
        let user = known.as_deref();
        match &result {
            Ok(()) => info!(user, caller, "password accepted"),
            Err(Denial(Reply::Unavailable, cause)) => {
                error!(user, caller, "cannot check a password: {cause}");
            }
            Err(Denial(_, cause)) => warn!(user, caller, "password refused: {cause}"),
        }
        result.map_or_else(|Denial(reply, _)| reply, |()| Reply::Accepted)
    }

    /// One byte always fits in the socket's buffer, so this never waits.
    pub(super) fn reply(&self, mut stream: &UnixStream, reply: Reply) {
        if let Some(at) = RESULTS.iter().position(|(it, _)| *it == reply) {
            self.status.facts().password_checks.get_or_insert_default()[at] += 1;
        }
        _ = stream.write_all(&[reply as u8]);
    }

    /// `known` gets the name only if it is a user's: people type passwords at the wrong prompt.
    fn judge(
        &self,
        caller: u32,
        name: &[u8],
        password: &[u8],
        known: &mut Option<String>,
    ) -> Result<(), Denial> {
        let generation = self.status.claim.state().current().map_err(unavailable)?;
        let snapshot = generation.snapshot().map_err(unavailable)?;
        let user = snapshot.user_by_name(name).map_err(unavailable)?;
        let user = user.ok_or_else(|| refused("the snapshot has no such user"))?;
        *known = Some(escaped(String::from_utf8_lossy(user.name)));
        if caller != ROOT && caller != user.uid {
            return Err(refused("only root may check another user's password"));
        }
        whosit_login::decide_anywhere(&snapshot, &user, machine::now()).map_err(refused)?;

        let guesses = (caller == ROOT).then_some(Allowance::Guesses(user.uid));
        if guesses.is_some_and(|it| !self.limits().take(it, Instant::now())) {
            return Err(Denial(
                Reply::TooMany,
                "too many tries for this user; wait a minute".into(),
            ));
        }
        let result = self.bind(&snapshot, &user, password);
        if let Some(guesses) = guesses
            && !matches!(result, Err(PasswordError::Rejected(_)))
        {
            self.limits().give_back(guesses);
        }
        result.map_err(|error| match error {
            PasswordError::Rejected(it @ Rejection::Wrong) => Denial(Reply::Wrong, escaped(it)),
            PasswordError::Rejected(it @ Rejection::NotOffered) => unavailable(it),
            PasswordError::Rejected(rejection) => refused(rejection),
            PasswordError::Unchecked(causes) => unavailable(causes),
        })
    }

    fn bind<'a>(
        &self,
        snapshot: &Snapshot<'a>,
        user: &User<'a>,
        password: &[u8],
    ) -> Result<(), PasswordError> {
        let directions = snapshot.domain_of(user).map_or(&[][..], |it| it.password_check());
        let dn = snapshot.dn(user.name, user.notes).unwrap_or_default().concat();
        self.checker.check(directions, str::from_utf8(&dn).unwrap_or_default(), password)
    }
}

fn refused(cause: impl Display) -> Denial {
    Denial(Reply::Refused, escaped(cause))
}

fn unavailable(cause: impl Display) -> Denial {
    Denial(Reply::Unavailable, escaped(cause))
}

/// The name and the password. Each has its size from the start, as growing would leave a copy.
fn read_request(mut stream: &UnixStream) -> Option<[Zeroizing<Vec<u8>>; 2]> {
    let deadline = Instant::now() + PATIENCE;
    let mut read = |len| {
        let (mut bytes, mut filled) = (Zeroizing::new(vec![0; len]), 0);
        while filled < len {
            stream.set_read_timeout(Some(deadline.checked_duration_since(Instant::now())?)).ok()?;
            match stream.read(&mut bytes[filled..]) {
                Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
                Ok(0) | Err(_) => return None,
                Ok(count) => filled += count,
            }
        }
        Some(bytes)
    };
    let header = Header::parse(read(HEADER_LEN)?[..].try_into().ok()?)?;
    Some([read(header.name_len)?, read(header.password_len)?])
}
