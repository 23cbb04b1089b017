//! Puts Kerberos's failures into an administrator's words.

use std::net::IpAddr;
use std::path::Path;

use super::gssapi::Status;
use super::keytab::Principal;
use crate::FileError;

/// Codes of krb5.h. The first ones are those of RFC 4120, counted from `BASE`.
const BASE: i32 = -1_765_328_384;
pub(super) const CLIENT_UNKNOWN: i32 = BASE + 6;
const SERVICE_UNKNOWN: i32 = BASE + 7;
const NO_COMMON_CIPHER: i32 = BASE + 14;
const CLIENT_REVOKED: i32 = BASE + 18;
const KEY_EXPIRED: i32 = BASE + 23;
const PREAUTH_FAILED: i32 = BASE + 24;
const BAD_INTEGRITY: i32 = BASE + 31;
const TICKET_EXPIRED: i32 = BASE + 32;
const TICKET_NOT_YET_VALID: i32 = BASE + 33;
const CLOCK_SKEW: i32 = BASE + 37;
const REPLY_SKEW: i32 = -1_765_328_236;
const REALM_UNKNOWN: i32 = -1_765_328_230;
const KDC_UNREACHABLE: i32 = -1_765_328_228;
const REALM_UNRESOLVED: i32 = -1_765_328_164;

#[derive(Debug, thiserror::Error)]
pub enum KerberosError {
    /// The fault is with this machine or the KDC, so no other server would do better.
    #[error("{0}")]
    Login(String),
    #[error("{0}")]
    Server(String),
    #[error("the KDC did not answer in time")]
    TimedOut,
}

impl KerberosError {
    pub(super) fn no_library(error: &libloading::Error) -> Self {
        let cause = std::error::Error::source(error).unwrap_or(error);
        Self::Login(format!(
            "a Kerberos bind needs MIT's library ({cause}); install libgssapi-krb5-2 (Debian, \
             Ubuntu) or krb5-libs (RHEL)"
        ))
    }

    pub(super) fn keytab(error: &FileError) -> Self {
        Self::Login(format!(
            "{error}; join this machine to the domain, or name a keytab that this user may read in \
             `keytab_file` (sssd.conf: krb5_keytab or ldap_krb5_keytab)"
        ))
    }

    pub(super) fn no_principal(keytab: &Path, wanted: &str, all: &[Principal]) -> Self {
        let some: Vec<_> = all.iter().take(8).map(Principal::to_string).collect();
        Self::Login(format!(
            "{} has no key for {wanted}; set `principal` (sssd.conf: ldap_sasl_authid) to one that \
             it has, such as {}",
            keytab.display(),
            some.join(" or ")
        ))
    }

    pub(super) fn login(status: &Status, client: &Principal, keytab: &Path) -> Self {
        let cure = match status.code {
            CLIENT_UNKNOWN => {
                "the KDC knows no such account; join the domain again, or set `principal` \
                 (sssd.conf: ldap_sasl_authid), on Active Directory to the computer's NAME$"
            }
            PREAUTH_FAILED | BAD_INTEGRITY | KEY_EXPIRED => {
                "the key is out of date; fetch a new keytab, or join the domain again"
            }
            CLIENT_REVOKED => "the account is disabled or locked; enable it",
            NO_COMMON_CIPHER => "the KDC takes none of its ciphers; fetch a keytab with AES keys",
            code => general_cure(code),
        };
        let keytab = keytab.display();
        Self::Login(format!("cannot log in as {client} with {keytab}: {cure} (Kerberos: {status})"))
    }

    pub(super) fn ticket(status: &Status, host: &str) -> Self {
        let cure = match status.code {
            SERVICE_UNKNOWN if host.parse::<IpAddr>().is_ok() => {
                "Kerberos knows servers by name; call this one by its full name, not its address"
            }
            SERVICE_UNKNOWN => {
                "the KDC knows no such service; call the server by its own full name, not an \
                 alias, or register this service principal name"
            }
            code => general_cure(code),
        };
        Self::Server(format!("no ticket for ldap/{host}: {cure} (Kerberos: {status})"))
    }

    pub(super) fn exchange(status: Status) -> Self {
        Self::Server(format!(
            "the server did not prove who it is; check its keytab and both machines' clocks \
             (Kerberos: {status})"
        ))
    }
}

fn general_cure(code: i32) -> &'static str {
    match code {
        CLOCK_SKEW | REPLY_SKEW | TICKET_EXPIRED | TICKET_NOT_YET_VALID => {
            "this machine's clock and the KDC's are too far apart; set both by NTP"
        }
        REALM_UNKNOWN | REALM_UNRESOLVED => {
            "no KDC is known for the realm; name one in /etc/krb5.conf, or use the domain's DNS"
        }
        KDC_UNREACHABLE => "no KDC answers; check /etc/krb5.conf, and the network to port 88",
        _ => "run again with KRB5_TRACE=/dev/stderr to see why",
    }
}
