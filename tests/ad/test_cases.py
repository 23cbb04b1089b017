"""What users of SSSD, nsscache and nslcd have reported or wished for."""

import json

import pytest

from harness import ldif
from harness.accounts import accounts, groups
from harness.commands import HELD, output
from harness.domain import BASE, PRESETS
from lab import DOMAIN_USERS, NEST0, RESEARCH, mapped


def test_an_export_gives_an_appliance_the_mapped_ids(domain, serve, whosit):
    serve(domain.sssd_conf("ldap-idmap"))
    records = whosit.ok("export", "ldif", "--base", ldif.BASE).split("\n\n")
    [alice] = [record.splitlines() for record in records if "\nuid: alice\n" in record]
    assert {"uidNumber: 1940602001", "gidNumber: 1940600513"} <= set(alice)


def test_a_reused_uid_never_has_two_owners(domain, whosit, tmp_path):
    def account(name):
        attributes = {"sAMAccountName": name, "uidNumber": 5001, "gidNumber": 20000}
        return ldif.entry(dn(name), objectClass="user", **attributes)

    def dn(name):
        return f"CN={name},OU=People,{BASE}"

    def owners():
        listed = output("getent", "-s", "whosit", "passwd").splitlines()
        return [line.split(":")[0] for line in listed if line.split(":")[2] == "5001"]

    config = tmp_path / "sssd.conf"
    config.write_text(domain.sssd_conf("ldap-posix"))
    with domain.changed(account("ann"), undo=ldif.deletion(dn("ann"))):
        whosit.ok("sync", "--config", config)
    whosit.ok("install")
    assert owners() == ["ann"]
    with domain.changed(account("eve"), undo=ldif.deletion(dn("eve"))):
        status, stdout, _ = whosit("sync", "--config", config, "--json")
        assert status == HELD
        [hold] = json.loads(stdout)["holds"]
        assert "uid 5001 would change hands: it was ann's" in hold["summary"]
        assert "eve" not in owners()
        whosit.ok("approve", hold["id"], "--config", config)
    assert owners() == ["eve"]


def test_nesting_level_0_gives_direct_groups_and_a_lookup_asks_no_server(domain, serve, tmp_path):
    serve(domain.sssd_conf("ldap-idmap", ldap_group_nesting_level=0))
    trace = tmp_path / "trace"
    gids = output("strace", "-f", "-e", "trace=socket,exit_group", "-o", trace, "id", "-G", "deep")
    assert set(map(int, gids.split())) == {mapped(DOMAIN_USERS), mapped(NEST0)}
    assert "exit_group" in trace.read_text()
    assert "AF_INET" not in trace.read_text()


@pytest.mark.parametrize(("preset", "level"), [("ldap-idmap", 5), ("ad-idmap", None)])
def test_nested_groups_list_users_and_not_groups(domain, serve, preset, level):
    serve(domain.sssd_conf(preset, ldap_group_nesting_level=level))
    chain = groups([f"nest{level}" for level in range(6)])
    assert [group.members for group in chain.values()] == [{"deep"}] * 6


def test_a_user_in_3_of_50000_groups_is_answered_without_listing_them(whosit, tmp_path):
    source = tmp_path / "many.ldif"
    own = {100_000, 125_000, 149_999}
    teams = [ldif.group(f"g{n}", n, ["kim"] * (n in own)) for n in range(100_000, 150_000)]
    source.write_text(ldif.user("kim", 5001) + "".join(teams))
    config = tmp_path / "whosit.toml"
    # With listing off, glibc cannot fall back on reading every group.
    config.write_text(f'[[source]]\nfrom = "{source}"\nrules.enumerate = false\n')
    whosit.ok("sync", "--config", config)
    whosit.ok("install")
    assert output("getent", "-s", "whosit", "group") == ""
    assert accounts(["kim"])["kim"].gids == {5001, *own}


@pytest.mark.parametrize("preset", PRESETS)
def test_spaces_accents_and_an_escaped_comma_cost_nobody_a_group(domain, serve, preset):
    serve(domain.sssd_conf(preset))
    names = ["carol smith", "Zoë.Müller", "ÉLODIE", "Bob.Builder", "alice"]
    printed = [name.lower() if preset.startswith("ad") else name for name in names]
    research = groups(["research"])["research"]
    assert research.gid == (mapped(RESEARCH) if "idmap" in preset else 20001)
    assert research.members >= set(printed)
    found = [(user.name, research.gid in user.gids) for user in accounts(names).values()]
    assert found == [(name, True) for name in printed]
