"""What `sync` and `status` print."""

import json
import os
import pty
import re
import select
import subprocess

import pytest

from example import ALICE, EXAMPLE, UNPRIVILEGED
from harness import machine
from harness.commands import BINARY, DONE, FAILED, HELD, output
from harness.ldif import user

SUMMARY = r"generation 1 {}: 3 users, 3 groups, 5 memberships \(\d+\.\d\d s\)\n"


def test_off_a_terminal_there_is_one_line_and_nothing_else(whosit):
    for verb in ["installed", "unchanged"]:
        status, stdout, stderr = whosit("sync", "--from", EXAMPLE, env={"TERM": "xterm"})
        assert (status, stderr) == (DONE, "")
        assert re.fullmatch(SUMMARY.format(verb), stdout)


def test_a_terminal_shows_progress_while_the_source_is_read():
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [BINARY, "sync", "--from", "/dev/stdin"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=terminal,
        env={"TERM": "xterm"},
    ) as sync:
        shown = b""
        while b"reading /dev/stdin" not in shown:
            assert select.select([screen], [], [], 60)[0], f"the terminal shows only {shown}"
            shown += os.read(screen, 4096)
        stdout, _ = sync.communicate(EXAMPLE.read_bytes())
    os.close(screen)
    os.close(terminal)
    assert re.fullmatch(SUMMARY.format("installed"), stdout.decode())


def test_the_summary_comes_as_json(whosit):
    report = json.loads(whosit.ok("sync", "--from", EXAMPLE, "--json"))
    assert (report["changed"], report["findings"], report["holds"]) == (True, [], [])
    assert (report["manifest"]["users"], report["manifest"]["memberships"]) == (3, 5)


@pytest.mark.parametrize("umask", [0o000, 0o077, 0o777], ids=oct)
def test_under_any_umask_all_may_read_and_only_the_owner_write(whosit, umask):
    whosit.ok("sync", "--from", EXAMPLE, umask=umask)
    whosit.ok("install", umask=umask)
    assert output("id", "alice", **UNPRIVILEGED) == ALICE
    assert "3 users" in whosit.ok("status", **UNPRIVILEGED)
    paths = [machine.MODULE, machine.NSSWITCH, machine.STATE, *machine.STATE.rglob("*")]
    assert [path for path in paths if path.stat().st_mode & 0o022] == []


def test_without_the_right_to_write_the_error_offers_another_state(whosit):
    status, _, stderr = whosit("sync", "--from", EXAMPLE, **UNPRIVILEGED)
    assert status == FAILED
    assert "--state" in stderr


def test_status_names_the_generation_the_source_and_what_was_left_out(whosit):
    whosit.ok("sync", "--from", "/dev/stdin", stdin=user("al", 5001) + user("bo", "x"))
    text = whosit.ok("status")
    assert re.match(r"generation +1, .*\nserving +1 user, .*\nsource +/dev/stdin\n", text)
    assert "left out user `bo`" in text
    report = json.loads(whosit.ok("status", "--json"))
    assert [finding["name"] for finding in report["findings"]] == ["bo"]


def test_status_tells_of_a_failed_sync_until_one_succeeds(whosit, synced):
    assert whosit("sync", "--from", "/missing.ldif").status == FAILED
    assert "/missing.ldif" in whosit("status").stderr
    whosit.ok("sync", "--from", EXAMPLE)
    assert whosit("status").stderr == ""


def test_a_held_change_is_status_3(whosit):
    whosit.ok("sync", "--from", "/dev/stdin", stdin=user("al", 5001))
    assert whosit("sync", "--from", "/dev/stdin", stdin=user("al", 5002)).status == HELD
    assert whosit("status").status == HELD
