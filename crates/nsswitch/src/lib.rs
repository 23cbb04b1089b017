//! Reads nsswitch.conf, and adds `whosit` to it. The static helper and the module share this with
//! `whosit install`, so it allocates nothing and has no path that panics.
#![no_std]
#![forbid(unsafe_code)]
#![deny(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

use core::ops::Range;

pub const SERVICE: &[u8] = b"whosit";

/// Sources of the machine's own accounts, which must be asked first.
pub const LOCAL: [&[u8]; 4] = [b"files", b"compat", b"altfiles", b"usrfiles"];

/// Follows each service before `whosit` on an `initgroups` line, where glibc would otherwise stop
/// at the first that grants a group. Its odd case tells it from an action of the administrator's.
pub const GO_ON: &[u8] = b"[success=CONTINUE]";

/// For each database that has no line. The comment tells it from a line of the administrator's.
/// Shadow needs none: glibc then goes by passwd's.
pub const WHOLE_LINES: [(&[u8], &[u8]); 3] = [
    (b"passwd", b"# `whosit uninstall` removes the next line.\npasswd: files whosit\n"),
    (b"group", b"# `whosit uninstall` removes the next line.\ngroup: files whosit\n"),
    (b"netgroup", b"# `whosit uninstall` removes the next line.\nnetgroup: files whosit\n"),
];

/// Gives `emit` the new file, piece by piece. Every byte of `conf` stays as it is.
pub fn add(conf: &[u8], mut emit: impl FnMut(&[u8])) {
    let lines = || conf.split_inclusive(|&byte| byte == b'\n');
    // At the top, because the last line may have no end.
    for (database, whole_line) in WHOLE_LINES {
        if !lines().filter_map(Line::parse).any(|line| line.database == database) {
            emit(whole_line);
        }
    }
    for text in lines() {
        let Some((line, (at, default))) = Line::parse(text).and_then(|it| Some((it, it.place()?)))
        else {
            emit(text);
            continue;
        };
        let piece = |from, to| text.get(from..to).unwrap_or_default();
        let (is_initgroups, mut done) = (line.database == b"initgroups", 0);
        for end in line.bare_services().filter(|&end| is_initgroups && end < at) {
            [piece(done, end), b" ", GO_ON].into_iter().for_each(&mut emit);
            done = end;
        }
        [piece(done, at), default].into_iter().for_each(&mut emit);
        if is_initgroups {
            [b" ", GO_ON].into_iter().for_each(&mut emit);
        }
        [b" ", SERVICE, piece(at, text.len())].into_iter().for_each(&mut emit);
    }
}

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub database: &'a [u8],
    pub colon: usize,
    /// Without its comment.
    text: &'a [u8],
}

impl<'a> Line<'a> {
    /// `None` for a line about anything that whosit does not serve.
    pub fn parse(line: &'a [u8]) -> Option<Self> {
        let text = line.split(|&byte| byte == b'#').next()?;
        let colon = text.iter().position(|&byte| byte == b':')?;
        let database = text.get(..colon)?.trim_ascii();
        let line = Self { database, colon, text };
        matches!(database, b"passwd" | b"group" | b"initgroups" | b"shadow" | b"netgroup")
            .then_some(line)
    }

    pub fn has_whosit(self) -> bool {
        self.words().any(|at| self.text.get(at) == Some(SERVICE))
    }

    /// Where the services are, and the actions with their brackets.
    pub fn words(self) -> impl Iterator<Item = Range<usize>> + Clone {
        let find = move |from: usize, wanted: fn(u8) -> bool| {
            Some(from + self.text.get(from..)?.iter().position(|&byte| wanted(byte))?)
        };
        let mut end = self.colon + 1;
        core::iter::from_fn(move || {
            let start = find(end, |byte| !byte.is_ascii_whitespace())?;
            end = match self.text.get(start)? {
                b'[' => find(start, |byte| byte == b']').map(|close| close + 1),
                _ => find(start, |byte| byte.is_ascii_whitespace() || byte == b'['),
            }
            // A bracket that is never closed must not take in the end of the line.
            .unwrap_or(self.text.trim_ascii_end().len());
            Some(start..end)
        })
    }

    /// The end of each service that another follows at once. glibc takes no second action.
    fn bare_services(self) -> impl Iterator<Item = usize> {
        let is_service = move |at: &Range<usize>| self.text.get(at.start) != Some(&b'[');
        let pairs = self.words().zip(self.words().skip(1));
        pairs.filter(move |(at, next)| is_service(at) && is_service(next)).map(|(at, _)| at.end)
    }

    /// Where `whosit` goes, and any service that must be written before it.
    ///
    /// Straight after the last local service, so that a `[NOTFOUND=return]` there applies to both.
    /// A `[SUCCESS=merge]` binds its two neighbours, so it is passed over.
    fn place(self) -> Option<(usize, &'static [u8])> {
        let words = self.words().map(|at| (at.end, self.text.get(at).unwrap_or_default()));
        if self.has_whosit() {
            return None;
        }
        let local = words.clone().filter(|(_, word)| LOCAL.contains(word)).last();
        let last = words.clone().filter(|(_, word)| !word.starts_with(b"[")).last();
        let Some((mut end, _)) = local.or(last) else {
            // With no service at all glibc uses its default, which must not be lost.
            return Some((self.colon + 1, b" files"));
        };
        let mut rest = words.skip_while(move |&(at, _)| at <= end);
        while let (Some((_, action)), Some((next, service))) = (rest.next(), rest.next())
            && !service.starts_with(b"[")
            && action.windows(5).any(|text| text.eq_ignore_ascii_case(b"merge"))
        {
            end = next;
        }
        Some((end, b""))
    }
}
