"""`profile derive`, on changes to samples/blueprint.yaml."""

import json
import tomllib

import pytest

from harness.commands import DONE, FAILED, HELD, USAGE
from harness.limits import capped
from sample_files import SAMPLES, assert_refused, save

BLUEPRINT = SAMPLES / "blueprint.yaml"
MACHINE = "machine_type: $(vars.machines.cpu)"
CONTROLLER = "enable_controller_public_ips: true"
BASELINE = ("name: compute}", "name: compute, project_roles: [logging.logWriter, storage.admin]}")
PLACEMENT = "enable_placement_policies"


def changed(*edits):
    text = BLUEPRINT.read_text()
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    return text


def setting(after, line):
    return after, f"{after}\n      {line}"


def module(fields):
    return "  - id: cpu\n", f"  - {{{fields}}}\n  - id: cpu\n"


@pytest.fixture
def derive(whosit, tmp_path):
    """The report, with the file's identities. `plan` takes the file unless a gap is reported."""

    def run(*edits, options=()):
        blueprint = save(tmp_path / "blueprint.yaml", changed(*edits))
        result = whosit("profile", "derive", blueprint, "--json", *options)
        report = json.loads(result.stdout)
        planned = whosit("profile", "plan", save(tmp_path / "out.toml", report["profile_file"]))
        expected = (HELD, FAILED) if report["to_fill_in"] else (DONE, DONE)
        assert (result.status, planned.status) == expected, planned.stderr
        return report | tomllib.loads(report["profile_file"])

    return run


def warned(report, kind):
    return " ".join(it["message"] for it in report["warnings"] if it["kind"] == kind)


def test_accounts_prefix_and_act_as(whosit):
    result = whosit("profile", "derive", BLUEPRINT)
    assert (result.status, result.stderr) == (DONE, "")
    assert tomllib.loads(result.stdout)["identity"] == {
        "controller": {
            "profile": "slurm-controller",
            "account": "hpc-prod-controller",
            "slurm_cluster_name": "hpcprod",
            "act_as": ["hpc-prod-compute"],
            PLACEMENT: True,
        },
        "compute": {"profile": "slurm-compute", "account": "hpc-prod-compute"},
        "login": {"profile": "slurm-login", "account": "hpc-prod-login"},
    }


@pytest.mark.parametrize(
    ("edit", "flags"),
    [
        (setting(MACHINE, "enable_placement: false"), set()),
        (("c2-standard-60", "e2-medium"), set()),
        ((MACHINE, "{enable_placement: false, reservation_name: r}"), {PLACEMENT}),
        (("vars:\n", "vars:\n  enable_public_ips: true\n"), {PLACEMENT, "enable_public_ips"}),
        (
            setting(MACHINE, "additional_networks: $(concat([{access_config = [{}]}], x.y))"),
            {PLACEMENT, "enable_public_ips"},
        ),
        (setting(MACHINE, "additional_networks: $(concat([{access_config=[]}]))"), {PLACEMENT}),
        (setting(CONTROLLER, "enable_bigquery_load: true"), {PLACEMENT, "enable_bigquery_load"}),
        (setting(MACHINE, "dws_flex: {max_run_duration: 600}"), {PLACEMENT, "enable_mig_flex"}),
        (setting(MACHINE, "dws_flex: {use_bulk_insert: true}"), {PLACEMENT}),
        (setting(MACHINE, "provisioning_engine: MIG"), {PLACEMENT, "enable_mig"}),
        (("c2-standard-60", "ct6e-standard-4t"), {PLACEMENT, "enable_tpu_gce"}),
        (("v6-nodeset", "v6-nodeset-tpu"), {"enable_tpu"}),
    ],
)
def test_flags_follow_features(derive, edit, flags):
    controller = derive(edit)["identity"]["controller"]
    assert {key for key, value in controller.items() if value is True} == flags


@pytest.mark.parametrize(
    ("edit", "gap"),
    [
        (("project_id: demo-hpc-prj", "project_id:  # yours"), "give --vars project_id="),
        (("deployment_name: hpc-prod", "deployment_name:"), "give --vars deployment_name="),
        (("demo-hpc-prj", "<your project>"), 'line 1: "<your project>" must be'),
        (setting(MACHINE, "enable_public_ips: $(network.open)"), "`enable_public_ips`"),
        (setting(MACHINE, "service_account_email: $(network.account)"), "$(network.account)"),
        (setting(CONTROLLER, "slurm_cluster_name: $(lower(vars.x))"), "the cluster's name"),
        (("c2-standard-60", '"$(vars.machines.cpu)"'), "circle"),
        (setting(CONTROLLER, r'slurm_cluster_name: "a\"\nenable_tpu = true #"'), "line 7"),
    ],
)
def test_what_is_not_known_is_left_to_fill_in(derive, edit, gap):
    report = derive(edit)
    assert gap in " ".join(report["to_fill_in"])
    assert "enable_tpu" not in report["identity"]["controller"]


MULTI = "id: nets, source: modules/network/multivpc"
OPEN = module(f"{MULTI}, settings: {{network_interface_defaults: {{access_config: [{{}}]}}}}")
OWN = module("id: nets, source: ./nets")
JOINED = setting(MACHINE, "additional_networks: $(concat(nets.additional_networks, vars.more))")


@pytest.mark.parametrize(
    ("edits", "value"),
    [
        ([module(MULTI), JOINED], None),
        ([OPEN, JOINED], True),
        ([OPEN, ("network, compute_sa", "network, nets, compute_sa")], True),
        ([OWN, JOINED], "FILL_IN"),
        ([module(MULTI), JOINED, ("vars:", "vars:\n  more: [{access_config: [{}]}]")], "FILL_IN"),
    ],
)
def test_an_external_address_from_another_module(derive, edits, value):
    assert derive(*edits)["identity"]["controller"].get("enable_public_ips") == value


def test_a_shared_vpc_of_an_unknown_project_is_left_to_fill_in(derive):
    shared = "network/pre-existing-vpc\n    settings: {project_id: $(lower(vars.host))}"
    [gap] = derive(("network/vpc", shared))["to_fill_in"]
    assert "`subnetwork_bindings`" in gap


def test_vars_override_the_deployment_file_and_both_the_blueprint(derive, tmp_path):
    file = save(tmp_path / "d.yaml", "vars: {project_id: from-file, deployment_name: from-file}")
    report = derive(options=["-d", file, "--vars", "deployment_name=lab,enable_placement=false"])
    assert (report["project_id"], report["deployment_name"]) == ("from-file", "lab")
    assert report["identity"]["controller"][PLACEMENT] is False


def test_the_default_account_gives_way_to_new_ones(derive):
    packer = module("id: image, source: modules/packer/custom-image")
    report = derive((", compute_sa]", "]"), packer)
    assert report["identity"]["controller"]["act_as"] == ["hpc-prod-compute"]
    assert report["identity"]["builder"]["profile"] == "image-builder"
    assert "make the account hpc-prod-builder" in warned(report, "default_account")


def test_a_shared_vpc_gets_a_binding(derive):
    shared = "pre-existing-vpc\n    settings: {project_id: host-project, subnetwork_name: hpc}"
    controller = derive(("network/vpc", f"network/{shared}"))["identity"]["controller"]
    assert controller["subnetwork_bindings"]["shared1"] == {
        "project": "host-project",
        "region": "us-central1",
        "subnetwork": "hpc",
        "role": "roles/compute.networkUser",
    }


def test_an_account_is_followed_through_a_generated_module(derive):
    profile = module("id: p, source: ./iam/modules/nodes, use: [compute_sa]")
    report = derive(profile, ("network, compute_sa", "network, p"))
    assert (report["identity"]["nodes"]["account"], report["warnings"]) == ("hpc-prod-compute", [])


@pytest.mark.parametrize(
    ("other", "words"),
    [("hpcprod-2", "covers every VM"), (BLUEPRINT, "as another cluster"), ("hpcprod2", None)],
)
def test_overlapping_prefixes(derive, other, words):
    message = warned(derive(options=["--beside", other]), "prefix")
    assert words in message if words else not message


SCRIPT = "id: extra, source: modules/scripts/startup-script"
USED = ("network, compute_sa", "network, compute_sa, extra")


@pytest.mark.parametrize(
    ("edits", "kind", "words"),
    [
        ([("hpc-prod", "hpc-cluster-a")], "prefix", "hpccluster-, cut from"),
        ([module(SCRIPT), USED], "bucket_viewers", "add $(compute_sa.service_account_iam_email)"),
        (
            [module(SCRIPT), setting(CONTROLLER, "login_startup_script: $(extra.startup_script)")],
            "bucket_viewers",
            "add $(login_sa.service_account_iam_email) to",
        ),
        ([module("id: extra, source: modules/a/cloud-storage-bucket"), USED], "storage", "compute"),
        ([("compute_sa", "nodes")], "recreated_account", "`nodes` must keep its id"),
        ([("network, compute_sa", "controller_sa")], "shared_account", "`cpu` shares"),
        ([module("id: extra, source: ./extra"), USED], "unknown", "external address"),
        ([BASELINE], "project_roles", "grants storage.admin on the whole project"),
        (
            [BASELINE, module("id: p, source: a/service-account-profiles, use: [compute_sa]")],
            "baseline",
            "and so does `p`",
        ),
        ([setting(CONTROLLER, "controller_network_attachment: a")], "unsupported", "no flag"),
    ],
)
def test_warnings(derive, edits, kind, words):
    assert words in warned(derive(*edits), kind)


def test_a_listed_viewer_needs_no_warning(derive):
    viewers = 'settings: {bucket_viewers: ["serviceAccount:$(compute_sa.service_account_email)"]}'
    assert derive(module(f"{SCRIPT}, {viewers}"), USED)["warnings"] == []


def test_the_baseline_stays_with_the_block_that_has_it(derive):
    report = derive(BASELINE)
    assert report["identity"]["compute"]["grant_baseline_roles"] is False
    assert "two owners" in warned(report, "baseline")
    assert "lacks roles/monitoring.metricWriter" in warned(report, "baseline")


@pytest.mark.parametrize(
    ("then", "kind", "words"),
    [
        (("compute_sa", "nodes"), "recreated_account", "deployed with the id `nodes`"),
        (("group: accounts", "group: first"), "recreated_account", "in the group `first`"),
        (("name: compute}", "name: node}"), "recreated_account", "`name: node`"),
        (BASELINE, "baseline", "granted the baseline when it was deployed"),
    ],
)
def test_changes_since_the_deployment(derive, tmp_path, then, kind, words):
    deployed = save(tmp_path / "deployed.yaml", changed(then))
    assert words in warned(derive(options=["--deployed", deployed]), kind)


def many(count, source):
    modules = [{"id": f"m{index}", "source": source} for index in range(count)]
    return {"deployment_groups": [{"group": "g", "modules": modules}]}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("vars: {a: 1}", "not a blueprint"),
        ("vars:\n  a: [1\n", "not the YAML of a blueprint"),
        (changed(("id: batch", "id: cpu")), "line 31: a second module has the id `cpu`"),
        (changed(("[cpu]", "[gpu]")), "line 31: `batch` uses `gpu`"),
        (many(1, "modules/scheduler/gke-cluster"), "no built-in profile applies"),
        (many(1001, "a"), "1000 modules at most; split it"),
        (many(21, "schedmd-slurm-gcp-v6-controller"), "20 controllers at most; split it"),
    ],
    ids=lambda it: str(it)[:20],
)
def test_what_cannot_be_derived_is_refused(tmp_path, content, words):
    assert_refused(capped("profile", "derive", save(tmp_path / "b.yaml", content)), words)


def test_wrong_arguments_are_refused(whosit, tmp_path):
    command = ["profile", "derive", BLUEPRINT]
    other = save(tmp_path / "other.yaml", many(1, "a"))
    assert_refused(whosit(*command, "-d", other), "not a deployment file")
    assert_refused(whosit(*command, "--beside", other), "give that name instead")
    assert whosit(*command, "--vars", "region").status == USAGE
