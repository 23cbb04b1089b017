//! Reads `passwd` and `group` files. Their password fields are never looked at.

use std::path::{Path, PathBuf};

use whosit_directory::limits::TooLarge;
use whosit_directory::{Entries, GroupEntry, Map, User, UserEntry};

use crate::entry::{id, utf8};
use crate::lines::{Lines, decode_text};
use crate::{Error, Progress};

pub(crate) fn paths(folder: &Path) -> [PathBuf; 2] {
    ["passwd", "group"].map(|name| folder.join(name))
}

pub(crate) fn read(folder: &Path, progress: Progress<'_>) -> Result<Entries, Error> {
    let [passwd, group] = paths(folder);
    let (passwd, group) = (Lines::open(&passwd)?, Lines::open(&group)?);
    let mut entries = Entries::in_files(passwd.name().into(), group.name().into());
    for (map, mut lines) in [(Map::User, passwd), (Map::Group, group)] {
        let mut line = Vec::new();
        while lines.read(&mut line)? {
            add(map, line.trim_ascii(), lines.number, &mut entries)
                .map_err(|limit| lines.error(limit))?;
            progress(entries.seen());
        }
    }
    Ok(entries)
}

fn add(map: Map, line: &[u8], number: u32, entries: &mut Entries) -> Result<(), TooLarge> {
    if line.is_empty() || line.starts_with(b"#") {
        return Ok(());
    }
    let fields: Vec<_> = line.splitn(9, |&byte| byte == b':').map(<[u8]>::trim_ascii).collect();
    let added = match map {
        Map::User => user(&fields, number).map(|user| entries.add_user(user)),
        Map::Group => group(&fields, number, entries).map(|group| entries.add_group(group)),
    };
    added.unwrap_or_else(|reason| {
        // A line with no colon could be anything, a password hash included.
        let name = (fields.len() > 1).then(|| format!("{:.64}", decode_text(fields[0])));
        entries.leave_out(map, ("", number), name.as_deref(), reason)
    })
}

fn user(fields: &[&[u8]], line: u32) -> Result<UserEntry, String> {
    let [name, _, uid, gid, gecos, home, shell] = fields else {
        return Err("the line does not have 7 fields; write name:x:uid:gid:gecos:home:shell".into());
    };
    let user = User {
        name: utf8("name", name)?.into(),
        uid: id("uid", uid)?,
        gid: id("gid", gid)?,
        gecos: decode_text(gecos).into(),
        home: utf8("home", home)?.into(),
        shell: utf8("shell", shell)?.into(),
        ..User::default()
    };
    Ok(UserEntry { user, line, ..UserEntry::default() })
}

fn group(fields: &[&[u8]], line: u32, entries: &mut Entries) -> Result<GroupEntry, String> {
    let (name, gid, members) = match *fields {
        [name, _, gid] => (name, gid, &[][..]),
        [name, _, gid, members] => (name, gid, members),
        _ => return Err("the line does not have 4 fields; write name:x:gid:member,member".into()),
    };
    let members = members.split(|&byte| byte == b',').map(<[u8]>::trim_ascii);
    let members = members.filter_map(|name| std::str::from_utf8(name).ok());
    Ok(GroupEntry {
        name: utf8("name", name)?.into(),
        gid: Some(id("gid", gid)?),
        line,
        member_names: members.map(|name| entries.member_name(name)).collect(),
        ..GroupEntry::default()
    })
}
