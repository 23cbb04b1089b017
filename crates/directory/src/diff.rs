//! What differs between two snapshots, in an administrator's terms.

use std::collections::BTreeSet;
use std::ops::Range;

use aws_lc_rs::digest::{SHA256, digest};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use whosit_snapshot::{self as stored, Error, Shadows, Snapshot};

use crate::comparison::Comparison;
use crate::finding::Map;
use crate::layout::{Layout, kinds};
use crate::load::{self, text};
use crate::maps::{self, fingerprint};
use crate::model::{Alias, Origin};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Difference {
    pub map: Subject,
    pub change: Change,
    /// The newer name and id, unless the entry was removed.
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<u32>,
    pub fields: Vec<Field>,
    /// A user's groups, or a group's or netgroup's members.
    pub gained: Vec<String>,
    pub lost: Vec<String>,
    /// A user's SSH keys, by their fingerprints. One whose options changed is in both.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keys_gained: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keys_lost: Vec<String>,
}

impl Difference {
    pub(crate) fn bare(map: Subject, change: Change, name: String) -> Self {
        let [gained, lost, keys_gained, keys_lost] = Default::default();
        Self { map, change, name, id: None, fields: vec![], gained, lost, keys_gained, keys_lost }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    User,
    Group,
    Netgroup,
    Automount,
    /// Its terms for logins.
    Source,
}

impl From<Map> for Subject {
    fn from(map: Map) -> Self {
        if map == Map::User { Self::User } else { Self::Group }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Added,
    Removed,
    Changed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Field {
    pub field: &'static str,
    pub from: String,
    pub to: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub added: usize,
    pub removed: usize,
    pub changed: usize,
}

impl Tally {
    pub fn of(differences: &[Difference], map: Map) -> Self {
        let count = |change| {
            differences.iter().filter(|it| (it.map, it.change) == (map.into(), change)).count()
        };
        let [added, removed, changed] =
            [Change::Added, Change::Removed, Change::Changed].map(count);
        Self { added, removed, changed }
    }
}

/// Users come first, and each map is in the order of its names. A rename is one change, where the
/// source gives its entries ids of their own.
pub fn between(old: &[u8], new: &[u8]) -> Result<Vec<Difference>, Error> {
    Comparison::new(old, new, || ())?.differences()
}

impl Comparison<'_> {
    /// As [`between`].
    pub fn differences(&self) -> Result<Vec<Difference>, Error> {
        let snapshots = self.files.each_ref().map(|file| &file.snapshot);
        let mut differences = Vec::new();
        for map in [Map::User, Map::Group] {
            let mut pairs = Vec::new();
            for piece in self.pieces(map).iter().filter(|piece| !piece.is_same) {
                let [old, new] = [0, 1].map(|at| entry(&self.files[at], map, &piece.ranges[at]));
                pairs.push([old?, new?]);
            }
            join_renames(&mut pairs);
            differences.extend(pairs.into_iter().filter_map(|pair| describe(map, pair, snapshots)));
        }
        differences.extend(maps::differences(&self.files)?);
        differences.extend(changed_terms(snapshots));
        Ok(differences)
    }
}

fn changed_terms([old, new]: [&Snapshot<'_>; 2]) -> impl Iterator<Item = Difference> {
    let name = |domain: &stored::Domain<'_>| text(domain.names().next().unwrap_or_default());
    let fields = |domain: &stored::Domain<'_>| {
        let servers = domain.password_check();
        let hash =
            (!servers.is_empty()).then(|| hex::encode(&digest(&SHA256, servers).as_ref()[..8]));
        [
            ("access_rule", text(domain.access_rule().unwrap_or_default()).into()),
            ("refused", text(domain.closed().unwrap_or_default()).into()),
            ("password_check", hash.unwrap_or_default()),
        ]
    };
    new.domains().enumerate().filter_map(move |(place, after)| {
        let mut candidates = old.domains().nth(place).into_iter().chain(old.domains());
        let before = candidates.find(|it| name(it) == name(&after))?;
        let fields = unequal(fields(&before), fields(&after));
        let bare = Difference::bare(Subject::Source, Change::Changed, name(&after).into());
        (!fields.is_empty()).then_some(Difference { fields, ..bare })
    })
}

/// A user or a group, as far as it can differ.
struct Entry<'a> {
    name: String,
    id: u32,
    origin: Origin,
    fields: Vec<(&'static str, String)>,
    gids: BTreeSet<u32>,
    /// Sorted.
    members: Vec<&'a [u8]>,
    keys: BTreeSet<&'a [u8]>,
}

type Pair<'a> = [Option<Entry<'a>>; 2];

fn entry<'a>(
    file: &Layout<'a>,
    map: Map,
    record: &Range<usize>,
) -> Result<Option<Entry<'a>>, Error> {
    if record.is_empty() {
        return Ok(None);
    }
    let (snapshot, first) = (&file.snapshot, file.section(kinds(map)[0]).start);
    let position = &mut stored::Position::at(record.start - first);
    Ok(Some(match map {
        Map::User => user(snapshot, &snapshot.next_user(position).ok_or(Error::Damaged)??)?,
        Map::Group => group(snapshot, &snapshot.next_group(position).ok_or(Error::Damaged)??)?,
    }))
}

fn user<'a>(snapshot: &Snapshot<'a>, stored: &stored::User<'a>) -> Result<Entry<'a>, Error> {
    let user = load::user(snapshot, &Shadows::default(), stored)?;
    let (refusal, hosts) = (user.refusal().map(|it| it.to_string()), user.hosts().join(","));
    let fields = vec![
        ("gid", user.gid.to_string()),
        ("gecos", user.gecos.into()),
        ("home", user.home.into()),
        ("shell", user.shell.into()),
        ("disabled", user.disabled.to_string()),
        ("locked", user.locked.to_string()),
        ("expires", user.expires.map(|it| it.to_string()).unwrap_or_default()),
        ("refused", refusal.unwrap_or_default()),
        ("hosts", hosts),
        ("aliases", joined(&user.aliases)),
        ("name_only", stored.notes.is_name_only().to_string()),
        ("shadow", stored.notes.has_shadow().to_string()),
    ];
    let keys = stored.notes.ssh_keys().collect();
    let (name, gids) = (user.name.into(), user.gids.into_iter().collect());
    Ok(Entry { name, id: user.uid, origin: user.origin, fields, gids, members: Vec::new(), keys })
}

fn group<'a>(snapshot: &Snapshot<'a>, stored: &stored::Group<'a>) -> Result<Entry<'a>, Error> {
    let group = load::group(snapshot, stored);
    Ok(Entry {
        name: group.name.into(),
        id: group.gid,
        origin: group.origin,
        fields: vec![
            ("aliases", joined(&group.aliases)),
            ("name_only", stored.notes.is_name_only().to_string()),
        ],
        gids: BTreeSet::new(),
        keys: BTreeSet::new(),
        members: stored.members().collect::<Result<_, _>>()?,
    })
}

fn joined(aliases: &[Alias]) -> String {
    aliases.iter().map(Alias::text).collect::<Vec<_>>().join(",")
}

fn join_renames(pairs: &mut [Pair<'_>]) {
    let mut removed = HashMap::default();
    for (place, pair) in pairs.iter().enumerate() {
        if let [Some(Entry { origin, .. }), None] = pair
            && !origin.id.is_empty()
        {
            removed.insert(origin.id.clone(), place);
        }
    }
    for place in 0..pairs.len() {
        if let [None, Some(entry)] = &pairs[place]
            && let Some(earlier) = removed.remove(&entry.origin.id)
        {
            pairs[place][0] = pairs[earlier][0].take();
        }
    }
}

fn describe(map: Map, pair: Pair<'_>, snapshots: [&Snapshot<'_>; 2]) -> Option<Difference> {
    let only = |side: usize| -> Vec<String> {
        let (Some(own), other) = (&pair[side], pair[1 - side].as_ref()) else { return Vec::new() };
        let gids = own.gids.iter().filter(|gid| other.is_none_or(|it| !it.gids.contains(gid)));
        let groups = gids.map(|&gid| match snapshots[side].group_by_gid(gid) {
            Ok(Some(group)) => text(group.name).into(),
            _ => gid.to_string(),
        });
        let mut others = other.map_or(&[][..], |it| &it.members).iter().peekable();
        let members = own.members.iter().filter(|name| {
            while others.next_if(|other| other < name).is_some() {}
            others.peek() != Some(name)
        });
        groups.chain(members.map(|name| text(name).into())).collect()
    };
    let (lost, gained) = (only(0), only(1));
    let [keys_lost, keys_gained] = [0, 1].map(|side| -> Vec<_> {
        let (own, other) = (pair[side].iter().flat_map(|it| &it.keys), pair[1 - side].as_ref());
        let only = own.filter(|key| other.is_none_or(|it| !it.keys.contains(*key)));
        only.map(|key| fingerprint(&text(key))).collect()
    });
    let (change, entry, fields) = match &pair {
        [Some(old), Some(new)] => (Change::Changed, new, changed_fields(map, old, new)),
        [None, Some(new)] => (Change::Added, new, Vec::new()),
        [Some(old), None] => (Change::Removed, old, Vec::new()),
        [None, None] => return None,
    };
    let is_same = fields.is_empty()
        && [&lost, &gained, &keys_lost, &keys_gained].iter().all(|it| it.is_empty());
    let (name, id) = (entry.name.clone(), Some(entry.id));
    (change != Change::Changed || !is_same).then_some(Difference {
        map: map.into(),
        change,
        name,
        id,
        fields,
        gained,
        lost,
        keys_gained,
        keys_lost,
    })
}

fn changed_fields(map: Map, old: &Entry<'_>, new: &Entry<'_>) -> Vec<Field> {
    let all = |entry: &Entry<'_>| {
        let first = [("name", entry.name.clone()), (map.id_word(), entry.id.to_string())];
        let Origin { dn, id } = &entry.origin;
        let last = [("dn", dn.to_string()), ("source_id", hex::encode(id))];
        first.into_iter().chain(entry.fields.clone()).chain(last)
    };
    unequal(all(old), all(new))
}

fn unequal<T: IntoIterator<Item = (&'static str, String)>>(old: T, new: T) -> Vec<Field> {
    let unequal = old.into_iter().zip(new).filter(|(old, new)| old != new);
    unequal.map(|((field, from), (_, to))| Field { field, from, to }).collect()
}
