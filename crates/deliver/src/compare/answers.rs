//! Puts the questions to the host, in the order that disturbs SSSD least.

use std::collections::{BTreeSet, HashMap, HashSet};

use whosit_directory::{LeftOut, Map};
use whosit_snapshot::{self as stored, Snapshot};

use super::{Error, Progress};
use crate::host::{Group, Host, Key, User};
use crate::text;

/// How many other users are tried before the host is said not to answer.
const PROBES: usize = 20;

/// Entries of the snapshot, each with the host's answer for its name.
pub(super) struct Answers<'a> {
    pub(super) users: Vec<(stored::User<'a>, Option<User>)>,
    pub(super) groups: Vec<(stored::Group<'a>, Option<Group>)>,
    /// The name that the host gives for each of its users' uids.
    pub(super) owners: HashMap<u32, String>,
    /// Found in other ways than by the snapshot's names. It may have them all the same.
    pub(super) other_users: Vec<User>,
    pub(super) other_groups: Vec<Group>,
    pub(super) local: Local,
    pub(super) host_lists: bool,
    pub(super) unknown: Vec<String>,
}

/// The machine's own accounts.
#[derive(Default)]
pub(super) struct Local {
    users: HashMap<String, u32>,
    groups: HashMap<String, u32>,
    grants: HashSet<(String, u32)>,
}

impl Local {
    fn read(host: Host<'_>) -> Result<Self, Error> {
        let Some(services) = host.services.local() else { return Ok(Self::default()) };
        let host = Host { services: &services, ..host };
        let users = host.list_users()?.into_iter().map(|user| (user.name, user.uid)).collect();
        let mut local = Self { users, ..Self::default() };
        for Group { name, gid, members } in host.list_groups()? {
            local.grants.extend(members.into_iter().map(|member| (member, gid)));
            local.groups.insert(name, gid);
        }
        Ok(local)
    }

    pub(super) fn has(&self, map: Map, name: &str, id: u32) -> bool {
        let ids = if map == Map::User { &self.users } else { &self.groups };
        ids.get(name) == Some(&id)
    }

    pub(super) fn grants(&self, user: &User, gid: u32) -> bool {
        self.grants.contains(&(user.name.clone(), gid))
    }
}

pub(super) fn gather<'a>(
    snapshot: &Snapshot<'a>,
    left_out: &[LeftOut],
    wanted: &[String],
    host: Host<'_>,
    progress: &dyn Progress,
) -> Result<Answers<'a>, Error> {
    let step = || progress.step();
    let stage = |name, total| {
        progress.begin(name, total);
        Host { progress: &step, ..host }
    };
    let is_whole = wanted.is_empty();
    let left_out = |map| {
        let entries = left_out.iter().filter(move |entry| is_whole && entry.map == map);
        entries.filter_map(|entry| entry.name.as_deref().map(Key::Name))
    };
    let local = Local::read(host)?;

    // No group is looked up until all users have been, as that changes what SSSD grants.
    let (users, absent) = select(snapshot, wanted)?;
    let names: Vec<_> = users.iter().map(|user| user_key(snapshot, user)).collect();
    let found = stage("users", Some(names.len())).users_with_groups(&by_name(&names))?;
    if found.iter().any(Option::is_none) {
        check_it_answers(snapshot, &found, &local, host)?;
    }
    let uids: BTreeSet<_> = found.iter().flatten().map(|user| user.uid).collect();
    let keys = absent.iter().map(|key| key.parse().map_or(Key::Name(key), Key::Id));
    let keys: Vec<_> = keys.chain(left_out(Map::User)).collect();
    let others = stage("other users", Some(keys.len())).users(&keys)?;
    let is_remote = |user: &User| !local.has(Map::User, &user.name, user.uid);
    let unknown = absent.iter().zip(&others).filter(|(_, it)| !it.as_ref().is_some_and(is_remote));
    let unknown = unknown.map(|(key, _)| (*key).to_owned()).collect();
    let keys: Vec<_> = uids.into_iter().map(Key::Id).collect();
    let owners = stage("uids", Some(keys.len())).users(&keys)?;
    let listed = if is_whole { stage("listing users", None).list_users()? } else { Vec::new() };
    let host_lists = listed.iter().any(is_remote);

    let mut granted = BTreeSet::new();
    for user in found.iter().flatten() {
        granted.extend(user.gids.iter().filter(|&&gid| !local.grants(user, gid)));
    }
    let groups = if is_whole {
        snapshot.groups().collect::<Result<_, _>>()?
    } else {
        groups_of(snapshot, &users)?
    };
    let names: Vec<_> = groups.iter().map(|group| group_key(snapshot, group)).collect();
    let found_groups = stage("groups", Some(names.len())).groups(&by_name(&names))?;
    found_groups.iter().flatten().for_each(|group| _ = granted.remove(&group.gid));
    let keys: Vec<_> = granted.into_iter().map(Key::Id).chain(left_out(Map::Group)).collect();
    let other_groups = stage("other groups", Some(keys.len())).groups(&keys)?;
    let mut other_groups: Vec<_> = other_groups.into_iter().flatten().collect();
    if is_whole {
        other_groups.extend(stage("listing groups", None).list_groups()?);
    }

    Ok(Answers {
        users: users.into_iter().zip(found).collect(),
        groups: groups.into_iter().zip(found_groups).collect(),
        owners: owners.into_iter().flatten().map(|user| (user.uid, user.name)).collect(),
        other_users: others.into_iter().flatten().chain(listed).collect(),
        other_groups,
        local,
        host_lists,
        unknown,
    })
}

/// The users to compare, and the keys that the snapshot lacks.
fn select<'a, 'k>(
    snapshot: &Snapshot<'a>,
    wanted: &'k [String],
) -> Result<(Vec<stored::User<'a>>, Vec<&'k str>), stored::Error> {
    if wanted.is_empty() {
        return Ok((snapshot.users().collect::<Result<_, _>>()?, Vec::new()));
    }
    let (mut users, mut absent, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for key in wanted {
        let by_id = key.parse().map_or(Ok(None), |uid| snapshot.user_by_uid(uid))?;
        match by_id.or(snapshot.user_by_name(key.as_bytes())?) {
            Some(user) => users.extend(seen.insert((user.domain, user.name)).then_some(user)),
            None => absent.push(key.as_str()),
        }
    }
    Ok((users, absent))
}

fn groups_of<'a>(
    snapshot: &Snapshot<'a>,
    users: &[stored::User<'a>],
) -> Result<Vec<stored::Group<'a>>, stored::Error> {
    let gids = users.iter().flat_map(|user| user.gids().chain([Ok(user.gid)]));
    let gids: BTreeSet<_> = gids.collect::<Result<_, _>>()?;
    gids.into_iter().filter_map(|gid| snapshot.group_by_gid(gid).transpose()).collect()
}

/// One user that the host lacks is a difference. If it lacks them all, it is not answering.
fn check_it_answers(
    snapshot: &Snapshot<'_>,
    found: &[Option<User>],
    local: &Local,
    host: Host<'_>,
) -> Result<(), Error> {
    // A local account that shares a name says nothing about the other services, if there are any.
    let counts =
        |user: &User| host.services.is_local() || !local.has(Map::User, &user.name, user.uid);
    let knows_any = |found: &[Option<User>]| found.iter().flatten().any(counts);
    if knows_any(found) {
        return Ok(());
    }
    let probes = snapshot.users().take(PROBES).map(|user| Ok(user_key(snapshot, &user?)));
    let probes: Vec<_> = probes.collect::<Result<_, Error>>()?;
    if knows_any(&host.users(&by_name(&probes))?) {
        return Ok(());
    }
    Err(Error::NotAnswering(host.services.to_string()))
}

fn by_name(names: &[String]) -> Vec<Key<'_>> {
    names.iter().map(|name| Key::Name(name)).collect()
}

fn user_key(snapshot: &Snapshot<'_>, user: &stored::User<'_>) -> String {
    let found = snapshot.user_by_name(user.name).ok().flatten();
    key(snapshot, user.name, user.domain, found.map(|it| it.domain))
}

fn group_key(snapshot: &Snapshot<'_>, group: &stored::Group<'_>) -> String {
    let found = snapshot.group_by_name(group.name).ok().flatten();
    key(snapshot, group.name, group.domain, found.map(|it| it.domain))
}

/// A name may be printed without the domain that a lookup needs. `found_in` is where it leads.
fn key(snapshot: &Snapshot<'_>, name: &[u8], domain: u8, found_in: Option<u8>) -> String {
    let suffix = snapshot.domains().nth(domain.into()).and_then(|domain| domain.names().next());
    match suffix.filter(|_| found_in != Some(domain)) {
        Some(suffix) => format!("{}@{}", text(name), text(suffix)),
        None => text(name).into_owned(),
    }
}
