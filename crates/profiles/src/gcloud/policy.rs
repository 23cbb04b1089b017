//! Who holds which role on one project, account or resource.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Unreadable, objects};

/// An IAM policy. It does not say what it is the policy of.
#[derive(Debug)]
pub struct Policy {
    pub(crate) grants: BTreeSet<Grant>,
}

/// One member of one binding.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Grant {
    pub(crate) member: String,
    pub(crate) role: String,
    pub(crate) condition: Option<String>,
}

impl Policy {
    /// Reads the output of a `get-iam-policy` command, or of `bq show` for a dataset.
    pub fn parse(text: &str) -> Result<Self, Unreadable> {
        let refused = |why: &str| Err(Unreadable(format!("{why}; write it with `{SOURCE}`")));
        let Ok([document]) = <[Document; 1]>::try_from(objects(text, SOURCE)?) else {
            return refused("the file must hold exactly one policy");
        };
        let Document { etag, bindings, access, name } = document;
        if name.is_some() || (etag.is_none() && bindings.is_none() && access.is_none()) {
            return refused("the file is not an IAM policy");
        }
        let bindings = bindings.into_iter().flatten();
        let mut grants = BTreeSet::new();
        for binding in bindings.chain(access.into_iter().flatten().filter_map(Access::binding)) {
            let Binding { role, members, condition } = binding;
            if role.contains("_withcond_") {
                return Err(Unreadable(format!(
                    "`{role}` shows that this is a version 1 policy, which hides conditions; \
                     read it with a current gcloud, or ask the API for policy version 3"
                )));
            }
            let condition = condition.map(|it| it.expression);
            if members.len() * (role.len() + condition.as_ref().map_or(0, String::len)) > MAX_BYTES
            {
                return refused("a binding is larger than any that Google stores");
            }
            grants.extend(members.into_iter().map(|member| Grant {
                member,
                role: role.clone(),
                condition: condition.clone(),
            }));
        }
        Ok(Self { grants })
    }
}

#[derive(Deserialize)]
struct Document {
    /// All that an empty policy has.
    etag: Option<IgnoredAny>,
    bindings: Option<Vec<Binding>>,
    access: Option<Vec<Access>>,
    /// Roles and accounts have an etag too, but no policy has a name.
    name: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Binding {
    role: String,
    #[serde(default)]
    members: Vec<String>,
    condition: Option<Condition>,
}

#[derive(Deserialize)]
struct Condition {
    expression: String,
}

/// A dataset keeps a list of its own kind, with older names for three roles.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Access {
    role: Option<String>,
    user_by_email: Option<String>,
    iam_member: Option<String>,
    condition: Option<Condition>,
}

impl Access {
    fn binding(self) -> Option<Binding> {
        let role = match self.role?.as_str() {
            "READER" => "roles/bigquery.dataViewer",
            "WRITER" => "roles/bigquery.dataEditor",
            "OWNER" => "roles/bigquery.dataOwner",
            other => other,
        }
        .to_owned();
        let by_email = self.user_by_email.map(|email| {
            let kind =
                if email.ends_with(".gserviceaccount.com") { "serviceAccount" } else { "user" };
            format!("{kind}:{email}")
        });
        Some(Binding {
            role,
            members: vec![self.iam_member.or(by_email)?],
            condition: self.condition,
        })
    }
}

const SOURCE: &str = "gcloud ... get-iam-policy ... --format=json";

/// Of one binding, once each member has its copy of the role and the condition.
const MAX_BYTES: usize = 16 << 20;
