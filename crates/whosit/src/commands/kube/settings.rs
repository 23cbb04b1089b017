//! The flags that the filter and the webhook share.

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use whosit_kube::Settings;
use whosit_kube::names::DEFAULT_SECRET;

#[derive(Args)]
pub(super) struct Flags {
    /// whosit's image, for the sidecar
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    image: String,
    /// When to pull that image
    #[arg(long, value_name = "POLICY", value_parser = ["Always", "IfNotPresent", "Never"])]
    pull_policy: Option<String>,
    /// A Secret in the pod's namespace to pull it with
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
}

impl From<Flags> for Settings {
    fn from(Flags { image, pull_policy, pull_secrets, secret, memory_limit }: Flags) -> Self {
        Self { image, pull_policy, pull_secrets, secret, memory_mib: memory_limit }
    }
}

fn mebibytes(size: &str) -> Result<u32, String> {
    let in_units =
        |(unit, factor)| size.strip_suffix(unit)?.parse::<u32>().ok()?.checked_mul(factor);
    let least = Settings::MIN_MEMORY_MIB;
    ([("Mi", 1), ("Gi", 1024)].into_iter().find_map(in_units).filter(|&size| size >= least))
        .ok_or_else(|| format!("write a whole number of Mi or Gi, and at least {least}Mi"))
}
