//! What a profile file grants, once it has passed every check.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use crate::names::{self, Shape};
use crate::table::{self, Row};
use crate::{Flag, Problem, Profile};

pub const BASELINE_ROLES: [&str; 2] = ["roles/logging.logWriter", "roles/monitoring.metricWriter"];
pub(crate) const ACT_AS_ROLE: &str = "roles/iam.serviceAccountUser";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    pub project: String,
    pub deployment: String,
    /// In the order of their names.
    pub identities: Vec<Identity>,
    pub warnings: Vec<Problem>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub name: String,
    pub profile: Profile,
    /// The whole address.
    pub account: String,
    /// Those that are on, and that the profile takes.
    pub flags: BTreeSet<Flag>,
    pub baseline: bool,
    /// Bound on the whole project.
    pub role: Option<Role>,
    pub scoped: Option<Scoped>,
    /// Roles that something else has made.
    pub custom_roles: BTreeSet<String>,
    /// The addresses of the accounts that it may attach to VMs.
    pub act_as: BTreeSet<String>,
    pub bindings: Vec<Binding>,
    pub wait_seconds: u64,
}

impl Identity {
    pub fn member(&self) -> String {
        format!("serviceAccount:{}", self.account)
    }

    /// The roles that are made for it.
    pub fn roles(&self) -> impl Iterator<Item = &Role> {
        self.role.iter().chain(self.scoped.iter().map(|scoped| &scoped.role))
    }

    /// The table's rows for its profile and its flags.
    pub fn rows(&self) -> impl Iterator<Item = &'static Row> {
        table::of(self.profile.name()).chain(self.flags.iter().flat_map(|flag| flag.rows()))
    }

    /// Its entries in the project's policy.
    pub fn project_grants(&self) -> Vec<Grant<'_>> {
        let plain = |label, role| Grant { label, role, condition: None };
        let mut grants = Vec::new();
        grants.extend(self.role.iter().map(|role| plain("role", &role.name)));
        grants.extend(self.scoped.iter().map(|Scoped { role, condition, .. }| Grant {
            label: "scoped role",
            role: &role.name,
            condition: Some(condition),
        }));
        grants.extend(self.custom_roles.iter().map(|role| plain("custom role", role)));
        if self.baseline {
            grants.extend(BASELINE_ROLES.map(|role| plain("baseline", role)));
        }
        grants
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grant<'a> {
    /// What it is to the identity, in a word or two.
    pub label: &'static str,
    pub role: &'a str,
    pub condition: Option<&'a Condition>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Role {
    pub id: String,
    /// `projects/PROJECT/roles/ID`.
    pub name: String,
    pub title: String,
    pub description: String,
    pub permissions: BTreeSet<String>,
    pub stage: &'static str,
    pub deletion_policy: &'static str,
}

/// A role that holds only on instances with certain names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Scoped {
    #[serde(flatten)]
    pub role: Role,
    pub prefixes: BTreeSet<String>,
    pub condition: Condition,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Condition {
    pub title: String,
    pub description: String,
    pub expression: String,
}

impl Condition {
    /// An instance's name is a whole path, so `startsWith` could not match a prefix.
    pub(crate) fn on_instances(prefixes: &BTreeSet<String>) -> Self {
        let tests: Vec<_> = prefixes
            .iter()
            .map(|prefix| format!(r#"resource.name.extract("/instances/{prefix}{{name}}") != """#))
            .collect();
        Self {
            title: "Instances by name".into(),
            description: "Only instances whose names start with the profile's prefixes".into(),
            expression: format!(
                r#"resource.type == "compute.googleapis.com/Instance" && ({})"#,
                tests.join(" || ")
            ),
        }
    }
}

/// A role on one resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binding {
    pub kind: &'static BindingKind,
    /// The user's name for it, which may be any text.
    pub key: String,
    pub role: String,
    /// The kind's fields, and `project` for all but buckets.
    pub target: BTreeMap<&'static str, String>,
}

impl fmt::Display for Binding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = self.kind.key.trim_end_matches("_bindings").replace('_', " ");
        let path: Vec<_> = self.kind.fields.iter().map(|(field, _)| &*self.target[field]).collect();
        write!(f, "{} on {noun} {}", self.role, path.join("/"))
    }
}

pub struct BindingKind {
    /// Its key in the profile file.
    pub key: &'static str,
    /// The type of its Terraform resource.
    pub resource: &'static str,
    pub(crate) fields: &'static [(&'static str, &'static Shape)],
}

impl PartialEq for BindingKind {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Eq for BindingKind {}

impl fmt::Debug for BindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.key)
    }
}

pub(crate) static BINDING_KINDS: [BindingKind; 7] = [
    BindingKind {
        key: "bucket_bindings",
        resource: "google_storage_bucket_iam_member",
        fields: &[("bucket", &names::BUCKET)],
    },
    BindingKind {
        key: "secret_bindings",
        resource: "google_secret_manager_secret_iam_member",
        fields: &[("project", &names::PROJECT), ("secret_id", &names::SECRET)],
    },
    BindingKind {
        key: "artifact_registry_bindings",
        resource: "google_artifact_registry_repository_iam_member",
        fields: &[
            ("project", &names::PROJECT),
            ("location", &names::LABEL),
            ("repository_id", &names::REPOSITORY),
        ],
    },
    BindingKind {
        key: "bigquery_dataset_bindings",
        resource: "google_bigquery_dataset_iam_member",
        fields: &[("project", &names::PROJECT), ("dataset_id", &names::DATASET)],
    },
    BindingKind {
        key: "pubsub_topic_bindings",
        resource: "google_pubsub_topic_iam_member",
        fields: &[("project", &names::PROJECT), ("topic", &names::PUBSUB)],
    },
    BindingKind {
        key: "pubsub_subscription_bindings",
        resource: "google_pubsub_subscription_iam_member",
        fields: &[("project", &names::PROJECT), ("subscription", &names::PUBSUB)],
    },
    BindingKind {
        key: "subnetwork_bindings",
        resource: "google_compute_subnetwork_iam_member",
        fields: &[
            ("project", &names::PROJECT),
            ("region", &names::LABEL),
            ("subnetwork", &names::LABEL),
        ],
    },
];
