"""What is being served, as programs see it through glibc and the module."""

import json

from harness.commands import FAILED, Whosit, output, run
from harness.machine import STATE


def entries(database, *keys):
    """The fields of each entry. Local accounts are left out."""
    lines = run("getent", "-s", "whosit", database, *keys).stdout.split("\n")[:-1]
    return [line.split(":") for line in lines]


def users():
    return sorted(fields[0] for fields in entries("passwd"))


def uid(name):
    return int(output("id", "-u", name))


def groups_of(name):
    return set(output("id", "-Gnz", name).split("\0")[:-1])


def everything():
    return entries("passwd"), entries("group")


def manifest():
    return json.loads((STATE / "current/manifest.json").read_text())


def failed_sync():
    """The error of a sync, which must fail and leave every answer as it was."""
    before = everything()
    status, stdout, stderr = Whosit()("sync")
    print(stderr, end="")
    assert (status, stdout) == (FAILED, "")
    assert all(line.startswith("whosit: ") for line in stderr.splitlines())
    assert everything() == before
    return stderr
