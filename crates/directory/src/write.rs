//! Writes a snapshot. The bytes depend on the records alone, not on the order they came in.

use std::hint::black_box;

use aws_lc_rs::digest::{SHA256, digest};
use foldhash::HashMap;
use whosit_snapshot::format::{self, HEADER_LEN, SECTION_ENTRY_LEN, SLOT_LEN, note, section};

use crate::dn;
use crate::finding::Map;
use crate::layout::kinds;
use crate::limits::TooLarge;
use crate::model::{Alias, Directory, Group, Origin, User, make_set};
use crate::names::Names;
use crate::parallel::side_by_side;

/// Those that every snapshot has.
const SECTIONS: usize = 10;

/// Sections start on a cache line.
const ALIGNMENT: usize = 64;

impl Directory {
    /// Names and texts have been checked against their limits, so each length fits its field.
    pub fn to_snapshot(&self) -> Result<Vec<u8>, TooLarge> {
        let mut file = File::new(SECTIONS + self.further_sections(), self.likely_len());
        file.add(section::DOMAINS, |out| {
            for domain in &self.domains {
                let mut names = Vec::new();
                domain.names.iter().for_each(|name| put_field(&mut names, name.as_bytes()));
                let mut entry = vec![domain.flags];
                put_field(&mut entry, &names);
                domain.terms.iter().for_each(|terms| terms.put(&mut entry));
                put_field(out, &entry);
            }
            Ok(())
        })?;

        let mut patterns = Patterns::default();
        let users = both(&self.users, &self.names_only.users);
        let groups = || both(&self.groups, &self.names_only.groups);
        let (members, written) = side_by_side(
            || Members::new(&self.member_names, groups().map(|(group, _)| group)),
            || {
                file.add_map(
                    Map::User,
                    users,
                    |it| user_head(it.0),
                    |record, (user, last_note)| {
                        put_user(record, user, &mut patterns);
                        record.extend(last_note);
                    },
                )
            },
        );
        let Members { text, lists } = written.and(members)?;
        let groups = groups().zip(&lists);
        file.add_map(
            Map::Group,
            groups,
            |(it, _)| group_head(it.0),
            |record, ((group, last_note), list)| {
                put_group(record, group, (&text, list), &mut patterns);
                record.extend(last_note);
            },
        )?;
        drop(lists);
        self.add_further_sections(&mut file)?;
        file.add(section::DN_PATTERNS, |out| {
            out.append(&mut patterns.bytes);
            Ok(())
        })?;
        Ok(file.seal())
    }

    /// On the generous side: room that is never touched costs nothing, and growing costs a copy.
    fn likely_len(&self) -> usize {
        let members: usize = self.groups.iter().map(|group| group.members.len()).sum();
        (self.users.len() + self.groups.len()) * 256 + members * 16
    }
}

/// Each entry, with the note that ends its record.
fn both<'a, T>(
    whole: &'a [T],
    names_only: &'a [T],
) -> impl Iterator<Item = (&'a T, &'static [u8])> {
    let names_only = names_only.iter().map(|it| (it, &[note::NAME_ONLY, 0][..]));
    whole.iter().map(|it| (it, &[][..])).chain(names_only)
}

/// What both kinds of record begin with, and are indexed by.
struct Head<'a> {
    domain: u8,
    name: &'a str,
    id: u32,
    aliases: &'a [Alias],
    origin: &'a Origin,
}

impl Head<'_> {
    /// Reads a byte of each part that lies where the source's order put it, far from the last
    /// record's. Done for a batch at once, their waits for memory overlap.
    fn fetch(&self) -> u8 {
        let alias = self.aliases.first().map_or("", Alias::text);
        let parts = [alias.as_bytes(), self.origin.dn.as_bytes(), &self.origin.id];
        parts.iter().fold(0, |all, part| all ^ part.last().unwrap_or(&0))
    }
}

fn user_head(User { domain, name, uid, aliases, origin, .. }: &User) -> Head<'_> {
    Head { domain: *domain, name, id: *uid, aliases, origin }
}

fn group_head(Group { domain, name, gid, aliases, origin, .. }: &Group) -> Head<'_> {
    Head { domain: *domain, name, id: *gid, aliases, origin }
}

pub(crate) struct File {
    bytes: Vec<u8>,
    table: Vec<u8>,
}

impl File {
    pub(crate) fn new(sections: usize, capacity: usize) -> Self {
        let mut bytes = Vec::with_capacity(capacity);
        bytes.resize(HEADER_LEN + sections * SECTION_ENTRY_LEN, 0);
        Self { bytes, table: Vec::new() }
    }

    pub(crate) fn add(
        &mut self,
        kind: u32,
        fill: impl FnOnce(&mut Vec<u8>) -> Result<(), TooLarge>,
    ) -> Result<(), TooLarge> {
        let start = self.bytes.len().next_multiple_of(ALIGNMENT);
        self.bytes.resize(start, 0);
        fill(&mut self.bytes)?;
        let (start, end) = (offset(start)?, offset(self.bytes.len())?);
        self.table.extend([kind, 0, start, end - start].map(u32::to_le_bytes).as_flattened());
        Ok(())
    }

    /// Adds the records, and their indexes by name, by alias and by id.
    fn add_map<'a, T: Copy>(
        &mut self,
        map: Map,
        records: impl Iterator<Item = T>,
        head_of: impl Fn(T) -> Head<'a>,
        mut put_rest: impl FnMut(&mut Vec<u8>, T),
    ) -> Result<(), TooLarge> {
        let [records_kind, names_kind, aliases_kind, ids_kind] = kinds(map);
        let mut records: Vec<_> = records.collect();
        records.sort_by_key(|&record| (head_of(record).domain, head_of(record).name));
        let (mut names, mut aliases, mut ids) = (Vec::new(), Vec::new(), Vec::new());
        let mut mask = 0;
        self.add(records_kind, |out| {
            let start = out.len();
            let fetch = |batch: &&[T]| {
                black_box(batch.iter().fold(0, |all, &record| all ^ head_of(record).fetch()));
            };
            for &rest in records.chunks(64).inspect(fetch).flatten() {
                let (head, at) = (head_of(rest), offset(out.len() - start)?);
                let hash = |name: &str| (format::hash_name(name.as_bytes()), at);
                names.push(hash(head.name));
                aliases.extend(head.aliases.iter().map(|alias| hash(alias.text())));
                ids.push((format::hash_id(head.id), at));

                let len_at = out.len();
                out.extend([0, head.id].map(u32::to_le_bytes).as_flattened());
                out.extend([head.domain, head.name.len() as u8]);
                put_rest(out, rest);
                let len = offset(out.len() - len_at - 4)?;
                set_word(out, len_at, len);
            }
            mask = format::offset_mask(out.len() - start);
            Ok(())
        })?;
        let indexes = [(names_kind, names), (aliases_kind, aliases), (ids_kind, ids)];
        indexes
            .into_iter()
            .try_for_each(|(kind, keys)| self.add(kind, |out| put_index(out, &keys, mask)))
    }

    pub(crate) fn seal(mut self) -> Vec<u8> {
        self.bytes[HEADER_LEN..][..self.table.len()].copy_from_slice(&self.table);
        let mut header = format::MAGIC.to_vec();
        header.extend(format::VERSION.to_le_bytes());
        header.extend(((self.table.len() / SECTION_ENTRY_LEN) as u32).to_le_bytes());
        header.extend((self.bytes.len() as u64).to_le_bytes());
        header.extend(digest(&SHA256, &self.bytes[HEADER_LEN..]).as_ref());
        header.extend(format::hash_header(&header, &self.table).to_le_bytes());
        self.bytes[..HEADER_LEN].copy_from_slice(&header);
        self.bytes
    }
}

pub(crate) fn offset(len: usize) -> Result<u32, TooLarge> {
    u32::try_from(len).ok().filter(|&len| len < u32::MAX).ok_or(TooLarge::Snapshot)
}

/// A table that is two thirds full: a miss then looks at five slots on average.
pub(crate) fn put_index(
    out: &mut Vec<u8>,
    keys: &[(u32, u32)],
    offset_mask: u32,
) -> Result<(), TooLarge> {
    let start = out.len();
    out.resize(start + (keys.len() * 3 / 2 + 1) * SLOT_LEN, 0);
    let slots = out[start..].as_chunks_mut::<SLOT_LEN>().0;
    let is_empty = |slot: &[u8; SLOT_LEN]| *slot == [0; SLOT_LEN];
    for &(hash, record) in keys {
        let home = format::home_slot(hash, slots.len());
        let mut probes = (home..slots.len()).chain(0..home).take(format::MAX_PROBES);
        let free = probes.find(|&at| is_empty(&slots[at])).ok_or(TooLarge::Collisions)?;
        slots[free] = (format::tag(hash, offset_mask) | (record + 1)).to_le_bytes();
    }
    // A miss must reach an empty slot too. The runs at the two ends of the table are one.
    let mut runs = slots.split(is_empty).map(<[_]>::len);
    let around = runs.next().unwrap_or(0) + runs.next_back().unwrap_or(0);
    if runs.chain([around]).any(|run| run >= format::MAX_PROBES) {
        return Err(TooLarge::Collisions);
    }
    Ok(())
}

fn put_user<'a>(record: &mut Vec<u8>, user: &'a User, patterns: &mut Patterns<'a>) {
    let texts = [&user.name, &user.gecos, &user.home, &user.shell];
    texts[1..].iter().for_each(|text| record.extend((text.len() as u16).to_le_bytes()));
    record.extend([user.gid, 0].map(u32::to_le_bytes).as_flattened());
    let len_at = record.len() - 4;
    texts.iter().for_each(|text| put_string(record, text));
    let (start, mut last) = (record.len(), 0);
    for &gid in &user.gids {
        put_varint(record, (gid - last) as usize);
        last = gid;
    }
    let len = (record.len() - start) as u32;
    set_word(record, len_at, len);
    put_notes(record, &user.name, &user.aliases, &user.origin, patterns);
    if user.disabled {
        put_note(record, note::DISABLED, &[]);
    }
    if let Some(expires) = user.expires {
        put_note(record, note::EXPIRES, &expires.to_le_bytes());
    }
    if user.locked {
        put_note(record, note::LOCKED, &[]);
    }
    if let Some(restriction) = &user.restriction {
        restriction.put_notes(record);
    }
    if let Some(login) = &user.login {
        login.put_notes(record);
    }
}

fn put_group<'a>(
    record: &mut Vec<u8>,
    group: &'a Group,
    (text, starts): (&[u8], &[u32]),
    patterns: &mut Patterns<'a>,
) {
    let lengths: Vec<_> = starts.iter().map(|&start| text[start as usize]).collect();
    let names_len = lengths.iter().map(|&len| u32::from(len) + 1).sum();
    record.extend([lengths.len() as u32, names_len].map(u32::to_le_bytes).as_flattened());
    put_string(record, &group.name);
    record.extend(&lengths);
    for (&start, len) in starts.iter().zip(lengths) {
        record.extend(&text[start as usize + 1..][..usize::from(len) + 1]);
    }
    put_notes(record, &group.name, &group.aliases, &group.origin, patterns);
}

/// All member names, sorted once and packed tightly, so that each group sorts only numbers and
/// copies from memory that stays in the cache.
struct Members {
    /// For each name its length, its bytes and a NUL.
    text: Vec<u8>,
    /// For each group, where in `text` its members are, in order.
    lists: Vec<Vec<u32>>,
}

impl Members {
    fn new<'a>(names: &Names, groups: impl Iterator<Item = &'a Group>) -> Result<Self, TooLarge> {
        let mut places: Vec<_> = (0..names.len() as u32).collect();
        places.sort_by_key(|&place| &names[place]);
        let (mut text, mut starts) = (Vec::new(), vec![0; places.len()]);
        for place in places {
            let name = &names[place];
            starts[place as usize] = offset(text.len())?;
            text.push(u8::try_from(name.len()).expect("every name was checked for its length"));
            put_string(&mut text, name);
        }
        let list = |group: &Group| {
            let mut list = group.members.iter().map(|&name| starts[name as usize]).collect();
            make_set(&mut list);
            list
        };
        Ok(Self { text, lists: groups.map(list).collect() })
    }
}

/// What stands around the first value of a DN. Nearly all entries share one of a few.
#[derive(Default)]
struct Patterns<'a> {
    offsets: HashMap<[&'a str; 2], usize>,
    bytes: Vec<u8>,
}

fn put_notes<'a>(
    record: &mut Vec<u8>,
    name: &str,
    aliases: &[Alias],
    origin: &'a Origin,
    patterns: &mut Patterns<'a>,
) {
    for alias in aliases {
        let tag = match alias {
            Alias::Short(_) => note::SHORT_NAME,
            Alias::Address(_) => note::ADDRESS,
        };
        put_note(record, tag, alias.text().as_bytes());
    }
    if !origin.id.is_empty() {
        put_note(record, note::SOURCE_ID, &origin.id);
    }
    if origin.dn.is_empty() {
        return;
    }
    // An empty value stands for the name, so a DN whose value really is empty is stored whole.
    let [before, value, after] = match dn::around_first_value(&origin.dn) {
        [_, "", _] => ["", &origin.dn, ""],
        pieces => pieces,
    };
    let pattern = *patterns.offsets.entry([before, after]).or_insert_with(|| {
        let at = patterns.bytes.len();
        put_field(&mut patterns.bytes, before.as_bytes());
        put_field(&mut patterns.bytes, after.as_bytes());
        at
    });
    let mut dn = Vec::new();
    put_varint(&mut dn, pattern);
    if value != name {
        dn.extend(value.as_bytes());
    }
    put_note(record, note::DN, &dn);
}

fn set_word(out: &mut [u8], at: usize, word: u32) {
    out[at..][..4].copy_from_slice(&word.to_le_bytes());
}

pub(crate) fn put_note(out: &mut Vec<u8>, tag: u8, value: &[u8]) {
    out.push(tag);
    put_field(out, value);
}

fn put_string(out: &mut Vec<u8>, text: &str) {
    out.extend(text.as_bytes());
    out.push(0);
}

pub(crate) fn put_field(out: &mut Vec<u8>, bytes: &[u8]) {
    put_varint(out, bytes.len());
    out.extend(bytes);
}

pub(crate) fn put_varint(out: &mut Vec<u8>, mut value: usize) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}
