"""Users and groups, as RFC 2307 and RFC 2307bis lay them out."""

import pytest

import configs
import served
from harness.ldif import GROUPS, USERS, bis_group, entry, group, group_dn, user, user_dn

ALICE = user("alice", 2001, 5000) + bis_group("staff", 5000)


@pytest.fixture(params=["auto", "rfc2307bis"])
def sync_bis(request, start_slapd, whosit):
    def sync(entries, **keys):
        configs.write(start_slapd(entries, schema="rfc2307bis").url, schema=request.param, **keys)
        status, _, stderr = whosit("sync")
        assert (status, stderr) == (0, "")

    return sync


@pytest.mark.parametrize("schema", ["auto", "rfc2307"])
def test_rfc2307_groups_list_their_members_by_exact_name(start_slapd, whosit, schema):
    server = start_slapd(
        user("alice", 3_000_000_000, 5000, gecos="Alice Liddell")
        + group("staff", 5000)
        + group("hpc", 5001, ["alice"])
        + group("shouting", 5002, ["ALICE"])
    )
    configs.write(server.url, schema=schema)
    assert "1 user, 3 groups" in whosit.ok("sync")
    assert served.entries("passwd", "alice") == [
        ["alice", "*", "3000000000", "5000", "Alice Liddell", "/home/alice", "/bin/bash"]
    ]
    assert served.entries("group", "5001") == [["hpc", "*", "5001", "alice"]]
    assert served.groups_of("alice") == {"staff", "hpc"}


def chain(length):
    members = [user_dn("alice")] + [group_dn(f"level{at}") for at in range(length)]
    return "".join(bis_group(f"level{at}", 6000 + at, [members[at]]) for at in range(length))


def test_nested_groups_are_granted_and_flattened(sync_bis):
    sync_bis(ALICE + chain(6))
    assert served.groups_of("alice") == {"staff"} | {f"level{at}" for at in range(6)}
    assert served.entries("group", "level5") == [["level5", "*", "6005", "alice"]]


@pytest.mark.parametrize("nesting", [0, 2])
def test_nesting_stops_at_the_limit(sync_bis, nesting):
    sync_bis(ALICE + chain(6), rules={"nesting": nesting})
    assert served.groups_of("alice") == {"staff"} | {f"level{at}" for at in range(nesting + 1)}


def test_a_cycle_gives_the_union(sync_bis):
    sync_bis(
        ALICE
        + user("bob", 2002, 5000)
        + bis_group("yin", 6001, [user_dn("alice"), group_dn("yang"), group_dn("yin")])
        + bis_group("yang", 6002, [user_dn("bob"), group_dn("yin")])
    )
    assert served.groups_of("alice") == served.groups_of("bob") == {"staff", "yin", "yang"}


def test_a_group_with_no_gid_is_hidden_and_passes_membership_on(sync_bis):
    sync_bis(
        ALICE
        + bis_group("department", None, [user_dn("alice")])
        + bis_group("hpc", 6001, [group_dn("department")]),
        groups={"other_class": "groupOfMembers"},
    )
    assert served.groups_of("alice") == {"staff", "hpc"}
    assert served.entries("group", "department") == []


def test_a_member_is_found_however_its_dn_is_spelt(sync_bis):
    def account(rdn, name, uid):
        classes = ["account", "posixAccount"]
        fields = {"uidNumber": uid, "gidNumber": 5000, "homeDirectory": "/home"}
        return entry(f"{rdn[0]},{USERS}", objectClass=classes, uid=name, cn=rdn[1], **fields)

    members = [
        rf"CN=doe\2C john, OU=users, {USERS.partition(',')[2].upper()}",
        rf"cn=\C3\89LODIE martin,{USERS}",
        f"uid=pair+cn=Two,{USERS}",
        f"uid=gone,{USERS}",
    ]
    sync_bis(
        account((r"cn=Doe\, John", "Doe, John"), "john", 2001)
        + account(("cn=Élodie Martin", "Élodie Martin"), "élodie", 2002)
        + account(("cn=Two+uid=pair", "Two"), "pair", 2003)
        + bis_group("équipe", 6001, members)
    )
    [[*_, listed]] = served.entries("group", "équipe")
    assert set(listed.split(",")) == {"john", "élodie", "pair"}


def test_a_run_of_spaces_in_a_dn_counts_as_one(sync_bis):
    sync_bis(
        ALICE
        + bis_group("wet lab", 6001, [user_dn("alice")])
        + bis_group("biology", 6002, [group_dn("wet  lab")])
    )
    assert served.groups_of("alice") == {"staff", "wet lab", "biology"}


def test_unique_members_need_no_setting(start_slapd, whosit):
    hpc = entry(
        f"cn=hpc,{GROUPS}",
        objectClass=["groupOfUniqueNames", "posixGroup"],
        cn="hpc",
        gidNumber=6001,
        uniqueMember=user_dn("alice") + "#'0101'B",
    )
    configs.write(start_slapd(ALICE + hpc, schema="rfc2307bis").url)
    whosit.ok("sync")
    assert served.groups_of("alice") == {"staff", "hpc"}
