//! Python's dialect of INI, as nsscache reads it.
//!
//! No error here quotes a line or a value: it may be a password, or half of one.

use std::cell::RefCell;
use std::collections::HashMap;

use crate::file::File;
use crate::ini::{check_section, is_key, is_wrapped_base64};
use crate::note::{Note, Place, Verdict};

pub(super) const DEFAULT: &str = "DEFAULT";
/// In this section alone, quotes are part of a value.
pub(super) const SUFFIX: &str = "suffix";

/// Python's own limit.
const MAX_DEPTH: usize = 10;
/// For the text that one value's references bring in, each of which counts as a byte at least.
const MAX_EXPANSION: usize = 1 << 16;
const TOO_OFTEN: &str = "its `%(key)s` refer to each other too often, past 10 levels or 64 KiB; \
    write the value out";

#[derive(Default)]
pub(super) struct Ini {
    pub(super) lines: Vec<Line>,
    /// The place in `lines` of each section's keys.
    sections: HashMap<String, HashMap<String, usize>>,
}

pub(super) struct Line {
    pub(super) place: Place,
    /// As written: `[PASSWD]` is not `[passwd]`.
    pub(super) section: String,
    /// In lower case.
    pub(super) key: String,
    /// With its quotes and references. Lines that continue it follow a newline.
    raw: String,
    pub(super) verdict: RefCell<Option<(Verdict, String)>>,
}

impl Ini {
    pub(super) fn parse(file: &File, notes: &mut Vec<Note>) -> Self {
        let mut ini = Self::default();
        // `open` is the indent of a setting that a deeper line would continue.
        let (mut section, mut open) = (None, None);
        for (number, whole) in (1..).zip(file.text.lines()) {
            let (text, place) = (whole.trim(), file.place(Some(number)));
            if text.is_empty() || text.starts_with(['#', ';']) {
                continue;
            }
            let indent = whole.chars().take_while(|it| it.is_whitespace()).count();
            if let Some(last) = ini.lines.last_mut().filter(|_| open.is_some_and(|it| indent > it))
            {
                last.raw.extend(["\n", text]);
                continue;
            }
            open = None;
            let header = text.strip_prefix('[').and_then(|rest| rest.rsplit_once(']'));
            if let Some(Err(reason)) = header.map(|(name, _)| check_section(name)) {
                notes.push(Note::refused(place, "", reason));
                break;
            }
            let added = match header {
                Some((name, _)) => ini.add_section(section.insert(name)),
                None => ini.add_line(section, text, &place).inspect(|()| open = Some(indent)),
            };
            notes.extend(added.err().map(|reason| Note::refused(place, "", reason)));
        }
        ini
    }

    fn add_section(&mut self, name: &str) -> Result<(), String> {
        if self.sections.contains_key(name) && name != DEFAULT {
            return Err(format!("there is a [{name}] already; make one section of the two"));
        }
        self.sections.entry(name.to_owned()).or_default();
        Ok(())
    }

    fn add_line(&mut self, section: Option<&str>, text: &str, place: &Place) -> Result<(), String> {
        let follows_secret = self.lines.last().is_some_and(Line::is_secret);
        let is_wrapped = follows_secret && is_wrapped_base64(text);
        let (key, raw) = (text.split_once(['=', ':']))
            .filter(|(key, _)| is_key(key.trim_end()) && !is_wrapped)
            .ok_or("expected `key = value` or `[section]`")?;
        let section = section.ok_or("a setting must follow a section, such as [DEFAULT]")?;
        let key = key.trim_end().to_ascii_lowercase();
        if let Some(first) = self.own(section, &key) {
            return Err(format!("{} sets `{key}` already; keep one of the two", first.place));
        }
        self.sections.entry(section.to_owned()).or_default().insert(key.clone(), self.lines.len());
        self.lines.push(Line {
            place: place.clone(),
            section: section.to_owned(),
            key,
            raw: raw.trim().to_owned(),
            verdict: RefCell::default(),
        });
        Ok(())
    }

    /// The line that sets `key` for `section`, be it under `[DEFAULT]`.
    pub(super) fn line(&self, section: &str, key: &str) -> Option<&Line> {
        self.own(section, key).or_else(|| self.own(DEFAULT, key))
    }

    pub(super) fn own(&self, section: &str, key: &str) -> Option<&Line> {
        self.sections.get(section)?.get(key).map(|&at| &self.lines[at])
    }

    /// What `line` means to `section`: references are filled in, and one pair of quotes is removed.
    pub(super) fn value(&self, section: &str, line: &Line) -> Result<String, String> {
        let (mut value, mut budget) = (String::new(), MAX_EXPANSION);
        self.expand(section, &line.raw, 1, (&mut value, &mut budget))?;
        let value = value.trim_start_matches('\n');
        if section == SUFFIX {
            return Ok(value.to_owned());
        }
        let inside = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
        Ok(inside('"').or_else(|| inside('\'')).unwrap_or(value).to_owned())
    }

    fn expand(
        &self,
        section: &str,
        mut raw: &str,
        depth: usize,
        (value, budget): (&mut String, &mut usize),
    ) -> Result<(), String> {
        while let Some((text, rest)) = raw.split_once('%') {
            value.push_str(text);
            if let Some(rest) = rest.strip_prefix('%') {
                value.push('%');
                raw = rest;
                continue;
            }
            let (key, rest) = (rest.strip_prefix('(').and_then(|rest| rest.split_once(")s")))
                .ok_or("a `%` must begin `%(key)s`; write a percent sign as `%%`")?;
            let other = (self.line(section, &key.to_ascii_lowercase()))
                .ok_or("its `%(key)s` names no setting; write a percent sign as `%%`")?;
            *budget = (budget.checked_sub(other.raw.len() + 1).filter(|_| depth < MAX_DEPTH))
                .ok_or(TOO_OFTEN)?;
            other.honour("");
            self.expand(section, &other.raw, depth + 1, (value, budget))?;
            raw = rest;
        }
        value.push_str(raw);
        Ok(())
    }
}

impl Line {
    /// It stands over `ignore`, as a line under `[DEFAULT]` may matter to one map of several.
    pub(super) fn honour(&self, reason: &str) {
        let stands = match &*self.verdict.borrow() {
            Some((Verdict::Honoured, _)) => reason.is_empty(),
            verdict => matches!(verdict, Some((Verdict::Refused, _))),
        };
        if !stands {
            self.verdict.replace(Some((Verdict::Honoured, reason.to_owned())));
        }
    }

    pub(super) fn ignore(&self, reason: &str) {
        self.verdict.borrow_mut().get_or_insert_with(|| (Verdict::Ignored, reason.to_owned()));
    }

    /// The first reason stands, as later ones follow from it.
    pub(super) fn refuse(&self, reason: impl Into<String>) {
        if !self.is_refused() {
            self.verdict.replace(Some((Verdict::Refused, reason.into())));
        }
    }

    pub(super) fn is_refused(&self) -> bool {
        matches!(*self.verdict.borrow(), Some((Verdict::Refused, _)))
    }

    pub(super) fn is_secret(&self) -> bool {
        self.key.ends_with("password") || self.key.ends_with("token")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn value(text: &str) -> Result<String, String> {
        let file = File::decode("x".as_ref(), format!("[DEFAULT]\n{text}").as_bytes());
        let ini = Ini::parse(&file, &mut Vec::new());
        ini.value("passwd", ini.line("passwd", "a").ok_or("unset")?)
    }

    #[test]
    fn values_are_pythons() {
        for (text, wanted) in [
            ("A: b = c ; d # e", "b = c ; d # e"),
            ("a = '\"007\"'", "\"007\""),
            ("a = \"", "\""),
            ("a = 100%%", "100%"),
            ("a =\n  b\n# c\n\n  d\ne = f", "b\nd"),
            ("  a = b\n  c = d", "b"),
            ("a = %(B)s/x\nb = 1\n[passwd]\nb = %(c)s\nc = 2", "2/x"),
            ("a = 1\n[PASSWD]\na = 2", "1"),
        ] {
            assert_eq!(value(text).unwrap(), wanted, "{text}");
        }
    }

    #[test]
    fn references_cannot_loop_or_multiply() {
        let level = |n: u32| format!("k{n} = {}\n", format!("%(k{})s", n + 1).repeat(100));
        let bomb = format!("a = %(k0)s\n{}k7 =", (0..7).map(level).collect::<String>());
        for text in ["a = %(a)s", &bomb] {
            assert!(value(text).unwrap_err().contains("too often"));
        }
    }

    proptest! {
        #[test]
        fn any_text_is_read_or_refused(text in "a ?=[]\\[%()sab=:\"' \n\té]{0,40}") {
            prop_assert_ne!(value(&text), Err("unset".into()));
        }
    }
}
