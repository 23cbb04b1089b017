//! A machine's or an image's own accounts, and how they combine with a snapshot. No I/O.

mod merged;
mod reserved;

use std::collections::HashMap;

pub use merged::{Group, Merged, User};
pub use reserved::Reserved;

#[derive(Clone, Copy, Debug)]
pub enum Key<'a> {
    Name(&'a [u8]),
    Id(u32),
}

/// What glibc's `files` makes of a passwd and a group file, less any password hash.
#[derive(Clone, Debug, Default)]
pub struct Accounts {
    users: Table<LocalUser>,
    groups: Table<LocalGroup>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalUser {
    pub name: Vec<u8>,
    /// `x` if the file says so, and otherwise `*`.
    pub password: &'static str,
    pub uid: u32,
    pub gid: u32,
    pub gecos: Vec<u8>,
    pub home: Vec<u8>,
    pub shell: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalGroup {
    pub name: Vec<u8>,
    /// `x` if the file says so, and otherwise `*`.
    pub password: &'static str,
    pub gid: u32,
    pub members: Vec<Vec<u8>>,
}

impl Accounts {
    /// Comments, malformed lines and NIS's `+` and `-` lines are passed over.
    pub fn parse(passwd: &[u8], group: &[u8]) -> Self {
        let mut accounts = Self::default();
        for user in lines(passwd).filter_map(parse_user) {
            accounts.users.add(user.name.clone(), user.uid, user);
        }
        for group in lines(group).filter_map(parse_group) {
            accounts.groups.add(group.name.clone(), group.gid, group);
        }
        accounts
    }

    pub fn users(&self) -> &[LocalUser] {
        &self.users.entries
    }

    pub fn groups(&self) -> &[LocalGroup] {
        &self.groups.entries
    }

    /// The first that matches, here and in [`Self::group`].
    pub fn user(&self, key: Key<'_>) -> Option<&LocalUser> {
        self.users.find(key)
    }

    pub fn group(&self, key: Key<'_>) -> Option<&LocalGroup> {
        self.groups.find(key)
    }

    /// The groups that list `name`, who need not be a local user.
    pub fn gids(&self, name: &[u8]) -> impl Iterator<Item = u32> {
        let groups = self.groups().iter();
        groups.filter(move |group| group.members.iter().any(|it| it == name)).map(|it| it.gid)
    }
}

#[derive(Clone, Debug)]
struct Table<T> {
    entries: Vec<T>,
    names: HashMap<Vec<u8>, usize>,
    ids: HashMap<u32, usize>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), names: HashMap::new(), ids: HashMap::new() }
    }
}

impl<T> Table<T> {
    fn add(&mut self, name: Vec<u8>, id: u32, entry: T) {
        self.names.entry(name).or_insert(self.entries.len());
        self.ids.entry(id).or_insert(self.entries.len());
        self.entries.push(entry);
    }

    fn find(&self, key: Key<'_>) -> Option<&T> {
        self.entries.get(*match key {
            Key::Name(name) => self.names.get(name),
            Key::Id(id) => self.ids.get(&id),
        }?)
    }
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = text.split(|&byte| byte == b'\n');
    let lines = lines.filter_map(|line| line.trim_ascii_start().split(|&byte| byte == 0).next());
    lines.filter(|line| line.first().is_some_and(|first| !b"#+-:".contains(first)))
}

fn parse_user(line: &[u8]) -> Option<LocalUser> {
    let mut fields = line.splitn(7, |&byte| byte == b':');
    let (name, password) = (fields.next()?.to_vec(), without_hash(fields.next()?));
    let (uid, gid) = (id(fields.next()?)?, id(fields.next()?)?);
    let [gecos, home, shell] = [(); 3].map(|()| fields.next().unwrap_or_default().to_vec());
    Some(LocalUser { name, password, uid, gid, gecos, home, shell })
}

fn parse_group(line: &[u8]) -> Option<LocalGroup> {
    let mut fields = line.splitn(4, |&byte| byte == b':');
    let (name, password) = (fields.next()?.to_vec(), without_hash(fields.next()?));
    let gid = id(fields.next()?)?;
    let members = fields.next().unwrap_or_default().split(|&byte| byte == b',');
    let members = members.map(<[u8]>::trim_ascii_start).filter(|it| !it.is_empty());
    Some(LocalGroup { name, password, gid, members: members.map(<[u8]>::to_vec).collect() })
}

fn id(field: &[u8]) -> Option<u32> {
    str::from_utf8(field.trim_ascii_start()).ok()?.parse().ok()
}

fn without_hash(password: &[u8]) -> &'static str {
    if password == b"x" { "x" } else { "*" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_read_as_glibc_reads_them() {
        let accounts = Accounts::parse(
            b"# a:x:1:1\n\n  old:$6$hash:7:8\nold:x:9:9::/:/bin/sh\nbad:x::1\n+nis:x:2:2",
            b"wheel:secret:10: old,,alice\nshort:x:11",
        );
        assert_eq!(Vec::from_iter(accounts.users().iter().map(|it| it.uid)), [7, 9]);
        let old = accounts.user(Key::Name(b"old")).unwrap();
        assert_eq!((old.uid, old.password), (7, "*"));
        assert_eq!(accounts.group(Key::Id(10)).unwrap().password, "*");
        assert_eq!(accounts.group(Key::Name(b"short")).unwrap().gid, 11);
        assert_eq!(Vec::from_iter(accounts.gids(b"old")), [10]);
    }
}
