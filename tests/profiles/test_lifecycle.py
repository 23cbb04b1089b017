"""The enterprise example through apply, change and destroy, against the mock of Google's APIs."""

import itertools

from google_apis import GoogleApis
from opentofu import Tofu
from profile_files import BASELINE, EXAMPLES, PROJECT, address, condition, permissions

# The five kinds of binding that the example lacks.
BINDINGS = """
[identity.compute.secret_bindings]
licence = { secret_id = "licence", role = "roles/secretmanager.secretAccessor" }
[identity.compute.bigquery_dataset_bindings]
results = { dataset_id = "results", role = "roles/bigquery.dataEditor" }
[identity.compute.pubsub_topic_bindings]
done = { topic = "done", role = "roles/pubsub.publisher" }
[identity.compute.pubsub_subscription_bindings]
work = { subscription = "work", role = "roles/pubsub.subscriber" }
[identity.controller.subnetwork_bindings.shared]
project = "demo-host-prj"
region = "us-central1"
subnetwork = "hpc"
role = "roles/compute.networkUser"
"""
FILE = f'iam_propagation_wait = "0s"\n{(EXAMPLES / "enterprise.toml").read_text()}{BINDINGS}'
HOME = f"projects/{PROJECT}"
ROLE = f"{HOME}/roles/hpc_prod.controller"
CONTROLLER = "module.profile_controller"
WAIT = "time_sleep.propagation"


def grant(resource, role, name, expression=None):
    return resource, role, "serviceAccount:" + address(f"hpc-prod-{name}"), expression


GRANTS = {
    *(
        grant(HOME, role, it)
        for role in BASELINE
        for it in ("controller", "login", "compute", "gpu")
    ),
    grant(HOME, ROLE, "controller"),
    grant(HOME, f"{ROLE}.scoped", "controller", condition("hpcprod-")),
    *(
        grant(f"serviceAccounts/{address(it)}", "roles/iam.serviceAccountUser", "controller")
        for it in ("hpc-prod-compute", "hpc-prod-gpu")
    ),
    grant(
        "projects/demo-host-prj/regions/us-central1/subnetworks/hpc",
        "roles/compute.networkUser",
        "controller",
    ),
    grant("b/demo-hpc-training-data", "roles/storage.objectViewer", "gpu"),
    grant(
        f"{HOME}/locations/us-central1/repositories/containers",
        "roles/artifactregistry.reader",
        "gpu",
    ),
    grant(f"{HOME}/secrets/licence", "roles/secretmanager.secretAccessor", "compute"),
    grant(f"{HOME}/datasets/results", "WRITER", "compute"),
    grant(f"{HOME}/topics/done", "roles/pubsub.publisher", "compute"),
    grant(f"{HOME}/subscriptions/work", "roles/pubsub.subscriber", "compute"),
}


def wire_as_a_blueprint_does(tofu):
    """Two accounts go into the controller's module, and a VM takes the address from it."""
    stand_ins = {
        "controller_sa": {"input": address("hpc-prod-controller")},
        "compute_sa": {"input": "${terraform_data.controller_sa.id}"},
        "vm": {"input": f"${{{CONTROLLER}.service_account_email}}"},
    }
    inputs = {
        "project_id": PROJECT,
        "deployment_name": "hpc-prod",
        "service_account_email": "${terraform_data.controller_sa.output}",
        "wait_for": ["${terraform_data.compute_sa.output}"],
    }
    tofu.write("cluster", {"resource": {"terraform_data": stand_ins}})
    tofu.write("override", {"module": {"profile_controller": inputs}})


def check_order(events):
    steps = [(kind, it["resource"]["addr"]) for kind, it in events if kind.startswith("apply_")]
    wait = f"{CONTROLLER}.{WAIT}"
    grants = {name for _, name in steps if name.startswith(CONTROLLER)} - {wait}
    assert len(grants) == 9
    stages = [{"terraform_data.compute_sa"}, grants, {wait}, {"terraform_data.vm"}]
    for before, after in itertools.pairwise(stages):
        finished = max(steps.index(("apply_complete", name)) for name in before)
        assert finished < min(steps.index(("apply_start", name)) for name in after)


def changes(tofu):
    planned = (it for kind, it in tofu.events("plan") if kind == "planned_change")
    return {it["resource"]["addr"]: it["action"] for it in planned}


def test_apply_change_and_destroy(whosit, tmp_path):
    def plan(text):
        (tmp_path / "profiles.toml").write_text(text)
        whosit.ok("profile", "plan", tmp_path / "profiles.toml", "--out", tmp_path)

    with GoogleApis() as google:
        theirs = {"role": "roles/logging.logWriter", "members": ["user:alice@hpc.test"]}
        google.policies[HOME] = {"etag": "AA==", "bindings": [theirs]}
        before = google.grants()
        plan(FILE)
        tofu = Tofu(tmp_path, google)
        wire_as_a_blueprint_does(tofu)

        check_order(tofu.events("apply", "-auto-approve", "-parallelism=30"))
        assert google.grants() == before | GRANTS
        groups = "slurm-controller", "enable_placement_policies", "enable_bigquery_load"
        assert {name: set(it["includedPermissions"]) for name, it in google.roles.items()} == {
            ROLE: permissions(*groups),
            f"{ROLE}.scoped": permissions(*groups, scope="name"),
        }
        assert changes(tofu) == {}

        reordered = '"hpc-prod-gpu", "hpc-prod-arm", "hpc-prod-compute"'
        plan(FILE.replace('"hpc-prod-compute", "hpc-prod-gpu"', reordered))
        added = (
            f'{CONTROLLER}.google_service_account_iam_member.act_as["{address("hpc-prod-arm")}"]'
        )
        assert changes(tofu) == {added: "create", f"{CONTROLLER}.{WAIT}": "replace"}

        tofu.ok("destroy", "-auto-approve", "-parallelism=30")
        assert google.grants() == before
        assert all(role["deleted"] for role in google.roles.values())


def test_a_module_refuses_inputs_that_it_was_not_planned_for(whosit, tmp_path):
    whosit.ok("profile", "plan", EXAMPLES / "image-builder.toml", "--out", tmp_path)
    with GoogleApis() as google:
        tofu = Tofu(tmp_path, google)
        inputs = dict.fromkeys(["project_id", "deployment_name", "service_account_email"], "other")
        tofu.write("override", {"module": {"profile_builder": inputs}})
        status, _, stderr = tofu("plan")
    assert status == 1
    for planned in PROJECT, "hpc-images", address("hpc-images-builder"):
        assert f"This module was planned for {planned}." in " ".join(stderr.split())
