//! Takes SSSD out of PAM stacks and nsswitch.conf. Left there, it would go on answering for users
//! whom whosit has removed.

use whosit_nsswitch::Line;

use crate::pam::{ON_ONE_LINE, WAS};
use crate::rule::{Rule, rules};
use crate::{Refusal, lines};

/// Starts a comment that holds what the next line of nsswitch.conf was.
const BEFORE: &[u8] = b"# before whosit: ";

/// For any file of /etc/pam.d. A line that does nothing takes the place of each, so that jumps
/// keep their aim. [`crate::pam::restore`] undoes it.
pub fn out_of_pam<'a>(file: &'a [u8], mut emit: impl FnMut(&[u8])) -> Result<(), Refusal<'a>> {
    let is_sss = |rule: &Rule<'_>| matches!(rule.name(), b"pam_sss.so" | b"pam_sss_gss.so");
    for rule in rules(file).filter(is_sss) {
        if rule.is_continued() {
            return Err(Refusal { line: rule.text, why: ON_ONE_LINE });
        }
        if rule.is(b"auth") && !rule.ignores_strangers() {
            let why = "without this line the stack might take any password; take it out by hand";
            return Err(Refusal { line: rule.text, why });
        }
    }
    for rule in rules(file) {
        if is_sss(&rule) {
            [rule.kind, b" [default=ignore] pam_permit.so", WAS].into_iter().for_each(&mut emit);
        }
        emit(rule.text);
    }
    Ok(())
}

/// From the lines that have `whosit`, so this comes after `whosit_nsswitch::add`.
pub fn out_of_nsswitch(conf: &[u8], mut emit: impl FnMut(&[u8])) {
    for text in lines(conf) {
        if Line::parse(text).is_some_and(Line::has_whosit) && has_sss(text) {
            [BEFORE, text.strip_suffix(b"\n").unwrap_or(text), b"\n"]
                .into_iter()
                .for_each(&mut emit);
            without_sss(text, &mut emit);
        } else {
            emit(text);
        }
    }
}

/// A line that has been edited since keeps the edit, and gets `sss` as its last service.
pub fn back_in_nsswitch(conf: &[u8], mut emit: impl FnMut(&[u8])) {
    for (place, text) in lines(conf).enumerate().filter(|(_, text)| !text.starts_with(BEFORE)) {
        let line = Line::parse(text).filter(|_| !has_sss(text));
        let before = line.and_then(|line| earlier_text(conf, place, line.database));
        let (Some(line), Some(before)) = (line, before) else {
            emit(text);
            continue;
        };
        let before =
            before.strip_suffix(b"\n").filter(|_| !text.ends_with(b"\n")).unwrap_or(before);
        let mut rest = Some(text);
        without_sss(before, &mut |piece| rest = rest.and_then(|it| it.strip_prefix(piece)));
        if rest.is_some_and(<[u8]>::is_empty) {
            emit(before);
        } else {
            let end = line.words().last().map_or(line.colon + 1, |word| word.end);
            let (services, after) = text.split_at_checked(end).unwrap_or((text, b""));
            [services, b" sss", after].into_iter().for_each(&mut emit);
        }
    }
}

/// What line `place` was. Of several lines for a database, each has only the comment above it.
fn earlier_text<'a>(conf: &'a [u8], place: usize, database: &[u8]) -> Option<&'a [u8]> {
    let is_for_it = |text: &[u8]| Line::parse(text).is_some_and(|it| it.database == database);
    let has_twin = lines(conf).filter(|text| is_for_it(text)).nth(1).is_some();
    let searched = lines(conf).take(if has_twin { place } else { usize::MAX });
    searched.fold(None, |found, text| match text.strip_prefix(BEFORE) {
        Some(before) if is_for_it(before) => Some(before),
        _ => found.filter(|_| !(has_twin && is_for_it(text))),
    })
}

fn has_sss(text: &[u8]) -> bool {
    Line::parse(text).is_some_and(|line| line.words().any(|at| text.get(at) == Some(b"sss")))
}

/// An action goes with the service before it.
fn without_sss(text: &[u8], emit: &mut impl FnMut(&[u8])) {
    let Some(line) = Line::parse(text) else { return emit(text) };
    let (mut done, mut is_sss) = (line.colon + 1, false);
    emit(text.get(..done).unwrap_or_default());
    for at in line.words() {
        let word = text.get(at.clone()).unwrap_or_default();
        is_sss = word == b"sss" || is_sss && word.starts_with(b"[");
        if !is_sss {
            emit(text.get(done..at.end).unwrap_or_default());
        }
        done = at.end;
    }
    emit(text.get(done..).unwrap_or_default());
}
