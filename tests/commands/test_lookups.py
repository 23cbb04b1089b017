"""`get` and `id`, and the exit statuses that all commands share."""

import json
import os
import subprocess

import pytest

from example import UNPRIVILEGED
from harness.commands import BINARY, DONE, FAILED, NO_SUCH_ENTRY, USAGE, output, run


@pytest.mark.parametrize(
    "question",
    [
        "passwd",
        "group",
        "passwd zoe 10001",
        "group gpu 10000",
        "passwd alice nosuch bob",
        "passwd ALICE",
        "group 99999",
    ],
)
def test_get_answers_as_getent_does(whosit, synced, question):
    whosit.ok("install")
    expected = run("getent", "-s", "whosit", *question.split())
    assert expected.stdout or expected.status == NO_SUCH_ENTRY
    assert whosit("get", *question.split(), **UNPRIVILEGED) == expected


@pytest.mark.parametrize("key", ["alice", "zoe", "10002"])
def test_id_answers_as_id_does(whosit, synced, key):
    whosit.ok("install")
    assert whosit.ok("id", key) == output("id", key)


def test_an_unknown_user_is_status_2(whosit, synced):
    status, stdout, stderr = whosit("id", "nosuch")
    assert (status, stdout) == (NO_SUCH_ENTRY, "")
    assert "`nosuch`" in stderr


@pytest.mark.parametrize("command", ["id alice", "get passwd", "status", "exec true"])
def test_with_no_snapshot_it_is_a_failure_and_not_a_miss(whosit, command):
    status, stdout, stderr = whosit(*command.split())
    assert (status, stdout) == (FAILED, "")
    assert "whosit sync" in stderr


@pytest.mark.parametrize("command", ["", "frob", "get", "get hosts", "id", "exec", "sync --frob"])
def test_wrong_usage_is_status_64(whosit, command):
    status, stdout, stderr = whosit(*command.split())
    assert (status, stdout) == (USAGE, "")
    assert "--help" in stderr


@pytest.mark.parametrize("command", ["--help", "--version", "sync --help"])
def test_help_goes_to_standard_output(whosit, command):
    status, stdout, stderr = whosit(*command.split())
    assert (status, stderr) == (DONE, "")
    assert "whosit" in stdout


def test_answers_come_as_json(whosit, synced):
    [zoe] = json.loads(whosit.ok("get", "passwd", "zoe", "--json"))["entries"]
    assert (zoe["gecos"], zoe["dn"]) == ("Zoë", "uid=zoe,ou=People,dc=example,dc=org")
    [gpu] = json.loads(whosit.ok("get", "group", "gpu", "--json"))["entries"]
    assert gpu["members"] == ["alice", "bob", "zoe"]
    assert json.loads(whosit.ok("id", "zoe", "--json"))["groups"] == [
        {"id": 10000, "name": "people"},
        {"id": 20002, "name": "gpu"},
    ]
    status, stdout, _ = whosit("get", "passwd", "nosuch", "--json")
    assert (status, json.loads(stdout)) == (NO_SUCH_ENTRY, {"entries": []})


@pytest.mark.parametrize("command", ["get passwd", "get group --json", "id alice", "status"])
def test_a_closed_pipe_ends_the_command_quietly(synced, command):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([BINARY, *command.split()], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (FAILED, b"")


def test_a_full_disk_under_the_output_is_an_error(synced):
    status, _, stderr = run("sh", "-c", f"{BINARY} get passwd >/dev/full")
    assert status == FAILED
    assert "No space left" in stderr
