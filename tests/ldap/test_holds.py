"""Dangerous changes wait for approval, and all others flow."""

import json

import pytest

import configs
import people
import served
from harness import ldif
from harness.commands import FAILED, HELD
from harness.ldif import change, group_dn, user_dn

LEAVERS, STAYERS = people.NAMES[:12], people.NAMES[12:]
EXPIRED = change(user_dn("user29"), "add", "objectClass", "shadowAccount") + change(
    user_dn("user29"), "add", "shadowExpire", 1
)


def rename(old, new):
    return ldif.entry(user_dn(old), changetype="modrdn", newrdn=f"uid={new}", deleteoldrdn=1)


@pytest.fixture
def hold(server, whosit):
    """Changes the directory, and returns the one hold that a sync then has."""

    def apply(records):
        server.apply(records)
        status, stdout, _ = whosit("sync", "--json")
        assert status == HELD
        [hold] = json.loads(stdout)["holds"]
        return hold

    return apply


@pytest.fixture
def record(whosit):
    def user(name):
        [found] = json.loads(whosit.ok("get", "passwd", name, "--json"))["entries"]
        return found

    return user


def test_ten_removals_are_not_yet_a_mass(server, whosit):
    server.apply(people.leaving(people.NAMES[:10]))
    whosit.ok("sync")
    assert served.users() == people.NAMES[10:]


def test_a_mass_removal_of_users_waits_for_approval(hold, whosit):
    held = hold(people.leaving(LEAVERS))
    assert held["summary"] == "12 of 30 users would be removed"
    assert served.users() == people.NAMES
    assert served.groups_of("user00") == {"staff", "cluster", "team00"}
    whosit.ok("approve", held["id"])
    assert served.users() == STAYERS
    assert "unchanged" in whosit.ok("sync")


def test_a_mass_removal_of_groups_waits_for_approval(hold, whosit):
    held = hold("".join(ldif.deletion(group_dn(team)) for team in people.TEAMS))
    assert held["summary"] == "15 of 17 groups would be removed"
    assert served.groups_of("user00") == {"staff", "cluster", "team00"}
    whosit.ok("approve", held["id"])
    assert served.groups_of("user00") == {"staff", "cluster"}


@pytest.mark.parametrize(
    "records",
    [change(group_dn("cluster"), "delete", "memberUid"), ldif.deletion(group_dn("cluster"))],
    ids=["emptied", "deleted"],
)
def test_a_mass_removal_of_memberships_waits_for_approval(hold, whosit, records):
    held = hold(records)
    assert held["summary"] == "30 of 45 memberships would be removed"
    assert served.groups_of("user29") == {"staff", "cluster"}
    whosit.ok("approve", held["id"])
    assert served.groups_of("user29") == {"staff"}


@pytest.mark.parametrize(
    ("database", "name", "attribute", "field"),
    [
        ("passwd", "user00", "uidNumber", 2),
        ("passwd", "user00", "gidNumber", 3),
        ("group", "team00", "gidNumber", 2),
    ],
)
def test_a_changed_id_waits_for_approval(hold, whosit, database, name, attribute, field):
    before = served.everything()
    dn = user_dn(name) if database == "passwd" else group_dn(name)
    held = hold(change(dn, "replace", attribute, 9000))
    assert "would become 9000" in held["summary"]
    assert served.everything() == before
    whosit.ok("approve", held["id"])
    assert served.entries(database, name)[0][field] == "9000"


@pytest.mark.parametrize("syncs_between", [0, 4])
def test_a_reused_uid_waits_for_approval(server, hold, whosit, syncs_between):
    server.apply(people.leaving(["user00"]))
    for number in range(syncs_between):
        server.apply(change(user_dn("user29"), "replace", "gecos", number))
        whosit.ok("sync")
    held = hold(ldif.user("heir", 2000, 5000))
    assert "uid 2000 would change hands: it was user00's" in held["summary"]
    assert served.entries("passwd", "heir", "2000") == []
    whosit.ok("approve", held["id"])
    assert served.uid("heir") == 2000


def test_new_users_renames_and_lock_outs_flow_past_a_hold(hold, record):
    held = hold(people.leaving(LEAVERS))
    assert record("user29")["expires"] is None
    assert hold(people.NEWCOMER + rename("user28", "married") + EXPIRED)["id"] == held["id"]
    assert (served.uid("newcomer"), served.uid("married")) == (3000, 2028)
    assert served.entries("passwd", "user28") == []
    assert record("user29")["expires"] is not None


def test_a_lock_out_flows_even_for_a_user_whose_uid_is_held(hold, record):
    hold(change(user_dn("user29"), "replace", "uidNumber", 9000) + EXPIRED)
    assert served.uid("user29") == 2029
    assert record("user29")["expires"] is not None


def test_status_lists_the_access_that_a_hold_still_grants(hold, whosit):
    held = hold(people.leaving(LEAVERS))
    status, stdout, _ = whosit("status", "--all")
    assert status == HELD
    assert "user user11 (uid 2011) is still served, in cluster, team11" in stdout
    assert f"whosit approve {held['id']}" in stdout


def test_a_hold_ends_when_the_source_is_put_right(server, hold, whosit):
    hold(change(user_dn("user00"), "replace", "uidNumber", 9000))
    server.apply(change(user_dn("user00"), "replace", "uidNumber", 2000))
    whosit.ok("sync")
    assert "Held" not in whosit.ok("status")


def test_an_approval_lets_through_only_the_change_that_it_names(server, hold, whosit):
    held = hold(people.leaving(LEAVERS))
    server.apply(change(user_dn("user29"), "replace", "uidNumber", 9000))
    assert whosit("sync").status == HELD
    server.apply(people.leaving(["user12"]))
    assert whosit("approve", held["id"]).status == HELD
    assert served.users() == STAYERS
    assert served.uid("user29") == 2029


def test_an_approval_is_refused_once_the_change_has_grown(hold, whosit):
    reviewed = hold(people.leaving(LEAVERS))
    hold(people.leaving(["user12"]))
    status, _, stderr = whosit("approve", reviewed["id"])
    assert status == FAILED
    assert "review it again" in stderr
    assert served.users() == people.NAMES


def test_an_approval_stays_on_record(server, hold, whosit):
    held = hold(people.leaving(LEAVERS))
    whosit.ok("approve", held["id"], env={"SUDO_USER": "carol"})
    server.apply(people.NEWCOMER)
    whosit.ok("sync")
    assert "by carol (as uid 0): 12 of 30 users would be removed" in whosit.ok("status")


def test_suspended_users_keep_their_names_and_lose_their_access(server, hold, whosit, record):
    configs.write(server.url, guard={"held_access": "suspend"})
    hold(people.leaving(LEAVERS))
    assert served.uid("user00") == 2000
    assert served.groups_of("user00") == {"staff"}
    assert (record("user00")["disabled"], record("user29")["disabled"]) == (True, False)
    assert "user user00 (uid 2000) is suspended" in whosit("status").stdout
