//! `config check`, and loading the config for other commands.

use std::path::Path;

use serde_json::json;
use whosit_config::{Checked, Config, Note, Verdict};
use whosit_directory::Finding;

use crate::Exit;
use crate::cli::{Format, Paths};
use crate::output::{self, Errors};

/// The config, or what `--from` stands for, with the warnings that every sync repeats.
pub(crate) fn load(paths: &Paths, from: Option<&str>) -> anyhow::Result<(Config, Vec<Finding>)> {
    let Checked { notes, config } =
        from.map_or_else(|| whosit_config::load(&paths.config), whosit_config::from_argument);
    let with =
        |verdict| notes.iter().filter(move |note| note.verdict == verdict).map(Note::to_string);
    let config = config.ok_or_else(|| Errors(with(Verdict::Refused).collect()))?;
    Ok((config, with(Verdict::NotEnforced).take(1).map(Finding::warning).collect()))
}

pub(crate) fn check(file: &Path, format: Format) -> anyhow::Result<Exit> {
    let Checked { notes, config } = whosit_config::load(file);
    if format.json {
        output::json(&json!({ "usable": config.is_some(), "settings": notes }))?;
    } else {
        for note in &notes {
            output::line(format_args!("{:<12}  {note}", note.verdict))?;
        }
        let tally = [Verdict::Honoured, Verdict::Ignored, Verdict::NotEnforced, Verdict::Refused]
            .map(|verdict| {
                format!("{} {verdict}", notes.iter().filter(|it| it.verdict == verdict).count())
            });
        output::line(tally.join(", "))?;
    }
    Ok(if config.is_some() { Exit::Done } else { Exit::Failed })
}
