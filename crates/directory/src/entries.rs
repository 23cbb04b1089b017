//! What a source found, before any rule is applied.

use compact_str::CompactString;

use crate::allocate::{Allocated, Lacks};
use crate::dn;
use crate::finding::{Finding, LeftOut, Map};
use crate::limits::{MAX_GROUPS, MAX_MEMBERSHIPS, MAX_USERS, TooLarge};
use crate::maps::Input;
use crate::model::{Alias, Origin, User};
use crate::names::Names;
use crate::sid::{DomainSid, Sid};
use crate::trace::Hidden;

/// One whole read of one source.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entries {
    /// The attributes or fields that hold a user's uid and gid.
    pub id_fields: [String; 2],
    /// The domain's NetBIOS name. An empty one stands for a domain that takes `DOMAIN\name` all the same.
    pub flat_name: Option<String>,
    /// The other domains that SSSD would serve from this source.
    pub trusted_domains: Vec<DomainSid>,
    /// The users and groups are the machine's own, so system ids need no allow list.
    pub are_the_hosts: bool,
    /// Where the users' passwords are checked. It is stored as it is, for anybody to read.
    pub password_check: Vec<u8>,
    pub(crate) users: Vec<UserEntry>,
    pub(crate) groups: Vec<GroupEntry>,
    pub(crate) member_names: Names,
    pub(crate) member_dns: Names,
    /// By the number of a DN: that of the name which stands in for it, if it is no entry's.
    pub(crate) stand_ins: Vec<Option<u32>>,
    pub(crate) places: Places,
    pub(crate) findings: Vec<Finding>,
    pub(crate) hidden: Hidden,
    pub(crate) allocated: Option<Allocated>,
    pub(crate) maps: Input,
    pub(crate) users_seen: usize,
    pub(crate) groups_seen: usize,
    pub(crate) members_seen: usize,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct UserEntry {
    pub user: User,
    /// The Kerberos principal or UPN, for `%P` in a home.
    pub principal: Option<Box<str>>,
    /// The line in the source's file, or 0.
    pub line: u32,
    /// Under id mapping, the uid and the gid are made from these.
    pub sids: Option<Box<UserSids>>,
    pub lacks: Lacks,
}

#[derive(Clone, Debug, PartialEq)]
pub struct UserSids {
    pub own: Sid,
    pub primary_group: Option<Sid>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct GroupEntry {
    pub name: CompactString,
    pub aliases: Vec<Alias>,
    /// A group with no id is not served, but passes its members on to the groups that contain it.
    pub gid: Option<u32>,
    pub origin: Origin,
    /// The line in the source's file, or 0.
    pub line: u32,
    /// From [`Entries::member_name`].
    pub member_names: Vec<u32>,
    /// From [`Entries::member_dn`].
    pub member_dns: Vec<u32>,
    /// The users whose primary group it is. The resolver fills this in.
    pub primary_dns: Vec<u32>,
    pub sid: Option<Sid>,
    pub kind: GroupKind,
    /// It lies outside the search base, and was read for `token_groups` alone.
    pub is_outside: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GroupKind {
    #[default]
    Security,
    /// A mailing list of Active Directory.
    Distribution,
    /// One of Windows's own, whose SID belongs to no domain.
    Builtin,
    /// It has been reported as left out, and only passes its members on.
    Faulty,
}

impl GroupEntry {
    pub(crate) fn is_distribution(&self) -> bool {
        self.kind == GroupKind::Distribution
    }

    /// Whether SSSD would find it by name, given an id.
    pub(crate) fn has_name(&self) -> bool {
        self.kind == GroupKind::Security && !self.is_outside
    }
}

/// Names an entry in a report.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Places {
    pub(crate) user_file: String,
    pub(crate) group_file: String,
}

impl Places {
    pub(crate) fn of(&self, map: Map, dn: &str, line: u32) -> String {
        let file = match map {
            Map::User => &self.user_file,
            Map::Group => &self.group_file,
        };
        match (line, dn) {
            (0, "") => file.clone(),
            (0, _) => dn.to_owned(),
            (_, "") => format!("{file}:{line}"),
            _ => format!("{file}:{line} ({dn})"),
        }
    }
}

impl Entries {
    /// For a source whose entries have line numbers.
    pub fn in_files(user_file: String, group_file: String) -> Self {
        let id_fields = ["uid".into(), "gid".into()];
        Self { places: Places { user_file, group_file }, id_fields, ..Self::default() }
    }

    /// How many users and groups have been read, good or bad.
    pub fn seen(&self) -> (usize, usize) {
        (self.users_seen, self.groups_seen)
    }

    pub fn add_user(&mut self, user: UserEntry) -> Result<(), TooLarge> {
        self.count(Map::User)?;
        self.users.push(user);
        Ok(())
    }

    pub fn add_group(&mut self, group: GroupEntry) -> Result<(), TooLarge> {
        self.count(Map::Group)?;
        self.members_seen += group.member_names.len() + group.member_dns.len();
        if self.members_seen > MAX_MEMBERSHIPS {
            return Err(TooLarge::Memberships);
        }
        self.groups.push(group);
        Ok(())
    }

    pub fn member_name(&mut self, name: &str) -> u32 {
        self.member_names.add(name)
    }

    /// As [`Self::member_name`] for each, trimmed, and faster. What is not UTF-8 is no user's name.
    pub fn member_names<S: AsRef<[u8]>>(&mut self, names: impl Iterator<Item = S>) -> Vec<u32> {
        self.member_names.add_all(names)
    }

    pub fn member_dn(&mut self, member: &str) -> u32 {
        self.member_dns.add(&dn::normalize(member))
    }

    /// As [`Self::member_dn`], but if no user or group has the DN, the member is `name`.
    pub fn member_dn_or_name(&mut self, member: &str, name: &str) -> u32 {
        let number = self.member_dn(member);
        self.stand_ins.resize(self.member_dns.len(), None);
        self.stand_ins[number as usize].get_or_insert_with(|| self.member_names.add(name));
        number
    }

    /// The number that [`Self::member_dn`] has given to this DN.
    pub fn find_member_dn(&self, member: &str) -> Option<u32> {
        self.member_dns.find(&dn::normalize(member))
    }

    /// How many names and DNs have been given a number.
    pub fn distinct_members(&self) -> usize {
        self.member_names.len() + self.member_dns.len()
    }

    /// Makes it ready for groups whose members were numbered by `other`.
    pub fn with_members(self, other: &Self) -> Self {
        let (member_names, member_dns) = (other.member_names.clone(), other.member_dns.clone());
        Self { member_names, member_dns, stand_ins: other.stand_ins.clone(), ..self }
    }

    pub fn reserve(&mut self, users: usize, groups: usize) {
        self.users.reserve_exact(users);
        self.groups.reserve_exact(groups);
    }

    /// Notes an entry that the source could make no sense of.
    pub fn leave_out(
        &mut self,
        map: Map,
        (dn, line): (&str, u32),
        name: Option<&str>,
        reason: String,
    ) -> Result<(), TooLarge> {
        self.count(map)?;
        let (place, name) = (self.places.of(map, dn, line), name.map(str::to_owned));
        let entry = LeftOut { map, place, name, reason, served_before: false };
        self.findings.push(Finding::LeftOut(entry));
        Ok(())
    }

    /// Notes a user who is not meant to have an account. That is no fault, so only `explain` tells.
    pub fn pass_over(&mut self, name: &str, reason: &str) -> Result<(), TooLarge> {
        self.count(Map::User)?;
        self.hidden.add(Map::User, name, reason);
        Ok(())
    }

    pub fn warn(&mut self, message: String) {
        self.findings.push(Finding::warning(message));
    }

    fn count(&mut self, map: Map) -> Result<(), TooLarge> {
        let (seen, limit, error) = match map {
            Map::User => (&mut self.users_seen, MAX_USERS, TooLarge::Users),
            Map::Group => (&mut self.groups_seen, MAX_GROUPS, TooLarge::Groups),
        };
        *seen += 1;
        if *seen > limit { Err(error) } else { Ok(()) }
    }
}
