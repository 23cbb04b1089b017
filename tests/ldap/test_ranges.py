"""What a Windows server does unasked: ranges of values, capped searches and references."""

import pytest

import configs
import served
import windows
from harness.commands import output, run
from windows import BASE, BUSY, SIZE_LIMIT, Controller, RefusedError, group, user

NAMES = [f"u{number:04}" for number in range(3001)]
SIZES = [1499, 1500, 1501, 3000, 3001]
CHILD_DOMAIN = f"ldap://127.0.0.1:1/DC=child,{BASE}"


@pytest.fixture
def controller():
    return Controller(
        [user(name, 10000 + at) for at, name in enumerate(NAMES)]
        + [group(f"of{size}", size, NAMES[:size]) for size in SIZES]
        + [group("Domain Users", 513)]
    )


@pytest.fixture
def url(controller, listen):
    """The controller's address, which the config names."""
    url = listen(controller.serve).url
    configure(url)
    return url


@pytest.fixture
def synced(url, whosit):
    whosit.ok("sync")


def configure(url, **options):
    defaults = {
        "ldap_schema": "ad",
        "ldap_id_mapping": "true",
        "ldap_search_base": BASE,
        "ldap_id_use_start_tls": "false",
    }
    configs.write_sssd(url, **defaults | options)


def members(name):
    [entry] = served.entries("group", name)
    return sorted(entry[3].split(","))


def test_the_mock_holds_back_values_and_entries_from_another_client(url):
    search = ["ldapsearch", "-x", "-LLL", "-H", url, "-b", BASE]
    assert output(*search, "(name=of1500)", "member").count("\nmember: ") == 1500
    assert output(*search, "(name=of1501)", "member").count("\nmember;range=0-1499: ") == 1500
    rest = output(*search, "(name=of1501)", "member;range=1500-*")
    assert f"\nmember;range=1500-*: {windows.dn('u1500')}\n\n" in rest

    status, entries, _ = run(*search, "(objectClass=user)", "name")
    assert (status, entries.count("\nname: ")) == (SIZE_LIMIT, 1000)
    paged = output(*search, "-E", "pr=5000/noprompt", "(objectClass=user)", "name")
    assert paged.count("\nname: ") == len(NAMES)


@pytest.mark.parametrize("token_groups", [False, True])
def test_groups_have_every_member(url, whosit, token_groups):
    configure(url, ldap_use_tokengroups=token_groups)
    whosit.ok("sync")
    assert served.users() == NAMES
    for size in SIZES:
        assert members(f"of{size}") == NAMES[:size]
    assert served.groups_of("u1500") == {"Domain Users", "of1501", "of3000", "of3001"}
    assert served.groups_of("u3000") == {"Domain Users", "of3001"}


def test_a_group_in_a_later_range_passes_its_members_on(controller, url, whosit):
    controller.accounts["inner"] = group("inner", 4000, ["u3000"])
    controller.accounts["of1500"]["member"].append(windows.dn("inner"))
    whosit.ok("sync")
    assert served.groups_of("u3000") == {"Domain Users", "of3001", "inner", "of1500"}


@pytest.mark.parametrize("beyond", [1000, 2000], ids=["second", "third"])
@pytest.mark.parametrize(
    ("fault", "complaint"),
    [(ConnectionAbortedError(), "the connection was lost"), (RefusedError(BUSY), "result 51")],
    ids=["hang-up", "busy"],
)
def test_a_failure_between_ranges_publishes_nothing(
    controller, synced, whosit, beyond, fault, complaint
):
    def fail(first):
        if first > beyond:
            raise fault

    controller.accounts["newcomer"] = user("newcomer", 9000)
    controller.before_range = fail
    assert complaint in served.failed_sync()

    controller.before_range = lambda first: None
    whosit.ok("sync")
    assert served.uid("newcomer") == 1940609000


def test_a_group_that_shrinks_between_ranges_publishes_nothing(controller, synced):
    def shrink(_):
        del controller.accounts["of1501"]["member"][:10]

    controller.before_range = shrink
    assert f"the values of {windows.dn('of1501')} came in parts" in served.failed_sync()


def test_a_removal_between_ranges_costs_no_other_member_the_group(controller, synced, whosit):
    def remove_first(_):
        """Every later value moves down by one, so u1500 moves into the part that has been sent."""
        controller.accounts["of3000"] = group("of3000", 3000, NAMES[1:3000])

    controller.before_range = remove_first
    whosit("sync")
    assert members("of3000")[-2999:] == NAMES[1:3000]


def test_a_group_that_is_deleted_between_ranges_publishes_nothing(controller, synced):
    controller.before_range = lambda _: controller.accounts.pop("of3001", None)
    assert windows.dn("of3001") in served.failed_sync()


def test_pages_that_the_server_shortens_are_all_read(url, whosit):
    configs.write(url, base=BASE, schema="ad", page_size=5000, rules={"id_mapping.autorid": False})
    whosit.ok("sync")
    assert served.users() == NAMES


def test_a_search_that_is_capped_and_not_paged_publishes_nothing(controller, synced):
    controller.can_page = False
    assert "size limit" in served.failed_sync()


def test_references_to_the_domains_own_partitions_need_no_setting(url, whosit):
    status, _, stderr = whosit("sync")
    assert (status, stderr) == (0, "")


def test_a_reference_to_another_domain_fails_until_referrals_are_off(controller, url, whosit):
    controller.references = [*windows.PARTITIONS, CHILD_DOMAIN]
    error = served.failed_sync()
    assert CHILD_DOMAIN in error
    assert "ldap_referrals = false" in error

    configure(url, ldap_referrals="false")
    whosit.ok("sync")
    assert served.users() == NAMES
