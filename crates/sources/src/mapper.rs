//! Makes users and groups of LDAP entries.

use compact_str::CompactString;
use whosit_directory::limits::TooLarge;
use whosit_directory::{Alias, Entries, GroupEntry, Map, Origin, User, UserEntry, dn};

use crate::entry::{Entry, utf8};
use crate::layout::{Attribute, Layout, Schema};
use crate::lines::decode_text;

const OBJECT_CLASS: &str = "objectClass";
const POSIX_ACCOUNT: &str = "posixAccount";

/// 389 Directory Server's lock, and that of OpenLDAP's password policy.
const ACCOUNT_LOCK: &str = "nsAccountLock";
const LOCKED_TIME: &str = "pwdAccountLockedTime";

/// Any other time is a passing lock after wrong passwords, which does not end the account.
const LOCKED_FOR_GOOD: &str = "000001010000Z";

/// A [`Layout`] with the schema's defaults filled in.
pub(crate) struct Mapper<'a> {
    user: UserAttributes<'a>,
    group: GroupAttributes<'a>,
}

struct UserAttributes<'a> {
    class: &'a str,
    name: &'a str,
    uid: &'a str,
    gid: &'a str,
    gecos: &'a str,
    full_name: &'a str,
    home: &'a str,
    shell: &'a str,
    email: &'a str,
    principal: &'a str,
    unique_id: Vec<&'a str>,
    expires: &'a str,
}

struct GroupAttributes<'a> {
    classes: Vec<&'a str>,
    name: &'a str,
    gid: &'a str,
    member_names: Vec<&'a str>,
    member_dns: Vec<&'a str>,
    unique_id: Vec<&'a str>,
}

impl<'a> Mapper<'a> {
    pub(crate) fn new(layout: &'a Layout) -> Self {
        let one =
            |set: &'a Option<Attribute>, default| set.as_ref().map_or(default, Attribute::as_str);
        let any = |set: &'a Option<Attribute>, defaults: &[&'a str]| {
            set.as_ref().map_or_else(|| defaults.to_vec(), |set| vec![set.as_str()])
        };
        let unique_ids = ["entryUUID", "nsUniqueId"];
        let (users, groups) = (&layout.users, &layout.groups);
        let user = UserAttributes {
            class: one(&users.class, POSIX_ACCOUNT),
            name: one(&users.name, "uid"),
            uid: one(&users.uid, "uidNumber"),
            gid: one(&users.gid, "gidNumber"),
            gecos: one(&users.gecos, "gecos"),
            full_name: one(&users.full_name, "cn"),
            home: one(&users.home, "homeDirectory"),
            shell: one(&users.shell, "loginShell"),
            email: one(&users.email, "mail"),
            principal: one(&users.principal, "krbPrincipalName"),
            unique_id: any(&users.unique_id, &unique_ids),
            expires: one(&users.expires, "shadowExpire"),
        };
        let (classes, member_names, member_dns): (&[_], _, _) = match layout.schema {
            Schema::Rfc2307 => (&["posixGroup"], any(&groups.member, &["memberUid"]), vec![]),
            Schema::Rfc2307bis => (&["posixGroup"], vec![], any(&groups.member, &["member"])),
            Schema::Auto => (
                &["posixGroup", "groupOfNames", "groupOfUniqueNames", "groupOfMembers"],
                vec!["memberUid"],
                any(&groups.member, &["member", "uniqueMember"]),
            ),
        };
        let group = GroupAttributes {
            classes: [any(&groups.class, classes), any(&groups.other_class, &[])].concat(),
            name: one(&groups.name, "cn"),
            gid: one(&groups.gid, "gidNumber"),
            member_names,
            member_dns,
            unique_id: any(&groups.unique_id, &unique_ids),
        };
        Self { user, group }
    }

    fn classes(&self, map: Map) -> &[&'a str] {
        match map {
            Map::User => std::slice::from_ref(&self.user.class),
            Map::Group => &self.group.classes,
        }
    }

    pub(crate) fn filter(&self, map: Map) -> String {
        let tests: Vec<_> =
            self.classes(map).iter().map(|class| format!("({OBJECT_CLASS}={class})")).collect();
        if let [one] = &tests[..] { one.clone() } else { format!("(|{})", tests.concat()) }
    }

    /// Whether `entry` would match [`Self::filter`].
    pub(crate) fn is(&self, map: Map, entry: &Entry) -> bool {
        self.classes(map).iter().any(|class| entry.has(OBJECT_CLASS, class))
    }

    /// All that is read of an entry, besides its class.
    pub(crate) fn attributes(&self, map: Map) -> Vec<&'a str> {
        let (user, group) = (&self.user, &self.group);
        match map {
            Map::User => [
                &[user.name, user.uid, user.gid, user.gecos, user.full_name, user.home][..],
                &[user.shell, user.email, user.principal, user.expires, ACCOUNT_LOCK, LOCKED_TIME],
                &user.unique_id,
            ]
            .concat(),
            Map::Group => [
                &[group.name, group.gid][..],
                &group.member_names,
                &group.member_dns,
                &group.unique_id,
            ]
            .concat(),
        }
    }

    pub(crate) fn add(&self, map: Map, entry: &Entry, to: &mut Entries) -> Result<(), TooLarge> {
        let added = match map {
            Map::User => self.user(entry).map(|user| user.map_or(Ok(()), |user| to.add_user(user))),
            Map::Group => self.group(entry, to).map(|group| to.add_group(group)),
        };
        added.unwrap_or_else(|reason| self.leave_out(map, entry, reason, to))
    }

    pub(crate) fn leave_out(
        &self,
        map: Map,
        entry: &Entry,
        reason: String,
        from: &mut Entries,
    ) -> Result<(), TooLarge> {
        let attribute = if map == Map::User { self.user.name } else { self.group.name };
        let name = names(entry, attribute).ok().map(|(name, _)| name);
        from.leave_out(map, (&entry.dn, entry.line), name.as_deref(), reason)
    }

    /// `None` for an entry that is not meant to be a POSIX user.
    fn user(&self, entry: &Entry) -> Result<Option<UserEntry>, String> {
        let at = &self.user;
        let (uid, gid) = match (entry.id(at.uid)?, entry.id(at.gid)?) {
            (Some(uid), Some(gid)) => (uid, gid),
            (None, None) if !at.class.eq_ignore_ascii_case(POSIX_ACCOUNT) => return Ok(None),
            (None, _) => return Err(missing(at.uid)),
            (_, None) => return Err(missing(at.gid)),
        };
        let (name, mut aliases) = names(entry, at.name)?;
        let addresses = entry.texts(at.principal).chain(entry.texts(at.email));
        aliases.extend(addresses.map(|address| Alias::Address(address.into())));
        aliases.shrink_to_fit();
        let gecos = entry.values(at.gecos).chain(entry.values(at.full_name)).next();
        // Days since 1970. Like -1, 0 stands for "never" in SSSD, and tools write both.
        let days = entry.texts(at.expires).next().and_then(|days| days.trim().parse::<u32>().ok());
        let user = User {
            name,
            aliases,
            uid,
            gid,
            gecos: decode_text(gecos.unwrap_or_default()).into(),
            home: entry.text(at.home)?,
            shell: entry.text(at.shell)?,
            origin: origin(entry, &at.unique_id),
            disabled: entry.has(ACCOUNT_LOCK, "true") || entry.has(LOCKED_TIME, LOCKED_FOR_GOOD),
            expires: days.filter(|&days| days > 0).map(|days| u64::from(days) * 86_400),
            ..User::default()
        };
        let principal = entry.texts(at.principal).next().map(Into::into);
        Ok(Some(UserEntry { user, principal, line: entry.line }))
    }

    fn group(&self, entry: &Entry, entries: &mut Entries) -> Result<GroupEntry, String> {
        let at = &self.group;
        let gid = entry.id(at.gid)?;
        let (name, aliases) = match names(entry, at.name) {
            Err(_) if gid.is_none() => Default::default(),
            names => names?,
        };
        let member_names = at.member_names.iter().flat_map(|attribute| entry.texts(attribute));
        let member_names = member_names.map(|name| entries.member_name(name.trim())).collect();
        let member_dns = at.member_dns.iter().flat_map(|attribute| entry.texts(attribute));
        let member_dns = member_dns.map(|dn| entries.member_dn(without_uid(dn))).collect();
        let origin = origin(entry, &at.unique_id);
        Ok(GroupEntry { name, aliases, gid, origin, line: entry.line, member_names, member_dns })
    }
}

fn missing(attribute: &str) -> String {
    format!("it has no {attribute}; add one, or let the bind DN read it")
}

/// Of several values, the one in the RDN is the name, as in SSSD. The others find the entry too.
fn names(entry: &Entry, attribute: &str) -> Result<(CompactString, Vec<Alias>), String> {
    let names = entry.values(attribute).map(|name| utf8(attribute, name));
    let mut names = names.collect::<Result<Vec<_>, _>>()?;
    let own = match names.len() {
        0 => return Err(missing(attribute)),
        1 => 0,
        _ => names.iter().position(|name| dn::is_named(&entry.dn, attribute, name)).unwrap_or(0),
    };
    let name = names.remove(own).into();
    Ok((name, names.into_iter().map(|other| Alias::Short(other.into())).collect()))
}

/// A UUID in text is stored as its 16 bytes, and any other id as it is.
fn origin(entry: &Entry, attributes: &[&str]) -> Origin {
    let id =
        attributes.iter().find_map(|attribute| entry.values(attribute).next()).unwrap_or_default();
    let digits: Vec<_> = id.iter().copied().filter(|&byte| byte != b'-').collect();
    let mut uuid = [0; 16];
    let id = if hex::decode_to_slice(digits, &mut uuid).is_ok() { &uuid } else { id };
    Origin { dn: entry.dn.as_str().into(), id: id.into() }
}

/// A `uniqueMember` may end in `#'0101'B`, which is no part of the DN.
fn without_uid(member: &str) -> &str {
    member.strip_suffix("'B").and_then(|rest| rest.rsplit_once("#'")).map_or(member, |(dn, _)| dn)
}
