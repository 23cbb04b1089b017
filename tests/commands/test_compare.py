"""`compare`, against the real SSSD, with differences that the tests plant."""

import json
import os
import signal
import subprocess
from contextlib import ExitStack

import pytest

from harness import machine, real_sssd
from harness.commands import BINARY, DONE, FAILED, HELD, NO_SUCH_ENTRY, output, run
from harness.ldif import bis_group, group, group_dn, user, user_dn
from harness.machine import append
from harness.polling import wait_for
from harness.sssd_conf import sssd_conf

DIFFERENT = HELD
SHORT_MEMORY = {"nss": {"memcache_timeout": 1}, "entry_cache_timeout": 1}
PEOPLE = (
    user("alice", 5001, 5000, gecos="Alice: Room 1")
    + user("Bob Builder", 5002, 5000)
    + group("people", 5000)
    + group("research", 6001, ["alice", "Bob Builder"])
)


@pytest.fixture
def serve(whosit, start_slapd, tmp_path):
    """SSSD serves `entries`. The snapshot has the same, or else `synced`."""
    with ExitStack() as stack:

        def serve(entries, synced=None, schema="rfc2307", **options):
            url = start_slapd(entries, schema=schema).url
            real_sssd.configure(sssd_conf(url, ldap_schema=schema, **options), {})
            if synced:
                (tmp_path / "synced.ldif").write_text(synced)
            whosit.ok("sync", "--from", tmp_path / "synced.ldif" if synced else real_sssd.CONFIG)
            stack.enter_context(real_sssd.running())
            whosit.ok("install")

        yield serve


@pytest.fixture
def differences(whosit):
    def differences(*arguments):
        status, stdout, stderr = whosit("compare", "--json", *arguments)
        assert stdout, stderr
        report = json.loads(stdout)
        found = report["differences"]
        assert status == (DIFFERENT if found else DONE)
        assert report["causes"].keys() == {it["cause"] for it in found}
        keys = ["name", "field", "snapshot", "host", "cause"]
        return {tuple(it[key] for key in keys) for it in found}

    return differences


@pytest.mark.parametrize(
    "options", [{}, {"use_fully_qualified_names": "true", "full_name_format": "%1$s"}]
)
def test_one_config_gives_no_difference(whosit, serve, options):
    append("/etc/group", "docker:x:990:alice\n")
    serve(PEOPLE, **options)
    summary = "2 users and 2 groups compared with `{}`: 0 differences\n"
    assert whosit.ok("compare") == summary.format("files sss")
    assert whosit.ok("compare", "--service", "sss") == summary.format("sss")


def test_of_those_outside_a_scope_only_names_and_ids_count(whosit, serve, differences, tmp_path):
    serve(PEOPLE + group("hpc", 6002, ["Bob Builder"]))
    config = tmp_path / "whosit.toml"
    scope = '[scope]\ngroups = ["hpc"]\nothers = "names"\n'
    config.write_text(f'[[source]]\nfrom = "{real_sssd.CONFIG}"\n{scope}')
    whosit.ok("sync", "--config", config)
    assert "/nonexistent" in whosit.ok("get", "passwd", "alice")
    assert differences() == set()


def test_each_planted_difference_is_found_with_its_cause(whosit, serve, differences):
    serve(
        PEOPLE + user("carol", 5003, 5000) + group("gpu", 6002, ["alice"]),
        synced=user("alice", 5001, 5000, gecos="Alice", loginShell="/bin/zsh", homeDirectory="/a")
        + user("Bob Builder", 5012, 5010)
        + user("gone", 5004, 5000)
        + group("people", 5000)
        + group("research", 6011)
        + group("old", 6003, ["alice"]),
    )
    of_bob = {
        ("Bob Builder", "uid", "5012", "5002", "other_id"),
        ("Bob Builder", "gid", "5010", "5000", "other_id"),
        ("Bob Builder", "groups", None, "6001(research)", "more_groups_on_host"),
    }
    assert differences() == of_bob | {
        ("alice", "home", "/a", "/home/alice", "other_text"),
        ("alice", "shell", "/bin/zsh", "/bin/bash", "other_text"),
        ("alice", "gecos", "Alice", "Alice  Room 1", "other_text"),
        ("alice", "groups", None, "6001(research),6002(gpu)", "more_groups_on_host"),
        ("alice", "groups", "6003(old)", None, "fewer_groups_on_host"),
        ("gone", "entry", "5004", None, "user_not_on_host"),
        ("old", "entry", "6003", None, "group_not_on_host"),
        ("research", "gid", "6011", "6001", "other_id"),
        ("gpu", "entry", None, "6002", "only_on_host"),
    }
    assert differences("5012") == of_bob
    assert differences("carol") == {("carol", "entry", None, "5003", "only_on_host")}
    assert differences("gone") == {("gone", "entry", "5004", None, "user_not_on_host")}
    assert whosit("compare", "nosuch").status == NO_SUCH_ENTRY


def test_shifted_ids_are_summed_up(whosit, serve, differences):
    def entries(start):
        names = [f"u{n}" for n in range(20)]
        users = "".join(user(name, start + 1000 + n, start + 513) for n, name in enumerate(names))
        return users + group("people", start + 513) + group("research", start + 2000, names)

    serve(entries(200_000), synced=entries(1_940_600_000))
    found = differences()
    assert ({it[-1] for it in found}, len(found)) == ({"shifted_ids"}, 62)
    stdout = whosit("compare").stdout
    assert stdout.startswith("Ids are shifted by whole ranges: 20 users, 2 groups\n")
    assert "whosit sync --learn-ids" in stdout
    assert "u9" not in stdout
    assert whosit("compare", "--all").stdout.count("user u9: ") == 3


def test_users_come_first_because_group_lookups_change_what_sssd_grants(serve, differences):
    members = [user_dn("deep"), *(group_dn(f"nest{level}") for level in range(6))]
    chain = "".join(bis_group(f"nest{n}", 7000 + n, [members[n]]) for n in range(6))
    serve(user("deep", 5001, 7000) + chain, schema="rfc2307bis", **SHORT_MEMORY)
    assert differences() == set()
    wait_for(differences, "SSSD to look the user up again")
    deeper = "7003(nest3),7004(nest4),7005(nest5)"
    assert differences() == {("deep", "groups", None, deeper, "more_groups_on_host")}


def test_local_accounts_shared_uids_and_spelling(serve, differences):
    append("/etc/passwd", "alice:x:1500:5000:alice:/home/alice:/bin/bash\n")
    entries = user("alice", 5001, 5000) + user("Carol", 5003) + user("a", 5009) + user("b", 5009)
    serve(entries, synced=entries, case_sensitive="false", nss={"memcache_size_passwd": 0})
    shadow = ("alice", "uid", "5001", "1500", "local_account")
    assert differences() == {
        shadow,
        ("Carol", "name", "Carol", "carol", "spelling"),
        ("a", "name_of_uid", "a", "b", "shared_uid"),
    }
    assert shadow not in differences("--service", "sss")


def test_an_entry_that_was_left_out_comes_with_its_reason(whosit, serve, differences):
    serve(PEOPLE + user("a/b", 5003, 5000) + group("c/d", 6002, ["alice"]))
    assert differences() == {
        ("a/b", "entry", None, "5003", "left_out"),
        ("c/d", "entry", None, "6002", "left_out"),
        ("alice", "groups", None, "6002(c/d)", "left_out"),
    }
    assert f"{user_dn('a/b')}: the name contains '/'" in whosit("compare").stdout


def test_what_the_host_lists_and_the_snapshot_lacks(serve, differences):
    # By default SSSD puts its first listing off by up to 30 s.
    listing = {"enumerate": "true", "ldap_enumeration_refresh_offset": 0}
    serve(PEOPLE + user("carol", 5003, 5000) + group("gpu", 6002), synced=PEOPLE, **listing)
    wait_for(lambda: "carol" in output("getent", "passwd"), "SSSD to list users")
    wait_for(lambda: "gpu" in output("getent", "group"), "SSSD to list groups")
    assert differences() == {
        ("carol", "entry", None, "5003", "only_on_host"),
        ("gpu", "entry", None, "6002", "only_on_host"),
    }


@pytest.mark.parametrize("arguments", [[], ["alice"], ["--service", "sss"]])
def test_a_stopped_sssd_is_one_error_and_whosit_does_not_answer_for_it(whosit, synced, arguments):
    for old in [*real_sssd.STATE.glob("mc/*"), real_sssd.STATE / "pipes/nss"]:
        machine.remove(old)
    machine.NSSWITCH.write_text("passwd: files sss\ngroup: files sss\n")
    whosit.ok("install")
    status, stdout, stderr = whosit("compare", *arguments)
    assert (status, stdout) == (FAILED, "")
    assert "SSSD is not answering" in stderr


@pytest.mark.parametrize(
    ("service", "error"),
    [("ssss", "libnss_ssss.so.2"), ("whosit", "another NSS"), ("../x", "another NSS")],
)
def test_a_wrong_service_is_named(whosit, synced, service, error):
    status, _, stderr = whosit("compare", "--service", service)
    assert status == FAILED
    assert error in stderr


@pytest.fixture
def hanging(synced):
    """`files` waits for ever for somebody to write /etc/passwd."""
    os.unlink("/etc/passwd")
    os.mkfifo("/etc/passwd")


def test_a_module_that_hangs_costs_an_error(whosit, hanging):
    status, _, stderr = whosit("compare", "--timeout", "1")
    assert status == FAILED
    assert "no answer in 1 s" in stderr


def test_a_module_that_crashes_costs_an_error(hanging):
    with subprocess.Popen([BINARY, "compare"], stderr=subprocess.PIPE, text=True) as compare:
        child = wait_for(lambda: run("pgrep", "-P", compare.pid).stdout, "the child to start")
        os.kill(int(child), signal.SIGABRT)
        stderr = compare.communicate()[1]
    assert compare.returncode == FAILED
    assert "a module crashed (signal: 6" in stderr
