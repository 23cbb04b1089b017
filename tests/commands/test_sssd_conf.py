"""Reading an sssd.conf: who may own it, and what is said of each line."""

import json
import os

import pytest

from example import UNPRIVILEGED
from harness.commands import DONE, FAILED
from harness.ldif import user
from harness.sssd_conf import obfuscate, section, sssd_conf

URL = "ldap://127.0.0.1:1"
SECRET = "hunter2-s3cret"


@pytest.fixture
def conf(public_path):
    return public_path / "sssd.conf"


@pytest.fixture
def verdicts(whosit, conf):
    def verdicts(text):
        conf.write_text(text)
        report = json.loads(whosit("config", "check", "--json", conf).stdout)
        return {note["key"]: note["verdict"] for note in report["settings"]}

    return verdicts


def line_of(text, key):
    return [line.partition(" =")[0] for line in text.splitlines()].index(key) + 1


@pytest.mark.parametrize("mode", [0o640, 0o440, 0o644], ids=oct)
def test_a_mounted_secret_is_read_by_a_user_with_no_name(whosit, start_slapd, conf, mode):
    conf.write_text(sssd_conf(start_slapd(user("alice", 5001)).url))
    os.chown(conf, 0, UNPRIVILEGED["group"])
    conf.chmod(mode)
    state = conf.with_name("state")
    state.mkdir()
    os.chown(state, UNPRIVILEGED["user"], 0)
    whosit.ok("sync", "--config", conf, "--state", state, **UNPRIVILEGED)
    assert whosit.ok("id", "alice", "--state", state).startswith("uid=5001(alice)")


def test_a_closed_file_says_who_should_run_the_command(whosit, conf):
    conf.write_text(sssd_conf(URL))
    conf.chmod(0o600)
    status, _, stderr = whosit("sync", "--config", conf, **UNPRIVILEGED)
    assert status == FAILED
    assert "run as a user who may read it" in stderr


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("ldap_uri", "ldaps://127.0.0.1:1,localhost", "`localhost`"),
        ("enumerate", "yes", "true or false"),
        ("enumerate", "true # for Slurm", "does not start a comment"),
        ("ldap_user_search_filter", "(uid=a", "parentheses"),
        ("ldap_group_search_base", "dc=org?deep?", "not a scope"),
        ("ldap_search_base", "example.org", "not a DN"),
        ("ldap_schema", '"rfc2307"', "quotes are part of the value"),
        ("min_id", "-1", "not a number"),
        ("override_homedir", "/home/%z", "%z"),
        ("ldap_user_gecos", "userPassword", "holds passwords"),
        ("id_provider", "idp", "whosit reads ldap"),
    ],
)
def test_an_error_points_at_its_line(whosit, conf, key, value, words):
    text = sssd_conf(URL, **{key: value})
    conf.write_text(text)
    status, stdout, stderr = whosit("sync", "--config", conf)
    assert (status, stdout) == (FAILED, "")
    [error] = stderr.splitlines()
    assert f"{conf}:{line_of(text, key)}: {key}: " in error
    assert words in error


def test_an_error_in_conf_d_names_that_file(whosit, conf):
    conf.write_text(sssd_conf(URL))
    snippet = conf.with_name("conf.d") / "site.conf"
    snippet.parent.mkdir()
    snippet.write_text(section("domain/lab", {"enumerate": "maybe"}))
    assert f"{snippet}:2: enumerate: " in whosit("sync", "--config", conf).stderr


@pytest.mark.parametrize(
    ("options", "tail"),
    [
        ({}, ""),
        ({"ldap_default_authtok_type": "obfuscated_password"}, ""),
        ({"ldap_default_bind_dn": None}, ""),
        ({"ldap_uri": f"ldap://reader:{SECRET}@127.0.0.1:1"}, ""),
        ({}, f"ldap_default_authtok {SECRET}\n"),
        ({}, f"ldap_default_authtok: {SECRET}=\n"),
        ({}, f"ldap_default_authtoken = {SECRET}\n"),
        ({}, f"ldap_default_authtok =\n  {SECRET}==\n"),
    ],
    ids=["wrong", "type", "no DN", "in URL", "no equals", "colon", "misspelt", "wrapped"],
)
def test_no_message_holds_the_password(whosit, start_slapd, conf, options, tail):
    server = start_slapd()
    conf.write_text(sssd_conf(server.url, ldap_default_authtok=SECRET, **options) + tail)
    commands = [["sync"], ["status"], ["config", "check"], ["config", "check", "--json"]]
    results = [whosit(*command, "--config", conf) for command in commands]
    assert results[0].status == FAILED
    assert SECRET not in repr(results)


def test_a_wrong_obfuscated_password_is_not_revealed(whosit, start_slapd, conf):
    hidden = obfuscate(SECRET)
    kind = {"ldap_default_authtok_type": "obfuscated_password", "ldap_default_authtok": hidden}
    conf.write_text(sssd_conf(start_slapd().url, **kind))
    status, _, stderr = whosit("sync", "--config", conf)
    assert status == FAILED
    assert SECRET not in stderr
    assert hidden not in stderr


@pytest.mark.parametrize(
    ("key", "value", "verdict"),
    [
        ("ldap_id_mapping", "True", "honoured"),
        ("ldap_id_mapping", "False", "honoured"),
        ("ldap_deref", "always", "refused"),
        ("ldap_rfc2307_fallback_to_local_users", "true", "refused"),
        ("ldap_sasl_mech", "DIGEST-MD5", "refused"),
        ("domain_type", "application", "refused"),
        ("re_expression", "(?P<name>.+)", "refused"),
        ("access_provider", "simple", "honoured"),
        ("access_provider", "permit", "honoured"),
        ("access_provider", "krb5", "not_enforced"),
        ("ldap_pwd_policy", "shadow", "not_enforced"),
        ("ldap_pwd_policy", "none", "honoured"),
        ("entry_cache_timeout", "60", "ignored"),
    ],
)
def test_an_option_that_changes_ids_or_access_is_never_ignored(verdicts, key, value, verdict):
    assert verdicts(sssd_conf(URL, **{key: value}))[key] == verdict


def test_session_recording_is_not_dropped_silently(verdicts):
    text = sssd_conf(URL) + section("session_recording", {"scope": "all"})
    assert verdicts(text)["scope"] == "refused"


def test_each_sync_warns_of_a_rule_that_cannot_be_judged(whosit, start_slapd, conf):
    conf.write_text(sssd_conf(start_slapd(user("alice", 5001)).url, access_provider="ldap"))
    for _ in range(2):
        status, _, stderr = whosit("sync", "--config", conf)
        assert status == DONE
        assert "access_provider: names resolve, but whosit lets nobody" in stderr


def test_a_domain_for_the_local_files_is_passed_over(whosit, start_slapd, conf):
    local = section("domain/local", {"id_provider": "proxy", "proxy_lib_name": "files"})
    server = start_slapd(user("alice", 5001))
    conf.write_text(sssd_conf(server.url, sssd={"domains": "local, lab"}) + local)
    assert "1 user," in whosit.ok("sync", "--config", conf)
