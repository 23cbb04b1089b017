"""What musl and glibc get from the nscd socket. The module is not installed."""

import errno
import shutil
import struct
from contextlib import ExitStack
from pathlib import Path

import pytest

import lookups
from harness.commands import NO_SUCH_ENTRY, output, run
from harness.machine import COUNTER, MODULE, NSSWITCH, STATE, append
from harness.polling import wait_for
from lookups import ALICE, ROOT, look_up
from nscd_client import (
    ADDRESSES,
    HOST_BY_NAME,
    SERVICE_BY_NAME,
    SOURCES,
    USER_BY_NAME,
    Server,
    connect,
    reply_on,
    request,
    statuses,
)

PROGRAMS = [*lookups.BY_SOCKET, "glibc", "glibc-2.28"]
PASSWD, GROUP = Path("/etc/passwd"), Path("/etc/group")


@pytest.fixture
def start(closer):
    """Starts the socket. The arguments are the services for users and groups."""

    def start(services="files"):
        lines = f"passwd: {services}\ngroup: {services}\nnetgroup: nis\n"
        NSSWITCH.write_text(f"{lines}hosts: files\nservices: files\n")
        return closer(Server())

    return start


@pytest.fixture
def other_service(clean_machine):
    """The service `other`, which knows carol and a group with root in it."""
    module = MODULE.with_name("libnss_other.so.2")
    names = [f"{name}_r" for name in ("getpwnam", "getpwuid", "getgrnam", "getgrgid", "getgrent")]
    renames = [f"-D_nss_altfiles_{it}=_nss_other_{it}" for it in (*names, "setgrent", "endgrent")]
    output("gcc", "-shared", "-fPIC", *renames, "-o", module, SOURCES / "altfiles.c")
    Path("/usr/lib/passwd").write_text("carol:$6$hash:4001:4000::/:/bin/sh\n")
    Path("/usr/lib/group").write_text("guests:x:4000:\nlab:x:4002:carol,root\n")
    yield
    for path in module, Path("/usr/lib/passwd"), Path("/usr/lib/group"):
        path.unlink()


@pytest.fixture
def sync_with_map(whosit, directory, tmp_path):
    def sync(name):
        config, maps = tmp_path / "whosit.toml", ["passwd", "group", name]
        config.write_text(f'[[source]]\nfrom = "{directory}"\nmaps = {maps}\n')
        whosit.ok("sync", "--config", config)

    return sync


def test_each_libc_sees_the_directory_and_the_local_accounts(synced, start):
    assert [look_up(program, "alice") for program in PROGRAMS] == [None] * len(PROGRAMS)
    append(GROUP, "printers:x:700:alice\n")
    start()
    for program in PROGRAMS:
        assert look_up(program, "alice") == ALICE._replace(groups=ALICE.groups | {700}), program
        assert look_up(program, "root") == ROOT, program
        assert look_up(program, "nosuch") is None, program
    assert output("getent", "passwd", "2001", "bob") == lookups.PASSWD
    assert output("getent", "group", "people", "3001", "gpu") == lookups.GROUP


def test_local_accounts_come_first_and_changes_show_at_once(synced, start, whosit, directory):
    start()
    before = GROUP.read_text()
    for gid in range(701, 706):
        GROUP.write_text(f"{before}hpc:x:{gid}:\n")
        assert output("getent", "group", "hpc") == f"hpc:x:{gid}:\n"
    output("groupadd", "tmpgrp")
    assert run("getent", "group", "tmpgrp").status == 0
    output("groupdel", "tmpgrp")
    assert run("getent", "group", "tmpgrp").status == NO_SUCH_ENTRY

    assert look_up("musl", "carol") is None
    append(directory / "passwd", "carol:*:2003:3000::/:/bin/sh\n")
    whosit.ok("sync", "--from", directory)
    assert look_up("musl", "carol") == (2003, 3000, {3000})


def test_no_hash_goes_out(synced, start):
    append(PASSWD, "old:$6$salt$hash:701:701::/:/bin/sh\n")
    append(GROUP, "old:$6$salt$hash:701:\n")
    start()
    assert output("getent", "passwd", "old") == "old:*:701:701::/:/bin/sh\n"
    assert output("getent", "group", "old") == "old:*:701:\n"
    assert output("getent", "passwd", "root").startswith("root:x:")


def test_pam_is_sent_to_shadow_only_where_it_would_find_the_entry(start, directory, sync_with_map):
    (directory / "shadow").write_text("alice:$6$salt$hash:19000::::::\n")
    sync_with_map("shadow")
    start()
    assert output("getent", "passwd", "alice").startswith("alice:*:")
    append(NSSWITCH, "shadow: files whosit\n")
    wait_for(lambda: output("getent", "passwd", "alice").startswith("alice:x:"), "an x")
    assert output("getent", "passwd", "bob").startswith("bob:*:")


def test_a_miss_is_no_error_and_leaves_glibc_asking(synced, start):
    start()
    for libc in "glibc", "musl":
        asked = statuses(libc, "user x user bob group x group hpc groups x groups alice")
        assert asked == ["absent", "found", "absent", "2", "1", "3"]


def test_no_snapshot_is_an_error_except_for_local_accounts(start, whosit, directory):
    start()
    for libc, error in ("glibc", errno.ENOENT), ("musl", errno.EIO):
        asked = statuses(libc, "user bob user root user bob group hpc group root group hpc")
        assert asked == [f"error:{error}", "found", f"error:{error}"] * 2
    assert statuses("musl", "groups bob") == [f"error:{errno.EIO}"]
    assert [look_up(program, "root") for program in PROGRAMS] == [ROOT] * len(PROGRAMS)
    whosit.ok("sync", "--from", directory)
    assert look_up("glibc-static", "alice") == ALICE


def test_a_bad_new_snapshot_leaves_the_last_in_use(synced, start):
    start()
    assert look_up("musl", "alice") == ALICE
    snapshot = Path("/var/lib/whosit/current/snapshot")
    snapshot.unlink()
    snapshot.write_text("damaged")
    with COUNTER.open("r+b") as counter:
        counter.write(struct.pack("<Q", 1000))
    assert look_up("musl", "alice") == ALICE


def test_a_state_folder_that_is_replaced_is_followed(synced, start, whosit, directory):
    start()
    assert look_up("musl", "carol") is None
    shutil.rmtree(STATE)
    append(directory / "passwd", "carol:*:2003:3000::/:/bin/sh\n")
    whosit.ok("sync", "--from", directory)
    wait_for(lambda: look_up("musl", "carol"), "the new folder's user")
    append(directory / "passwd", "dave:*:2004:3000::/:/bin/sh\n")
    whosit.ok("sync", "--from", directory)
    assert look_up("musl", "dave").uid == 2004


def test_hosts_and_services_keep_working(synced, start):
    asked = [("hosts", "localhost"), ("ahosts", "localhost"), ("services", "ssh")]
    before = [run("getent", *it) for it in asked]
    assert before[0].status == 0
    start()
    assert [run("getent", *it) for it in asked] == before
    for kind, length in (HOST_BY_NAME, 32), (ADDRESSES, 24), (SERVICE_BY_NAME, 24):
        assert reply_on(connect(request(kind, "x"))) == struct.pack("=2i", 2, -1).ljust(
            length, b"\0"
        )


def test_netgroups_are_flattened_across_the_file_and_the_snapshot(start, directory, sync_with_map):
    (directory / "netgroup").write_text("nodes (n1,,) logins gone\nlogins (l1,alice,) nodes mine\n")
    sync_with_map("netgroup")
    start()
    Path("/etc/netgroup").write_text("# local\nmine \\\n (m1,-,)\n")
    listed = output("getent", "netgroup", "nodes").split()
    assert sorted(listed[1:]) == ["(l1,alice,)", "(m1,-,)", "(n1,,)"]
    for host, user, is_in in ("N1", "bob", 1), ("l1", "*", 1), ("l1", "Alice", 0), ("m1", "bob", 0):
        assert output("getent", "netgroup", "nodes", host, user, "*").endswith(f"= {is_in}\n")
    assert run("getent", "netgroup", "nosuch").status == NO_SUCH_ENTRY
    append(Path("/etc/netgroup"), "logins\n")
    assert output("getent", "netgroup", "logins").split() == ["logins"]


def test_altfiles_accounts_are_local(synced, altfiles, start):
    append(Path("/usr/lib/passwd"), "bob:x:702:702::/:/bin/sh\n")
    start("files altfiles")
    for program in lookups.BY_SOCKET:
        assert look_up(program, "nobody").uid == 65534
        assert look_up(program, "bob").uid == 702


def test_the_hosts_other_services_are_not_hidden(synced, other_service, start):
    start("files other")
    for program in "musl", "glibc":
        assert look_up(program, "carol") == (4001, 4000, {4000, 4002})
        assert look_up(program, "root").groups == {0, 4002}
        assert look_up(program, "alice") == ALICE
        assert look_up(program, "nosuch") is None
    assert output("getent", "passwd", "4001") == "carol:*:4001:4000::/:/bin/sh\n"
    assert output("getent", "group", "lab") == "lab:x:4002:carol,root\n"


def test_pam_admits_another_services_user_who_has_no_shadow_entry(synced, other_service, start):
    """As SSSD's users have none."""
    Path("/usr/lib/passwd").write_text("carol:*:4001:4000::/:\ndave:x:4002:4000::/:\n")
    Path("/etc/pam.d/other-service").write_text("account required pam_unix.so\n")
    start("files other")
    assert run("pamtester", "other-service", "carol", "acct_mgmt").status == 0
    assert output("getent", "passwd", "dave") == "dave:x:4002:4000::/:\n"


def test_other_services_are_found_in_suses_nsswitch_conf(synced, other_service, closer):
    vendors = Path("/usr/etc/nsswitch.conf")
    vendors.parent.mkdir(exist_ok=True)
    vendors.write_text("passwd: files other\ngroup: files other\n")
    NSSWITCH.unlink()
    try:
        closer(Server())
        assert look_up("musl", "carol") == (4001, 4000, {4000, 4002})
    finally:
        vendors.unlink()


def test_a_service_that_hangs_costs_only_its_own_lookups(synced, other_service, start):
    start("files other")
    Path("/usr/lib/passwd").unlink()
    output("mkfifo", "/usr/lib/passwd")
    with connect(request(USER_BY_NAME, "carol")) as stuck, ExitStack() as crowd:
        for _ in range(600):
            crowd.enter_context(connect())
        assert look_up("musl", "alice") == ALICE
        # A header that promises an entry, and no entry: an error to both libcs.
        reply = reply_on(stuck)
    assert (len(reply), reply[:8]) == (36, struct.pack("=2i", 2, 1))
