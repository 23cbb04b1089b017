//! The answers of glibc under `files whosit`: the machine's own accounts come first.

use std::collections::HashMap;
use std::io::Write;

use whosit_snapshot::{Error, Snapshot};

use super::{Accounts, Key, LocalGroup, LocalUser};
use crate::line;

#[derive(Clone, Copy)]
pub struct Merged<'a> {
    pub local: &'a Accounts,
    pub snapshot: &'a Snapshot<'a>,
}

/// A passwd entry from either side.
#[derive(Clone, Copy, Debug)]
pub struct User<'a> {
    pub name: &'a [u8],
    pub password: &'static str,
    pub uid: u32,
    pub gid: u32,
    pub gecos: &'a [u8],
    pub home: &'a [u8],
    pub shell: &'a [u8],
    /// A local user has none.
    pub notes: Option<whosit_snapshot::Notes<'a>>,
}

#[derive(Clone, Copy, Debug)]
pub enum Group<'a> {
    Local(&'a LocalGroup),
    Directory(whosit_snapshot::Group<'a>),
}

impl<'a> Merged<'a> {
    pub fn user(&self, key: Key<'_>) -> Result<Option<User<'a>>, Error> {
        Ok(match (self.local.user(key), key) {
            (Some(user), _) => Some(user.into()),
            (None, Key::Name(name)) => self.snapshot.user_by_name(name)?.map(User::from),
            (None, Key::Id(uid)) => self.snapshot.user_by_uid(uid)?.map(User::from),
        })
    }

    pub fn group(&self, key: Key<'_>) -> Result<Option<Group<'a>>, Error> {
        Ok(match (self.local.group(key), key) {
            (Some(group), _) => Some(Group::Local(group)),
            (None, Key::Name(name)) => self.snapshot.group_by_name(name)?.map(Group::Directory),
            (None, Key::Id(gid)) => self.snapshot.group_by_gid(gid)?.map(Group::Directory),
        })
    }

    /// What both sides grant to the name, each gid once. The primary group may be missing.
    pub fn gids(&self, name: &[u8]) -> Result<Vec<u32>, Error> {
        let mut gids = Vec::from_iter(self.local.gids(name));
        for gid in self.snapshot.user_by_name(name)?.iter().flat_map(|user| user.gids()) {
            gids.push(gid?);
        }
        gids.sort_unstable();
        gids.dedup();
        Ok(gids)
    }

    /// A passwd file. Its readers take the first match, so a hidden entry can stay for its other key.
    pub(crate) fn passwd_file(&self) -> Result<Vec<u8>, Error> {
        let mut out = Vec::new();
        let local = self.local.users().iter().map(|user| Ok(User::from(user)));
        for user in local.chain(self.snapshot.users().map(|user| user.map(User::from))) {
            let User { name, password, uid, gid, gecos, home, shell, .. } = user?;
            out.extend_from_slice(name);
            _ = write!(out, ":{password}:{uid}:{gid}:");
            line::joined([gecos, home, shell], b':', &mut out);
            out.push(b'\n');
        }
        Ok(out)
    }

    /// A group file. There the members decide who has a group, so they are taken from the users'
    /// own gids, as the module's `initgroups` takes them, and not from the groups' lists.
    pub(crate) fn group_file(&self) -> Result<Vec<u8>, Error> {
        let mut members = HashMap::<u32, Vec<&[u8]>>::new();
        for user in self.snapshot.users() {
            let user = user?;
            for gid in user.gids() {
                members.entry(gid?).or_default().push(user.name);
            }
        }
        let mut out = Vec::new();
        let mut add = |name: &[u8], password: &str, gid: u32, members: &[&[u8]]| {
            out.extend_from_slice(name);
            _ = write!(out, ":{password}:{gid}:");
            line::joined(members.iter().copied(), b',', &mut out);
            out.push(b'\n');
        };
        for LocalGroup { name, password, gid, members } in self.local.groups() {
            add(name, password, *gid, &Vec::from_iter(members.iter().map(Vec::as_slice)));
        }
        for group in self.snapshot.groups() {
            let group = group?;
            let members = members.entry(group.gid).or_default();
            members.sort_unstable();
            add(group.name, "*", group.gid, members);
        }
        Ok(out)
    }
}

impl<'a> From<&'a LocalUser> for User<'a> {
    fn from(user: &'a LocalUser) -> Self {
        let LocalUser { ref name, password, uid, gid, ref gecos, ref home, ref shell } = *user;
        Self { name, password, uid, gid, gecos, home, shell, notes: None }
    }
}

impl<'a> From<whosit_snapshot::User<'a>> for User<'a> {
    fn from(user: whosit_snapshot::User<'a>) -> Self {
        let whosit_snapshot::User { name, uid, gid, gecos, home, shell, notes, .. } = user;
        Self { name, password: "*", uid, gid, gecos, home, shell, notes: Some(notes) }
    }
}
