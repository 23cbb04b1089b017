"""`config convert`, and what `config check` says a site would lose."""

import json
import shutil
import tomllib

import pytest

from example import EXAMPLE
from harness import ldif
from harness.commands import FAILED
from harness.ldif import group, user
from harness.slapd import READER_DN, READER_PASSWORD
from harness.sssd_conf import obfuscate, section, sssd_conf

ENTRIES = (
    user("Alice Archer", 5001, 5000, loginShell=None)
    + user("bob", 5002, 5000, employeeType="staff")
    + user("low", 500, 5000)
    + group("people", 5000)
    + group("research", 6001, ["Alice Archer", "bob"])
)
URL = "ldap://127.0.0.1:1"


@pytest.fixture
def conf(tmp_path):
    return tmp_path / "sssd.conf"


@pytest.fixture
def convert(whosit, conf, tmp_path):
    return lambda: whosit("config", "convert", conf, "--password-file", "pw", cwd=tmp_path)


@pytest.fixture
def digest(whosit, tmp_path_factory):
    def digest(config, cwd="/"):
        state = tmp_path_factory.mktemp("state")
        report = whosit.ok("sync", "--json", "--config", config, "--state", state, cwd=cwd)
        return json.loads(report)["manifest"]["digest"]

    return digest


def test_both_give_the_same_snapshot(conf, convert, digest, start_slapd, tmp_path):
    url = start_slapd(ENTRIES).url
    variants = [
        {},
        {"case_sensitive": "false", "sssd": {"override_space": "_"}},
        {"use_fully_qualified_names": "true", "full_name_format": "%2$s\\%1$s"},
        {"auto_private_groups": "true", "min_id": 1000, "ignore_group_members": "true"},
        {"override_homedir": '%H/"%u"', "nss": {"default_shell": "/bin/zsh"}},
        {"ldap_user_search_base": f"{ldif.USERS}?subtree?(employeeType=staff)"},
        {"ldap_schema": "rfc2307bis", "ldap_user_gecos": "uidNumber"},
    ]
    digests = set()
    for options in variants:
        conf.write_text(sssd_conf(url, **options))
        (tmp_path / "whosit.toml").write_text(convert().stdout)
        digests.add(expected := digest(conf))
        assert digest(tmp_path / "whosit.toml") == expected, options
    assert len(digests) == len(variants)


def test_defaults_are_left_out_and_dropped_settings_are_named(conf, convert, tmp_path):
    conf.write_text(sssd_conf(URL, access_provider="krb5", ldap_tls_reqcert="hard"))
    stdout = convert().stdout
    (source,) = tomllib.loads(stdout)["source"]
    rules = source.pop("rules")
    assert rules["nesting"] == 2
    assert not rules.keys() & {"case", "min_id", "enumerate", "fallback_shell"}
    assert source == {
        "maps": ["passwd", "group", "sshkey", "netgroup"],
        "netgroups": {"optional": True},
        "from": URL,
        "name": "lab",
        "base": ldif.BASE,
        "schema": "rfc2307",
        "start_tls": False,
        "trusts": "ignore",
        "bind_dn": READER_DN,
        "password_file": str(tmp_path / "pw"),
        "access": {"deny_all": "whosit cannot apply `krb5` to this domain"},
    }
    assert f"they bear on:\n#   {conf}:14: access_provider\n" in stdout
    assert "#   lab: password changes (id_provider = ldap)" in stdout


def test_relative_paths_stay_right(whosit, digest, tmp_path):
    (tmp_path / "etc").mkdir()
    shutil.copy(EXAMPLE, tmp_path / "etc/dump.ldif")
    (tmp_path / "etc/old.toml").write_text('[[source]]\nfrom="dump.ldif"\n[guard]\nmass_count=3\n')
    text = whosit.ok("config", "convert", "etc/old.toml", cwd=tmp_path)
    assert text == f'[[source]]\nfrom = "{tmp_path}/etc/dump.ldif"\n\n[guard]\nmass_count = 3\n'
    (tmp_path / "new.toml").write_text(text)
    assert digest(tmp_path / "new.toml") == digest("etc/old.toml", cwd=tmp_path)


def test_each_password_goes_to_a_private_file_and_nowhere_else(conf, convert, tmp_path):
    other = {
        "id_provider": "ldap",
        "ldap_uri": URL,
        "ldap_tls_cacert": "ca.pem",
        "ldap_default_bind_dn": READER_DN,
        "ldap_default_authtok_type": "obfuscated_password",
        "ldap_default_authtok": obfuscate("sécond # secret"),
    }
    conf.write_text(sssd_conf(URL, sssd={"domains": "lab, two"}) + section("domain/two", other))
    _, stdout, stderr = convert()
    assert "secret" not in stdout + stderr
    sources = tomllib.loads(stdout)["source"]
    assert sources[1]["tls"] == {"ca_file": str(tmp_path / "ca.pem")}
    expected = {"pw": READER_PASSWORD, "pw.two": "sécond # secret"}
    for source, (name, password) in zip(sources, expected.items(), strict=True):
        path = tmp_path / name
        assert source["password_file"] == str(path)
        assert (path.read_text(), path.stat().st_mode & 0o777) == (password + "\n", 0o600)


def test_another_password_is_never_overwritten(conf, convert, tmp_path):
    conf.write_text(sssd_conf(URL))
    (tmp_path / "pw").write_text("precious\n")
    status, stdout, stderr = convert()
    assert (status, stdout, (tmp_path / "pw").read_text()) == (FAILED, "", "precious\n")
    assert "holds something else" in stderr


def test_a_password_needs_a_place_and_a_refused_config_is_not_converted(whosit, conf, convert):
    conf.write_text(sssd_conf(URL))
    status, stdout, stderr = whosit("config", "convert", conf)
    assert (status, stdout) == (FAILED, "")
    assert "--password-file" in stderr
    conf.write_text(sssd_conf(URL, ldap_deref="always"))
    status, stdout, stderr = convert()
    assert (status, stdout) == (FAILED, "")
    assert "ldap_deref" in stderr


PASSWORDS = {"password changes"}
KERBEROS = PASSWORDS | {"Kerberos tickets at login"}
JOINED = {"renewal of the machine's password", "dynamic DNS updates"}
SUDO = {"sudo rules from the directory"}


@pytest.mark.parametrize(
    ("services", "options", "lost"),
    [
        ("nss", {"auth_provider": "none", "cache_credentials": "true"}, set()),
        ("nss", {}, PASSWORDS),
        ("nss", {"auth_provider": "krb5"}, KERBEROS | {"password logins"}),
        (
            "nss, pam",
            {"chpass_provider": "none", "cache_credentials": "True"},
            {"password logins while the directory is down"},
        ),
        ("nss, sudo", {"id_provider": "ad"}, KERBEROS | JOINED | SUDO),
        (
            "nss, sudo",
            {
                "id_provider": "ad",
                "sudo_provider": "none",
                "dyndns_update": "false",
                "ad_maximum_machine_account_password_age": 0,
            },
            KERBEROS,
        ),
        (
            "nss, ssh, autofs",
            {"id_provider": "ipa", "dyndns_update": "true"},
            KERBEROS
            | {
                "dynamic DNS updates",
                "autofs's lookups through `automount: sss`",
            },
        ),
    ],
)
def test_check_names_what_would_be_lost(whosit, conf, services, options, lost):
    conf.write_text(sssd_conf(URL, sssd={"services": services}, **options))
    losses = json.loads(whosit("config", "check", "--json", conf).stdout)["losses"]
    assert {loss["feature"] for loss in losses} == lost
    closing = whosit("config", "check", conf).stdout.partition("would lose by switching\n")[2]
    assert len(closing.splitlines()) == len(lost)
    assert all(loss["instead"] in closing for loss in losses)
