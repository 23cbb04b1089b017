//! `profile sweep`: commands that delete leaked roles. It runs none of them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use whosit_profiles::gcloud::{Policy, Role};
use whosit_profiles::sweep::{self, Keep};

use super::{MAX_LISTING, parse_file};
use crate::Exit;
use crate::cli::Format;
use crate::output::{self, count, line};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The output of `gcloud iam roles list --project PROJECT --format=json`
    roles: PathBuf,
    /// Keep the roles that this profile file plans
    #[arg(long, value_name = "FILE", num_args = 1..)]
    profile: Vec<PathBuf>,
    /// Keep the roles that this policy binds to a member that still exists
    #[arg(long, value_name = "FILE")]
    policy: Vec<PathBuf>,
    /// Keep the roles whose ids contain this text, in which a dash stands for an underscore
    #[arg(long, value_name = "TEXT")]
    exclude: Vec<String>,
    #[command(flatten)]
    format: Format,
}

pub(super) fn run(options: &Options) -> anyhow::Result<Exit> {
    let roles = parse_file(&options.roles, MAX_LISTING, Role::parse_all)?;
    let plans = options.profile.iter().map(|file| super::load(file));
    let policy = |text: &str| sweep::check_policy(Policy::parse(text)?, &roles);
    let policies = options.policy.iter().map(|file| parse_file(file, MAX_LISTING, policy));
    let keep = Keep {
        plans: &plans.collect::<Result<Vec<_>, _>>()?,
        policies: &policies.collect::<Result<Vec<_>, _>>()?,
        exclusions: &options.exclude,
    };
    let sweep = sweep::sweep(&roles, &keep);

    if options.format.json {
        output::json(&sweep)?;
    } else {
        sweep.leaked.iter().try_for_each(|role| line(&role.command))?;
        let mut by_reason = BTreeMap::<_, usize>::new();
        sweep.kept.iter().for_each(|kept| *by_reason.entry(kept.reason).or_default() += 1);
        for (reason, number) in by_reason {
            output::say(
                "note",
                format_args!("{} left alone: {}", count(number, "role"), reason.text()),
            );
        }
        output::say("note", format_args!("{} to delete", count(sweep.leaked.len(), "role")));
    }
    if options.policy.is_empty() && !sweep.leaked.is_empty() {
        output::say(
            "warning",
            "a listing does not show which roles are in use, so these may include a running \
             cluster's; give the project's policy with --policy",
        );
    }
    Ok(Exit::Done)
}
