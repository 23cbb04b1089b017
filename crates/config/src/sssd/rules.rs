//! The options of sssd.conf that change what is answered for an entry.

use whosit_directory::{Case, HomeTemplate, PrivateGroups, Rules, SystemIds};

use super::ini::Section;
use crate::note::Verdict;

/// `is_ad` is for `id_provider = ad`, which has defaults of its own.
pub(super) fn translate(
    domain: &Section<'_>,
    nss: &Section<'_>,
    sssd: &Section<'_>,
    is_ad: bool,
) -> Rules {
    let defaults = Rules::default();
    let either = domain.or(nss);
    let both = |key| [nss.list(key), domain.list(key)].into_iter().flatten().flatten();
    // SSSD hides root unless told otherwise, and says nothing of it.
    let hidden =
        |key| both(key).chain(["root".to_owned()]).collect::<std::collections::BTreeSet<_>>();
    let cases = [("true", Case::Exact), ("false", Case::Lower), ("preserving", Case::Preserve)];
    let cases = if is_ad { &cases[1..] } else { &cases };
    let private = [
        ("false", PrivateGroups::Off),
        ("true", PrivateGroups::All),
        ("hybrid", PrivateGroups::Hybrid),
    ];
    let unless_zero = |key| domain.number::<u32>(key).filter(|&id| id != 0);
    let home_root = either.text("homedir_substring").unwrap_or_else(|| "/home".into());
    let home = |key| either.parse(key, |template| home_template(template, &home_root));
    // The ad provider's default counts as the domain's own setting, and so beats [nss].
    let default_home = if is_ad && domain.line("fallback_homedir").is_none() {
        if let Some(line) = nss.line("fallback_homedir") {
            line.set(
                Verdict::Ignored,
                "as in SSSD, id_provider = ad overrides it; move it into the domain",
            );
        }
        home_template("/home/%d/%u", &home_root).ok()
    } else {
        home("fallback_homedir")
    };
    let allowed_shells = nss.list("allowed_shells");
    let vetoed_shells = nss.list("vetoed_shells");
    // Either list makes SSSD replace every shell that /etc/shells lacks.
    let checks_shells = allowed_shells.is_some() || vetoed_shells.is_some();
    either.choice("pwfield", &[("*", ())]);

    Rules {
        case: domain.choice("case_sensitive", cases).unwrap_or(cases[0].1),
        qualified_names: domain.flag("use_fully_qualified_names").unwrap_or(false),
        name_format: domain.or(sssd).typed("full_name_format").unwrap_or_default(),
        replace_space: sssd.parse("override_space", |text| {
            text.parse().map_err(|_| "it must be one character".to_owned())
        }),
        hide_users: hidden("filter_users").into_iter().collect(),
        hide_groups: hidden("filter_groups").into_iter().collect(),
        list_hidden_members: nss.flag("filter_users_in_groups") == Some(false),
        min_id: unless_zero("min_id").unwrap_or(defaults.min_id),
        max_id: unless_zero("max_id").unwrap_or(defaults.max_id),
        allow_system_ids: SystemIds::All(true),
        override_gid: unless_zero("override_gid"),
        private_groups: domain
            .choice("auto_private_groups", &private)
            .unwrap_or(PrivateGroups::Off),
        nesting: domain.number("ldap_group_nesting_level").unwrap_or(2),
        list_members: domain.flag("ignore_group_members") != Some(true),
        // SSSD lists nothing by default because listing is slow there. Slurm's AllowGroups needs it.
        enumerate: domain.flag("enumerate").unwrap_or(true),
        default_home,
        override_home: home("override_homedir"),
        default_shell: either.text("default_shell"),
        override_shell: either.text("override_shell"),
        vetoed_shells: vetoed_shells.unwrap_or_default(),
        valid_shells: checks_shells.then(installed_shells),
        fallback_for: allowed_shells.unwrap_or_default(),
        fallback_shell: nss
            .text("shell_fallback")
            .unwrap_or_else(|| defaults.fallback_shell.clone()),
        ..defaults
    }
}

/// Writes out `%H`, which whosit.toml has no need of.
fn home_template(template: &str, root: &str) -> Result<HomeTemplate, String> {
    let pieces: Vec<_> =
        template.split("%%").map(|it| it.replace("%H", &root.replace('%', "%%"))).collect();
    pieces.join("%%").try_into()
}

fn installed_shells() -> Vec<String> {
    let text = std::fs::read_to_string("/etc/shells").unwrap_or_default();
    text.lines().map(str::trim).filter(|line| line.starts_with('/')).map(Into::into).collect()
}
