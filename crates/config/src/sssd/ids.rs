//! The options of sssd.conf that say how Windows's accounts get their ids and their groups.

use whosit_directory::{IdMapping, Rules};
use whosit_sources::Schema;

use super::ini::Section;
use super::provider::Provider;
use crate::note::Verdict;

pub(super) fn translate(
    domain: &Section<'_>,
    provider: Provider,
    schema: Schema,
    rules: &mut Rules,
) {
    let is_ad = provider == Provider::Ad;
    if provider != Provider::Ipa && domain.flag("ldap_id_mapping").unwrap_or(is_ad) {
        rules.id_mapping = Some(mapping(domain));
    }
    rules.token_groups =
        schema == Schema::Ad && domain.flag("ldap_use_tokengroups").unwrap_or(is_ad);
    rules.backslash_names = provider != Provider::Ldap;
    if schema == Schema::Ipa || rules.token_groups {
        rules.nesting = Rules::default().nesting;
        if let Some(line) = domain.line("ldap_group_nesting_level") {
            line.set(
                Verdict::Ignored,
                "as in SSSD, a user gets every group that the server counts",
            );
        }
    }
}

fn mapping(domain: &Section<'_>) -> IdMapping {
    let defaults = IdMapping::default();
    let number = |key, default| domain.number(&format!("ldap_idmap_{key}")).unwrap_or(default);
    if let Some(line) = domain.line("ldap_idmap_default_domain") {
        line.set(Verdict::Ignored, "it is only a label; ldap_idmap_default_domain_sid decides");
    }
    IdMapping {
        range_min: number("range_min", defaults.range_min),
        range_max: number("range_max", defaults.range_max),
        range_size: number("range_size", defaults.range_size),
        helper_table_size: number("helper_table_size", defaults.helper_table_size),
        autorid: domain.flag("ldap_idmap_autorid_compat").unwrap_or(defaults.autorid),
        default_domain_sid: domain.typed("ldap_idmap_default_domain_sid"),
        ..defaults
    }
}
