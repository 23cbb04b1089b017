//! A plan as Terraform JSON: a module for each identity, and a root that calls them all.
//!
//! An address is made of the identity's name and the grant's own key, never of a position, so
//! adding or reordering entries moves nothing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use crate::plan::ACT_AS_ROLE;
use crate::plan::BINDING_KINDS;
use crate::{BASELINE_ROLES, Identity, Plan, Role};

/// In the first two lines of every file.
pub(crate) const MARK: &str = "Written by whosit profile plan, which will overwrite any edit";
pub(crate) const MODULES: &str = "modules";
pub(crate) const MAIN: &str = "main.tf.json";
pub(crate) const METADATA: &str = "metadata.yaml";

/// The root comes last, after the modules that it calls.
pub(crate) fn files(plan: &Plan) -> Vec<(PathBuf, String)> {
    let mut files = Vec::new();
    for identity in &plan.identities {
        let folder = Path::new(MODULES).join(&identity.name);
        files.push((folder.join(MAIN), format!("{:#}\n", module(plan, identity))));
        files.push((folder.join(METADATA), format!("# {MARK}\n{SERVICES}")));
    }
    files.push((MAIN.into(), format!("{:#}\n", root(plan))));
    files
}

fn root(plan: &Plan) -> Value {
    let (mut modules, mut outputs) = (Map::new(), Map::new());
    for Identity { name, .. } in &plan.identities {
        // An identity's name may start with a digit, and a module's may not.
        let module = format!("profile_{name}");
        outputs.insert(name.clone(), reference(&format!("module.{module}")));
        modules.insert(module, json!({ "source": format!("./{MODULES}/{name}") }));
    }
    json!({ "//": MARK, "module": modules, "output": { "identities": { "value": outputs } } })
}

fn module(plan: &Plan, identity: &Identity) -> Value {
    let mut resources = Resources::default();
    resources.add_roles(plan, identity);
    resources.add_grants(plan, identity);
    let resources = resources.with_wait(identity);
    // The oldest release in which custom roles are known to have `deletion_policy`, or else the
    // oldest that Cluster Toolkit takes.
    let has_policy = identity.roles().any(|role| role.deletion_policy != "DELETE");
    let google = if has_policy { ">= 7.33.0" } else { ">= 6.9.0" };
    let role_output = |name: &str, exists: bool, description: &str| {
        let value = exists.then(|| reference(&format!("{ROLE}.{name}.id")));
        json!({ "description": description, "value": value })
    };
    json!({
        "//": MARK,
        "terraform": { "required_providers": {
            "google": { "source": "hashicorp/google", "version": google },
            "time": { "source": "hashicorp/time", "version": ">= 0.9.0" },
        }},
        "variable": {
            "project_id": checked_input("project_id", &plan.project),
            "deployment_name": checked_input("deployment_name", &plan.deployment),
            "service_account_email": checked_input("service_account_email", &identity.account),
            "wait_for": {
                "description": "Outputs of whatever must exist before the grants are made",
                "type": "list(string)",
                "default": [],
            },
        },
        "resource": resources,
        "output": {
            "service_account_email": {
                "description": "The account's address, once its grants have had time to spread",
                "value": reference("time_sleep.propagation.triggers.service_account_email"),
            },
            "custom_role_id": role_output("project", identity.role.is_some(), "The project-wide role"),
            "scoped_role_id": role_output("scoped", identity.scoped.is_some(), "The name-scoped role"),
        },
    })
}

/// A blueprint passes these in. The checks, the role ids and the prefix hold for one value only.
fn checked_input(name: &str, planned: &str) -> Value {
    json!({
        "description": "As in the profile file",
        "type": "string",
        "default": planned,
        "validation": {
            "condition": reference(&format!("var.{name} == {}", json!(escape(planned)))),
            "error_message": escape(&format!(
                "This module was planned for {planned}. Change the profile file, and run whosit profile plan again."
            )),
        },
    })
}

#[derive(Default)]
struct Resources {
    by_type: BTreeMap<&'static str, Map<String, Value>>,
    /// Expressions that change when the account's access does.
    access: Vec<String>,
}

impl Resources {
    fn add_roles(&mut self, plan: &Plan, identity: &Identity) {
        if let Some(role) = &identity.role {
            self.add_role(plan, "project", role, json!({}));
        }
        if let Some(scoped) = &identity.scoped {
            self.add_role(plan, "scoped", &scoped.role, json!({ "condition": scoped.condition }));
        }
    }

    fn add_role(&mut self, plan: &Plan, name: &str, role: &Role, mut grant: Value) {
        let mut body = json!({
            "project": plan.project,
            "role_id": role.id,
            "title": role.title,
            "description": role.description,
            "permissions": role.permissions,
            "stage": role.stage,
            "depends_on": ["var.wait_for"],
        });
        if role.deletion_policy != "DELETE" {
            body["deletion_policy"] = role.deletion_policy.into();
        }
        self.insert(ROLE, name, literal(body));

        grant["project"] = json!(plan.project);
        grant["role"] = json!(role.name);
        grant["depends_on"] = json!([format!("{ROLE}.{name}")]);
        let mut grant = literal(grant);
        grant["member"] = MEMBER.into();
        self.insert(PROJECT_MEMBER, name, grant);
        self.access.push(format!("{ROLE}.{name}.permissions, {PROJECT_MEMBER}.{name}.id"));
    }

    fn add_grants(&mut self, plan: &Plan, identity: &Identity) {
        let on_project = |role| (role, json!({ "project": plan.project, "role": role }));
        let baseline = BASELINE_ROLES.into_iter().filter(|_| identity.baseline);
        self.add_each(PROJECT_MEMBER, "baseline", baseline.map(on_project));
        let custom = identity.custom_roles.iter().map(String::as_str);
        self.add_each(PROJECT_MEMBER, "custom", custom.map(on_project));

        let act_as = identity.act_as.iter().map(|account| {
            let id = format!("projects/{}/serviceAccounts/{account}", plan.project);
            (account.as_str(), json!({ "service_account_id": id, "role": ACT_AS_ROLE }))
        });
        self.add_each("google_service_account_iam_member", "act_as", act_as);

        for kind in &BINDING_KINDS {
            let bindings = identity.bindings.iter().filter(|it| it.kind == kind).map(|binding| {
                let mut arguments = json!({ "role": binding.role });
                for (&field, value) in &binding.target {
                    let name = if field == "repository_id" { "repository" } else { field };
                    arguments[name] = json!(value);
                }
                (binding.key.as_str(), arguments)
            });
            self.add_each(kind.resource, "binding", bindings);
        }
    }

    /// One resource with an instance for each grant, which is a key and an object of arguments.
    fn add_each<'a>(
        &mut self,
        kind: &'static str,
        name: &str,
        grants: impl Iterator<Item = (&'a str, Value)>,
    ) {
        let grants: Map<_, _> = grants.map(|(key, arguments)| (key.into(), arguments)).collect();
        let Some(Value::Object(first)) = grants.values().next() else { return };
        let mut body = json!({ "member": MEMBER, "depends_on": ["var.wait_for"] });
        for argument in first.keys() {
            body[argument] = reference(&format!("each.value.{argument}"));
        }
        body["for_each"] = literal(grants.into());
        self.insert(kind, name, body);
        self.access.push(format!("[for grant in {kind}.{name} : grant.id]"));
    }

    /// The wait refers to every grant, so it starts after them all, and again when one changes.
    fn with_wait(mut self, identity: &Identity) -> Value {
        let wait = json!({
            "create_duration": format!("{}s", identity.wait_seconds),
            "triggers": {
                "service_account_email": reference("var.service_account_email"),
                "stage": identity.role.as_ref().map_or("", |role| role.stage),
                "grants": reference(&format!("sha256(jsonencode([{}]))", self.access.join(", "))),
            },
        });
        self.insert("time_sleep", "propagation", wait);
        json!(self.by_type)
    }

    fn insert(&mut self, kind: &'static str, name: &str, body: Value) {
        self.by_type.entry(kind).or_default().insert(name.into(), body);
    }
}

fn reference(expression: &str) -> Value {
    format!("${{{expression}}}").into()
}

/// Terraform reads every string of an argument as a template, and every key too.
fn literal(value: Value) -> Value {
    match value {
        Value::String(text) => escape(&text).into(),
        Value::Array(values) => values.into_iter().map(literal).collect(),
        Value::Object(entries) => {
            entries.into_iter().map(|(key, value)| (escape(&key), literal(value))).collect()
        }
        other => other,
    }
}

fn escape(text: &str) -> String {
    text.replace("${", "$${").replace("%{", "%%{")
}

const ROLE: &str = "google_project_iam_custom_role";
const PROJECT_MEMBER: &str = "google_project_iam_member";
const MEMBER: &str = "serviceAccount:${var.service_account_email}";
const SERVICES: &str = "\
spec:
  requirements:
    services:
    - cloudresourcemanager.googleapis.com
    - iam.googleapis.com
";
