//! What a server's answers say of a password. An error means that this server has not judged it.

use jiff::Timestamp;

use crate::entry;
use crate::ldap::ber::{Elements, SEQUENCE};
use crate::ldap::failure::{Failure, code};
use crate::ldap::protocol::Outcome;

/// The control of draft-behera-ldap-password-policy.
pub(in crate::ldap) const PASSWORD_POLICY: &str = "1.3.6.1.4.1.42.2.27.8.5.1";

/// 389 Directory Server adds this unasked, also to a bind that succeeds.
const PASSWORD_EXPIRED: &str = "2.16.840.1.113730.3.4.4";

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error("the password is empty, or holds a NUL")]
    Empty,
    #[error(
        "the user's source checks no passwords; see `password_check` (sssd.conf: auth_provider)"
    )]
    NotOffered,
    #[error("the password is wrong")]
    Wrong,
    #[error("the password has expired; change it in the directory")]
    Expired,
    #[error("the password must be changed first; change it in the directory")]
    MustChange,
    #[error("the directory has locked the account")]
    Locked,
    #[error("the directory says that the account is disabled or has expired")]
    Closed,
    #[error("the directory allows no login at this time or from this machine")]
    Restricted,
    #[error("the directory took the bind for an anonymous one, which proves nothing")]
    Anonymous,
    #[error("the directory refused the bind (LDAP result {0}); see its log")]
    Other(u32),
}

pub(in crate::ldap) fn to_bind(outcome: &Outcome) -> Result<Result<(), Rejection>, Failure> {
    if let Some(rejection) = by_policy(outcome)? {
        return Ok(Err(rejection));
    }
    Ok(match outcome.code {
        code::SUCCESS => Ok(()),
        code::INVALID_CREDENTIALS => Err(by_active_directory(&outcome.text)),
        code::CONSTRAINT_VIOLATION
        | code::NO_SUCH_OBJECT
        | code::INAPPROPRIATE_AUTH
        | code::INSUFFICIENT_ACCESS
        | code::UNWILLING => Err(Rejection::Other(outcome.code)),
        _ => return Err(Failure::refused(outcome, "binding")),
    })
}

/// RFC 4532. Of a server that does not know the question, the bind's success has to do.
pub(in crate::ldap) fn to_who_am_i(outcome: &Outcome) -> Result<Result<(), Rejection>, Failure> {
    let who = String::from_utf8_lossy(&outcome.value).to_ascii_lowercase();
    let name = who.split_once(':').map_or("", |(_, name)| name.trim());
    let is_nobody = ["", "anonymous"].contains(&name)
        || ["\\anonymous logon", "\\guest"].iter().any(|end| name.ends_with(end));
    match outcome.code {
        code::SUCCESS if is_nobody => Ok(Err(Rejection::Anonymous)),
        code::SUCCESS | code::PROTOCOL_ERROR => Ok(Ok(())),
        _ => Err(Failure::refused(outcome, "asking who is bound")),
    }
}

/// FreeIPA lets an expired password bind, and so the first one that an administrator hands out.
pub(in crate::ldap) fn to_expiry(
    value: Option<&[u8]>,
    now: Timestamp,
) -> Result<Result<(), Rejection>, Failure> {
    let Some(value) = value else { return Ok(Ok(())) };
    let end = entry::time(value).ok_or_else(|| {
        let text = String::from_utf8_lossy(value);
        Failure::new(format!("the password's expiry `{text:.40}` is not a time; correct it"))
    })?;
    Ok(if now < end { Ok(()) } else { Err(Rejection::Expired) })
}

/// A bind also succeeds with a password that is good only for changing it.
fn by_policy(outcome: &Outcome) -> Result<Option<Rejection>, Failure> {
    const WARNING: u8 = 0xa0;
    const GRACE_LOGINS: u8 = 0x81;
    const ERROR: u8 = 0x81;
    let find = |oid: &str| outcome.controls.iter().find(|(name, _)| name == oid.as_bytes());
    let mut rejection = None;
    if let Some((_, value)) = find(PASSWORD_POLICY).filter(|(_, value)| !value.is_empty()) {
        let mut fields = Elements(value).within(SEQUENCE).ok_or_else(Failure::malformed)?;
        let is_grace = fields.within(WARNING).is_some_and(|mut it| it.take(GRACE_LOGINS).is_some());
        rejection = match fields.take(ERROR) {
            None if !fields.0.is_empty() => return Err(Failure::malformed()),
            None => is_grace.then_some(Rejection::Expired),
            Some([0]) => Some(Rejection::Expired),
            Some([1]) => Some(Rejection::Locked),
            Some([2]) => Some(Rejection::MustChange),
            Some(_) => Some(Rejection::Other(outcome.code)),
        };
    }
    Ok(rejection.or(find(PASSWORD_EXPIRED).map(|_| Rejection::Expired)))
}

/// Its message holds a Windows error, as in "AcceptSecurityContext error, data 532, v1db1".
fn by_active_directory(text: &str) -> Rejection {
    match text.split(", ").find_map(|part| part.strip_prefix("data ")) {
        Some("530" | "531") => Rejection::Restricted,
        Some("532") => Rejection::Expired,
        Some("533" | "701") => Rejection::Closed,
        Some("773") => Rejection::MustChange,
        Some("775") => Rejection::Locked,
        _ => Rejection::Wrong,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_control(oid: &str, value: &[u8]) -> Option<Result<(), Rejection>> {
        to_bind(&Outcome { controls: vec![(oid.into(), value.into())], ..Outcome::default() }).ok()
    }

    #[test]
    fn a_successful_bind_counts_only_if_the_policy_has_no_objection() {
        let policy = |value| with_control(PASSWORD_POLICY, value);
        assert_eq!(policy(&[0x30, 0]), Some(Ok(())));
        assert_eq!(policy(&[0x30, 5, 0xa0, 3, 0x80, 1, 60]), Some(Ok(())));
        assert_eq!(policy(&[0x30, 5, 0xa0, 3, 0x81, 1, 2]), Some(Err(Rejection::Expired)));
        assert_eq!(policy(&[0x30, 3, 0x81, 1, 2]), Some(Err(Rejection::MustChange)));
        assert_eq!(policy(&[0x30, 3, 0x81, 1, 9]), Some(Err(Rejection::Other(0))));
        assert_eq!(policy(&[0x30, 2, 0x81, 1]), None);
        assert_eq!(with_control(PASSWORD_EXPIRED, b"0"), Some(Err(Rejection::Expired)));
    }

    #[test]
    fn a_password_expires_at_its_time_in_any_form() {
        let noon = "2030-01-02T12:00:00Z".parse().unwrap();
        let judge = |end: &str| to_expiry(Some(end.as_bytes()), noon).ok();
        assert_eq!(judge("20300102120001.0Z"), Some(Ok(())));
        assert_eq!(judge("99991231235959Z"), Some(Ok(())));
        assert_eq!(judge("20300102130000+0100"), Some(Err(Rejection::Expired)));
        assert_eq!(judge("soon"), None);
    }

    #[test]
    fn a_bind_as_nobody_in_particular_does_not_count() {
        let judge = |code, who: &str| {
            to_who_am_i(&Outcome { code, value: who.into(), ..Outcome::default() }).ok()
        };
        for who in ["", "dn:", "dn: ", "u:NT AUTHORITY\\ANONYMOUS LOGON", "u:HPC\\Guest"] {
            assert_eq!(judge(code::SUCCESS, who), Some(Err(Rejection::Anonymous)), "{who}");
        }
        assert_eq!(judge(code::SUCCESS, "u:HPC\\alice"), Some(Ok(())));
        assert_eq!(judge(code::PROTOCOL_ERROR, ""), Some(Ok(())));
        assert_eq!(judge(code::UNWILLING, ""), None);
    }
}
