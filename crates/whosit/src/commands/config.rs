//! `config check` and `config convert`.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use anyhow::{Context, ensure};
use serde_json::json;
use whosit_config::{Checked, Verdict};
use whosit_net::{Password, Secret};

use crate::cli::Format;
use crate::config::{refusals, with};
use crate::{Exit, output};

pub(crate) fn check(file: &Path, format: Format) -> anyhow::Result<Exit> {
    let Checked { notes, losses, config } = whosit_config::load(file);
    if format.json {
        output::json(&json!({ "usable": config.is_some(), "settings": notes, "losses": losses }))?;
    } else {
        for note in &notes {
            output::line(format_args!("{:<12}  {note}", note.verdict))?;
        }
        let tally = [Verdict::Honoured, Verdict::Ignored, Verdict::NotEnforced, Verdict::Refused]
            .map(|verdict| {
                format!("{} {verdict}", notes.iter().filter(|it| it.verdict == verdict).count())
            });
        output::line(tally.join(", "))?;
        if !losses.is_empty() {
            output::line("")?;
            output::line("What you would lose by switching")?;
        }
        losses.iter().try_for_each(|loss| output::line(format_args!("  {loss}")))?;
    }
    Ok(if config.is_some() { Exit::Done } else { Exit::Failed })
}

pub(crate) fn convert(file: &Path, password_file: Option<&Path>) -> anyhow::Result<Exit> {
    let Checked { notes, losses, config } = whosit_config::load(file);
    let config = config.ok_or_else(|| refusals(&notes))?;
    let cwd = std::env::current_dir().context("cannot find the current folder")?;
    let converted = whosit_config::convert(&config, (&notes, &losses), &cwd, password_file)
        .map_err(anyhow::Error::msg)?;
    for (path, password) in &converted.passwords {
        save_password(path, password)
            .with_context(|| format!("cannot write the password to {}", path.display()))?;
        output::say("note", format_args!("the password is in {}", path.display()));
    }
    with(Verdict::NotEnforced, &notes).for_each(|note| output::say("warning", note));
    io::stdout().write_all(converted.toml.as_bytes())?;
    Ok(Exit::Done)
}

/// A file that is there already is never changed.
fn save_password(path: &Path, password: &Secret) -> anyhow::Result<()> {
    match fs::File::options().write(true).create_new(true).mode(0o600).open(path) {
        Ok(mut file) => writeln!(file, "{}", password.expose())
            .and_then(|()| file.sync_all())
            .inspect_err(|_| _ = fs::remove_file(path))?,
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
        Err(error) => return Err(error.into()),
    }
    let is_same =
        path.is_file() && Password::File(path.into()).read().is_ok_and(|it| it == *password);
    ensure!(is_same, "it holds something else; remove it, or name another file");
    if fs::metadata(path)?.mode() & 0o077 != 0 {
        output::say("warning", format_args!("others may read {}; chmod it 600", path.display()));
    }
    Ok(())
}
