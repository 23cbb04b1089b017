"""The README and the guides for hosts, followed word for word.

A test supplies only what its page takes for granted, and plays the directory's administrator.
"""

import re
import shutil
from pathlib import Path

import pytest

from harness import ldif, machine, real_sssd
from harness.commands import DONE, HELD, output, run
from harness.machine import append
from harness.markdown import CHECKOUT
from harness.slapd import READER_DN, READER_PASSWORD, SYNCPROV
from harness.sssd_conf import sssd_conf
from reader import Machine, Reader

ALICE = "uid=10001(alice) gid=10000(people) groups=10000(people),20001(research),20002(gpu)\n"
URL = "ldap://ldap.example.org"
PEOPLE = f"ou=People,{ldif.BASE}"


@pytest.fixture(scope="module")
def certificate(authority):
    """For both of the manual's servers, which are on loopback, from a CA that is trusted."""
    names = ["ldap.example.org", "whosit.example.org"]
    append("/etc/hosts", f"127.0.0.1 {' '.join(names)}\n")
    append("/etc/ssl/certs/ca-certificates.crt", authority.certificate.read_text())
    return authority.issue(alt_names=[f"DNS:{name}" for name in names])


@pytest.fixture
def slapd(start_slapd, certificate):
    """Holds examples/directory.ldif, less what every test server has."""
    text = (CHECKOUT / "examples/directory.ldif").read_text()
    text = re.sub(rf"(?m)^dn: (ou=Groups,)?{ldif.BASE}\n(.+\n)*", "", text)
    # Under RFC 2307bis a group needs a structural class beside posixGroup.
    text = re.sub(
        r"(dn: .*\n)(?=objectClass: posixGroup)", r"\1objectClass: groupOfMembers\n", text
    )
    return start_slapd(text, schema="rfc2307bis", tls=certificate, port=389, database=SYNCPROV)


@pytest.fixture
def host(clean_machine, closer, tmp_path):
    """With what the package adds to the binary: its user, and an empty /etc/whosit."""
    append("/etc/passwd", "whosit:x:990:990::/var/lib/whosit:/usr/sbin/nologin\n")
    append("/etc/group", "whosit:x:990:\n")
    machine.CONFIG_FOLDER.mkdir()
    return closer(Machine(tmp_path / "host"))


def configure_sssd():
    real_sssd.configure(sssd_conf(URL), {})


def get_started(host):
    reader = Reader("docs/getting-started.md", host)
    reader.skip("apt install")
    reader.follow("systemctl enable")
    return reader


def test_the_readme(slapd, host, whosit):
    configure_sssd()
    reader = Reader("README.md", host)
    reader.skip("cargo install")
    reader.follow("whosit exec")
    assert run("id", "alice").status != 0
    reader.skip("scripts/test")
    try:
        reader.follow("--logins")
        assert output("id", "-u", "alice") == "10001\n"
        assert "pam_whosit.so" in Path("/etc/pam.d/sshd").read_text()
    finally:
        whosit.ok("uninstall")
    reader.skip("helm install", "whosit slurm gateway")
    reader.follow()
    assert list((host.folder / "iam").rglob("*.tf.json"))


def test_getting_started(slapd, host):
    before = machine.NSSWITCH.read_text()
    reader = get_started(host)
    slapd.apply(ldif.user("carol", 10004, 10000))
    host.shows("id carol", "uid=10004(carol)")
    reader.follow()
    assert run("id", "alice").status != 0
    assert machine.NSSWITCH.read_text() == before


def test_moving_from_sssd(slapd, host):
    configure_sssd()
    reader = Reader("docs/sssd.md", host)
    with real_sssd.running():
        before = machine.NSSWITCH.read_text()
        reader.follow("sed -i")
        assert "sss" not in machine.NSSWITCH.read_text()
        slapd.apply(ldif.user("carol", 10004, 10000))
        host.shows("id carol", "uid=10004(carol)")
        reader.follow()
        assert machine.NSSWITCH.read_text().startswith(before)
        assert output("id", "-u", "bob") == "10002\n"


def test_moving_from_nsscache(slapd, host):
    Path("/etc/nsscache.conf").write_text(
        f"[DEFAULT]\nsource = ldap\ncache = files\nmaps = passwd, group\nldap_uri = {URL}\n"
        f"ldap_bind_dn = {READER_DN}\nldap_bind_password = {READER_PASSWORD}\n"
        "timestamp_dir = /var/lib/nsscache\nfiles_dir = /etc\nfiles_cache_filename_suffix = cache\n"
        f"[passwd]\nldap_base = {PEOPLE}\nldap_filter = (objectClass=posixAccount)\n"
        f"[group]\nldap_base = {ldif.GROUPS}\nldap_filter = (objectClass=posixGroup)\n"
    )
    output("/usr/bin/nsscache", "update", "--full")
    machine.NSSWITCH.write_text("passwd: files cache\ngroup: files cache\nhosts: files\n")
    reader = Reader("docs/nsscache.md", host)
    reader.follow("sed -i")
    assert "cache" not in machine.NSSWITCH.read_text()
    reader.follow("whosit uninstall")
    assert "whosit" not in machine.NSSWITCH.read_text()

    slapd.apply(ldif.user("carol", 10004, 10000).replace(ldif.USERS, PEOPLE))
    reader.follow()
    assert output("id", "-u", "carol") == "10004\n"
    assert "carol" in (machine.STATE / "current/snapshot").read_text(errors="replace")


def test_logins(slapd, host, whosit):
    def logs_in(user, password):
        stages = ["authenticate", "acct_mgmt"]
        return run("pamtester", "sshd", user, *stages, stdin=f"{password}\n").status == 0

    for user in ["alice", "zoe"]:
        slapd.apply(ldif.change(f"uid={user},{PEOPLE}", "add", "userPassword", "secret"))
    get_started(host)
    try:
        Reader("docs/logins.md", host).follow()
        host.shows(f"ls {machine.STATE}", "password.sock")
        assert logs_in("alice", "secret")
        assert not logs_in("zoe", "secret")
    finally:
        whosit.ok("uninstall")


def test_operations(slapd, host):
    get_started(host)
    reader = Reader("docs/operations.md", host)
    slapd.apply(ldif.change(f"uid=bob,{PEOPLE}", "replace", "uidNumber", 10009))
    host.shows("whosit status", "Held")
    reader.follow("whosit approve", statuses=(DONE, HELD))
    reader.follow("whosit unlock")

    slapd.apply(ldif.deletion(f"cn=gpu,{ldif.GROUPS}"))
    host.shows("whosit log", "groups 1 removed")
    reader.follow("whosit rollback", statuses=(DONE, HELD))
    reader.follow()
    host.shows("id alice", ALICE.replace(",20002(gpu)", ""))


def test_a_fleet(slapd, host, certificate, closer, tmp_path):
    publisher = closer(Machine(tmp_path / "publisher", apart=True))
    (publisher.config / "password").write_text(READER_PASSWORD)
    shutil.copy(certificate.certificate, publisher.config / "cert.pem")
    shutil.copy(certificate.key, publisher.config / "cert.key")
    reader = Reader("docs/fleet.md", publisher)
    reader.follow("systemctl enable")

    for name in ["token", "key.pub"]:
        shutil.copy(publisher.config / name, host.config)
    reader.machine = host
    reader.follow()
    slapd.apply(ldif.user("carol", 10004, 10000))
    host.shows("id carol", "uid=10004(carol)")
    for secret in [publisher.config / "key", publisher.config / "token"]:
        assert secret.stat().st_mode & 0o007 == 0
