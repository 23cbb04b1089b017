"""`profile drift`."""

import json

import pytest

from harness.commands import DONE, HELD, USAGE
from sample_files import (
    PROFILE,
    PROJECT,
    SAMPLES,
    assert_refused,
    email,
    member,
    profile_with,
    sample,
    save,
)

ROLE = f"{PROJECT}/roles/hpc_prod.controller"
SCOPED = f"{ROLE}.scoped"
ACT_AS = "roles/iam.serviceAccountUser"


@pytest.fixture
def drift(whosit):
    def run(*arguments, profile=PROFILE):
        result = whosit("profile", "drift", profile, "--json", *arguments)
        report = json.loads(result.stdout)
        assert result.status == (HELD if report["findings"] else DONE)
        return report

    return run


def found(report):
    return [(it["kind"], it["subject"], it["item"]) for it in report["findings"]]


def policy(*grants):
    return {"bindings": [{"role": role, "members": [who]} for role, who in grants]}


def applied():
    """The project's policy just after an apply. The second binding is the scoped one."""
    roles = ["roles/logging.logWriter", "roles/monitoring.metricWriter"]
    baseline = policy(*((role, member(it)) for role in roles for it in ["controller", "compute"]))
    return {"bindings": sample("project-policy.json")["bindings"][:2] + baseline["bindings"]}


def test_the_sample_policy(drift):
    deleted = sample("project-policy.json")["bindings"][4]["members"][0]
    default = "serviceAccount:123456789012-compute@developer.gserviceaccount.com"
    assert found(drift("--policy", SAMPLES / "project-policy.json")) == [
        ("escalating", default, "roles/editor"),
        ("escalating", member("controller"), ACT_AS),
        ("missing", member("compute"), "roles/monitoring.metricWriter"),
        ("stale", deleted, "roles/logging.logWriter"),
    ]


def test_the_sample_role(drift):
    assert found(drift("--roles", SAMPLES / "role-describe.json")) == [
        ("escalating", ROLE, "compute.instances.osAdminLogin"),
        ("missing", ROLE, "compute.zoneOperations.list"),
    ]


def test_the_sample_audit_log(drift):
    report = drift("--audit-log", SAMPLES / "audit-log.json")
    assert found(report) == [("denied", member("controller"), "compute.resourcePolicies.create")]
    [usage] = report["usage"]
    assert (len(usage["used"]), len(usage["denied"]), len(usage["unused"])) == (7, 1, 33)
    assert "compute.instances.delete" in usage["unused"], "someone else used it"
    assert "Data Access" in report["audit_limits"][0]


def test_an_empty_log_calls_nothing_unused(whosit, tmp_path):
    stdout = whosit.ok("profile", "drift", PROFILE, "--audit-log", save(tmp_path / "log", []))
    assert "controller: not in the log" in stdout
    assert "never used" not in stdout


def test_what_was_not_given_is_named_with_its_command(whosit, tmp_path):
    stdout = whosit.ok("profile", "drift", PROFILE, "--policy", save(tmp_path / "p", applied()))
    assert f"gcloud iam service-accounts get-iam-policy {email('compute')} --format=json" in stdout
    assert "gcloud iam roles describe hpc_prod.controller.scoped --project=demo-hpc-prj" in stdout
    assert "0 findings, 4 not checked" in stdout


@pytest.mark.parametrize(
    ("change", "kinds"),
    [
        (lambda _: None, ["unconditioned"]),
        (lambda it: it.replace("hpcprod-", "hpc"), ["changed"]),
        (lambda it: it.replace(" && ", " &&\n  "), []),
    ],
)
def test_the_condition(drift, tmp_path, change, kinds):
    observed = applied()
    expression = change(observed["bindings"][1].pop("condition")["expression"])
    if expression:
        observed["bindings"][1]["condition"] = {"expression": expression}
    report = drift("--policy", save(tmp_path / "policy", observed))
    assert found(report) == [(kind, member("controller"), SCOPED) for kind in kinds]


def test_only_the_clusters_grants_count(drift, tmp_path):
    observed = applied()
    observed["bindings"] += policy(
        ("roles/storage.objectViewer", member("compute")),
        ("roles/compute.instanceAdmin.v1", member("controller")),
        (ROLE, "user:eve@example.org"),
        (SCOPED, "user:eve@example.org"),
        ("roles/editor", "user:eve@example.org"),
    )["bindings"]
    assert found(drift("--policy", save(tmp_path / "policy", observed))) == [
        ("escalating", member("controller"), "roles/compute.instanceAdmin.v1"),
        ("escalating", "user:eve@example.org", SCOPED),
        ("extra", member("compute"), "roles/storage.objectViewer"),
        ("extra", "user:eve@example.org", ROLE),
    ]


def test_accounts_and_resources(drift, tmp_path):
    bindings = """
        bucket_bindings.a = { bucket = "data", role = "roles/storage.objectViewer" }
        secret_bindings.b = { secret_id = "key", role = "roles/secretmanager.secretAccessor" }
        bigquery_dataset_bindings.c = { dataset_id = "jobs", role = "roles/bigquery.dataEditor" }
    """
    policies = {
        "serviceAccounts/hpc-prod-compute": policy((ACT_AS, member("controller"))),
        f"serviceAccounts/{email('controller')}": policy((ACT_AS, member("compute"))),
        "buckets/data": policy(("roles/storage.objectViewer", member("controller"))),
        "secrets/key": {"etag": "ACAB"},
        f"{PROJECT}/datasets/jobs": {
            "access": [{"role": "WRITER", "userByEmail": email("controller")}, {"view": {}}]
        },
    }
    arguments = [
        f"--policy={resource}={save(tmp_path / str(index), content)}"
        for index, (resource, content) in enumerate(policies.items())
    ]
    report = drift(*arguments, profile=profile_with(tmp_path, bindings))
    assert found(report) == [
        ("escalating", member("compute"), ACT_AS),
        ("missing", member("controller"), "roles/secretmanager.secretAccessor"),
    ]
    assert [it["resource"] for it in report["unchecked"]] == [PROJECT, ROLE, SCOPED]


@pytest.mark.parametrize(
    ("scoped", "findings"),
    [
        ([{"name": SCOPED, "stage": "GA"}], []),
        ([{"name": SCOPED}], [("changed", SCOPED, "stage")]),
        ([{"name": SCOPED, "stage": "GA", "deleted": True}], [("missing", SCOPED, "role")]),
        ([], [("missing", SCOPED, "role")]),
    ],
)
def test_a_listing_shows_all_but_permissions(drift, tmp_path, scoped, findings):
    report = drift("--roles", save(tmp_path / "roles", [{"name": ROLE, "stage": "GA"}, *scoped]))
    assert found(report) == findings
    assert ROLE in [it["resource"] for it in report["unchecked"]]


@pytest.mark.parametrize(
    ("resource", "content", "words"),
    [
        ("", policy((f"{SCOPED}_withcond_2b17", member("controller"))), "version 1 policy"),
        ("", sample("role-describe.json"), "not an IAM policy"),
        ("", [applied(), applied()], "exactly one policy"),
        ("", {"bindings": [{"role": "r" * 9000, "members": ["m"] * 2000}]}, "larger than any"),
        ("disks/a=", applied(), "`disks/a` is no resource"),
    ],
)
def test_a_wrong_policy_is_refused(whosit, tmp_path, resource, content, words):
    argument = f"{resource}{save(tmp_path / 'policy', content)}"
    assert_refused(whosit("profile", "drift", PROFILE, "--policy", argument), words)


def test_it_needs_something_to_compare_and_one_policy_for_each_resource(whosit):
    assert whosit("profile", "drift", PROFILE).status == USAGE
    twice = ["--policy", SAMPLES / "project-policy.json"] * 2
    assert_refused(whosit("profile", "drift", PROFILE, *twice), "a second policy")
