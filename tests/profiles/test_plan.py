"""`profile plan`: its summary, its warnings, and the folder that it writes."""

import json
import re

import pytest

from harness.commands import FAILED
from harness.markdown import Page
from profile_files import EXAMPLES, TABLE, TOP, identity

ENTERPRISE = EXAMPLES / "enterprise.toml"
MANUAL = Page("docs/profiles.md").text


@pytest.fixture
def plan(whosit, tmp_path):
    def run(content, *arguments):
        file = tmp_path / "profiles.toml"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return whosit("profile", "plan", file, *arguments)

    return run


def contents(folder):
    files = (it for it in folder.rglob("*") if it.is_file())
    return {str(it.relative_to(folder)): it.read_text() for it in files}


@pytest.mark.parametrize(
    ("example", "count"), [("enterprise", 46), ("ha", 38), ("tpu", 47), ("image-builder", 1)]
)
def test_the_examples_plan_without_a_warning(whosit, example, count):
    status, stdout, stderr = whosit("profile", "plan", EXAMPLES / f"{example}.toml", "--json")
    assert (status, stderr) == (0, "")
    roles = [it["role"] for it in json.loads(stdout)["identities"] if it["role"]]
    assert [len(role["permissions"]) for role in roles] == [count]


def test_the_blueprint_names_the_modules_that_are_written(whosit, tmp_path):
    whosit.ok("profile", "plan", ENTERPRISE, "--out", tmp_path / "iam")
    sources = re.findall(r"source: (\./\S+)", (EXAMPLES / "blueprint.yaml").read_text())
    assert {tmp_path / it for it in sources} == set((tmp_path / "iam/modules").iterdir())
    assert all(
        "iam.googleapis.com" in (tmp_path / it / "metadata.yaml").read_text() for it in sources
    )


def test_the_manual_and_the_summary_mark_what_is_inferred(plan):
    flags = {f"{row['group']} = true" for row in TABLE if row["group"].startswith("enable_")}
    text = TOP + identity("ctl", "slurm-controller", *flags) + identity("b", "image-builder")
    summary = plan(text, "--all").stdout
    for basis, mark in ("inferred", "inferred"), ("no-caller", "no caller found"):
        doubtful = {row["permission"] for row in TABLE if row["basis"] == basis}
        assert set(re.findall(rf"(\S+\.\S+) .*\({mark}\)", summary)) == doubtful
        rows = " ".join(re.findall(rf"^\| {mark.capitalize()} \|.*", MANUAL, re.MULTILINE))
        assert set(re.findall(r"`(\w+\.\w+\.\w+)`", rows)) == doubtful


@pytest.mark.parametrize(
    ("profile", "line", "words"),
    [
        *(
            ("slurm-controller", f"enable_{it} = true", "on every VM in the project")
            for it in ["mig", "mig_flex", "tpu_gce"]
        ),
        ("slurm-controller", "", "without `act_as`"),
        ("slurm-controller", "act_as = ['sa-for-b']", "acts as `b`"),
        ("slurm-controller", "custom_role_stage = 'DISABLED'", "grants nothing"),
        ("slurm-login", "enable_mig = true", "is ignored"),
        (
            "slurm-login",
            "bucket_bindings.a = { bucket = 'data', role = 'roles/storage.admin' }",
            "change who may use",
        ),
        (
            "slurm-login",
            "bucket_bindings.a = { bucket = 'a-startup-scripts-1', role = 'roles/storage.x' }",
            "use its `bucket_viewers`",
        ),
    ],
)
def test_a_risk_is_a_warning(plan, profile, line, words):
    status, stdout, stderr = plan(
        TOP + identity("it", profile, line) + identity("b", "image-builder"), "--json"
    )
    assert status == 0
    [warning] = [it for it in json.loads(stdout)["warnings"] if words in it["message"]]
    assert "profiles.toml:{line}:{column}: {message}".format(**warning) in stderr


@pytest.mark.parametrize(
    ("deployment", "line", "prefix"),
    [
        ("2024-hpc-cluster-a", "", "hpccluster-"),
        ("d" * 53, "", "dddddddddd-"),
        ("hpc", "slurm_cluster_name = 'physics-and-more-2'", "physics-and-more-2-"),
        ("hpc", "slurm_cluster_name = 'a'\ninstance_name_prefixes = ['nodes']", "nodes"),
    ],
)
def test_the_prefix_follows_the_clusters_name(plan, deployment, line, prefix):
    text = TOP.replace("hpc-prod", deployment) + identity("ctl", "slurm-controller", line)
    [controller] = json.loads(plan(text, "--json").stdout)["identities"]
    assert controller["scoped_role"]["prefixes"] == [prefix]


def test_accounts_of_a_domain_scoped_project(plan):
    text = TOP.replace("demo-", "hpc.test:demo-") + identity("b", "image-builder")
    [builder] = json.loads(plan(text, "--json").stdout)["identities"]
    assert builder["act_as"] == ["sa-for-b@demo-hpc-prj.hpc.test.iam.gserviceaccount.com"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_from_windows_gives_the_same_plan(whosit, plan, encoding):
    saved = f"# Zoë's\n{ENTERPRISE.read_text().rstrip()}".replace("\n", "\r\n").encode(encoding)
    assert plan(saved).stdout == whosit.ok("profile", "plan", ENTERPRISE)


def test_the_order_of_the_file_changes_no_byte(plan, tmp_path):
    top, *tables = re.split(r"^(?=\[)", ENTERPRISE.read_text(), flags=re.MULTILINE)
    plan("".join([top, *tables]), "--out", tmp_path / "first")
    plan("".join([top, *reversed(tables)]), "--out", tmp_path / "second")
    assert len(contents(tmp_path / "first")) == 9
    assert contents(tmp_path / "first") == contents(tmp_path / "second")


@pytest.mark.parametrize("name", ["main.tf.json", "modules/gpu/metadata.yaml"])
@pytest.mark.parametrize("is_link", [False, True])
def test_a_file_that_whosit_did_not_write_stops_all_writing(whosit, tmp_path, name, is_link):
    theirs = tmp_path / name
    theirs.parent.mkdir(parents=True, exist_ok=True)
    if is_link:
        theirs.symlink_to(tmp_path / "elsewhere")
    theirs.write_text("{}")
    before = contents(tmp_path)
    status, _, stderr = whosit("profile", "plan", ENTERPRISE, "--out", tmp_path)
    assert (status, contents(tmp_path)) == (FAILED, before)
    assert f"whosit did not write {theirs}" in stderr


def test_a_write_that_fails_leaves_the_last_plan(whosit, tmp_path):
    whosit.ok("profile", "plan", EXAMPLES / "tpu.toml", "--out", tmp_path)
    before = contents(tmp_path)
    # This module cannot be made, and two others are written before it.
    (tmp_path / "modules/gpu").symlink_to("missing/folder")
    status, _, stderr = whosit("profile", "plan", ENTERPRISE, "--out", tmp_path)
    assert (status, contents(tmp_path)) == (FAILED, before)
    assert f"cannot write {tmp_path}/modules/gpu" in stderr


def test_the_module_of_a_removed_identity_goes_and_the_users_files_stay(whosit, tmp_path):
    whosit.ok("profile", "plan", ENTERPRISE, "--out", tmp_path)
    theirs = {"terraform.tfstate", "modules/gpu/notes", "modules/mine/main.tf.json"}
    (tmp_path / "modules/mine").mkdir()
    for name in theirs:
        (tmp_path / name).write_text("{}")
    whosit.ok("profile", "plan", EXAMPLES / "image-builder.toml", "--out", tmp_path)
    ours = {"main.tf.json", "modules/builder/main.tf.json", "modules/builder/metadata.yaml"}
    assert set(contents(tmp_path)) == theirs | ours
    assert not (tmp_path / "modules/login").exists()
