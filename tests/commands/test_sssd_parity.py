"""One sssd.conf, given to the real SSSD and to whosit, gives the same accounts.

Each test compares the two in full, and then checks that its option had an effect.
"""

import pytest

from harness import accounts as nss
from harness import ldif, real_sssd
from harness.ldif import bis_group, entry, group, group_dn, user, user_dn
from harness.slapd import READER_PASSWORD
from harness.sssd_conf import obfuscate, section, sssd_conf

GUESTS = f"ou=Guests,{ldif.USERS}"


def guest(name, uid):
    return user(name, uid, 5000).replace(ldif.USERS, GUESTS)


PEOPLE = (
    user("alice", 5001, 5000, gecos="Alice Archer,Room 1", mail="a.archer@mail.test")
    + user("Bob.Builder", 5002, 5000, loginShell="/bin/zsh", homeDirectory="/Home/Bob")
    + user("carol smith", 5003, 5000, loginShell=None, employeeType="staff")
    + user("zoë", 5004, 5999, cn="Zoë Müller", homeDirectory="/home/zoe", loginShell="/bin/csh")
    + user("dave", 5005, 5005).replace("uid: dave\n", "uid: david\nuid: dave\nuid: dv\n")
    + user("low", 500, 5000)
    + user("lowgid", 5006, 600)
    + user("high", 3_000_000_000, 3_000_000_001)
    + user("toor", 0, 5000)
    + ldif.unit(GUESTS)
    + guest("gus", 5007)
)
KEYS = [
    *["alice", "Bob.Builder", "carol smith", "zoë", "dave", "low", "lowgid", "high", "toor", "gus"],
    *["david", "dv", "ALICE", "bob.builder", "alice@lab", "alice@LAB", "a.archer@mail.test"],
    *[5001, 5002, 500, 3_000_000_000, "nosuch"],
]
GROUPS = (
    group("people", 5000)
    + group("research", 6001, ["alice", "Bob.Builder", "carol smith", "gus", "stranger"])
    + group("Lab Admins", 6002, ["alice", "high", "dave"])
    + group("wrongcase", 6003, ["ALICE", "bob.builder"])
    + group("byalias", 6004, ["david"])
    + group("small", 700, ["alice"])
    + group("large", 3_000_000_002, ["alice", "low"])
)


def chain(name, first_gid, length):
    """`name` is in the first group, which is in the second, and so on."""
    members = [user_dn(name), *(group_dn(f"{name}{level}") for level in range(length))]
    return "".join(bis_group(f"{name}{n}", first_gid + n, [members[n]]) for n in range(length))


NESTED = (
    "".join(user(name, 5001 + n, 5000) for n, name in enumerate(["deep", "loop", "via", "odd"]))
    + bis_group("people", 5000)
    + chain("deep", 7000, 6)
    + bis_group("ping", 7100, [user_dn("loop"), group_dn("pong")])
    + bis_group("pong", 7101, [group_dn("ping")])
    + bis_group("plain", None, [user_dn("via")])
    + bis_group("above-plain", 7200, [group_dn("plain")])
    + bis_group("spelling", 7300, ["UID=Odd, OU=users, DC=Example, DC=org", user_dn("gone")])
    + bis_group("by-name", 7301, memberUid="odd")
    + bis_group("above-primary", 7400, [group_dn("people")])
)
NESTED_KEYS = ["deep", "loop", "via", "odd"]


@pytest.fixture
def compare(whosit):
    """Returns the accounts of `keys`, on which SSSD and whosit must agree."""

    def ask(keys):
        accounts = nss.accounts(keys)
        gids = {gid for found in accounts.values() if found for gid in found.gids}
        return accounts, {gid: found and found.name for gid, found in nss.groups(gids).items()}

    def compare(text, keys, snippets=None):
        real_sssd.configure(text, snippets or {})
        with real_sssd.running():
            expected_accounts, expected_names = ask(keys)
        whosit.ok("sync", "--config", real_sssd.CONFIG)
        whosit.ok("install")
        accounts, names = ask(keys)
        assert accounts == expected_accounts
        assert names == expected_names
        return accounts

    return compare


@pytest.fixture
def flat(compare, start_slapd):
    server = start_slapd(PEOPLE + GROUPS)
    return lambda *keys, snippets=None, **options: compare(
        sssd_conf(server.url, **options), [*KEYS, *keys], snippets
    )


@pytest.fixture
def nested(compare, start_slapd):
    server = start_slapd(NESTED, schema="rfc2307bis")
    return lambda **options: compare(
        sssd_conf(server.url, ldap_schema="rfc2307bis", **options), NESTED_KEYS
    )


def test_rfc2307_with_every_default(flat):
    accounts = flat()
    assert accounts["alice"].gids == {5000, 6001, 6002, 700, 3_000_000_002}
    assert accounts["high"].uid == 3_000_000_000
    assert accounts["david"].name == "dave"
    assert accounts["toor"] is None


def test_the_base_comes_from_the_server_when_none_is_set(flat):
    assert flat(ldap_search_base=None)["gus"].uid == 5007


@pytest.mark.parametrize(("level", "depth"), [(None, 3), (0, 1), (1, 2), (10, 6)])
def test_rfc2307bis_nests_to_the_same_depth(nested, level, depth):
    accounts = nested(ldap_group_nesting_level=level)
    assert accounts["deep"].gids == {5000, *range(7000, 7000 + depth)}


def test_a_group_of_another_class_passes_its_members_on(nested):
    assert nested(ldap_group_object_class="groupOfMembers")["via"].gids == {5000, 7200}


def test_a_hidden_group_in_a_chain(nested):
    assert 7001 not in nested(nss={"filter_groups": "deep1"})["deep"].gids


def test_search_bases_have_scopes_and_filters(flat):
    accounts = flat(
        ldap_user_search_base=f"{ldif.USERS}?onelevel?(!(loginShell=/bin/zsh))",
        ldap_group_search_base=f"{ldif.GROUPS}?subtree?(cn=research)?{ldif.BASE}??(cn=people)",
    )
    assert (accounts["gus"], accounts["Bob.Builder"]) == (None, None)
    assert accounts["alice"].gids == {5000, 6001}


def test_the_old_filter_options_still_apply(flat):
    accounts = flat(
        ldap_user_search_filter="(employeeType=staff)", ldap_group_search_filter="(cn=people)"
    )
    assert accounts["alice"] is None
    assert accounts["carol smith"].gids == {5000}


def test_attributes_can_have_other_names(compare, start_slapd):
    erin = user(
        "e123", 1, 1, givenName="erin", employeeNumber=8001, departmentNumber=8000, title="Dr Erin"
    ).replace("\n\n", "\nstreet: /data/erin\nroomNumber: /bin/dash\n\n")
    team = entry(
        group_dn("g1"), objectClass="organizationalRole", cn="g1", ou="team", st=8100, l="erin"
    )
    text = sssd_conf(
        start_slapd(erin + team).url,
        ldap_user_object_class="inetOrgPerson",
        ldap_user_name="givenName",
        ldap_user_uid_number="employeeNumber",
        ldap_user_gid_number="departmentNumber",
        ldap_user_gecos="TITLE",
        ldap_user_home_directory="street",
        ldap_user_shell="roomNumber",
        ldap_group_object_class="organizationalRole",
        ldap_group_name="ou",
        ldap_group_gid_number="st",
        ldap_group_member="l",
    )
    expected = ("erin", "*", 8001, 8000, "Dr Erin", "/data/erin", "/bin/dash", {8000, 8100})
    assert compare(text, ["erin", "e123"])["erin"] == expected


def test_filtered_users_and_groups_are_hidden(flat):
    accounts = flat(nss={"filter_users": "root, zoë,low@lab", "filter_groups": "research,people"})
    assert (accounts["zoë"], accounts["low"]) == (None, None)
    assert 6001 not in accounts["alice"].gids


def test_filters_in_the_domain_add_to_those_under_nss(flat):
    accounts = flat(nss={"filter_users": "zoë"}, filter_users="gus", filter_groups="Lab Admins")
    assert (accounts["zoë"], accounts["gus"]) == (None, None)


def test_min_id_and_max_id_hide_by_uid_and_by_gid(flat):
    accounts = flat(min_id=1000, max_id=60000)
    assert [accounts[name] for name in ["low", "lowgid", "high"]] == [None] * 3


@pytest.mark.parametrize(
    ("template", "home"),
    [
        ("/h/%d/%l/%u/%U/%f/100%%", "/h/lab/B/Bob.Builder/5002/Bob.Builder@lab/100%"),
        ("%H%o%h", "/export/Home/Bob/home/bob"),
    ],
)
def test_override_homedir_expands_its_template(flat, template, home):
    # SSSD writes a uid above 2^31 as a negative number, and whosit does not follow it there.
    nss = {"homedir_substring": "/export", "filter_users": "high"}
    accounts = flat(override_homedir=template, nss=nss)
    assert accounts["Bob.Builder"].home == home


def test_fallback_homedir_is_for_entries_without_one(flat):
    accounts = flat(
        ldap_user_home_directory="employeeType",
        nss={"fallback_homedir": "/nss/%u"},
        fallback_homedir="/domain/%u",
    )
    assert (accounts["alice"].home, accounts["carol smith"].home) == ("/domain/alice", "staff")


def test_default_and_vetoed_shells(flat):
    accounts = flat(
        nss={"default_shell": "/bin/dash", "vetoed_shells": "/bin/zsh", "shell_fallback": "/bin/f"}
    )
    assert (accounts["carol smith"].shell, accounts["Bob.Builder"].shell) == ("/bin/dash", "/bin/f")


def test_allowed_shells_depend_on_etc_shells(flat):
    accounts = flat(nss={"allowed_shells": "/bin/zsh"})
    shells = [accounts[name].shell for name in ["alice", "Bob.Builder", "zoë"]]
    assert shells == ["/bin/bash", "/bin/sh", "/sbin/nologin"]


def test_shell_options_in_the_domain(flat):
    accounts = flat(default_shell="/bin/dash", vetoed_shells="/bin/zsh", shell_fallback="/bin/f")
    assert accounts["carol smith"].shell == "/bin/dash"


def test_override_shell_beats_a_veto(flat):
    accounts = flat(override_shell="/bin/zsh", nss={"vetoed_shells": "/bin/zsh"})
    assert accounts["alice"].shell == "/bin/zsh"


def test_override_gid_replaces_the_primary_group(flat):
    assert flat(override_gid=6001)["dave"].gids == {6001, 6002}


def test_override_gid_with_nested_groups(nested):
    assert nested(override_gid=6001)["deep"].gid == 6001


def test_override_gid_with_private_groups(flat):
    assert flat(override_gid=6001, auto_private_groups="true")["alice"].gid == 6001


@pytest.mark.parametrize(
    "options",
    [
        {"ldap_min_id": 5002, "ldap_max_id": 6001},
        {"ldap_user_search_scope": "base", "ldap_group_search_scope": "base"},
        {"ldap_use_tokengroups": "true", "ldap_user_primary_group": "uidNumber"},
    ],
    ids=lambda options: next(iter(options)),
)
def test_what_whosit_ignores_changes_nothing_in_sssd(flat, options):
    assert 6002 in flat(**options)["alice"].gids


@pytest.mark.parametrize(("mode", "gid"), [("true", 5001), ("hybrid", 5000)])
def test_private_groups(flat, mode, gid):
    assert flat(auto_private_groups=mode)["alice"].gid == gid


@pytest.mark.parametrize(
    ("mode", "name"), [("false", "bob.builder"), ("Preserving", "Bob.Builder")]
)
def test_names_can_ignore_case(flat, mode, name):
    assert flat(case_sensitive=mode, override_homedir="/h/%u")["bob.builder"].name == name


def test_names_can_be_qualified(flat):
    accounts = flat("carol smith@lab", use_fully_qualified_names="True")
    assert (accounts["alice"], accounts["alice@lab"].name) == (None, "alice@lab")


def test_spaces_can_be_replaced(flat):
    assert flat("carol_smith", sssd={"override_space": "_"})["carol_smith"].name == "carol_smith"


def test_ignoring_group_members_leaves_id_alone(flat):
    assert 6001 in flat(ignore_group_members="true")["alice"].gids


def test_an_obfuscated_password_binds(compare, start_slapd):
    server = start_slapd(PEOPLE, config=["access to * by users read by anonymous auth"])
    text = sssd_conf(
        server.url,
        ldap_default_authtok_type="obfuscated_password",
        ldap_default_authtok=obfuscate(READER_PASSWORD),
    )
    assert compare(text, ["alice"])["alice"].uid == 5001


def test_later_files_of_conf_d_win(flat):
    snippets = {
        name: section("domain/lab", {"override_shell": f"/bin/{name}"})
        for name in ["10-a.conf", "9-b.conf", "z.conf.bak", ".hidden.conf"]
    }
    assert flat(override_shell="/bin/main", snippets=snippets)["alice"].shell == "/bin/9-b.conf"


def test_two_domains_are_searched_in_order(compare, start_slapd):
    first = start_slapd(user("alice", 5001) + group("one", 6001, ["alice", "bob"]))
    second = start_slapd(user("bob", 8002) + group("two", 9001, ["alice", "bob"]))
    other = "[domain/other]" + sssd_conf(second.url).partition("[domain/lab]")[2]
    text = sssd_conf(first.url, sssd={"domains": "lab, other"}) + other
    accounts = compare(text, ["alice", "bob", "bob@other", "bob@lab"])
    assert (accounts["alice"].gids, accounts["bob"].gids) == ({5001, 6001}, {8002, 9001})
