//! Permissions and roles with which an account could get more than it was given.

/// Why a permission escalates, if it does. `iam.googleapis.com/roles.create` is another spelling
/// of `iam.roles.create`.
pub(crate) fn permission(name: &str) -> Option<&'static str> {
    let name = name.to_ascii_lowercase().replace(".googleapis.com/", ".");
    let name = name.replace("cloudresourcemanager.", "resourcemanager.");
    // The Open Front End gives each cluster its own subscription.
    if name == "pubsub.subscriptions.setiampolicy" {
        return None;
    }
    let matches = |pattern: &&str| {
        let pattern = pattern.to_ascii_lowercase();
        match pattern.split_once('*') {
            Some((start, end)) => name.starts_with(start) && name.ends_with(end),
            None => name == pattern,
        }
    };
    PERMISSIONS.iter().find(|(_, patterns)| patterns.iter().any(matches)).map(|&(why, _)| why)
}

/// Why a predefined role is too wide to bind, if it is.
pub(crate) fn role(name: &str) -> Option<&'static str> {
    match name.strip_prefix("roles/")?.to_ascii_lowercase().as_str() {
        "owner" | "editor" | "viewer" | "admin" | "writer" | "reader" => {
            Some("is a basic role, which spans all services")
        }
        name if name.starts_with("iam.") => Some("controls accounts and roles"),
        name if name.starts_with("resourcemanager.") => {
            Some("controls projects and their policies")
        }
        _ => None,
    }
}

const PERMISSIONS: &[(&str, &[&str])] = &[
    ("lets an account grant itself more", &["*.setIamPolicy", "bigquery.datasets.update"]),
    (
        "lets an account become another",
        &[
            "iam.serviceAccounts.actAs",
            "iam.serviceAccounts.getAccessToken",
            "iam.serviceAccounts.getOpenIdToken",
            "iam.serviceAccounts.signBlob",
            "iam.serviceAccounts.signJwt",
            "iam.serviceAccounts.implicitDelegation",
            "iam.serviceAccountKeys.*",
            "iam.workloadIdentityPool*",
        ],
    ),
    (
        "creates, changes or revives accounts",
        &[
            "iam.serviceAccounts.create",
            "iam.serviceAccounts.update",
            "iam.serviceAccounts.enable",
            "iam.serviceAccounts.undelete",
        ],
    ),
    (
        "changes what roles give",
        &["iam.roles.create", "iam.roles.update", "iam.roles.delete", "iam.roles.undelete"],
    ),
    (
        "runs code on other VMs",
        &[
            "compute.instances.setMetadata",
            "compute.instances.osLogin",
            "compute.instances.osAdminLogin",
            "compute.instances.update",
            "compute.instanceGroupManagers.update",
            "compute.projects.setCommonInstanceMetadata",
            "osconfig.patchJobs.exec",
            "osconfig.patchDeployments.create",
            "osconfig.osPolicyAssignments.create",
            "osconfig.guestPolicies.create",
        ],
    ),
    ("writes to Slurm's buckets, whose scripts nodes run as root", &["storage.objects.create"]),
    (
        "reads the disks of other VMs",
        &[
            "compute.disks.createSnapshot",
            "compute.disks.useReadOnly",
            "compute.instances.attachDisk",
        ],
    ),
    (
        "reads, makes or uses secrets and keys",
        &[
            "secretmanager.versions.access",
            "cloudkms.cryptoKeyVersions.useToDecrypt",
            "cloudkms.cryptoKeyVersions.useToDecryptViaDelegation",
            "cloudkms.cryptoKeyVersions.useToSign",
            "storage.hmacKeys.create",
            "storage.hmacKeys.update",
            "apikeys.keys.create",
            "apikeys.keys.getKeyString",
            "serviceusage.apiKeys.create",
            "container.secrets.get",
        ],
    ),
    (
        "runs code as another account",
        &[
            "cloudbuild.builds.create",
            "cloudbuild.builds.update",
            "deploymentmanager.deployments.create",
            "deploymentmanager.deployments.update",
            "container.pods.exec",
            "container.clusterRoles.bind",
            "container.clusterRoles.escalate",
            "composer.environments.update",
            "dataproc.jobs.create",
            "run.jobs.runWithOverrides",
        ],
    ),
    (
        "changes the project's guard rails",
        &[
            "resourcemanager.projects.update",
            "serviceusage.services.enable",
            "orgpolicy.policy.set",
            "orgpolicy.policies.create",
            "orgpolicy.policies.update",
            "orgpolicy.policies.delete",
            "iam.denypolicies.delete",
            "compute.instances.createTagBinding",
        ],
    ),
];
