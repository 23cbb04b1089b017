"""What a directory may not make the machine believe, and what that costs."""

import pytest

import configs
import people
import served
from harness import ldif
from harness.ldif import change, group, user, user_dn

SYSTEM_IDS = user("low", 999, 5000) + user("overflow", 65534, 5000) + group("wheel", 10, ["low"])


@pytest.mark.parametrize(
    ("attribute", "value"),
    [
        ("uidNumber", -5),
        ("uidNumber", 2**32),
        ("gidNumber", 0),
        ("homeDirectory", "/home/a:/bin/sh"),
        ("loginShell", "/bin/sh\nevil::0:0::/:/bin/sh"),
    ],
)
def test_an_entry_that_goes_bad_costs_only_itself(server, whosit, attribute, value):
    server.apply(change(user_dn("user07"), "replace", attribute, value) + people.NEWCOMER)
    status, stdout, stderr = whosit("sync")
    report = f"{user_dn('user07')}: left out user `user07`, which was served before: "
    assert status == 0
    assert "1 left out" in stdout
    assert report in stderr
    assert set(served.users()) == {*people.NAMES, "newcomer"} - {"user07"}

    whosit.ok("sync")
    assert f"{user_dn('user07')}: left out" in whosit.ok("status")


@pytest.mark.parametrize("config", ["whosit.toml", "sssd.conf"])
def test_root_and_the_ids_of_root_and_of_nobody_at_all_are_never_served(
    start_slapd, whosit, config
):
    server = start_slapd(
        user("alice", 2001, 5000)
        + user("root", 2002)
        + user("toor", 0, 5000)
        + user("in-root", 2003, 0)
        + user("minus-one", 2**32 - 1, 5000)
        + group("staff", 5000)
        + group("root", 5001, ["alice"])
        + group("zero", 0, ["alice"])
        + group("minus-one", 2**32 - 1, ["alice"])
    )
    if config == "sssd.conf":
        configs.write_sssd(server.url, min_id=0, filter_users="other", filter_groups="other")
    else:
        configs.write(server.url, rules={"allow_system_ids": True, "min_id": 0})
    whosit.ok("sync")
    assert served.users() == ["alice"]
    assert [fields[0] for fields in served.entries("group")] == ["staff"]
    assert served.groups_of("alice") == {"staff"}


def test_system_ids_are_served_only_from_the_allow_list(server, whosit):
    server.apply(SYSTEM_IDS)
    assert whosit("sync").stderr.count("add it to `allow_system_ids`") == 3
    assert served.users() == people.NAMES
    assert served.entries("group", "wheel") == []

    configs.write(server.url, rules={"allow_system_ids": [999, 10]})
    whosit.ok("sync")
    assert served.users() == ["low", *people.NAMES]
    assert served.entries("group", "wheel") == [["wheel", "*", "10", "low"]]


def test_under_an_sssd_conf_system_ids_are_served_with_a_warning(start_slapd, whosit):
    configs.write_sssd(start_slapd(SYSTEM_IDS).url)
    status, _, stderr = whosit("sync")
    assert status == 0
    assert "low (uid 999), overflow (uid 65534), wheel (gid 10)" in stderr
    assert served.users() == ["low", "overflow"]


def test_a_directory_group_grants_nothing_to_a_local_account(server, whosit):
    server.apply(change(ldif.group_dn("cluster"), "add", "memberUid", "daemon"))
    whosit.ok("sync")
    assert served.groups_of("daemon") == {"daemon"}


@pytest.mark.parametrize("text", ["a:0:0", "a\nevil", "a\x1b[2Jb", "a\x9b2Jb", "a\0b"], ids=ascii)
def test_hostile_text_stays_text(server, whosit, text):
    escaped = "".join(f"\\{byte:02x}" for byte in text.encode())
    fields = {"uidNumber": 3001, "gidNumber": 5000, "homeDirectory": "/home/a"}
    classes = ["account", "posixAccount"]
    server.apply(
        ldif.entry(user_dn(escaped), objectClass=classes, uid=text, cn="a", **fields)
        + change(user_dn("user00"), "replace", "cn", text)
        + (change(ldif.group_dn("staff"), "add", "memberUid", text) if text.isascii() else "")
    )
    status, _, warnings = whosit("sync")
    assert status == 0
    assert "left out user" in warnings
    assert all(line.startswith("whosit: ") for line in warnings.split("\n")[:-1])

    passwd, groups = served.everything()
    assert [fields[0] for fields in passwd] == people.NAMES
    assert {len(fields) for fields in passwd} == {7}
    assert [len(fields) for fields in groups] == [4] * 17
    shown = [warnings, whosit.ok("status"), whosit.ok("get", "passwd"), whosit.ok("get", "group")]
    assert "".join(shown + passwd[0]).replace("\n", "").isprintable()
