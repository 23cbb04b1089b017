"""`profile explain`."""

import json

import pytest

from harness.commands import DONE, HELD
from sample_files import (
    PROFILE,
    PROJECT,
    SAMPLES,
    assert_refused,
    email,
    profile_with,
    sample,
    save,
)

VM = f"{PROJECT}/zones/us-central1-a/instances"
METADATA = "compute.instances.setMetadata"


@pytest.fixture
def explain(whosit):
    def run(*arguments, status=HELD):
        result = whosit("profile", "explain", "--json", *arguments)
        assert result.status == status, result.stderr
        return json.loads(result.stdout)

    return run


def http_error(message, path="instances/bulkInsert"):
    url = f"https://compute.googleapis.com/{path}"
    return f'<HttpError 403 when requesting {url} returned "{message}". Details: "{message}">'


def log(folder, *errors):
    return save(folder / "log", f"2026-11-03 09:14:02,118 ERROR: failures: {'; '.join(errors)}\n")


def required(permission, resource=PROJECT):
    return f"Required '{permission}' permission for '{resource}'"


@pytest.mark.parametrize("with_profile", [False, True])
def test_the_sample_resume_log(explain, tmp_path, with_profile):
    profile = profile_with(tmp_path, "enable_placement_policies = false")
    report = explain(SAMPLES / "resume.log", *(["--profile", profile] if with_profile else []))
    placement, _, prefix, act_as = denials = report["denials"]
    assert [(it["cause"], it["permission"], it["entries"]) for it in denials] == [
        ("missing_permission", "compute.resourcePolicies.create", 1),
        ("rate_limit", None, 1),
        ("wrong_prefix", METADATA, 2),
        ("missing_act_as", "iam.serviceAccounts.actAs", 1),
    ]
    assert "`enable_placement_policies = true`" in placement["cure"]
    assert 'slurm_cluster_name = "physics"' in prefix["cure"]
    assert (prefix["resource"], prefix["first_place"][-12:]) == (
        f"{VM}/physics-n2-0",
        "resume.log:6",
    )
    assert f'add "{email("gpu")}" to `act_as`' in act_as["cure"]
    assert ("[identity.controller]" in act_as["cure"]) == with_profile


def test_the_sample_traceback(whosit):
    result = whosit("profile", "explain", SAMPLES / "slurmsync.log")
    first, *_, last = result.stdout.splitlines()
    assert first == f"missing permission: compute.resourcePolicies.list on {PROJECT}"
    assert (result.status, last) == (HELD, "1 cause in 1 entry")


@pytest.mark.parametrize("as_lines", [False, True])
def test_the_sample_audit_log(explain, tmp_path, as_lines):
    entries = sample("audit-log.json")
    content = "\n".join(map(json.dumps, entries)) if as_lines else entries
    [denial] = explain(save(tmp_path / "log", content))["denials"]
    assert denial["permission"] == "compute.resourcePolicies.create"
    assert (denial["principal"], denial["entries"]) == (email("controller"), 1)


@pytest.mark.parametrize(
    ("caller", "name"),
    [({"principalEmail": "admin@example.org"}, "admin@example.org"), ({}, "an unnamed caller")],
)
def test_a_persons_denial_is_not_the_clusters(explain, tmp_path, caller, name):
    entry = sample("audit-log.json")[2]
    entry["protoPayload"]["authenticationInfo"] = caller
    report = explain(save(tmp_path / "log", [entry]), status=DONE)
    assert (report["denials"], report["other_principals"]) == ([], [name])


DISABLED = (
    "Cloud TPU API has not been used in project 1 before or it is disabled. Enable it by visiting "
    "https://console.developers.google.com/apis/api/tpu.googleapis.com/overview?project=1"
)
MISSING = "missing_permission"


@pytest.mark.parametrize(
    ("error", "cause", "cure"),
    [
        ("QUOTA_EXCEEDED: Quota 'C2_CPUS' exceeded.  Limit: 8.0", "quota", "more quota"),
        (http_error(DISABLED), "disabled_api", "gcloud services enable tpu.googleapis.com"),
        (
            http_error("Request had insufficient authentication scopes."),
            "narrow_scopes",
            "service_account_scopes",
        ),
        (http_error("Prohibited. vpcServiceControlsUniqueIdentifier"), "service_perimeter", "VPC"),
        (http_error("Request is prohibited by organization's policy"), "service_perimeter", "VPC"),
        (http_error("Insufficient Permission"), "narrow_scopes", "service_account_scopes"),
        (http_error("Quota exceeded: 'Queries per day', rateLimitExceeded"), "quota", "more quota"),
        ("ERROR: (gcloud.storage.cp) HTTPError 403: Billing is off", "unknown", "audit log"),
        (http_error("Billing is off"), "unknown", "audit log"),
        ("Fatal\n  line 674, in create_nodeset_placements\nTypeError: x", "unknown", "placement"),
        (required(METADATA, f"{VM}/hpcprod-n2-0"), "not_in_effect", "apply the plan"),
        (required(METADATA, f"{VM}/hpc-2-n2-0"), "wrong_prefix", 'name = "hpc-2"'),
        (http_error(required(METADATA, f"{VM}/x"), "z/instanceGroupManagers"), MISSING, "_mig"),
        (required("compute.instances.list"), "not_in_effect", "drift"),
        (required("compute.subnetworks.useExternalIp"), MISSING, "`enable_public_ips = true`"),
        (required("compute.instanceGroupManagers.create"), MISSING, "`enable_mig_flex = true`"),
        (f"403 Permission 'tpu.nodes.get' denied on '{PROJECT}/x'", MISSING, "`enable_tpu = true`"),
        (required("compute.subnetworks.use", "projects/host/x"), MISSING, "subnetwork_bindings"),
        (required("compute.images.useReadOnly", "projects/images/x"), MISSING, "project images"),
        (required("compute.instances.osAdminLogin"), MISSING, "no profile grants"),
        (required("dns.changes.create"), MISSING, "custom_permissions"),
        (required("logging.logEntries.create"), MISSING, "roles/logging.logWriter"),
        (
            "403 GET /storage/v1/b/data/o/x: a@b does not have storage.objects.get access to it",
            MISSING,
            "add data to `bucket_bindings`",
        ),
        (
            required("storage.objects.get", "projects/_/buckets/hpc-startup-scripts-1/objects/x"),
            MISSING,
            "bucket_viewers",
        ),
    ],
)
def test_each_cause_has_its_cure(explain, tmp_path, error, cause, cure):
    [denial] = explain(log(tmp_path, error), "--profile", PROFILE)["denials"]
    assert denial["cause"] == cause
    assert cure in denial["cure"]


def test_errors_on_one_line_are_told_apart(explain, tmp_path):
    errors = [http_error(DISABLED), http_error(required("tpu.nodes.create"))]
    denials = explain(log(tmp_path, *errors))["denials"]
    assert [it["cause"] for it in denials] == ["disabled_api", MISSING]


def test_slurmctlds_log_which_has_lost_the_quotes(explain, tmp_path):
    reasons = [
        "Rate Limit Exceeded",
        "Quota C2_CPUS exceeded. Limit: 12.0 in region us-central1.",
        f"The user does not have access to service account {email('gpu')}.  User: a@b.",
        required(METADATA, f"{VM}/physics-n2-0").replace("'", ""),
    ]
    lines = (f"[2026-11-03T09:14:02.118] reason set to: GCP Error: {it}\n" for it in reasons)
    denials = explain(save(tmp_path / "log", "".join(lines)))["denials"]
    assert [(it["cause"], it["resource"]) for it in denials] == [
        ("rate_limit", None),
        ("quota", "C2_CPUS"),
        ("missing_act_as", email("gpu")),
        ("wrong_prefix", f"{VM}/physics-n2-0"),
    ]
    assert denials[1]["last_at"] == "2026-11-03T09:14:02"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Insufficient Permission\n{}", "narrow_scopes"),
        ("2026-11-03 09:14:02 Rate Limit Exceeded; {}", "rate_limit"),
    ],
)
def test_one_error_does_not_hide_another(explain, tmp_path, text, cause):
    report = explain(save(tmp_path / "log", text.format(required("tpu.nodes.get"))))
    assert {it["cause"] for it in report["denials"]} == {cause, MISSING}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (" ", "\xa0"),
        ("'", "\u2019"),
        ("\n", "\n    "),
        ("Required", "\x1b[01;31m\x1b[KRequired\x1b[m\x1b[K"),
    ],
)
def test_a_log_that_was_pasted_gives_the_same(explain, tmp_path, old, new):
    text = (SAMPLES / "resume.log").read_text()
    expected = explain(save(tmp_path / "log", text))
    assert explain(save(tmp_path / "log", text.replace(old, new))) == expected


def test_a_rate_limit_needs_no_attention(explain, tmp_path):
    [denial] = explain(log(tmp_path, http_error("Rate Limit Exceeded")), status=DONE)["denials"]
    assert denial["cause"] == "rate_limit"


def test_a_log_cannot_steer_the_terminal(whosit, tmp_path):
    stdout = whosit("profile", "explain", log(tmp_path, http_error("a\x1b]0;b\x1b[2J"))).stdout
    assert "unknown cause" in stdout
    assert "\x1b" not in stdout


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("\x1f\x08\x00\x00", "unpack it"),
        ("---\nprotoPayload:\n  status: {}\n", "--format=json"),
        ('# saved today\n[{"protoPayload": {}}]', "is not JSON"),
        ({"bindings": []}, "object 1 is not a log entry"),
    ],
)
def test_what_is_no_log_is_refused(whosit, tmp_path, content, words):
    assert_refused(whosit("profile", "explain", save(tmp_path / "log", content)), words)
