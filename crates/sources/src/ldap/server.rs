//! The address of an LDAP server, or of a domain whose DNS names its servers.

use std::fmt;
use std::net::IpAddr;

use percent_encoding::percent_decode_str;
use url::Url;

use crate::base::Base;

const LDAP_PORT: u16 = 389;
const LDAPS_PORT: u16 = 636;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Server {
    /// A name or an address, with no brackets.
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) is_ldaps: bool,
    pub(super) kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Named,
    /// `ldap+srv://` or `ldaps+srv://`: the host is a domain.
    Domain,
    /// One of this domain's servers.
    FoundIn(Box<Server>),
}

impl Server {
    /// Reads an LDAP URL (RFC 4516), which may also give a base, a scope and a filter.
    pub fn parse(text: &str) -> Result<(Self, Option<Base>), String> {
        if text.split('/').nth(2).unwrap_or(text).contains('@') {
            return Err("a server's URL must not hold a user or a password; use a bind DN".into());
        }
        let bad = |why: &str| format!("`{text}` {why}; write ldaps://HOST or ldap://HOST[:PORT]");
        let scheme = text.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
        let (is_ldaps, kind) = match scheme.as_deref() {
            Some("ldap") => (false, Kind::Named),
            Some("ldaps") => (true, Kind::Named),
            Some("ldap+srv") => (false, Kind::Domain),
            Some("ldaps+srv") => (true, Kind::Domain),
            Some(_) => return Err(bad("is not a kind of server that whosit reads")),
            None => return Err(bad("has no scheme")),
        };
        let url = Url::parse(text).map_err(|error| bad(&format!("is not a URL ({error})")))?;
        let mut host =
            url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_ascii_lowercase();
        if host.is_empty() || host.contains([',', '%']) {
            return Err(bad("does not name one host"));
        }
        if kind == Kind::Domain {
            host.truncate(host.trim_end_matches('.').len());
            if url.port().is_some() || !is_domain(&host) {
                return Err(format!(
                    "`{text}` does not name a DNS domain; write ldap+srv://DOMAIN or \
                     ldaps+srv://DOMAIN, with no port and no _ldap._tcp"
                ));
            }
        }
        let port = url.port().unwrap_or(if is_ldaps { LDAPS_PORT } else { LDAP_PORT });

        let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
        let dn = decoded(url.path().trim_start_matches('/'));
        // The first part of the query lists attributes, which whosit chooses itself.
        let search = url.query().and_then(|query| query.split_once('?')).unwrap_or_default().1;
        let base = (!dn.is_empty()).then(|| Base::try_from(format!("{dn}?{}", decoded(search))));
        Ok((Self { host, port, is_ldaps, kind }, base.transpose()?))
    }

    /// A server of this domain. The records give the port for ldap://, and none give the other.
    pub(super) fn found(&self, host: String, port: u16) -> Self {
        let port = if self.is_ldaps { LDAPS_PORT } else { port };
        Self { host, port, is_ldaps: self.is_ldaps, kind: Kind::FoundIn(Box::new(self.clone())) }
    }

    /// The item of `from` that led here.
    pub(super) fn listed(&self) -> &Self {
        match &self.kind {
            Kind::FoundIn(domain) => domain,
            Kind::Named | Kind::Domain => self,
        }
    }
}

fn is_domain(name: &str) -> bool {
    name.len() <= 253 - "_ldap._tcp.".len()
        && name.split('.').all(|label| (1..=63).contains(&label.len()))
        && !name.starts_with("_ldap.")
        && name.parse::<IpAddr>().is_err()
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, usual_port) =
            if self.is_ldaps { ("ldaps", LDAPS_PORT) } else { ("ldap", LDAP_PORT) };
        if self.kind == Kind::Domain {
            write!(f, "{scheme}+srv://{}", self.host)?;
        } else if self.host.contains(':') {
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
    fn a_domain_is_written_as_it_was_read() {
        for text in ["ldap+srv://hpc.test", "ldaps+srv://paris._sites.hpc.test"] {
            assert_eq!(Server::parse(text).unwrap().0.to_string(), text);
        }
        assert_eq!(Server::parse("LDAP+SRV://HPC.test./"), Server::parse("ldap+srv://hpc.test"));
        for bad in ["hpc.test:389", "127.0.0.1", "[::1]", "a..b", ".", "_ldap._tcp.hpc.test"] {
            assert!(Server::parse(&format!("ldap+srv://{bad}")).unwrap_err().contains("DOMAIN"));
        }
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
