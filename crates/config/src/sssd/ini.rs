//! sssd.conf's dialect of INI, and a record of what became of each line.
//!
//! A value is all that follows the first `=`: quotes, backslashes and `#` are part of it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::str::FromStr;

use crate::file::File;
use crate::ini::{check_section, comment_in, is_key, is_wrapped_base64};
use crate::note::{Note, Place, Verdict};

#[derive(Default)]
pub(super) struct Ini {
    pub(super) lines: Vec<Line>,
    /// Each section's name as written, and where it first appears.
    pub(super) sections: Vec<(String, Place)>,
    /// The places in `lines` of each section's settings.
    by_section: HashMap<String, Vec<usize>>,
}

pub(super) struct Line {
    pub(super) place: Place,
    /// Both in lower case.
    pub(super) section: String,
    pub(super) key: String,
    pub(super) value: String,
    pub(super) verdict: RefCell<Option<(Verdict, String)>>,
}

impl Ini {
    /// Adds a file's lines, which win over those already here.
    pub(super) fn add(&mut self, file: &File, notes: &mut Vec<Note>) {
        let mut section = None;
        for (number, text) in (1..).zip(file.text.lines().map(str::trim)) {
            let place = file.place(Some(number));
            if text.is_empty() || text.starts_with(['#', ';']) {
                continue;
            }
            if let Some((name, _)) = text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                if let Err(reason) = check_section(name) {
                    return notes.push(Note::refused(place, "", reason));
                }
                section = Some(name.trim().to_lowercase());
                self.sections.push((name.trim().to_owned(), place));
                continue;
            }
            // A line that is neither is not quoted in the error: it may be half of a password.
            let after_password = self.lines.last().is_some_and(Line::is_secret);
            let setting = text.split_once('=').filter(|(key, _)| is_key(key.trim()));
            match (setting.filter(|_| !(after_password && is_wrapped_base64(text))), &section) {
                (Some((key, value)), Some(section)) => self.push(Line {
                    place,
                    section: section.clone(),
                    key: key.trim().to_ascii_lowercase(),
                    value: value.trim().to_owned(),
                    verdict: RefCell::default(),
                }),
                (Some(_), None) => {
                    notes.push(Note::refused(place, "", "a setting must follow a [section]"))
                }
                (None, _) => {
                    notes.push(Note::refused(place, "", "expected `option = value` or `[section]`"))
                }
            }
        }
    }

    fn push(&mut self, line: Line) {
        self.by_section.entry(line.section.clone()).or_default().push(self.lines.len());
        self.lines.push(line);
    }

    pub(super) fn section(&self, name: &str) -> Section<'_> {
        let places = self.by_section.get(&name.to_lowercase()).into_iter().flatten();
        Section(places.map(|&at| &self.lines[at]).collect())
    }
}

impl Line {
    pub(super) fn set(&self, verdict: Verdict, reason: impl Into<String>) {
        self.verdict.replace(Some((verdict, reason.into())));
    }

    /// The first reason stands, as later ones follow from it.
    pub(super) fn refuse(&self, reason: impl Into<String>) {
        if !self.is_refused() {
            self.set(Verdict::Refused, reason);
        }
    }

    fn is_refused(&self) -> bool {
        matches!(*self.verdict.borrow(), Some((Verdict::Refused, _)))
    }

    pub(super) fn is_secret(&self) -> bool {
        self.key == "ldap_default_authtok"
    }

    /// The habit from other formats by which the value may not be what was meant.
    pub(super) fn habit(&self) -> Option<&'static str> {
        let is_quoted = self.value.starts_with(['"', '\'']);
        comment_in(&self.value).or(is_quoted.then_some("quotes are part of the value; remove them"))
    }

    /// That, for the end of an error.
    pub(super) fn hint(&self) -> String {
        self.habit().map(|habit| format!(" ({habit})")).unwrap_or_default()
    }

    pub(super) fn list(&self) -> Vec<String> {
        self.value
            .split(',')
            .map(str::trim)
            .filter(|item| !item.is_empty())
            .map(Into::into)
            .collect()
    }
}

/// Reading an option marks it as honoured, or as refused if its value is bad.
pub(super) struct Section<'a>(Vec<&'a Line>);

impl<'a> Section<'a> {
    /// This section, with `defaults` for what it does not set.
    pub(super) fn or(&self, defaults: &Self) -> Self {
        Self([&defaults.0[..], &self.0].concat())
    }

    /// An option with an empty value counts as unset, as it does in SSSD.
    pub(super) fn line(&self, key: &str) -> Option<&'a Line> {
        let mut lines = self.0.iter().rev().filter(|line| line.key == key);
        let last = lines.next()?;
        for earlier in lines.filter(|line| line.verdict.borrow().is_none()) {
            earlier.set(Verdict::Ignored, format!("{} overrides it", last.place));
        }
        if !last.is_refused() {
            last.set(Verdict::Honoured, "");
        }
        (!last.value.is_empty()).then_some(last)
    }

    /// Leaves the verdict open.
    pub(super) fn peek(&self, key: &str) -> Option<&'a str> {
        self.0.iter().rfind(|line| line.key == key).map(|line| line.value.as_str())
    }

    pub(super) fn text(&self, key: &str) -> Option<String> {
        self.line(key).map(|line| line.value.clone())
    }

    pub(super) fn list(&self, key: &str) -> Option<Vec<String>> {
        self.line(key).map(Line::list)
    }

    pub(super) fn parse<T>(
        &self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Option<T> {
        let line = self.line(key)?;
        parse(&line.value).map_err(|reason| line.refuse(reason + &line.hint())).ok()
    }

    pub(super) fn typed<T: TryFrom<String, Error = String>>(&self, key: &str) -> Option<T> {
        self.parse(key, |value| value.to_owned().try_into())
    }

    pub(super) fn number<T: FromStr>(&self, key: &str) -> Option<T> {
        self.parse(key, |value| {
            value.parse().map_err(|_| format!("`{value}` is not a number that fits here"))
        })
    }

    pub(super) fn choice<T: Clone>(&self, key: &str, choices: &[(&str, T)]) -> Option<T> {
        self.parse(key, |value| {
            match choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(value)) {
                Some((_, choice)) => Ok(choice.clone()),
                None => {
                    let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
                    Err(format!("`{value}` is not supported; use {}", names.join(" or ")))
                }
            }
        })
    }

    pub(super) fn flag(&self, key: &str) -> Option<bool> {
        self.choice(key, &[("true", true), ("false", false)])
    }
}
