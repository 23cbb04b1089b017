"""`[scope]`: only the members of some groups are served."""

import pytest

from harness import ldif
from harness.commands import FAILED, NO_SUCH_ENTRY, output, run

ENTRIES = (
    ldif.user("ann", 2001, 5000)
    + ldif.user("ben", 2002, 5000, gecos="Ben B")
    + ldif.group("people", 5000)
    + ldif.group("physics", 6001, ["ann"])
    + ldif.bis_group("hpc", 6000, [ldif.group_dn("physics")])
    + ldif.group("choir", 6002, ["ann", "ben"])
    + ldif.group("chess", 6003, ["ben"])
)


@pytest.fixture
def sync(whosit, tmp_path):
    whosit.ok("install")
    (tmp_path / "directory.ldif").write_text(ENTRIES)

    def run(scope):
        config = tmp_path / "whosit.toml"
        config.write_text(f'[[source]]\nfrom = "directory.ldif"\n[scope]\n{scope}\n')
        return whosit("sync", "--config", config)

    return run


def test_only_members_are_served_with_all_their_groups(whosit, sync):
    sync('groups = ["hpc"]')
    assert output("id", "-Gn", "ann") == "people hpc physics choir\n"
    assert output("getent", "group", "choir") == "choir:*:6002:ann\n"
    assert run("getent", "passwd", "ben").status == run("getent", "group", "chess").status == 2
    assert "none of the groups of `[scope]`" in whosit("explain", "ben").stdout


def test_the_files_of_the_others_can_keep_an_owner(whosit, sync):
    sync('groups = ["hpc"]\nothers = "names"')
    assert output("getent", "passwd", "2002") == "ben:*:2002:5000::/nonexistent:/sbin/nologin\n"
    assert output("id", "-Gn", "ben") == "people\n"
    assert output("getent", "group", "6003") == "chess:*:6003:\n"
    assert whosit("explain", "ben").status == NO_SUCH_ENTRY


@pytest.mark.parametrize(
    ("scope", "words"),
    [
        ('groups = ["hpc", "hcp"]', "names the group `hcp`"),
        ("groups = []", "whosit.toml:4: groups: no groups would mean nobody"),
    ],
)
def test_a_scope_that_cannot_be_meant_changes_nothing(whosit, sync, scope, words):
    sync('groups = ["hpc"]')
    result = sync(scope)
    assert result.status == FAILED
    assert words in result.stderr
    assert output("id", "-u", "ann") == "2001\n"
