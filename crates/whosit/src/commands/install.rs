//! `install` and `uninstall`.

use std::ffi::OsStr;
use std::fs;
use std::num::NonZeroU64;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use whosit_deliver::{Change, Logins, nscd};
use whosit_directory::PERMIT;
use whosit_login::{POLICY_FILE, Policy};
use whosit_snapshot::Snapshot;
use whosit_store::{DEFAULT_STATE, State};

use crate::{Exit, HELPER, MODULE, PAM_MODULE, output};

#[derive(clap::Args)]
pub(crate) struct LoginOptions {
    /// Also let the directory's users log in through sshd
    #[arg(long)]
    logins: bool,
    /// Let only the members of this group log in. It can be repeated
    #[arg(long, value_name = "NAME", requires = "logins")]
    allow_group: Vec<String>,
    /// Refuse logins when the directory was last read longer ago than this
    #[arg(long, value_name = "SECONDS", requires = "logins")]
    max_age: Option<NonZeroU64>,
    /// Make no home at a first login
    #[arg(long, requires = "logins")]
    no_homes: bool,
    /// Make homes below this folder, and not below /home. It can be repeated
    #[arg(long, value_name = "DIR", requires = "logins", conflicts_with = "no_homes")]
    home_root: Vec<String>,
    /// Take SSSD out of nsswitch.conf and sshd's PAM stack, and replace its key command
    #[arg(long, requires = "logins")]
    without_sss: bool,
    /// Leave sshd's AuthorizedKeysCommand as it is
    #[arg(long, requires = "logins")]
    keep_key_command: bool,
}

pub(crate) fn install(root: &Path, options: &LoginOptions) -> anyhow::Result<Exit> {
    if options.logins {
        install_logins(root, options)?;
    } else {
        print(whosit_deliver::install(root, MODULE)?)?;
        print(whosit_deliver::renew_logins(root, MODULE, PAM_MODULE, HELPER)?)?;
    }
    if whosit_deliver::needs_authselect(root) {
        output::say(
            "note",
            "authselect manages that nsswitch.conf, and would undo this; run `whosit install` inside the image as well",
        );
    }
    if root == Path::new("/") {
        if let Err(error) = State::new(DEFAULT_STATE).current() {
            output::say("note", error);
        }
        let socket = Path::new(nscd::SOCKET);
        if socket.exists() && !nscd::is_whosit(socket) {
            output::say(
                "note",
                "nscd answers before any module, from its cache; restart or remove it",
            );
        }
    }
    Ok(Exit::Done)
}

fn install_logins(root: &Path, options: &LoginOptions) -> anyhow::Result<()> {
    anyhow::ensure!(!HELPER.is_empty(), "logins need whosit for x86-64 or AArch64");
    let mut policy =
        Vec::from_iter(options.allow_group.iter().map(|it| ("allow_group", it.clone())));
    policy.extend(options.max_age.map(|seconds| ("max_age", seconds.to_string())));
    policy.extend(options.no_homes.then(|| ("homes", "no".to_owned())));
    policy.extend(options.home_root.iter().map(|it| ("home_root", it.clone())));
    let logins = Logins {
        pam_module: PAM_MODULE,
        helper: HELPER,
        policy,
        without_sss: options.without_sss,
        keep_key_command: options.keep_key_command,
    };
    let (changes, notes) = whosit_deliver::install_logins(root, MODULE, &logins)?;
    print(changes)?;
    notes.iter().for_each(|note| output::say("note", note));
    if root == Path::new("/") {
        output::say("note", "reload sshd, and try a new login before you close this one");
        let generation = State::new(DEFAULT_STATE).current().ok();
        match generation.as_ref().and_then(|it| it.snapshot().ok()) {
            Some(snapshot) => say_who_may_log_in(&snapshot),
            None => {
                output::say("warning", "until there is a snapshot, only local users can log in")
            }
        }
    }
    Ok(())
}

/// A config may have lost its rule unnoticed, since lookups never needed it.
fn say_who_may_log_in(snapshot: &Snapshot<'_>) {
    let text = String::from_utf8_lossy;
    let file = fs::read(OsStr::from_bytes(POLICY_FILE.to_bytes())).unwrap_or_default();
    let groups = Vec::from_iter(Policy::parse(&file).iter().flat_map(Policy::allowed_groups));
    for domain in snapshot.domains() {
        let source = domain.names().next().filter(|name| !name.is_empty());
        let source = source.map_or("the source".into(), |it| format!("source {}", text(it)));
        let warn = |what: &str| output::say("warning", format_args!("{source} {what}"));
        match (domain.access_rule().map(text), domain.closed().map(text)) {
            (None, _) => warn("was read by an older whosit; nobody of it gets in until a sync"),
            (_, Some(why)) => warn(&format!("lets nobody log in: {why}")),
            (Some(rule), _) if rule == PERMIT => {
                let kind = if groups.is_empty() { "warning" } else { "note" };
                output::say(kind, format_args!("{source} {NO_RULE}"));
            }
            (Some(rule), _) => {
                output::say("note", format_args!("{source} has the access rule {rule}"));
            }
        }
    }
    for name in &groups {
        if !matches!(snapshot.group_by_name(name), Ok(Some(_))) {
            let name = text(name);
            output::say("warning", format_args!("the allowed group {name} is not in the snapshot"));
        }
    }
    if !groups.is_empty() {
        let groups = Vec::from_iter(groups.into_iter().map(text)).join(", ");
        output::say("note", format_args!("this machine lets in only the members of: {groups}"));
    }
}

const NO_RULE: &str = "has no access rule, and refuses only disabled, expired and locked users; \
    if its whosit.toml came from an sssd.conf with an access_provider, run `whosit config convert` \
    again";

pub(crate) fn uninstall(root: &Path) -> anyhow::Result<Exit> {
    print(whosit_deliver::uninstall(root, MODULE)?)?;
    Ok(Exit::Done)
}

fn print(changes: Vec<Change>) -> std::io::Result<()> {
    changes.iter().try_for_each(|change| match change {
        Change::Wrote(path) => output::line(format_args!("wrote {}", path.display())),
        Change::Removed(path) => output::line(format_args!("removed {}", path.display())),
        Change::Selected(profile) => {
            output::line(format_args!("selected the authselect profile {profile}"))
        }
        Change::Unchanged(path) => {
            output::line(format_args!("nothing to do for {}", path.display()))
        }
    })
}
