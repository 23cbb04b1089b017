"""What the machine's NSS says of a user, through the real `getent` and `id`."""

from typing import NamedTuple

from harness.commands import output, run


class Account(NamedTuple):
    name: str
    password: str
    uid: int
    gid: int
    gecos: str
    home: str
    shell: str
    gids: frozenset[int]


def account(key):
    """None if there is no such user. No group is looked up, as that changes what SSSD grants."""
    status, line, _ = run("getent", "passwd", key)
    if status == 2:
        return None
    name, password, uid, gid, *rest = line.rstrip("\n").split(":")
    gids = frozenset(map(int, output("id", "-G", key).split()))
    return Account(name, password, int(uid), int(gid), *rest, gids)


def group_name(gid):
    return run("getent", "group", gid).stdout.partition(":")[0] or None
