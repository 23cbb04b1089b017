//! Adds `whosit` to nsswitch.conf and takes it out again, leaving every other byte as it is.

use std::ops::Range;

const SERVICE: &[u8] = b"whosit";
const DATABASES: [&[u8]; 2] = [b"passwd", b"group"];

/// Sources of the machine's own accounts, which must be asked first.
pub(crate) const LOCAL: [&[u8]; 4] = [b"files", b"compat", b"altfiles", b"usrfiles"];

/// For a database that has no line. The comment tells it from a line of the administrator's.
fn whole_line(database: &[u8]) -> Vec<u8> {
    [b"# `whosit uninstall` removes the next line.\n", database, b": files whosit\n"].concat()
}

pub(crate) fn add(conf: &[u8]) -> Vec<u8> {
    let mut missing = DATABASES.to_vec();
    let mut edited = Vec::new();
    for line in conf.split_inclusive(|&byte| byte == b'\n') {
        let mut line = line.to_vec();
        if let Some(Line { database, colon, words }) = parse(&line) {
            missing.retain(|wanted| *wanted != &line[database.clone()]);
            if !words.iter().any(|word| &line[word.clone()] == SERVICE) {
                let at = place(&line, &words).unwrap_or(colon + 1);
                // With no service at all glibc uses its default, which must not be lost.
                let added: &[u8] = if words.is_empty() { b" files whosit" } else { b" whosit" };
                line.splice(at..at, added.iter().copied());
            }
        }
        edited.extend(line);
    }
    // At the top, because the last line may have no end.
    missing.into_iter().flat_map(whole_line).chain(edited).collect()
}

pub(crate) fn remove(conf: &[u8]) -> Vec<u8> {
    let edit = |line: &[u8]| {
        let mut line = line.to_vec();
        while let Some(Line { colon, words, .. }) = parse(&line)
            && let Some(at) = words.iter().position(|word| &line[word.clone()] == SERVICE)
        {
            let start = at.checked_sub(1).map_or(colon + 1, |before| words[before].end);
            let instead: &[u8] = if words.len() == 1 { b" files" } else { b"" };
            line.splice(start..words[at].end, instead.iter().copied());
        }
        line
    };
    let mut conf = conf.to_vec();
    for added in DATABASES.map(whole_line) {
        if let Some(at) = conf.windows(added.len()).position(|text| text == added) {
            conf.drain(at..at + added.len());
        }
    }
    conf.split_inclusive(|&byte| byte == b'\n').flat_map(edit).collect()
}

/// The services and actions of `database`, but for whosit and the action that follows it.
pub(crate) fn others(conf: &[u8], database: &str) -> Option<Vec<String>> {
    // Of two lines for one database, glibc 2.33 and later take the last.
    let (line, Line { words, .. }) = (conf.rsplit(|&byte| byte == b'\n'))
        .filter_map(|line| Some((line, parse(line)?)))
        .find(|(line, parsed)| &line[parsed.database.clone()] == database.as_bytes())?;
    let words: Vec<_> = words.into_iter().map(|word| &line[word]).collect();
    let services = words.chunk_by(|_, next| next.starts_with(b"["));
    let kept = services.filter(|service| service[0] != SERVICE).flatten();
    Some(kept.map(|word| String::from_utf8_lossy(word).into_owned()).collect())
}

/// Straight after the last local service, so that a `[NOTFOUND=return]` there applies to both. A
/// `[SUCCESS=merge]` binds its two neighbours, so it is passed over.
fn place(line: &[u8], words: &[Range<usize>]) -> Option<usize> {
    let word = |at: usize| words.get(at).map_or(&[][..], |word| &line[word.clone()]);
    let is_service = |&at: &usize| !word(at).starts_with(b"[");
    let local = (0..words.len()).rfind(|&at| LOCAL.contains(&word(at)));
    let mut at = local.or((0..words.len()).rfind(is_service))?;
    while word(at + 1).to_ascii_lowercase().windows(5).any(|text| text == b"merge")
        && at + 2 < words.len()
    {
        at += 2;
    }
    Some(words[at].end)
}

struct Line {
    database: Range<usize>,
    colon: usize,
    /// Services, and actions with their brackets.
    words: Vec<Range<usize>>,
}

/// `None` for a line about anything that whosit does not serve.
fn parse(line: &[u8]) -> Option<Line> {
    let end = line.iter().position(|&byte| byte == b'#').unwrap_or(line.len());
    let colon = line[..end].iter().position(|&byte| byte == b':')?;
    let name = line[..colon].trim_ascii();
    if !matches!(name, b"passwd" | b"group" | b"initgroups") {
        return None;
    }
    let start = colon - line[..colon].trim_ascii_start().len();
    let (mut words, mut at) = (Vec::new(), colon + 1);
    while let Some(start) = (at..end).find(|&at| !line[at].is_ascii_whitespace()) {
        at = match line[start] {
            b'[' => (start..end).find(|&at| line[at] == b']').map(|close| close + 1),
            _ => (start..end).find(|&at| line[at].is_ascii_whitespace() || line[at] == b'['),
        }
        .unwrap_or(end);
        words.push(start..at);
    }
    Some(Line { database: start..start + name.len(), colon, words })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(bytes: Vec<u8>) -> String {
        String::from_utf8(bytes).unwrap()
    }

    #[test]
    fn it_goes_after_the_local_accounts_and_comes_out_without_a_trace() {
        for (before, after) in [
            ("files systemd sss", "files whosit systemd sss"),
            ("  compat\r", "  compat whosit\r"),
            ("sss files systemd", "sss files whosit systemd"),
            ("files altfiles sss # files", "files altfiles whosit sss # files"),
            ("files [SUCCESS=merge] systemd sss", "files [SUCCESS=merge] systemd whosit sss"),
            ("files[ NOTFOUND=return ] ldap", "files whosit[ NOTFOUND=return ] ldap"),
            ("sss", "sss whosit"),
        ] {
            let conf = |services| {
                format!("#passwd: x\npasswd:{services}\nhosts: files\ngroup: {services}")
            };
            let added = text(add(conf(before).as_bytes()));
            assert_eq!(added, conf(after));
            assert_eq!(text(add(added.as_bytes())), added);
            assert_eq!(text(remove(added.as_bytes())), conf(before));
        }
    }

    #[test]
    fn missing_lines_are_added_and_initgroups_is_not() {
        let added = text(add(b"hosts: dns"));
        let lines: Vec<_> = added.lines().filter(|line| !line.starts_with('#')).collect();
        assert_eq!(lines, ["passwd: files whosit", "group: files whosit", "hosts: dns"]);
        assert_eq!(remove(added.as_bytes()), b"hosts: dns");
        assert!(text(add(b"initgroups: files\n")).ends_with("initgroups: files whosit\n"));
    }

    #[test]
    fn the_others_keep_their_own_actions() {
        let conf = b"passwd: files whosit [NOTFOUND=return] sss [UNAVAIL=return] nis # ldap\n";
        assert_eq!(others(conf, "passwd").unwrap().join(" "), "files sss [UNAVAIL=return] nis");
        assert_eq!(others(conf, "group"), None);
    }

    #[test]
    fn no_line_is_left_without_a_service() {
        assert_eq!(
            text(remove(b"passwd: whosit\ngroup: whosit files\n")),
            "passwd: files\ngroup: files\n"
        );
    }
}
