"""Groups by name and by gid, against the real SSSD on an empty cache."""

import pytest

from harness import real_sssd
from harness.accounts import groups
from harness.domain import PRESETS
from lab import DOMAIN_USERS, RESEARCH, mapped

# SSSD lists the same members for these, whatever it has been asked before.
STABLE = [
    *["HPC Admins", "hpc admins", "Équipe.Café", "nest0", "nest1", "nest2", "cycle-a", "cycle-b"],
    *["nogid", "above-nogid", "domlocal", "universal", "empty", "faraway", "above-faraway"],
    *["highgroup", "Domain Admins", "big", "maillist", "Backup Operators", "alice", "nosuch"],
    *["Cluster administrators", "universal@hpc.test", "HPC\\universal", "UNIVERSAL"],
]
# For these, SSSD's member list depends on its cache, or disagrees with what its own `id` says.
UNSTABLE = ["nest5", "research", "Domain Users", "all-staff", "above-maillist"]
GIDS = [mapped(3002), mapped(3032), mapped(3035), 1009400001, 20002, 20032, 20035, 29999]


@pytest.mark.bulk
@pytest.mark.parametrize("preset", PRESETS)
def test_groups_have_the_same_names_gids_and_members(domain, serve, preset):
    def ask():
        stable, unstable = groups([*STABLE, *GIDS]), groups(UNSTABLE)
        return stable | {key: group._replace(members=None) for key, group in unstable.items()}

    text = domain.sssd_conf(preset)
    real_sssd.configure(text, {})
    with real_sssd.running():
        expected = ask()
    serve(text)
    found = ask()
    assert found == expected
    assert len(found["big"].members) == 2000
    gids = (mapped(RESEARCH), mapped(DOMAIN_USERS)) if "idmap" in preset else (20001, 20000)
    assert (found["research"].gid, found["Domain Users"].gid) == gids


def test_a_contact_among_the_members_does_not_hide_the_group(domain, serve):
    serve(domain.sssd_conf("ldap-idmap"))
    assert groups(["with-contact"])["with-contact"].members == {"dupuid1"}
