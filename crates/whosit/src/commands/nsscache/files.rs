//! From a generation to the cache files, and the note of which files are whosit's.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use jiff::Timestamp;
use whosit_deliver::cache::{self, CacheFile, Content, Loss, Renew};
use whosit_directory::{MapName, guard, some_of};
use whosit_net::durable;
use whosit_snapshot::Shadows;
use whosit_store::{Error, Generation, State};

use super::Site;
use crate::output::{self, Errors};

/// The cache files that were written from this state. The guard has seen all that is in them.
const WRITTEN_FILE: &str = "caches.json";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Takeover {
    Checked,
    Forced,
}

pub(super) fn whole_generation(site: &Site) -> anyhow::Result<Generation> {
    let generation = match site.state.current() {
        Err(Error::NoSnapshot(dir)) => {
            bail!("there is no snapshot in {} yet; run `nsscache update`", dir.display())
        }
        generation => generation?,
    };
    generation.verify()?;
    Ok(generation)
}

pub(super) fn render(site: &Site, generation: &Generation) -> anyhow::Result<Vec<CacheFile>> {
    for cache in &site.caches {
        ensure!(
            !cache.is_local_accounts(),
            "{} holds the machine's own accounts, and is never replaced; set \
             files_cache_filename_suffix, or another files_dir",
            cache.path().display()
        );
    }
    let wants_hashes = site.caches.iter().any(|cache| cache.map == MapName::Shadow);
    let hashes = if wants_hashes { generation.shadow_file()? } else { None };
    let shadows = hashes.as_deref().map(Shadows::new).transpose()?.unwrap_or_default();
    let content = Content::new(generation.snapshot()?, shadows)?;
    let (files, warnings) = cache::render(&site.caches, &content, Timestamp::now())?;
    warnings.iter().for_each(|warning| output::say("warning", warning));
    Ok(files)
}

/// Returns the files that it wrote.
pub(super) fn write(
    site: &Site,
    generation: &Generation,
    renew: Renew,
    takeover: Takeover,
) -> anyhow::Result<Vec<PathBuf>> {
    let files = render(site, generation)?;
    let mut ours: BTreeSet<PathBuf> = site.state.recall(WRITTEN_FILE)?.unwrap_or_default();
    let new: Vec<_> = files.iter().filter(|file| !ours.contains(file.path())).collect();
    if takeover == Takeover::Checked {
        check_takeover(&new, site.config.guard)?;
    }
    let written = cache::replace(&files, renew, generation.manifest.source_read)?;
    if !new.is_empty() {
        ours.extend(new.iter().map(|file| file.path().to_owned()));
        let path = site.state.dir().join(WRITTEN_FILE);
        durable::replace(&path, &path.with_extension("new"), &serde_json::to_vec(&ours)?, 0o644)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(written.into_iter().map(PathBuf::from).collect())
}

/// The guard compares with an earlier generation, and knows nothing of what nsscache has left.
fn check_takeover(files: &[&CacheFile], guard: guard::Settings) -> anyhow::Result<()> {
    let mut refusals = Vec::new();
    for file in files {
        let Some(Loss { had, lost, left, renumbered }) = file.loss()? else { continue };
        let path = file.path().display();
        if left == 0 || guard.is_mass(lost, had) {
            refusals.push(format!("{path} would lose {lost} of its {had} entries"));
        }
        if !renumbered.is_empty() {
            refusals.push(format!("{path} would give other ids to {}", some_of(&renumbered)));
        }
    }
    if refusals.is_empty() {
        return Ok(());
    }
    refusals.push(
        "no cache file was replaced. `whosit status` shows what was read and what was left out; \
         if that is right, run `nsscache update --force-write` once"
            .into(),
    );
    Err(Errors(refusals).into())
}

/// For the commands that make a generation by hand, and know no nsscache.conf.
pub(crate) fn mention_if_behind(state: &State) {
    if state.dir().join(WRITTEN_FILE).exists() {
        let note =
            "the cache files follow at the next `nsscache update`, or now by `nsscache repair`";
        output::say("note", note);
    }
}
