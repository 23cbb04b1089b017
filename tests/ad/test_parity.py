"""One sssd.conf, given to the real SSSD and to whosit, gives the same accounts.

Each test compares the two in full, and then checks that its option had an effect.
"""

import pytest

from harness import ldif
from harness.domain import BASE, NAME, PRESETS, SID
from lab import (
    ALL_STAFF,
    DOMAIN_USERS,
    EVERYONE,
    FARAWAY,
    HIGH_RIDS,
    LAST,
    NEST0,
    RESEARCH,
    USERS,
    mapped,
)

MAPPED = ["ldap-idmap", "ad-idmap"]
CROSSED = ["ldap-posix", "ad-idmap"]


@pytest.fixture
def same(domain, parity):
    def same(preset, keys=EVERYONE, **options):
        return parity(domain.sssd_conf(preset, **options), keys)

    return same


def gid(preset, rid):
    """For the groups whose gidNumber follows their RID."""
    return mapped(rid) if preset in MAPPED else 17000 + rid


def depth(accounts, preset):
    return sum(gid(preset, NEST0 + level) in accounts["deep"].gids for level in range(6))


@pytest.mark.bulk
@pytest.mark.parametrize("preset", PRESETS)
def test_every_default(same, preset):
    accounts = same(preset)
    ids = (mapped(2001), mapped(DOMAIN_USERS)) if preset in MAPPED else (10001, 20000)
    assert (accounts["alice"].uid, accounts["alice"].gid) == ids
    assert depth(accounts, preset) == (6 if preset.startswith("ad") else 3)


@pytest.mark.parametrize(("preset", "uid"), [("ldap-idmap", 10001), ("ad-posix", mapped(2001))])
def test_each_provider_has_its_own_default_for_id_mapping(same, preset, uid):
    assert same(preset, ldap_id_mapping=None)["alice"].uid == uid


@pytest.mark.parametrize("preset", PRESETS)
def test_token_groups_swap_the_algorithm(same, preset):
    tokens = preset.startswith("ldap")
    accounts = same(preset, ldap_use_tokengroups=tokens)
    assert (gid(preset, ALL_STAFF) in accounts["alice"].gids) == tokens


@pytest.mark.parametrize("preset", ["ldap-idmap", "ldap-posix"])
@pytest.mark.parametrize("level", [0, 5])
def test_the_nesting_level_limits_the_walk(same, preset, level):
    assert depth(same(preset, ldap_group_nesting_level=level), preset) == level + 1


@pytest.mark.parametrize("preset", ["ad-idmap", "ad-posix"])
def test_the_nesting_level_does_not_limit_token_groups(same, preset):
    assert depth(same(preset, ldap_group_nesting_level=0), preset) == 6


@pytest.mark.parametrize("preset", PRESETS)
def test_a_narrow_group_base(same, preset):
    accounts = same(preset, ldap_group_search_base=f"OU=Groups,{BASE}")
    assert (gid(preset, FARAWAY) in accounts["alice"].gids) == (preset == "ad-idmap")


@pytest.mark.parametrize("preset", PRESETS)
def test_a_narrow_user_base(same, preset):
    accounts = same(preset, ldap_user_search_base=f"OU=People,{BASE}")
    assert (accounts["outsider"], accounts["u0000"]) == (None, None)


@pytest.mark.parametrize("preset", MAPPED)
@pytest.mark.parametrize(
    ("option", "value"), [("min", 1_000_000), ("max", 1_000_200_000), ("size", 1_000_000)]
)
def test_the_range_of_mapped_ids(same, preset, option, value):
    uid = same(preset, **{f"ldap_idmap_range_{option}": value})["alice"].uid
    assert uid != mapped(2001)
    assert uid % 200_000 == 2001


@pytest.mark.parametrize("preset", MAPPED)
def test_the_default_domain_takes_the_first_slice(same, preset):
    accounts = same(preset, ldap_idmap_default_domain_sid=SID, ldap_idmap_default_domain=NAME)
    assert (accounts["alice"].uid, accounts["highrid"].uid) == (202001, 1089200000)


@pytest.mark.parametrize("preset", MAPPED)
@pytest.mark.parametrize(("size", "found"), [(0, False), (1, True), (20, True)])
def test_high_rids_need_a_helper_table(same, preset, size, found):
    accounts = same(preset, ldap_idmap_helper_table_size=size)
    assert [accounts[name] is not None for name in HIGH_RIDS] == [found, found]


@pytest.mark.parametrize("preset", MAPPED)
def test_autorid_with_a_default_domain(same, preset):
    options = {"ldap_idmap_autorid_compat": True, "ldap_idmap_default_domain_sid": SID}
    assert same(preset, [*USERS, LAST], **options)["alice"].uid == 202001


@pytest.mark.parametrize(
    ("preset", "mode", "name"),
    [
        ("ldap-idmap", "false", "bob.builder"),
        ("ldap-idmap", "preserving", "Bob.Builder"),
        ("ad-idmap", "preserving", "Bob.Builder"),
    ],
)
def test_names_can_ignore_case(same, preset, mode, name):
    assert same(preset, case_sensitive=mode)["bob.builder"].name == name


@pytest.mark.parametrize("preset", CROSSED)
@pytest.mark.parametrize(
    ("form", "name"), [(None, "alice@hpc.test"), ("%1$s", "alice"), ("%2$s+%1$s", "hpc.test+alice")]
)
def test_names_can_be_qualified(same, preset, form, name):
    accounts = same(preset, use_fully_qualified_names=True, full_name_format=form)
    assert (accounts["alice"], accounts["alice@hpc.test"].name) == (None, name)


def test_names_can_be_printed_with_the_flat_name(same):
    accounts = same("ad-idmap", use_fully_qualified_names=True, full_name_format="%3$s\\%1$s")
    assert accounts["alice@hpc.test"].name == "HPC\\alice"


@pytest.mark.parametrize("preset", CROSSED)
def test_spaces_can_be_replaced(same, preset):
    assert same(preset, sssd={"override_space": "_"})["carol_smith"].name == "carol_smith"


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("mode", ["true", "hybrid"])
def test_private_groups(same, preset, mode):
    alice = same(preset, auto_private_groups=mode)["alice"]
    assert (alice.gid == alice.uid) == (mode == "true")


@pytest.mark.parametrize("preset", CROSSED)
@pytest.mark.parametrize("section", ["domain", "nss"])
def test_override_homedir_replaces_every_home(same, preset, section):
    option = {"override_homedir": "/h/%d/%l/%u/%f/%U"}
    # SSSD takes half of an accented letter for %l.
    keys = [key for key in EVERYONE if key.lower() != "élodie"]
    alice = same(preset, keys, **({"nss": option} if section == "nss" else option))["alice"]
    assert alice.home == f"/h/hpc.test/a/alice/alice@hpc.test/{alice.uid}"


@pytest.mark.parametrize("preset", CROSSED)
@pytest.mark.parametrize("section", ["domain", "nss"])
def test_fallback_homedir_is_for_entries_without_one(same, preset, section):
    option = {"fallback_homedir": "/fallback/%u"}
    accounts = same(preset, **({"nss": option} if section == "nss" else option))
    # The ad provider's default counts as the domain's own setting, which beats [nss].
    home = "/home/hpc.test/deep" if (preset, section) == ("ad-idmap", "nss") else "/fallback/deep"
    assert (accounts["alice"].home, accounts["deep"].home) == ("/home/alice", home)


@pytest.mark.parametrize("preset", ["ldap-posix", "ad-posix"])
def test_min_id_hides_low_uids(same, preset):
    assert same(preset, min_id=1000)["lowuid"] is None


@pytest.mark.parametrize("preset", MAPPED)
def test_min_id_applies_to_mapped_ids(same, preset):
    assert same(preset, min_id=mapped(0))["highrid"] is None


@pytest.mark.parametrize("preset", PRESETS)
def test_filtered_groups_are_not_granted(same, preset):
    accounts = same(preset, nss={"filter_groups": "research, nest1", "filter_users": "expired"})
    assert accounts["expired"] is None
    assert (gid(preset, RESEARCH) in accounts["alice"].gids) == (preset == "ad-idmap")


@pytest.mark.parametrize("preset", CROSSED)
def test_ignoring_group_members_leaves_users_their_groups(same, preset):
    assert gid(preset, RESEARCH) in same(preset, ignore_group_members=True)["alice"].gids


@pytest.mark.parametrize("preset", CROSSED)
def test_a_second_domain_answers_for_what_the_first_lacks(domain, parity, start_slapd, preset):
    entries = ldif.user("alice", 5001) + ldif.user("erin", 5002)
    server = start_slapd(entries + ldif.group("guests", 6001, ["alice", "erin"]))
    text = domain.sssd_conf(preset, sssd={"domains": f"{NAME}, guests"}) + (
        f"[domain/guests]\nid_provider = ldap\nldap_uri = {server.url}\n"
        f"ldap_search_base = {ldif.BASE}\nldap_id_use_start_tls = false\n"
    )
    accounts = parity(text, ["erin", "erin@guests", f"erin@{NAME}", *EVERYONE])
    assert accounts["erin"].gids == {5002, 6001}
    assert 6001 not in accounts["alice"].gids


@pytest.mark.parametrize("preset", PRESETS)
def test_ldap_min_id_hides_nobody(same, preset):
    assert same(preset, ldap_min_id=10003, ldap_max_id=20002)["alice"] is not None
