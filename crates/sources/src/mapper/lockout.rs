//! Whether an account is disabled or locked, and when it expires.

use jiff::Timestamp;

use super::attributes::{ACCOUNT_LOCK, LOCKED_TIME, UserAttributes, one};
use crate::access::ExpirePolicy;
use crate::entry::{self, Entry};
use crate::layout::{Attribute, Layout, Schema};

/// Any other time is a passing lock after wrong passwords, which does not end the account.
/// slapd takes it with or without the seconds.
const LOCKED_FOR_GOOD: [&str; 2] = ["000001010000Z", "00000101000000Z"];

const OWN_POLICY: &str = "pwdPolicySubentry";
const LOCKOUT_TIME: &str = "lockoutTime";
const ACCOUNT_CONTROL: &str = "userAccountControl";
const ACCOUNT_EXPIRES: &str = "accountExpires";
const SHADOW_EXPIRE: &str = "shadowExpire";

/// A bit of `userAccountControl`.
const ACCOUNT_DISABLE: i64 = 2;

/// From 1601, where Windows counts from, to 1970.
const WINDOWS_EPOCH_SECONDS: i64 = 11_644_473_600;

/// The mark that wrong passwords leave. Only the server can say whether it still holds.
pub(crate) enum PasswordLock {
    Windows,
    /// `since` is `None` if it cannot be read.
    Policy {
        since: Option<i64>,
        policy: Option<String>,
    },
}

/// What is read here besides the schema's own attributes.
pub(super) fn attributes(layout: &Layout) -> Vec<&str> {
    let access = &layout.access;
    let mut all = match access.expire_policy {
        None => vec![],
        Some(ExpirePolicy::Shadow) => vec![SHADOW_EXPIRE],
        Some(ExpirePolicy::Ad) => vec![account_control(layout), ACCOUNT_EXPIRES],
    };
    all.push(if layout.schema == Schema::Ad { LOCKOUT_TIME } else { OWN_POLICY });
    all.extend(access.lock_attribute.as_ref().map(Attribute::as_str));
    all
}

pub(super) fn is_disabled(entry: &Entry<'_>, at: &UserAttributes<'_>, layout: &Layout) -> bool {
    let has_bit = |control| entry.integer(control).is_some_and(|bits| bits & ACCOUNT_DISABLE != 0);
    let by_schema = match at.account_control {
        Some(control) => has_bit(control),
        None => entry.has(ACCOUNT_LOCK, "true") || is_locked_for_good(entry),
    };
    let access = &layout.access;
    by_schema
        || (access.expire_policy == Some(ExpirePolicy::Ad) && has_bit(account_control(layout)))
        || access.lock_attribute.as_ref().is_some_and(|it| entry.has(it.as_str(), "true"))
}

/// In seconds since 1970.
pub(super) fn expiry(entry: &Entry<'_>, at: &UserAttributes<'_>, layout: &Layout) -> Option<u64> {
    // Both 0 and the largest number mean "never".
    let ticks = |it| entry.integer(it).filter(|it| (1..i64::MAX).contains(it)).map(windows_seconds);
    // Like -1, 0 stands for "never" in SSSD, and tools write both.
    let days = |it| entry.integer(it).filter(|&days| days > 0)?.checked_mul(86_400);
    let by_schema = match layout.schema {
        Schema::Ad => ticks(at.expires),
        Schema::Ipa => time(entry, at.expires),
        _ => days(at.expires),
    };
    let by_policy = layout.access.expire_policy.and_then(|policy| match policy {
        ExpirePolicy::Shadow => days(SHADOW_EXPIRE),
        ExpirePolicy::Ad => ticks(ACCOUNT_EXPIRES),
    });
    Some(by_schema.into_iter().chain(by_policy).min()?.max(1).unsigned_abs())
}

pub(crate) fn password_lock(entry: &Entry<'_>, layout: &Layout) -> Option<PasswordLock> {
    if layout.access.ignore_password_locks {
        return None;
    }
    if layout.schema == Schema::Ad {
        return entry.integer(LOCKOUT_TIME).filter(|&it| it != 0).map(|_| PasswordLock::Windows);
    }
    entry.values(LOCKED_TIME).next().filter(|_| !is_locked_for_good(entry))?;
    let policy = entry.texts(OWN_POLICY).next().map(Into::into);
    Some(PasswordLock::Policy { since: time(entry, LOCKED_TIME), policy })
}

/// Windows counts in tenths of a microsecond.
pub(super) fn windows_seconds(ticks: i64) -> i64 {
    ticks / 10_000_000 - WINDOWS_EPOCH_SECONDS
}

fn is_locked_for_good(entry: &Entry<'_>) -> bool {
    LOCKED_FOR_GOOD.iter().any(|time| entry.has(LOCKED_TIME, time))
}

fn account_control(layout: &Layout) -> &str {
    one(&layout.users.account_control, ACCOUNT_CONTROL)
}

fn time(entry: &Entry<'_>, attribute: &str) -> Option<i64> {
    let time = entry::time(entry.values(attribute).next()?)?;
    (time < Timestamp::MAX).then(|| time.as_second())
}
