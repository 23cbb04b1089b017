//! The `[slurm.tokens]` and `[[slurm.issuer]]` tables of whosit.toml.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use url::Url;
use whosit_net::is_exposed;
use whosit_sources::one_or_many;

use crate::setting::{Fault, anchor};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tokens {
    /// Of a minted token, in seconds.
    pub lifetime: u64,
    /// Whether a minted token carries ids and groups as well as the name.
    pub identity: bool,
    pub slurm_tokens: SlurmTokens,
    /// Accounts outside the directory whose own Slurm tokens pass.
    pub local_users: Vec<String>,
    pub min_uid: u32,
    pub reserved_uids: Vec<u32>,
}

/// Whose tokens pass, of those that Slurm's key has signed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SlurmTokens {
    All,
    /// Not root's or SlurmUser's.
    Users,
    None,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Issuer {
    /// The `iss` of its tokens, to the letter.
    pub issuer: String,
    name: Option<String>,
    #[serde(deserialize_with = "one_or_many::deserialize")]
    pub audience: Vec<String>,
    claim: Option<String>,
    /// The one source of the snapshot in which the claim is looked up.
    pub source: Option<String>,
    #[serde(default)]
    pub allow_users: Vec<String>,
    #[serde(default)]
    pub allow_groups: Vec<String>,
    #[serde(default, rename = "rule")]
    pub rules: Vec<IssuerRule>,
    pub jwks_url: Option<String>,
    pub jwks_file: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
    pub token_file: Option<PathBuf>,
    #[serde(default)]
    pub allow_cleartext: bool,
    #[serde(default = "algorithms")]
    pub algorithms: Vec<String>,
    /// Seconds between fetches of the keys.
    #[serde(default = "poll_interval")]
    pub poll_interval: u64,
}

/// A token that has all these claims is this user.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IssuerRule {
    pub claims: BTreeMap<String, String>,
    pub user: String,
}

impl Default for Tokens {
    fn default() -> Self {
        Self {
            lifetime: 300,
            identity: true,
            slurm_tokens: SlurmTokens::All,
            local_users: Vec::new(),
            min_uid: 1000,
            // Debian's and Ubuntu's SlurmUser.
            reserved_uids: vec![64030],
        }
    }
}

impl Tokens {
    pub(super) fn check(&self) -> Result<(), Fault> {
        if !(10..=3600).contains(&self.lifetime) {
            return Err(("lifetime", "it must be from 10 to 3600 seconds".into()));
        }
        Ok(())
    }
}

impl Issuer {
    /// For logs and metrics.
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.issuer)
    }

    /// The name of a claim or, with a leading `/`, a JSON pointer to one.
    pub fn claim(&self) -> &str {
        self.claim.as_deref().unwrap_or("sub")
    }

    /// A place from which keys may be fetched. Whoever can change them on their way can be anyone.
    pub fn key_url(&self, text: &str) -> Result<Url, &'static str> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("keys can be fetched only from an https:// or http:// URL")?;
        if is_exposed(&url) && !self.allow_cleartext {
            return Err("the keys would cross the network unprotected; use https://, or set \
                        `allow_cleartext = true`");
        }
        Ok(url)
    }

    /// Relative paths start from `dir`.
    pub(super) fn check_all(issuers: &mut [Self], dir: &Path) -> Result<(), Fault> {
        for issuer in issuers.iter_mut() {
            anchor(dir, [&mut issuer.jwks_file, &mut issuer.ca_file, &mut issuer.token_file]);
        }
        for (at, issuer) in issuers.iter().enumerate() {
            if let Some((key, problem)) = issuer.fault(&issuers[..at]) {
                return Err((key, format!("for the issuer {:?}, {problem}", issuer.issuer)));
            }
        }
        Ok(())
    }

    fn fault(&self, earlier: &[Self]) -> Option<(&'static str, &'static str)> {
        let is_blank = |list: &[String]| list.is_empty() || list.iter().any(String::is_empty);
        let has_rules = !self.rules.is_empty();
        let is_fetched =
            self.jwks_url.is_some() || self.ca_file.is_some() || self.token_file.is_some();
        let faults = [
            (self.issuer.is_empty(), "issuer", "give the `iss` of its tokens"),
            (
                earlier.iter().any(|it| it.issuer == self.issuer),
                "issuer",
                "there are two tables; merge them",
            ),
            (
                ["", "slurm"].contains(&self.name())
                    || earlier.iter().any(|it| it.name() == self.name()),
                "name",
                "choose a `name` that is not \"slurm\" or another issuer's",
            ),
            (is_blank(&self.audience), "audience", "give the `aud` of tokens meant for Slurm"),
            (self.claim().is_empty(), "claim", "name the claim that holds the user's name"),
            (
                has_rules && (self.claim.is_some() || self.source.is_some()),
                "rule",
                "the rules alone choose the user; remove `claim` and `source`",
            ),
            (
                self.rules.iter().any(|rule| rule.claims.is_empty() || rule.user.is_empty()),
                "rule",
                "each rule needs a `user` and one or more `claims`",
            ),
            (
                !has_rules && self.allow_users.is_empty() && self.allow_groups.is_empty(),
                "issuer",
                "say whom it may speak for, with `allow_groups`, `allow_users` (\"*\" is \
                 everyone) or [[slurm.issuer.rule]]",
            ),
            (
                self.jwks_file.is_some() && is_fetched,
                "jwks_file",
                "nothing is fetched; remove `jwks_url`, `ca_file` and `token_file`",
            ),
            (
                self.algorithms.is_empty()
                    || !self.algorithms.iter().all(|it| ALGORITHMS.contains(&it.as_str())),
                "algorithms",
                "choose from RS256, RS384, RS512, PS256, PS384, PS512, ES256, ES384 and EdDSA",
            ),
            (
                !(1..=86_400).contains(&self.poll_interval),
                "poll_interval",
                "give 1 to 86400 seconds",
            ),
        ];
        let fault = faults.into_iter().find(|(is_at_fault, ..)| *is_at_fault);
        fault.map(|(_, key, problem)| (key, problem)).or_else(|| {
            match (&self.jwks_file, &self.jwks_url) {
                (Some(_), _) => None,
                (None, Some(url)) => Some(("jwks_url", self.key_url(url).err()?)),
                (None, None) => Some(("issuer", self.key_url(&self.issuer).err()?)),
            }
        })
    }
}

fn algorithms() -> Vec<String> {
    ALGORITHMS.map(Into::into).into()
}

fn poll_interval() -> u64 {
    300
}

const ALGORITHMS: [&str; 9] =
    ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA"];
