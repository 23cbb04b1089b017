//! Judges the lines of nsswitch.conf.

use whosit_nsswitch::{LOCAL, SERVICE};

use super::{Finding, Level};
use crate::{nsswitch, text};

/// `install` is the cure for a line that lacks whosit.
pub(super) fn judge(conf: &[u8], install: &str) -> Vec<Finding> {
    let (mut findings, mut absent) = (Vec::new(), Vec::new());
    for database in ["passwd", "group", "initgroups"] {
        match nsswitch::words(conf, database) {
            // glibc then goes by the line for groups.
            None if database == "initgroups" => {}
            Some(words) if words.contains(&SERVICE) => findings.extend(of_line(database, &words)),
            _ => absent.push(database),
        }
    }
    if !absent.is_empty() {
        let text = format!("nsswitch.conf does not name whosit for {}", absent.join(" or "));
        findings.push(Level::Problem.of("nsswitch_absent", text, install));
    }
    if findings.is_empty() {
        findings
            .push(Finding::ok("nsswitch", "nsswitch.conf asks the local accounts, then whosit"));
    }
    findings
}

fn of_line(database: &str, words: &[&[u8]]) -> Option<Finding> {
    let at = words.iter().position(|&word| word == SERVICE)?;
    let (before, after) = words.split_at(at);
    let line = format!("in `{database}: {}`,", text(&words.join(&b' ')));
    let is_local = |word: &&[u8]| LOCAL.contains(word);
    if let Some(action) = before.iter().find(|word| returns_at(word, "notfound") == Some(true)) {
        let text = format!("{line} {} ends the search before whosit is asked", text(action));
        return Some(Level::Problem.of("nsswitch_blocked", text, "move whosit before that action"));
    }
    if after.iter().any(is_local) || !before.iter().any(is_local) {
        let text = format!("{line} the directory can stand in for the machine's own accounts");
        let cure = "put `files`, and `altfiles` where it is used, before whosit";
        return Some(Level::Problem.of("nsswitch_order", text, cure));
    }
    // Unlike the line for groups, this one ends at the first service that grants any.
    let mut services = before.chunk_by(|_, next| next.starts_with(b"["));
    let goes_on = |words: &[&[u8]]| words.iter().any(|it| returns_at(it, "success") == Some(false));
    if database == "initgroups" && !services.all(goes_on) {
        let text = format!("{line} a user who is in a local group gets none of the directory's");
        let cure = "remove that line, or put `[SUCCESS=continue]` after each service before whosit";
        return Some(Level::Note.of("nsswitch_initgroups", text, cure));
    }
    let is_other =
        |word: &&&[u8]| !is_local(word) && !word.starts_with(b"[") && **word != b"systemd";
    let other = text(before.iter().find(is_other)?);
    let text = format!("{line} {other} answers first, and whosit only for those that it lacks");
    let cure = format!("once `whosit compare` agrees, move whosit before {other}");
    Some(Level::Note.of("nsswitch_other_first", text, cure))
}

/// Whether an action such as `[NOTFOUND=return]` or `[!UNAVAIL=return]` makes `status` final, if it
/// says anything about it.
fn returns_at(word: &[u8], status: &str) -> Option<bool> {
    let items = text(word.strip_prefix(b"[")?).to_ascii_lowercase().replace(['=', ']'], " ");
    let items: Vec<_> = items.split_ascii_whitespace().collect();
    let applies = |named: &str| named.strip_prefix('!').map_or(named == status, |it| it != status);
    items.chunks_exact(2).rfind(|item| applies(item[0])).map(|item| item[1] == "return")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_order_gets_its_verdict() {
        for (services, kind) in [
            ("files altfiles whosit [NOTFOUND=return] sss", "nsswitch"),
            ("files [SUCCESS=merge] systemd whosit", "nsswitch"),
            ("files [!NOTFOUND=return] whosit", "nsswitch"),
            ("files [ notfound = Return ] whosit", "nsswitch_blocked"),
            ("files sss [!UNAVAIL=return] whosit", "nsswitch_blocked"),
            ("files whosit altfiles", "nsswitch_order"),
            ("whosit", "nsswitch_order"),
            ("files sss whosit", "nsswitch_other_first"),
            ("files # whosit", "nsswitch_absent"),
            ("files whosit\ninitgroups: files", "nsswitch_absent"),
            ("files whosit\ninitgroups: files whosit", "nsswitch_initgroups"),
            ("files whosit\ninitgroups: files [NOTFOUND=continue] whosit", "nsswitch_initgroups"),
            ("files whosit\ninitgroups: files [SUCCESS=continue] whosit", "nsswitch"),
        ] {
            let findings = judge(format!("passwd: files whosit\ngroup: {services}").as_bytes(), "");
            assert_eq!(Vec::from_iter(findings.iter().map(|it| it.kind)), [kind], "{services}");
        }
    }
}
