//! Finds the differences among the answers, and the likely cause of each.

use std::collections::{BTreeSet, HashMap, HashSet};

use whosit_directory::{LeftOut, Map};
use whosit_snapshot::{self as stored, Error, Snapshot};

use super::answers::Answers;
use super::{Cause, Comparison, Difference, Field};
use crate::host::{Group, User};
use crate::text;

/// SSSD's default `ldap_idmap_range_size`.
const RANGE_SIZE: i64 = 200_000;

pub(super) fn judge(
    snapshot: &Snapshot<'_>,
    left_out: &[LeftOut],
    answers: &Answers<'_>,
) -> Result<Comparison, Error> {
    let reasons = left_out.iter().filter_map(|entry| {
        let name = entry.name.as_ref()?.to_lowercase();
        Some(((entry.map == Map::User, name), format!("{}: {}", entry.place, entry.reason)))
    });
    let host_groups = answers.groups.iter().flat_map(|(_, host)| host).chain(&answers.other_groups);
    let mut judge = Judge {
        snapshot,
        answers,
        reasons: reasons.collect(),
        host_groups: host_groups.map(|group| (group.gid, group.name.as_str())).collect(),
        shifts: shifts(answers),
        found: Vec::new(),
    };
    for (user, host) in &answers.users {
        judge.user(user, host.as_ref())?;
    }
    for (group, host) in &answers.groups {
        judge.group(group, host.as_ref());
    }
    judge.only_on_host()?;
    Ok(Comparison {
        users: answers.users.len(),
        groups: answers.groups.len(),
        host_lists: answers.host_lists,
        unknown: answers.unknown.clone(),
        differences: judge.found,
    })
}

/// The distances between the two sides' ids that point to another slice table. With a range size
/// of the site's own, that is a round distance which several entries share.
fn shifts(answers: &Answers<'_>) -> BTreeSet<i64> {
    let uids = answers.users.iter().filter_map(|(own, host)| Some((own.uid, host.as_ref()?.uid)));
    let gids = answers.groups.iter().filter_map(|(own, host)| Some((own.gid, host.as_ref()?.gid)));
    let mut counts = HashMap::new();
    for (own, host) in uids.chain(gids).filter(|(own, host)| own != host) {
        *counts.entry(distance(own, host)).or_insert(0) += 1;
    }
    counts.retain(|shift, count| shift % RANGE_SIZE == 0 || (shift % 1000 == 0 && *count >= 3));
    counts.into_keys().collect()
}

fn distance(own: u32, host: u32) -> i64 {
    i64::from(host) - i64::from(own)
}

struct Judge<'a> {
    snapshot: &'a Snapshot<'a>,
    answers: &'a Answers<'a>,
    /// By whether the entry is a user, and its name in lower case.
    reasons: HashMap<(bool, String), String>,
    host_groups: HashMap<u32, &'a str>,
    shifts: BTreeSet<i64>,
    found: Vec<Difference>,
}

impl Judge<'_> {
    fn user(&mut self, own: &stored::User<'_>, host: Option<&User>) -> Result<(), Error> {
        let name = text(own.name);
        let entry = (Map::User, &*name);
        let Some(host) = host else {
            self.add(entry, Field::Entry, (own.uid, ""), Cause::UserNotOnHost);
            return Ok(());
        };
        let first = self.found.len();
        self.add(entry, Field::Uid, (own.uid, host.uid), self.id_cause(own.uid, host.uid));
        self.add(entry, Field::Gid, (own.gid, host.gid), self.id_cause(own.gid, host.gid));
        self.add(entry, Field::Name, (&name, &host.name), Cause::Spelling);
        // Someone outside the scope is meant to have no more than a name and ids.
        if !own.notes.is_name_only() {
            self.memberships(own, host)?;
            self.add(entry, Field::Home, (text(own.home), &host.home), Cause::OtherText);
            self.add(entry, Field::Shell, (text(own.shell), &host.shell), Cause::OtherText);
            // The snapshot has spaces for what cannot stand in a passwd line.
            let gecos = host.gecos.replace(|c: char| c == ':' || c.is_control(), " ");
            self.add(entry, Field::Gecos, (text(own.gecos), gecos), Cause::OtherText);
        }
        if self.answers.local.has(Map::User, &host.name, host.uid) {
            self.found[first..].iter_mut().for_each(|it| it.cause = Cause::LocalAccount);
        }

        let own_owner = self.snapshot.user_by_uid(own.uid)?.map(|user| text(user.name));
        if let Some((own_owner, owner)) = own_owner.zip(self.answers.owners.get(&host.uid))
            && (own.uid, &*own_owner) == (host.uid, &*name)
            && *owner != host.name
        {
            let is_local = self.answers.local.has(Map::User, owner, host.uid);
            let cause = if is_local { Cause::LocalAccount } else { Cause::SharedUid };
            self.add(entry, Field::NameOfUid, (own_owner, owner), cause);
        }
        Ok(())
    }

    fn memberships(&mut self, own: &stored::User<'_>, host: &User) -> Result<(), Error> {
        let own_gids: BTreeSet<_> = own.gids().chain([Ok(own.gid)]).collect::<Result<_, _>>()?;
        // Another primary group has been reported already, and /etc/group holds after the switch.
        let is_missing = |&&gid: &&u32| gid != own.gid && host.gids.binary_search(&gid).is_err();
        let is_extra = |&&gid: &&u32| {
            gid != host.gid && !own_gids.contains(&gid) && !self.answers.local.grants(host, gid)
        };
        let mut missing: Vec<_> = own_gids.iter().filter(is_missing).copied().collect();
        let mut extra: BTreeSet<_> = host.gids.iter().filter(is_extra).copied().collect();

        let mut shifted = (Vec::new(), Vec::new());
        missing.retain(|&gid| {
            let moved = self.shifts.iter().filter_map(|by| (i64::from(gid) + by).try_into().ok());
            let Some(moved) = { moved }.find(|moved| extra.remove(moved)) else { return true };
            shifted.0.push(gid);
            shifted.1.push(moved);
            false
        });
        let (left_out, more): (Vec<_>, Vec<_>) = extra.into_iter().partition(|gid| {
            self.host_groups.get(gid).is_some_and(|name| self.reason(Map::Group, name).is_some())
                && self.snapshot.group_by_gid(*gid).is_ok_and(|group| group.is_none())
        });
        for ((own_gids, host_gids), cause) in [
            (shifted, Cause::ShiftedIds),
            ((Vec::new(), left_out), Cause::LeftOut),
            ((Vec::new(), more), Cause::MoreGroupsOnHost),
            ((missing, Vec::new()), Cause::FewerGroupsOnHost),
        ] {
            let own_name = |gid| Some(text(self.snapshot.group_by_gid(gid).ok()??.name).into());
            let host_name = |gid| self.host_groups.get(&gid).map(|&name| name.to_owned());
            let sides = (named(&own_gids, own_name), named(&host_gids, host_name));
            self.add((Map::User, &text(own.name)), Field::Groups, sides, cause);
        }
        Ok(())
    }

    fn group(&mut self, own: &stored::Group<'_>, host: Option<&Group>) {
        let name = text(own.name);
        let entry = (Map::Group, &*name);
        let Some(host) = host else {
            return self.add(entry, Field::Entry, (own.gid, ""), Cause::GroupNotOnHost);
        };
        let is_local = self.answers.local.has(Map::Group, &host.name, host.gid);
        let cause = if is_local { Cause::LocalAccount } else { self.id_cause(own.gid, host.gid) };
        self.add(entry, Field::Gid, (own.gid, host.gid), cause);
        self.add(entry, Field::Name, (&name, &host.name), Cause::Spelling);
    }

    fn only_on_host(&mut self) -> Result<(), Error> {
        let Answers { users, groups, other_users, other_groups, local, .. } = self.answers;
        let users = users.iter().flat_map(|(_, host)| host).map(|it| (true, &it.name));
        let groups = groups.iter().flat_map(|(_, host)| host).map(|it| (false, &it.name));
        let mut seen: HashSet<_> = users.chain(groups).collect();
        let users = other_users.iter().map(|user| (Map::User, &user.name, user.uid));
        let groups = other_groups.iter().map(|group| (Map::Group, &group.name, group.gid));
        for (map, name, id) in users.chain(groups) {
            let is_served = match map {
                Map::User => self.snapshot.user_by_name(name.as_bytes())?.is_some(),
                Map::Group => self.snapshot.group_by_name(name.as_bytes())?.is_some(),
            };
            if is_served || local.has(map, name, id) || !seen.insert((map == Map::User, name)) {
                continue;
            }
            let reason = self.reason(map, name).cloned();
            self.found.push(Difference {
                map,
                name: name.clone(),
                field: Field::Entry,
                snapshot: None,
                host: Some(id.to_string()),
                cause: if reason.is_some() { Cause::LeftOut } else { Cause::OnlyOnHost },
                reason,
            });
        }
        Ok(())
    }

    /// The report has an entry's own name, which SSSD may have lowered and qualified.
    fn reason(&self, map: Map, name: &str) -> Option<&String> {
        let short = name.rsplit_once('@').map(|(short, _)| short);
        let reason = |name: &str| self.reasons.get(&(map == Map::User, name.to_lowercase()));
        reason(name).or_else(|| reason(short?))
    }

    fn id_cause(&self, own: u32, host: u32) -> Cause {
        if self.shifts.contains(&distance(own, host)) { Cause::ShiftedIds } else { Cause::OtherId }
    }

    /// Notes a difference, if the two sides are not the same.
    fn add(
        &mut self,
        (map, name): (Map, &str),
        field: Field,
        (own, host): (impl ToString, impl ToString),
        cause: Cause,
    ) {
        let [snapshot, host] =
            [own.to_string(), host.to_string()].map(|it| (!it.is_empty()).then_some(it));
        if snapshot != host {
            let name = name.to_owned();
            self.found.push(Difference { map, name, field, snapshot, host, cause, reason: None });
        }
    }
}

/// As `id` prints them.
fn named(gids: &[u32], name: impl Fn(u32) -> Option<String>) -> String {
    let one = |&gid: &u32| name(gid).map_or_else(|| gid.to_string(), |it| format!("{gid}({it})"));
    gids.iter().map(one).collect::<Vec<_>>().join(",")
}
