//! What one LDAP entry comes to.

use compact_str::CompactString;
use whosit_directory::limits::TooLarge;
use whosit_directory::{Entries, GroupEntry, Map, UserEntry};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Mapped {
    Nothing,
    User(UserEntry),
    Group(GroupEntry),
    /// A user who is not meant to have an account.
    PassedOver {
        dn: Box<str>,
        name: CompactString,
    },
    /// A faulty group still passes its members on.
    LeftOut(Box<Fault>, Option<Box<GroupEntry>>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fault {
    pub(super) map: Map,
    pub(super) dn: String,
    pub(super) line: u32,
    pub(super) name: Option<CompactString>,
    pub(super) reason: String,
}

impl Mapped {
    /// A group's members must have been numbered by `entries`, or by what it was cloned from.
    pub(crate) fn add_to(self, entries: &mut Entries) -> Result<(), TooLarge> {
        match self {
            Self::Nothing => Ok(()),
            Self::User(user) => entries.add_user(user),
            Self::Group(group) => entries.add_group(group),
            Self::PassedOver { name, .. } => entries.pass_over(
                &name,
                "it has neither a uid nor a gid, and ids are not mapped from SIDs",
            ),
            Self::LeftOut(fault, group) => {
                let Fault { map, dn, line, name, reason } = *fault;
                entries.leave_out(map, (&dn, line), name.as_deref(), reason)?;
                group.map_or(Ok(()), |group| entries.add_group(*group))
            }
        }
    }

    pub(crate) fn dn(&self) -> Option<&str> {
        match self {
            Self::Nothing => None,
            Self::User(entry) => Some(&entry.user.origin.dn),
            Self::Group(group) => Some(&group.origin.dn),
            Self::PassedOver { dn, .. } => Some(dn),
            Self::LeftOut(fault, _) => Some(&fault.dn),
        }
    }

    pub(crate) fn group(&self) -> Option<&GroupEntry> {
        match self {
            Self::Group(group) => Some(group),
            Self::LeftOut(_, group) => group.as_deref(),
            _ => None,
        }
    }

    pub(crate) fn group_mut(&mut self) -> Option<&mut GroupEntry> {
        match self {
            Self::Group(group) => Some(group),
            Self::LeftOut(_, group) => group.as_deref_mut(),
            _ => None,
        }
    }

    /// What [`Self::add_to`] counts against the limits on users, groups and memberships.
    pub(crate) fn counts(&self) -> [usize; 3] {
        match (self, self.group()) {
            (Self::Nothing, _) => [0; 3],
            (_, None) => [1, 0, 0],
            (_, Some(group)) => [
                0,
                if matches!(self, Self::LeftOut(..)) { 2 } else { 1 },
                group.member_names.len() + group.member_dns.len(),
            ],
        }
    }
}
