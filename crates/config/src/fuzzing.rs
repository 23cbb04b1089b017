//! Properties of the readers of the three kinds of config.

use std::path::Path;

use toml::Value;

use crate::file::File;
use crate::{Checked, convert};

whosit_fuzzing::targets! {
    whosit_toml: WHOSIT_TOML,
    sssd_conf: SSSD_CONF,
    nsscache_conf: NSSCACHE_CONF,
}

// The format is told by content, so the three differ only in their samples.
use config as nsscache_conf;
use config as sssd_conf;
use config as whosit_toml;

const FOLDER: &str = "/nonexistent";

/// Every note names a line of the file, and what `convert` writes means the same.
fn config(input: &[u8]) -> bool {
    let Some(Checked { notes, losses, config: Some(config) }) = load(input) else { return false };
    let (folder, passwords) = (Path::new(FOLDER), Path::new("password"));
    let Ok(converted) = convert(&config, (&notes, &losses), folder, Some(passwords)) else {
        return true;
    };
    let Some(again) = load(converted.toml.as_bytes()) else { return true };
    let Some(same) = again.config else { panic!("{:?} in\n{}", again.notes, converted.toml) };
    let meaning = |config: &crate::Config| {
        let domains = config.domains.iter().map(|it| (it.name.clone(), it.rules.clone()));
        (Vec::from_iter(domains), config.guard, config.scope.clone())
    };
    assert_eq!(meaning(&same), meaning(&config), "{}", converted.toml);
    true
}

fn load(input: &[u8]) -> Option<Checked> {
    let file = File::decode(&Path::new(FOLDER).join("config"), input);
    if file.text.parse().is_ok_and(|table: toml::Table| leaves_the_folder(&table.into(), false)) {
        return None;
    }
    let (mut notes, mut losses) = (Vec::new(), Vec::new());
    let config = crate::read(&file, &mut notes, &mut losses);
    let lines = 1..=file.text.split('\n').count();
    for note in &notes {
        assert!(note.place.line.is_none_or(|line| lines.contains(&line)), "{note}");
        assert!(note.verdict != crate::Verdict::Refused || !note.reason.is_empty(), "{note}");
    }
    Some(Checked::new(config, notes, losses))
}

/// Reading a config opens what it includes, which must not be a file of this machine's.
fn leaves_the_folder(value: &Value, is_opened: bool) -> bool {
    match value {
        Value::Table(table) => {
            table.iter().any(|(key, it)| leaves_the_folder(it, key == "from" || key == "include"))
        }
        Value::Array(items) => items.iter().any(|it| leaves_the_folder(it, is_opened)),
        Value::String(path) if is_opened => {
            let path = path.trim().to_ascii_lowercase();
            path.starts_with('/') || path.starts_with("file:") || path.contains("..")
        }
        _ => false,
    }
}

const WHOSIT_TOML: [&str; 3] = [
    r#"[[source]]
from = ["ldaps://a.example.org", "ldap+srv://example.org"]
base = "dc=example,dc=org?one?(a=b)"
bind_dn = "cn=reader,dc=example,dc=org"
password_file = "password"
maps = ["passwd", "group", "sshkey"]
access = { allow_groups = ["hpc"], filter = "(!(a=b))" }
map.sshkey = { from = "s3://example/keys", locations.sshkey = "all.json" }
[source.rules]
case = "lower"
default_home = "/home/%d/%u"
name_format = "%1$s@%2$s"
id_mapping = { range_min = 200000, slices = { "S-1-5-21-1-2-3" = 0 } }
[scope]
groups = ["hpc"]
[publish]
key_file = "key"
[serve]
listen = "127.0.0.1:9470"
token_file = "token"
"#,
    r#"[[source]]
from = "https://idp.example.org/scim/v2"
token_file = "token"
scim = { strip_suffix = "@example.org", uid = "ids[type eq \"uid\"].value" }
rules.allocate_ids = { range_min = 200000, range_max = 300000, uids = { a = 41001 } }
"#,
    r#"store = { url = "s3://example/whosit", region = "eu-west-1", credentials_file = "aws" }
follow.trusted_keys = ["key.pub"]
[slurm]
url = "http://127.0.0.1:6820"
jwt_key_file = "jwt.key"
accounts.rule = [{ group = "hpc-*", account = "*", parent = "projects" }]
[[slurm.issuer]]
issuer = "https://login.example.org"
audience = "slurm"
rule = [{ claims = { sub = "runner" }, user = "svc-ci" }]
"#,
];

const SSSD_CONF: [&str; 2] = [
    "[sssd]\ndomains = x.org\nservices = nss, pam, ssh\n[nss]\nfilter_users = root, bob\n\
     override_homedir = /home/%u\n; a comment\n[domain/x.org]\nid_provider = ldap\n\
     ldap_uri = ldaps://a.x.org, ldaps://b.x.org\nldap_search_base = dc=x,dc=org?subtree?(a=b)\n\
     ldap_schema = rfc2307bis\nldap_default_bind_dn = cn=r,dc=x\nldap_default_authtok = secret\n\
     ldap_default_authtok_type = password\nldap_tls_reqcert = demand\nmin_id = 1000\n\
     ldap_group_nesting_level = 3\naccess_provider = ldap\nldap_access_order = filter, expire\n\
     ldap_access_filter = memberOf=cn=hpc,dc=x\nldap_account_expire_policy = shadow\n\
     ldap_network_timeout = 5\nenumerate = True\n",
    "[sssd]\ndomains = HPC.test\n[domain/HPC.test]\nid_provider = ad\nad_server = _srv_, dc1.hpc.test\n\
     ldap_id_mapping = true\nldap_idmap_range_min = 200000\nldap_idmap_range_size = 200000\n\
     ldap_idmap_default_domain_sid = S-1-5-21-1-2-3\nuse_fully_qualified_names = true\n\
     full_name_format = %1$s@%2$s\nfallback_homedir = /home/%d/%u\nauto_private_groups = hybrid\n\
     access_provider = simple\nsimple_allow_groups = Domain Users@hpc.test\n",
];

const NSSCACHE_CONF: [&str; 2] = [
    "[DEFAULT]\nsource = ldap\ncache = files\nmaps = passwd, group, shadow,\n  netgroup\n\
     timestamp_dir = /var/lib/nsscache\nfiles_dir = /etc\nfiles_cache_filename_suffix = cache\n\
     top = dc=x,dc=org\nldap_uri = ldaps://a.x.org\nldap_base: ou=people,%(top)s\n\
     ldap_filter = (objectclass=posixAccount)\nldap_bind_dn = 'cn=r,dc=x'\n\
     ldap_bind_password = \"100%%\"\nldap_offset = 1000\nldap_uidregex = ^(.*)@x\n\
     [group]\nldap_base = ou=groups,%(top)s\nldap_rfc2307bis = 1\n",
    "[DEFAULT]\nsource = http\ncache = files\nmaps = passwd, group\nfiles_dir = /etc\n\
     timestamp_dir = /var/lib/nsscache\nhttp_passwd_url = https://x.org/passwd\n\
     [group]\nsource = s3\ns3_bucket = maps\ns3_group_object = group.json\n",
];
