use std::collections::{BTreeMap, HashSet};

use proptest::prelude::*;
use whosit_directory::guard::HeldAccess;

use crate::fixture::{Served, text};
use crate::format::seeded;
use crate::guard::Site;

/// Few names, ids and source ids, so that any two directories are full of renames, swaps and
/// reuse. No id is used twice within one.
pub(crate) fn any_directory() -> impl Strategy<Value = String> {
    let some_of = |count: u32| Just((0..count).collect::<Vec<_>>()).prop_shuffle();
    let shape = (
        some_of(9),
        some_of(9),
        some_of(5),
        0..9usize,
        0..5usize,
        any::<[u16; 5]>(),
        any::<bool>(),
    );
    shape.prop_map(|(uids, sources, gids, users, groups, members, shuffle)| {
        let pick = |ids: &[u32], n: usize| if shuffle { ids[n] } else { n as u32 };
        let user = |n| format!("u u{n} {} id={};", 5000 + pick(&uids, n), pick(&sources, n));
        let group = |n: usize| {
            let names = (0..users).filter(|user| members[n] >> user & 1 == 1);
            let names: String = names.map(|user| format!(" u{user}")).collect();
            format!("g g{n} {}{names};", 7000 + pick(&gids, n))
        };
        (0..users).map(user).chain((0..groups).map(group)).collect()
    })
}

fn uid_by_source(served: &Served) -> BTreeMap<String, u32> {
    let users = served.snapshot().users().map(Result::unwrap);
    users.map(|user| (text(user.notes.source_id().unwrap()), user.uid)).collect()
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn nothing_dangerous_passes_unapproved(old in any_directory(), new in any_directory(), suspend: bool) {
        let mut site = Site::new(&old);
        site.settings.held_access = if suspend { HeldAccess::Suspend } else { HeldAccess::Keep };
        let before = uid_by_source(&site.served);
        site.sync(&new);
        for (source, uid) in uid_by_source(&site.served) {
            prop_assert!(before.get(&source).is_none_or(|&old| old == uid));
        }

        let snapshot = site.served.snapshot();
        let users: Vec<_> = snapshot.users().map(Result::unwrap).collect();
        let groups: Vec<_> = snapshot.groups().map(Result::unwrap).collect();
        let keys = users.iter().map(|it| (it.name, it.uid)).chain(groups.iter().map(|it| (it.name, it.gid)));
        let (names, ids): (HashSet<_>, HashSet<_>) = keys.unzip();
        prop_assert_eq!([names.len(), ids.len()], [users.len() + groups.len(); 2]);
        // Every group that is granted lists the user, and no other does.
        let granted: HashSet<_> = users.iter().flat_map(|it| it.gids().map(|gid| (it.name, gid.unwrap()))).collect();
        let listed = groups.iter().flat_map(|it| it.members().map(|name| (name.unwrap(), it.gid)));
        prop_assert_eq!(granted, listed.collect());
    }

    #[test]
    fn holds_settle_and_approving_them_gives_the_source(old in any_directory(), new in any_directory()) {
        let mut site = Site::new(&old);
        site.sync(&new);
        let served = site.served.clone();
        site.sync(&new);
        prop_assert_eq!(&site.served, &served);
        prop_assert_eq!(site.approve(&new, &site.hold_ids()), []);
        prop_assert_eq!(site.served.file, Served::new(&new).file);
    }
}
