//! The shapes of names, and the names that are derived from others.

use std::sync::OnceLock;

use regex_lite::Regex;

/// How the description of a built-in profile's role starts, and that of a custom profile's. They
/// are Cluster Toolkit's words, by which either tool's clean-up knows the other's roles.
pub(crate) const DESCRIPTION_STARTS: [&str; 2] =
    ["Least-privilege permissions for ", "Custom least-privilege permissions: "];

/// The name that Cluster Toolkit gives a Slurm cluster that sets none.
pub(crate) fn cluster_name(deployment: &str) -> String {
    let lower = deployment.chars().map(|c| c.to_ascii_lowercase());
    let rest = lower.skip_while(|c| !c.is_ascii_lowercase());
    rest.filter(char::is_ascii_alphanumeric).take(10).collect()
}

/// Whether `id` is `DEPLOYMENT.NAME[.SUFFIX][.scoped]`.
pub(crate) fn is_role_id(id: &str) -> bool {
    let parts: Vec<_> = id.strip_suffix(SCOPED).unwrap_or(id).split('.').collect();
    let is_label = |part: &&str| !part.contains('-') && LABEL.fits(&part.replace('_', "-"));
    id.len() <= MAX_ROLE_ID
        && match parts[..] {
            [deployment] => is_label(&deployment) && id.ends_with(SCOPED),
            [_, _] => parts.iter().all(is_label),
            [_, _, suffix] => {
                parts.iter().all(is_label) && SUFFIX.fits(suffix) && suffix != "scoped"
            }
            _ => false,
        }
}

/// What follows the `@` in the addresses of a project's own accounts.
pub(crate) fn account_domain(project: &str) -> String {
    match project.split_once(':') {
        Some((domain, id)) => format!("{id}.{domain}.iam.gserviceaccount.com"),
        None => format!("{project}.iam.gserviceaccount.com"),
    }
}

/// Whether Cluster Toolkit's startup-script module made a bucket. It removes the members that it
/// does not know.
pub(crate) fn is_script_bucket(name: &str) -> bool {
    name.contains("-startup-scripts-")
}

pub(crate) struct Shape {
    pattern: &'static str,
    /// Follows "must be".
    pub(crate) words: &'static str,
    regex: OnceLock<Regex>,
}

impl Shape {
    const fn new(pattern: &'static str, words: &'static str) -> Self {
        Self { pattern, words, regex: OnceLock::new() }
    }

    pub(crate) fn fits(&self, text: &str) -> bool {
        let compile = || Regex::new(&format!("^(?:{})$", self.pattern)).expect("a valid pattern");
        self.regex.get_or_init(compile).is_match(text)
    }
}

pub(crate) const SCOPED: &str = ".scoped";
pub(crate) const MAX_ROLE_ID: usize = 64;

pub(crate) static PROJECT: Shape = Shape::new(
    r"([a-z0-9][-.a-z0-9]{0,62}:)?[a-z][-a-z0-9]{4,28}[a-z0-9]",
    "a project's id: 6 to 30 lowercase letters, digits and inner dashes, starting with a letter",
);
pub(crate) static LABEL: Shape = Shape::new(
    r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?",
    "1 to 63 lowercase letters, digits and inner dashes",
);
pub(crate) static SUFFIX: Shape =
    Shape::new(r"[a-z0-9]{1,8}", "1 to 8 lowercase letters or digits");
pub(crate) static ACCOUNT: Shape = Shape::new(
    r"[a-z][-a-z0-9]{4,28}[a-z0-9](@[a-z][-.a-z0-9]{5,93}\.iam\.gserviceaccount\.com)?",
    "an account's id (6 to 30 lowercase letters, digits and inner dashes) or its address, \
     ID@PROJECT.iam.gserviceaccount.com; Google's default accounts will not do",
);
pub(crate) static CLUSTER: Shape = Shape::new(
    r"[a-z][-a-z0-9]{0,19}",
    "1 to 20 lowercase letters, digits and dashes, starting with a letter",
);
pub(crate) static PREFIX: Shape = Shape::new(
    r"[a-z][-a-z0-9]{3,61}",
    "4 to 62 lowercase letters, digits and dashes, starting with a letter",
);
pub(crate) static TITLE: Shape = Shape::new(
    r"[A-Za-z0-9][-A-Za-z0-9 _.]{0,63}",
    "1 to 64 letters, digits, spaces, `-`, `_` and `.`, starting with a letter or digit",
);
pub(crate) static PERMISSION: Shape = Shape::new(
    r"[a-z][a-zA-Z0-9]*(\.[a-zA-Z0-9_]+){2,}",
    "a permission such as `storage.objects.get`, with no `/` or `*`",
);
pub(crate) static CUSTOM_ROLE: Shape = Shape::new(
    r"(projects/[a-z0-9][-.:a-z0-9]+|organizations/[0-9]+)/roles/[A-Za-z0-9_.]{3,64}",
    "a custom role: projects/PROJECT/roles/ID or organizations/NUMBER/roles/ID",
);
pub(crate) static ROLE: Shape = Shape::new(
    r"((projects/[a-z0-9][-.:a-z0-9]+|organizations/[0-9]+)/)?roles/[A-Za-z0-9_.]+",
    "roles/ID, projects/PROJECT/roles/ID or organizations/NUMBER/roles/ID",
);
pub(crate) static BUCKET: Shape = Shape::new(
    r"[a-z0-9][-_.a-z0-9]{1,220}[a-z0-9]",
    "a bucket's name, without gs://: lowercase letters, digits, `-`, `_` and `.`",
);
pub(crate) static SECRET: Shape =
    Shape::new(r"[-\w]{1,255}", "a secret's id, not its path: letters, digits, `-` and `_`");
pub(crate) static DATASET: Shape =
    Shape::new(r"\w{1,1024}", "a dataset's id, without its project: letters, digits and `_`");
pub(crate) static PUBSUB: Shape = Shape::new(
    r"[A-Za-z][-\w.~+%]{2,254}",
    "a name, not a path: 3 to 255 letters, digits and `-_.~+%`, starting with a letter",
);
pub(crate) static REPOSITORY: Shape = Shape::new(
    r"[a-z]([-_.a-z0-9]{0,61}[a-z0-9])?",
    "a repository's id, not its path: lowercase letters and digits, with inner `-`, `_` and `.`",
);
