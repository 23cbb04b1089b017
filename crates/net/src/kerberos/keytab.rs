//! The principals in a keytab, and which of them to log in as.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Principal {
    name: String,
    pub(super) realm: String,
}

impl fmt::Display for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.name, self.realm)
    }
}

/// Each principal once, in the file's order. `None` if this is not a keytab of version 2, the only
/// one that today's tools write.
pub(super) fn principals(file: &[u8]) -> Option<Vec<Principal>> {
    let mut rest = file.strip_prefix(&[5, 2])?;
    let mut found = Vec::new();
    while let Some((len, after)) = rest.split_first_chunk() {
        // A negative length marks the hole that a removed key left, and zero marks the end.
        let len = i32::from_be_bytes(*len);
        if len == 0 {
            break;
        }
        let record;
        (record, rest) = after.split_at_checked(len.unsigned_abs() as usize)?;
        if len > 0 {
            found.push(principal(record)?);
        }
    }
    let mut seen = std::collections::HashSet::new();
    found.retain(|principal| seen.insert(principal.to_string()));
    Some(found)
}

fn principal(record: &[u8]) -> Option<Principal> {
    let (count, mut rest) = record.split_first_chunk()?;
    let mut part = || {
        let (len, after) = rest.split_first_chunk()?;
        let text;
        (text, rest) = after.split_at_checked(u16::from_be_bytes(*len).into())?;
        let text = String::from_utf8_lossy(text);
        Some(text.replace('\\', r"\\").replace('/', r"\/").replace('@', r"\@"))
    };
    let realm = part()?;
    let parts: Option<Vec<_>> = (0..u16::from_be_bytes(*count)).map(|_| part()).collect();
    Some(Principal { name: parts?.join("/"), realm })
}

/// Those that `wanted` names. Active Directory ignores case, so configs are often loose with it.
pub(super) fn named<'a>(
    all: &'a [Principal],
    wanted: &str,
    realm: Option<&str>,
) -> Vec<&'a Principal> {
    let is_wanted = |it: &&Principal| {
        it.to_string().eq_ignore_ascii_case(wanted)
            || it.name.eq_ignore_ascii_case(wanted) && is_in(it, realm)
    };
    let mut found: Vec<_> = all.iter().filter(is_wanted).collect();
    found.sort_by_key(|it| it.name != wanted && it.to_string() != wanted);
    found
}

/// All, with those first that are most likely to be this machine's, in the order of sssd-ldap(5).
pub(super) fn ranked<'a>(
    all: &'a [Principal],
    hostname: &str,
    realm: Option<&str>,
) -> Vec<&'a Principal> {
    let short = hostname.split('.').next().unwrap_or(hostname);
    // A NetBIOS name has at most 15 characters.
    let own = [hostname.to_owned(), format!("{short:.15}$"), format!("host/{hostname}")];
    let mut found: Vec<_> = all.iter().collect();
    found.sort_by_key(|it| {
        let own = own.iter().position(|name| name.eq_ignore_ascii_case(&it.name));
        let (is_computer, is_host) = (it.name.ends_with('$'), it.name.starts_with("host/"));
        (!is_in(it, realm), own.unwrap_or(usize::MAX), !is_computer, !is_host)
    });
    found
}

fn is_in(principal: &Principal, realm: Option<&str>) -> bool {
    realm.is_none_or(|realm| realm.eq_ignore_ascii_case(&principal.realm))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(principal: &str) -> Vec<u8> {
        let (name, realm) = principal.split_once('@').unwrap();
        let mut body = (name.split('/').count() as u16).to_be_bytes().to_vec();
        for part in [realm].into_iter().chain(name.split('/')) {
            body.extend((part.len() as u16).to_be_bytes().into_iter().chain(part.bytes()));
        }
        body.extend([0; 29]);
        [&(body.len() as i32).to_be_bytes()[..], &body].concat()
    }

    fn keytab(names: &[&str]) -> Vec<Principal> {
        let records = names.iter().flat_map(|name| record(name));
        principals(&[5, 2].into_iter().chain(records).collect::<Vec<_>>()).unwrap()
    }

    fn names(found: Vec<&Principal>) -> Vec<String> {
        found.iter().map(ToString::to_string).collect()
    }

    #[test]
    fn holes_and_further_keys_are_passed_over_and_a_cut_file_is_refused() {
        let (key, hole) = (record("host/a@R"), [255, 255, 255, 254, 0, 0]);
        let file = [&[5, 2][..], &key, &hole, &record("b@R"), &key].concat();
        assert_eq!(names(principals(&file).unwrap().iter().collect()), ["host/a@R", "b@R"]);
        assert_eq!(principals(&file[..file.len() - 1]), None);
    }

    #[test]
    fn the_machines_own_account_comes_first() {
        let best = [
            "A-VERY-LONG-NOD$@R",
            "host/a-very-long-node-name.r@R",
            "OTHER$@R",
            "host/other.r@R",
            "nfs/other.r@R",
            "A-VERY-LONG-NOD$@ELSEWHERE",
        ];
        let all = keytab(&best.into_iter().rev().collect::<Vec<_>>());
        assert_eq!(names(ranked(&all, "a-very-long-node-name.r", Some("R"))), best);
    }

    #[test]
    fn a_name_with_no_realm_gets_the_configured_one() {
        let all = keytab(&["svc@A", "SVC@B", "svc@B"]);
        assert_eq!(names(named(&all, "svc", Some("B"))), ["svc@B", "SVC@B"]);
        assert_eq!(names(named(&all, "svc@A", Some("B"))), ["svc@A"]);
        assert!(named(&all, "svc", Some("C")).is_empty());
    }
}
