//! The `[slurm]` table of whosit.toml.

mod accounts;
mod gateway;
mod issuer;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use url::Url;
use whosit_net::Tls;

use crate::setting::{Fault, anchor};
pub use accounts::{
    ACCOUNT_NAMES, AccountRule, Accounts, LockedOut, UnknownUsers, is_account_name,
};
pub use gateway::Gateway;
pub use issuer::{Issuer, IssuerRule, SlurmTokens, Tokens};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Slurm {
    pub url: Endpoint,
    /// The HS256 key, as raw bytes.
    pub jwt_key_file: PathBuf,
    #[serde(default = "slurm_user")]
    pub slurm_user: String,
    #[serde(default)]
    pub tokens: Tokens,
    #[serde(default)]
    pub issuer: Vec<Issuer>,
    /// Unset, the system's CAs are trusted.
    pub ca_file: Option<PathBuf>,
    pub accounts: Option<Accounts>,
    #[serde(default)]
    pub gateway: Gateway,
}

/// Where slurmrestd listens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Endpoint {
    /// A scheme, a host and a port, and no path.
    Web(Url),
    Socket(PathBuf),
}

impl Slurm {
    pub fn tls(&self) -> Tls {
        Tls { ca_file: self.ca_file.clone(), ..Tls::default() }
    }

    /// Relative paths start from `dir`.
    pub(crate) fn check(&mut self, dir: &Path) -> Result<(), Fault> {
        self.jwt_key_file = dir.join(&self.jwt_key_file);
        anchor(dir, [&mut self.ca_file]);
        if let Endpoint::Socket(path) = &mut self.url {
            *path = dir.join(&path);
        }
        self.tokens.check()?;
        Issuer::check_all(&mut self.issuer, dir)?;
        self.gateway.check(dir)?;
        let is_secure = matches!(&self.url, Endpoint::Web(url) if url.scheme() == "https");
        if self.ca_file.is_some() && !is_secure {
            return Err(("ca_file", "it is of use only with an https:// `url`".into()));
        }
        self.accounts.iter().try_for_each(Accounts::check)?;
        if self.slurm_user.is_empty() {
            return Err(("slurm_user", "name the SlurmUser of slurm.conf".into()));
        }
        Ok(())
    }
}

impl TryFrom<String> for Endpoint {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if let Some(path) = text.strip_prefix("unix:") {
            let path = path.strip_prefix("//").unwrap_or(path);
            return if path.is_empty() { Err(BAD_URL) } else { Ok(Self::Socket(path.into())) };
        }
        let url = Url::parse(&text).map_err(|_| BAD_URL)?;
        let is_bare = url.as_str() == format!("{}/", url.origin().ascii_serialization());
        let is_web = matches!(url.scheme(), "http" | "https");
        (is_web && is_bare).then_some(Self::Web(url)).ok_or(BAD_URL)
    }
}

impl From<Endpoint> for String {
    fn from(endpoint: Endpoint) -> Self {
        endpoint.to_string()
    }
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Web(url) => f.write_str(url.as_str().trim_end_matches('/')),
            Self::Socket(path) => write!(f, "unix:{}", path.display()),
        }
    }
}

fn slurm_user() -> String {
    "slurm".into()
}

const BAD_URL: &str = "`url` says where slurmrestd listens, with no path or password: \
    \"http://HOST:6820\", \"https://HOST:6820\" or \"unix:/run/slurmrestd.socket\"";
