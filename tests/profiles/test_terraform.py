"""What the real OpenTofu and google provider plan, for every profile and flag."""

import json

import pytest

from google_apis import GoogleApis
from harness.commands import Whosit
from opentofu import Tofu
from profile_files import BASELINE, PROJECT, TOP, address, condition, identity, permissions

# Each flag with those that it contains, and the number of permissions that Cluster Toolkit gives.
FLAGS = {
    "placement_policies": ([], 2),
    "public_ips": ([], 1),
    "bigquery_load": ([], 6),
    "tpu": ([], 9),
    "mig": ([], 4),
    "mig_flex": (["mig"], 8),
    "tpu_gce": (["mig_flex", "mig"], 15),
}
CUSTOM_FLAGS = list(FLAGS)[:4]
EVERY_FLAG = [f"enable_{flag} = true" for flag in FLAGS]
TEMPLATES = ['${file("/etc/passwd")}', "%{ if true }x%{ endif }", "$${a} $$${b} %%{c}", '//"\\é$']
ORG_ROLE = "organizations/123/roles/reader"
ROLE, MEMBER = "google_project_iam_custom_role", "google_project_iam_member"


def named(prefix, flag):
    return f"{prefix}-{flag.replace('_', '-')}"


def only(flag):
    return [f"enable_{other} = {json.dumps(other == flag)}" for other in FLAGS]


IDENTITIES = [
    identity("default", "slurm-controller", 'act_as = ["node-one", "node-two"]'),
    identity("bare", "slurm-controller", *only(None), "grant_baseline_roles = false"),
    identity("full", "slurm-controller", *EVERY_FLAG),
    *(identity(named("s", flag), "slurm-controller", *only(flag)) for flag in FLAGS),
    *(
        identity(named("c", flag), "custom", 'custom_profile_name = "Tool"', *only(flag))
        for flag in CUSTOM_FLAGS
    ),
    identity("login", "slurm-login", *EVERY_FLAG),
    identity("compute", "slurm-compute", *EVERY_FLAG),
    identity("builder", "image-builder", *EVERY_FLAG),
    identity(
        "tuned",
        "slurm-controller",
        'instance_name_prefixes = ["hpc-n2-", "hpc-a3-"]',
        "scope_delete_and_start = true",
        'custom_role_suffix = "v2"',
        'custom_role_stage = "BETA"',
        'custom_role_deletion_policy = "ABANDON"',
        'iam_propagation_wait = "1m30s"',
    ),
    identity(
        "0-listed",
        "custom",
        'custom_profile_name = "Front end 2.0"',
        'custom_permissions = ["pubsub.subscriptions.setIamPolicy", "pubsub.topics.get"]',
        f'custom_roles = ["{ORG_ROLE}"]',
        *(
            f"bucket_bindings.'{key}' = {{ bucket = 'bin{n}', role = 'roles/storage.objectUser' }}"
            for n, key in enumerate(TEMPLATES)
        ),
    ),
]


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    """`planned(identity, type)` gives the arguments of each instance, by its key or its name."""
    folder = tmp_path_factory.mktemp("terraform")
    (folder / "all.toml").write_text(TOP + "".join(IDENTITIES))
    Whosit().ok("profile", "plan", folder / "all.toml", "--out", folder)
    with GoogleApis() as google:
        tofu = Tofu(folder, google)
        assert json.loads(tofu.ok("validate", "-json"))["diagnostics"] == []
        resources = tofu.planned()
    return lambda name, kind: {
        it.get("index", it["name"]): it["change"]["after"]
        for it in resources
        if (it["module_address"], it["type"]) == (f"module.profile_{name}", kind)
    }


def roles(planned, name):
    return {key: set(role["permissions"]) for key, role in planned(name, ROLE).items()}


def of_flag(flag):
    contained, count = FLAGS[flag]
    added = permissions(*(f"enable_{it}" for it in [flag, *contained]))
    assert len(added) == count
    return added


def test_a_controller_has_38_permissions_and_placement_unless_told_otherwise(planned):
    base, scoped = permissions("slurm-controller"), {"compute.instances.setMetadata"}
    assert len(base) == 38
    assert roles(planned, "bare") == {"project": base, "scoped": scoped}
    assert roles(planned, "default")["project"] == base | of_flag("placement_policies")
    assert roles(planned, "full")["project"] == base.union(*map(of_flag, FLAGS))


@pytest.mark.parametrize("flag", FLAGS)
def test_a_flag_adds_its_permissions_to_the_controller(planned, flag):
    expected = permissions("slurm-controller") | of_flag(flag)
    assert roles(planned, named("s", flag))["project"] == expected


@pytest.mark.parametrize("flag", CUSTOM_FLAGS)
def test_a_flag_is_enough_for_a_custom_profile(planned, flag):
    assert roles(planned, named("c", flag)) == {"project": of_flag(flag)}


@pytest.mark.parametrize("name", ["login", "compute"])
def test_nodes_have_only_the_baseline_whatever_their_flags(planned, name):
    assert roles(planned, name) == {}
    assert {grant["role"] for grant in planned(name, MEMBER).values()} == BASELINE


def test_the_baseline_can_be_left_to_another_owner(planned):
    assert set(planned("bare", MEMBER)) == {"project", "scoped"}


def test_only_the_scoped_role_is_bound_under_the_name_condition(planned):
    grants = planned("default", MEMBER).values()
    role = f"projects/{PROJECT}/roles/hpc_prod.default"
    assert {it["role"]: [c["expression"] for c in it["condition"]] for it in grants} == {
        role: [],
        f"{role}.scoped": [condition("hpcprod-")],
    } | {role: [] for role in BASELINE}
    assert {it["member"] for it in grants} == {"serviceAccount:" + address("sa-for-default")}


def test_the_builder_reaches_packers_vms_and_acts_as_itself(planned):
    assert roles(planned, "builder") == {
        "project": permissions("image-builder"),
        "scoped": permissions("image-builder", scope="name"),
    }
    [scope] = planned("builder", MEMBER)["scoped"]["condition"]
    assert scope["expression"] == condition("packer-")
    targets = planned("builder", "google_service_account_iam_member")
    assert list(targets) == [address("sa-for-builder")]


def test_delete_and_start_can_be_scoped_to_the_prefixes(planned):
    moved = {"compute.instances.delete", "compute.instances.start"}
    default = roles(planned, "default")
    assert roles(planned, "tuned") == {
        "project": default["project"] - moved,
        "scoped": default["scoped"] | moved,
    }
    [scope] = planned("tuned", MEMBER)["scoped"]["condition"]
    assert scope["expression"] == condition("hpc-a3-", "hpc-n2-")


def test_suffix_stage_deletion_policy_and_wait_reach_the_plan(planned):
    def settings(name):
        made = planned(name, ROLE).values()
        wait = planned(name, "time_sleep")["propagation"]["create_duration"]
        return {(it["role_id"], it["stage"], it["deletion_policy"], wait) for it in made}

    assert settings("default") == {
        (f"hpc_prod.default{end}", "GA", "DELETE", "30s") for end in ("", ".scoped")
    }
    assert settings("tuned") == {
        (f"hpc_prod.tuned.v2{end}", "BETA", "ABANDON", "90s") for end in ("", ".scoped")
    }


def test_a_custom_profile_has_what_it_lists(planned):
    [role] = planned("0-listed", ROLE).values()
    assert role["permissions"] == ["pubsub.subscriptions.setIamPolicy", "pubsub.topics.get"]
    assert role["title"] == "Front end 2.0"
    assert role["description"].startswith("Custom least-privilege permissions: Front end 2.0")
    assert planned("0-listed", MEMBER)[ORG_ROLE]["role"] == ORG_ROLE


def test_names_that_look_like_templates_stay_text(planned):
    assert set(planned("0-listed", "google_storage_bucket_iam_member")) == set(TEMPLATES)
