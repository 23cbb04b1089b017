//! Reading a TOML table key by key. A bad value is reported and read as absent, so that one pass
//! finds every mistake.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::names::Shape;

/// An error or a warning. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Problem {
    pub line: usize,
    pub column: usize,
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.line, self.column, self.message)
    }
}

/// Messages, each at an offset in the file.
#[derive(Default)]
pub(super) struct Messages(RefCell<Vec<(usize, String)>>);

impl Messages {
    pub(super) fn add(&self, at: usize, message: impl Into<String>) {
        self.0.borrow_mut().push((at, message.into()));
    }

    pub(super) fn locate(&self, text: &str) -> Vec<Problem> {
        let mut messages = self.0.take();
        messages.sort_by_key(|&(at, _)| at);
        let mut characters = text.char_indices().peekable();
        let (mut line, mut column) = (1, 1);
        let locate = |(at, message)| {
            while let Some((_, c)) = characters.next_if(|&(offset, _)| offset < at) {
                (line, column) = if c == '\n' { (line + 1, 1) } else { (line, column + 1) };
            }
            Problem { line, column, message }
        };
        messages.into_iter().map(locate).collect()
    }
}

#[derive(Default)]
pub(super) struct Report {
    pub(super) errors: Messages,
    pub(super) warnings: Messages,
}

/// A value, and its offset in the file.
#[derive(Clone, Copy)]
pub(super) struct At<T> {
    pub(super) value: T,
    pub(super) at: usize,
}

pub(super) struct Keys<'a> {
    table: &'a DeTable<'a>,
    /// Where the table starts.
    pub(super) at: usize,
    report: &'a Report,
    asked: BTreeSet<&'static str>,
}

type Value<'a> = Spanned<DeValue<'a>>;

impl<'a> Keys<'a> {
    pub(super) fn new(table: &'a DeTable<'a>, at: usize, report: &'a Report) -> Self {
        Self { table, at, report, asked: BTreeSet::new() }
    }

    pub(super) fn refuse(&self, at: usize, message: impl Into<String>) {
        self.report.errors.add(at, message);
    }

    pub(super) fn warn(&self, at: usize, message: impl Into<String>) {
        self.report.warnings.add(at, message);
    }

    /// Where a key is, if it is set.
    pub(super) fn place(&mut self, key: &'static str) -> Option<usize> {
        self.asked.insert(key);
        self.table.get_key_value(key).map(|(key, _)| key.span().start)
    }

    pub(super) fn require(&mut self, key: &'static str, owner: &str) -> &mut Self {
        if self.place(key).is_none() {
            self.refuse(self.at, format!("{owner} needs `{key}`"));
        }
        self
    }

    pub(super) fn boolean(&mut self, key: &'static str) -> Option<At<bool>> {
        let value = self.get(key)?;
        self.typed(key, value, "true or false", DeValue::as_bool)
    }

    pub(super) fn text(&mut self, key: &'static str) -> Option<At<&'a str>> {
        let value = self.get(key)?;
        self.typed(key, value, "text in quotes", DeValue::as_str)
    }

    pub(super) fn shaped(&mut self, key: &'static str, shape: &Shape) -> Option<At<&'a str>> {
        self.text(key).filter(|&text| self.fits(text, shape))
    }

    pub(super) fn fits(&self, text: At<&str>, shape: &Shape) -> bool {
        let fits = shape.fits(text.value);
        if !fits {
            self.refuse(text.at, format!("{:?} must be {}", text.value, shape.words));
        }
        fits
    }

    pub(super) fn choice(
        &mut self,
        key: &'static str,
        choices: &[&'static str],
    ) -> Option<&'static str> {
        let At { value, at } = self.text(key)?;
        let choice = choices.iter().copied().find(|&choice| choice == value);
        if choice.is_none() {
            self.refuse(
                at,
                format!("`{key}` must be one of {}, not {value:?}", choices.join(", ")),
            );
        }
        choice
    }

    /// The entries that have the shape and repeat no other.
    pub(super) fn list(&mut self, key: &'static str, shape: &Shape) -> Vec<At<&'a str>> {
        let list = self.get(key).and_then(|it| self.typed(key, it, "a list", DeValue::as_array));
        let mut seen = BTreeSet::new();
        let entries = list.into_iter().flat_map(|list| list.value.iter());
        entries
            .filter_map(|entry| self.typed(key, entry, "a list of texts", DeValue::as_str))
            .filter(|&entry| self.fits(entry, shape))
            .filter(|entry| {
                let is_new = seen.insert(entry.value);
                if !is_new {
                    self.refuse(entry.at, format!("{:?} is listed twice", entry.value));
                }
                is_new
            })
            .collect()
    }

    /// Whether a key is set to more than an empty list or table, rightly or not.
    pub(super) fn has_entries(&self, key: &str) -> bool {
        self.table.get(key).is_some_and(|value| match value.get_ref() {
            DeValue::Array(list) => !list.is_empty(),
            DeValue::Table(table) => !table.is_empty(),
            _ => true,
        })
    }

    /// The tables `[KEY.NAME]`, in the order of their names.
    pub(super) fn tables(&mut self, key: &'static str) -> Vec<(At<&'a str>, Self)> {
        let wanted = format!("named tables, as in [{key}.NAME]");
        let outer = self.get(key).and_then(|it| self.typed(key, it, &wanted, DeValue::as_table));
        let mut tables = Vec::new();
        for (name, value) in outer.into_iter().flat_map(|outer| outer.value) {
            let name = At { value: &**name.get_ref(), at: name.span().start };
            let table = self.typed(key, value, &wanted, DeValue::as_table);
            tables.extend(table.map(|it| (name, Self::new(it.value, name.at, self.report))));
        }
        tables.sort_by_key(|(name, _)| name.value);
        tables
    }

    /// Refuses the keys that nothing has asked for.
    pub(super) fn finish(self) {
        for key in self.table.keys().filter(|key| !self.asked.contains(&**key.get_ref())) {
            let name = key.get_ref();
            let likeness = |known: &&str| (strsim::jaro(known, name) * 100.0) as u8;
            let known = self.asked.iter().copied();
            let cure = match known.clone().max_by_key(likeness).filter(|it| likeness(it) >= 80) {
                Some(nearest) => format!("did you mean `{nearest}`?"),
                None => format!("the keys here are {}", known.collect::<Vec<_>>().join(", ")),
            };
            self.refuse(key.span().start, format!("unknown key {name:?}; {cure}"));
        }
    }

    fn get(&mut self, key: &'static str) -> Option<&'a Value<'a>> {
        self.asked.insert(key);
        self.table.get(key)
    }

    fn typed<T>(
        &self,
        key: &str,
        value: &'a Value<'a>,
        wanted: &str,
        cast: impl Fn(&'a DeValue<'a>) -> Option<T>,
    ) -> Option<At<T>> {
        let at = value.span().start;
        let cast = cast(value.get_ref());
        if cast.is_none() {
            self.refuse(at, format!("`{key}` takes {wanted}"));
        }
        cast.map(|value| At { value, at })
    }
}
