//! From a name to the one user of the snapshot whom it means, and whether she may come in.

use std::collections::HashSet;
use std::sync::Mutex;

use whosit_config::slurm::Issuer;
use whosit_net::locked;
use whosit_snapshot::format::{fold, same_folded};
use whosit_snapshot::{Alias, Error, Snapshot, User};

use super::claims::Kind;
use super::refusal::{Cause, Refusal, quoted};

#[derive(Default)]
pub(super) struct Finder {
    /// The addresses of one user that are another's name, in the snapshot with this digest.
    contested: Mutex<([u8; 32], HashSet<Vec<u32>>)>,
}

impl Finder {
    pub(super) fn find<'a>(
        &self,
        snapshot: &Snapshot<'a>,
        name: &str,
        kind: Kind,
        domain: Option<&str>,
    ) -> Result<User<'a>, Refusal> {
        let is_bare = !name.contains(['@', '\\']);
        let qualified = domain.filter(|_| is_bare).map(|domain| format!("{name}@{domain}"));
        let key = qualified.as_deref().unwrap_or(name).as_bytes();
        let unknown = || {
            let shared = if is_bare { "" } else { ", or it is ambiguous because two have it" };
            Cause::UnknownUser
                .because(format!("no user of the directory is known as {}{shared}", quoted(name)))
        };
        let ambiguous =
            |why| Cause::Ambiguous.because(format!("{} is ambiguous: {why}", quoted(name)));
        let user = snapshot.user_by_name(key)?.ok_or_else(unknown)?;
        let has_address = addresses(&user).any(|address| same_folded(address, key));

        // The writer has dropped each address that two users have.
        if kind != Kind::Posix && !is_bare && !has_address && self.is_contested(snapshot, key)? {
            return Err(ambiguous("it is one user's name and another's address"));
        }
        if kind == Kind::Name && is_bare && domain.is_none() && has_namesake(snapshot, &user, key)?
        {
            return Err(ambiguous("two sources have such a user; the issuer needs a `source`"));
        }
        let is_elsewhere = domain.is_some_and(|domain| {
            let mut names =
                snapshot.domains().nth(user.domain.into()).into_iter().flat_map(|it| it.names());
            !names.any(|name| same_folded(name, domain.as_bytes()))
        });
        // `bob@domain` finds bob though the mailbox be another's, and may find an address where
        // there is no bob.
        let is_wrong_kind = match kind {
            Kind::Mail => !has_address,
            _ => qualified.is_some() && has_address && !is_called(&user, name, key),
        };
        if is_elsewhere || is_wrong_kind { Err(unknown()) } else { Ok(user) }
    }

    /// The snapshot has no index for this, so it is worked out once for each generation.
    fn is_contested(&self, snapshot: &Snapshot<'_>, key: &[u8]) -> Result<bool, Error> {
        let mut contested = locked(&self.contested);
        if contested.0 != *snapshot.digest() {
            let mut found = HashSet::new();
            for user in snapshot.users() {
                let user = user?;
                for address in addresses(&user) {
                    if snapshot.user_by_name(address)?.is_some_and(|it| !is_same(&it, &user)) {
                        found.insert(fold(address).collect());
                    }
                }
            }
            *contested = (*snapshot.digest(), found);
        }
        Ok(contested.1.contains(&fold(key).collect::<Vec<_>>()))
    }
}

/// The directory's lock-outs.
pub(super) fn judge(snapshot: &Snapshot<'_>, user: &User<'_>, now: u64) -> Result<(), Refusal> {
    whosit_login::decide_anywhere(snapshot, user, now)
        .map_err(|why| Cause::LockedOut.because(format!("{} is refused: {why}", shown(user))))
}

/// Whether the issuer may speak for her.
pub(super) fn allow(
    issuer: &Issuer,
    snapshot: &Snapshot<'_>,
    user: &User<'_>,
) -> Result<(), Refusal> {
    // The config lets both be empty only where rules name the users.
    if issuer.allow_users.is_empty() && issuer.allow_groups.is_empty() {
        return Ok(());
    }
    for name in &issuer.allow_users {
        if name == "*"
            || snapshot.user_by_name(name.as_bytes())?.is_some_and(|it| is_same(&it, user))
        {
            return Ok(());
        }
    }
    for name in &issuer.allow_groups {
        let Some(group) = snapshot.group_by_name(name.as_bytes())? else { continue };
        if group.gid == user.gid || user.gids().any(|gid| gid == Ok(group.gid)) {
            return Ok(());
        }
    }
    Err(Cause::NotAllowed.because(format!(
        "{} is not among the allowed users or groups of this issuer",
        shown(user)
    )))
}

pub(super) fn is_same(a: &User<'_>, b: &User<'_>) -> bool {
    (a.domain, a.name) == (b.domain, b.name)
}

pub(super) fn shown(user: &User<'_>) -> String {
    quoted(&String::from_utf8_lossy(user.name))
}

fn has_namesake(snapshot: &Snapshot<'_>, user: &User<'_>, name: &[u8]) -> Result<bool, Error> {
    let others = (0..=u8::MAX).zip(snapshot.domains()).filter(|(at, _)| *at != user.domain);
    for (at, domain) in others {
        let key = [name, b"@", domain.names().next().unwrap_or_default()].concat();
        if snapshot.user_by_name(&key)?.is_some_and(|other| other.domain == at) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_called(user: &User<'_>, short: &str, qualified: &[u8]) -> bool {
    let is_short = |name| same_folded(name, short.as_bytes());
    is_short(user.name)
        || same_folded(user.name, qualified)
        || user.notes.aliases().any(|it| matches!(it, Alias::Short(name) if is_short(name)))
}

fn addresses<'a>(user: &User<'a>) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    user.notes.aliases().filter_map(|alias| match alias {
        Alias::Address(address) => Some(address),
        _ => None,
    })
}
