//! A machine's own rules for logins, in `/etc/security/whosit.conf`.

use core::ffi::CStr;

use whosit_home::{Settings, is_plain_path, parse_mode};

use crate::text::number;

pub const POLICY_FILE: &CStr = c"/etc/security/whosit.conf";

const MAX_HOME_ROOTS: usize = 8;

#[derive(Clone, Copy, Debug)]
pub struct Policy<'a> {
    /// In seconds since the directory was last read.
    pub max_age: Option<u64>,
    /// Whether a session makes a missing home.
    pub homes: bool,
    home_skeleton: &'a [u8],
    home_mode: u32,
    /// The keys that repeat are read from it when they are needed.
    file: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PolicyError {
    pub line: usize,
    pub problem: &'static str,
}

impl<'a> Policy<'a> {
    /// That of a machine with no file.
    pub(crate) const NONE: Self = Self {
        max_age: None,
        homes: true,
        home_skeleton: Settings::DEFAULT.skeleton,
        home_mode: Settings::DEFAULT.mode,
        file: b"",
    };

    /// A line that is not understood is an error, since it may have been meant to keep people out.
    pub fn parse(file: &'a [u8]) -> Result<Self, PolicyError> {
        let file = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file);
        let mut policy = Self { file, ..Self::NONE };
        for (line, text) in lines(file) {
            if text.contains(&0) {
                return Err(PolicyError { line, problem: "save the file as UTF-8" });
            }
            let setting = setting(text).ok_or("write KEY = VALUE, with a value");
            let set = setting.and_then(|(key, value)| policy.set(key, value, line));
            set.map_err(|problem| PolicyError { line, problem })?;
        }
        Ok(policy)
    }

    /// With none, groups set no limit.
    pub fn allowed_groups(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.values(b"allow_group", usize::MAX)
    }

    pub fn with_home_settings<T>(&self, work: impl FnOnce(&Settings<'_>) -> T) -> T {
        let mut roots: [&[u8]; MAX_HOME_ROOTS] = [b""; MAX_HOME_ROOTS];
        let places = roots.iter_mut().zip(self.values(b"home_root", usize::MAX));
        let mut count = 0;
        for (place, root) in places {
            (*place, count) = (root, count + 1);
        }
        let roots = roots.get(..count).filter(|_| count > 0).unwrap_or(Settings::DEFAULT.roots);
        work(&Settings { roots, skeleton: self.home_skeleton, mode: self.home_mode })
    }

    fn set(&mut self, key: &'a [u8], value: &'a [u8], line: usize) -> Result<(), &'static str> {
        let path = || is_plain_path(value).then_some(value).ok_or("give a plain absolute path");
        match key {
            // Each would be taken for one group, which nobody is in.
            b"allow_group" if value.contains(&b',') => {
                return Err("give each group an allow_group line of its own");
            }
            b"allow_group" if matches!(value, [b'"', .., b'"'] | [b'\'', .., b'\'']) => {
                return Err("write the group's name without quotes");
            }
            _ if matches!(value, [0xc2, 0xa0, ..] | [.., 0xc2, 0xa0]) => {
                return Err("the line has U+00A0, which only looks like a space");
            }
            _ if value.windows(3).any(|it| matches!(it, [b' ' | b'\t', b'#', b' '])) => {
                return Err("give the comment a line of its own");
            }
            b"allow_group" => return Ok(()),
            b"home_root" if self.values(key, line).nth(MAX_HOME_ROOTS - 1).is_some() => {
                return Err("home_root may be given at most 8 times");
            }
            b"home_root" => return path().map(drop),
            b"max_age" => {
                let seconds = number(value).filter(|&seconds| seconds > 0);
                self.max_age = Some(seconds.ok_or("max_age is a number of seconds, 1 or more")?);
            }
            b"homes" if matches!(value, b"yes" | b"no") => self.homes = value == b"yes",
            b"homes" => return Err("homes is yes or no"),
            b"home_skeleton" => self.home_skeleton = path()?,
            b"home_mode" => {
                self.home_mode = parse_mode(value).ok_or("home_mode is a mode such as 0700")?;
            }
            _ => {
                return Err("unknown key; the keys are allow_group, max_age, homes, home_root, \
                            home_skeleton and home_mode");
            }
        }
        self.values(key, line).next().map_or(Ok(()), |_| Err("this key may be given only once"))
    }

    fn values(
        &self,
        key: &'a [u8],
        before_line: usize,
    ) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        lines(self.file)
            .take_while(move |&(line, _)| line < before_line)
            .filter_map(move |(_, text)| setting(text).filter(|it| it.0 == key).map(|it| it.1))
    }
}

/// With their numbers, and without comments and empty lines.
fn lines(file: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    // A lone CR ends a line too, or a comment could swallow the rules after it.
    (1..).zip(file.split(|&byte| byte == b'\n')).flat_map(|(line, text)| {
        let pieces = text.split(|&byte| byte == b'\r').map(<[u8]>::trim_ascii);
        pieces.filter(|text| !matches!(text, [] | [b'#', ..])).map(move |text| (line, text))
    })
}

fn setting(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut parts = line.splitn(2, |&byte| byte == b'=').map(<[u8]>::trim_ascii);
    parts.next().zip(parts.next().filter(|value| !value.is_empty()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_saved_on_windows_is_read_whole() {
        let file = "\u{feff}# staff\r\nallow_group = domain users\r\n\r\n\tallow_group=c#\r\n\
                    max_age = 60\r\nhomes = no\r\nhome_root = /a\r\nhome_root = /b\r\nhome_mode = 750";
        let policy = Policy::parse(file.as_bytes()).unwrap();
        assert_eq!(policy.allowed_groups().collect::<Vec<_>>(), [&b"domain users"[..], b"c#"]);
        assert_eq!((policy.max_age, policy.homes), (Some(60), false));
        policy.with_home_settings(|it| {
            assert_eq!((it.roots, it.mode), (&[&b"/a"[..], b"/b"][..], 0o750))
        });
    }

    #[test]
    fn a_comment_does_not_swallow_what_follows_a_lone_carriage_return() {
        assert_eq!(
            Policy::parse(b"# staff\rallow_group = hpc\r").unwrap().allowed_groups().count(),
            1
        );
    }

    #[test]
    fn what_is_not_understood_is_an_error_with_its_line() {
        for (file, line) in [
            ("allow_groups = hpc", 1),
            ("# none\nallow_group =", 2),
            ("allow_group hpc", 1),
            ("allow_group = hpc, staff", 1),
            ("allow_group = \"domain users\"", 1),
            ("allow_group = hpc # the cluster's", 1),
            ("homes = no\nhome_root = /home  # shared", 2),
            ("allow_group =\u{a0}hpc", 1),
            ("max_age = 1h", 1),
            ("max_age = 0", 1),
            ("max_age = 99999999999999999999", 1),
            ("max_age = 60\n\nmax_age = 6000", 3),
            ("homes = true", 1),
            ("home_root = home", 1),
            ("home_mode = 0777", 1),
            (&"home_root = /a\n".repeat(9), 9),
        ] {
            assert_eq!(
                Policy::parse(file.as_bytes()).err().map(|it| it.line),
                Some(line),
                "{file}"
            );
        }
    }
}
