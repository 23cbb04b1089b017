//! The entries that `get` prints for passwd and group, and the line of `id`.

use std::borrow::Cow;
use std::fmt;

use serde::Serialize;
use whosit_snapshot::{self as stored, Error, Snapshot};

use super::{dn, expiry, text};

#[derive(Serialize)]
pub(super) struct User<'a> {
    name: Cow<'a, str>,
    uid: u32,
    gid: u32,
    gecos: Cow<'a, str>,
    home: Cow<'a, str>,
    shell: Cow<'a, str>,
    gids: Vec<u32>,
    dn: Option<String>,
    disabled: bool,
    locked: bool,
    expires: Option<jiff::Timestamp>,
}

impl<'a> User<'a> {
    pub(super) fn new(snapshot: &Snapshot<'_>, user: &stored::User<'a>) -> Result<Self, Error> {
        Ok(Self {
            name: text(user.name),
            uid: user.uid,
            gid: user.gid,
            gecos: text(user.gecos),
            home: text(user.home),
            shell: text(user.shell),
            gids: user.gids().collect::<Result<_, _>>()?,
            dn: dn(snapshot, user.name, user.notes),
            disabled: user.notes.is_disabled(),
            locked: user.notes.is_locked(),
            expires: expiry(user.notes),
        })
    }
}

impl fmt::Display for User<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, uid, gid, gecos, home, shell, .. } = self;
        write!(f, "{name}:*:{uid}:{gid}:{gecos}:{home}:{shell}")
    }
}

#[derive(Serialize)]
pub(super) struct Group<'a> {
    name: Cow<'a, str>,
    gid: u32,
    members: Vec<Cow<'a, str>>,
    dn: Option<String>,
}

impl<'a> Group<'a> {
    pub(super) fn new(snapshot: &Snapshot<'_>, group: &stored::Group<'a>) -> Result<Self, Error> {
        Ok(Self {
            name: text(group.name),
            gid: group.gid,
            members: group.members().map(|name| name.map(text)).collect::<Result<_, _>>()?,
            dn: dn(snapshot, group.name, group.notes),
        })
    }
}

impl fmt::Display for Group<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:*:{}:{}", self.name, self.gid, self.members.join(","))
    }
}

#[derive(Serialize)]
pub(super) struct Ids<'a> {
    user: Named<'a>,
    group: Named<'a>,
    /// The primary group comes first.
    groups: Vec<Named<'a>>,
}

#[derive(Serialize)]
struct Named<'a> {
    id: u32,
    name: Option<Cow<'a, str>>,
}

impl<'a> Ids<'a> {
    pub(super) fn new(snapshot: &Snapshot<'a>, user: &stored::User<'a>) -> Result<Self, Error> {
        let named = |id| Ok(Named { id, name: snapshot.group_by_gid(id)?.map(|it| text(it.name)) });
        let others = user.gids().filter(|gid| *gid != Ok(user.gid));
        Ok(Self {
            user: Named { id: user.uid, name: Some(text(user.name)) },
            group: named(user.gid)?,
            groups: [Ok(user.gid)]
                .into_iter()
                .chain(others)
                .map(|gid| named(gid?))
                .collect::<Result<_, _>>()?,
        })
    }
}

impl fmt::Display for Ids<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let groups: Vec<_> = self.groups.iter().map(Named::to_string).collect();
        write!(f, "uid={} gid={} groups={}", self.user, self.group, groups.join(","))
    }
}

impl fmt::Display for Named<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.id)?;
        self.name.as_ref().map_or(Ok(()), |name| write!(f, "({name})"))
    }
}
