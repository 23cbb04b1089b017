//! The `[slurm.accounts]` table of whosit.toml.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};
use whosit_directory::guard;

use crate::setting::{Fault, address, check_percent};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Accounts {
    /// An association is whosit's if, and only if, it has this comment.
    pub comment: String,
    /// Unset, it is slurmrestd's own.
    pub cluster: Option<String>,
    pub locked_out: LockedOut,
    pub unknown_users: UnknownUsers,
    /// Whether slurmctld may be made to read its config again, if it has no uid for a user.
    pub reconfigure: bool,
    pub mass_count: usize,
    pub mass_percent: f64,
    /// For health and metrics. Unset, no port is opened.
    #[serde(deserialize_with = "address")]
    pub listen: Option<SocketAddr>,
    pub rule: Vec<AccountRule>,
}

/// What becomes of the associations of a user who is disabled, expired or locked.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LockedOut {
    Remove,
    Keep,
}

/// What becomes of a new user whom slurmctld cannot look up yet.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum UnknownUsers {
    Wait,
    Add,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "RuleTable")]
pub struct AccountRule {
    /// A name, or a pattern with one `*`.
    pub group: String,
    /// A `*` stands for what the group's matched. Unset, it is the group's name.
    pub account: Option<String>,
    pub parent: Option<String>,
}

/// A rule is checked as it is parsed, so that a refusal has that rule's line.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleTable {
    group: String,
    account: Option<String>,
    parent: Option<String>,
}

impl Default for Accounts {
    fn default() -> Self {
        let guard::Settings { mass_count, mass_percent, .. } = guard::Settings::default();
        Self {
            comment: "managed by whosit".into(),
            cluster: None,
            locked_out: LockedOut::Remove,
            unknown_users: UnknownUsers::Wait,
            reconfigure: false,
            mass_count,
            mass_percent,
            listen: None,
            rule: Vec::new(),
        }
    }
}

impl Accounts {
    pub fn is_mass(&self, removed: usize, of: usize) -> bool {
        let Self { mass_count, mass_percent, .. } = *self;
        guard::Settings { mass_count, mass_percent, ..Default::default() }.is_mass(removed, of)
    }

    pub(super) fn check(&self) -> Result<(), Fault> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || " _-.:".contains(c);
        let comment = &self.comment;
        let (key, problem) = if self.rule.is_empty() {
            ("", "`[slurm.accounts]` has no rule; add `[[slurm.accounts.rule]]`, with a `group`")
        } else if comment.is_empty() || comment.trim() != comment || !comment.chars().all(is_plain)
        {
            ("comment", "write a few words, of ASCII letters, digits and _ - . :")
        } else if self.cluster.as_deref().is_some_and(|it| !is_account_name(it)) {
            ("cluster", "write the name as `sacctmgr show cluster` prints it")
        } else {
            return check_percent("mass_percent", self.mass_percent);
        };
        Err((key, problem.into()))
    }
}

impl TryFrom<RuleTable> for AccountRule {
    type Error = String;

    fn try_from(RuleTable { group, account, parent }: RuleTable) -> Result<Self, String> {
        let stars = group.matches('*').count();
        if group.is_empty() || stars > 1 {
            return Err("`group` takes a name, or a pattern with one `*`".into());
        }
        if account.as_ref().is_some_and(|it| it.matches('*').count() > stars) {
            return Err("`account` may have one `*`, and only if `group` has one".into());
        }
        let example = account.as_ref().map(|it| it.replace('*', "x"));
        for (key, name) in [("account", &example), ("parent", &parent)] {
            if name.as_deref().is_some_and(|it| !is_account_name(it)) {
                return Err(format!("`{key}` {ACCOUNT_NAMES}"));
            }
        }
        if account.as_deref() == Some("root") {
            return Err("`root` is the top of Slurm's tree; name an account below it".into());
        }
        if account.is_some() && account == parent {
            return Err("an account cannot be its own `parent`".into());
        }
        Ok(Self { group, account, parent })
    }
}

pub const ACCOUNT_NAMES: &str = "must be 1 to 128 of a to z, 0 to 9, `_`, `-` and `.`";

/// Slurm's commands put names in lower case and split them at commas, and slurmdbd puts them in SQL.
pub fn is_account_name(name: &str) -> bool {
    let is_plain = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-' | b'.');
    (1..=128).contains(&name.len()) && name.bytes().all(is_plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(text: &str) -> String {
        match toml::from_str::<Accounts>(text) {
            Ok(accounts) => accounts.check().unwrap_err().1,
            Err(error) => error.message().into(),
        }
    }

    #[test]
    fn a_rule_that_cannot_work_is_refused() {
        for (rule, cause) in [
            ("group = '*-*'", "one `*`"),
            ("group = 'hpc'\naccount = 'p-*'", "only if `group` has one"),
            ("group = 'hpc'\naccount = 'Physics'", "a to z"),
            ("group = 'hpc'\nparent = 'a,b'", "`parent` must be"),
            ("group = 'hpc'\naccount = 'root'", "top of Slurm's tree"),
        ] {
            assert!(refusal(&format!("[[rule]]\n{rule}")).contains(cause), "{rule}");
        }
        assert!(refusal("").contains("has no rule"));
    }

    #[test]
    fn an_empty_comment_would_claim_every_association() {
        assert!(refusal("comment = ''\n[[rule]]\ngroup = 'hpc'").contains("a few words"));
    }
}
