"""A user of Active Directory, with a name in mixed case and no uidNumber in use, sends a job."""

import re
import shutil

import pytest

from ad.lab import DOMAIN_USERS, mapped
from harness.commands import BINARY
from harness.domain import Domain
from harness.machine import STATE

BOB = mapped(2002)
# cycle-b names him, and is itself in cycle-a.
WALKED = {DOMAIN_USERS: "Domain Users", 3001: "research", 3020: "cycle-a", 3021: "cycle-b"}
TOKEN_GROUPS = {rid: name.lower() for rid, name in WALKED.items()} | {3036: "all-staff"}


@pytest.fixture(scope="module")
def domain(authority):
    with Domain(authority).running() as domain:
        yield domain


@pytest.mark.parametrize(
    ("preset", "name", "groups"),
    [("ldap-idmap", "Bob.Builder", WALKED), ("ad-idmap", "bob.builder", TOKEN_GROUPS)],
    ids=["ldap-idmap", "ad-idmap"],
)
def test_the_job_and_its_prolog_have_the_mapped_id_and_every_group(
    domain, cluster, whosit, tmp_path, preset, name, groups
):
    config = tmp_path / "sssd.conf"
    config.write_text(domain.sssd_conf(preset))
    # As with a sidecar, the pods get the state, and neither a password nor a keytab.
    with domain.joined():
        whosit.ok("sync", "--config", config)
    for pod in cluster.resolving_pods:
        shutil.copy(BINARY, pod.path(BINARY))
        pod.run(BINARY, "install")
        shutil.copytree(STATE, pod.path(str(STATE)), symlinks=True, dirs_exist_ok=True)

    client = cluster.client("Bob.Builder")
    reply = client.submit("id")
    assert reply["errors"] == []
    job = client.settled_job(reply["job_id"])
    assert (job["job_state"], job["user_id"]) == (["COMPLETED"], BOB)

    named = {mapped(rid): group for rid, group in groups.items()}
    expected = ((BOB, name), (mapped(DOMAIN_USERS), groups[DOMAIN_USERS]), named)
    assert identity(cluster.job_output(job["job_id"])) == expected
    assert identity(cluster.prolog_output(job["job_id"])) == expected


def identity(line):
    """The user, the primary group and all groups in what `id` prints."""
    user, group, *groups = [
        (int(number), name) for number, name in re.findall(r"(\d+)(?:\((.*?)\))?", line)
    ]
    return user, group, dict(groups)
