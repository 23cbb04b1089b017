//! Each map's lines, as nsscache writes them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use whosit_login::local::PASSWD_FILES;
use whosit_snapshot::{Access, Error, Shadows, Snapshot, User};

use super::table::Table;
use crate::accounts::Reserved;
use crate::{line, read_joined};

/// One generation, on one machine.
pub struct Content<'a> {
    pub(super) snapshot: Snapshot<'a>,
    shadows: Shadows<'a>,
    local: Reserved,
}

/// nsscache's lines depend a little on the kind of source, and scripts depend on them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Ldap,
    Scim,
    Files,
}

impl<'a> Content<'a> {
    /// Reads this machine's own accounts.
    pub fn new(snapshot: Snapshot<'a>, shadows: Shadows<'a>) -> Result<Self, crate::Error> {
        let passwd = read_joined(&PASSWD_FILES.map(|it| OsStr::from_bytes(it.to_bytes()).into()))?;
        Ok(Self { snapshot, shadows, local: Reserved::parse(&passwd) })
    }

    pub(super) fn passwd(&self) -> Result<Table, Error> {
        let mut table = Table::default();
        for user in self.snapshot.users() {
            let user = user?;
            table.line(|out| line::passwd(&user, "x", out));
        }
        Ok(table)
    }

    pub(super) fn group(&self, dialect: Dialect) -> Result<Table, Error> {
        let (mut table, password) =
            (Table::default(), if dialect == Dialect::Ldap { "*" } else { "x" });
        for group in self.snapshot.groups() {
            table.line(|out| line::group(&group?, password, out))?;
        }
        Ok(table)
    }

    pub(super) fn shadow(&self) -> Result<Table, Error> {
        let mut table = Table::default();
        for user in self.snapshot.users() {
            let user = user?;
            if let Some(shadow) = self.shadows.of(&self.snapshot, &user)?
                && !self.local.clash_with(&user)
            {
                table.line(|out| line::shadow(user.name, &shadow, out));
            }
        }
        Ok(table)
    }

    /// Whatever reads this file knows of no lock-out, so those who are shut out have no keys in it.
    pub(super) fn sshkey(&self, dialect: Dialect, now: u64) -> Result<Table, Error> {
        let mut table = Table::default();
        for user in self.snapshot.users() {
            let user @ User { notes, .. } = user?;
            let is_shut_out = notes.is_disabled()
                || notes.is_locked()
                || notes.expires().is_some_and(|at| at <= now)
                || matches!(self.snapshot.access(&user), Access::Refused { .. })
                || self.snapshot.has_unknown_critical_section();
            if !is_shut_out && notes.ssh_keys().next().is_some() && !self.local.clash_with(&user) {
                table.line(|out| keys(&user, dialect, out));
            }
        }
        Ok(table)
    }

    pub(super) fn netgroup(&self) -> Result<Table, Error> {
        let mut table = Table::default();
        for group in self.snapshot.netgroups() {
            table.line(|out| line::netgroup(&group?, out))?;
        }
        Ok(table)
    }
}

/// A Python list, except for the one key that nsscache can take from a file.
fn keys(user: &User<'_>, dialect: Dialect, out: &mut Vec<u8>) {
    out.extend_from_slice(user.name);
    out.push(b':');
    let mut keys = user.notes.ssh_keys();
    if let (Dialect::Files, Some(only), None) = (dialect, keys.next(), keys.next()) {
        return out.extend_from_slice(only);
    }
    for (place, key) in user.notes.ssh_keys().enumerate() {
        out.extend_from_slice(if place == 0 { b"[" } else { b", " });
        let quote = if key.contains(&b'\'') && !key.contains(&b'"') { b'"' } else { b'\'' };
        out.push(quote);
        for &byte in key {
            out.extend((byte == quote || byte == b'\\').then_some(b'\\'));
            out.push(byte);
        }
        out.push(quote);
    }
    out.push(b']');
}
