//! The commands and their flags.

use std::ffi::OsString;
use std::num::NonZeroU64;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use whosit_store::{DEFAULT_STATE, State};

const EXIT_STATUS: &str =
    "Exit status: 0 done, 1 failed, 2 no such entry, 3 needs attention, 64 wrong usage.";

/// Gives every part of a cluster the same users and groups, from one snapshot of a directory.
#[derive(Parser)]
#[command(version, after_help = EXIT_STATUS, max_term_width = 100)]
pub(crate) struct Cli {
    #[command(flatten)]
    pub(crate) paths: Paths,
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub(crate) struct Paths {
    /// A whosit.toml, an sssd.conf or an nsscache.conf
    #[arg(long, global = true, value_name = "FILE", env = "WHOSIT_CONFIG")]
    #[arg(default_value = "/etc/whosit/whosit.toml")]
    pub(crate) config: PathBuf,
    /// Where snapshots are kept. The NSS module reads only the default
    #[arg(long, global = true, value_name = "DIR", env = "WHOSIT_STATE")]
    #[arg(default_value = DEFAULT_STATE)]
    state: PathBuf,
}

impl Paths {
    pub(crate) fn state(&self) -> State {
        State::new(&self.state)
    }
}

#[derive(Subcommand)]
#[command(next_help_heading = None)]
pub(crate) enum Command {
    /// Read the source once, and install a new generation if it has changed
    Sync {
        #[command(flatten)]
        origin: Origin,
        /// Ask the running SSSD which slice of ids it gave each Windows domain, and keep that
        #[arg(long)]
        learn_ids: bool,
        #[command(flatten)]
        format: Format,
    },
    /// Keep in step with the sources or a store, publish, and answer health checks and metrics
    Serve {
        #[command(flatten)]
        log: Log,
        /// Only answer the nscd socket, from a state folder that something else keeps current
        #[arg(long, value_name = "SOCKET", num_args = 0..=1, default_missing_value = whosit_deliver::nscd::SOCKET)]
        nscd_only: Option<PathBuf>,
        /// Check passwords for the PAM module, as `check_passwords` under [serve] does
        #[arg(long, conflicts_with = "nscd_only")]
        check_passwords: bool,
    },
    /// Print entries of the snapshot, as getent does
    Get {
        /// The kind of entry
        map: Map,
        /// Names or ids. With none, every entry is printed
        #[arg(value_name = "KEY")]
        keys: Vec<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Print a user's ids and groups from the snapshot, as id does
    Id {
        /// A name or a uid
        user: String,
        #[command(flatten)]
        format: Format,
    },
    /// Say where a user's ids came from and how she has each group, or why not
    Explain {
        /// A name or a uid
        user: String,
        /// A name or a gid
        group: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Print a user's SSH keys, if she may log in here, for sshd's AuthorizedKeysCommand
    SshKeys {
        /// A name, never a uid
        user: OsString,
    },
    /// Run a command in a private mount namespace in which the directory's users exist
    ///
    /// With --from, the source is read for this one command, and the state is left alone.
    Exec {
        #[command(flatten)]
        origin: Origin,
        #[command(flatten)]
        options: crate::commands::exec::Options,
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
    /// Install the NSS module, and add it to nsswitch.conf
    Install {
        /// The tree of an image to install into
        #[arg(long, value_name = "DIR", default_value = "/")]
        root: PathBuf,
        #[command(flatten)]
        logins: crate::commands::install::LoginOptions,
    },
    /// Undo `install`, with or without --logins. The state stays
    Uninstall {
        /// The tree of an image to remove it from
        #[arg(long, value_name = "DIR", default_value = "/")]
        root: PathBuf,
    },
    /// Show the current generation, what was left out, and the changes that are held
    Status {
        /// Cut no list short
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        format: Format,
    },
    /// Let held changes through
    Approve {
        /// The ids that `whosit status` shows
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Mark a user as locked everywhere, even with the directory down
    ///
    /// whosit's logins, its Slurm gateway and `exec --user` refuse her. Slurm itself and SSSD do not.
    Lock {
        /// A name or a uid
        user: String,
        /// Why, for `whosit status` to show
        #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
        reason: String,
        #[command(flatten)]
        format: Format,
    },
    /// Take a lock away
    Unlock {
        /// A name or a uid
        user: String,
        #[command(flatten)]
        format: Format,
    },
    /// List the recent generations: who made each, and how much it changed
    Log {
        #[command(flatten)]
        format: Format,
    },
    /// Show what differs between two generations
    Diff {
        /// The older generation. By default, the one before the current one
        from: Option<u64>,
        /// The newer generation. By default, the current one
        to: Option<u64>,
        #[command(flatten)]
        format: Format,
    },
    /// Serve an earlier generation again, until it is released. Lock-outs stay in force
    Rollback {
        /// A number that `whosit log` shows
        #[arg(required_unless_present = "release")]
        generation: Option<u64>,
        /// End the rollback, and serve what the source last said
        #[arg(long, conflicts_with = "generation")]
        release: bool,
        #[command(flatten)]
        format: Format,
    },
    /// Make a key for signing generations, and print its public half
    Keygen {
        /// Where to write the private key. The public one goes to FILE.pub
        file: PathBuf,
    },
    /// Start a lost or restored store afresh, in a way that followers accept
    NewEpoch {
        /// The id that followers know. Needed if this state folder has none, or to overwrite
        /// another store
        #[arg(long, value_name = "ID", value_parser = store_id)]
        store_id: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Compare the snapshot with what the host's other NSS services, such as SSSD, answer
    Compare(Compare),
    /// Say how a program finds users, why it misses some, and the cure
    Doctor(crate::commands::doctor::Options),
    /// Print the resolved directory, for a machine that cannot run whosit
    #[command(subcommand)]
    Export(ExportFormat),
    /// Check a config, or convert it to a whosit.toml
    #[command(subcommand)]
    Config(ConfigCommand),
    /// Take nsscache's command line, and write its cache files
    ///
    /// whosit is this command when it is run under the name nsscache.
    Nsscache(crate::commands::nsscache::Options),
    /// Give Kubernetes pods their users, without touching their images
    #[command(subcommand)]
    Kube(crate::commands::kube::Command),
    /// Give Slurm's REST API the right user for a token, and accounts for her groups
    #[command(subcommand)]
    Slurm(crate::commands::slurm::Command),
    /// Give the cluster's Google Cloud accounts only the permissions that they need
    #[command(subcommand)]
    Profile(crate::commands::profile::Command),
    /// Write the manual pages, a shell's completions, or the modules that this binary carries
    #[command(subcommand)]
    Generate(crate::commands::generate::Command),
    /// The child process in which other NSS modules are run
    #[command(name = whosit_deliver::host::SUBCOMMAND, hide = true)]
    AskHost,
}

#[derive(Subcommand)]
pub(crate) enum ConfigCommand {
    /// Say of each setting whether it is honoured, ignored or refused. No server is contacted
    Check {
        /// The file to check, instead of the one that --config names
        file: Option<PathBuf>,
        #[command(flatten)]
        format: Format,
    },
    /// Print the same configuration as a whosit.toml
    Convert {
        /// The file to convert, instead of the one that --config names
        file: Option<PathBuf>,
        /// Where to write the bind password, if the config holds one
        #[arg(long, value_name = "FILE")]
        password_file: Option<PathBuf>,
    },
}

#[derive(Args)]
pub(crate) struct Origin {
    /// Read this instead of the config's sources: an LDIF file, an LDAP URL, a folder or URL
    /// with passwd and group, `nss:` for the host's own accounts or, with --trusted-key, a store
    #[arg(long, value_name = "PATH_OR_URL")]
    pub(crate) from: Option<String>,
    /// The public key of the store's publisher, or a file of such keys. It can be repeated
    #[arg(long = "trusted-key", value_name = "KEY", requires = "from")]
    pub(crate) trusted_keys: Vec<String>,
}

#[derive(Args)]
pub(crate) struct Compare {
    /// Names or uids. With none, every user and group is compared
    #[arg(value_name = "USER")]
    pub(crate) users: Vec<String>,
    /// Ask only this service, such as sss, instead of all others in nsswitch.conf
    #[arg(long, value_name = "NAME")]
    pub(crate) service: Option<String>,
    /// How long to wait for any one answer
    #[arg(long, value_name = "SECONDS", default_value = "120")]
    pub(crate) timeout: NonZeroU64,
    /// Cut no list short
    #[arg(long)]
    pub(crate) all: bool,
    #[command(flatten)]
    pub(crate) format: Format,
}

#[derive(Subcommand)]
pub(crate) enum ExportFormat {
    /// Print the users, as in /etc/passwd
    Passwd,
    /// Print the groups with all their members, as in /etc/group
    Group,
    /// Print the netgroups, as in /etc/netgroup
    Netgroup,
    /// Write the automount maps, as files for autofs
    Automount {
        /// Where to write auto.master, and a file for each other map
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Print users and groups, as RFC 2307 entries
    Ldif {
        /// The entry to put them under, such as dc=example,dc=org
        #[arg(long, value_name = "DN")]
        base: whosit_deliver::export::Base,
    },
}

#[derive(Args, Clone, Copy)]
pub(crate) struct Format {
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Args, Clone, Copy)]
pub(crate) struct Log {
    /// How to write the log, which goes to standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub(crate) log_format: crate::serve::LogFormat,
}

#[derive(ValueEnum, Clone, Copy)]
pub(crate) enum Map {
    Passwd,
    Group,
    Shadow,
    Sshkey,
    Netgroup,
    Automount,
}

/// Every follower would refuse a store with a mistyped id.
fn store_id(text: &str) -> Result<String, &'static str> {
    let is_id = text.len() == 16 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let problem = "an id is 16 hexadecimal digits, as `whosit status` shows on a follower";
    is_id.then(|| text.to_ascii_lowercase()).ok_or(problem)
}
