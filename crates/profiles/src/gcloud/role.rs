//! A role, as `gcloud iam roles describe` and `list` write it.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::{Unreadable, objects};

/// A custom or predefined role.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Role {
    /// `projects/P/roles/ID`, `organizations/O/roles/ID` or `roles/ID`.
    pub(crate) name: String,
    #[serde(default)]
    pub(crate) description: String,
    /// A listing leaves them out.
    pub(crate) included_permissions: Option<BTreeSet<String>>,
    stage: Option<String>,
    #[serde(default)]
    pub(crate) deleted: bool,
}

impl Role {
    /// Reads one role, a listing, or several of either in a row.
    pub fn parse_all(text: &str) -> Result<Vec<Self>, Unreadable> {
        let roles: Vec<Self> = objects(text, SOURCE)?;
        match roles.iter().find(|role| !role.name.contains("roles/")) {
            Some(Self { name, .. }) => {
                Err(Unreadable(format!("`{name}` is not a role; write the file with `{SOURCE}`")))
            }
            None => Ok(roles),
        }
    }

    /// The API leaves out the first value of an enum.
    pub(crate) fn stage(&self) -> &str {
        self.stage.as_deref().unwrap_or("ALPHA")
    }
}

const SOURCE: &str = "gcloud iam roles list|describe ... --format=json";
