//! The address of an LDAP server.

use std::fmt;

use percent_encoding::percent_decode_str;
use url::Url;

use crate::base::Base;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Server {
    /// A name or an address, with no brackets.
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) is_ldaps: bool,
}

impl Server {
    /// Reads an LDAP URL (RFC 4516), which may also give a base, a scope and a filter.
    pub fn parse(text: &str) -> Result<(Self, Option<Base>), String> {
        if text.split('/').nth(2).unwrap_or(text).contains('@') {
            return Err("a server's URL must not hold a user or a password; use a bind DN".into());
        }
        let bad = |why: &str| format!("`{text}` {why}; write ldaps://HOST or ldap://HOST[:PORT]");
        let is_ldaps = match text.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase()) {
            Some(scheme) if scheme == "ldaps" || scheme == "ldap" => scheme == "ldaps",
            Some(_) => return Err(bad("is not a kind of server that whosit reads")),
            None => return Err(bad("has no scheme")),
        };
        let url = Url::parse(text).map_err(|error| bad(&format!("is not a URL ({error})")))?;
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_ascii_lowercase();
        if host.is_empty() || host.contains([',', '%']) {
            return Err(bad("does not name one host"));
        }
        let port = url.port().unwrap_or(if is_ldaps { 636 } else { 389 });

        let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
        let dn = decoded(url.path().trim_start_matches('/'));
        // The first part of the query lists attributes, which whosit chooses itself.
        let search = url.query().and_then(|query| query.split_once('?')).unwrap_or_default().1;
        let base = (!dn.is_empty()).then(|| Base::try_from(format!("{dn}?{}", decoded(search))));
        Ok((Self { host, port, is_ldaps }, base.transpose()?))
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, usual_port) = if self.is_ldaps { ("ldaps", 636) } else { ("ldap", 389) };
        if self.host.contains(':') {
            write!(f, "{scheme}://[{}]", self.host)?;
        } else {
            write!(f, "{scheme}://{}", self.host)?;
        }
        if self.port != usual_port {
            write!(f, ":{}", self.port)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_gives_the_server_and_the_search() {
        let (server, base) =
            Server::parse("LDAPS://[::1]:1636/ou=a%20b,dc=x?cn?one?(m=a@b)").unwrap();
        assert_eq!(server.to_string(), "ldaps://[::1]:1636");
        assert_eq!(String::from(base.unwrap()), "ou=a b,dc=x?onelevel?(m=a@b)");
        assert_eq!(Server::parse("ldap://h:389/").unwrap().1, None);
    }

    #[test]
    fn a_password_in_a_url_is_refused_and_not_repeated() {
        assert!(!Server::parse("ldap://me:hunter2@h").unwrap_err().contains("hunter2"));
    }

    #[test]
    fn a_bare_host_is_not_taken_for_plain_text() {
        assert!(
            Server::parse("dc2.hpc.test").unwrap_err().contains("`dc2.hpc.test` has no scheme")
        );
    }
}
