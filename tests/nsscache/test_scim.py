"""The SCIM source, on the real scim2-server. A relay before it makes the faults."""

import json
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from harness.commands import DONE, FAILED, NO_SUCH_ENTRY
from harness.relay import Relay, Reply
from scim_server import POSIX, TOKEN, ScimServer

PATHS = f'uid = "{POSIX}:uid"\ngroup_gid = "{POSIX}/gid"\n'
ALLOCATE = "[source.rules.allocate_ids]\nrange_min = 200000\nrange_max = 2000000000\n"
KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl"
NAMES = [f"user{number}" for number in range(7)]
CURSOR = 'users_parameters = "cursor"\n'


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with closing(ScimServer(tmp_path_factory.mktemp("scim"))) as server:
        yield server


@pytest.fixture
def tenant(server):
    return server.tenant()


@pytest.fixture
def ids(tenant):
    return [tenant.user(name, {"uid": 5000 + number}) for number, name in enumerate(NAMES)]


@pytest.fixture
def relay(tenant, closer):
    relay = closer(Relay(tenant.port))
    relay.scim_url = relay.url + tenant.path
    return relay


@pytest.fixture
def source(tmp_path):
    """The text of a source. `keys` are its own, and `scim` follows `[source.scim]`."""
    (tmp_path / "token").write_text(TOKEN + "\n")

    def text(url, scim=PATHS, **keys):
        keys = {"from": url, "token_file": f"{tmp_path}/token", "retry_delay": 0.01} | keys
        lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
        return f"[[source]]\n{lines}[source.scim]\n{scim}"

    return text


@pytest.fixture
def sync(whosit, source):
    def run(*arguments, **keys):
        config = Path("/etc/whosit/whosit.toml")
        config.parent.mkdir(exist_ok=True)
        config.write_text(source(*arguments, **keys))
        return whosit("sync")

    return run


def names(whosit):
    return sorted(line.split(":")[0] for line in whosit.ok("get", "passwd").splitlines())


def query(request):
    return parse_qs(urlsplit(request.path).query, keep_blank_values=True)


def listing(resources, **more):
    body = {"totalResults": len(resources), "Resources": resources} | more
    return Reply(200, {}, json.dumps(body).encode())


def test_paths_nested_groups_and_inactive_users(whosit, sync, tenant):
    posix = {"uid": 5001, "gid": "6001", "shell": "/bin/zsh", "keys": [f"{KEY} a", f"{KEY} b"]}
    homes = [{"type": "work", "value": "/no"}, {"type": "home", "value": "/u/zoe"}]
    name = {"givenName": "Zoë", "familyName": "Müller"}
    zoe = tenant.user("zoe@Example.org", posix, name=name, entitlements=homes)
    ann = tenant.user("ann", {"uid": 5002, "gid": "6001"}, active=False, displayName="Ann")
    inner = tenant.group("lab", {"gid": "6001"}, [zoe])
    nameless = tenant.group("no gid", None, [{"value": inner, "type": "Group"}])
    tenant.group("all", {"gid": "6002"}, [nameless, ann])
    scim = PATHS + (
        f'gid = "{POSIX}:gid"\nshell = "{POSIX}/shell"\nssh_key = "{POSIX}:keys"\n'
        """home = 'entitlements[type eq "home"].value'\nstrip_suffix = "@example.org"\n"""
        "[source.scim.shadow]\nmin = 0\nmax = 90\n"
    )
    result = sync(tenant.url, scim, maps=["passwd", "group", "sshkey", "shadow"])
    assert (result.status, result.stderr) == (DONE, "")
    assert whosit.ok("get", "passwd", "zoe").endswith(":5001:6001:Zoë Müller:/u/zoe:/bin/zsh\n")
    assert whosit.ok("get", "group", "all").endswith(":6002:ann,zoe\n")
    assert "disabled" in whosit.ok("explain", "ann")
    assert "disabled" not in whosit.ok("explain", "zoe")
    assert whosit.ok("get", "sshkey", "zoe").count(KEY) == 2
    assert whosit.ok("get", "shadow", "zoe") == "zoe:*::0:90::::\n"


@pytest.mark.parametrize(
    ("scim", "page_size", "parameter"),
    [("", 3, "startIndex"), ("", 1, "startIndex"), (CURSOR, 3, "cursor")],
)
def test_every_page_is_read(whosit, sync, ids, relay, scim, page_size, parameter):
    assert sync(relay.scim_url, PATHS + scim, page_size=page_size).status == DONE
    assert names(whosit) == NAMES
    assert any(parameter in query(request) for request in relay.requests)
    assert relay.requests[0].headers["accept"].startswith("application/scim+json")


def test_a_filter_goes_to_the_server_and_its_complaint_comes_back(whosit, sync, tenant, ids):
    wanted = """users_parameters = 'filter=userName eq "user3"&count=2'\n"""
    assert sync(tenant.url, PATHS + wanted).status == DONE
    assert names(whosit) == ["user3"]
    result = sync(tenant.url, PATHS + 'users_parameters = "filter=userName is"\n')
    assert result.status == FAILED
    assert "400" in result.stderr
    assert "it says: " in result.stderr


def test_a_wrong_token_is_named_and_not_shown(sync, tenant, tmp_path):
    (tmp_path / "token").write_text("stale-secret")
    result = sync(tenant.url)
    assert result.status == FAILED
    assert "401" in result.stderr
    assert "stale-secret" not in result.stderr


def test_a_user_without_the_attribute_is_left_out_and_nothing_is_invented(whosit, sync, respond):
    users = [
        {"id": "1001", "userName": "kim", "ext": {"attr4": "41001"}, "active": "False"},
        {"id": "1002", "userName": "lee"},
        {"id": "1003", "userName": "max", "ext": {"attr4": "soon"}},
    ]
    url = respond(lambda request: listing(users if "Users" in request.path else [])).url
    result = sync(url, 'uid = "ext/attr4"\n')
    assert "Users/1002: left out user `lee`: it has no `ext/attr4`" in result.stderr
    assert "left out user `max`: its `ext/attr4` `soon` is not a number" in result.stderr
    assert names(whosit) == ["kim"]
    assert whosit.ok("id", "kim").startswith("uid=41001(kim) gid=41001")
    assert "disabled" in whosit.ok("explain", "kim")

    sync(url, 'uid = "ext/attr4"\nuid_fallbacks = ["externalId", "id"]\n')
    assert whosit.ok("id", "lee").startswith("uid=1002(lee)")
    assert whosit("id", "max").status == NO_SUCH_ENTRY


def test_members_are_told_apart_by_case_and_by_kind(whosit, sync, respond):
    users = [{"id": it, "userName": f"u{uid}", "uid": uid} for uid, it in enumerate("aA7", 5000)]
    members = [
        {"value": "A", "display": "u5001"},
        {"value": "7", "type": "Group", "display": "u5002"},
    ]
    groups = [
        {"id": "7", "displayName": "empty", "gid": 6000},
        {"id": "8", "displayName": "team", "gid": 6001, "members": members},
    ]
    url = respond(lambda request: listing(users if "Users" in request.path else groups)).url
    for more in ["", 'member_names = "members/display"\n']:
        assert sync(url, 'uid = "uid"\ngroup_gid = "gid"\n' + more).status == DONE
        assert whosit.ok("get", "group", "team").endswith(":6001:u5001\n")


def test_fault_8_a_web_page_with_status_200_is_asked_for_once(whosit, sync, ids, relay):
    assert sync(relay.scim_url).status == DONE
    relay.requests.clear()
    relay.fault = lambda relay, request: Reply(200, {}, b"<!DOCTYPE html><p>Please sign in")
    result = sync(relay.scim_url)
    assert result.status == FAILED
    assert "web page" in result.stderr
    assert len(relay.requests) == 1
    assert names(whosit) == NAMES


def cut_off(relay, request):
    return Reply(200, {}, [relay.forward(request).body[:-40]])


def first_page_again(relay, request):
    return relay.first_page


def empty(relay, request):
    return listing([], totalResults=len(NAMES))


def endless(relay, request):
    return listing([], nextCursor=str(len(relay.requests)))


def error_with_200(relay, request):
    return Reply(200, {}, b'{"status": "500", "detail": "try later"}')


def overloaded(relay, request):
    return Reply(503, {"retry-after": "86400"})


@pytest.mark.parametrize(
    ("fault", "scim", "words"),
    [
        (cut_off, "", "page 2: the answer is cut short"),
        (error_with_200, "", "not a SCIM list"),
        (overloaded, "", "503"),
        (first_page_again, "", "repeats earlier ones"),
        (first_page_again, CURSOR, "same cursor again"),
        (empty, "", "gave 3 entries, and says that it has 7"),
        (empty, CURSOR, "gave 3 entries, and says that it has 7"),
        (endless, CURSOR + "max_pages = 5\n", "not ended after 5 pages"),
    ],
)
def test_a_bad_second_page_publishes_nothing(whosit, sync, ids, relay, fault, scim, words):
    def answer(relay, request):
        if request.path != relay.requests[0].path:
            return fault(relay, request)
        relay.first_page = relay.forward(request)
        return relay.first_page

    relay.fault = answer
    result = sync(relay.scim_url, PATHS + scim, page_size=3)
    assert result.status == FAILED
    assert words in result.stderr
    assert len(relay.requests) <= 12
    assert not Path("/var/lib/whosit/current").exists()


def test_failed_groups_publish_no_users(sync, ids, relay):
    relay.fault = lambda relay, it: Reply(404, {}) if "Groups" in it.path else relay.forward(it)
    result = sync(relay.scim_url)
    assert result.status == FAILED
    assert "/Groups: page 1" in result.stderr
    assert not Path("/var/lib/whosit/current").exists()


@pytest.mark.parametrize("retries", [0, 1])
def test_a_list_that_shifts_loses_nobody(whosit, sync, tenant, ids, relay, retries):
    """One leaves and one joins, so the total stays, and no entry comes twice."""

    def shift(relay, request):
        if len(relay.requests) == 2:
            tenant.delete(ids[0])
            tenant.user("zed", {"uid": 5100})
        return relay.forward(request)

    relay.fault = shift
    scim = PATHS + 'users_parameters = "sortBy=userName"\n'
    result = sync(relay.scim_url, scim, page_size=3, retries=retries)
    if retries:
        assert names(whosit) == [*NAMES[1:], "zed"]
    else:
        assert result.status == FAILED
        assert "moved between two pages" in result.stderr


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_is_obeyed(whosit, sync, ids, relay, status):
    def throttle(relay, request):
        times.append(time.monotonic())
        return Reply(status, {"retry-after": "1"}) if len(times) == 2 else relay.forward(request)

    times, relay.fault = [], throttle
    assert sync(relay.scim_url, page_size=3).status == DONE
    assert times[2] - times[1] >= 1
    assert names(whosit) == NAMES


def test_retries_end(sync, relay):
    relay.fault = lambda relay, request: Reply(429, {})
    assert "429" in sync(relay.scim_url, retries=3).stderr
    assert len(relay.requests) == 4


def test_serve_follows_and_an_allocated_id_lasts(start_serve, source, tenant, relay):
    ann = tenant.user("ann")
    tenant.group("lab", None, [ann])
    serve = start_serve(source(relay.scim_url, ALLOCATE, poll_interval=0.1))
    before = serve.ok("id", "ann")
    assert "(lab)" in before
    assert ann in serve.ok("explain", "ann")

    relay.fault = lambda relay, request: Reply(200, {}, b"<html>")
    serve.wait_for(lambda: "web page" in serve.failure(), "the failure")
    assert serve.ok("id", "ann") == before
    tenant.user("anne", replacing=ann)
    relay.fault = None
    serve.wait_for(lambda: serve.has_user("anne"), "the new name")
    assert serve.ok("id", "anne") == before.replace("(ann)", "(anne)")


@pytest.mark.parametrize(
    ("scim", "keys", "words"),
    [
        ("", {}, "SCIM has no attribute for a uid"),
        ("uid = 'a[b co \"c\"]'\n", {}, "one test for equality"),
        (PATHS, {"maps": ["passwd", "netgroup"]}, "SCIM has no netgroup"),
        (PATHS, {"maps": ["passwd", "sshkey"]}, "`ssh_key`"),
    ],
)
def test_a_config_that_cannot_work_is_refused(sync, relay, scim, keys, words):
    result = sync(relay.scim_url, scim, **keys)
    assert result.status == FAILED
    assert words in result.stderr
    assert relay.requests == []


def test_convert_keeps_the_settings(whosit, sync, tenant, ids, tmp_path):
    sync(tenant.url, PATHS + CURSOR + ALLOCATE + f'uids = {{ "{tenant.user("new")}" = 7000 }}\n')
    (tmp_path / "new.toml").write_text(whosit.ok("config", "convert"))
    assert "unchanged" in whosit.ok("--config", tmp_path / "new.toml", "sync")
    assert whosit.ok("id", "new").startswith("uid=7000(")


def test_the_nsscache_conf_of_the_scim_fork(whosit, tenant, tmp_path):
    ann = tenant.user("ann", {"uid": 5001, "keys": [KEY]}, displayName="Ann")
    bob = tenant.user("bob", externalId="5002")
    tenant.user("gone", {"uid": 5003}, active=False, title="former")
    members = [{"value": ann, "display": "ann"}, {"value": bob, "display": "bob"}]
    tenant.group("lab", {"gid": "6001"}, members)
    config = tmp_path / "nsscache.conf"
    config.write_text(
        f"[DEFAULT]\nsource = scim\ncache = files\nmaps = passwd, group, shadow, sshkey\n"
        f"timestamp_dir = {tmp_path}\nscim_base_url = {tenant.url}\n"
        "scim_users_parameters = filter=not (title pr)&count=1&cursor\n"
        f"[passwd]\nscim_path_username = userName\nscim_path_uid = {POSIX}/uid\n"
        "scim_override_home_directory = /mnt/%%u\n"
        f"[group]\nscim_path_gid = {POSIX}/gid\nscim_path_username = members/display\n"
        f"[sshkey]\nscim_path_ssh_keys = {POSIX}/keys\n[shadow]\nscim_shadow_default_max = 90\n"
    )
    whosit.ok("--config", config, "sync", env={"NSSCACHE_SCIM_AUTH_TOKEN": TOKEN})
    assert whosit.ok("get", "passwd").replace(":*:", ":x:").splitlines() == [
        "ann:x:5001:5001:Ann:/mnt/ann:/bin/bash",
        "bob:x:5002:5002::/mnt/bob:/bin/bash",
    ]
    assert whosit.ok("get", "group", "lab").endswith(":6001:ann,bob\n")
    assert KEY in whosit.ok("get", "sshkey", "ann")
    assert whosit.ok("get", "shadow", "bob") == "bob:*:::90::::\n"
