"""Where SSSD's ids depend on the order in which it met domains, whosit does not guess."""

import json

import pytest

from harness import ldif, real_sssd
from harness.commands import DONE, FAILED, HELD, output
from harness.domain import BASE, SID
from harness.machine import STATE
from lab import DOMAIN_USERS, RESEARCH, mapped

# By their hashes, these have the slices 9702, 7953 and 1918, and TWIN has 9702 as well.
A, B, C, TWIN = SID, "S-1-5-21-4-5-6", "S-1-5-21-7-8-9", "S-1-5-21-1-2-6289"
PEOPLE = {"ldap_user_search_base": f"OU=People,{BASE}"}


def user(name, domain, rid=2001):
    attributes = {"objectClass": "user", "sAMAccountName": name, "primaryGroupID": DOMAIN_USERS}
    return ldif.entry(f"CN={name},{BASE}", **attributes, objectSid=ldif.sid(f"{domain}-{rid}"))


def uid_on(slice_number, offset=2001):
    return 200_000 + slice_number * 200_000 + offset


def pins(slices):
    pairs = [f'"{key}" = {number}' for key, number in slices.items()]
    return f"slices = {{ {', '.join(pairs)} }}"


@pytest.fixture
def sync(whosit, tmp_path):
    """Syncs from LDIF, with `settings` as the lines of the id mapping's table."""

    def sync(entries, *settings):
        (tmp_path / "forest.ldif").write_text(entries)
        lines = ["[[source]]", 'from = "forest.ldif"', 'schema = "ad"', "[source.rules.id_mapping]"]
        (tmp_path / "whosit.toml").write_text("\n".join([*lines, *settings]) + "\n")
        return whosit("sync", "--config", tmp_path / "whosit.toml")

    return sync


@pytest.fixture
def uids(whosit):
    def uids(*names):
        lines = [whosit("get", "passwd", name).stdout for name in names]
        return [int(line.split(":")[2]) if line else None for line in lines]

    return uids


def assert_asks_for_the_table(warnings):
    assert "slices" in warnings
    assert "--learn-ids" in warnings


def test_hashes_that_differ_need_no_table(sync, uids):
    assert sync(user("ann", A) + user("ben", B))[::2] == (DONE, "")
    assert uids("ann", "ben") == [uid_on(9702), uid_on(7953)]


def test_autorid_with_two_domains_gives_neither_an_id(sync, uids):
    assert_asks_for_the_table(sync(user("ann", A) + user("ben", B), "autorid = true").stderr)
    assert uids("ann", "ben") == [None, None]


def test_autorid_serves_the_default_domain_and_leaves_out_the_others(sync, uids):
    entries = user("ben", B) + user("cy", C) + user("ann", A)
    status, _, warnings = sync(entries, "autorid = true", f'default_domain_sid = "{A}"')
    assert status == DONE
    assert_asks_for_the_table(warnings)
    assert uids("ann", "ben", "cy") == [uid_on(0), None, None]


def test_domains_whose_hashes_collide_are_left_out(sync, uids):
    status, _, warnings = sync(user("ann", A) + user("tim", TWIN) + user("ben", B))
    assert status == DONE
    assert_asks_for_the_table(warnings)
    assert uids("ann", "tim", "ben") == [None, None, uid_on(7953)]


@pytest.mark.parametrize("order", [1, -1], ids=["A first", "B first"])
@pytest.mark.parametrize(("a", "b"), [(0, 1), (1, 0)])
def test_pinned_slices_hold_whichever_domain_comes_first(sync, uids, order, a, b):
    entries = "".join([user("ann", A), user("ben", B)][::order])
    assert sync(entries, "autorid = true", pins({A: a, B: b}))[::2] == (DONE, "")
    assert uids("ann", "ben") == [uid_on(a), uid_on(b)]


def test_a_higher_block_can_be_pinned(sync, uids):
    entries = user("ann", A) + user("high", A, 200_007)
    assert sync(entries, "autorid = true", pins({A: 0, f"{A}-200000": 5})).status == DONE
    assert uids("ann", "high") == [uid_on(0), uid_on(5, 7)]


@pytest.mark.parametrize(
    ("slices", "complaint"),
    [
        ({A: 3, B: 3}, "slice 3"),
        ({A: 10_000}, "slice 10000"),
        ({"hpc.test": 0}, "not the SID of a domain"),
        ({f"{A}-200001": 1}, "a multiple of `range_size`"),
    ],
)
def test_a_table_that_cannot_be_is_refused(sync, slices, complaint):
    status, _, error = sync(user("ann", A), pins(slices))
    assert status == FAILED
    assert complaint in error
    assert not (STATE / "current").exists()


@pytest.mark.parametrize(
    ("newcomer", "setting", "uid"), [(TWIN, "", uid_on(9702)), (B, "autorid = true", uid_on(0))]
)
def test_a_slice_in_use_stays_when_a_rival_domain_appears(sync, uids, newcomer, setting, uid):
    assert sync(user("ann", A), setting).status == DONE
    assert sync(user("new", newcomer) + user("ann", A), setting).status == DONE
    ann, new = uids("ann", "new")
    assert ann == uid
    assert new != uid


def test_a_new_pin_changes_no_id_without_approval(sync, uids):
    assert sync(user("ann", A)).status == DONE
    assert sync(user("ann", A), pins({A: 0})).status == HELD
    assert uids("ann") == [uid_on(9702)]


@pytest.fixture
def stale_sssd(domain):
    """Gives SSSD a cache that has the domain on slice 0, and an sssd.conf that no longer does."""

    def prepare(preset):
        text = domain.sssd_conf(preset, ldap_idmap_default_domain_sid=SID, **PEOPLE)
        real_sssd.configure(text, {})
        with real_sssd.running():
            assert sssd_uid("deep") == uid_on(0, 2018)
        real_sssd.configure(domain.sssd_conf(preset, **PEOPLE), {})

    return prepare


def sssd_uid(name):
    return int(output("getent", "-s", "sss", "passwd", name).split(":")[2])


@pytest.mark.parametrize("preset", ["ldap-idmap", "ad-idmap"])
def test_a_table_learnt_from_sssd_outlasts_it(stale_sssd, whosit, uids, preset):
    stale_sssd(preset)
    with real_sssd.running(keep_cache=True):
        whosit.ok("sync", "--config", real_sssd.CONFIG, "--learn-ids")
        names = ["alice", "highrid", "hugerid"]
        assert uids(*names) == [sssd_uid(name) for name in names]
    assert uids("alice") == [uid_on(0)]
    assert whosit.ok("get", "group", uid_on(0, RESEARCH)).startswith("research:")
    assert "unchanged" in whosit.ok("sync", "--config", real_sssd.CONFIG)


def test_ids_that_learning_changes_wait_for_approval(stale_sssd, whosit, uids):
    stale_sssd("ldap-idmap")
    config = ["--config", real_sssd.CONFIG]
    whosit.ok("sync", *config)
    with real_sssd.running(keep_cache=True):
        status, stdout, _ = whosit("sync", *config, "--learn-ids", "--json")
    assert (status, uids("alice")) == (HELD, [mapped(2001)])
    whosit.ok("approve", *config, *(hold["id"] for hold in json.loads(stdout)["holds"]))
    assert uids("alice") == [uid_on(0)]
    assert "unchanged" in whosit.ok("sync", *config)


def test_the_order_in_which_sssd_met_the_blocks_is_learnt(domain, whosit, uids):
    real_sssd.configure(domain.sssd_conf("ldap-idmap", ldap_idmap_autorid_compat=True), {})
    names = ["alice", "highrid", "hugerid"]
    with real_sssd.running():
        expected = [sssd_uid(name) for name in names]
        whosit.ok("sync", "--config", real_sssd.CONFIG, "--learn-ids")
    assert uids(*names) == expected == [uid_on(0), uid_on(1, 0), uid_on(2, 123)]


def test_learning_with_no_sssd_fails_and_publishes_nothing(domain, whosit):
    real_sssd.configure(domain.sssd_conf("ldap-idmap"), {})
    status, _, error = whosit("sync", "--config", real_sssd.CONFIG, "--learn-ids")
    assert status == FAILED
    assert "SSSD" in error
    assert not (STATE / "current").exists()


def test_a_renamed_source_keeps_its_slices(sync, uids, whosit, tmp_path):
    sync(user("ben", B), "autorid = true")
    sync(user("ben", B) + user("ann", A), "autorid = true")
    config = tmp_path / "whosit.toml"
    config.write_text(config.read_text().replace("schema", 'name = "forest"\nschema'))
    whosit.ok("sync", "--config", config)
    assert uids("ben", "ann") == [uid_on(0), uid_on(1)]


def test_two_sources_do_not_share_a_slice(sync, uids, tmp_path):
    (tmp_path / "other.ldif").write_text(user("ben", B))
    second = ["[[source]]", 'from = "other.ldif"', 'name = "other"', 'schema = "ad"']
    lines = ["autorid = true", *second, "[source.rules.id_mapping]", "autorid = true"]
    assert_asks_for_the_table(sync(user("ann", A), *lines).stderr)
    assert uids("ann", "ben") == [uid_on(0), None]


def test_a_pin_of_no_known_domain_is_reported(sync):
    assert f"pins {C}, but no entry" in sync(user("ann", A), pins({C: 1})).stderr
