//! Which keys, shadow entries, netgroups and automount entries are served.

use std::cell::LazyCell;
use std::fmt::Display;

use foldhash::{HashMap, HashSet};
use whosit_snapshot::Snapshot;

use super::screen::{Claim, Screen};
use super::users::Admitted;
use crate::finding::{Finding, Map, some_of};
use crate::maps::{Automount, Fault, Input, MapName, Netgroup, Placed};
use crate::model::Directory;

/// Gives `users` what the same source has for them, and adds the other maps to `directory`.
pub(super) fn admit(
    input: Input,
    users: &mut [Admitted],
    directory: &mut Directory,
    screen: &mut Screen<'_>,
) {
    let Input { keys, shadows, netgroups, automounts, faults, .. } = input;
    let mut judge = Judge { screen };
    judge.faults(faults, users);
    for admitted in users.iter_mut().filter(|it| it.user.login.is_some()) {
        judge.check_attached(admitted);
    }
    for (at, Placed { entry: (name, key), place }) in judge.owners(MapName::Sshkey, keys, users) {
        if let Err(reason) = users[at].user.login.get_or_insert_default().admit_key(&key) {
            judge.leave_out(place, MapName::Sshkey, Some(&name), &reason);
        }
    }
    for (at, Placed { entry: (name, mut shadow), place }) in
        judge.owners(MapName::Shadow, shadows, users)
    {
        let own = &mut users[at].user.login.get_or_insert_default().shadow;
        if own.is_some() {
            judge.leave_out(place, MapName::Shadow, Some(&name), REPEATED);
            continue;
        }
        if let Err(reason) = shadow.admit() {
            judge.screen.warn(format!("{place}: `{name}` has no password: {reason}"));
        }
        *own = Some(shadow);
    }
    for Admitted { user, .. } in users {
        // A machine that gets no shadow entries must refuse her all the same.
        let days = user.login.as_ref().and_then(|login| login.shadow.as_ref()?.expire);
        let end = days.filter(|&days| days > 0).and_then(|days| days.checked_mul(86_400));
        user.expires = user.expires.into_iter().chain(end.map(i64::unsigned_abs)).min();
    }
    judge.netgroups(netgroups, &mut directory.netgroups);
    judge.automounts(automounts, &mut directory.automounts);
}

struct Judge<'a, 'b> {
    screen: &'a mut Screen<'b>,
}

impl Judge<'_, '_> {
    /// What starts a broken line of shadow may be the rest of a hash, so only a user's name is shown.
    fn faults(&mut self, faults: Vec<Placed<Fault>>, users: &[Admitted]) {
        let names = LazyCell::new(|| HashSet::from_iter(users.iter().map(Admitted::raw_name)));
        for Placed { entry: Fault { map, name, reason }, place } in faults {
            let name = name.filter(|name| map != MapName::Shadow || names.contains(&**name));
            self.leave_out(place, map, name.as_deref(), &reason);
        }
    }

    fn check_attached(&mut self, admitted: &mut Admitted) {
        let Some(mut login) = admitted.user.login.take() else { return };
        let name = admitted.raw_name();
        let claim = Claim::of_user(&admitted.user, admitted.line);
        for key in std::mem::take(&mut login.keys) {
            if let Err(reason) = login.admit_key(&key) {
                let place = self.screen.place(Map::User, claim);
                self.leave_out(place, MapName::Sshkey, Some(name), &reason);
            }
        }
        if let Some(reason) = login.shadow_fault.take() {
            let place = self.screen.place(Map::User, claim);
            self.leave_out(place, MapName::Shadow, Some(name), &reason);
        }
        if let Some(Err(reason)) = login.shadow.as_mut().map(|shadow| shadow.admit()) {
            let place = self.screen.place(Map::User, claim);
            self.screen.warn(format!("{place}: `{name}` has no password: {reason}"));
        }
        admitted.user.login = Some(login);
    }

    /// Each entry that names a served user, with that user's place. An alias names nobody here, as
    /// people can often choose their own.
    fn owners<N: AsRef<str>, T>(
        &mut self,
        map: MapName,
        entries: Vec<Placed<(N, T)>>,
        users: &[Admitted],
    ) -> Vec<(usize, Placed<(N, T)>)> {
        if entries.is_empty() {
            return Vec::new();
        }
        let naming = self.screen.naming;
        let places: HashMap<_, _> =
            users.iter().map(|user| naming.key(user.raw_name())).zip(0..).collect();
        let (mut owned, mut strays) = (Vec::new(), Vec::new());
        for placed in entries {
            let name = placed.entry.0.as_ref();
            match places.get(&naming.key(name)) {
                Some(&at) => owned.push((at, placed)),
                None if self.screen.is_hidden(Map::User, name) => {}
                None => strays.push(placed.place),
            }
        }
        if !strays.is_empty() {
            strays.sort();
            strays.dedup();
            let strays = some_of(&Vec::from_iter(strays.iter().map(ToString::to_string)));
            self.screen.warn(format!(
                "these {map} entries name no user whom their source serves, and are not used: {strays}"
            ));
        }
        owned
    }

    fn netgroups(&mut self, entries: Vec<Placed<Netgroup>>, served: &mut Vec<Netgroup>) {
        let mut good = Vec::new();
        for Placed { mut entry, place } in entries {
            match entry.admit() {
                Err(reason) => self.leave_out(place, MapName::Netgroup, Some(&entry.name), &reason),
                Ok(faults) => {
                    for fault in faults {
                        self.screen.warn(format!("{place}: netgroup `{}`: {fault}", entry.name));
                    }
                    good.push(Placed { entry, place });
                }
            }
        }
        for Placed { entry, place } in merge(served, good, |a, b| a.name.cmp(&b.name)) {
            self.leave_out(place, MapName::Netgroup, Some(&entry.name), REPEATED);
        }
    }

    fn automounts(&mut self, mut entries: Vec<Placed<Automount>>, served: &mut Vec<Automount>) {
        entries.retain(|Placed { entry, place }| {
            let checked = entry.check();
            if let Err(reason) = &checked {
                self.leave_out(place, MapName::Automount, Some(&entry.title()), reason);
            }
            checked.is_ok()
        });
        for Placed { entry, place } in merge(served, entries, Automount::order) {
            self.leave_out(place, MapName::Automount, Some(&entry.title()), REPEATED);
        }
    }

    fn leave_out(&mut self, place: impl Display, map: MapName, name: Option<&str>, reason: &str) {
        let was_served = |(previous, name)| reason != REPEATED && has(previous, map, name);
        let before = match self.screen.previous.zip(name).is_some_and(was_served) {
            true => ", which was served before",
            false => "",
        };
        let name = name.map(|name| format!(" `{name}`")).unwrap_or_default();
        self.screen.note(Finding::Warning {
            message: format!("{place}: left out {map} entry{name}{before}: {reason}"),
            left_out: Some(format!("{map}{name}: {reason}")),
        });
    }
}

/// Of a user's several keys, there is no telling which one a bad line was.
fn has(snapshot: &Snapshot<'_>, map: MapName, name: &str) -> bool {
    match map {
        MapName::Shadow => {
            matches!(snapshot.user_by_name(name.as_bytes()), Ok(Some(it)) if it.notes.has_shadow())
        }
        MapName::Netgroup => matches!(snapshot.netgroup_by_name(name.as_bytes()), Ok(Some(_))),
        _ => false,
    }
}

/// Adds `entries` to `served`, which stays in `order`, and returns those whose name is taken by a
/// different entry. The earlier source wins, and then the earlier line or DN.
fn merge<T: PartialEq>(
    served: &mut Vec<T>,
    mut entries: Vec<Placed<T>>,
    order: impl Fn(&T, &T) -> std::cmp::Ordering,
) -> Vec<Placed<T>> {
    entries.sort_by(|a, b| order(&a.entry, &b.entry).then_with(|| a.place.cmp(&b.place)));
    let (mut added, mut losers) = (Vec::new(), Vec::new());
    for placed in entries {
        let earlier = served.binary_search_by(|it| order(it, &placed.entry)).ok();
        let rival = earlier.map(|at| &served[at]);
        match rival.or(added.last().filter(|last| order(last, &placed.entry).is_eq())) {
            None => added.push(placed.entry),
            Some(rival) if *rival == placed.entry => {}
            Some(_) => losers.push(placed),
        }
    }
    served.append(&mut added);
    served.sort_by(order);
    losers
}

const REPEATED: &str = "an earlier entry has the same name; rename or remove one of them";
