"""Paging, search bases and referrals."""

import pytest

import configs
import people
import served
from harness import ldif
from harness.ldif import BASE, GROUPS, USERS

REFERRAL = ldif.entry(
    f"ou=Branch,{BASE}",
    objectClass=["referral", "extensibleObject"],
    ou="Branch",
    ref=f"ldap://127.0.0.1:1/ou=Branch,{BASE}",
)


def user_in(parent, name, uid, **attributes):
    return ldif.user(name, uid, **attributes).replace(USERS, parent)


def test_paging_reads_past_the_size_limit(start_slapd, whosit):
    server = start_slapd(people.EVERYONE, config=["sizelimit size=7 size.prtotal=unlimited"])
    configs.write(server.url, page_size=5)
    assert "30 users, 17 groups, 45 memberships" in whosit.ok("sync")
    assert served.users() == people.NAMES


@pytest.mark.parametrize(
    "limits",
    ["size=7 size.prtotal=unlimited", "size.pr=7", "size.pr=1", "size.prtotal=disabled"],
)
def test_the_default_page_size_suits_any_server_that_can_give_everything(
    start_slapd, whosit, limits
):
    configs.write(start_slapd(people.EVERYONE, config=[f"sizelimit {limits}"]).url)
    whosit.ok("sync")
    assert served.users() == people.NAMES


def test_each_base_has_its_own_scope_and_filter(start_slapd, whosit):
    deep, guests = f"ou=Deep,{USERS}", f"ou=Guests,{BASE}"
    server = start_slapd(
        ldif.unit(f"ou=Deep,{USERS}")
        + ldif.unit(f"ou=Guests,{BASE}")
        + ldif.user("alice", 2001)
        + user_in(deep, "too-deep", 2002)
        + user_in(deep, "named", 2003)
        + user_in(guests, "invited", 2004, description="hpc")
        + user_in(guests, "uninvited", 2005)
        + ldif.group("hpc", 5001, ["alice"])
        + ldif.group("mail", 5002, ["alice"])
    )
    bases = [f"{USERS}?one?", f"uid=named,{deep}?base?", f"{guests}?sub?(description=hpc)"]
    configs.write(server.url, users={"base": bases}, groups={"base": f"{GROUPS}??(cn=h*)"})
    whosit.ok("sync")
    assert served.users() == ["alice", "invited", "named"]
    assert served.entries("group") == [["hpc", "*", "5001", "alice"]]


def test_bases_that_overlap_give_each_entry_once(server, whosit):
    configs.write(server.url, base=[BASE, USERS, GROUPS])
    status, stdout, stderr = whosit("sync")
    assert (status, stderr) == (0, "")
    assert "generation 1 unchanged" in stdout


def test_with_no_base_the_server_is_asked_for_its_own(server, whosit):
    configs.write(server.url, base=None)
    assert "generation 1 unchanged" in whosit.ok("sync")


def test_a_server_with_two_trees_needs_a_base(start_slapd, tmp_path):
    second = ["database mdb", "suffix dc=other", f"directory {tmp_path}"]
    configs.write(start_slapd(people.EVERYONE, database=second).url, base=None)
    assert f"give a search base; the server has {BASE} and dc=other" in served.failed_sync()


@pytest.mark.parametrize(
    ("path", "names"),
    [("", people.NAMES), (f"/{BASE}", people.NAMES), (f"/{USERS}??one?(uid=*07)", ["user07"])],
)
def test_a_url_needs_no_config(start_slapd, whosit, path, names):
    whosit.ok("sync", "--from", start_slapd(people.EVERYONE).url + path)
    assert served.users() == names


def test_a_referral_fails_the_sync_until_it_is_ignored(start_slapd, whosit):
    server = start_slapd(people.EVERYONE + REFERRAL)
    configs.write(server.url)
    error = served.failed_sync()
    assert "ldap://127.0.0.1:1/ou=Branch" in error
    assert 'referrals = "ignore"' in error

    configs.write(server.url, referrals="ignore")
    whosit.ok("sync")
    assert served.users() == people.NAMES


def test_a_base_on_another_server_fails_even_if_referrals_are_ignored(start_slapd):
    server = start_slapd(people.EVERYONE + REFERRAL)
    configs.write(server.url, base=[USERS, f"ou=Branch,{BASE}"], referrals="ignore")
    assert "the base is on another server" in served.failed_sync()
