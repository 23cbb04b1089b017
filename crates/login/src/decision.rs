//! The decision itself, on values alone.

use whosit_snapshot::{Access, Snapshot, User};

use crate::{Policy, Refusal};

/// When and where somebody wants in. Times are in seconds since 1970.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Attempt<'a> {
    pub now: u64,
    /// When the directory was last read, if that is known.
    pub source_read: Option<u64>,
    /// Without one, the source's rule for hosts is not judged.
    pub host: Option<&'a [u8]>,
}

/// Whether a user of the snapshot may log in.
pub(crate) fn decide<'a>(
    snapshot: &Snapshot<'a>,
    user: &User<'a>,
    policy: &Policy<'_>,
    attempt: &Attempt<'_>,
) -> Result<(), Refusal<'a>> {
    let notes = user.notes;
    require(!notes.is_locked(), Refusal::Locked)?;
    require(!notes.is_name_only(), Refusal::OutOfScope)?;
    require(!notes.is_disabled(), Refusal::Disabled)?;
    require(notes.expires().is_none_or(|end| attempt.now < end), Refusal::Expired)?;
    match snapshot.access(user) {
        Access::Permitted => {}
        Access::Refused { reason } => return Err(Refusal::Rule(reason)),
        Access::Undecided => return Err(Refusal::Undecided),
    }
    require(attempt.host.is_none_or(|host| may_use(user, host)), Refusal::Host)?;
    require(is_in_allowed_group(snapshot, user, policy), Refusal::Group)?;
    let Some(limit) = policy.max_age else { return Ok(()) };
    // A time far in the future would otherwise hold logins open until it came.
    let age = attempt.source_read.ok_or(Refusal::AgeUnknown)?.abs_diff(attempt.now);
    require(age <= limit, Refusal::TooOld { age, limit })
}

/// For a service that stands for no one machine, and so has neither a policy nor a host name.
pub fn decide_anywhere<'a>(
    snapshot: &Snapshot<'a>,
    user: &User<'a>,
    now: u64,
) -> Result<(), Refusal<'a>> {
    decide(snapshot, user, &Policy::NONE, &Attempt { now, source_read: None, host: None })
}

fn require(holds: bool, otherwise: Refusal<'_>) -> Result<(), Refusal<'_>> {
    if holds { Ok(()) } else { Err(otherwise) }
}

fn may_use(user: &User<'_>, host: &[u8]) -> bool {
    let hosts = || user.notes.hosts();
    let is_this = |name: &[u8]| name.eq_ignore_ascii_case(host);
    hosts().next().is_none()
        || (!host.is_empty()
            && !hosts().any(|value| value.strip_prefix(b"!").is_some_and(is_this))
            && hosts().any(|value| value == b"*" || is_this(value)))
}

fn is_in_allowed_group(snapshot: &Snapshot<'_>, user: &User<'_>, policy: &Policy<'_>) -> bool {
    policy.allowed_groups().next().is_none()
        || policy
            .allowed_groups()
            .filter_map(|name| snapshot.group_by_name(name).ok()?)
            .any(|group| group.gid == user.gid || user.gids().any(|gid| gid == Ok(group.gid)))
}
