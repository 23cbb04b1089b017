//! The things that have a policy, by Google's names for them.

use std::fmt;

use super::Unchecked;
use crate::gcloud::{Unreadable, quote};
use crate::names::account_domain;
use crate::{Binding, Plan};

/// A project, an account, or a resource of a kind that a profile can bind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Resource {
    /// An index into `FORMS`.
    form: usize,
    /// One for each `*` of the form's path.
    names: Vec<String>,
}

struct Form {
    path: &'static str,
    /// The key in the profile file, and the field for each `*`.
    binding: (&'static str, &'static [&'static str]),
    /// `$0` is the first name.
    command: &'static str,
}

impl Resource {
    pub fn project(plan: &Plan) -> Self {
        Self { form: PROJECT, names: vec![plan.project.clone()] }
    }

    /// The path may leave out the plan's own project, and an account's domain.
    pub fn parse(path: &str, plan: &Plan) -> Result<Self, Unreadable> {
        let inside = format!("projects/{}/{path}", plan.project);
        let found = [path, &inside].into_iter().find_map(|path| {
            FORMS
                .iter()
                .enumerate()
                .find_map(|(form, it)| Some(Self { form, names: it.names(path)? }))
        });
        match found {
            Some(Self { form: ACCOUNT, names }) if !names[0].contains('@') => {
                Ok(Self::account(&format!("{}@{}", names[0], account_domain(&plan.project))))
            }
            Some(resource) => Ok(resource),
            None => {
                let forms: Vec<_> = FORMS.iter().map(|form| form.path).collect();
                Err(Unreadable(format!(
                    "`{path}` is no resource; write one of {}",
                    forms.join(", ")
                )))
            }
        }
    }

    pub(super) fn account(email: &str) -> Self {
        Self { form: ACCOUNT, names: vec![email.to_owned()] }
    }

    pub(super) fn of(binding: &Binding) -> Option<Self> {
        let form = FORMS.iter().position(|form| form.binding.0 == binding.kind.key)?;
        let fields = FORMS[form].binding.1.iter();
        let name = |field| binding.target.get(field).cloned();
        Some(Self { form, names: fields.map(name).collect::<Option<_>>()? })
    }

    pub(super) fn unchecked(&self) -> Unchecked {
        let mut command = FORMS[self.form].command.to_owned();
        for (index, name) in self.names.iter().enumerate() {
            command = command.replace(&format!("${index}"), &quote(name));
        }
        let option = format!("--policy {}=FILE", quote(&self.to_string()));
        Unchecked { resource: self.to_string(), command, option }
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = FORMS[self.form].path.split('*').zip(&self.names);
        parts.try_for_each(|(collection, name)| write!(f, "{collection}{name}"))
    }
}

impl Form {
    fn names(&self, path: &str) -> Option<Vec<String>> {
        let pairs = || self.path.split('/').zip(path.split('/'));
        let fits = self.path.split('/').count() == path.split('/').count()
            && pairs().all(|(form, part)| form == part || (form == "*" && !part.is_empty()));
        fits.then(|| {
            pairs().filter(|(form, _)| *form == "*").map(|(_, it)| it.to_owned()).collect()
        })
    }
}

const PROJECT: usize = 0;
const ACCOUNT: usize = 1;
const FORMS: [Form; 9] = [
    Form {
        path: "projects/*",
        binding: ("", &[]),
        command: "gcloud projects get-iam-policy $0 --format=json",
    },
    Form {
        path: "serviceAccounts/*",
        binding: ("", &[]),
        command: "gcloud iam service-accounts get-iam-policy $0 --format=json",
    },
    Form {
        path: "buckets/*",
        binding: ("bucket_bindings", &["bucket"]),
        command: "gcloud storage buckets get-iam-policy gs://$0 --format=json",
    },
    Form {
        path: "projects/*/secrets/*",
        binding: ("secret_bindings", &["project", "secret_id"]),
        command: "gcloud secrets get-iam-policy $1 --project=$0 --format=json",
    },
    Form {
        path: "projects/*/locations/*/repositories/*",
        binding: ("artifact_registry_bindings", &["project", "location", "repository_id"]),
        command: "gcloud artifacts repositories get-iam-policy $2 --location=$1 --project=$0 \
                  --format=json",
    },
    Form {
        path: "projects/*/datasets/*",
        binding: ("bigquery_dataset_bindings", &["project", "dataset_id"]),
        command: "bq show --format=json $0:$1",
    },
    Form {
        path: "projects/*/topics/*",
        binding: ("pubsub_topic_bindings", &["project", "topic"]),
        command: "gcloud pubsub topics get-iam-policy $1 --project=$0 --format=json",
    },
    Form {
        path: "projects/*/subscriptions/*",
        binding: ("pubsub_subscription_bindings", &["project", "subscription"]),
        command: "gcloud pubsub subscriptions get-iam-policy $1 --project=$0 --format=json",
    },
    Form {
        path: "projects/*/regions/*/subnetworks/*",
        binding: ("subnetwork_bindings", &["project", "region", "subnetwork"]),
        command: "gcloud compute networks subnets get-iam-policy $2 --region=$1 --project=$0 \
                  --format=json",
    },
];
