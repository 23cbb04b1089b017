//! A log in plain text, cut into entries.

use std::borrow::Cow;
use std::iter;

use crate::gcloud::Unreadable;

pub(super) struct Entry<'a> {
    /// The number of its first line.
    pub(super) line: usize,
    pub(super) time: Option<&'a str>,
    pub(super) text: &'a str,
}

/// A log that went through mail or a ticket comes back with other spaces and quotes, and one that
/// went through `grep` with colours.
pub(super) fn plain(text: &str) -> Cow<'_, str> {
    if text.is_ascii() && !text.contains(ESCAPE) {
        return text.into();
    }
    let ascii = |it: char| match it {
        '\u{2018}' | '\u{2019}' => Some('\''),
        '\u{201c}' | '\u{201d}' => Some('"'),
        '\u{ad}' | '\u{200b}' | '\u{feff}' => None,
        _ if it.is_whitespace() && !it.is_ascii() => Some(' '),
        _ => Some(it),
    };
    let mut parts = text.split(ESCAPE);
    let first = parts.next();
    let uncoloured = parts.map(|part| {
        let code = part.trim_start_matches(|it: char| it.is_ascii_digit() || it == ';');
        code.strip_prefix(['m', 'K']).unwrap_or(part)
    });
    first.into_iter().chain(uncoloured).flat_map(str::chars).filter_map(ascii).collect()
}

/// An entry runs from a line that starts with a time to the next such line, and so includes its
/// traceback. Until the first time, each line is an entry: one error must not explain the others.
pub(super) fn entries(text: &str) -> Result<impl Iterator<Item = Entry<'_>>, Unreadable> {
    if text.contains('\0') && !text.lines().any(|line| time_of(line).is_some()) {
        return Err(Unreadable("the file is not text; if it is compressed, unpack it".into()));
    }
    if text.lines().any(|line| line == "protoPayload:") {
        return Err(Unreadable("these entries are YAML; ask gcloud for --format=json".into()));
    }
    let mut lines = text.split_inclusive('\n').zip(1..).peekable();
    let mut end = 0;
    let all = iter::from_fn(move || {
        let (first, line) = lines.next()?;
        let (start, time) = (end, time_of(first));
        end += first.len();
        while let Some((next, _)) = lines.next_if(|it| time.is_some() && time_of(it.0).is_none()) {
            end += next.len();
        }
        Some(Entry { line, time, text: &text[start..end] })
    });
    Ok(all.filter(|entry| !entry.text.trim().is_empty()))
}

/// The `YYYY-MM-DD HH:MM:SS` with which a line starts. slurmctld has a bracket and a `T`.
fn time_of(line: &str) -> Option<&str> {
    const FORM: &str = "0000-00-00 00:00:00";
    let fits = |(it, form): (u8, u8)| match form {
        b'0' => it.is_ascii_digit(),
        b' ' => it == b' ' || it == b'T',
        _ => it == form,
    };
    let start = line.trim_start_matches([' ', '\t', '[']).get(..FORM.len())?;
    start.bytes().zip(FORM.bytes()).all(fits).then_some(start)
}

const ESCAPE: &str = "\x1b[";
