"""The examples of docs/profiles.md and docs/profile-tools.md."""

import shutil

import pytest

from harness.commands import DONE, HELD, run
from harness.markdown import CHECKOUT, Page, session
from profile_files import EXAMPLES
from sample_files import PROFILE, SAMPLES, sample, save

GUIDE, TOOLS = Page("docs/profiles.md"), Page("docs/profile-tools.md")
# It answers with the invented cluster's files.
GCLOUD = f"""gcloud() {{
    case "$1 $2" in
    "projects get-iam-policy") cat {SAMPLES}/project-policy.json ;;
    "logging read") cat {SAMPLES}/audit-log.json ;;
    "iam roles") cat listing.json ;;
    esac
}}
"""


@pytest.fixture
def shell(tmp_path):
    (tmp_path / "examples").symlink_to(CHECKOUT / "examples")
    return lambda commands: run("bash", "-ec", GCLOUD + commands, cwd=tmp_path)


def test_plan_prints_what_is_shown(shell):
    (command, shown), _ = session(GUIDE.block("$ whosit profile plan"))
    assert shell(command)[:2] == (DONE, shown)


def test_the_file_that_is_shown_plans_without_a_warning(whosit, tmp_path):
    file = save(tmp_path / "profiles.toml", GUIDE.block("[identity.controller]").text)
    status, stdout, stderr = whosit("profile", "plan", file)
    assert (status, stderr) == (DONE, "")
    assert "on bucket demo-hpc-inputs" in stdout


def test_from_a_blueprint_to_its_drift_and_its_leaked_roles(shell, tmp_path):
    shutil.copy(EXAMPLES / "blueprint.yaml", tmp_path / "cluster.yaml")
    ours = {"description": "Least-privilege permissions for the Slurm controller"}
    planned = sample("role-describe.json") | ours
    leaked = planned | {"name": planned["name"].replace("hpc_prod", "hpc_old")}
    save(tmp_path / "listing.json", [planned, leaked])

    derive, policy, audit, sweep = (shell(it.text) for it in TOOLS.blocks("sh"))

    assert [it.status for it in (derive, policy, audit, sweep)] == [DONE, HELD, HELD, DONE]
    assert "escalating: hpc-prod-controller@" in policy.stdout
    assert "denied: hpc-prod-controller@" in audit.stdout
    deletions = (tmp_path / "delete.sh").read_text()
    assert "roles delete hpc_old.controller" in deletions
    assert "roles delete hpc_prod" not in deletions


def test_explain_prints_what_is_shown(shell, tmp_path):
    shutil.copy(PROFILE, tmp_path / "profiles.toml")
    shutil.copy(SAMPLES / "resume.log", tmp_path)
    [example] = session(TOOLS.block("$ whosit profile explain"))
    command, shown = (it.replace("/var/log/slurm/", "") for it in example)
    assert shown in shell(command).stdout
