//! `get` and `id`: answers from the snapshot alone, with no NSS and no local accounts.

mod accounts;
mod maps;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Write};

use serde::Serialize;
use whosit_directory::{find_group, find_user};
use whosit_snapshot::{self as stored, Error, Shadows, Snapshot};

use crate::cli::{Format, Map, Paths};
use crate::{Exit, output};
use accounts::{Group, Ids, User};
use maps::{AutomountMap, Keys, Netgroup, Shadow};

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
                select(keys, snapshot.netgroups(), |key| snapshot.netgroup_by_name(key.as_bytes()));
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

fn text(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

pub(super) fn dn(snapshot: &Snapshot<'_>, name: &[u8], notes: stored::Notes<'_>) -> Option<String> {
    snapshot.dn(name, notes).map(|pieces| text(&pieces.concat()).into_owned())
}

pub(super) fn expiry(notes: stored::Notes<'_>) -> Option<jiff::Timestamp> {
    jiff::Timestamp::from_second(i64::try_from(notes.expires()?).ok()?).ok()
}
