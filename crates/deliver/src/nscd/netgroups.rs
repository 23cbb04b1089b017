//! Netgroups, flattened: glibc follows no nested name that comes from the socket.

use std::collections::{HashMap, HashSet};

use whosit_directory::Netgroup;
use whosit_snapshot::{NetgroupMember, Snapshot};

use super::wire::Absence;
use crate::text;

pub(super) type Triple<'a> = [&'a [u8]; 3];

/// Those of a local netgroup file, which come before the snapshot's.
pub(super) struct Netgroups(HashMap<Vec<u8>, Netgroup>);

pub(super) struct Flattened<'a> {
    pub(super) triples: Vec<Triple<'a>>,
    /// Whether a nested netgroup was found nowhere.
    pub(super) has_gaps: bool,
}

impl Netgroups {
    /// As in glibc, a name's first line counts, and a bad member ends its line.
    pub(super) fn parse(file: &[u8]) -> Self {
        let mut groups = HashMap::new();
        for line in text(file).replace("\\\n", " ").lines().filter(|it| !it.starts_with('#')) {
            let (name, members) = line.split_once([' ', '\t']).unwrap_or((line, ""));
            if !name.is_empty() {
                let mut group = Netgroup::new(name);
                _ = group.add_members(members);
                groups.entry(name.into()).or_insert(group);
            }
        }
        Self(groups)
    }

    pub(super) fn flatten<'a>(
        &'a self,
        top: &'a [u8],
        snapshot: Option<&Snapshot<'a>>,
    ) -> Result<Flattened<'a>, Absence> {
        let mut flat = Flattened { triples: Vec::new(), has_gaps: false };
        let (mut pending, mut seen) = (vec![top], HashSet::new());
        while let Some(name) = pending.pop() {
            if !seen.insert(name) {
                continue;
            }
            if let Some(group) = self.0.get(name) {
                let triples = group.triples.iter().map(|it| [&it.host, &it.user, &it.domain]);
                flat.triples.extend(triples.map(|fields| fields.map(|it| it.as_bytes())));
                pending.extend(group.nested.iter().map(|it| it.as_bytes()));
            } else if let Some(group) = snapshot.ok_or(Absence::Failed)?.netgroup_by_name(name)? {
                for member in group.members() {
                    match member? {
                        NetgroupMember::Triple(triple) => flat.triples.push(triple),
                        NetgroupMember::Nested(name) => pending.push(name),
                    }
                }
            } else if name == top {
                return Err(Absence::NotFound);
            } else {
                flat.has_gaps = true;
            }
        }
        Ok(flat)
    }
}

/// `innetgr`'s rule: only the user's case matters, and what either side leaves open matches.
pub(super) fn matches(triple: &Triple<'_>, asked: [Option<&[u8]>; 3]) -> bool {
    let same = [<[u8]>::eq_ignore_ascii_case, <[u8]>::eq, <[u8]>::eq_ignore_ascii_case];
    (0..3).all(|at| triple[at].is_empty() || asked[at].is_none_or(|it| same[at](triple[at], it)))
}
