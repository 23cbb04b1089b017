"""A seeded RFC 2307 directory: ten users per group, and about ten groups per user."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

BASE = "dc=example,dc=org"
PEOPLE = f"ou=people,{BASE}"
GROUPS = f"ou=groups,{BASE}"

SEED = 1
FIRST_UID = 100_000
FIRST_GID = 2_000_000
GROUPS_PER_USER = 10
HEAVY_USERS = 5
HEAVY_USER_GROUPS = 1200
SYLLABLES = [consonant + vowel for consonant in "bdfghjklmnprstvz" for vowel in "aeiou"]
SHELLS = ["/bin/bash"] * 8 + ["/bin/zsh", "/bin/tcsh"]


class User(NamedTuple):
    name: str
    uid: int
    gid: int
    gecos: str
    home: str
    shell: str

    def dn(self) -> str:
        return f"uid={self.name},{PEOPLE}"

    def line(self) -> str:
        return f"{self.name}:x:{self.uid}:{self.gid}:{self.gecos}:{self.home}:{self.shell}\n"


class Group(NamedTuple):
    name: str
    gid: int
    members: list[str]

    def dn(self) -> str:
        return f"cn={self.name},{GROUPS}"

    def line(self) -> str:
        return f"{self.name}:x:{self.gid}:{','.join(self.members)}\n"


@dataclass
class Directory:
    users: list[User]
    groups: list[Group]

    @classmethod
    def generate(cls, size: int) -> "Directory":
        rng = random.Random(SEED)
        group_count = size // 10
        users = [_user(rng, index, group_count) for index in range(size)]
        groups = [
            Group(f"{_word(rng)}-{index}", FIRST_GID + index, [users[i].name for i in members])
            for index, members in enumerate(_memberships(rng, size, group_count))
        ]
        return cls(users, groups)

    @classmethod
    def load(cls, folder: Path) -> "Directory":
        users = [
            User(name, int(uid), int(gid), gecos, home, shell)
            for name, _, uid, gid, gecos, home, shell in _rows(folder / "passwd")
        ]
        groups = [
            Group(name, int(gid), members.split(",") if members else [])
            for name, _, gid, members in _rows(folder / "group")
        ]
        return cls(users, groups)

    def save(self, folder: Path) -> None:
        (folder / "passwd").write_text("".join(user.line() for user in self.users))
        (folder / "group").write_text("".join(group.line() for group in self.groups))

    @cached_property
    def gids(self) -> dict[str, set[int]]:
        """Each user's groups, the primary one included."""
        gids = {user.name: {user.gid} for user in self.users}
        for group in self.groups:
            for member in group.members:
                gids[member].add(group.gid)
        return gids

    def largest_group(self) -> Group:
        return max(self.groups, key=lambda group: len(group.members))

    def memberships(self) -> int:
        return sum(len(group.members) for group in self.groups)

    def ldif(self) -> Iterator[str]:
        yield _entry(BASE, objectClass="domain", dc="example")
        yield _entry(PEOPLE, objectClass="organizationalUnit", ou="people")
        yield _entry(GROUPS, objectClass="organizationalUnit", ou="groups")
        for user in self.users:
            yield _entry(
                user.dn(),
                objectClass=["inetOrgPerson", "posixAccount"],
                uid=user.name,
                cn=user.gecos,
                sn=user.gecos.split()[-1],
                mail=f"{user.name}@example.org",
                uidNumber=user.uid,
                gidNumber=user.gid,
                gecos=user.gecos,
                homeDirectory=user.home,
                loginShell=user.shell,
            )
        for group in self.groups:
            yield _entry(
                group.dn(),
                objectClass="posixGroup",
                cn=group.name,
                gidNumber=group.gid,
                memberUid=group.members,
            )


def _word(rng: random.Random) -> str:
    return "".join(rng.choices(SYLLABLES, k=rng.randint(2, 4)))


def _user(rng: random.Random, index: int, group_count: int) -> User:
    given, surname = _word(rng), _word(rng)
    name = f"{given[0]}{surname}{index}"
    gid = FIRST_GID + rng.randrange(1, group_count)
    gecos = f"{given} {surname}".title()
    return User(name, FIRST_UID + index, gid, gecos, f"/home/{name}", rng.choice(SHELLS))


def _memberships(rng: random.Random, users: int, groups: int) -> list[list[int]]:
    """Each group's members. Sizes have a long tail, and the first group holds half of all users."""
    weights = [min(rng.paretovariate(1.0) - 0.9, 500) for _ in range(groups - 1)]
    scale = users * (GROUPS_PER_USER - 0.5) / sum(weights)
    sizes = [users // 2] + [min(round(weight * scale), users // 4) for weight in weights]
    members = [set(rng.sample(range(users), size)) for size in sizes]
    for user in rng.sample(range(users), HEAVY_USERS):
        for group in rng.sample(members, min(groups, HEAVY_USER_GROUPS)):
            group.add(user)
    return [sorted(group) for group in members]


def _rows(file: Path) -> Iterator[list[str]]:
    return (line.split(":") for line in file.read_text().splitlines())


def _entry(dn: str, **attributes: str | int | list[str]) -> str:
    lines = [f"dn: {dn}"]
    for name, values in attributes.items():
        lines += [f"{name}: {v}" for v in (values if isinstance(values, list) else [values])]
    return "\n".join(lines) + "\n\n"
