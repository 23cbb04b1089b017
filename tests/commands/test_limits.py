"""Input beyond the limits is refused, and the last generation goes on answering."""

import os
import subprocess

import pytest

from example import ALICE
from harness.commands import BINARY, FAILED, run


@pytest.fixture(autouse=True)
def still_answers(whosit, synced):
    yield
    assert whosit.ok("id", "alice") == ALICE


def test_one_user_too_many(whosit, tmp_path):
    with (tmp_path / "passwd").open("w") as passwd:
        subprocess.run(["seq", "-f", "u%.0f:x:5000:5000:::", "5000001"], stdout=passwd, check=True)
    (tmp_path / "group").touch()
    status, _, stderr = whosit("sync", "--from", tmp_path)
    (tmp_path / "passwd").unlink()
    assert status == FAILED
    assert "passwd:5000001: more than 5000000 users" in stderr


@pytest.mark.parametrize(
    "writer", [r"tr '\0' x </dev/zero", 'echo dn: a; yes " $(printf %0999d 0)"']
)
def test_a_line_that_never_ends(writer):
    status, _, stderr = run("sh", "-c", f"({writer}) | {BINARY} sync --from /dev/stdin")
    assert status == FAILED
    assert "longer than 128 MiB" in stderr


def test_a_huge_dump(whosit, tmp_path):
    (tmp_path / "dump").touch()
    os.truncate(tmp_path / "dump", (16 << 30) + 1)
    status, _, stderr = whosit("sync", "--from", tmp_path / "dump")
    assert status == FAILED
    assert "larger than 16 GiB" in stderr


def test_a_config_that_never_ends(whosit):
    status, _, stderr = whosit("sync", "--config", "/dev/zero")
    assert status == FAILED
    assert "1 MiB at most" in stderr
