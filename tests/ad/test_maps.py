"""Netgroups and automount maps in the classes that Active Directory comes with."""

from harness import ldif, real_sssd
from harness.commands import output
from harness.domain import BASE
from harness.machine import NSSWITCH
from harness.polling import wait_for
from nsscache.ldap_maps import automounts_of_sssd, triples

UNIT = f"OU=Maps,{BASE}"
HOMES = f"CN=auto.home,{UNIT}"
ENTRIES = (
    ldif.entry(UNIT, objectClass="organizationalUnit")
    + ldif.entry(f"CN=nodes,{UNIT}", objectClass="nisNetgroup", nisNetgroupTriple="(node1,-,)")
    + ldif.entry(
        f"CN=all,{UNIT}",
        objectClass="nisNetgroup",
        nisNetgroupTriple="(gate,,)",
        memberNisNetgroup="nodes",
    )
    + ldif.entry(HOMES, objectClass="nisMap", nisMapName="auto.home")
    + ldif.entry(
        f"CN=/,{HOMES}", objectClass="nisObject", nisMapName="auto.home", nisMapEntry="-rw nas:/&"
    )
)


def test_the_ad_provider_gives_the_same_maps(domain, whosit):
    real_sssd.configure(domain.sssd_conf("ad-idmap", sssd={"services": "nss, autofs"}), {})
    domain.apply(ENTRIES)
    try:
        with real_sssd.running():
            wait_for((real_sssd.STATE / "pipes/autofs").is_socket, "SSSD's autofs service")
            NSSWITCH.write_text("passwd: sss\nnetgroup: sss\nhosts: files\n")
            output("getent", "passwd", "alice")
            expected = triples("all", "nodes"), automounts_of_sssd("auto.home")
        whosit.ok("sync", "--config", real_sssd.CONFIG)
    finally:
        domain.delete_tree(UNIT)
    whosit.ok("install")
    assert all(expected)
    assert (triples("all", "nodes"), whosit.ok("get", "automount").splitlines()) == expected
