//! Reads whosit.toml. Every key is either honoured or refused.

mod keys;
mod mistakes;

use std::collections::HashSet;
use std::path::PathBuf;

use serde::Deserialize;
use toml::Spanned;
use toml::de::DeTable;
use whosit_directory::limits::{MAX_SOURCES, TooLarge};
use whosit_directory::{Scope, guard};
use whosit_net::objects;
use whosit_store::{Follow, Publish};

use crate::file::{self, File, Format};
use crate::note::{Loss, Note};
use crate::setting::check_percent;
use crate::slurm::Slurm;
use crate::table::SourceTable;
use crate::{Config, Domain, Fleet, Serve, include};
use keys::Keys;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    include: Option<PathBuf>,
    #[serde(default)]
    source: Vec<Spanned<SourceTable>>,
    #[serde(default)]
    guard: guard::Settings,
    scope: Option<Scope>,
    store: Option<objects::Settings>,
    publish: Option<Publish>,
    follow: Option<Follow>,
    #[serde(default)]
    serve: Serve,
    slurm: Option<Slurm>,
}

pub(crate) fn read(file: &File, notes: &mut Vec<Note>, losses: &mut Vec<Loss>) -> Option<Config> {
    let parse = || Ok((DeTable::parse(&file.text)?.into_inner(), toml::from_str(&file.text)?));
    let (top, document): (_, Document) =
        parse().map_err(|error| notes.push(mistakes::explain(file, &error))).ok()?;
    let mut keys = Keys::new(file, &top);
    check_parts(&document, &top, &mut keys);

    let Document { include, source, guard, scope, store, publish, follow, mut serve, mut slurm } =
        document;
    if scope.as_ref().is_some_and(|scope| scope.groups.is_empty()) {
        let reason = "no groups would mean nobody; name some, or remove `[scope]`";
        keys.refuse("scope", "groups", reason);
    }
    if let Err((key, problem)) = check_percent("mass_percent", guard.mass_percent) {
        keys.refuse("guard", key, problem);
    }
    if let Err((key, problem)) = serve.check(file.dir(), publish.is_some()) {
        keys.refuse("serve", key, problem);
    }
    if let Some(Err((key, problem))) = slurm.as_mut().map(|slurm| slurm.check(file.dir())) {
        keys.refuse("slurm", key, problem);
    }
    let fleet = Fleet::new((publish, follow, store), file.dir());
    let fleet = fleet.map_err(|(table, key, problem)| keys.refuse(table, key, problem));

    let mut included = Vec::new();
    let sources = read_sources(source, file, &mut keys, &mut included, losses);
    let mut config =
        Config { guard, scope, fleet: fleet.unwrap_or_default(), serve, slurm, ..sources };
    if let Some(path) = include {
        let inner = include::read(&file.dir().join(path), &mut included, losses);
        if let Err(problem) = inner.and_then(|inner| include::merge(&mut config, inner)) {
            keys.refuse("include", "include", problem);
        }
    }
    notes.extend(keys.into_notes().chain(included));
    Some(config)
}

/// Which tables go together.
fn check_parts(document: &Document, top: &DeTable<'_>, keys: &mut Keys<'_>) {
    let has_source = !document.source.is_empty() || document.include.is_some();
    let is_for_slurm_alone = document.slurm.is_some() && top.len() == 1;
    if document.follow.is_some() {
        if has_source {
            let reason =
                "a follower serves what the store holds; remove `[[source]]` or `[follow]`";
            keys.refuse("follow", "", reason);
        }
        for name in ["scope", "guard"].into_iter().filter(|name| top.contains_key(*name)) {
            keys.refuse(name, "", format!("`[{name}]` belongs in the publisher's config"));
        }
    } else if !has_source
        && !is_for_slurm_alone
        && (document.store.is_none() || document.publish.is_some())
    {
        keys.refuse("", "", "there is no source; add `[[source]]`, with `from = \"ldaps://...\"`");
    }
}

/// A config with only domains and caches. `notes` gets those of the configs that sources name.
fn read_sources(
    sources: Vec<Spanned<SourceTable>>,
    file: &File,
    keys: &mut Keys<'_>,
    notes: &mut Vec<Note>,
    losses: &mut Vec<Loss>,
) -> Config {
    let ends: Vec<_> = sources.iter().skip(1).map(|it| it.span().start).collect();
    let (mut all, mut names) = (Config::default(), HashSet::new());
    for (place, source) in sources.into_iter().enumerate() {
        let span = source.span().start..ends.get(place).copied().unwrap_or(usize::MAX);
        let mut refuse = |key, problem| keys.refuse_within(span.clone(), "source", key, problem);
        match expand(source.into_inner(), file, notes, losses) {
            Ok(Config { domains, caches, .. }) => {
                for Domain { name, .. } in &domains {
                    if !name.is_empty() && !names.insert(name.to_lowercase()) {
                        refuse("name", format!("another source is called `{name}`"));
                    }
                }
                all.domains.extend(domains);
                all.caches = all.caches.or(caches);
            }
            Err((key, problem)) => refuse(key, problem),
        }
        if all.domains.len().max(place + 1) > MAX_SOURCES {
            refuse("from", TooLarge::Sources.to_string());
            return all;
        }
    }
    if let Err(problem) = check_members_from(&all.domains) {
        keys.refuse("source", "members_from", problem);
    }
    all
}

fn check_members_from(domains: &[Domain]) -> Result<(), String> {
    for Domain { name: own, rules, .. } in domains {
        for name in &rules.members_from {
            let is_it = |it: &Domain| it.name != *own && it.name.eq_ignore_ascii_case(name);
            if name.is_empty() || !domains.iter().any(is_it) {
                return Err(format!("no other source is called `{name}`; give it that `name`"));
            }
            if !rules.list_members {
                return Err(
                    "it works on the lists of members; remove `list_members = false`".into()
                );
            }
        }
    }
    Ok(())
}

/// A source that names an sssd.conf or an nsscache.conf stands for all that the file has.
fn expand(
    source: SourceTable,
    file: &File,
    notes: &mut Vec<Note>,
    losses: &mut Vec<Loss>,
) -> Result<Config, (&'static str, String)> {
    let path = file.dir().join(source.from.first().map_or("", String::as_str));
    // Its content cannot be seen if it is missing or closed, and the error should say that.
    let is_named_conf = path.extension().is_some_and(|extension| extension == "conf");
    if source.from.len() != 1 || !(is_named_conf || file::is_config(&path)) {
        return source
            .into_domain(file.dir())
            .map(|it| Config { domains: vec![it], ..Config::default() })
            .map_err(|it| (it.key, it.problem));
    }
    if source != (SourceTable { from: source.from.clone(), ..SourceTable::default() }) {
        return Err((
            "from",
            "an sssd.conf or nsscache.conf brings its own settings; remove this source's others"
                .into(),
        ));
    }
    match File::read(&path) {
        Ok(other) if other.format() != Format::Whosit => Ok(crate::read(&other, notes, losses)),
        Ok(_) => Err((
            "from",
            format!("{} has neither [sssd] nor a domain, nor nsscache's [DEFAULT]", path.display()),
        )),
        Err(note) => Err(("from", note.to_string())),
    }
}
