//! `nsscache`: nsscache's own command line, which is also all that the binary is under that name.

mod files;
mod lock;
mod status;
mod template;
mod update;
mod verify;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Args, CommandFactory, Subcommand};
use whosit_config::{Caches, Config};
use whosit_deliver::cache::{Cache, Dialect, Rewrite};
use whosit_directory::{Finding, MapName};
use whosit_store::State;

use crate::cli::{Cli, Paths};
use crate::{Exit, config, output};
pub(crate) use files::mention_if_behind;

const NAME: &str = "nsscache";
const DEFAULT_CONFIG: &str = "/etc/nsscache.conf";
const DEFAULT_LOCK: &str = "/var/run/nsscache";
const EXIT_STATUS: &str = "Exit status: 0 done, 1 failed, 2 wrong option, 3 held changes, 64 no command, \
                           70 unknown command, 75 source unavailable, 200 locked.";

#[derive(Args)]
#[command(version, infer_long_args = true, args_override_self = true, after_help = EXIT_STATUS)]
pub(crate) struct Options {
    /// Say what is done, and repeat old warnings
    #[arg(short, long)]
    verbose: bool,
    /// The same as --verbose
    #[arg(short, long)]
    debug: bool,
    /// The config. By default, $NSSCACHE_CONFIG, or /etc/nsscache.conf
    #[arg(short, long, value_name = "FILE")]
    config_file: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Sync, and write the cache files
    Update(update::Options),
    /// Check nsswitch.conf, the source, and that the cache files match the snapshot
    Verify(Maps),
    /// Write missing, damaged or outdated cache files again, from the snapshot alone
    Repair(Maps),
    /// Show when each map last changed, and when it was last updated
    Status(status::Options),
}

#[derive(Args)]
struct Maps {
    /// Only this map's files. It can be repeated
    #[arg(short = 'm', long = "map", value_name = "MAP")]
    names: Vec<String>,
    /// nsscache passes over them, so a cron line may have some.
    #[arg(hide = true)]
    words: Vec<String>,
}

/// What every command goes by.
struct Site {
    state: State,
    config: Config,
    warnings: Vec<Finding>,
    caches: Vec<Cache>,
    lockfile: PathBuf,
    is_verbose: bool,
}

/// The program's arguments. Under nsscache's name they are those of `whosit nsscache`.
pub(crate) fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = env::args_os().collect();
    if arguments.first().and_then(|it| Path::new(it).file_name()).is_some_and(|it| it == NAME) {
        arguments.splice(..1, ["whosit".into(), NAME.into()]);
    }
    arguments
}

/// nsscache's exit status for a wrong command line, if it is one of nsscache's.
pub(crate) fn misuse(error: &clap::Error) -> Option<Exit> {
    /// nsscache gives 2, which elsewhere in whosit is a missing entry.
    const WRONG_OPTION: Exit = Exit::NoSuchEntry;
    let matches = Cli::command().ignore_errors(true).try_get_matches_from(arguments()).ok()?;
    (matches.subcommand_name() == Some(NAME)).then(|| match error.kind() {
        ErrorKind::MissingSubcommand | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            Exit::Usage
        }
        ErrorKind::InvalidSubcommand => Exit::UnknownCommand,
        _ => WRONG_OPTION,
    })
}

pub(crate) fn run(mut paths: Paths, options: Options) -> anyhow::Result<Exit> {
    let Options { verbose, debug, config_file, command } = options;
    paths.config = config_file.unwrap_or_else(|| default_config(&paths));
    let site = |maps| Site::new(&paths, maps, verbose || debug);
    match &command {
        Command::Update(options) => update::run(&site(&options.maps)?, options),
        Command::Verify(maps) => verify::run(&site(maps)?),
        Command::Repair(maps) => update::repair(&site(maps)?),
        Command::Status(options) => status::run(&site(&options.maps)?, options),
    }
}

/// `--config`, `$NSSCACHE_CONFIG`, `$WHOSIT_CONFIG`, and then nsscache's own path.
fn default_config(paths: &Paths) -> PathBuf {
    let given = Cli::command().get_matches_from(arguments()).value_source("config");
    match (given, env::var_os("NSSCACHE_CONFIG").filter(|it| !it.is_empty())) {
        (Some(ValueSource::CommandLine), _) | (Some(ValueSource::EnvVariable), None) => {
            paths.config.clone()
        }
        (_, named) => named.map_or(DEFAULT_CONFIG.into(), PathBuf::from),
    }
}

impl Site {
    fn new(paths: &Paths, maps: &Maps, is_verbose: bool) -> anyhow::Result<Self> {
        if let Some(word) = maps.words.first() {
            output::say("warning", format_args!("`{word}` is ignored; name a map with -m"));
        }
        let (config, warnings) = config::load(paths, None)?;
        let mut caches = config.caches.as_ref().map_or_else(|| Ok(default_caches()), caches)?;
        for name in &maps.names {
            let (map, file) = (name.parse::<MapName>()?, paths.config.display());
            ensure!(caches.iter().any(|it| it.map == map), "{file} does not list {map} in `maps`");
        }
        caches.retain(|it| {
            maps.names.is_empty() || maps.names.iter().any(|name| name == it.map.as_str())
        });
        let lockfile = config.caches.as_ref().and_then(|it| it.lockfile.clone());
        let lockfile = lockfile.unwrap_or(DEFAULT_LOCK.into());
        Ok(Self { state: paths.state(), config, warnings, caches, lockfile, is_verbose })
    }

    fn tell(&self, text: impl std::fmt::Display) {
        if self.is_verbose {
            output::say("note", text);
        }
    }
}

fn caches(settings: &Caches) -> anyhow::Result<Vec<Cache>> {
    let rewrite = settings.rewrite.as_ref().map(|(from, to)| Rewrite::new(from, to)).transpose()?;
    let cache = |it: &whosit_config::Cache| Cache {
        map: it.map,
        dialect: match it.source.as_str() {
            "ldap" => Dialect::Ldap,
            "scim" => Dialect::Scim,
            _ => Dialect::Files,
        },
        files_dir: it.files_dir.clone(),
        suffix: it.suffix.clone(),
        timestamp_dir: it.timestamp_dir.clone(),
        local_automount_master: it.local_automount_master,
        rewrite: rewrite.clone(),
    };
    Ok(settings.maps.iter().map(cache).collect())
}

/// For a config that is not nsscache's: where libnss-cache looks.
fn default_caches() -> Vec<Cache> {
    let cache = |map| Cache {
        map,
        dialect: Dialect::Files,
        files_dir: "/etc".into(),
        suffix: "cache".into(),
        timestamp_dir: "/var/lib/nsscache".into(),
        local_automount_master: false,
        rewrite: None,
    };
    [MapName::Passwd, MapName::Group].map(cache).into()
}
