//! Properties of the readers of profile files, blueprints, logs and gcloud's output.

use std::sync::LazyLock;

use crate::derive::{Surroundings, derive};
use crate::drift::{Observed, Resource, drift};
use crate::explain::Explainer;
use crate::gcloud::{LogEntry, Policy, Role};
use crate::sweep::{Keep, sweep};
use crate::{Blueprint, Plan, terraform};

whosit_fuzzing::targets! {
    profile_file: [PROFILE_FILE, include_str!("../../../examples/profiles/ha.toml")],
    blueprint: [BLUEPRINT],
    profile_log: [TEXT_LOG, AUDIT_LOG],
    gcloud_output: [POLICY, ROLES, AUDIT_LOG],
}

const PROFILE_FILE: &str = include_str!("../../../examples/profiles/enterprise.toml");
static PLAN: LazyLock<Plan> = LazyLock::new(|| Plan::from_toml(PROFILE_FILE).unwrap());

fn profile_file(input: &[u8]) -> bool {
    let text = decoded(input);
    let lines = 1..=text.split('\n').count();
    match Plan::from_toml(&text) {
        Err(problems) => {
            assert!(!problems.is_empty() && problems.iter().all(|it| lines.contains(&it.line)));
            false
        }
        Ok(plan) => terraform::files(&plan).iter().all(|(path, _)| {
            let is_inside =
                path.components().all(|it| matches!(it, std::path::Component::Normal(_)));
            assert!(is_inside, "{path:?} leaves the folder");
            true
        }),
    }
}

/// No text of a blueprint's breaks out of its string or comment in the profile file.
fn blueprint(input: &[u8]) -> bool {
    let parsed = Blueprint::parse(&decoded(input));
    let Ok(derived) = parsed.and_then(|it| derive(it, &Surroundings::default())) else {
        return false;
    };
    let file = derived.profile_file;
    assert_eq!(file.parse::<toml::Table>().err(), None, "{file}");
    true
}

fn profile_log(input: &[u8]) -> bool {
    let mut explainer = Explainer::new(Some(&PLAN));
    let is_read = explainer.read("log", &decoded(input)).is_ok();
    let report = explainer.finish();
    for denial in &report.denials {
        assert!(denial.first_place.starts_with("log") && !denial.cure.is_empty());
        assert!((1..=report.entries).contains(&denial.entries));
    }
    is_read && !report.denials.is_empty()
}

fn gcloud_output(input: &[u8]) -> bool {
    let text = decoded(input);
    let observed = Observed {
        policies: Policy::parse(&text)
            .map(|it| (Resource::project(&PLAN), it))
            .into_iter()
            .collect(),
        roles: Role::parse_all(&text).unwrap_or_default(),
        log: LogEntry::parse_all(&text).ok(),
    };
    _ = Resource::parse(&text, &PLAN);
    assert!(drift(&PLAN, &observed).findings.iter().all(|it| !it.message.is_empty()));
    let swept = sweep(&observed.roles, &Keep { plans: &[], policies: &[], exclusions: &[] });
    assert!(swept.leaked.len() + swept.kept.len() <= observed.roles.len());
    !observed.policies.is_empty() || !observed.roles.is_empty() || observed.log.is_some()
}

fn decoded(input: &[u8]) -> String {
    String::from_utf8_lossy(input).replace('\r', "\n")
}

const BLUEPRINT: &str = r#"vars: {project_id: demo-hpc-prj, deployment_name: hpc, n: $(vars.deployment_name)-x}
deployment_groups:
- group: primary
  modules:
  - id: sa
    source: modules/project/service-account
    settings: {name: $(vars.n), project_roles: [storage.admin]}
  - id: nodes
    source: community/modules/compute/schedmd-slurm-gcp-v6-nodeset
    settings: {name: cpu, service_account_email: $(sa.service_account_email), enable_placement: true}
  - id: part
    source: community/modules/compute/schedmd-slurm-gcp-v6-partition
    use: [nodes]
  - id: controller
    source: community/modules/scheduler/schedmd-slurm-gcp-v6-controller
    use: [sa, part]
    settings: {enable_bigquery_load: true, slurm_cluster_name: ((var.name))}
"#;

const TEXT_LOG: &str = "2026-01-02 03:04:05,678 ERROR: \x1b[31mRequired \u{2018}compute.instances.create\u{2019} \
    permission for 'projects/demo-hpc-prj/zones/z/instances/hpcprod-cpu-0'\n  Traceback\n\
    [2026-01-02T03:04:06] Quota 'CPUS' exceeded.\n\
    2026-01-02 03:04:07 The user does not have access to service account 'a@b.gserviceaccount.com'\n\
    2026-01-02 03:04:08 SERVICE_DISABLED https://x/apis/api/tpu.googleapis.com/overview\n\
    2026-01-02 03:04:09 HttpError 403 Forbidden: 403 /storage/v1/b/bucket/o returned \"no\". Details\n";

const AUDIT_LOG: &str = r#"[{"logName":"l","timestamp":"2026-01-02T03:04:05Z","protoPayload":{
"authenticationInfo":{"principalEmail":"hpc-prod-controller@demo-hpc-prj.iam.gserviceaccount.com"},
"authorizationInfo":[{"permission":"compute.instances.delete","granted":false,
"resource":"projects/demo-hpc-prj/zones/z/instances/a"}],"status":{"code":7,"message":"no"}}},
{"jsonPayload":{"message":"Rate Limit Exceeded"}}]"#;

const POLICY: &str = r#"{"etag":"e","bindings":[{"role":"roles/editor","condition":{"expression":"true"},
"members":["serviceAccount:hpc-prod-controller@demo-hpc-prj.iam.gserviceaccount.com"]}],
"access":[{"role":"WRITER","userByEmail":"a@b.gserviceaccount.com"}]}"#;

const ROLES: &str = r#"[{"name":"projects/demo-hpc-prj/roles/hpc_prod_controller","stage":"GA",
"description":"whosit","includedPermissions":["compute.instances.create"],"deleted":false}]"#;
