"""With `ldap_ad`, whosit gives real nsscache's ids, and the members that nsscache loses."""

import pytest

from harness.domain import BASE, BIND_DN, CONTROLLER, PASSWORD
from harness.real_nsscache import Conf


@pytest.mark.bulk
def test_fault_7_the_ids_are_nsscaches_and_the_members_the_domains(whosit, domain, tmp_path):
    conf = Conf(
        tmp_path,
        "passwd, group, shadow",
        source="ldap",
        ldap_uri=domain.url,
        ldap_tls_cacertfile=domain.ca,
        ldap_bind_dn=BIND_DN,
        ldap_bind_password=PASSWORD,
        ldap_base=f"OU=People,{BASE}",
        ldap_filter="(objectClass=user)",
        ldap_ad=1,
        ldap_offset=10000,
        ldap_nested_groups=1,
        group={"ldap_base": f"OU=Groups,{BASE}", "ldap_filter": "(objectClass=group)"},
    )
    theirs, ours = conf.theirs(), conf.ours(whosit)
    assert ours["passwd"] == theirs["passwd"]
    assert ours["passwd"]["alice"] == "12001:12001:Alice Display:/home/alice:/bin/bash"
    assert ours["shadow"]["alice"] == theirs["shadow"]["alice"]
    gids = [{name: gid for name, (gid, _) in it["group"].items()} for it in [ours, theirs]]
    assert gids[0] == gids[1]
    assert ours["group"]["big"] == theirs["group"]["big"]
    assert "Builder\\" in theirs["group"]["research"][1]
    researchers = {"alice", "Bob.Builder", "carol smith", "Zoë.Müller", "ÉLODIE"}
    assert researchers < ours["group"]["research"][1]
    assert [ours["group"][f"nest{level}"][1] for level in range(6)] == [{"deep"}] * 6

    by_kerberos = f"ldap_use_sasl = 1\nldap_uri = ldap://{CONTROLLER}"
    conf.path.write_text(
        conf.path.read_text()
        .replace(f"ldap_uri = {domain.url}", by_kerberos)
        .replace(PASSWORD, "unused")
    )
    assert conf.ours(whosit) == ours
