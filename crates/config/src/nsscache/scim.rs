//! The `scim_` keys, which only CoreWeave's fork of nsscache has.

use whosit_directory::{MapName, Rules};
use whosit_sources::{ScimSettings, ScimShadow};

use super::options::Options;
use super::{Wanted, add_retries, home};
use crate::table::SourceTable;

pub(super) fn server(options: Options<'_>) -> Result<SourceTable, String> {
    let mut scim = ScimSettings::of_nsscache();
    scim.max_pages = options.number("scim_max_cursor_pages").unwrap_or(scim.max_pages);
    let mut table = SourceTable {
        from: vec![options.needed("scim_base_url")?],
        token: options.secret("scim_auth_token", "NSSCACHE_SCIM_AUTH_TOKEN"),
        allow_cleartext: true,
        reply_timeout: options.seconds("scim_timeout"),
        scim: Some(scim),
        ..SourceTable::default()
    };
    let verify = options.word("scim_verify_ssl", "true yes on 1 false no off 0");
    table.tls.verify = !matches!(verify, Some("false" | "no" | "off" | "0"));
    add_retries(options, "scim", &mut table);
    Ok(table)
}

pub(super) fn add_users(options: Options<'_>, table: &mut SourceTable) {
    let scim = table.scim.get_or_insert_default();
    set(&mut scim.users_endpoint, options.text("scim_users_endpoint"));
    set(&mut scim.users_parameters, options.text("scim_users_parameters"));
    set(&mut scim.user_name, options.parse("scim_path_username", |it| it.parse()));
}

pub(super) fn add_map(
    &Wanted { map, options, .. }: &Wanted<'_>,
    table: &mut SourceTable,
    rules: &mut Rules,
) {
    let scim = table.scim.get_or_insert_default();
    let path = |name| options.parse(&format!("scim_path_{name}"), |it| it.parse());
    match map {
        MapName::Passwd => {
            (scim.uid, scim.gid) = (path("uid"), path("gid"));
            (scim.home, scim.shell) = (path("home_directory"), path("login_shell"));
            rules.default_shell = options.text("scim_default_shell").or(Some("/bin/bash".into()));
            rules.default_home = home("/home/%u".into()).ok();
            rules.override_home = options.parse("scim_override_home_directory", home);
        }
        MapName::Group => {
            set(&mut scim.groups_endpoint, options.text("scim_groups_endpoint"));
            set(&mut scim.groups_parameters, options.text("scim_groups_parameters"));
            set(&mut scim.group_name, path("groupname"));
            scim.group_gid = path("gid");
            // A single key is the users' own, from [DEFAULT], and finds nothing in a group.
            let is_of_members =
                options.text("scim_path_username").is_some_and(|it| it.contains('/'));
            scim.member_names = path("username").filter(|_| is_of_members);
        }
        MapName::Sshkey => scim.ssh_key = path("ssh_keys"),
        MapName::Shadow => {
            let days = |name| options.number(&format!("scim_shadow_default_{name}"));
            scim.shadow = ScimShadow {
                last_change: days("lstchg"),
                min: days("min"),
                max: days("max"),
                warn: days("warn"),
                inactive: days("inact"),
                expire: days("expire"),
                flag: days("flag"),
            };
        }
        MapName::Netgroup | MapName::Automount => {
            let reason = format!("SCIM has no {} map; give it another source", map.as_str());
            options.line("source").inspect(|line| line.refuse(reason));
        }
    }
}

fn set<T>(setting: &mut T, given: Option<T>) {
    if let Some(given) = given {
        *setting = given;
    }
}
