//! Reads an sssd.conf, and its conf.d, as they are.

mod access;
mod auth;
mod ids;
mod ini;
mod ldap;
mod losses;
mod maps;
mod obfuscated;
mod others;
mod provider;
mod rules;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use whosit_directory::limits::{MAX_SOURCES, TooLarge};

use crate::Domain;
use crate::file::File;
use crate::note::{Loss, Note, Place, Verdict};
use crate::table::SourceTable;
use ini::{Ini, Section};
use provider::Provider;

pub(crate) fn read(file: &File, notes: &mut Vec<Note>, losses: &mut Vec<Loss>) -> Vec<Domain> {
    let mut own = Vec::new();
    let mut ini = Ini::default();
    ini.add(file, &mut own);
    match snippets(&file.dir().join("conf.d")) {
        Ok(files) => files.iter().for_each(|file| ini.add(file, &mut own)),
        Err(note) => own.push(note),
    }

    let mut enabled = enabled_domains(&ini);
    if let Some((_, place)) = enabled.get(MAX_SOURCES) {
        notes.push(Note::refused(place.clone(), "", TooLarge::Sources.to_string()));
        return Vec::new();
    }
    // Beside a directory, such a domain adds nothing, and would take its names: the files answer
    // before whosit anyway.
    let is_directory = |(name, _): &(String, _)| !is_local(&ini.section(&format!("domain/{name}")));
    if enabled.iter().any(is_directory) {
        enabled.retain(is_directory);
    }
    if enabled.is_empty() {
        let reason = "no domain is enabled; name one in `domains =` under [sssd]";
        own.push(Note::refused(file.place(None), "", reason));
    }
    let mut domains = Vec::new();
    for (name, place) in &enabled {
        match domain(&ini, name) {
            Ok(domain) => domains.extend(domain),
            Err(reason) => own.push(Note::refused(place.clone(), "", reason)),
        }
    }

    let in_use: Vec<_> =
        enabled.iter().map(|(name, _)| format!("domain/{}", name.to_lowercase())).collect();
    for line in &ini.lines {
        let (verdict, reason) = match line.verdict.take() {
            Some((Verdict::Honoured, reason)) if reason.is_empty() && !line.is_secret() => {
                (Verdict::Honoured, line.habit().unwrap_or_default().to_owned())
            }
            given => given.unwrap_or_else(|| others::judge(line, &in_use)),
        };
        own.push(Note { place: line.place.clone(), key: line.key.clone(), verdict, reason });
    }
    losses.extend(losses::find(&ini, &enabled));
    let main = file.place(None).file;
    own.sort_by_cached_key(|note| (note.place.file != main, note.place.clone()));
    notes.append(&mut own);
    domains
}

/// The files of conf.d, in the order in which they override each other.
fn snippets(dir: &Path) -> Result<Vec<File>, Note> {
    let entries = match std::fs::read_dir(dir) {
        Ok(entries) => entries,
        Err(_) if !dir.is_dir() => return Ok(Vec::new()),
        Err(error) => {
            let place = Place { file: dir.display().to_string(), line: None };
            return Err(Note::refused(place, "", format!("cannot read the folder: {error}")));
        }
    };
    let mut names: Vec<_> =
        entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect();
    names.retain(|name| name.ends_with(".conf") && !name.starts_with('.'));
    names.sort();
    names.iter().map(|name| File::read(&dir.join(name))).collect()
}

/// The domains to read, in order, each with the place of its section.
fn enabled_domains(ini: &Ini) -> Vec<(String, Place)> {
    let defined: Vec<_> = (ini.sections.iter())
        .filter_map(|(section, place)| {
            let (kind, name) = section.split_once('/')?;
            (kind.eq_ignore_ascii_case("domain") && !name.contains('/')).then_some((name, place))
        })
        .collect();
    let listed = ini.section("sssd").line("domains");
    let listed_names = listed.map(ini::Line::list).unwrap_or_default();
    let fold = str::to_ascii_lowercase;
    // Reversed, so that the first section of a name is the one that stays.
    let by_name: HashMap<_, _> = defined.iter().rev().map(|it| (fold(it.0), it)).collect();
    let missing = listed_names.iter().find(|name| !by_name.contains_key(&fold(name)));
    if let Some((line, name)) = listed.zip(missing) {
        line.refuse(format!("there is no section [domain/{name}]{}", line.hint()));
    }
    let wanted = listed_names.iter().map(|name| (name.as_str(), true));
    let (mut enabled, mut seen) = (Vec::new(), HashSet::new());
    for (name, by_default) in wanted.chain(defined.iter().map(|&(name, _)| (name, false))) {
        if let Some(&&(name, place)) = by_name.get(&fold(name))
            && seen.insert(name)
            && ini.section(&format!("domain/{name}")).flag("enabled").unwrap_or(by_default)
        {
            enabled.push((name.to_owned(), place.clone()));
        }
    }
    enabled
}

/// Whether the domain only repeats /etc/passwd and /etc/group.
fn is_local(domain: &Section<'_>) -> bool {
    let is = |key, wanted: &str| domain.peek(key).is_some_and(|it| it.eq_ignore_ascii_case(wanted));
    is("id_provider", "files") || is("id_provider", "proxy") && is("proxy_lib_name", "files")
}

/// `None` if one of the domain's lines has been refused.
fn domain(ini: &Ini, name: &str) -> Result<Option<Domain>, String> {
    let section = ini.section(&format!("domain/{name}"));
    let Some(provider) = section.line("id_provider") else {
        return Err(format!("[domain/{name}] has no id_provider"));
    };
    let provider = match provider.value.to_ascii_lowercase().as_str() {
        "ldap" => Some(Provider::Ldap),
        "ad" => Some(Provider::Ad),
        "ipa" => Some(Provider::Ipa),
        _ if is_local(&section) => section.line("proxy_lib_name").and(None),
        other => {
            provider.refuse(format!(
                "whosit reads ldap, ad, ipa, and proxy with proxy_lib_name = files, and not this \
                 `{other}`{}",
                provider.hint()
            ));
            return Ok(None);
        }
    };
    let mut table = SourceTable { name: name.to_owned(), ..SourceTable::default() };
    let is_ad = provider == Some(Provider::Ad);
    table.rules = rules::translate(&section, &ini.section("nss"), &ini.section("sssd"), is_ad);
    if let Some(provider) = provider {
        ldap::translate(&section, provider, &mut table)?;
        maps::translate((&section, &ini.section("sssd")), provider, &mut table);
        ids::translate(&section, provider, table.schema, &mut table.rules);
    } else {
        table.from = vec!["/etc".into()];
    }
    access::translate(&section, provider, &mut table);
    table.into_domain(Path::new("")).map(Some).or_else(|fault| {
        blamed(&section, fault.key).map(|line| line.refuse(&fault.problem)).ok_or(fault.problem)?;
        Ok(None)
    })
}

/// The line behind a key of whosit.toml.
fn blamed<'a>(section: &Section<'a>, key: &str) -> Option<&'a ini::Line> {
    section.line(match key {
        "from" => "ldap_uri",
        "bind" => "ldap_sasl_mech",
        "bind_dn" => "ldap_default_bind_dn",
        "key_file" => "ldap_tls_key",
        "range_max" => "ldap_idmap_range_max",
        "range_size" => "ldap_idmap_range_size",
        same => same,
    })
}
