//! The `whosit` command. It only connects the other crates.
#![forbid(unsafe_code)]

mod cli;
mod commands;
mod config;
mod feed;
mod host;
mod machine;
mod output;
mod serve;

use std::process::ExitCode;

use clap::Parser;
use whosit_store::Amendment;

use cli::{Cli, Command, ConfigCommand};
use commands::{
    amend, compare, exec, explain, export, fleet, history, install, lookup, nsscache, status, sync,
};

/// The NSS module, from the build script.
const MODULE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libnss_whosit.so.2"));
const PAM_MODULE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/pam_whosit.so"));
/// The static helper. It is empty on a processor that it does not know.
const HELPER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/helper"));
/// Asks a glibc whether it loads the module. It is empty wherever the helper is.
const PROBE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/probe"));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Done = 0,
    Failed = 1,
    NoSuchEntry = 2,
    NeedsAttention = 3,
    Usage = 64,
    // These three are nsscache's.
    UnknownCommand = 70,
    Unavailable = 75,
    Locked = 200,
}

fn main() -> ExitCode {
    let exit = match Cli::try_parse_from(nsscache::arguments()) {
        Ok(cli) => run(cli).unwrap_or_else(|error| output::failure(&error)),
        Err(error) => {
            _ = error.print();
            if error.use_stderr() {
                nsscache::misuse(&error).unwrap_or(Exit::Usage)
            } else {
                Exit::Done
            }
        }
    };
    ExitCode::from(exit as u8)
}

fn run(Cli { paths, command }: Cli) -> anyhow::Result<Exit> {
    match command {
        Command::Sync { origin, learn_ids, format } => {
            let slices = if learn_ids { feed::Slices::Learn } else { feed::Slices::Keep };
            sync::run(&paths, &origin, slices, format)
        }
        Command::Serve { log, nscd_only: Some(socket), .. } => {
            serve::nscd::run_alone(&paths.state(), &socket, log.log_format)
        }
        Command::Serve { log, check_passwords, .. } => {
            let passwords = serve::Passwords::from_flag(check_passwords);
            serve::run(paths, log.log_format, serve::BadConfig::Exit, passwords)
        }
        Command::Get { map, keys, format } => lookup::get(&paths, map, &keys, format),
        Command::Id { user, format } => lookup::id(&paths, &user, format),
        Command::Explain { user, group, format } => {
            explain::run(&paths, &user, group.as_deref(), format)
        }
        Command::SshKeys { user } => commands::ssh_keys::run(&paths, &user),
        Command::Exec { origin, options, command } => {
            exec::run(&paths, &origin, &options, &command)
        }
        Command::Install { root, logins } => install::install(&root, &logins),
        Command::Uninstall { root } => install::uninstall(&root),
        Command::Status { all, format } => status::run(&paths, all, format),
        Command::Approve { ids, format } => amend::run(&paths, Amendment::Approve(&ids), format),
        Command::Lock { user, reason, format } => {
            amend::run(&paths, Amendment::Lock { user: &user, reason: &reason }, format)
        }
        Command::Unlock { user, format } => amend::run(&paths, Amendment::Unlock(&user), format),
        Command::Rollback { generation, format, .. } => {
            amend::run(&paths, generation.map_or(Amendment::Release, Amendment::RollBack), format)
        }
        Command::Log { format } => history::log(&paths, format),
        Command::Diff { from, to, format } => history::diff(&paths, from, to, format),
        Command::Keygen { file } => fleet::keygen(&file),
        Command::NewEpoch { store_id, format } => {
            fleet::new_epoch(&paths, store_id.as_deref(), format)
        }
        Command::Compare(options) => compare::run(&paths, &options),
        Command::Doctor(options) => commands::doctor::run(&paths, &options),
        Command::Export(format) => export::run(&paths, &format),
        Command::Nsscache(options) => nsscache::run(paths, options),
        Command::Kube(command) => commands::kube::run(paths, command),
        Command::Slurm(command) => commands::slurm::run(paths, command),
        Command::Profile(command) => commands::profile::run(command),
        Command::Generate(command) => commands::generate::run(command),
        Command::AskHost => Ok(whosit_deliver::host::serve().map(|()| Exit::Done)?),
        Command::Config(ConfigCommand::Convert { file, password_file }) => {
            commands::config::convert(
                file.as_deref().unwrap_or(&paths.config),
                password_file.as_deref(),
            )
        }
        Command::Config(ConfigCommand::Check { file, format }) => {
            commands::config::check(file.as_deref().unwrap_or(&paths.config), format)
        }
    }
}
