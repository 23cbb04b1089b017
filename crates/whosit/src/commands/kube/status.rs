//! `kube status`: which pods lack whosit, run an old one or lag behind.

use std::io;

use anyhow::anyhow;
use whosit_kube::status::{Kubectl, Report, Row};

use crate::Exit;
use crate::cli::Format;
use crate::output::{self, count, line};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Look only in this namespace, and not in all. Repeat it, and name the publisher's too
    #[arg(short, long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    namespace: Vec<String>,
    /// The context of the kubeconfig to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// List the pods that are well too
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    format: Format,
}

pub(super) fn run(Options { namespace, context, all, format }: Options) -> anyhow::Result<Exit> {
    let report = Report::gather(&Kubectl { context }, &namespace).map_err(|it| anyhow!(it))?;
    if report.publishers.is_empty() {
        let cure = "name its namespace with -n too, or install the chart";
        output::say("warning", format_args!("there is no publisher to compare with; {cure}"));
    }
    if format.json {
        output::json(&report)?;
    } else {
        report.publishers.iter().try_for_each(|row| print("publisher", row))?;
        let is_amiss = |row: &&Row| !row.problems.is_empty();
        let mut shown = report.pods.iter().filter(|row| all || is_amiss(row));
        shown.try_for_each(|row| print("pod", row))?;
        let (total, amiss) = (report.pods.len(), report.pods.iter().filter(is_amiss).count());
        line(format_args!("{}: {} well, {amiss} not", count(total, "pod"), total - amiss))?;
    }
    Ok(if report.needs_attention() { Exit::NeedsAttention } else { Exit::Done })
}

fn print(role: &str, row: &Row) -> io::Result<()> {
    let facts = [
        Some(format!("{role} {}/{}", row.namespace, row.name)),
        row.image.clone(),
        row.generation.map(|generation| format!("generation {generation}")),
        row.age_seconds.map(|age| format!("{age} s old")),
    ];
    line(Vec::from_iter(facts.into_iter().flatten()).join(", "))?;
    row.problems.iter().try_for_each(|problem| line(format_args!("  {problem}")))
}
