"""id_provider = proxy over files, which is Slinky's default, against the real SSSD."""

import pytest

from harness import real_sssd
from harness.commands import FAILED, run
from harness.machine import append
from harness.sssd_conf import section

PASSWD = """\
alice:x:5001:5000:Alice Archer,,:/home/alice:/bin/bash
Bob.Builder:x:5002:5002:::
lowgid:x:5003:100::/home/lowgid:/bin/sh
rootgid:x:5004:0::/home/rootgid:/bin/sh
"""
GROUP = """\
people:x:5000:
research:x:6001:alice,Bob.Builder
small:x:700:alice
"""
USERS = ["alice", "Bob.Builder", "lowgid", "rootgid", "daemon", "nobody", "root", "nosuch"]
USERS += ["ALICE", "alice@DEFAULT"]
GROUPS = ["people", "research", "small", "users", "root", "6001"]


@pytest.fixture(autouse=True)
def _local_accounts(clean_machine):
    append("/etc/passwd", PASSWD)
    append("/etc/group", GROUP)


def configure(**options):
    domain = {"id_provider": "proxy", "proxy_lib_name": "files"}
    domain |= {"auth_provider": "proxy", "proxy_pam_target": "sssd-shadowutils"}
    real_sssd.configure(
        section("sssd", {"config_file_version": 2, "services": "nss", "domains": "DEFAULT"})
        + section("nss", {"filter_users": "root,slurm", "filter_groups": "root,slurm"})
        + section("domain/DEFAULT", domain | options),
        {},
    )


def answers(service):
    """One service is asked, since `files` has the same accounts and comes first."""

    def getent(database, key):
        return run("getent", "-s", service, database, key).stdout

    def entry(database, key):
        """Without the password field, which the proxy passes on and whosit never reads."""
        fields = getent(database, key).rstrip("\n").split(":")
        if database == "group" and fields[0]:
            fields[3] = set(fields[3].split(","))
        return [fields[0], *fields[2:]] if fields[0] else None

    users = {key: entry("passwd", key) for key in USERS}
    gids = {key: set(getent("initgroups", key).split()[1:]) for key in USERS if users[key]}
    return users, gids, {key: entry("group", key) for key in GROUPS}


@pytest.fixture
def same(whosit):
    def same(**options):
        configure(**options)
        with real_sssd.running():
            expected = answers("sss")
        whosit.ok("sync", "--config", real_sssd.CONFIG)
        whosit.ok("install")
        assert answers("whosit") == expected
        return expected

    return same


def test_every_default(same):
    users, gids, _ = same()
    assert users["alice"] == ["alice", "5001", "5000", "Alice Archer,,", "/home/alice", "/bin/bash"]
    assert gids["alice"] == {"6001", "700"}
    assert (users["root"], users["ALICE"]) == (None, None)


def test_the_domains_rules_apply(same):
    users, _, _ = same(override_homedir="/h/%d/%u", default_shell="/bin/dash")
    assert users["Bob.Builder"][-2:] == ["/h/DEFAULT/Bob.Builder", "/bin/dash"]


def test_min_id_hides_users_and_takes_groups_away(same):
    users, gids, _ = same(min_id=1000)
    assert (users["daemon"], users["lowgid"], gids["alice"]) == (None, None, {"6001"})


def test_another_library_is_refused(whosit):
    configure(proxy_lib_name="nis")
    status, _, stderr = whosit("sync", "--config", real_sssd.CONFIG)
    assert status == FAILED
    assert "proxy_lib_name" in stderr
