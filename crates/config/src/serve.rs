//! The `[serve]` table of whosit.toml.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Homes;
use crate::setting::{Fault, address, anchor, check_seconds};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Serve {
    /// Unset, no port is opened.
    #[serde(deserialize_with = "address")]
    pub listen: Option<SocketAddr>,
    pub cert_file: Option<PathBuf>,
    /// By default the key is looked for in `cert_file`.
    pub key_file: Option<PathBuf>,
    pub token_file: Option<PathBuf>,
    pub anonymous: bool,
    pub max_connections: usize,
    /// Unset, no socket is made.
    pub nscd_socket: Option<PathBuf>,
    /// Where a passwd and a group file are kept current.
    pub files_dir: Option<PathBuf>,
    /// Whether the password socket is opened.
    pub check_passwords: bool,
    /// These three are in seconds.
    pub poll_interval: f64,
    pub full_read: f64,
    pub heartbeat: f64,
    /// Unset, no homes are made.
    pub homes: Option<Homes>,
}

impl Default for Serve {
    fn default() -> Self {
        Self {
            listen: None,
            cert_file: None,
            key_file: None,
            token_file: None,
            anonymous: false,
            max_connections: 10_000,
            nscd_socket: None,
            files_dir: None,
            check_passwords: false,
            poll_interval: 2.0,
            full_read: 3600.0,
            heartbeat: 30.0,
            homes: None,
        }
    }
}

impl Serve {
    /// Whether followers can fetch the store here.
    pub fn offers_store(&self) -> bool {
        self.token_file.is_some() || self.anonymous
    }

    /// Relative paths start from `dir`.
    pub(crate) fn check(&mut self, dir: &Path, is_publisher: bool) -> Result<(), Fault> {
        let files = [&mut self.cert_file, &mut self.key_file, &mut self.token_file];
        anchor(dir, files.into_iter().chain([&mut self.nscd_socket, &mut self.files_dir]));
        check_seconds("poll_interval", self.poll_interval)?;
        check_seconds("full_read", self.full_read)?;
        check_seconds("heartbeat", self.heartbeat)?;
        let access = if self.anonymous { "anonymous" } else { "token_file" };
        let no_port = "it needs a port; add `listen`, such as \"0.0.0.0:9470\"";
        let faults = [
            (self.max_connections == 0, "max_connections", "it must be 1 or more"),
            (
                self.key_file.is_some() && self.cert_file.is_none(),
                "key_file",
                "a key needs its certificate, in `cert_file`",
            ),
            (self.cert_file.is_some() && self.listen.is_none(), "cert_file", no_port),
            (
                self.anonymous && self.token_file.is_some(),
                "anonymous",
                "it would make `token_file` pointless; remove one of them",
            ),
            (
                self.offers_store() && !is_publisher,
                access,
                "only a publisher has a store to serve; add `[publish]`, or remove this",
            ),
            (self.offers_store() && self.listen.is_none(), access, no_port),
        ];
        let fault = faults.into_iter().find(|(is_at_fault, ..)| *is_at_fault);
        let fault = fault.map(|(_, key, problem)| (key, problem));
        let fault = fault.or_else(|| self.homes.as_ref()?.fault());
        fault.map_or(Ok(()), |(key, problem)| Err((key, problem.into())))
    }
}
