//! `profile derive`: a profile file from a blueprint.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use whosit_profiles::Blueprint;
use whosit_profiles::derive::{self, Surroundings};

use super::{MAX_WRITTEN, parse_file};
use crate::cli::Format;
use crate::{Exit, output};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// A Cluster Toolkit blueprint
    blueprint: PathBuf,
    /// Set deployment variables, as for gcluster
    #[arg(long, value_name = "NAME=VALUE", value_delimiter = ',', value_parser = assignment)]
    vars: Vec<(String, String)>,
    /// Take variables from a deployment file, as for gcluster
    #[arg(long, short, value_name = "FILE")]
    deployment_file: Option<PathBuf>,
    /// Another cluster of the project, whose prefix must not overlap: its name, or its blueprint
    #[arg(long, value_name = "CLUSTER")]
    beside: Vec<String>,
    /// This blueprint as it was last deployed, to find changes that would recreate an account
    #[arg(long, value_name = "BLUEPRINT")]
    deployed: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

pub(super) fn run(options: &Options) -> anyhow::Result<Exit> {
    let deployed = options.deployed.as_deref().map(|file| load(file, options)).transpose()?;
    let mut around = Surroundings { clusters: Vec::new(), deployed };
    for other in &options.beside {
        // No cluster's name has either.
        if other.contains(['.', '/']) {
            let names = |text: &str| derive::cluster_names(&Blueprint::parse(text)?);
            around.clusters.extend(parse_file(Path::new(other), MAX_WRITTEN, names)?);
        } else {
            around.clusters.push(other.clone());
        }
    }
    let file = options.blueprint.display();
    let derived = derive::derive(load(&options.blueprint, options)?, &around)
        .map_err(|error| anyhow::anyhow!("{file}: {error}"))?;

    if options.format.json {
        output::json(&derived)?;
    } else {
        io::stdout().write_all(derived.profile_file.as_bytes())?;
        for warning in &derived.warnings {
            output::say("warning", format_args!("{file}:{}: {}", warning.line, warning.message));
        }
        for gap in &derived.to_fill_in {
            output::say("note", format_args!("left to fill in: {gap}"));
        }
    }
    Ok(if derived.to_fill_in.is_empty() { Exit::Done } else { Exit::NeedsAttention })
}

fn load(file: &Path, options: &Options) -> anyhow::Result<Blueprint> {
    let mut blueprint = parse_file(file, MAX_WRITTEN, Blueprint::parse)?;
    if let Some(file) = &options.deployment_file {
        parse_file(file, MAX_WRITTEN, |text| blueprint.apply_deployment_file(text))?;
    }
    options.vars.iter().for_each(|(name, value)| blueprint.set_var(name, value));
    Ok(blueprint)
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(name, _)| !name.is_empty());
    let (name, value) = pair.ok_or("write NAME=VALUE; a list or map goes in --deployment-file")?;
    Ok((name.to_owned(), value.to_owned()))
}
