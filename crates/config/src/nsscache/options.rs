//! The settings of one map, by type. Reading one marks it as honoured, or as refused.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::str::FromStr;

use whosit_net::Secret;

use super::ini::{Ini, Line};
use crate::ini::comment_in;

/// These may well span lines. In any other value, a second line is a setting indented by mistake.
const LONG_KEYS: [&str; 3] = ["ldap_filter", "ldap_uri", "maps"];

#[derive(Clone, Copy)]
pub(super) struct Options<'a> {
    pub(super) ini: &'a Ini,
    pub(super) section: &'a str,
}

impl<'a> Options<'a> {
    /// Leaves the verdict open.
    pub(super) fn line(&self, key: &str) -> Option<&'a Line> {
        self.ini.line(self.section, key)
    }

    /// An empty value counts as unset. A number stays as it is written, so `007` is not `7`.
    pub(super) fn text(&self, key: &str) -> Option<String> {
        let line = self.line(key)?;
        line.honour("");
        let value = self.ini.value(self.section, line).map_err(|it| line.refuse(it)).ok()?;
        if value.contains('\n') && !LONG_KEYS.contains(&key) {
            line.refuse(
                "the next line is indented, which makes it part of this value; move it left",
            );
            return None;
        }
        line.honour(comment_in(&value).filter(|_| !line.is_secret()).unwrap_or_default());
        Some(value).filter(|value| !value.is_empty())
    }

    /// A setting that the map cannot do without. The error is for the line that asks for it.
    pub(super) fn needed(&self, key: &str) -> Result<String, String> {
        self.text(key).ok_or_else(|| match self.line(key) {
            Some(line) if line.is_refused() => String::new(),
            _ => format!("there is no `{key}` for [{}]; add it", self.section),
        })
    }

    pub(super) fn path(&self, key: &str) -> Option<PathBuf> {
        self.text(key).map(Into::into)
    }

    /// From the file, or else from the environment.
    pub(super) fn secret(&self, key: &str, variable: &str) -> Option<Secret> {
        let given = || std::env::var(variable).ok().filter(|value| !value.is_empty());
        self.text(key).or_else(given).map(Secret::new)
    }

    pub(super) fn parse<T>(
        &self,
        key: &str,
        parse: impl FnOnce(String) -> Result<T, String>,
    ) -> Option<T> {
        let (value, line) = (self.text(key)?, self.line(key)?);
        let hint = comment_in(&value).map(|hint| format!(" ({hint})")).unwrap_or_default();
        parse(value).map_err(|reason| line.refuse(reason + &hint)).ok()
    }

    pub(super) fn typed<T: TryFrom<String, Error = String>>(&self, key: &str) -> Option<T> {
        self.parse(key, T::try_from)
    }

    pub(super) fn number<T: FromStr>(&self, key: &str) -> Option<T> {
        self.parse(key, |text| {
            text.parse().or(Err(format!("`{text}` is no number that fits here")))
        })
    }

    /// Zero and less mean that there is no limit of the site's.
    pub(super) fn seconds(&self, key: &str) -> Option<NonZeroU32> {
        self.number::<f64>(key).and_then(|seconds| NonZeroU32::new(seconds.ceil() as u32))
    }

    /// `None` if it is unset. Of `words`, which are parted by spaces, the one that it is.
    pub(super) fn word(&self, key: &str, words: &'static str) -> Option<&'static str> {
        self.parse(key, |text| {
            let found = words.split(' ').find(|word| word.eq_ignore_ascii_case(&text));
            found.ok_or_else(|| format!("`{text}` is not one of {}", words.replace(' ', ", ")))
        })
    }

    /// As in nsscache, all but nothing and zero turn a switch on, even `false`.
    pub(super) fn is_on(&self, key: &str) -> bool {
        let Some(text) = self.text(key).filter(|text| text.parse() != Ok(0.0)) else {
            return false;
        };
        let word = text.split_whitespace().next().unwrap_or_default().to_ascii_lowercase();
        if ["false", "no", "off", "0"].contains(&&*word) {
            self.remark(key, &format!("`{text}` turns it ON, as in nsscache; 0 turns it off"));
        }
        true
    }

    pub(super) fn remark(&self, key: &str, remark: &str) {
        self.line(key).inspect(|line| line.honour(remark));
    }

    pub(super) fn ignore(&self, keys: &[&str], reason: &str) {
        keys.iter().filter_map(|key| self.line(key)).for_each(|line| line.ignore(reason));
    }
}
