//! The flags that the filter and the webhook share.

use std::num::NonZeroU64;

use anyhow::anyhow;
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use whosit_kube::names::DEFAULT_SECRET;
use whosit_kube::{Logins, Settings};
use whosit_login::Policy;

#[derive(Args)]
pub(super) struct Flags {
    /// whosit's image, for the sidecar
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    image: String,
    /// When to pull that image
    #[arg(long, value_name = "POLICY", value_parser = ["Always", "IfNotPresent", "Never"])]
    pull_policy: Option<String>,
    /// A Secret in the pod's namespace to pull it with. It can be repeated
    #[arg(long = "pull-secret", value_name = "NAME")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    pull_secrets: Vec<String>,
    /// The Secret in the pod's namespace that holds a follower's whosit.toml
    #[arg(long, value_name = "NAME", default_value = DEFAULT_SECRET)]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    secret: String,
    /// The sidecar's memory limit, in Mi or Gi
    #[arg(long, value_name = "SIZE", default_value = "512Mi", value_parser = mebibytes)]
    memory_limit: u32,
    #[command(flatten)]
    logins: LoginFlags,
}

#[derive(Args)]
struct LoginFlags {
    /// Also wire sshd and PAM, in Slinky's pods with ssh and in those annotated whosit/logins
    #[arg(long)]
    logins: bool,
    /// Let only the members of this group log in. It can be repeated
    #[arg(long, value_name = "NAME", requires = "logins", value_parser = one_line)]
    allow_group: Vec<String>,
    /// The same for Slinky's workers, in place of --allow-group
    #[arg(long, value_name = "NAME", requires = "logins", value_parser = one_line)]
    worker_allow_group: Vec<String>,
    /// Refuse logins when the directory was last read longer ago than this
    #[arg(long, value_name = "SECONDS", requires = "logins")]
    max_age: Option<NonZeroU64>,
    /// Make no home at a first login
    #[arg(long, requires = "logins")]
    no_homes: bool,
    /// Make homes below this folder, and not below /home. It can be repeated
    #[arg(long, value_name = "DIR", requires = "logins", value_parser = one_line)]
    home_root: Vec<String>,
    /// Take keys only, so that no sidecar talks to the directory
    #[arg(long, requires = "logins")]
    no_passwords: bool,
    /// Take SSSD out of nsswitch.conf and sshd's PAM stack
    #[arg(long, requires = "logins")]
    without_sss: bool,
}

impl TryFrom<Flags> for Settings {
    type Error = anyhow::Error;

    fn try_from(flags: Flags) -> anyhow::Result<Self> {
        let Flags { image, pull_policy, pull_secrets, secret, memory_limit, logins } = flags;
        let logins = logins.logins.then(|| logins.settings()).transpose()?;
        Ok(Self { image, pull_policy, pull_secrets, secret, memory_mib: memory_limit, logins })
    }
}

impl LoginFlags {
    fn settings(&self) -> anyhow::Result<Logins> {
        let for_workers = Some(&self.worker_allow_group).filter(|groups| !groups.is_empty());
        Ok(Logins {
            policy: self.policy(&self.allow_group)?,
            worker_policy: self.policy(for_workers.unwrap_or(&self.allow_group))?,
            check_passwords: !self.no_passwords,
            without_sss: self.without_sss,
        })
    }

    /// A file that the module cannot read would refuse every directory user, so it is read here.
    fn policy(&self, groups: &[String]) -> anyhow::Result<String> {
        let mut lines = vec!["# From the settings with which whosit injected this pod.".to_owned()];
        lines.extend(groups.iter().map(|name| format!("allow_group = {name}")));
        lines.extend(self.max_age.map(|seconds| format!("max_age = {seconds}")));
        lines.extend(self.no_homes.then(|| "homes = no".to_owned()));
        lines.extend(self.home_root.iter().map(|folder| format!("home_root = {folder}")));
        let text = lines.join("\n") + "\n";
        Policy::parse(text.as_bytes()).map_err(|error| {
            anyhow!("a pod's policy cannot have `{}`: {}", lines[error.line - 1], error.problem)
        })?;
        Ok(text)
    }
}

fn one_line(value: &str) -> Result<String, &'static str> {
    let is_plain = !value.is_empty() && value == value.trim() && !value.contains(char::is_control);
    is_plain.then(|| value.to_owned()).ok_or("write it on one line, with no blank at either end")
}

fn mebibytes(size: &str) -> Result<u32, String> {
    let in_units =
        |(unit, factor)| size.strip_suffix(unit)?.parse::<u32>().ok()?.checked_mul(factor);
    let least = Settings::MIN_MEMORY_MIB;
    ([("Mi", 1), ("Gi", 1024)].into_iter().find_map(in_units).filter(|&size| size >= least))
        .ok_or_else(|| format!("write a whole number of Mi or Gi, and at least {least}Mi"))
}
