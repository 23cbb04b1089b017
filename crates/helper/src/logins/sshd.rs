//! Checks that sshd will read whosit's drop-in, and will ask PAM. Its config is not edited, since
//! Slinky's operator mounts that file.

use core::ffi::CStr;

use whosit_wiring::sshd::{Directive, USER, directives};

use super::files::{self, MAX_LEN};
use crate::{Failed, fail, system};

const CONFIG: &CStr = c"/etc/ssh/sshd_config";
const DROP_INS: &CStr = c"/etc/ssh/sshd_config.d";
const OUR_DROP_IN: &[u8] = b"00-whosit.conf";

pub(super) fn check() -> Result<(), Failed> {
    let mut buffer = [0; MAX_LEN];
    // One that is too long to read here is given the benefit of the doubt.
    if let Ok(passwd) = system::read_file(c"/etc/passwd", &mut buffer)
        && !passwd.split(|&byte| byte == b'\n').any(is_key_commands_user)
    {
        return Err(fail(&[b"sshd runs the key command as `", USER, b"`; add it to /etc/passwd"]));
    }
    let conf = files::read(CONFIG, &mut buffer)?;
    // sshd keeps the first value that it reads.
    if !global(conf).find(|&it| includes_ours(it) || is_command(it)).is_some_and(includes_ours) {
        return Err(fail(&[
            b"sshd would not use whosit's key command; put `Include /etc/ssh/sshd_config.d/*.conf` \
              at the top of /etc/ssh/sshd_config",
        ]));
    }
    let mut uses_pam = check_file(CONFIG, conf)?;
    if system::exists(DROP_INS) {
        files::each_file(DROP_INS, |name, path, conf| {
            if !name.ends_with(b".conf") {
                return Ok(());
            }
            uses_pam |= check_file(path, conf)?;
            // sshd reads them in this order. `<` on slices would need libc's `memcmp`.
            if name.iter().lt(OUR_DROP_IN) && global(conf).any(is_command) {
                let why = b" has an AuthorizedKeysCommand, and sshd reads it before whosit's \
                            00-whosit.conf; remove that line, or rename the file";
                return Err(fail(&[path.to_bytes(), why]));
            }
            Ok(())
        })?;
    }
    match uses_pam {
        true => Ok(()),
        false => Err(fail(&[b"sshd would not ask PAM; add `UsePAM yes` to /etc/ssh/sshd_config"])),
    }
}

/// Whether it switches PAM on. whosit takes the place of SSSD's key command, and of no other.
fn check_file(path: &CStr, conf: &[u8]) -> Result<bool, Failed> {
    let is = |it: Directive<'_>, word: &[u8]| {
        it.words().next().is_some_and(|first| first.eq_ignore_ascii_case(word))
    };
    let is_foreign = |&it: &Directive<'_>| {
        is_command(it) && !(is(it, b"none") || it.is_sss_command() || it.is_whosit_command())
    };
    let path = path.to_bytes();
    if let Some(Directive { value, .. }) = global(conf).find(is_foreign) {
        let cure = b"`, and sshd runs only one; remove it";
        return Err(fail(&[path, b" has the AuthorizedKeysCommand `", value, cure]));
    }
    // Also in a Match block: with any other stack, a key in her home would let a refused user in.
    let is_ours = |it: Directive<'_>| it.words().next() == Some(b"sshd");
    if directives(conf).any(|it| it.is(b"PAMServiceName") && !is_ours(it)) {
        let why = b" has a PAMServiceName, and only /etc/pam.d/sshd asks whosit; remove it";
        return Err(fail(&[path, why]));
    }
    match global(conf).find(|it| it.is(b"UsePAM")) {
        Some(it) if !is(it, b"yes") => Err(fail(&[path, b" switches PAM off; write `UsePAM yes`"])),
        found => Ok(found.is_some()),
    }
}

fn is_key_commands_user(line: &[u8]) -> bool {
    line.strip_prefix(USER).is_some_and(|rest| rest.starts_with(b":"))
}

fn global(conf: &[u8]) -> impl Iterator<Item = Directive<'_>> {
    directives(conf).take_while(|it| !it.is(b"Match"))
}

fn is_command(directive: Directive<'_>) -> bool {
    directive.is(b"AuthorizedKeysCommand")
}

fn includes_ours(directive: Directive<'_>) -> bool {
    let mut patterns = directive.words().map(|it| it.strip_prefix(b"/etc/ssh/").unwrap_or(it));
    directive.is(b"Include")
        && patterns.any(|it| matches!(it, b"sshd_config.d/*.conf" | b"sshd_config.d/*"))
}
