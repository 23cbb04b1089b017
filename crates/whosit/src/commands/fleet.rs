//! `keygen` and `new-epoch`.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, anyhow};
use serde_json::json;
use whosit_net::SigningKey;

use crate::cli::{Format, Paths};
use crate::{Exit, config, feed, output};

pub(crate) fn keygen(file: &Path) -> anyhow::Result<Exit> {
    let (key, pem) = SigningKey::generate().context("the system gave no random numbers")?;
    let (public, mut public_file) = (key.public().to_string(), file.to_owned());
    public_file.as_mut_os_string().push(".pub");
    create(file, pem.expose(), 0o600)?;
    create(&public_file, &public, 0o644).inspect_err(|_| _ = fs::remove_file(file))?;
    output::line(public)?;
    Ok(Exit::Done)
}

fn create(path: &Path, line: &str, mode: u32) -> anyhow::Result<()> {
    let file = fs::File::options().write(true).create_new(true).mode(mode).open(path);
    let written = file.and_then(|mut file| {
        let written = writeln!(file, "{line}").and_then(|()| file.sync_all());
        written.inspect_err(|_| _ = fs::remove_file(path))
    });
    written.map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => {
            anyhow!("{} exists, and a key is never overwritten; name another file", path.display())
        }
        _ => anyhow!("cannot write {}: {error}", path.display()),
    })
}

pub(crate) fn new_epoch(paths: &Paths, id: Option<&str>, format: Format) -> anyhow::Result<Exit> {
    let (state, (config, _)) = (paths.state(), config::load(paths, None)?);
    let publisher = feed::publisher(&config, &state)?;
    let publisher = publisher.context("only a publisher can begin an epoch; add `[publish]`")?;
    let manifest = feed::until_first(|| Ok(state.new_epoch(&publisher, id)?))?;
    feed::tidy(&state, Some(&publisher));
    match (&manifest.store, format.json) {
        (Some(store), false) => output::line(format_args!(
            "epoch {} of store {} begins with generation {}: {}",
            store.epoch,
            store.id,
            manifest.generation,
            output::counts(manifest.counts)
        ))?,
        _ => output::json(&json!({ "manifest": manifest }))?,
    }
    Ok(Exit::Done)
}
