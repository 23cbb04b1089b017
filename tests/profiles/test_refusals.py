"""Every mistake in a profile file is refused at its place, which » marks here."""

import pytest

from harness.commands import FAILED
from profile_files import TOP, address, identity


def controller(*lines):
    return TOP + identity("ctl", "slurm-controller", *lines)


def login(*lines):
    return TOP + identity("login", "slurm-login", *lines)


def custom(*lines):
    return TOP + identity("tool", "custom", 'custom_profile_name = "Tool"', *lines)


def at_name(text, name):
    return text.replace(f"identity.{name}]", f"identity.»{name}]")


def bucket(role):
    return login(f'bucket_bindings.data = {{ bucket = "data", role = »"{role}" }}')


def binding(kind, fields):
    return login(f'{kind}_bindings.it = {{ role = "roles/some.user", {fields} }}')


def marked(text, value, new):
    return text.replace(f'"{value}"', f'»"{new}"')


DATA = '{ bucket = "data", role = "roles/storage.objectViewer" }'
ONE = 'custom_permissions = ["pubsub.topics.get"]'
OTHER = "node-one@other-project.iam.gserviceaccount.com"
DEFAULT = "123456-compute@developer.gserviceaccount.com"
TWIN = '[identity.»twin]\nprofile = "slurm-login"\naccount = "sa-for-login"\n'

REFUSALS = [
    (login("enable_tpu = »yes"), "string"),
    (login("»profile = 'custom'"), "duplicate key"),
    ("»" + TOP, "at least one [identity.NAME]"),
    ("»" + login().replace("project_id", "# "), "needs `project_id`"),
    ("»" + login().replace("deployment_name", "# "), "needs `deployment_name`"),
    (TOP + "identity = »['a']", "named tables"),
    (TOP + "[identity]\nprofile = »'custom'", "named tables"),
    ("»zone = 'a'\n" + login(), "the keys here are"),
    (login("»enable_tpus = true"), "did you mean `enable_tpu`?"),
    (login("enable_tpu = »'true'"), "true or false"),
    (login("custom_role_suffix = »2"), "text in quotes"),
    (controller("act_as = »'node-one'"), "a list"),
    (controller("act_as = [»1]"), "a list of texts"),
    (marked(login(), "demo-hpc-prj", "My Project"), "a project's id"),
    *((marked(login(), "hpc-prod", it), "inner dashes") for it in ["a_b", "a.b", "a-", "A", ""]),
    (login().replace("identity.login", 'identity.»"../up"'), "inner dashes"),
    (at_name(login().replace("profile =", "# "), "login"), "needs `profile`"),
    (at_name(login().replace("account =", "# "), "login"), "needs `account`"),
    (marked(login(), "slurm-login", "login"), "one of slurm-controller, slurm-login"),
    (marked(login(), "sa-for-login", "${var.x}"), "an account's id"),
    (marked(login(), "sa-for-login", "alice@hpc.test"), "an account's id"),
    (login() + TWIN, "also gives the baseline"),
    (
        f"grant_baseline_roles = false\n{login(f'bucket_bindings.a = {DATA}')}"
        f"{TWIN}bucket_bindings.b = {DATA}",
        "a grant must have one owner",
    ),
    # actAs
    (controller(f"act_as = [»'{OTHER}']"), "another project"),
    (controller(f"act_as = [»'{DEFAULT}']"), "default accounts"),
    (controller("act_as = [»'service-12@gcp-sa-tpu.iam.gserviceaccount.com']"), "another project"),
    (controller("act_as = ['node-one', »'node-one']"), "twice"),
    (controller(f"act_as = ['node-one', »'{address('node-one')}']"), "twice"),
    (marked(TOP + identity("b", "image-builder"), "sa-for-b", OTHER), "another project"),
    # Keys of other profiles
    (login("»act_as = ['node-one']"), "only for slurm-controller"),
    (login("»slurm_cluster_name = 'hpc'"), "only for slurm-controller"),
    (login("»scope_delete_and_start = true"), "only for slurm-controller"),
    (login("»instance_name_prefixes = ['hpc-']"), "only for slurm-controller and image-builder"),
    (controller("»custom_profile_name = 'Tool'"), "only for custom"),
    (controller("»" + ONE), "only for custom"),
    (controller("»custom_roles = []"), "only for custom"),
    # Prefixes
    *((controller(f"slurm_cluster_name = »'{it}'"), "1 to 20") for it in ["Hpc", "1a", "a" * 21]),
    (controller("slurm_cluster_name = »'ab'"), "under 4 characters"),
    (at_name(controller().replace("hpc-prod", "12-a-b"), "ctl"), 'the prefix "ab-"'),
    (controller("»instance_name_prefixes = []"), "1 to 5"),
    (controller(f"»instance_name_prefixes = {[f'hpc{n}' for n in range(6)]}"), "1 to 5"),
    (controller("instance_name_prefixes = ['hpc-', »'hpc-']"), "twice"),
    *(
        (controller(f"instance_name_prefixes = [»'{it}']"), "4 to 62")
        for it in ["hpc", "a" * 63, 'hpc") || true || ("', "hpc-*"]
    ),
    # Roles
    *((controller(f"custom_role_suffix = »'{it}'"), "1 to 8") for it in ["", "v-2", "a" * 9]),
    (controller("custom_role_suffix = »'scoped'"), "another suffix"),
    (at_name(controller().replace("hpc-prod", "d" * 54), "ctl"), "suffix by 1"),
    (at_name(controller("custom_role_suffix = 'v2'").replace("hpc-prod", "d" * 51), "ctl"), "by 1"),
    (controller("custom_role_stage = »'ga'"), "one of ALPHA"),
    (login("»custom_role_stage = 'GA'"), "no role is made"),
    (controller("custom_role_deletion_policy = »'KEEP'"), "one of DELETE, ABANDON, PREVENT"),
    *((login(f"iam_propagation_wait = »'{it}'"), "0s to 1h") for it in ["30", "-1s", "61m"]),
    (
        at_name(TOP + "".join(identity(f"{n:03}", "image-builder") for n in range(151)), "150"),
        "300 custom roles",
    ),
    (
        at_name(custom(f"custom_permissions = {[f'a.b.c{n}' for n in range(3001)]}"), "tool"),
        "3,000",
    ),
    # Custom profiles
    (at_name(custom(), "tool"), "needs a permission, a role, a flag or a binding"),
    (at_name(TOP + identity("tool", "custom", ONE), "tool"), "needs `custom_profile_name`"),
    *((marked(custom(ONE), "Tool", it), "1 to 64") for it in ["", " a", "${a}", "a" * 65]),
    *(
        (custom(ONE, f"enable_{it} = »true"), "only slurm-controller may have it")
        for it in ["mig", "mig_flex", "tpu_gce"]
    ),
    *(
        (custom(f"custom_permissions = [»'{it}']"), "a permission such as")
        for it in ["roles/owner", "iam.googleapis.com/roles.create", "compute.*", "compute.get"]
    ),
    (custom("custom_permissions = ['a.b.c', »'a.b.c']"), "twice"),
    (custom("enable_tpu = true", "custom_permissions = [»'tpu.nodes.get']"), "`enable_tpu` gives"),
    (custom("custom_roles = [»'roles/compute.admin']"), "a custom role"),
    (custom("custom_roles = ['projects/pr/roles/abc', »'projects/pr/roles/abc']"), "twice"),
    # Bindings
    *((bucket(f"roles/{it}"), "basic role") for it in ["owner", "editor", "viewer", "admin"]),
    (bucket("roles/iam.securityAdmin"), "controls accounts"),
    (bucket("roles/resourcemanager.projectIamAdmin"), "controls projects"),
    (bucket("storage.objectViewer"), "must be roles/ID"),
    (login("bucket_bindings.»data = { bucket = 'data' }"), "needs `role`"),
    (login("secret_bindings.»key = { role = 'roles/a.b' }"), "needs `secret_id`"),
    (login(f"bucket_bindings.»'' = {DATA}"), "needs a name"),
    (login(f'bucket_bindings.»"a\\u001b" = {DATA}'), "control characters"),
    (login(f"bucket_bindings.a = {DATA}", f"bucket_bindings.»b = {DATA}"), '"a" also gives'),
    (binding("bucket", "bucket = »'gs://data'"), "without gs://"),
    (binding("bucket", "bucket = 'data', »project = 'demo-hpc-prj'"), "unknown key"),
    (binding("secret", "secret_id = »'projects/p/secrets/s'"), "not its path"),
    (binding("secret", "secret_id = 's', project = »'${x}'"), "a project's id"),
    (binding("artifact_registry", "location = 'us', repository_id = »'a/b'"), "not its path"),
    (binding("bigquery_dataset", "dataset_id = »'p:d'"), "without its project"),
    (binding("pubsub_topic", "topic = »'%{if}'"), "not a path"),
    (binding("pubsub_subscription", "subscription = »'a'"), "not a path"),
    (binding("subnetwork", "region = »'US', subnetwork = 'hpc'"), "lowercase"),
]

DENIED = {
    "iam.serviceAccounts": "actAs getAccessToken getOpenIdToken signBlob signJwt "
    "implicitDelegation create update enable undelete setIamPolicy",
    "iam": "roles.create roles.update roles.delete roles.undelete denypolicies.delete "
    "serviceAccountKeys.create serviceAccountKeys.get workloadIdentityPoolProviders.create",
    "compute.instances": "setMetadata osLogin osAdminLogin update attachDisk createTagBinding",
    "compute": "projects.setCommonInstanceMetadata instanceGroupManagers.update "
    "disks.createSnapshot disks.useReadOnly",
    "osconfig": "patchJobs.exec patchDeployments.create osPolicyAssignments.create "
    "guestPolicies.create",
    "cloudkms.cryptoKeyVersions": "useToDecrypt useToSign useToDecryptViaDelegation",
    "secretmanager": "versions.access",
    "storage": "hmacKeys.create hmacKeys.update buckets.setIamPolicy objects.create",
    "apikeys.keys": "create getKeyString",
    "serviceusage": "apiKeys.create services.enable",
    "cloudbuild.builds": "create update",
    "deploymentmanager.deployments": "create update",
    "resourcemanager.projects": "update setIamPolicy",
    "orgpolicy": "policy.set policies.create policies.update policies.delete",
    "bigquery": "datasets.update",
    "container": "pods.exec secrets.get clusterRoles.bind clusterRoles.escalate",
    "composer": "environments.update",
    "dataproc": "jobs.create",
    "run": "jobs.runWithOverrides",
    "pubsub": "topics.setIamPolicy",
}


@pytest.fixture
def refused(whosit, tmp_path):
    """Shows that a file has an error at each mark and no other, and gives the messages."""

    def check(text):
        file, out = tmp_path / "profiles.toml", tmp_path / "out"
        file.write_text(text.replace("»", ""))
        status, stdout, stderr = whosit("profile", "plan", file, "--out", out)
        assert (status, stdout, out.exists()) == (FAILED, "", False)
        errors = [line.split(": ", 3)[2:] for line in stderr.splitlines()]
        assert [place for place, _ in errors] == [
            f"{file}:{number}:{line.index('»') + 1}"
            for number, line in enumerate(text.splitlines(), 1)
            if "»" in line
        ], stderr
        return [message for _, message in errors]

    return check


@pytest.mark.parametrize(("text", "words"), REFUSALS, ids=[words for _, words in REFUSALS])
def test_a_mistake_is_refused_at_its_place(refused, text, words):
    [message] = refused(text)
    assert words in message


def test_every_permission_that_escalates_is_refused(refused):
    names = [f"{start}.{end}" for start, ends in DENIED.items() for end in ends.split()]
    messages = refused(custom("custom_permissions = [", *(f"»'{it}'," for it in names), "]"))
    for name, message in zip(names, messages, strict=True):
        assert message.startswith(name)
        assert "no custom profile may hold it" in message


def test_one_mistake_hides_no_other(refused):
    first = identity("one", "slurm-controler", "enable_tpu = »1", "act_as = [»'x']", "»é = 1")
    first = marked(first, "slurm-controler", "slurm-controler").replace("»é", "»'é'")
    second = identity("two", "slurm-login", "bucket_bindings.'é' = { bucket = 'abc', role = »'' }")
    assert len(refused(marked(TOP, "demo-hpc-prj", "x") + first + second)) == 6
