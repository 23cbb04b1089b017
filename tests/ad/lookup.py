"""What the machine's NSS says of users. Run as a program, it reads keys and prints JSON.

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


def accounts(keys):
    """An `Account` or None for each name. No group is looked up: that changes what SSSD grants."""
    found = zip(keys, _ask("user", keys), strict=True)
    return {key: row and Account(*row[:-1], frozenset(row[-1])) for key, row in found}


def group_names(gids):
    return dict(zip(gids, _ask("group", gids), strict=True))


def _ask(kind, keys):
    from harness.commands import output

    return json.loads(output(sys.executable, "-S", __file__, kind, stdin=json.dumps(list(keys))))


def _user(name):
    try:
        entry = pwd.getpwnam(name)
    except KeyError:
        return None
    return [*entry, os.getgrouplist(name, entry.pw_gid)]


def _group(gid):
    try:
        return grp.getgrgid(gid).gr_name
    except KeyError:
        return None


if __name__ == "__main__":
    look_up = {"user": _user, "group": _group}[sys.argv[1]]
    json.dump([look_up(key) for key in json.load(sys.stdin)], sys.stdout)
