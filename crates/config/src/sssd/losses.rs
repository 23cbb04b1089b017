//! What SSSD does under a config, besides answering for users and groups.

use super::ini::{Ini, Section};
use crate::note::{Loss, Place};

/// It marks the lines that it reads, so their verdicts must have been taken.
pub(super) fn find(ini: &Ini, enabled: &[(String, Place)]) -> Vec<Loss> {
    let mut losses = Vec::new();
    for (name, _) in enabled {
        let section = ini.section(&format!("domain/{name}"));
        let domain = Domain { section, sssd: ini.section("sssd") };
        losses.extend(domain.features().into_iter().filter_map(|(because, feature, instead)| {
            Some(Loss { domain: name.clone(), feature, because: because?, instead })
        }));
    }
    losses
}

struct Domain<'a> {
    section: Section<'a>,
    sssd: Section<'a>,
}

/// The setting that turns a feature on, if one does; the feature; and what to use instead.
type Feature = (Option<String>, &'static str, &'static str);

const DIRECTORIES: &[&str] = &["ldap", "ad", "ipa"];
const JOINED: &[&str] = &["ad", "ipa"];

impl Domain<'_> {
    fn features(&self) -> Vec<Feature> {
        let auth = ["auth_provider", "id_provider"];
        let logins = self.provider(&auth, &["ldap", "krb5", "ad", "ipa", "idp"]);
        let has_one_password = self.provider(&["ldap_schema", "id_provider"], JOINED).is_some();
        let unchecked: &[_] = if has_one_password { &["idp"] } else { &["idp", "krb5"] };
        let chpass = ["chpass_provider", "auth_provider", "id_provider"];
        let is_ad = self.provider(&["id_provider"], &["ad"]);
        let renews = self.section.text("ad_maximum_machine_account_password_age");
        let updates_dns = match self.section.flag("dyndns_update") {
            Some(true) => self.provider(&["id_provider"], JOINED).and(self.on("dyndns_update")),
            Some(false) => None,
            None => is_ad.clone(),
        };
        let is_off = self.provider(&["ad_gpo_access_control"], &["disabled", "permissive"]);
        let group_policy =
            self.provider(&["access_provider"], &["ad"]).filter(|_| is_off.is_none());
        vec![
            (self.provider(&auth, unchecked), "password logins", "keep pam_sss, or use SSH keys"),
            (
                self.provider(&auth, &["krb5", "ad", "ipa"]),
                "Kerberos tickets at login",
                "keep pam_sss, or use pam_krb5 or kinit",
            ),
            (
                logins.and(self.on("cache_credentials")),
                "password logins while the directory is down",
                "keep pam_sss, or use SSH keys",
            ),
            (
                self.provider(&chpass, &["ldap", "krb5", "ad", "ipa"]),
                "password changes",
                "keep pam_sss, or use kpasswd or ldappasswd",
            ),
            (
                self.provider(&["access_provider"], &["krb5", "ipa", "proxy"]).or(group_policy),
                "limits on who may log in",
                "keep pam_sss, or say who may with `access_provider = simple` or a filter",
            ),
            (
                is_ad.filter(|_| renews.is_none_or(|days| days != "0")),
                "renewal of the machine's password",
                "run `adcli update` from a timer",
            ),
            (
                updates_dns,
                "dynamic DNS updates",
                "run `nsupdate -g` from a timer, or give the machine a fixed record",
            ),
            (
                self.service("sudo", "sudo_provider"),
                "sudo rules from the directory",
                "keep SSSD for `sudoers: sss`, or write rules for directory groups in sudoers.d",
            ),
            (
                self.service("autofs", "autofs_provider"),
                "autofs's lookups through `automount: sss`",
                "run `whosit export automount` from a timer, and use `automount: files`",
            ),
        ]
    }

    /// The first of `keys` that is set decides, as each is the default of the one before.
    fn provider(&self, keys: &[&str], wanted: &[&str]) -> Option<String> {
        let line = keys.iter().find_map(|key| self.section.line(key))?;
        let is_wanted = wanted.iter().any(|it| it.eq_ignore_ascii_case(&line.value));
        self.setting(&line.key).filter(|_| is_wanted)
    }

    /// systemd can start a service that `services` lacks, so a provider by name counts too.
    fn service(&self, name: &str, key: &str) -> Option<String> {
        let provider = self.provider(&[key, "id_provider"], DIRECTORIES)?;
        if self.section.line(key).is_some() { Some(provider) } else { self.lists(name) }
    }

    fn lists(&self, service: &str) -> Option<String> {
        let is_listed = self.sssd.list("services")?.iter().any(|it| it == service);
        is_listed.then(|| format!("{service} in services"))
    }

    fn on(&self, key: &str) -> Option<String> {
        self.setting(key).filter(|_| self.section.flag(key) == Some(true))
    }

    fn setting(&self, key: &str) -> Option<String> {
        self.section.text(key).map(|value| format!("{key} = {value}"))
    }
}
