//! `get` and `id`: answers from the snapshot alone, with no NSS and no local accounts.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Write};

use serde::Serialize;
use whosit_directory::{find_group, find_user};
use whosit_snapshot::{self as stored, Error, Shadows, Snapshot};

use super::lookup_maps::{AutomountMap, Keys, Netgroup, Shadow};
use crate::cli::{Format, Map, Paths};
use crate::{Exit, output};

pub(crate) fn get(
    paths: &Paths,
    map: Map,
    keys: &[String],
    format: Format,
) -> anyhow::Result<Exit> {
    let generation = paths.state().current()?;
    let snapshot = generation.snapshot()?;
    let damaged = |error| generation.damaged(error);
    let found = match map {
        Map::Passwd => {
            let users = select(keys, snapshot.users(), |key| find_user(&snapshot, key));
            let users = users
                .and_then(|users| users.iter().map(|user| User::new(&snapshot, user)).collect());
            print::<User>(users.map_err(damaged)?, format)?
        }
        Map::Group => {
            let groups = select(keys, snapshot.groups(), |key| find_group(&snapshot, key));
            let groups = groups
                .and_then(|all| all.iter().map(|group| Group::new(&snapshot, group)).collect());
            print::<Group>(groups.map_err(damaged)?, format)?
        }
        Map::Shadow => match generation.shadow_file()? {
            None => print::<Shadow>(Vec::new(), format)?,
            Some(file) => {
                let shadows = Shadows::new(&file).map_err(damaged)?;
                let entries = of_users(&snapshot, keys, |it| Shadow::of(&snapshot, &shadows, it));
                print(entries.map_err(damaged)?, format)?
            }
        },
        Map::Sshkey => {
            print(of_users(&snapshot, keys, |user| Ok(Keys::of(user))).map_err(damaged)?, format)?
        }
        Map::Netgroup => {
            let groups =
                select(keys, snapshot.netgroups(), |key| snapshot.netgroup(key.as_bytes()));
            let groups = groups
                .and_then(|all| all.into_iter().map(|it| Netgroup::new(&snapshot, it)).collect());
            print::<Netgroup>(groups.map_err(damaged)?, format)?
        }
        Map::Automount => {
            let entries: Vec<_> =
                snapshot.automounts().collect::<Result<_, _>>().map_err(damaged)?;
            let maps = || entries.chunk_by(|a, b| a.map == b.map);
            let maps = select(keys, maps().map(Ok), |key| {
                Ok(maps().find(|map| map[0].map == key.as_bytes()))
            });
            print(
                maps.map_err(damaged)?.into_iter().filter_map(AutomountMap::new).collect(),
                format,
            )?
        }
    };
    Ok(if found < keys.len() { Exit::NoSuchEntry } else { Exit::Done })
}

pub(crate) fn id(paths: &Paths, key: &str, format: Format) -> anyhow::Result<Exit> {
    let generation = paths.state().current()?;
    let snapshot = generation.snapshot()?;
    let ids = find_user(&snapshot, key)
        .and_then(|user| user.map(|it| Ids::new(&snapshot, &it)).transpose());
    match ids.map_err(|error| generation.damaged(error))? {
        Some(ids) if format.json => output::json(&ids)?,
        Some(ids) => output::line(ids)?,
        None => {
            output::say("error", format_args!("`{key}`: no such user in the snapshot"));
            return Ok(Exit::NoSuchEntry);
        }
    }
    Ok(Exit::Done)
}

fn select<R>(
    keys: &[String],
    all: impl Iterator<Item = Result<R, Error>>,
    find: impl Fn(&str) -> Result<Option<R>, Error>,
) -> Result<Vec<R>, Error> {
    if keys.is_empty() {
        all.collect()
    } else {
        keys.iter().filter_map(|key| find(key).transpose()).collect()
    }
}

/// What `entry` gives for each user who is asked for, and who has one.
fn of_users<'a, T>(
    snapshot: &Snapshot<'a>,
    keys: &[String],
    entry: impl Fn(&stored::User<'a>) -> Result<Option<T>, Error>,
) -> Result<Vec<T>, Error> {
    let users = select(keys, snapshot.users(), |key| find_user(snapshot, key))?;
    users.iter().filter_map(|user| entry(user).transpose()).collect()
}

/// Returns how many there were.
fn print<T: Serialize + fmt::Display>(entries: Vec<T>, format: Format) -> io::Result<usize> {
    if format.json {
        output::json(&BTreeMap::from([("entries", &entries)]))?;
    } else {
        let mut out = io::BufWriter::new(io::stdout().lock());
        entries.iter().try_for_each(|entry| writeln!(out, "{entry}"))?;
        out.flush()?;
    }
    Ok(entries.len())
}

pub(super) fn text(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

pub(crate) fn dn(snapshot: &Snapshot<'_>, name: &[u8], notes: stored::Notes<'_>) -> Option<String> {
    snapshot.dn(name, notes).map(|pieces| text(&pieces.concat()).into_owned())
}

pub(crate) fn expiry(notes: stored::Notes<'_>) -> Option<jiff::Timestamp> {
    jiff::Timestamp::from_second(i64::try_from(notes.expires()?).ok()?).ok()
}

#[derive(Serialize)]
struct User<'a> {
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
    fn new(snapshot: &Snapshot<'_>, user: &stored::User<'a>) -> Result<Self, Error> {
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
struct Group<'a> {
    name: Cow<'a, str>,
    gid: u32,
    members: Vec<Cow<'a, str>>,
    dn: Option<String>,
}

impl<'a> Group<'a> {
    fn new(snapshot: &Snapshot<'_>, group: &stored::Group<'a>) -> Result<Self, Error> {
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
struct Ids<'a> {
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
    fn new(snapshot: &Snapshot<'a>, user: &stored::User<'a>) -> Result<Self, Error> {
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
