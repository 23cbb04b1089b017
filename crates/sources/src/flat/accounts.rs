//! Lines of passwd, group and shadow. Only shadow's password field is looked at.

use whosit_directory::{Entries, GroupEntry, Shadow, User, UserEntry};

use crate::entry::{id, utf8};
use crate::lines::decode_text;

pub(super) fn user(text: &[u8], line: u32) -> Result<UserEntry, String> {
    let ([name, _, uid, gid, gecos, home, shell], 7) = fields(text) else {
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

pub(super) fn group(text: &[u8], line: u32, entries: &mut Entries) -> Result<GroupEntry, String> {
    let ([name, _, gid, members], 3 | 4) = fields(text) else {
        return Err("the line does not have 4 fields; write name:x:gid:member,member".into());
    };
    let (name, gid) = (utf8("name", name)?.into(), Some(id("gid", gid)?));
    let member_names = entries.member_names(members.split(|&byte| byte == b','));
    Ok(GroupEntry { name, gid, line, member_names, ..GroupEntry::default() })
}

pub(super) fn shadow(text: &[u8]) -> Result<(&str, Shadow), String> {
    let ([name, hash, last_change, min, max, warn, inactive, expire, flag], 8 | 9) = fields(text)
    else {
        return Err("the line does not have 9 fields; write \
                    name:hash:changed:min:max:warn:inactive:expire:"
            .into());
    };
    let shadow = Shadow {
        hash: utf8("hash", hash)?.into(),
        last_change: days("date of the last change", last_change)?,
        min: days("minimum age", min)?,
        max: days("maximum age", max)?,
        warn: days("warning period", warn)?,
        inactive: days("inactivity period", inactive)?,
        expire: days("expiry date", expire)?,
        flag: days("last field", flag)?,
    };
    Ok((utf8("name", name)?, shadow))
}

/// The error does not quote the value, which may be a hash in the wrong field.
pub(crate) fn days(what: &str, value: &[u8]) -> Result<Option<i64>, String> {
    let number = || std::str::from_utf8(value).ok()?.parse().ok();
    let fault = || format!("its {what} is not a whole number; correct it, or leave it empty");
    (!value.is_empty()).then(|| number().ok_or_else(fault)).transpose()
}

/// The first `N` fields, and how many there are, up to one more than that.
fn fields<const N: usize>(line: &[u8]) -> ([&[u8]; N], usize) {
    let (mut fields, mut count) = ([&[][..]; N], 0);
    let mut found = line.splitn(N, |&byte| byte == b':');
    for (field, text) in fields.iter_mut().zip(&mut found) {
        (*field, count) = (text.trim_ascii(), count + 1);
    }
    (fields, count + usize::from(fields[N - 1].contains(&b':')))
}
