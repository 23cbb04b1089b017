//! What a source's access rule said of a user when the snapshot was made.

use crate::{Domain, Snapshot, User};

/// The verdict of a source's access rule. It is one of the things that a login must pass: the
/// others are in the user's [`Notes`](crate::Notes).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access<'a> {
    /// The writer applied no rules, or some that this release does not know. Refuse the login.
    Undecided,
    /// The rule refuses this user, or all users of the source.
    Refused {
        /// Why, as text for an administrator.
        reason: &'a [u8],
    },
    /// The rule lets the user in.
    Permitted,
}

impl<'a> Snapshot<'a> {
    /// What the access rule of the user's source said.
    pub fn access(&self, user: &User<'a>) -> Access<'a> {
        let Some(domain) = self.domain_of(user).filter(|it| it.access_rule().is_some()) else {
            return Access::Undecided;
        };
        match domain.closed().or_else(|| user.notes.refusal()) {
            Some(reason) => Access::Refused { reason },
            None if self.has_unknown_critical_section() => Access::Undecided,
            None => Access::Permitted,
        }
    }

    /// The source that the user came from.
    #[doc(hidden)]
    pub fn domain_of(&self, user: &User<'_>) -> Option<Domain<'a>> {
        self.domains().nth(user.domain.into())
    }
}
