"""What the machine's NSS says of users and groups. As a program, it reads keys and prints JSON.

Each question gets a new process, since glibc keeps the modules that it has loaded.
"""

import grp
import json
import os
import pwd
import sys
from typing import NamedTuple


class Account(NamedTuple):
    name: str
    password: str
    uid: int
    gid: int
    gecos: str
    home: str
    shell: str
    gids: frozenset[int]


class Group(NamedTuple):
    name: str
    password: str
    gid: int
    members: frozenset[str]


def accounts(keys):
    """An `Account` or None for each name or uid.

    No group is looked up: that changes what SSSD grants.
    """
    found = zip(keys, _ask("user", keys), strict=True)
    return {key: row and Account(*row[:-1], frozenset(row[-1])) for key, row in found}


def groups(keys):
    """A `Group` or None for each name or gid."""
    found = zip(keys, _ask("group", keys), strict=True)
    return {key: row and Group(*row[:-1], frozenset(row[-1])) for key, row in found}


def _ask(kind, keys):
    from harness.commands import output

    return json.loads(output(sys.executable, "-IS", __file__, kind, stdin=json.dumps(list(keys))))


def _user(key):
    try:
        entry = pwd.getpwuid(key) if isinstance(key, int) else pwd.getpwnam(key)
    except KeyError:
        return None
    name = entry.pw_name if isinstance(key, int) else key
    return [*entry, os.getgrouplist(name, entry.pw_gid)]


def _group(key):
    try:
        return grp.getgrgid(key) if isinstance(key, int) else grp.getgrnam(key)
    except KeyError:
        return None


if __name__ == "__main__":
    look_up = {"user": _user, "group": _group}[sys.argv[1]]
    json.dump([look_up(key) for key in json.load(sys.stdin)], sys.stdout)
