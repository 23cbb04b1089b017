//! The resolved directory as files, for machines and programs that cannot ask whosit.

mod automount;
mod ldif;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::{self, Write};

use whosit_snapshot::{Error, Netgroup, Shadow, Snapshot, User};

use crate::{line, text};
pub use automount::{automount_value, write_automounts};
pub use ldif::Base;

/// Each method returns its warnings.
pub struct Export<'a> {
    users: Vec<User<'a>>,
    /// Those of the snapshot, and then those whose name is made up.
    groups: Vec<(Cow<'a, str>, u32)>,
    /// For each gid, places in `users`. They come from the users' own gids, as the snapshot's
    /// member lists may be switched off, and name people who are granted nothing.
    members: BTreeMap<u32, Vec<usize>>,
    group_warnings: Vec<String>,
}

impl<'a> Export<'a> {
    pub fn new(snapshot: &Snapshot<'a>) -> Result<Self, Error> {
        let users: Vec<_> = snapshot.users().collect::<Result<_, _>>()?;
        let mut members = BTreeMap::<_, Vec<_>>::new();
        for (place, user) in users.iter().enumerate() {
            for gid in user.gids() {
                members.entry(gid?).or_default().push(place);
            }
        }
        let groups = snapshot.groups().map(|group| group.map(|it| (text(it.name), it.gid)));
        let mut groups: Vec<_> = groups.collect::<Result<_, _>>()?;

        let named: HashSet<_> = groups.iter().map(|&(_, gid)| gid).collect();
        let nameless: Vec<_> = members.keys().filter(|gid| !named.contains(gid)).collect();
        for &gid in &nameless {
            let mut name = format!("gid{gid}");
            while snapshot.group_by_name(name.as_bytes())?.is_some() {
                name.push('_');
            }
            groups.push((name.into(), *gid));
        }
        let primary = users.iter().map(|user| user.gid);
        let primary = primary.filter(|gid| !named.contains(gid) && !members.contains_key(gid));
        let group_warnings = [
            warning("gids with members and no name are exported as `gidNUMBER`", nameless),
            warning("primary gids with no name get no group", primary.collect::<BTreeSet<_>>()),
        ];
        let group_warnings = group_warnings.into_iter().flatten().collect();
        Ok(Self { users, groups, members, group_warnings })
    }

    pub fn passwd(&self, out: &mut impl Write) -> io::Result<Vec<String>> {
        let mut bytes = Vec::new();
        for user in &self.users {
            bytes.clear();
            line::passwd(user, "*", &mut bytes);
            writeln!(out, "{}", text(&bytes))?;
        }
        Ok(Vec::new())
    }

    pub fn group(&self, out: &mut impl Write) -> io::Result<Vec<String>> {
        for (name, gid) in &self.groups {
            let members = self.members(*gid).iter().map(|&place| text(self.users[place].name));
            writeln!(out, "{name}:*:{gid}:{}", members.collect::<Vec<_>>().join(","))?;
        }
        Ok(self.group_warnings.clone())
    }

    fn members(&self, gid: u32) -> &[usize] {
        self.members.get(&gid).map_or(&[], Vec::as_slice)
    }
}

/// The user's line of /etc/shadow.
pub fn shadow_line(name: &[u8], shadow: &Shadow<'_>) -> String {
    let mut bytes = Vec::new();
    line::shadow(name, shadow, &mut bytes);
    text(&bytes).into_owned()
}

/// The netgroup's line of /etc/netgroup.
pub fn netgroup_line(group: Netgroup<'_>) -> Result<String, Error> {
    let mut bytes = Vec::new();
    line::netgroup(&group, &mut bytes)?;
    // glibc finds a name only if a space follows it.
    bytes.extend(group.members().next().is_none().then_some(b' '));
    Ok(text(&bytes).into_owned())
}

/// `None` if there are no `items`.
fn warning(what: &str, items: impl IntoIterator<Item: ToString>) -> Option<String> {
    let items = Vec::from_iter(items.into_iter().map(|item| item.to_string()));
    (!items.is_empty()).then(|| format!("{what}: {}", whosit_directory::some_of(&items)))
}
