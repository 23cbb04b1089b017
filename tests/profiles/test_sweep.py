"""`profile sweep`."""

import json

import pytest

from sample_files import PROFILE, PROJECT, assert_refused, member, save

OURS = "Least-privilege permissions for the Slurm controller"


def role(name, description=OURS, **fields):
    return {"name": f"{PROJECT}/roles/{name}", "description": description, **fields}


def test_only_leaked_roles_are_to_be_deleted(whosit, tmp_path):
    roles = [
        role("old.controller"),
        role("old.web.v2.scoped", "Custom least-privilege permissions: Web"),
        role("hpc_prod.controller"),
        role("hpc_prod.controller.scoped"),
        role("live.controller"),
        role("build_42.controller"),
        role("gone.controller", deleted=True),
        role("hand.made", "Made by hand"),
        role("myRole"),
        role("a.b; reboot"),
        {"name": "projects/$(reboot)/roles/a.b", "description": OURS},
        {"name": "organizations/1/roles/old.controller", "description": OURS},
    ]
    bindings = [
        {"role": roles[0]["name"], "members": [f"deleted:{member('old')}?uid=1"]},
        {"role": roles[4]["name"], "members": [member("live")]},
    ]
    command = ["profile", "sweep", save(tmp_path / "roles", roles), "--profile", PROFILE]
    command += ["--policy", save(tmp_path / "policy", {"bindings": bindings})]
    command += ["--exclude", "build-42"]

    result = whosit(*command)
    assert (result.status, "warning" in result.stderr) == (0, False)
    assert result.stdout.splitlines() == [
        "gcloud iam roles delete old.controller --project=demo-hpc-prj",
        "gcloud iam roles delete old.web.v2.scoped --project=demo-hpc-prj",
    ]
    kept = json.loads(whosit.ok(*command, "--json"))["kept"]
    assert {it["role"].removeprefix(f"{PROJECT}/roles/"): it["reason"] for it in kept} == {
        "hpc_prod.controller": "planned",
        "hpc_prod.controller.scoped": "planned",
        "live.controller": "bound",
        "build_42.controller": "excluded",
        "gone.controller": "already_deleted",
        "hand.made": "other_description",
        "myRole": "other_id",
        "a.b; reboot": "other_id",
        "projects/$(reboot)/roles/a.b": "other_id",
        "organizations/1/roles/old.controller": "other_id",
    }


def test_without_a_policy_it_warns(whosit, tmp_path):
    result = whosit("profile", "sweep", save(tmp_path / "roles", [role("old.controller")]))
    assert "old.controller" in result.stdout
    assert "may include a running cluster's" in result.stderr


def test_another_projects_policy_stops_the_sweep(whosit, tmp_path):
    roles = save(tmp_path / "roles", [role("live.controller")])
    binding = {"role": "projects/other-prj/roles/live.controller", "members": [member("live")]}
    policy = save(tmp_path / "policy", {"bindings": [binding]})
    assert_refused(whosit("profile", "sweep", roles, "--policy", policy), "a role of other-prj")


def test_a_bad_profile_file_stops_the_sweep(whosit, tmp_path):
    roles = save(tmp_path / "roles", [role("old.controller")])
    broken = save(tmp_path / "broken.toml", "project_id =")
    assert_refused(whosit("profile", "sweep", roles, "--profile", broken), "broken.toml:1")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "is empty"),
        ("---\nname: projects/p/roles/a.b\n", "is not JSON; write it with `gcloud iam roles"),
        ('[{"name": "projects/p/roles/a.b"}, {"na', "cut short"),
        ({"etag": "ACAB"}, "missing field `name`"),
        ([{"name": "projects/p/serviceAccounts/a"}], "is not a role"),
    ],
)
def test_what_is_no_listing_is_refused(whosit, tmp_path, content, words):
    assert_refused(whosit("profile", "sweep", save(tmp_path / "roles", content)), words)
