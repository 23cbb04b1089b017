//! The verdict on each key of a whosit.toml, at its line.

use std::ops::Range;

use toml::de::{DeTable, DeValue};

use crate::file::File;
use crate::note::{Note, Verdict};

pub(super) struct Keys<'a> {
    file: &'a File,
    top: &'a DeTable<'a>,
    /// In the order of the file.
    keys: Vec<Key<'a>>,
    /// Refusals that are of a whole table.
    others: Vec<Note>,
}

struct Key<'a> {
    at: usize,
    /// The key at the top of the file under which it stands, or is.
    table: &'a str,
    name: &'a str,
    refusal: Option<String>,
}

impl<'a> Keys<'a> {
    /// All are honoured until they are refused.
    pub(super) fn new(file: &'a File, top: &'a DeTable<'a>) -> Self {
        let mut keys = Vec::new();
        list(top, None, &mut keys);
        keys.sort_by_key(|key| key.at);
        Self { file, top, keys, others: Vec::new() }
    }

    /// Refuses the first key of that name under `table`, or else the table.
    pub(super) fn refuse(&mut self, table: &str, name: &str, reason: impl Into<String>) {
        let start = self.top.get_key_value(table).map_or(0, |(key, _)| key.span().start);
        self.refuse_within(start..usize::MAX, table, name, reason);
    }

    /// The same for one of several tables of one name, by its offsets.
    pub(super) fn refuse_within(
        &mut self,
        span: Range<usize>,
        table: &str,
        name: &str,
        reason: impl Into<String>,
    ) {
        let is_it =
            |it: &&mut Key<'_>| span.contains(&it.at) && (it.table, it.name) == (table, name);
        match self.keys.iter_mut().find(is_it) {
            Some(key) => key.refusal = Some(reason.into()),
            None => self.others.push(Note::refused(self.file.place_at(span.start), "", reason)),
        }
    }

    pub(super) fn into_notes(self) -> impl Iterator<Item = Note> {
        let note = move |Key { at, name, refusal, .. }| Note {
            place: self.file.place_at(at),
            key: name.to_owned(),
            verdict: if refusal.is_some() { Verdict::Refused } else { Verdict::Honoured },
            reason: refusal.unwrap_or_default(),
        };
        self.keys.into_iter().map(note).chain(self.others)
    }
}

/// Each key that has a value of its own.
fn list<'a>(table: &'a DeTable<'a>, under: Option<&'a str>, keys: &mut Vec<Key<'a>>) {
    for (key, value) in table {
        let inner: Vec<_> = match value.get_ref() {
            DeValue::Array(items) => {
                items.iter().filter_map(|it| it.get_ref().as_table()).collect()
            }
            other => other.as_table().into_iter().collect(),
        };
        let name = &**key.get_ref();
        let table = under.unwrap_or(name);
        if inner.is_empty() {
            keys.push(Key { at: key.span().start, table, name, refusal: None });
        }
        inner.into_iter().for_each(|inner| list(inner, Some(table), keys));
    }
}
