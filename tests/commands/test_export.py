"""`export`: each form is read back, and the LDIF is first added to a real slapd."""

import json
from base64 import b64encode

import pytest

from harness import ldif
from harness.commands import USAGE

BASE = f"ou=Export\\, Inc.,{ldif.BASE}"
ODD = 'a+b="c";<d>\\e'


def person(name, uid, gid=5000, **attributes):
    return ldif.user(f"u{uid}", uid, gid, **attributes).replace(
        f"\nuid: u{uid}\n", f"\nuid:: {b64encode(name.encode()).decode()}\n"
    )


ENTRIES = (
    person("alice", 5001, gecos="Alice Archer,Room 1")
    + person("Alice", 5002, gecos="<Alice>")
    + person("zoë", 5003, gecos="Zoë Müller", homeDirectory="/home/zoë")
    + person("zoe\u0308", 5004)
    + person(ODD, 5005, 5999, homeDirectory=None, loginShell=None)
    + person("carol smith", 3_000_000_000)
    + ldif.group("people", 5000)
    + ldif.group("Lab Admins", 6001, ["alice", "zoë", "zoe\u0308", "carol smith", "stranger"])
    + ldif.group("équipe", 6002, ["Alice", ODD])
    + ldif.group("nameless", 4000, ["alice"])
    + ldif.group("gid4000", 6003)
)


@pytest.fixture(params=["true", "false"], ids=["member lists", "no member lists"])
def snapshot(request, whosit, tmp_path):
    """Its gid 4000 is granted without a name."""
    (tmp_path / "source.ldif").write_text(ENTRIES)
    rules = f"[source.rules]\nmin_id = 5000\nlist_members = {request.param}\n"
    (tmp_path / "whosit.toml").write_text(f'[[source]]\nfrom = "source.ldif"\n{rules}')
    whosit.ok("sync", "--config", tmp_path / "whosit.toml")


@pytest.fixture
def read(whosit, tmp_path_factory):
    """The users and the groups' ids, of the snapshot or of `source`."""

    def read(source=None):
        state = ["--state", tmp_path_factory.mktemp("state")] if source else []
        if source:
            whosit.ok("sync", "--from", source, *state)
        users, groups = (
            json.loads(whosit.ok("get", it, "--json", *state))["entries"]
            for it in ["passwd", "group"]
        )
        assert len(users) == 6
        return (
            {user["name"]: user | {"dn": None} for user in users},
            {group["name"]: group["gid"] for group in groups},
        )

    return read


def test_passwd_and_group_read_back_the_same(whosit, snapshot, read, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    (folder / "passwd").write_text(whosit.ok("export", "passwd"))
    _, stdout, stderr = whosit("export", "group")
    (folder / "group").write_text(stdout)
    users, groups = read()
    assert users["alice"]["gids"] == [4000, 6001]
    assert read(folder) == (users, groups | {"gid4000_": 4000})
    assert "stranger" not in stdout
    assert "`gidNUMBER`: 4000\n" in stderr
    assert "get no group: 5999\n" in stderr


def test_ldif_loads_into_slapd_and_reads_back_the_same(
    whosit, snapshot, read, start_slapd, tmp_path
):
    _, stdout, stderr = whosit("export", "ldif", "--base", BASE)
    assert stdout.isascii()
    (tmp_path / "export.ldif").write_text(stdout)
    server = start_slapd()
    server.apply(stdout)
    users, groups = read()
    users["zoë"]["home"] = ""
    for source in [tmp_path / "export.ldif", f"{server.url}/{ldif.BASE}"]:
        assert read(source) == (users, groups | {"gid4000_": 4000})
    assert "is left empty for: zoë\n" in stderr
    assert "does not read: zoe\u0308, zoë\n" in stderr


@pytest.mark.parametrize("first", ["dc=lab", "O=Université", "cn=a\\2Bb", "c=DE", "l=Bonn"])
def test_the_base_entry_suits_its_name(whosit, synced, start_slapd, first):
    server = start_slapd()
    server.apply(whosit.ok("export", "ldif", "--base", f"{first},{ldif.BASE}"))
    assert server.slapcat().count("objectClass: posixAccount") == 3


@pytest.mark.parametrize("base", ["", "example.org", "uid=x,dc=org", "dc=a+o=b", "dc="])
def test_a_base_that_cannot_be_made_is_refused(whosit, synced, base):
    status, stdout, stderr = whosit("export", "ldif", "--base", base)
    assert (status, stdout) == (USAGE, "")
    assert "dc=" in stderr
