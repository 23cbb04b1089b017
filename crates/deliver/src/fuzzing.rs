//! Properties of the readers and editors of a machine's own files.

use whosit_nsswitch::Line;
use whosit_wiring::{pam, sshd, sss};

use crate::accounts::{Accounts, Key};
use crate::doctor::fuzzing::{elf, programs};
use crate::nscd::fuzzing::{nscd_request, requests};
use crate::nsswitch;

whosit_fuzzing::targets! {
    nsswitch_conf: [
        "# c\npasswd:  files [SUCCESS=merge] systemd sss\r\ngroup: sss [NOTFOUND=return] compat # c\n\
         initgroups: files altfiles\nhosts: dns\nshadow: sss",
        "passwd: sss files\npasswd: files\ngroup: sss\ngroup: files sss ldap\nnetgroup: sss nis \r",
    ],
    pam_stack: [
        "#%PAM-1.0\nauth [success=1 default=ignore] pam_x.so\n-auth required \\\n pam_env.so\n\
         auth include password-auth\nauth sufficient pam_sss.so # c\n\
         account [default=bad user_unknown=ignore] pam_sss.so\nsession optional /lib/pam_motd.so",
        "@include common-auth\nauth required pam_duo.so\n@include common-account\n",
    ],
    sshd_config: [
        "Include /etc/ssh/*.conf 'a b'\nAuthorizedKeysCommand = \"/bin/sss_ssh_authorizedkeys\" %u\n\
         Match User a # c\n\tUsePAM yes",
    ],
    local_accounts: ["root:x:0:0:root:/root:/bin/sh\n+::::::\n adm:$6$a:4:root, bin\n#a:x:1:1\n"],
    nscd_request: requests(),
    elf: programs(),
}

fn nsswitch_conf(conf: &[u8]) -> bool {
    let added = nsswitch::add(conf);
    assert_same(&nsswitch::add(&added), &added);
    for database in ["passwd", "group", "netgroup"] {
        assert!(nsswitch::words(&added, database).unwrap().contains(&&b"whosit"[..]));
    }
    let without_sss = edited(|emit| sss::out_of_nsswitch(&added, emit));
    assert!(!nsswitch::words(&without_sss, "passwd").unwrap().contains(&&b"sss"[..]));
    let back = edited(|emit| sss::back_in_nsswitch(&without_sss, emit));
    let removed = nsswitch::remove(&back);
    if is_untouched(conf) {
        assert_same(&back, &added);
        // A line with no service keeps the `files` that it meant.
        let has_service = |text: &[u8]| {
            Line::parse(text).is_none_or(|line| line.words().any(|at| text[at.start] != b'['))
        };
        if conf.split(|&byte| byte == b'\n').all(has_service) {
            assert_same(&removed, conf);
        }
    }
    true
}

fn pam_stack(stack: &[u8]) -> bool {
    _ = (pam::includes(stack).count(), pam::passed_over(stack), pam::check_passed_over(stack));
    _ = pam::check_substack(stack, stack);
    let (mut without_sss, mut wired) = (Vec::new(), Vec::new());
    let result = sss::out_of_pam(stack, |it| without_sss.extend(it))
        .and_then(|()| pam::add(&without_sss, pam::MODULE, |it| wired.extend(it)));
    if result.is_err() {
        assert!(wired.is_empty(), "a refusal writes nothing");
        return false;
    }
    assert!(pam::checks_accounts(&wired), "{}", wired.escape_ascii());
    assert_same(&edited(|emit| pam::add(&wired, pam::MODULE, emit).unwrap()), &wired);
    let restored = edited(|emit| pam::restore(&wired, emit));
    if is_untouched(stack) {
        // A last line gets an end if whosit's lines follow it.
        assert_same(
            restored.strip_suffix(b"\n").filter(|it| *it == stack).unwrap_or(&restored),
            stack,
        );
    }
    true
}

fn sshd_config(conf: &[u8]) -> bool {
    for directive in sshd::directives(conf) {
        assert!(directive.words().map(<[u8]>::len).sum::<usize>() <= directive.value.len());
        _ = directive.is_sss_command();
    }
    let wired = [&edited(|emit| sshd::key_command(b"/helper", sshd::USER, emit)), conf].concat();
    assert!(sshd::directives(&wired).next().unwrap().is_whosit_command());
    let restored = edited(|emit| sshd::restore(&wired, emit));
    if is_untouched(conf) {
        assert_same(&restored, conf);
    }
    true
}

fn local_accounts(text: &[u8]) -> bool {
    let accounts = Accounts::parse(text, text);
    for user in accounts.users() {
        assert_eq!(accounts.user(Key::Id(user.uid)).unwrap().uid, user.uid);
        assert!(user.password.len() <= 1, "no hash is served");
        // The guard against a clash must see every account that the socket serves.
        let lines = text.split(|&byte| byte == b'\n');
        let mut guarded = lines.filter_map(whosit_login::local::Account::parse);
        assert!(guarded.any(|it| it.name == user.name), "{user:?}");
    }
    for group in accounts.groups() {
        assert!(group.members.iter().all(|name| accounts.gids(name).any(|gid| gid == group.gid)));
    }
    !accounts.users().is_empty()
}

/// Whosit's own marks are undone even where it did not make them.
fn is_untouched(file: &[u8]) -> bool {
    ["whosit", "[success=CONTINUE]"]
        .iter()
        .all(|it| memchr::memmem::find(file, it.as_bytes()).is_none())
}

fn edited(edit: impl FnOnce(&mut dyn FnMut(&[u8]))) -> Vec<u8> {
    let mut file = Vec::new();
    edit(&mut |piece| file.extend(piece));
    file
}

#[track_caller]
fn assert_same(found: &[u8], wanted: &[u8]) {
    assert!(
        found == wanted,
        "\n found: {}\nwanted: {}",
        found.escape_ascii(),
        wanted.escape_ascii()
    );
}

#[test]
fn a_bracket_that_is_never_closed_takes_in_neither_the_next_line_nor_whosit() {
    nsswitch_conf(b"passwd: files sss [NOTFOUND=return\nhosts: dns\n");
    nsswitch_conf(b"passwd: files [SUCCESS=merge] [NOTFOUND=return sss\n");
}
