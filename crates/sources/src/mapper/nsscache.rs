//! nsscache's way from LDAP entries to users and groups, whose ids and names are not SSSD's.

use std::borrow::Cow;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use whosit_directory::{Entries, GroupEntry, Map, MapName, User, UserEntry, dn};

use super::{Mapper, lockout, missing, origin, without_uid};
use crate::entry::{self, Entry, utf8};
use crate::layout::Schema;
use crate::lines::decode_text;
use crate::pattern::Pattern;

const SAMBA_SID: &str = "sambaSID";
const OBJECT_SID: &str = "objectSid";
const UNIQUE_MEMBER: &str = "uniqueMember";

/// The `[source.nsscache]` table of whosit.toml. With it, a base's filter alone picks the entries.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NsscacheRules {
    /// The uid and the gid are both the last part of `sambaSID`. Under the schema `ad` they are
    /// always that of `objectSid`.
    pub use_rid: bool,
    /// Is added to every uid and gid.
    pub offset: i64,
    /// Picks a user's name out of the attribute's value.
    pub name_regex: Option<Pattern>,
    /// Picks a user's name out of a member's name, or out of the first value of its DN.
    pub member_regex: Option<Pattern>,
}

pub(super) struct Nsscache<'m, 'a> {
    pub(super) mapper: &'m Mapper<'a>,
    pub(super) rules: &'a NsscacheRules,
}

impl<'a> Nsscache<'_, 'a> {
    pub(super) fn attributes(&self, map: Map) -> Vec<&'a str> {
        let (user, group) = (&self.mapper.user, &self.mapper.group);
        let mut all = match map {
            Map::User => {
                let unused = [user.email, user.principal, user.full_name];
                let used = user.all().into_iter().filter(|it| !unused.contains(it));
                used.chain([user.name]).chain(self.gecos_attributes()).collect()
            }
            Map::Group => [group.all(), self.group_name_attributes()].concat(),
        };
        all.extend(self.sid_attribute());
        all.sort_unstable();
        all.dedup();
        all
    }

    /// Of several values the first is the name, whatever the DN says.
    pub(super) fn name(&self, map: Map, entry: &Entry) -> Result<CompactString, String> {
        let first = |attribute| entry.values(attribute).next().map(|it| utf8(attribute, it));
        if map == Map::Group {
            let name = self.group_name_attributes().into_iter().find_map(first);
            return name.unwrap_or_else(|| Err(missing(self.mapper.group.name))).map(Into::into);
        }
        let attribute = self.mapper.user.name;
        let name = first(attribute).unwrap_or_else(|| Err(missing(attribute)))?;
        match &self.rules.name_regex.as_ref().map(|regex| regex.pick(name)).transpose()? {
            None => Ok(name.into()),
            Some(picked) if picked.is_empty() => Err(format!(
                "its {attribute} `{name:.40}` does not match `name_regex` (nsscache.conf: \
                 ldap_uidregex); widen that, or keep the entry out with the filter"
            )),
            Some(picked) => Ok(picked.into()),
        }
    }

    pub(super) fn user(&self, entry: &Entry) -> Result<UserEntry, String> {
        let at = &self.mapper.user;
        let gecos = self.gecos_attributes().find_map(|it| entry.values(it).next());
        // A search for keys or shadow entries alone needs no ids.
        let id = |attribute| match self.mapper.layout.maps.read.contains(MapName::Passwd) {
            true => self.id(entry, attribute)?.ok_or_else(|| missing(attribute)),
            false => Ok(0),
        };
        let user = User {
            name: self.name(Map::User, entry)?,
            uid: id(at.uid)?,
            gid: id(at.gid)?,
            gecos: decode_text(gecos.unwrap_or_default()).into(),
            home: entry.text(at.home)?,
            shell: entry.text(at.shell)?,
            origin: origin(entry, &at.unique_id),
            disabled: lockout::is_disabled(entry, at, self.mapper.layout),
            expires: lockout::expiry(entry, at, self.mapper.layout),
            ..User::default()
        };
        Ok(UserEntry { user, line: entry.line, ..UserEntry::default() })
    }

    /// The group without its members. Mailing lists and Windows's own groups count like any other.
    pub(super) fn group(&self, entry: &Entry) -> Result<GroupEntry, String> {
        let (name, gid) = (self.name(Map::Group, entry)?, self.id(entry, self.mapper.group.gid)?);
        Ok(GroupEntry { name, gid, ..GroupEntry::default() })
    }

    /// The members' names and DNs, as `to` numbers them.
    ///
    /// nsscache takes the first value of a `member` for a user's name, so that `CN=Builder\, Bob`
    /// is nobody. Here that is only the last resort, for a DN of no user and no group.
    pub(super) fn members(&self, entry: &Entry, to: &mut Entries) -> (Vec<u32>, Vec<u32>) {
        let (at, regex) = (&self.mapper.group, self.rules.member_regex.as_ref());
        let names = at.member_names.iter().flat_map(|attribute| entry.values(attribute));
        let pick = |name| picked(regex, str::from_utf8(name).ok()?.trim().into());
        let mut names = match regex {
            None => to.member_names(names),
            Some(_) => to.member_names(names.filter_map(pick).map(Cow::into_owned)),
        };
        let mut dns = Vec::new();
        for attribute in &at.member_dns {
            if attribute.eq_ignore_ascii_case(UNIQUE_MEMBER) {
                dns.extend(entry.texts(attribute).map(|member| to.member_dn(without_uid(member))));
                continue;
            }
            for member in entry.texts(attribute) {
                match picked(regex, dn::first_value(member)) {
                    None => {}
                    Some(name) if regex.is_some() && self.mapper.rules.nesting == 0 => {
                        names.push(to.member_name(&name));
                    }
                    Some(name) => dns.push(to.member_dn_or_name(member, &name)),
                }
            }
        }
        (names, dns)
    }

    pub(super) fn sid_attribute(&self) -> Option<&'static str> {
        if self.is_ad() { Some(OBJECT_SID) } else { self.rules.use_rid.then_some(SAMBA_SID) }
    }

    fn is_ad(&self) -> bool {
        self.mapper.layout.schema == Schema::Ad
    }

    fn gecos_attributes(&self) -> impl Iterator<Item = &'a str> {
        let usual: &[_] =
            if self.is_ad() { &["displayName"] } else { &["gecos", "cn", "fullName"] };
        let set = self.mapper.layout.users.gecos.as_ref().map(|it| it.as_str());
        set.into_iter().chain(usual.iter().copied())
    }

    fn group_name_attributes(&self) -> Vec<&'a str> {
        let name = self.mapper.group.name;
        let is_settled = self.is_ad() || self.mapper.layout.groups.name.is_some();
        if is_settled { vec![name] } else { vec!["uid", name] }
    }

    fn id(&self, entry: &Entry, attribute: &str) -> Result<Option<u32>, String> {
        let id = match self.sid_attribute() {
            None => entry.id(attribute)?,
            Some(sid) => Some(rid(sid, entry.values(sid).next().ok_or_else(|| missing(sid))?)?),
        };
        let offset = self.rules.offset;
        let shift = |id: u32| {
            offset.saturating_add(id.into()).try_into().map_err(|_| {
                format!("{id} plus the offset of {offset} is no id; change the entry or the offset")
            })
        };
        id.map(shift).transpose()
    }
}

/// `None` if the regular expression finds no name.
fn picked<'a>(regex: Option<&Pattern>, name: Cow<'a, str>) -> Option<Cow<'a, str>> {
    let Some(regex) = regex else { return Some(name) };
    regex.pick(&name).ok().filter(|name| !name.is_empty()).map(Into::into)
}

/// The last part of a SID, in text or in binary.
fn rid(attribute: &str, sid: &[u8]) -> Result<u32, String> {
    match sid {
        [b'S', b'-', ..] => {
            entry::id(attribute, sid.rsplit(|&byte| byte == b'-').next().unwrap_or_default())
        }
        &[1, parts @ 1..=15, .., a, b, c, d] if sid.len() == 8 + 4 * usize::from(parts) => {
            Ok(u32::from_le_bytes([a, b, c, d]))
        }
        _ => Err(format!("its {attribute} is not a SID; correct it")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rid_is_the_last_part_of_any_sid() {
        assert_eq!(rid("sid", b"S-1-5-21-1-2-3-1101"), Ok(1101));
        let backup_operators = [1, 2, 0, 0, 0, 0, 0, 5, 32, 0, 0, 0, 0x27, 2, 0, 0];
        assert_eq!(rid("sid", &backup_operators), Ok(551));
        for bad in [&backup_operators[..15], b"", b"S-1-5-", b"1101"] {
            assert!(rid("sid", bad).is_err());
        }
    }
}
