"""Who may log in, under sssd.conf's access providers and `[source.access]`, on slapd."""

import json
import socket
import time
from pathlib import Path

import pytest
from tests.ldap.listener import Listener, relay

from harness import ldif, machine
from harness.churn import wait_until_in_step
from harness.commands import FAILED, run
from harness.ldif import bis_group, change, group_dn, user_dn
from harness.slapd import SYNCPROV
from harness.sssd_conf import sssd_conf
from login.decisions import admitted, admitted_by_sssd, refusal, sync

SCHEMAS = [f"include {Path(__file__).with_name('rules.schema')}", "moduleload ppolicy"]
MEMBER_OF = ["moduleload memberof", "overlay memberof", "memberof-group-oc groupOfMembers"]
POLICY = f"cn=policy,{ldif.BASE}"
PPOLICY = ["overlay ppolicy", f"ppolicy_default {POLICY}"]
FAILS_ON_TITLE = [
    "overlay rwm",
    "rwm-rewriteEngine on",
    "rwm-rewriteContext searchFilter",
    'rwm-rewriteRule ".*title.*" "$0" "#"',
]

ACTIVE = {"ann", "ben", "cat", "dan", "windows", "windows-old"}
LEAVERS = {"expired", "inactive", "barred"}


def person(name, uid, gid=6000, **attributes):
    classes = ["inetOrgPerson", "posixAccount", "shadowAccount", "extensibleObject"]
    return ldif.user(name, uid, gid, objectClass=classes, **attributes)


def policy(dn=POLICY, **attributes):
    name = dn.split(",")[0].removeprefix("cn=")
    fixed = {"objectClass": ["device", "pwdPolicy"], "pwdAttribute": "userPassword"}
    return ldif.entry(dn, cn=name, pwdLockout="TRUE", pwdMaxFailure=1, **fixed, **attributes)


def entries():
    # Asked each time, as joining the domain changes it.
    here = socket.gethostname()
    return (
        person("ann", 5001, employeeType="staff", host=here.upper())
        + person("ben", 5002, employeeType="staff", host=["*", f"!{here}"], description="TRUE")
        + person("cat", 5003, 6001, host="*", shadowExpire=99999)
        + person("dan", 5004, host="elsewhere", shadowExpire=0, l=here)
        + person("windows", 5005, userAccountControl=514)
        + person("windows-old", 5006, userAccountControl=512, accountExpires=132223104000000000)
        + person("expired", 5007, shadowExpire=100)
        + person("inactive", 5008, nsAccountLock="TRUE")
        + person("barred", 5009, pwdAccountLockedTime="000001010000Z")
        + bis_group("people", 6000)
        + bis_group("guests", 6001)
        + bis_group("lab", 6002, [user_dn("ann"), user_dn("ben")])
        + bis_group("institute", 6003, [group_dn("lab")])
    )


@pytest.fixture
def start(start_slapd):
    return lambda more="", database=(), config=(): start_slapd(
        entries() + more, schema="rfc2307bis", config=[*SCHEMAS, *config], database=database
    )


def conf(url, provider, **options):
    return sssd_conf(url, ldap_schema="rfc2307bis", access_provider=provider, **options)


def toml(place, access):
    return f'[[source]]\nfrom = "{place}"\n[source.access]\n{access}\n'


def nsscache_conf(url):
    return (
        "[DEFAULT]\nsource = ldap\ncache = files\nmaps = passwd, group\n"
        f"ldap_uri = {url}\nldap_base = {ldif.USERS}\nldap_filter = (objectClass=posixAccount)\n"
        f"[group]\nldap_base = {ldif.GROUPS}\nldap_filter = (objectClass=posixGroup)\n"
    )


def expire(name, **options):
    return {"ldap_access_order": "expire", "ldap_account_expire_policy": name, **options}


STAFF = {"ldap_access_filter": "employeeType=staff"}
AS_IN_SSSD = [
    (None, {"simple_allow_users": "ann"}, ACTIVE),
    ("deny", {}, set()),
    ("simple", {"simple_deny_groups": "guests", "simple_allow_users": ""}, ACTIVE - {"cat"}),
    ("simple", {"simple_allow_users": ","}, set()),
    (
        "simple",
        {
            "simple_allow_groups": "institute, guests",
            "simple_allow_users": "dan@lab, WINDOWS",
            "simple_deny_users": "ben",
        },
        {"ann", "cat", "dan"},
    ),
    ("ldap", {}, set()),
    ("ldap", STAFF, {"ann", "ben"}),
    ("ldap", {"ldap_access_order": "host"}, {"ann", "cat"}),
    ("ldap", {"ldap_access_order": "host", "ldap_user_authorized_host": "l"}, {"dan"}),
    ("ldap", {"ldap_access_order": "filter, host", **STAFF}, {"ann"}),
    ("ldap", expire("shadow", **STAFF), ACTIVE),
    ("ldap", expire("ad"), ACTIVE - {"windows", "windows-old"}),
    ("ldap", expire("389ds", ldap_ns_account_lock="description"), ACTIVE - {"ben"}),
]


def test_the_decisions_are_sssds_but_for_leavers(whosit, start, tmp_path):
    server = start()
    for provider, options, expected in AS_IN_SSSD:
        text = conf(server.url, provider, **options)
        sync(whosit, tmp_path, text)
        assert admitted(whosit, ACTIVE | LEAVERS) == expected, (provider, options)
        assert admitted_by_sssd(text, ACTIVE) == expected, (provider, options)


def test_what_cannot_be_judged_closes_logins_and_not_lookups(whosit, start, tmp_path):
    server = start()
    for provider, options, key, cure in [
        ("ipa", {}, "access_provider", "access_provider = simple"),
        ("ad", {}, "access_provider", "access_provider = simple"),
        ("permit # all", {}, "access_provider", "does not start a comment"),
        ("ldap", {"ldap_access_filter": "(a=b"}, "ldap_access_filter", "parentheses"),
        ("ldap", {"ldap_access_order": "filter,rhost", **STAFF}, "ldap_access_order", "take it"),
        ("ldap", {"ldap_access_order": "expire"}, "ldap_access_order", "take `expire` out"),
        ("ldap", expire("nds"), "ldap_account_expire_policy", "take `expire` out"),
        ("ldap", expire("rhds", ldap_ns_account_lock="a b"), "ldap_ns_account_lock", "letters"),
    ]:
        assert cure in sync(whosit, tmp_path, conf(server.url, provider, **options))
        report = json.loads(whosit.ok("config", "check", "--json", tmp_path / "sssd.conf"))
        (note,) = (it for it in report["settings"] if it["verdict"] == "not_enforced")
        assert note["key"] == key
        assert "lets nobody" in note["reason"]
        assert whosit.ok("id", "ann").startswith("uid=5001(ann)")
        assert refusal(whosit, "ann"), (provider, options)


def test_a_policy_on_the_age_of_passwords_stops_them_and_not_keys(whosit, start, tmp_path):
    warnings = sync(whosit, tmp_path, conf(start().url, "permit", ldap_pwd_policy="shadow"))
    assert "set `ldap_pwd_policy = none`" in warnings
    assert 'password_check = "none"' in (tmp_path / "converted.toml").read_text()
    assert admitted(whosit, ACTIVE | LEAVERS) == ACTIVE


def test_without_a_rule_only_leavers_are_refused(whosit, start, tmp_path):
    server = start()
    (tmp_path / "dump.ldif").write_text(server.slapcat())
    (tmp_path / "nsscache.conf").write_text(nsscache_conf(server.url))
    for place in [server.url, tmp_path / "dump.ldif", tmp_path / "nsscache.conf"]:
        machine.remove(machine.STATE)
        assert whosit("sync", "--from", place).status == 0
        assert admitted(whosit, ACTIVE | LEAVERS) == ACTIVE, place


def test_an_expiry_in_a_shadow_file_counts(whosit, tmp_path):
    (tmp_path / "passwd").write_text("ann:x:5001:6000::/h:/bin/sh\nben:x:5002:6000::/h:/bin/sh\n")
    (tmp_path / "group").write_text("people:x:6000:\n")
    (tmp_path / "shadow").write_text("ann:*:::::::\nben:*::::::100:\n")
    config = tmp_path / "whosit.toml"
    config.write_text(f'[[source]]\nfrom = "{tmp_path}"\nmaps = ["passwd", "group", "shadow"]\n')
    whosit.ok("sync", "--config", config)
    assert admitted(whosit, ["ann", "ben"]) == {"ann"}


@pytest.mark.parametrize(
    ("place", "access", "words"),
    [
        ("ldap://127.0.0.1", 'filter = " "', "the filter is empty"),
        ("ldap://127.0.0.1", 'filter = "(a=b))(|(c=*)"', "not an LDAP filter"),
        ("ldap://127.0.0.1", "allow_groups = []", "the list is empty"),
        ("ldap://127.0.0.1", 'deny_all = ""', "say why"),
        ("ldap://127.0.0.1", 'allow_group = ["lab"]', "unknown field"),
        ("ldap://127.0.0.1", 'host_attribute = "userPassword"', "holds passwords"),
        ("dump.ldif", 'filter = "(a=b)"', "only an LDAP server"),
        ("/etc", 'host_attribute = "host"', "have attributes"),
    ],
)
def test_a_rule_that_would_be_passed_over_is_refused(whosit, tmp_path, place, access, words):
    (tmp_path / "whosit.toml").write_text(toml(place, access))
    status, stdout, _ = whosit("config", "check", tmp_path / "whosit.toml")
    assert status == FAILED
    assert any("whosit.toml:4:" in line and words in line for line in stdout.splitlines()), stdout


def test_the_rule_follows_the_users_into_a_nested_source(whosit, start, tmp_path):
    (tmp_path / "group").write_text("people:x:6000:\n")
    nested = f'[source.map.passwd]\nfrom = "{start().url}"\n'
    (tmp_path / "whosit.toml").write_text(toml(tmp_path, 'filter = "employeeType=staff"') + nested)
    assert whosit("sync", "--config", tmp_path / "whosit.toml").status == 0
    assert admitted(whosit, ACTIVE) == {"ann", "ben"}


def test_a_failed_search_for_the_filter_publishes_nothing(whosit, start, tmp_path):
    server = start(config=["moduleload rwm"], database=FAILS_ON_TITLE)
    config = tmp_path / "whosit.toml"
    config.write_text(toml(server.url, 'filter = "(employeeType=staff)"'))
    whosit.ok("sync", "--config", config)
    config.write_text(toml(server.url, 'filter = "(title=*)"'))
    status, _, stderr = whosit("sync", "--config", config)
    assert status == FAILED
    assert "the access filter: " in stderr
    assert admitted(whosit, ACTIVE) == {"ann", "ben"}


@pytest.mark.parametrize("feed", [SYNCPROV, []], ids=["syncrepl", "timestamp"])
def test_serve_follows_what_changes_a_filters_result(start, start_serve, feed):
    server = start(database=feed + MEMBER_OF)
    # It lies outside the bases, so the copy holds nothing of it.
    gate = f"cn=gate,{ldif.BASE}"
    server.apply(ldif.entry(gate, objectClass="groupOfMembers", cn="gate", member=user_dn("ann")))
    text = toml(server.url, f'filter = "(&(memberOf={gate})(!(title=gone)))"')
    serve = start_serve(f'{text}[source.groups]\nbase = "{ldif.GROUPS}"\n')
    assert admitted(serve.whosit, ACTIVE) == {"ann"}
    for records, expected in [
        (change(gate, "add", "member", user_dn("ben"), user_dn("cat")), {"ann", "ben", "cat"}),
        (change(gate, "delete", "member", user_dn("ann")), {"ben", "cat"}),
        (change(user_dn("ben"), "add", "title", "gone"), {"cat"}),
        (ldif.deletion(gate), set()),
    ]:
        server.apply(records)
        wait_until_in_step(serve, records)
        assert admitted(serve.whosit, ACTIVE) == expected
    assert serve.metric("whosit_source_full_reads_total") == 1


def test_serve_judges_again_who_changes_between_the_filters_search_and_her_own(start, start_serve):
    # With no syncrepl, a poll passes over an entry whose entryCSN the copy has.
    server = start()
    waiting = [change(user_dn("ben"), "add", "title", "gone")]

    def before_request(request):
        if b"loginShell" in request and waiting:
            server.apply(waiting.pop())

    with Listener(relay(server.port, before_request=before_request)) as listener:
        serve = start_serve(toml(listener.url, 'filter = "(!(title=gone))"'))
        try:
            assert not waiting
            serve.wait_for(lambda: admitted(serve.whosit, ["ann", "ben"]) == {"ann"}, "the refusal")
            assert serve.metric("whosit_source_full_reads_total") == 1
        finally:
            serve.stop()


def test_a_lock_after_wrong_passwords_lasts_as_long_as_its_policy_says(whosit, start, tmp_path):
    def locked(name, uid, hours_ago, own=None):
        since = time.strftime("%Y%m%d%H%M%SZ", time.gmtime(time.time() - 3600 * hours_ago))
        return person(name, uid, pwdAccountLockedTime=since, pwdPolicySubentry=own)

    short = f"cn=short,{ldif.BASE}"
    server = start(
        policy(pwdLockoutDuration=3 * 3600)
        + policy(short, pwdLockoutDuration=3600)
        + locked("fresh", 5101, 2)
        + locked("stale", 5102, 4)
        + locked("lenient", 5103, 2, short)
        + locked("unknown", 5104, 100, f"cn=hidden,{ldif.BASE}"),
        PPOLICY,
    )
    names = {"fresh", "stale", "lenient", "unknown"}
    for access, expected in [("", {"stale", "lenient"}), ("ignore_password_locks = true", names)]:
        (tmp_path / "whosit.toml").write_text(toml(server.url, access))
        whosit.ok("sync", "--config", tmp_path / "whosit.toml")
        assert admitted(whosit, names | LEAVERS) == expected
        assert ("delete its pwdAccountLockedTime" in refusal(whosit, "unknown")) == (not access)
    (tmp_path / "nsscache.conf").write_text(nsscache_conf(server.url))
    machine.remove(machine.STATE)
    assert whosit("sync", "--config", tmp_path / "nsscache.conf").status == 0
    assert admitted(whosit, names | LEAVERS) == names


def test_a_lock_for_good_counts_with_or_without_its_seconds(whosit, start):
    marks = {"free": None, "short": "000001010000Z", "long": "00000101000000Z"}
    entries = "".join(
        person(name, uid, userPassword="right", pwdAccountLockedTime=marks[name])
        for uid, name in enumerate(marks, 5101)
    )
    server = start(policy(pwdLockoutDuration=60) + entries, PPOLICY)
    bind = ["ldapwhoami", "-x", "-H", server.url, "-w", "right", "-D"]
    assert {name for name in marks if run(*bind, user_dn(name)).status == 0} == {"free"}
    assert whosit("sync", "--from", server.url).status == 0
    assert admitted(whosit, marks) == {"free"}


def test_serve_sees_a_lock_begin_and_run_out(start, start_serve):
    server = start(
        policy(pwdLockoutDuration=4) + person("eve", 5101, userPassword="right"), SYNCPROV + PPOLICY
    )
    serve = start_serve(toml(server.url, ""))
    assert not refusal(serve.whosit, "eve")
    assert run("ldapwhoami", "-x", "-H", server.url, "-D", user_dn("eve"), "-w", "no").status == 49
    serve.wait_for(lambda: "wrong passwords" in refusal(serve.whosit, "eve"), "the lock")
    serve.wait_for(lambda: not refusal(serve.whosit, "eve"), "the lock to run out")
    assert serve.metric("whosit_source_full_reads_total") == 1
