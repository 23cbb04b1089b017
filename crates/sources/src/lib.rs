//! Reads a directory, whole or not at all, once or continually.
#![forbid(unsafe_code)]

mod access;
mod base;
mod entry;
mod feed;
mod files;
mod flat;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod layout;
mod ldap;
mod ldif;
mod lines;
mod map_layouts;
mod mapper;
mod nss;
mod pattern;
mod scim;
mod tables;
mod watch;

use std::fmt;
use std::path::PathBuf;

use whosit_directory::{Entries, MapName, MapSet, Rules};

pub use access::{AccessLayout, ExpirePolicy, Filter};
pub use base::Base;
pub use feed::{Feed, Service};
pub use files::MapFiles;
pub use flat::file_name;
pub use layout::{Attribute, GroupLayout, Layout, Schema, Trusts, UserLayout, one_or_many};
pub use ldap::{
    Bind, Kerberos, Ldap, PasswordCheck, PasswordChecker, PasswordError, Referrals, Rejection,
    Server, Timeouts, TlsHistory, TlsMemory,
};
pub use map_layouts::{AutomountLayout, HashAttribute, MapLayouts, NetgroupLayout, ShadowLayout};
use mapper::Mapper;
pub use mapper::NsscacheRules;
pub use nss::Nss;
pub use pattern::Pattern;
pub use scim::{Scim, ScimPath, ScimSettings, ScimShadow};
pub use watch::{Pace, Reading, Watch};

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Ldap(Box<Ldap>, Layout),
    Ldif(PathBuf, Layout),
    /// A folder, and the files that are read, which need not be in it.
    Files(PathBuf, MapFiles),
    Feed(Box<Feed>),
    Scim(Box<Scim>),
    Nss(Nss),
    /// Each part gives only its maps. The one with passwd comes first.
    Joined(Vec<(MapSet, Source)>),
}

/// Is told how many users and groups have been read so far.
pub type Progress<'a> = &'a dyn Fn((usize, usize));

impl Source {
    pub fn gives_users(&self) -> bool {
        let users = MapName::Passwd;
        match self {
            Self::Ldap(_, layout) | Self::Ldif(_, layout) => layout.maps.read.contains(users),
            Self::Files(_, files) => files.iter().any(|(map, _)| *map == users),
            Self::Feed(feed) => feed.urls.iter().any(|(map, _)| *map == users),
            Self::Nss(_) => true,
            Self::Scim(scim) => scim.maps.contains(users),
            Self::Joined(parts) => parts.iter().any(|(maps, _)| maps.contains(users)),
        }
    }

    pub fn read(
        &self,
        rules: &Rules,
        tls: &mut TlsMemory<'_>,
        progress: Progress<'_>,
    ) -> Result<Entries, Error> {
        match self {
            Self::Ldap(ldap, layout) => ldap.read(&Mapper::new(layout, rules), tls, progress),
            Self::Ldif(path, layout) => ldif::read(path, &Mapper::new(layout, rules), progress),
            Self::Files(_, files) => files::read(files, progress),
            Self::Feed(feed) => feed.read(progress),
            Self::Nss(nss) => nss.read(progress),
            Self::Scim(scim) => scim.read(rules, progress),
            Self::Joined(parts) => {
                let mut all = Entries::default();
                for (maps, source) in parts {
                    all.absorb(source.read(rules, tls, progress)?, *maps);
                }
                Ok(all)
            }
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ldap(ldap, _) => {
                let servers: Vec<_> = ldap.servers.iter().map(Server::to_string).collect();
                f.write_str(&servers.join(", "))
            }
            Self::Ldif(path, _) | Self::Files(path, _) => path.display().fmt(f),
            Self::Feed(feed) => feed.fmt(f),
            Self::Nss(_) => f.write_str(Nss::PREFIX),
            Self::Scim(scim) => scim.fmt(f),
            Self::Joined(parts) => {
                f.write_str(&Vec::from_iter(parts.iter().map(|it| it.1.to_string())).join(" and "))
            }
        }
    }
}

/// Why a source could not be read whole: each place that was tried, with the cause and the cure.
#[derive(Debug, thiserror::Error)]
#[error("{}", self.lines().collect::<Vec<_>>().join("; "))]
pub struct Error(Vec<(String, String)>);

impl Error {
    fn at(place: impl fmt::Display, problem: impl fmt::Display) -> Self {
        Self(vec![(place.to_string(), problem.to_string())])
    }

    fn no_thread(place: impl fmt::Display, error: &std::io::Error) -> Self {
        Self::at(place, format!("cannot start a thread: {error}; raise the limit on tasks"))
    }

    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(place, problem)| format!("{place}: {problem}"))
    }
}
