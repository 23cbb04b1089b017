"""`whosit compare` against the real SSSD."""

import json

import pytest

from harness import ldif, real_sssd
from harness.commands import DONE
from harness.domain import BASE, PRESETS
from lab import mapped

DIFFERENT = 3
PEOPLE = f"OU=People,{BASE}"


@pytest.fixture
def sync(domain, whosit):
    """Gives both one sssd.conf."""

    def sync(preset):
        # Without this, SSSD may not find the group that holds a contact, and `compare` says so.
        options = {"ldap_ignore_unreadable_references": True}
        real_sssd.configure(domain.sssd_conf(preset, ldap_user_search_base=PEOPLE, **options), {})
        whosit.ok("sync", "--config", real_sssd.CONFIG)

    return sync


@pytest.fixture
def compare(whosit):
    def compare():
        with real_sssd.running():
            status, stdout, stderr = whosit("compare", "--json")
        assert status in (DONE, DIFFERENT), stderr
        return status, json.loads(stdout)

    return compare


@pytest.mark.parametrize("preset", PRESETS)
def test_compare_agrees_with_sssd(sync, compare, preset):
    sync(preset)
    status, report = compare()
    assert (status, report["differences"]) == (DONE, [])
    assert min(report["users"], report["groups"]) >= 15


def test_compare_reports_a_membership_that_only_sssd_knows(domain, sync, compare):
    sync("ad-idmap")
    group, member = f"CN=empty,OU=Groups,{BASE}", f"CN=edge,{PEOPLE}"
    join, leave = (ldif.change(group, how, "member", member) for how in ["add", "delete"])
    with domain.changed(join, undo=leave):
        status, report = compare()
    [difference] = report["differences"]
    found = [difference[key] for key in ["name", "field", "snapshot", "host"]]
    assert (status, found) == (DIFFERENT, ["edge", "groups", None, f"{mapped(3037)}(empty)"])
