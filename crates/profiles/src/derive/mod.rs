//! A profile file from a Cluster Toolkit blueprint, with what converting to it must look out for.

mod checks;
mod draft;
mod features;
mod file;

use serde::Serialize;

use crate::Plan;
use crate::blueprint::{Blueprint, Kind, Module};
use crate::gcloud::Unreadable;

/// What else is in the project.
#[derive(Debug, Default)]
pub struct Surroundings {
    /// The names of other Slurm clusters.
    pub clusters: Vec<String>,
    /// The same blueprint, as it was last deployed.
    pub deployed: Option<Blueprint>,
}

#[derive(Debug, Serialize)]
pub struct Derived {
    pub profile_file: String,
    /// Empty if the file passes `profile plan` as it is.
    pub to_fill_in: Vec<String>,
    pub warnings: Vec<Warning>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Warning {
    /// In the blueprint, of the module's id.
    pub line: u64,
    pub kind: Topic,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    DefaultAccount,
    SharedAccount,
    RecreatedAccount,
    Baseline,
    ProjectRoles,
    Prefix,
    BucketViewers,
    Storage,
    Unsupported,
    Unknown,
}

pub fn derive(mut blueprint: Blueprint, around: &Surroundings) -> Result<Derived, Unreadable> {
    let mut notes = Notes::default();
    for (var, placeholder) in [("project_id", PROJECT), ("deployment_name", DEPLOYMENT)] {
        if blueprint.var(var).text().is_none() {
            blueprint.set_var(var, placeholder);
            notes.to_fill_in.push(format!(
                "{placeholder}: the blueprint does not tell `{var}`; give --vars {var}=..."
            ));
        }
    }
    let draft = draft::Draft::new(&blueprint, &mut notes)?;
    checks::all(&blueprint, &draft, around, &mut notes);
    let profile_file = file::write(&draft);

    let Notes { mut to_fill_in, mut warnings } = notes;
    if to_fill_in.is_empty() {
        let problems = Plan::from_toml(&profile_file).err().into_iter().flatten();
        to_fill_in.extend(problems.map(|it| format!("line {}: {}", it.line, it.message)));
    }
    warnings.sort();
    warnings.dedup();
    Ok(Derived { profile_file, to_fill_in, warnings })
}

/// The names of a blueprint's Slurm clusters, if it has any and all are known.
pub fn cluster_names(blueprint: &Blueprint) -> Result<Vec<String>, Unreadable> {
    let controllers = blueprint.of_kind(Kind::Controller);
    let names = controllers.map(|it| features::cluster_name(blueprint, it).ok());
    let names: Option<Vec<_>> = names.collect();
    names.filter(|it| !it.is_empty()).ok_or_else(|| {
        Unreadable(
            "the blueprint does not tell the name of a cluster; give that name instead".into(),
        )
    })
}

#[derive(Default)]
struct Notes {
    to_fill_in: Vec<String>,
    warnings: Vec<Warning>,
}

impl Notes {
    fn warn(&mut self, module: &Module, topic: Topic, message: String) {
        let message = format!("`{}` {message}", module.id);
        self.warnings.push(Warning { line: module.line, kind: topic, message });
    }

    /// Says that a value in the profile file is `FILL_IN`, and why.
    fn unknown(&mut self, module: &Module, key: &str, expression: &str) {
        let words: Vec<_> = expression.split_whitespace().collect();
        let shown: String = words.join(" ").chars().take(80).collect();
        let note = format!(
            "{key}: `{}` (line {}) has `{shown}`, which is not known before deployment",
            module.id, module.line
        );
        if !self.to_fill_in.contains(&note) {
            self.to_fill_in.push(note);
        }
    }
}

// `profile plan` refuses each of these wherever it stands.
const PROJECT: &str = "PROJECT_ID";
const DEPLOYMENT: &str = "DEPLOYMENT_NAME";
const FILL_IN: &str = "FILL_IN";
