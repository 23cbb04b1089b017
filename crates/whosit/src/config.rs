//! Loads the config, and makes errors of the settings that it refuses.

use anyhow::ensure;
use whosit_config::{Checked, Config, Fleet, Note, Verdict};
use whosit_directory::Finding;

use crate::cli::{Origin, Paths};
use crate::output::Errors;

/// The config, or what `--from` stands for, with the warnings that every sync repeats.
pub(crate) fn load(
    paths: &Paths,
    origin: Option<&Origin>,
) -> anyhow::Result<(Config, Vec<Finding>)> {
    let Checked { notes, config, .. } = match origin.map(|it| (&it.from, &it.trusted_keys[..])) {
        Some((Some(from), [])) => whosit_config::from_argument(from),
        Some((Some(url), keys)) => whosit_config::from_store(url, keys),
        _ => whosit_config::load(&paths.config),
    };
    let config = config.ok_or_else(|| refusals(&notes))?;
    ensure!(
        config.slurm.is_none() || !config.domains.is_empty() || config.fleet != Fleet::Alone,
        "{} has only `[slurm]`; add `[[source]]`, or `[store]` and `[follow]`",
        paths.config.display()
    );
    Ok((config, with(Verdict::NotEnforced, &notes).take(1).map(Finding::warning).collect()))
}

/// The config, for a command that reads no source.
pub(crate) fn read(paths: &Paths) -> anyhow::Result<Config> {
    let Checked { notes, config, .. } = whosit_config::load(&paths.config);
    Ok(config.ok_or_else(|| refusals(&notes))?)
}

pub(crate) fn refusals(notes: &[Note]) -> Errors {
    Errors(with(Verdict::Refused, notes).collect())
}

pub(crate) fn with(verdict: Verdict, notes: &[Note]) -> impl Iterator<Item = String> {
    notes.iter().filter(move |note| note.verdict == verdict).map(Note::to_string)
}
