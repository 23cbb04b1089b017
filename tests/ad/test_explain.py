"""`whosit explain` on the Samba domain."""

import json

import pytest

from harness.commands import NO_SUCH_ENTRY
from harness.domain import BASE, SID
from lab import FARAWAY, mapped


@pytest.fixture
def under(domain, serve):
    return lambda preset, **options: serve(domain.sssd_conf(preset, **options))


def test_a_mapped_id_is_traced_to_its_sid(under, whosit):
    under("ad-idmap")
    text = whosit.ok("explain", "HPC\\Alice")
    assert f"uid     1940602001: mapped from SID {SID}-2001: 200000 + 9702 * 200000 + 2001" in text
    assert f"mapped from the primary group's SID {SID}-513" in text
    assert f"entry   CN=Alice Archer,OU=People,{BASE}" in text
    assert f"SID {SID}-2400123" in whosit.ok("explain", "hugerid")


def test_every_group_that_id_gives_has_its_chain(under, whosit):
    under("ad-idmap", ldap_group_search_base=f"OU=Groups,{BASE}")
    groups = {it["gid"]: it for it in json.loads(whosit.ok("explain", "alice", "--json"))["groups"]}
    granted = json.loads(whosit.ok("id", "alice", "--json"))["groups"][1:]
    assert set(groups) == {group["id"] for group in granted}
    assert groups[mapped(3021)]["chain"] == ["cycle-a", "cycle-b"]
    assert groups[mapped(3036)]["chain"] == ["Domain Users", "all-staff"]
    assert groups[mapped(3036)]["reason"] == "through the primary group"
    assert "outside the search base" in groups[mapped(FARAWAY)]["reason"]


def test_a_posix_id_is_traced_to_its_attribute(under, whosit):
    under("ldap-posix")
    assert "uid     10001: the entry's uidNumber" in whosit.ok("explain", "10001")


@pytest.mark.parametrize(
    ("preset", "cases"),
    [
        (
            "ldap-posix",
            [
                ("deep", "nest2", True, "[deep > nest0 > nest1 > nest2]"),
                ("deep", "nest5", False, "5 levels above the user's own group"),
                ("alice", "above-nogid", True, "[alice > nogid > above-nogid]"),
                ("alice", "nogid", False, "it has no gid"),
                ("alice", "maillist", False, "it is a distribution group"),
                ("alice", "all-staff", False, "counts only under `token_groups`"),
                ("alice", "Domain Users", True, "primary group"),
                ("alice", "20037", False, "neither the user nor"),
                ("alice", "universal", True, "a direct member"),
            ],
        ),
        (
            "ad-idmap",
            [
                ("deep", "NEST5", True, "nest4 > nest5]"),
                ("alice", "above-maillist", False, "`maillist` is a distribution group"),
                ("alice", "Backup Operators", False, "BUILTIN"),
            ],
        ),
    ],
)
def test_one_group_is_explained_either_way(under, whosit, preset, cases):
    under(preset)
    for user, group, granted, words in cases:
        text = whosit.ok("explain", user, group)
        assert text.startswith(f"{user} is {'in' if granted else 'not in'} "), text
        assert words in text


def test_a_missing_user_has_a_reason(under, whosit):
    under("ldap-posix", min_id=1000, nss={"filter_users": "expired"})
    for key, words in [
        (["noposix"], "neither a uid nor a gid"),
        (["uidonly@hpc.test"], "it has no gidNumber"),
        (["lowuid"], "outside `min_id`"),
        (["expired"], "filter_users"),
        (["nosuch"], "read no entry"),
        (["alice", "nosuch"], "group nosuch is not served"),
    ]:
        status, text, _ = whosit("explain", *key)
        assert (status, words in text) == (NO_SUCH_ENTRY, True), text
