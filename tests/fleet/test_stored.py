"""What an earlier whosit has stored opens whole. make_stored.py tells each state's story."""

import json
import re
import shutil
from pathlib import Path

import pytest

from harness import ldif, machine
from harness.commands import DONE, FAILED, HELD, Whosit, output, run
from make_stored import LDAP_PORT, SITE, furnish, windows_entry

STORED = Path(__file__).with_name("stored")
CRATES = Path(__file__).parents[2] / "crates"

PASSWD = """\
alice:*:2001:5000:Zoë Liddell:/home/alice:/bin/bash
bob:*:2002:5000:bob:/home/bob:/bin/bash
carol:*:2013:5000:carol:/home/carol:/bin/bash
dave:*:2004:5000:dave:/home/dave:/bin/bash
erin:*:2005:5000:erin:/home/erin:/bin/bash
frank:*:2006:5000:frank:/home/frank:/bin/bash
"""
GRACE = "grace:*:100000:5000:grace:/home/grace:/bin/bash\n"
WALT = "walt:*:201105:200513:::\n"
GROUP = "research:*:5001:alice,bob\nstaff:*:5000:\neveryone:*:200513:\n"
SHADOW = """\
alice:$6$salt$hash:20000::::::
bob:!::::::1:
carol:*:::::::
dave:*:::::::
erin:*::::::1:
frank:*:::::::
grace:*:::::::
"""
MAPS = {
    "fleet-1": {"passwd": PASSWD + WALT, "group": GROUP},
    "fleet-2": {
        "passwd": PASSWD + GRACE + WALT,
        "group": GROUP,
        "shadow": SHADOW,
        "sshkey": "alice:ssh-ed25519 AAAAC3NzaC1lZDI1NTE5 alice\n",
        "netgroup": "nodes                 (node1,alice,lab)\n",
        "automount": "auto.master /net -hosts\n",
    },
}
HISTORY = ["sync", "sync", "sync", "approve", "lock", "sync"]
HOLD = "09ef3d6ff7b66822"


class Site:
    """A copy of a stored state, in the place where it was written."""

    def __init__(self, name, env):
        self.name, self._env = name, env
        shutil.copytree(STORED / name, SITE, symlinks=True)
        # Git keeps no modes.
        for secret in [*SITE.rglob("shadow"), *SITE.glob("*key")]:
            secret.chmod(0o400)

    def __call__(self, node, *arguments, status=DONE, state=None):
        paths = ["--config", SITE / f"{node}.toml", "--state", SITE / (state or node)]
        result = Whosit()(*paths, *arguments, env=self._env)
        assert result.status == status, result
        assert "warning" not in result.stderr
        return result.stdout

    def maps(self, state):
        return {name: self(state, "get", name) for name in MAPS[self.name]}

    def append(self, name, text):
        with (SITE / name).open("a") as file:
            file.write(text)

    def close(self):
        shutil.rmtree(SITE)


@pytest.fixture(params=["+0", "+10y"], ids=["today", "in ten years"])
def clock(request):
    """The environment in which whosit sees that time."""
    library = machine.MODULE.with_name("faketime") / "libfaketime.so.1"
    env = {"LD_PRELOAD": str(library), "FAKETIME": request.param, "DONT_FAKE_MONOTONIC": "1"}
    years = int(output("date", "+%Y", env=env)) - int(output("date", "+%Y"))
    assert years >= 9 or request.param == "+0"
    return env


@pytest.fixture(params=MAPS)
def fleet(request, clock, closer):
    return closer(Site(request.param, clock))


@pytest.fixture
def host(closer):
    return closer(Site("host-1", {}))


def assert_is_the_stored_publisher(fleet):
    assert fleet.maps("publisher") == MAPS[fleet.name]
    status = fleet("publisher", "status", status=HELD)
    assert re.search(r"bob \(uid 2002\), .*: on leave", status)
    assert "user carol: uid 2003 would become 2013" in status
    log = json.loads(fleet("publisher", "log", "--json"))["generations"]
    actions = [entry["action"] for entry in reversed(log)]
    if fleet.name == "fleet-1":
        assert f"Held {HOLD}: user dave: uid 2004 would become 2014" in status
        assert actions == HISTORY
    else:
        assert "to generation 5" in status
        assert actions == [*HISTORY, "rollback"]
    changes = fleet("publisher", "diff", "1", "5").splitlines()
    assert [line.split()[:3] for line in changes] == [
        ["~", "user", "bob"],
        ["~", "user", "carol"],
        ["-", "user", "gone"],
    ]


def test_a_publishers_state_opens(fleet):
    assert_is_the_stored_publisher(fleet)
    for name, may in {"alice": True, "bob": False, "erin": False, "frank": False}.items():
        assert json.loads(fleet("publisher", "explain", name, "--json"))["login"]["allowed"] == may
    assert "S-1-5-21-1111111111-2222222222-3333333333-1105" in fleet("publisher", "explain", "walt")

    def ask_libc(*command):
        return fleet("publisher", "exec", "--", *command)

    maps = MAPS[fleet.name]
    assert ask_libc("getent", "passwd").replace(":x:", ":*:").endswith(maps["passwd"])
    assert ask_libc("getent", "group").endswith(GROUP)
    assert ask_libc("id", "a@mail.example").endswith("groups=5000(staff),5001(research)\n")
    assert (
        ask_libc("id", "201105")
        == "uid=201105(walt) gid=200513(everyone) groups=200513(everyone)\n"
    )
    if "shadow" in maps:
        assert ask_libc("getent", "shadow").endswith(SHADOW)
        assert ask_libc("getent", "netgroup", "nodes") == maps["netgroup"]


def test_a_follower_goes_on_by_deltas_and_a_new_one_starts(fleet):
    assert fleet("follower", "id", "gone", status=2) == ""
    assert fleet("follower", "id", "carol").startswith("uid=2003(")
    snapshots = (SITE / "store/snapshots").rename(SITE / "aside")
    fleet("follower", "sync")
    assert fleet.maps("follower") == MAPS[fleet.name]

    snapshots.rename(SITE / "store/snapshots")
    shutil.rmtree(SITE / "follower")
    fleet("follower", "sync")
    assert fleet.maps("follower") == MAPS[fleet.name]


@pytest.mark.parametrize("disk", ["kept", "lost"])
def test_a_publisher_goes_on_with_no_id_changed(fleet, disk):
    if disk == "lost":
        shutil.rmtree(SITE / "publisher")
    fleet("publisher", "sync", status=HELD)
    assert_is_the_stored_publisher(fleet)

    expected = MAPS[fleet.name]["passwd"]
    if fleet.name == "fleet-1":
        fleet("publisher", "approve", HOLD)
        expected = expected.replace(":2004:", ":2014:")
    else:
        fleet("publisher", "rollback", "--release")
        expected = expected.replace("dave:/bin/bash", "dave:/bin/zsh")
    # With no record of the slices, this domain would be a rival of walt's for the first.
    fleet.append("ad.ldif", windows_entry("user", "zed", 1200, domain=1, primaryGroupID=513))
    fleet("publisher", "sync")
    fleet("follower", "sync")
    assert fleet("follower", "get", "passwd") == expected + "zed:*:401200:400513:::\n"
    assert json.loads(fleet("follower", "get", "passwd", "bob", "--json"))["entries"][0]["locked"]

    fleet.append("people.ldif", ldif.user("heir", 2007, 5000))
    fleet("publisher", "sync", status=HELD)
    assert "uid 2007 would change hands: it was gone's" in fleet("publisher", "status", status=HELD)


def test_the_notes_beside_the_generations_open(host, start_slapd, whosit):
    paths = ["--config", SITE / "whosit.toml", "--state", SITE / "state"]
    assert "Connection refused" in whosit(*paths, "status").stderr

    # A file that whosit has not written before is not replaced by one with so few entries.
    cache = Path("/etc/passwd.cache")
    cache.write_text("".join(f"old{uid}:x:{uid}:5000::/:\n" for uid in range(3000, 3030)))
    try:
        whosit.ok(*paths, "nsscache", "repair")
        assert cache.read_text().startswith("alice:")
    finally:
        for path in Path("/etc").glob("*.cache.*"):
            path.unlink()
        for path in [cache, cache.with_stem("group"), Path("/var/lib/nsscache")]:
            machine.remove(path)

    start_slapd(port=LDAP_PORT)
    status, _, stderr = whosit(*paths, "sync")
    assert status == FAILED
    assert "offered TLS" in stderr


def test_rendered_files_are_taken_over(host, start_slapd, start_serve):
    slapd = start_slapd(ldif.user("alice", 2001, 5000, gecos="New") + ldif.group("staff", 5000))
    source = f'[[source]]\nfrom = "{slapd.url}"'
    serve = start_serve(source, SITE / "state", files_dir=SITE / "rendered")
    passwd = SITE / "rendered/passwd"
    serve.wait_for(lambda: "\nalice:*:2001:5000:New:" in passwd.read_text(), "her new line")


def test_an_earlier_install_is_undone(host, whosit):
    furnish(SITE / "image")
    whosit.ok("uninstall", "--root", SITE / "image")
    (SITE / "before/etc/security").mkdir()
    assert run("diff", "-r", SITE / "before/etc", SITE / "image/etc") == (0, "", "")


def test_every_version_of_every_format_is_stored():
    def first_lines(pattern):
        return [json.loads(it.read_text().splitlines()[0]) for it in STORED.glob(pattern)]

    manifests = [
        json.loads(it.read_text()) for it in STORED.glob("*/publisher/current/manifest.json")
    ]
    stored = {
        "snapshot/src/format.rs": {
            int.from_bytes(it.read_bytes()[8:12], "little")
            for it in STORED.glob("*/*/current/snapshot")
        },
        # A store's ledger has the format of its publisher's manifest.
        "store/src/generation.rs": {it["format"] for it in manifests},
        "store/src/fleet/head.rs": {it["format"] for it in first_lines("*/store/head")},
    }
    declared = {}
    for path in [it for crate in ["snapshot", "store"] for it in (CRATES / crate).rglob("*.rs")]:
        if numbers := re.findall(r"const \w*(?:FORMAT|VERSION): u32 = (\d+);", path.read_text()):
            declared[str(path.relative_to(CRATES))] = set(range(1, max(map(int, numbers)) + 1))
    assert stored == declared, "add a state to make_stored.py, as docs/testing.md says"
