//! The usual text form of each map, one entry to a line.

mod accounts;
mod keys;

use std::collections::BTreeSet;

use whosit_directory::limits::TooLarge;
use whosit_directory::{Automount, Entries, Map, MapName, Netgroup};

use crate::entry::utf8;
use crate::lines::{Lines, decode_text};
use crate::{Error, Progress};
pub(crate) use accounts::days;
pub(crate) use keys::keys;

const MAX_AUTOMOUNT_MAPS: usize = 10_000;

/// With more bad entries than this, and than good ones, it is the file that is wrong.
const MAX_BAD: usize = 10_000;

/// The name of the map's file, unless the config gives another.
pub fn file_name(map: MapName) -> &'static str {
    if map == MapName::Automount { Automount::MASTER } else { map.as_str() }
}

/// One file of a map. Only automount has more than one.
#[derive(Clone, Copy)]
pub(crate) struct Part<'a> {
    pub(crate) map: MapName,
    /// [`file_name`], or a name from [`automount_maps`].
    pub(crate) name: &'a str,
}

/// An entry's fault, unless it was added or a limit was reached.
pub(crate) type Added = Result<Result<(), TooLarge>, String>;

/// Puts the entries of one file into [`Entries`], and keeps count.
pub(crate) struct Tally {
    map: MapName,
    file: String,
    good: usize,
    bad: usize,
    first_fault: Option<(u32, String)>,
}

impl Tally {
    pub(crate) fn new(map: MapName, file: &str) -> Self {
        Self { map, file: file.into(), good: 0, bad: 0, first_fault: None }
    }

    pub(crate) fn note(
        &mut self,
        added: Added,
        (line, name): (u32, Option<&[u8]>),
        entries: &mut Entries,
    ) -> Result<(), Error> {
        self.good += usize::from(added.is_ok());
        let noted = added.unwrap_or_else(|reason| {
            self.bad += 1;
            self.first_fault.get_or_insert_with(|| (line, reason.clone()));
            let name = name.map(|name| format!("{:.64}", decode_text(name)));
            match self.map {
                MapName::Passwd => {
                    entries.leave_out(Map::User, ("", line), name.as_deref(), reason)
                }
                MapName::Group => {
                    entries.leave_out(Map::Group, ("", line), name.as_deref(), reason)
                }
                map => entries.leave_out_of(map, (&self.file, line), name.as_deref(), reason),
            }
        });
        noted.map_err(|limit| self.error(line, limit))?;
        if self.bad > MAX_BAD.max(self.good) { Err(self.wrong_file()) } else { Ok(()) }
    }

    /// A server's apology is not a map with one bad line.
    pub(crate) fn demand_sense(&self) -> Result<(), Error> {
        if self.good == 0 && self.bad > 0 { Err(self.wrong_file()) } else { Ok(()) }
    }

    fn wrong_file(&self) -> Error {
        let (line, reason) = self.first_fault.clone().unwrap_or_default();
        self.error(line, format!("this does not look like a {} map: {reason}", self.map))
    }

    fn error(&self, line: u32, problem: impl std::fmt::Display) -> Error {
        let file = &self.file;
        Error::at(if line == 0 { file.clone() } else { format!("{file}:{line}") }, problem)
    }
}

pub(crate) fn read(
    part: Part<'_>,
    mut lines: Lines<'_>,
    entries: &mut Entries,
    progress: Progress<'_>,
) -> Result<Tally, Error> {
    let (mut tally, mut text) = (Tally::new(part.map, lines.name()), Vec::new());
    while let Some(number) = next_entry(part.map, &mut lines, &mut text)? {
        let (line, place) = (text.trim_ascii(), (lines.name(), number));
        if is_markup(line, tally.good + tally.bad == 0) {
            let problem = "this is a web page, not a map; check the URL, and any proxy or login \
                           page in the way";
            return Err(lines.error(problem));
        }
        let added = match part.map {
            MapName::Passwd => accounts::user(line, number).map(|it| entries.add_user(it)),
            MapName::Group => {
                accounts::group(line, number, entries).map(|it| entries.add_group(it))
            }
            MapName::Shadow => {
                accounts::shadow(line).map(|(user, it)| entries.add_shadow(place, user, it))
            }
            MapName::Sshkey => keys::line(line).map(|(user, keys)| {
                keys.iter().try_for_each(|key| entries.add_key(place, user, key))
            }),
            MapName::Netgroup => netgroup(line).map(|it| entries.add_netgroup(place, it)),
            MapName::Automount => {
                automount(part.name, line).map(|it| entries.add_automount(place, it))
            }
        };
        let name = added.is_err().then(|| name_in(part.map, line)).flatten();
        tally.note(added, (number, name), entries)?;
        progress(entries.seen());
    }
    Ok(tally)
}

/// The maps that a master map names. Their files lie beside it.
pub(crate) fn automount_maps(mut master: Lines<'_>) -> Result<BTreeSet<String>, Error> {
    let (mut names, mut text) = (BTreeSet::new(), Vec::new());
    while next_entry(MapName::Automount, &mut master, &mut text)?.is_some() {
        let entry = automount(Automount::MASTER, text.trim_ascii()).ok();
        names.extend(entry.and_then(|it| map_file(&it.location).map(str::to_owned)));
        if names.len() > MAX_AUTOMOUNT_MAPS {
            return Err(
                master.error("it names more than 10000 maps, which is whosit's limit; merge some")
            );
        }
    }
    Ok(names)
}

/// Puts the next entry in `text`, and returns the number of its first line.
fn next_entry(
    map: MapName,
    lines: &mut Lines<'_>,
    text: &mut Vec<u8>,
) -> Result<Option<u32>, Error> {
    while lines.read(text)? {
        if matches!(text.trim_ascii_start(), [] | [b'#', ..]) {
            continue;
        }
        let (number, mut more) = (lines.number, Vec::new());
        while is_in_words(map) {
            let comment = text.windows(2).position(|it| matches!(it, [b' ' | b'\t', b'#']));
            text.truncate(text[..comment.unwrap_or(text.len())].trim_ascii_end().len());
            let mut whole = std::mem::take(text);
            let goes_on = whole.pop_if(|last| *last == b'\\').is_some() && lines.read(text)?;
            more.append(&mut whole);
            if more.len() > crate::lines::MAX_LINE_LEN {
                return Err(lines.too_long());
            }
            if !goes_on {
                *text = more;
                break;
            }
            more.push(b' ');
        }
        return Ok(Some(number));
    }
    Ok(None)
}

/// Such a line may end in a comment, or in a backslash that joins the next one to it.
fn is_in_words(map: MapName) -> bool {
    matches!(map, MapName::Netgroup | MapName::Automount)
}

/// A script that fails halfway puts its page after what it has written.
fn is_markup(line: &[u8], is_first: bool) -> bool {
    let starts_with = |tag: &str| {
        line.get(..tag.len()).is_some_and(|start| start.eq_ignore_ascii_case(tag.as_bytes()))
    };
    line.starts_with(b"<")
        && (is_first || ["<!doctype", "<html", "<br"].into_iter().any(starts_with))
}

/// A line with no separator could be anything, a password hash included.
fn name_in(map: MapName, line: &[u8]) -> Option<&[u8]> {
    let separators: &[u8] = if is_in_words(map) { b" \t" } else { b":" };
    let end = line.iter().position(|byte| separators.contains(byte))?;
    Some(line[..end].trim_ascii()).filter(|name| !name.starts_with(b"$"))
}

fn first_word(line: &[u8]) -> Result<(&str, &str), String> {
    let line = utf8("line", line)?;
    Ok(line.split_once([' ', '\t']).unwrap_or((line, "")))
}

fn netgroup(line: &[u8]) -> Result<Netgroup, String> {
    let (name, members) = first_word(line)?;
    // A line of shadow would pass for a name, and anybody can read the names.
    if members.is_empty() && name.contains(':') {
        return Err("it is a line of another map; write NAME (HOST,USER,DOMAIN)".into());
    }
    let mut group = Netgroup::new(name);
    group.add_members(members).map(|()| group)
}

fn automount(map: &str, line: &[u8]) -> Result<Automount, String> {
    let (key, value) = first_word(line)?;
    if key.starts_with('+') {
        return Err("it includes another map, which whosit does not follow; copy its lines".into());
    }
    let mut entry = Automount::new(map, key, value);
    if entry.location.is_empty() {
        return Err("it has no location; write KEY [-OPTIONS] LOCATION".into());
    }
    if map == Automount::MASTER {
        if !key.starts_with('/') {
            return Err("its mount point is not a whole path; write /PATH MAP [OPTIONS]".into());
        }
        if let Some(name) = map_file(&entry.location) {
            entry.location = name.into();
        }
    }
    Ok(entry)
}

/// `auto.home` for that, for `/etc/auto.home` and for `file:/etc/auto.home`. Maps such as `-hosts`
/// and `program:/bin/mounts` have no file.
fn map_file(location: &str) -> Option<&str> {
    let path = location.strip_prefix("file:").unwrap_or(location);
    let name = path.rsplit('/').next().filter(|_| !path.starts_with('-') && !path.contains(':'));
    name.filter(|name| !["", ".", "..", Automount::MASTER].contains(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_master_map_names_only_files_beside_it() {
        let master = "/a auto.a -rw # one\n/b \\\n  file:/etc/auto.b\n/c ../../auto.c\n/d ..\n\
                      /net -hosts\n/e program:/bin/e\n/f auto.master\n+dir:/etc/auto.master.d\n";
        let names = automount_maps(Lines::new(String::new(), master.as_bytes()).unwrap());
        assert_eq!(Vec::from_iter(names.unwrap()), ["auto.a", "auto.b", "auto.c"]);
    }
}
