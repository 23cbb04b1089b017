"""A user who exists only in LDAP sends a job to slurmrestd."""

import shutil

import pytest

from harness import ldif
from harness.commands import BINARY
from harness.slurm_rest import REJECTED_AS_NOBODY
from people import ACCESS, DIRECTORY, SSSD_CONF

# What Slurm takes for the uid of a name that it cannot resolve.
NOBODY = 99


@pytest.fixture
def slapd(start_slapd):
    return start_slapd(DIRECTORY, config=ACCESS)


def test_job_fails_on_stock_slurm_and_completes_with_whosit(cluster, slapd):
    daemons = cluster.pids()
    assert_taken_for_nobody(cluster, "alice")

    install_whosit(cluster, slapd)

    assert identity_of_job(cluster, "alice", 10001) == (
        "uid=10001(alice) gid=10001(alice) groups=10001(alice),20001(research),20002(gpu)\n"
    )
    assert cluster.pids() == daemons


def test_user_added_later_works_after_one_sync_and_no_restart(cluster, slapd):
    install_whosit(cluster, slapd)
    # Her job makes the daemons map the first generation.
    assert identity_of_job(cluster, "alice", 10001).startswith("uid=10001(alice) ")
    daemons = cluster.pids()

    slapd.apply(
        ldif.user("bob", 10002)
        + ldif.group("bob", 10002)
        + ldif.change(ldif.group_dn("gpu"), "add", "memberUid", "bob")
    )
    assert_taken_for_nobody(cluster, "bob")
    for pod in cluster.resolving_pods:
        sync(pod)

    assert identity_of_job(cluster, "bob", 10002) == (
        "uid=10002(bob) gid=10002(bob) groups=10002(bob),20002(gpu)\n"
    )
    assert cluster.pids() == daemons


def test_jobs_run_while_the_directory_is_down(cluster, slapd):
    install_whosit(cluster, slapd)
    slapd.kill()

    assert identity_of_job(cluster, "alice", 10001).endswith(",20001(research),20002(gpu)\n")


def install_whosit(cluster, slapd):
    for pod in cluster.resolving_pods:
        shutil.copy(BINARY, pod.path(BINARY))
        pod.path("/etc/sssd").mkdir()
        pod.path("/etc/sssd/sssd.conf").write_text(SSSD_CONF.format(url=slapd.url))
        pod.run(BINARY, "install")
        sync(pod)


def sync(pod):
    pod.run(BINARY, "sync", "--config", "/etc/sssd/sssd.conf")


def identity_of_job(cluster, user, uid):
    """What `id` prints in a job, which must complete and belong to `uid`."""
    client = cluster.client(user)
    reply = client.submit("id")
    assert reply["errors"] == []
    job = client.settled_job(reply["job_id"])
    assert (job["job_state"], job["user_id"]) == (["COMPLETED"], uid)
    return cluster.job_output(reply["job_id"])


def assert_taken_for_nobody(cluster, user):
    reply = cluster.client(user).submit("id")
    if cluster.version.startswith("24.11."):
        job = cluster.client("slurm").settled_job(reply["job_id"])
        assert (job["state_reason"], job["user_id"]) == ("JobHeldAdmin", NOBODY)
        assert "slurm_cred_create failure" in job["system_comment"]
    else:
        assert [error["error_number"] for error in reply["errors"]] == [REJECTED_AS_NOBODY]
