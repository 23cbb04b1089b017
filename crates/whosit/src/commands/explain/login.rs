//! Whether a user may log in to this machine, and by which rule.

use std::io;

use serde::Serialize;
use whosit_login::Verdict;
use whosit_snapshot::{Snapshot, User};
use whosit_store::Generation;

use crate::machine::verdict;
use crate::output::line;

#[derive(Serialize)]
pub(super) struct Login {
    allowed: bool,
    /// Why not.
    reason: Option<String>,
    /// Her source's, if one was applied.
    rule: Option<String>,
    hosts: Vec<String>,
}

impl Login {
    pub(super) fn of(generation: &Generation, snapshot: &Snapshot<'_>, user: &User<'_>) -> Self {
        let reason = match verdict(generation, snapshot, user.name) {
            Verdict::Allowed(_) => None,
            Verdict::Refused(refusal) => Some(refusal.to_string()),
            Verdict::Local => Some("a local account has this name, and comes first".into()),
            Verdict::Unknown => Some("she is not found under this name".into()),
        };
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            allowed: reason.is_none(),
            reason,
            rule: snapshot.domain_of(user).and_then(|domain| domain.access_rule()).map(text),
            hosts: user.notes.hosts().map(text).collect(),
        }
    }

    pub(super) fn print(&self) -> io::Result<()> {
        match &self.reason {
            Some(reason) => line(format_args!("login   refused here: {reason}"))?,
            None => line("login   allowed here")?,
        }
        self.rule.iter().try_for_each(|rule| line(format_args!("rule    {rule}")))?;
        if !self.hosts.is_empty() {
            line(format_args!("hosts   {}", self.hosts.join(", ")))?;
        }
        Ok(())
    }
}
