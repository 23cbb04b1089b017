//! Makes users and groups of LDAP entries.

mod attributes;
pub(crate) mod lockout;
mod login;
mod mapped;
mod nsscache;

use compact_str::CompactString;
use whosit_directory::limits::TooLarge;
use whosit_directory::{
    Alias, Entries, GroupEntry, GroupKind, Lacks, Map, MapName, Origin, PrivateGroups, Rules, Sid,
    User, UserEntry, UserSids, dn,
};

use crate::entry::{Entry, utf8};
use crate::layout::{Layout, Schema};
use crate::lines::decode_text;
use attributes::{GroupAttributes, POSIX_ACCOUNT, UserAttributes};
pub(crate) use attributes::{any, one};
use login::LoginAttributes;
use mapped::Fault;
pub(crate) use mapped::Mapped;
use nsscache::Nsscache;
pub use nsscache::NsscacheRules;

const OBJECT_CLASS: &str = "objectClass";

/// A bit of `groupType`. A group that lacks it is a mailing list.
const SECURITY_ENABLED: i64 = 1 << 31;

/// Where FreeIPA keeps copies of its accounts for old clients, and those not yet or no longer active.
const IPA_SIDE_TREES: [&str; 2] = ["cn=compat", "cn=provisioning"];

/// A [`Layout`] with the schema's defaults filled in.
pub(crate) struct Mapper<'a> {
    pub(crate) layout: &'a Layout,
    /// Groups outside the search base count too.
    pub(crate) needs_every_group: bool,
    rules: &'a Rules,
    user: UserAttributes<'a>,
    group: GroupAttributes<'a>,
    login: LoginAttributes<'a>,
}

impl<'a> Mapper<'a> {
    pub(crate) fn new(layout: &'a Layout, rules: &'a Rules) -> Self {
        let (user, group) =
            (UserAttributes::new(layout, rules), GroupAttributes::new(layout, rules));
        Self {
            layout,
            needs_every_group: rules.token_groups,
            rules,
            user,
            group,
            login: LoginAttributes::new(layout),
        }
    }

    pub(crate) fn id_fields(&self) -> [String; 2] {
        let sid = self.nsscache().and_then(|nsscache| nsscache.sid_attribute());
        [self.user.uid, self.user.gid].map(|attribute| sid.unwrap_or(attribute).into())
    }

    fn nsscache(&self) -> Option<Nsscache<'_, 'a>> {
        self.layout.nsscache.as_ref().map(|rules| Nsscache { mapper: self, rules })
    }

    fn classes(&self, map: Map) -> &[&'a str] {
        match map {
            Map::User => &self.user.classes,
            Map::Group => &self.group.classes,
        }
    }

    pub(crate) fn filter(&self, map: Map) -> String {
        if self.layout.nsscache.is_some() && self.layout.has_filters(map) {
            return format!("({OBJECT_CLASS}=*)");
        }
        class_filter(self.classes(map))
    }

    /// Whether any map that is read needs such entries.
    pub(crate) fn needs(&self, map: Map) -> bool {
        match map {
            Map::User => self.layout.maps.needs_users(),
            Map::Group => self.layout.maps.read.contains(MapName::Group),
        }
    }

    /// Whether `entry` would match [`Self::filter`].
    pub(crate) fn is(&self, map: Map, entry: &Entry) -> bool {
        self.classes(map).iter().any(|class| entry.has(OBJECT_CLASS, class))
    }

    /// All that is read of an entry, besides its class.
    pub(crate) fn attributes(&self, map: Map) -> Vec<&'a str> {
        let mut all = match (self.nsscache(), map) {
            (Some(nsscache), _) => nsscache.attributes(map),
            (None, Map::User) => self.user.all(),
            (None, Map::Group) => self.group.all(),
        };
        if map == Map::User {
            let more = self.login.all().chain(lockout::attributes(self.layout));
            let more: Vec<_> = more.filter(|it| !all.contains(it)).collect();
            all.extend(more);
        }
        all
    }

    /// The attributes that name a group's members by DN.
    pub(crate) fn member_attributes(&self) -> &[&'a str] {
        &self.group.member_dns
    }

    pub(crate) fn add(&self, map: Map, entry: &Entry, to: &mut Entries) -> Result<(), TooLarge> {
        self.map(map, entry, to).add_to(to)
    }

    /// `to` numbers a group's members, and is otherwise left as it is.
    pub(crate) fn map(&self, map: Map, entry: &Entry, to: &mut Entries) -> Mapped {
        if self.is_in_side_tree(entry) {
            return Mapped::Nothing;
        }
        if map == Map::Group {
            return self.map_group(entry, false, to);
        }
        match self.user(entry) {
            Ok(Some(mut user)) => {
                self.login.attach(entry, &mut user);
                Mapped::User(user)
            }
            Ok(None) => Mapped::PassedOver {
                dn: entry.dn.as_str().into(),
                name: entry.text(self.user.name).unwrap_or_default(),
            },
            Err(reason) => Mapped::LeftOut(self.fault(map, entry, reason), None),
        }
    }

    /// A faulty group costs only itself, and not the groups above it.
    pub(crate) fn map_group(&self, entry: &Entry, is_outside: bool, to: &mut Entries) -> Mapped {
        let at = &self.group;
        let (group, fault) = match self.group(entry) {
            Ok(group) => (group, None),
            Err(reason) => {
                let name = entry.text(at.name).unwrap_or_default();
                let group = GroupEntry { name, kind: GroupKind::Faulty, ..GroupEntry::default() };
                (group, Some(self.fault(Map::Group, entry, reason)))
            }
        };
        let (member_names, member_dns) = self.members(entry, to);
        let (origin, line) = (origin(entry, &at.unique_id), entry.line);
        let group = GroupEntry { origin, line, member_names, member_dns, is_outside, ..group };
        match fault {
            None => Mapped::Group(group),
            Some(fault) => Mapped::LeftOut(fault, Some(group.into())),
        }
    }

    pub(crate) fn leave_out(
        &self,
        map: Map,
        entry: &Entry,
        reason: String,
        from: &mut Entries,
    ) -> Result<(), TooLarge> {
        Mapped::LeftOut(self.fault(map, entry, reason), None).add_to(from)
    }

    pub(crate) fn is_in_side_tree(&self, entry: &Entry) -> bool {
        self.layout.schema == Schema::Ipa && is_in_side_tree(&entry.dn)
    }

    fn fault(&self, map: Map, entry: &Entry, reason: String) -> Box<Fault> {
        let attribute = if map == Map::User { self.user.name } else { self.group.name };
        let name = match self.nsscache() {
            Some(nsscache) => nsscache.name(map, entry).ok(),
            None => names(entry, attribute).ok().map(|(name, _)| name),
        };
        Box::new(Fault { map, dn: entry.dn.clone(), line: entry.line, name, reason })
    }

    /// `None` for an entry that is not meant to be a POSIX user.
    fn user(&self, entry: &Entry) -> Result<Option<UserEntry>, String> {
        if let Some(nsscache) = self.nsscache() {
            return nsscache.user(entry).map(Some);
        }
        let at = &self.user;
        let sids = self.user_sids(entry)?;
        let lends_no_ids = !self.layout.maps.read.contains(MapName::Passwd);
        let (uid, gid, lacks) = if self.rules.id_mapping.is_some() || lends_no_ids {
            (0, 0, Lacks::Nothing)
        } else if self.rules.allocate_ids.is_some() {
            Lacks::of(entry.id(at.uid)?, entry.id(at.gid)?)
        } else {
            match (entry.id(at.uid)?, entry.id(at.gid)?) {
                (Some(uid), Some(gid)) => (uid, gid, Lacks::Nothing),
                (Some(uid), None) if self.rules.private_groups == PrivateGroups::All => {
                    (uid, uid, Lacks::Nothing)
                }
                (None, None) if !at.classes[0].eq_ignore_ascii_case(POSIX_ACCOUNT) => {
                    return Ok(None);
                }
                (None, _) => return Err(missing(at.uid)),
                (_, None) => return Err(missing(at.gid)),
            }
        };
        let (name, mut aliases) = names(entry, at.name)?;
        let addresses = entry.texts(at.principal).chain(entry.texts(at.email));
        aliases.extend(addresses.map(|address| Alias::Address(address.into())));
        aliases.shrink_to_fit();
        let gecos = entry.values(at.gecos).chain(entry.values(at.full_name)).next();
        let user = User {
            name,
            aliases,
            uid,
            gid,
            gecos: decode_text(gecos.unwrap_or_default()).into(),
            home: entry.text(at.home)?,
            shell: entry.text(at.shell)?,
            origin: origin(entry, &at.unique_id),
            disabled: lockout::is_disabled(entry, at, self.layout),
            expires: lockout::expiry(entry, at, self.layout),
            ..User::default()
        };
        let principal = entry.texts(at.principal).next().map(Into::into);
        Ok(Some(UserEntry { user, principal, line: entry.line, sids, lacks }))
    }

    fn user_sids(&self, entry: &Entry) -> Result<Option<Box<UserSids>>, String> {
        let Some([sid_at, group_at]) = self.user.sids else { return Ok(None) };
        let (own, rid) = (sid(entry, sid_at)?.flatten(), entry.id(group_at)?);
        if self.rules.id_mapping.is_some() && (own.is_none() || rid.is_none()) {
            return Err(missing(if own.is_none() { sid_at } else { group_at }));
        }
        Ok(own.map(|own| {
            Box::new(UserSids { own, primary_group: rid.map(|rid| Sid { rid, ..own }) })
        }))
    }

    /// The members' names and DNs, as `to` numbers them.
    fn members(&self, entry: &Entry, to: &mut Entries) -> (Vec<u32>, Vec<u32>) {
        if let Some(nsscache) = self.nsscache() {
            return nsscache.members(entry, to);
        }
        let at = &self.group;
        let member_names = at.member_names.iter().flat_map(|attribute| entry.values(attribute));
        let member_names = to.member_names(member_names);
        let member_dns = at.member_dns.iter().flat_map(|attribute| entry.texts(attribute));
        let member_dns = member_dns.map(|dn| to.member_dn(without_uid(dn))).collect();
        (member_names, member_dns)
    }

    /// The group without its members.
    fn group(&self, entry: &Entry) -> Result<GroupEntry, String> {
        if let Some(nsscache) = self.nsscache() {
            return nsscache.group(entry);
        }
        let at = &self.group;
        let is_mapped = self.rules.id_mapping.is_some();
        let gid = if is_mapped { None } else { entry.id(at.gid)? };
        let sid = at.sid.map_or(Ok(None), |attribute| sid(entry, attribute))?;
        let kind = match (sid, at.group_type.and_then(|it| entry.integer(it))) {
            (Some(None), _) => GroupKind::Builtin,
            (_, Some(bits)) if bits & SECURITY_ENABLED == 0 => GroupKind::Distribution,
            _ => GroupKind::Security,
        };
        let (name, aliases) = match names(entry, at.name) {
            Err(_) if gid.is_none() && !is_mapped => Default::default(),
            names => names?,
        };
        Ok(GroupEntry { name, aliases, gid, sid: sid.flatten(), kind, ..GroupEntry::default() })
    }
}

pub(crate) fn class_filter(classes: &[&str]) -> String {
    let tests: Vec<_> = classes.iter().map(|class| format!("({OBJECT_CLASS}={class})")).collect();
    if let [one] = &tests[..] { one.clone() } else { format!("(|{})", tests.concat()) }
}

/// The inner `None` is for a SID of no domain.
fn sid(entry: &Entry, attribute: &str) -> Result<Option<Option<Sid>>, String> {
    let parse = |value| {
        Sid::parse(value).ok_or_else(|| format!("its {attribute} is not a SID; correct it"))
    };
    entry.values(attribute).next().map(parse).transpose()
}

fn is_in_side_tree(entry: &str) -> bool {
    let normal = dn::normalize(entry);
    let top = normal.rsplit('\0').find(|rdn| !rdn.starts_with("dc="));
    top.is_some_and(|rdn| IPA_SIDE_TREES.contains(&rdn))
}

pub(crate) fn missing(attribute: &str) -> String {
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

fn origin(entry: &Entry, attributes: &[&str]) -> Origin {
    Origin { dn: entry.dn.as_str().into(), id: unique_id(entry, attributes) }
}

pub(crate) fn unique_id(entry: &Entry, attributes: &[&str]) -> Box<[u8]> {
    stored_id(attributes.iter().find_map(|it| entry.values(it).next()).unwrap_or_default())
}

/// A UUID in text is stored as its 16 bytes, and any other id as it is.
pub(crate) fn stored_id(id: &[u8]) -> Box<[u8]> {
    let digits: Vec<_> = id.iter().copied().filter(|&byte| byte != b'-').collect();
    let mut uuid = [0; 16];
    if hex::decode_to_slice(digits, &mut uuid).is_ok() { uuid.into() } else { id.into() }
}

/// A `uniqueMember` may end in `#'0101'B`, which is no part of the DN.
fn without_uid(member: &str) -> &str {
    member.strip_suffix("'B").and_then(|rest| rest.rsplit_once("#'")).map_or(member, |(dn, _)| dn)
}
