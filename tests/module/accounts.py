"""Directories, as the lines of passwd and group files."""

import random
from typing import NamedTuple

ALICE = "alice:*:10001:10001:Alice Liddell:/home/alice:/bin/bash"
BOB = "bob:*:10002:20001::/home/bob:/bin/sh"
CAROL = "carol:*:10003:20001:Carol:/home/carol:/bin/zsh"
ALICE_GROUP = "alice:*:10001:"
GPU = "gpu:*:20002:alice"
RESEARCH = "research:*:20001:alice,bob,carol"


class Accounts(NamedTuple):
    passwd: list[str]
    group: list[str]

    def requests(self):
        """Every entry by name and by id, everyone's groups, and both listings to their ends."""
        users = [line.split(":") for line in self.passwd]
        groups = [line.split(":") for line in self.group]
        return [
            *(f"pwnam {user[0]}" for user in users),
            *(f"pwuid {user[2]}" for user in users),
            *(f"groups {user[3]} {user[0]}" for user in users),
            *(f"grnam {group[0]}" for group in groups),
            *(f"grgid {group[2]}" for group in groups),
            *["pwent"] * (len(users) + 2),
            *["grent"] * (len(groups) + 2),
        ]


SMALL = Accounts([ALICE, BOB, CAROL], [ALICE_GROUP, GPU, RESEARCH])


def small_with_gecos(gecos):
    """`SMALL`, with a change that whosit does not hold for approval."""
    fields = [line.split(":") for line in SMALL.passwd]
    return SMALL._replace(passwd=[":".join([*user[:4], gecos, *user[5:]]) for user in fields])


def varied():
    """600 users and groups of many shapes, in whosit's order: by name."""
    rng = random.Random(2307)
    odd_names = ["Upper", "a", "first.last", "host$", "n" * 255, "with-dash", "zoë", "李雷"]
    names = sorted(odd_names + [f"user{number}" for number in range(592)])
    ids = [1000, 65535, 65536, 2**31 - 1, 2**31, 2**32 - 2, *rng.sample(range(10**5, 10**9), 594)]
    uids, gids = rng.sample(ids, len(ids)), rng.sample(ids, len(ids))
    gecoses = ["", "Zoë Ångström", "Name,Room 1,555-0100,,", "g" * 127, "g" * 128, "g" * 1000]
    passwd = [
        f"{name}:*:{uid}:{rng.choice(gids)}:{rng.choice(gecoses)}:/home/{uid}:/bin/sh"
        for name, uid in zip(names, uids, strict=True)
    ]
    sizes = [0, 0, 1, 1, 2, 5, 20, 127, 128, len(names)]
    group = [
        f"{name}:*:{gid}:{','.join(sorted(rng.sample(names, rng.choice(sizes))))}"
        for name, gid in zip(names, gids, strict=True)
    ]
    return Accounts(passwd, group)


def write(lines, path, mode="w"):
    with path.open(mode) as file:
        file.writelines(f"{line}\n" for line in lines)
