//! Adds `whosit` to nsswitch.conf and takes it out again, leaving every other byte as it is.

pub(crate) use whosit_host::nsswitch::{others, words};
use whosit_nsswitch::{GO_ON, Line, SERVICE, WHOLE_LINES};

pub(crate) fn add(conf: &[u8]) -> Vec<u8> {
    let mut edited = Vec::new();
    whosit_nsswitch::add(conf, |piece| edited.extend(piece));
    edited
}

pub(crate) fn remove(conf: &[u8]) -> Vec<u8> {
    let edit = |line: &[u8]| {
        let mut line = line.to_vec();
        while let Some((colon, words)) =
            Line::parse(&line).map(|it| (it.colon, Vec::from_iter(it.words())))
            && let Some(at) = words.iter().position(|word| &line[word.clone()] == SERVICE)
        {
            // A word goes with the blanks before it. From the right, the others keep their places.
            let with_blanks =
                |at: usize| words[..at].last().map_or(colon + 1, |it| it.end)..words[at].end;
            let instead: &[u8] = if words.len() == 1 { b" files" } else { b"" };
            line.splice(with_blanks(at), instead.iter().copied());
            for at in (0..at).rev() {
                // One that stands between two names with no blank keeps them apart.
                let joins = line.get(words[at].end).is_some_and(u8::is_ascii_alphanumeric);
                if &line[words[at].clone()] == GO_ON && !joins {
                    line.drain(with_blanks(at));
                }
            }
        }
        line
    };
    let mut conf = conf.to_vec();
    for (_, added) in WHOLE_LINES {
        if let Some(at) = conf.windows(added.len()).position(|text| text == added) {
            conf.drain(at..at + added.len());
        }
    }
    conf.split_inclusive(|&byte| byte == b'\n').flat_map(edit).collect()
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
                let maps = format!("shadow: {services}\nnetgroup: {services}\ngshadow: files");
                format!("#passwd: x\npasswd:{services}\n{maps}\nhosts: files\ngroup: {services}")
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
        assert_eq!(
            lines,
            ["passwd: files whosit", "group: files whosit", "netgroup: files whosit", "hosts: dns"]
        );
        assert_eq!(remove(added.as_bytes()), b"hosts: dns");
    }

    #[test]
    fn a_local_group_does_not_end_the_search_for_groups() {
        for rest in ["", " sss", " [SUCCESS=continue] sss"] {
            let before = format!("initgroups: files{rest}\n");
            let added = text(add(before.as_bytes()));
            assert!(
                added.ends_with(&format!("initgroups: files [success=CONTINUE] whosit{rest}\n"))
            );
            assert_eq!(text(remove(added.as_bytes())), before);
        }
    }

    #[test]
    fn each_service_before_whosit_goes_on_unless_it_has_an_action() {
        for (before, after) in [
            ("files\taltfiles sss", "files GO\taltfiles GO whosit sss"),
            ("sss files [NOTFOUND=return] db", "sss GO files GO whosit [NOTFOUND=return] db"),
            ("files [success=continue] altfiles", "files [success=continue] altfiles GO whosit"),
        ] {
            let conf = |it: &str| format!("passwd: a\ngroup: a\nnetgroup: a\ninitgroups: {it}");
            let added = text(add(conf(before).as_bytes()));
            assert!(added.ends_with(&after.replace("GO", "[success=CONTINUE]")), "{added}");
            assert_eq!(text(remove(added.as_bytes())), conf(before));
        }
    }

    #[test]
    fn no_line_is_left_without_a_service() {
        assert_eq!(
            text(remove(b"passwd: whosit\ngroup: whosit files\n")),
            "passwd: files\ngroup: files\n"
        );
    }
}
