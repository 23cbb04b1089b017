//! `export`: the resolved directory, for machines that cannot run whosit.

use std::io::{self, Write};

use whosit_deliver::export::Export;

use crate::cli::{ExportFormat, Paths};
use crate::{Exit, output};

pub(crate) fn run(paths: &Paths, format: &ExportFormat) -> anyhow::Result<Exit> {
    let generation = paths.state().current()?;
    // The copy will outlive the snapshot, so damage must not get into it.
    generation.verify()?;
    let export = Export::new(&generation.snapshot()?).map_err(|error| generation.damaged(error))?;
    let mut out = io::BufWriter::new(io::stdout().lock());
    let warnings = match format {
        ExportFormat::Passwd => export.passwd(&mut out),
        ExportFormat::Group => export.group(&mut out),
        ExportFormat::Ldif { base } => export.ldif(base, &mut out),
    }?;
    out.flush()?;
    warnings.iter().for_each(|warning| output::say("warning", warning));
    Ok(Exit::Done)
}
