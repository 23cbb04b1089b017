//! One `[[source]]` of whosit.toml, and the checks that make a source of it.

mod access;
mod feed;
mod nested;
mod nss;
mod scim;

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use whosit_directory::{IdMapping, MapName, MapSet, Rules};
use whosit_net::objects::Credentials;
use whosit_net::{Password, Secret, Tls};
use whosit_sources::{
    AccessLayout, AutomountLayout, Base, Bind, GroupLayout, Kerberos, Layout, Ldap, MapLayouts,
    NetgroupLayout, Nss, PasswordCheck, Referrals, Schema, Server, ShadowLayout, Source, Timeouts,
    Trusts, UserLayout, one_or_many,
};

use crate::Domain;
use crate::setting::anchor;
pub(crate) use access::AccessTable;
use feed::{Kind, local_path};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SourceTable {
    #[serde(with = "one_or_many")]
    pub(crate) from: Vec<String>,
    pub(crate) name: String,
    #[serde(with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    pub(crate) base: Vec<Base>,
    pub(crate) schema: Schema,
    pub(crate) bind: Option<BindMethod>,
    pub(crate) bind_dn: Option<String>,
    pub(crate) password_file: Option<PathBuf>,
    /// Only an sssd.conf can set this.
    #[serde(skip)]
    pub(crate) password: Option<Secret>,
    pub(crate) start_tls: Option<bool>,
    pub(crate) password_check: PasswordCheck,
    pub(crate) referrals: Referrals,
    pub(crate) trusts: Trusts,
    pub(crate) ipa_host: Option<String>,
    pub(crate) page_size: Option<NonZeroU16>,
    pub(crate) connect_timeout: Option<NonZeroU32>,
    pub(crate) reply_timeout: Option<NonZeroU32>,
    pub(crate) total_timeout: Option<NonZeroU32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) maps: Vec<MapName>,
    pub(crate) token_file: Option<PathBuf>,
    /// Only an nsscache.conf can set this.
    #[serde(skip)]
    pub(crate) token: Option<Secret>,
    pub(crate) proxy: Option<String>,
    pub(crate) retries: Option<u8>,
    /// These two are in seconds.
    pub(crate) retry_delay: Option<f64>,
    pub(crate) poll_interval: Option<f64>,
    pub(crate) allow_cleartext: bool,
    pub(crate) datacenter: Option<String>,
    pub(crate) endpoint: Option<String>,
    pub(crate) region: Option<String>,
    pub(crate) credentials: Credentials,
    pub(crate) credentials_file: Option<PathBuf>,
    /// For `nss:`, the users, and the groups with `@` before them, that no service lists.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) names: Vec<String>,
    /// A name beneath `from`, or a whole URL of the same kind.
    pub(crate) locations: BTreeMap<MapName, String>,
    /// The maps that other sources give.
    pub(crate) map: BTreeMap<MapName, SourceTable>,
    /// Its presence makes the source a SCIM server.
    pub(crate) scim: Option<whosit_sources::ScimSettings>,
    pub(crate) kerberos: Kerberos,
    pub(crate) tls: Tls,
    pub(crate) users: UserLayout,
    pub(crate) groups: GroupLayout,
    pub(crate) shadow: ShadowLayout,
    pub(crate) netgroups: NetgroupLayout,
    pub(crate) automount: AutomountLayout,
    pub(crate) nsscache: Option<whosit_sources::NsscacheRules>,
    pub(crate) rules: Rules,
    pub(crate) access: AccessTable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BindMethod {
    Simple,
    Certificate,
    Kerberos,
}

/// A problem, and the key of whosit.toml that it is best reported at.
pub(crate) struct Fault {
    pub(crate) key: &'static str,
    pub(crate) problem: String,
}

fn fault<T>(key: &'static str, problem: impl Into<String>) -> Result<T, Fault> {
    Err(Fault { key, problem: problem.into() })
}

impl SourceTable {
    /// Relative paths start from `dir`.
    pub(crate) fn into_domain(mut self, dir: &Path) -> Result<Domain, Fault> {
        self.check_rules()?;
        self.anchor(dir)?;
        let source = self.joined()?;
        let rules = Rules { access: self.access.rule()?, ..self.rules.clone() };
        Ok(Domain { name: self.name.clone(), source, rules, table: self })
    }

    fn anchor(&mut self, dir: &Path) -> Result<(), Fault> {
        let tls = &mut self.tls;
        let paths = [&mut tls.ca_file, &mut tls.ca_dir, &mut tls.cert_file, &mut tls.key_file];
        let secrets = [&mut self.password_file, &mut self.token_file, &mut self.credentials_file];
        anchor(dir, paths.into_iter().chain(secrets).chain([&mut self.kerberos.keytab_file]));
        // Locations are beneath `from`, if there is one.
        let own = self.locations.values_mut().filter(|_| self.from.is_empty()).collect::<Vec<_>>();
        let is_path = |place: &str| !place.contains("://") && !place.starts_with(Nss::PREFIX);
        for place in self.from.iter_mut().chain(own).filter(|place| is_path(place)) {
            match dir.join(&*place).into_os_string().into_string() {
                Ok(path) => *place = path,
                Err(path) => return fault("from", format!("{} is not UTF-8", path.display())),
            }
        }
        self.map.values_mut().try_for_each(|nested| nested.anchor(dir))
    }

    /// The source without those that are nested in it.
    fn source(&self) -> Result<Source, Fault> {
        let source = match self.kind()? {
            Kind::Ldap => self.ldap(),
            Kind::Scim => self.scim(),
            Kind::Nss => self.nss(),
            Kind::Local => self.local(local_path("from", self.from.first().map_or("", |it| it))?),
            kind @ (Kind::Web | Kind::Consul | Kind::S3 | Kind::Gcs) => self.feed(kind),
        }?;
        self.check_access(&source).map(|()| source)
    }

    /// The maps that are read from this source itself, and not from a nested one.
    pub(crate) fn own_maps(&self) -> MapSet {
        let has_scim_keys = self.scim.as_ref().is_some_and(|it| it.ssh_key.is_some());
        let is_wanted = |map: &MapName| match self.maps[..] {
            [] if *map == MapName::Sshkey && (has_scim_keys || self.is_directory()) => true,
            [] => *map <= MapName::Group || self.locations.contains_key(map),
            _ => self.maps.contains(map),
        };
        MapName::ALL.into_iter().filter(|it| is_wanted(it) && !self.map.contains_key(it)).collect()
    }

    fn check_rules(&self) -> Result<(), Fault> {
        let rules = &self.rules;
        if rules.min_id > rules.max_id {
            return fault("min_id", "`min_id` is above `max_id`, which would hide everybody");
        }
        if self.name.contains(|c: char| c.is_control() || ":,/@\\".contains(c)) {
            return fault("name", "a source's name becomes part of user names; use a DNS name");
        }
        if rules.qualified_names && self.name.is_empty() {
            return fault("qualified_names", "qualified names need the source to have a `name`");
        }
        if rules.token_groups && self.schema != Schema::Ad {
            return fault(
                "token_groups",
                "token groups are Active Directory's; set `schema = \"ad\"`",
            );
        }
        let allocation = rules.allocate_ids.as_ref().map_or(Ok(()), |it| it.check(rules));
        allocation.or_else(|(key, problem)| fault(key, problem))?;
        if self.nsscache.is_some()
            && (rules.id_mapping.is_some() || rules.allocate_ids.is_some() || rules.token_groups)
        {
            return fault(
                "from",
                "`[source.nsscache]` makes ids and groups its own way; remove it, or \
                 `id_mapping`, `allocate_ids` and `token_groups`",
            );
        }
        let mapping = rules.id_mapping.as_ref().map_or(Ok(()), IdMapping::check);
        mapping.or_else(|(key, problem)| fault(key, problem))
    }

    fn layout(&self, from_url: Vec<Base>) -> Layout {
        Layout {
            schema: self.schema,
            bases: if self.base.is_empty() { from_url } else { self.base.clone() },
            users: self.users.clone(),
            groups: self.groups.clone(),
            maps: MapLayouts {
                shadow: self.shadow.clone(),
                netgroups: self.netgroups.clone(),
                automount: self.automount.clone(),
                ..MapLayouts::default()
            },
            access: AccessLayout::default(),
            trusts: self.trusts,
            ipa_host: self.ipa_host.clone(),
            nsscache: self.nsscache.clone(),
        }
    }

    /// A directory gives SSH keys too, unless `maps` says otherwise.
    fn is_directory(&self) -> bool {
        match (self.kind(), &self.from[..]) {
            (Ok(Kind::Ldap), [_, ..]) => true,
            (Ok(Kind::Local), [from]) => {
                self.locations.is_empty() && local_path("from", from).is_ok_and(|it| !it.is_dir())
            }
            _ => false,
        }
    }

    fn with_maps(&self, mut layout: Layout) -> Layout {
        layout.maps.read = self.own_maps();
        layout.access = self.access_layout();
        layout
    }

    fn local(&self, path: PathBuf) -> Result<Source, Fault> {
        if path.is_dir() || !self.locations.is_empty() {
            return self.folder(path);
        }
        let layout = self.layout(Vec::new());
        let bases =
            [layout.user_bases(), layout.group_bases(), &self.netgroups.base, &self.automount.base];
        if bases.into_iter().flatten().any(Base::has_filter) {
            return fault(
                "base",
                "only a server can apply a filter; filter when you export the LDIF",
            );
        }
        Ok(Source::Ldif(path, self.with_maps(layout)))
    }

    fn ldap(&self) -> Result<Source, Fault> {
        let (mut servers, mut bases) = (Vec::new(), Vec::new());
        for url in &self.from {
            let (server, base) = Server::parse(url).or_else(|problem| fault("from", problem))?;
            servers.push(server);
            bases.extend(base);
        }
        bases.dedup();
        if bases.len() > 1 {
            return fault(
                "from",
                "the servers of one source must hold the same tree; give one base",
            );
        }
        if self.tls.key_file.is_some() && self.tls.cert_file.is_none() {
            return fault("key_file", "a client key needs its certificate");
        }
        let seconds = |set: Option<NonZeroU32>, default| {
            Duration::from_secs(set.map_or(default, NonZeroU32::get).into())
        };
        let ldap = Ldap {
            servers,
            bind: self.bind()?,
            start_tls: self.start_tls,
            tls: self.tls.clone(),
            password_check: self.password_check,
            page_size: self.page_size.map_or(1000, NonZeroU16::get),
            referrals: self.referrals,
            timeouts: Timeouts {
                connect: seconds(self.connect_timeout, 10),
                reply: seconds(self.reply_timeout, 60),
                total: seconds(self.total_timeout, 3600),
            },
        };
        Ok(Source::Ldap(Box::new(ldap), self.with_maps(self.layout(bases))))
    }

    fn bind(&self) -> Result<Bind, Fault> {
        let file = self.password_file.clone().map(Password::File);
        let password = file.or(self.password.clone().map(Password::Inline));
        match (self.bind, self.bind_dn.clone(), password) {
            (Some(BindMethod::Certificate), ..) if self.tls.cert_file.is_none() => {
                fault("bind", "a bind by certificate needs a client certificate")
            }
            (Some(BindMethod::Certificate), ..) => Ok(Bind::External),
            (Some(BindMethod::Kerberos), ..) => Ok(Bind::Kerberos(self.kerberos.clone())),
            (_, Some(dn), Some(password)) => Ok(Bind::Simple { dn, password }),
            (_, Some(_), None) => fault(
                "bind_dn",
                "a bind DN needs a password, in `password_file` (sssd.conf: ldap_default_authtok)",
            ),
            (None, None, None) => Ok(Bind::Anonymous),
            (_, None, _) => fault("password_file", "a simple bind needs a bind DN"),
        }
    }
}
