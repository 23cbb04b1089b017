"""What `config check`, `config convert` and `include` make of an nsscache.conf."""

import json
import tomllib

import pytest

from harness.commands import FAILED
from harness.saved import WAYS

CONF = """\
[DEFAULT]
source = ldap
cache = files
maps = passwd, group
timestamp_dir = /var/lib/nsscache
ldap_uri = ldap://127.0.0.1:1
ldap_base = ou=People,dc=example,dc=org
ldap_filter = (objectClass=posixAccount)
ldap_bind_dn = cn=reader,dc=example,dc=org
ldap_bind_password = "007%%sécret"
[group]
ldap_base = ou=Groups,dc=example,dc=org
ldap_filter = (|(objectClass=posixGroup)
    (objectClass=groupOfNames))
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "config"


@pytest.fixture
def check(whosit, path):
    """The verdict and the reason for each line."""

    def check(text):
        path.write_text(text)
        _, stdout, stderr = whosit("config", "check", "--json", path)
        assert "sécret" not in stdout + stderr
        return {it["line"]: (it["verdict"], it["reason"]) for it in json.loads(stdout)["settings"]}

    return check


@pytest.fixture
def convert(whosit, path):
    def convert(content):
        path.write_bytes(content)
        return whosit.ok("config", "convert", path, "--password-file", path.parent / "secret")

    return convert


def test_every_setting_has_a_verdict(check):
    assert check(CONF) == dict.fromkeys([*range(2, 11), 12, 13], ("honoured", ""))


@pytest.mark.parametrize(
    ("added", "verdict", "reason"),
    [
        ("ldap_rfc2307bis = false", "honoured", "turns it ON"),
        ('[suffix]\nprefix = "nfs:"', "honoured", "quotes are part of it"),
        ("ldap_retry_max = 3", "ignored", "tries each server once"),
        ("ldap_offest = 5", "ignored", "no such key"),
        ("s3_bucket = b", "ignored", "source is not in use"),
        ("ldap_uidattr = mail", "ignored", "no map reads it here"),
        ("[shadow]\nldap_filter = (a=b)", "ignored", "not in `maps`"),
        ("[Passwd]\nldap_offset = 5", "ignored", "in lower case"),
        ("ldap_offset = 1000 # why", "refused", "does not start a comment"),
        ("ldap_scope = all", "refused", "not one of"),
        ("ldap_base = ou=Twice", "refused", ":12 sets `ldap_base` already"),
        ("[group]", "refused", "already"),
        ("ldap_groupregex = (a)(b)", "refused", "only one group"),
        ("ldap_groupregex = (?<=a)b", "refused", "not a regular expression"),
        ("ldap_bind_password = 50%sécret", "refused", "`%%`"),
        ("ldap_bind_password = %(sécret)s", "refused", "names no setting"),
        ("half of a sécret", "refused", "expected `key = value`"),
        ("ldap_use_sasl = 1\nldap_sasl_authzid = u:x", "refused", "principal"),
        ("ldap_tls_keyfile = /k", "refused", "needs its certificate"),
        ("ldap_uri = ldaps://127.0.0.1:1 localhost", "refused", "ldaps://"),
        ("source = http", "refused", "no `http_group_url`"),
        ("source = http\nhttp_group_url = example.org/group", "refused", "https://HOST"),
        ("source = http\nhttp_group_url = https://[/group", "refused", "not a URL"),
        ("source = http\nhttp_group_url = http://u:sécret@maps.invalid/group", "honoured", ""),
        ("source = nis", "refused", "not one of"),
        ("cache = nssdb", "refused", "not one of files"),
        ("[passwd]\nldap_uidattr = userPassword", "refused", "holds passwords"),
    ],
)
def test_a_line_is_judged_at_its_place(check, added, verdict, reason):
    text = CONF + added
    verdicts = check(text)
    found, why = verdicts.pop(len(text.splitlines()))
    assert (found, reason in why) == (verdict, True), why
    assert "refused" not in {verdict for verdict, _ in verdicts.values()}


def test_keys_without_their_users_are_refused_and_not_an_empty_map(check):
    verdict, reason = check(CONF.replace("passwd, group", "sshkey"))[4]
    assert (verdict, "add passwd" in reason) == ("refused", True)


def test_an_indented_setting_does_not_vanish_into_the_one_before(check):
    verdict, reason = check(CONF.replace("ldap_bind_password", " ldap_bind_password"))[9]
    assert (verdict, "indented" in reason) == ("refused", True)


@pytest.mark.parametrize("key", ["source", "maps", "ldap_uri", "ldap_filter", "ldap_bind_password"])
def test_a_missing_setting_is_named(check, key):
    verdicts = check(CONF.replace(f"{key} =", "#", 1).replace("sécret", "")).values()
    assert any(verdict == "refused" and key in reason for verdict, reason in verdicts)


@pytest.mark.parametrize("way", WAYS)
def test_it_reads_the_same_however_it_was_saved(convert, path, way):
    assert convert(WAYS[way](CONF)) == convert(CONF.encode())
    assert (path.parent / "secret").read_text() == "007%sécret\n"


def test_each_secret_goes_to_a_file_of_its_own(convert, whosit, path):
    text = CONF.replace("passwd, group", "passwd, group, shadow, sshkey") + (
        "source = consul\nconsul_token = first-token\n"
        "consul_group_url = http://127.0.0.1:1/v1/kv/groups\n"
        "[shadow]\nsource = gcs\ngcs_bucket = b\ngcs_shadow_object = a/shadow\n"
        "[sshkey]\nsource = scim\nscim_base_url = https://127.0.0.1:1/v2\n"
        "scim_auth_token = second-token\nscim_path_ssh_keys = ext/keys\n"
    )
    converted = convert(text.encode())
    assert "-token" not in converted
    nested = tomllib.loads(converted)["source"][0]["map"]
    for name, token in [("group", "first-token\n"), ("sshkey", "second-token\n")]:
        assert (path.parent / nested[name]["token_file"]).read_text() == token
    assert nested["shadow"] == {"from": "gs://b", "locations": {"shadow": "a/shadow"}}
    assert nested["sshkey"]["scim"]["ssh_key"] == "ext/keys"
    path.write_text(converted)
    whosit.ok("config", "check", path)


@pytest.mark.parametrize("secret", ["\nhttp_http_proxy = me:sécret@127.0.0.1:1", "?v=1&token=t"])
def test_a_secret_in_a_url_is_not_converted(whosit, path, secret):
    path.write_text(f"{CONF}source = http\nhttp_group_url = http://127.0.0.1:1/group{secret}\n")
    status, stdout, stderr = whosit("config", "convert", path, "--password-file", f"{path}.p")
    assert (status, stdout) == (FAILED, "")
    assert "a URL holds a password" in stderr
    assert "sécret" not in stderr


@pytest.mark.parametrize("toml", ['include = "mount"', '[[source]]\nfrom = "mount/nsscache.conf"'])
def test_a_whosit_toml_takes_its_source_from_it(convert, path, toml):
    (path.parent / "mount").mkdir()
    (path.parent / "mount/nsscache.conf").write_text(CONF)
    assert convert(toml.encode()) == convert(CONF.encode())
