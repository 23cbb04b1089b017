//! `kube inject`: the filter, for sites that allow no webhook.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Args;
use whosit_kube::{Settings, manifest};
use whosit_net::text::{self, Limit};

use super::settings::Flags;
use crate::{Exit, output};

const LIMIT: Limit = Limit { mebibytes: 32, cure: "give the manifests as several files" };

#[derive(Args)]
pub(crate) struct Options {
    /// Manifests in YAML or JSON. With none, or with -, standard input is read
    #[arg(value_name = "FILE", default_value = "-", hide_default_value = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

/// Prints nothing unless all is well, as the output often goes straight to `kubectl apply`.
pub(super) fn run(Options { files, flags }: Options) -> anyhow::Result<Exit> {
    let settings = Settings::try_from(flags)?;
    let (mut texts, mut changed) = (Vec::new(), 0);
    for file in &files {
        let is_stdin = file == Path::new("-");
        let name = if is_stdin { "standard input".into() } else { file.display().to_string() };
        let bytes = if is_stdin { LIMIT.read_from(io::stdin()) } else { LIMIT.read(file) };
        let bytes = bytes.with_context(|| format!("cannot read {name}"))?;
        let filtered = manifest::filter(&text::decode(&bytes), &settings).context(name)?;
        changed += filtered.changed;
        texts.push(filtered.text);
    }
    if changed == 0 {
        output::say("note", "nothing has changed: there is no workload here that lacks whosit");
    }
    // kubectl takes a stream that starts as JSON for JSON throughout.
    let is_json = texts.iter().all(|text| text.trim_start().starts_with('{'));
    let joined = match &texts[..] {
        [_, _, ..] if !is_json => texts.iter().flat_map(|text| ["---\n", text]).collect(),
        _ => texts.concat(),
    };
    io::stdout().write_all(joined.as_bytes())?;
    Ok(Exit::Done)
}
