//! The entries that `get` prints for shadow, sshkey, netgroup and automount.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;

use serde::Serialize;
use whosit_deliver::export::{automount_value, shadow_line};
use whosit_snapshot::{self as stored, Error, NetgroupMember, Shadows, Snapshot};

use super::text;

#[derive(Serialize)]
pub(super) struct Shadow<'a> {
    name: Cow<'a, str>,
    hash: Cow<'a, str>,
    last_change: Option<i64>,
    min: Option<i64>,
    max: Option<i64>,
    warn: Option<i64>,
    inactive: Option<i64>,
    expire: Option<i64>,
    flag: Option<i64>,
    #[serde(skip)]
    line: String,
}

impl<'a> Shadow<'a> {
    pub(super) fn of(
        snapshot: &Snapshot<'_>,
        shadows: &Shadows<'a>,
        user: &stored::User<'a>,
    ) -> Result<Option<Self>, Error> {
        Ok(shadows.of(snapshot, user)?.map(|shadow| {
            let [last_change, min, max, warn, inactive, expire, flag] = shadow.numbers;
            let (name, hash) = (text(user.name), text(shadow.hash));
            let line = shadow_line(user.name, &shadow);
            Self { name, hash, last_change, min, max, warn, inactive, expire, flag, line }
        }))
    }
}

impl fmt::Display for Shadow<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.line)
    }
}

#[derive(Serialize)]
pub(super) struct Keys<'a> {
    name: Cow<'a, str>,
    keys: Vec<Cow<'a, str>>,
}

impl<'a> Keys<'a> {
    pub(super) fn of(user: &stored::User<'a>) -> Option<Self> {
        let keys: Vec<_> = user.notes.ssh_keys().map(text).collect();
        (!keys.is_empty()).then(|| Self { name: text(user.name), keys })
    }
}

impl fmt::Display for Keys<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> = self.keys.iter().map(|key| format!("{}:{key}", self.name)).collect();
        f.write_str(&lines.join("\n"))
    }
}

/// With the triples of all the netgroups in it, in glibc's order.
#[derive(Serialize)]
pub(super) struct Netgroup<'a> {
    name: Cow<'a, str>,
    triples: Vec<Triple<'a>>,
}

#[derive(Serialize)]
struct Triple<'a> {
    host: Cow<'a, str>,
    user: Cow<'a, str>,
    domain: Cow<'a, str>,
}

impl<'a> Netgroup<'a> {
    pub(super) fn new(snapshot: &Snapshot<'a>, top: stored::Netgroup<'a>) -> Result<Self, Error> {
        let (mut triples, mut known, mut pending) = (vec![], HashSet::from([top.name]), vec![top]);
        while let Some(group) = pending.pop() {
            for member in group.members() {
                match member? {
                    NetgroupMember::Triple(fields) => {
                        let [host, user, domain] = fields.map(text);
                        triples.push(Triple { host, user, domain });
                    }
                    NetgroupMember::Nested(name) if known.insert(name) => {
                        pending.extend(snapshot.netgroup_by_name(name)?);
                    }
                    NetgroupMember::Nested(_) => {}
                }
            }
        }
        Ok(Self { name: text(top.name), triples })
    }
}

/// getent pads the name by bytes, and prints a space for any host.
impl fmt::Display for Netgroup<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:2$}", self.name, "", 21_usize.saturating_sub(self.name.len()))?;
        let mut triples = self.triples.iter();
        triples
            .try_for_each(|Triple { host, user, domain }| write!(f, " ({host:1},{user},{domain})"))
    }
}

#[derive(Serialize)]
pub(super) struct AutomountMap<'a> {
    name: Cow<'a, str>,
    entries: Vec<Automount<'a>>,
}

#[derive(Serialize)]
struct Automount<'a> {
    key: Cow<'a, str>,
    options: Cow<'a, str>,
    location: Cow<'a, str>,
}

impl<'a> AutomountMap<'a> {
    /// `None` if there are no `entries`, which must all be of one map.
    pub(super) fn new(entries: &[stored::Automount<'a>]) -> Option<Self> {
        let name = text(entries.first()?.map);
        let entries = entries.iter().map(|entry| {
            let [key, options, location] = [entry.key, entry.options, entry.location].map(text);
            Automount { key, options, location }
        });
        Some(Self { name, entries: entries.collect() })
    }
}

impl fmt::Display for AutomountMap<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = |Automount { key, options, location }: &Automount<'_>| {
            format!("{} {key} {}", self.name, automount_value(&self.name, options, location))
        };
        f.write_str(&self.entries.iter().map(line).collect::<Vec<_>>().join("\n"))
    }
}
