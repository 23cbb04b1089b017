"""What an access rule does to logins that go through `pam_unix` or the key file of nsscache."""

from pathlib import Path

import pytest

from harness import ldif
from harness.commands import output, run
from harness.sssd_conf import sssd_conf
from login.guests import user

SERVICE = Path("/etc/pam.d/whosit-test")
NAMES = ["ann", "ben"]


@pytest.fixture
def admitted(whosit, tmp_path):
    """Syncs from a config, and gives those whom `pam_unix` then takes."""
    SERVICE.write_text("account required pam_unix.so\n")

    def sync(config):
        (tmp_path / "config").write_text(config)
        whosit.ok("sync", "--config", tmp_path / "config")
        whosit.ok("install")
        assert "refused here" in whosit.ok("explain", "ben")
        return [it for it in NAMES if run("pamtester", SERVICE.name, it, "acct_mgmt").status == 0]

    return sync


@pytest.mark.parametrize(
    "rule",
    [{"access_provider": "krb5"}, {"access_provider": "simple", "simple_allow_users": "ann"}],
    ids=["cannot be judged", "refuses one"],
)
def test_under_an_sssd_conf_the_verdict_is_left_to_sssd(admitted, start_slapd, rule):
    classes = ["inetOrgPerson", "posixAccount", "shadowAccount"]
    people = [
        ldif.user(name, uid, objectClass=classes, shadowLastChange=20000)
        for uid, name in enumerate(NAMES, 2001)
    ]
    server = start_slapd("".join(people))
    assert admitted(sssd_conf(server.url, ldap_pwd_policy="shadow", **rule)) == NAMES
    assert output("getent", "shadow", "ben").startswith("ben:*:20000:")


def test_a_hash_that_whosit_serves_lets_no_refused_user_in(admitted, tmp_path):
    hashed = {"userPassword": "{crypt}$6$salt$hash", "shadowLastChange": 20000}
    people = [user(name, uid, **hashed) for uid, name in enumerate(NAMES, 2001)]
    (tmp_path / "people.ldif").write_text("".join(people))
    source = '[[source]]\nfrom = "people.ldif"\nmaps = ["passwd", "group", "shadow"]\n'
    assert admitted(f'{source}access.deny_users = ["ben"]\n') == ["ann"]
    assert output("getent", "shadow", "ann").startswith("ann:$6$salt$hash:")
    assert output("getent", "shadow", "ben").startswith("ben:!:")


def test_the_key_file_leaves_out_only_those_who_are_refused(whosit, slapd, tmp_path):
    (tmp_path / "nsscache.conf").write_text(
        f"[DEFAULT]\nsource = ldap\ncache = files\nmaps = passwd, sshkey\nldap_uri = {slapd.url}\n"
        f"ldap_base = {ldif.USERS}\nldap_filter = (objectClass=posixAccount)\n"
        f"files_dir = {tmp_path}\nfiles_cache_filename_suffix = cache\ntimestamp_dir = {tmp_path}\n"
        f"lockfile = {tmp_path}/lock\n"
    )
    people = [user(name, uid, ["ssh-ed25519 AAAA"]) for uid, name in enumerate(NAMES, 7001)]
    (tmp_path / "people.ldif").write_text("".join(people))
    (tmp_path / "whosit.toml").write_text(
        '[[source]]\nfrom = "nsscache.conf"\n'
        '[[source]]\nname = "guests"\nfrom = "people.ldif"\naccess.deny_users = ["ben"]\n'
    )
    whosit.ok("nsscache", "-c", tmp_path / "whosit.toml", "update")
    names = {line.split(":")[0] for line in (tmp_path / "sshkey.cache").read_text().splitlines()}
    assert names & {"alice", *NAMES} == {"alice", "ann"}
