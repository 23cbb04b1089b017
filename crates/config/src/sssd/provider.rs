//! What `id_provider` implies: where the servers are, and whom to bind as.

use std::path::PathBuf;

use whosit_sources::{Base, Kerberos, Server, Trusts};

use super::ini::Section;
use crate::table::{BindMethod, SourceTable};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Provider {
    Ldap,
    Ad,
    Ipa,
}

impl Provider {
    pub(super) fn translate(self, domain: &Section<'_>, table: &mut SourceTable) {
        let name = match self {
            Self::Ldap => None,
            Self::Ad => domain.text("ad_domain"),
            Self::Ipa => domain.text("ipa_domain"),
        };
        let name = name.unwrap_or_else(|| table.name.clone());
        self.servers(domain, &name, table);
        self.kerberos(domain, &name, table);
        if self == Self::Ldap {
            table.trusts = Trusts::Ignore;
            return;
        }
        let own = if self == Self::Ad { "ad" } else { "ipa" };
        let trusts = [(own, Trusts::Check), ("none", Trusts::Ignore)];
        table.trusts = domain.choice("subdomains_provider", &trusts).unwrap_or_default();
        if self == Self::Ipa {
            table.ipa_host = domain.text("ipa_hostname");
            let realm = domain.text("krb5_realm").unwrap_or(name).to_lowercase();
            let accounts = format!("cn=accounts,dc={}", realm.replace('.', ",dc="));
            table.base.extend(Base::try_from(accounts).ok());
        } else if let Some(line) = domain.line("ad_enabled_domains") {
            table.trusts = Trusts::Ignore;
            if let Some(other) = line.list().iter().find(|it| !it.eq_ignore_ascii_case(&name)) {
                line.refuse(format!(
                    "whosit reads no trusted domain through this one; give {other} a [domain/{other}] \
                     of its own"
                ));
            }
        }
    }

    fn servers(self, domain: &Section<'_>, name: &str, table: &mut SourceTable) {
        let keys = match self {
            Self::Ldap => ["ldap_uri", "ldap_backup_uri"],
            Self::Ad => ["ad_server", "ad_backup_server"],
            Self::Ipa => ["ipa_server", "ipa_backup_server"],
        };
        let uses_ldaps = self == Self::Ad && domain.flag("ad_use_ldaps") == Some(true);
        let scheme = if uses_ldaps { "ldaps" } else { "ldap" };
        let discovered = || {
            let zone = domain.text("dns_discovery_domain").unwrap_or_else(|| name.into());
            let site = (self == Self::Ad).then(|| domain.text("ad_site")).flatten();
            let zones = site.map(|site| format!("{site}._sites.{zone}")).into_iter().chain([zone]);
            zones.map(|zone| format!("{scheme}+srv://{zone}")).collect()
        };
        let urls = |list: &str| {
            let mut urls = Vec::new();
            for item in list.split([',', ' ', '\t']).filter(|item| !item.is_empty()) {
                match self {
                    _ if item.eq_ignore_ascii_case("_srv_") => urls.extend(discovered()),
                    Self::Ldap => urls.push(Server::parse(item)?.0.to_string()),
                    _ if item.contains('/') => {
                        return Err(format!("write `{item}` as a host's name alone"));
                    }
                    _ => urls.push(Server::parse(&format!("{scheme}://{item}"))?.0.to_string()),
                }
            }
            Ok(urls)
        };
        let [first, backup] = keys.map(|key| domain.parse(key, urls));
        table.from = first.unwrap_or_else(discovered);
        table.from.extend(backup.unwrap_or_default());
        let is_guess = self == Self::Ldap && domain.line("dns_discovery_domain").is_none();
        if is_guess && domain.line(keys[0]).is_none() && !name.contains('.') {
            // `[domain/default]` is no zone to ask.
            table.from.remove(0);
        }
    }

    fn kerberos(self, domain: &Section<'_>, name: &str, table: &mut SourceTable) {
        let mechanisms = [
            ("EXTERNAL", BindMethod::Certificate),
            ("GSSAPI", BindMethod::Kerberos),
            ("GSS-SPNEGO", BindMethod::Kerberos),
        ];
        let is_implied = match self {
            Self::Ldap => false,
            Self::Ad => true,
            Self::Ipa => domain.line("ldap_default_bind_dn").is_none(),
        };
        let implied = is_implied.then_some(BindMethod::Kerberos);
        table.bind = domain.choice("ldap_sasl_mech", &mechanisms).or(implied);
        if table.bind != Some(BindMethod::Kerberos) {
            return;
        }
        if let Some(line) = domain.line("ldap_krb5_init_creds")
            && !line.value.eq_ignore_ascii_case("true")
        {
            line.refuse("whosit takes its ticket from a keytab; name one in ldap_krb5_keytab");
        }
        let first =
            |keys: &[&str]| keys.iter().filter_map(|key| domain.text(key)).reduce(|it, _| it);
        let realm = first(&["ldap_sasl_realm", "krb5_realm"]);
        table.kerberos = Kerberos {
            keytab_file: first(&["ldap_krb5_keytab", "krb5_keytab"]).map(|name| {
                PathBuf::from(name.trim_start_matches("WRFILE:").trim_start_matches("FILE:"))
            }),
            principal: domain.text("ldap_sasl_authid"),
            realm: realm.or_else(|| (self != Self::Ldap).then(|| name.to_uppercase())),
            hostname: first(&["ad_hostname", "ipa_hostname"]),
        };
    }
}
