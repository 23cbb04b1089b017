"""A folder with passwd and group as a source."""

import pytest

from harness import machine
from harness.commands import FAILED

AL = b"al:x:5001:5000::/home/al:/bin/sh\n"
HASH = b"$6$salt$c2VjcmV0"


@pytest.fixture
def sync(whosit, tmp_path):
    def sync(passwd, group=b""):
        (tmp_path / "passwd").write_bytes(passwd)
        (tmp_path / "group").write_bytes(group)
        return whosit("sync", "--from", tmp_path)

    return sync


def test_a_latin_1_gecos_becomes_utf_8(whosit, sync):
    sync(b"rene:x:5001:5000:Ren\xe9:/home/rene:/bin/sh\n")
    assert whosit.ok("get", "passwd") == "rene:*:5001:5000:René:/home/rene:/bin/sh\n"


@pytest.mark.parametrize(
    "line",
    [b"bo:x:5002", b"bo:x:-1:5000:::", b"bo:x:0:0:::", b"b\xf6:x:5002:5000:::", b"+::::::", AL],
)
def test_a_bad_line_costs_one_user(sync, line):
    status, stdout, stderr = sync(AL + b"\n" + line + b"\ncy:x:5003:5000:::\n")
    assert status == 0
    assert "2 users, 0 groups, 0 memberships; 1 left out" in stdout
    assert "/passwd:3: left out user" in stderr


def test_a_bad_line_costs_one_group(whosit, sync):
    assert "/group:1: left out group `bad`" in sync(AL, b"bad:x::al\nok:x:6000: al ,\n").stderr
    assert whosit.ok("get", "group") == "ok:*:6000:al\n"


def test_a_hash_reaches_neither_the_state_nor_a_message(sync):
    status, _, stderr = sync(AL.replace(b"x", HASH) + HASH + b"\nbo:" + HASH + b":19000:0:9:7:::\n")
    assert status == 0
    assert HASH.decode() not in stderr
    stored = b"".join(path.read_bytes() for path in machine.STATE.rglob("*") if path.is_file())
    assert b"/home/al" in stored
    assert HASH not in stored


def test_a_missing_group_file_is_not_an_empty_one(whosit, tmp_path):
    (tmp_path / "passwd").write_bytes(AL)
    status, _, stderr = whosit("sync", "--from", tmp_path)
    assert status == FAILED
    assert f"{tmp_path}/group: cannot read" in stderr
