//! The `[slurm.gateway]` table of whosit.toml.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::setting::{Fault, address, anchor, check_seconds};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Gateway {
    #[serde(deserialize_with = "address")]
    pub listen: SocketAddr,
    pub cert_file: Option<PathBuf>,
    /// By default the key is looked for in `cert_file`.
    pub key_file: Option<PathBuf>,
    /// Of a request, in bytes.
    pub max_body: usize,
    /// At slurmrestd at once.
    pub max_requests: usize,
    pub max_connections: usize,
    /// For how many seconds slurmrestd may be silent.
    pub reply_timeout: f64,
    /// For a job that has none. Empty, none is added.
    pub path: String,
}

impl Default for Gateway {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 6821).into(),
            cert_file: None,
            key_file: None,
            max_body: 8 << 20,
            max_requests: 64,
            max_connections: 1024,
            reply_timeout: 300.0,
            path: "/usr/local/bin:/usr/bin:/bin".into(),
        }
    }
}

impl Gateway {
    /// Relative paths start from `dir`.
    pub(super) fn check(&mut self, dir: &Path) -> Result<(), Fault> {
        anchor(dir, [&mut self.cert_file, &mut self.key_file]);
        let is_count = |count| (1..=1_000_000).contains(&count);
        let count = "it must be from 1 to 1000000";
        let fault = if self.key_file.is_some() && self.cert_file.is_none() {
            ("key_file", "a key needs its certificate, in `cert_file`")
        } else if self.max_body == 0 {
            ("max_body", "it must be 1 byte or more")
        } else if !is_count(self.max_requests) {
            ("max_requests", count)
        } else if !is_count(self.max_connections) {
            ("max_connections", count)
        } else {
            return check_seconds("reply_timeout", self.reply_timeout);
        };
        Err((fault.0, fault.1.into()))
    }
}
