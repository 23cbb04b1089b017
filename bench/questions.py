"""Lookups together with the digests of their right answers, packed as probe.c reads them."""

import re
import struct
from functools import cached_property
from zlib import crc32

from .directory import Directory, Group, User

QUESTION = struct.Struct("=32sIIQ")

# What floor.c answers, whatever it is asked.
FLOOR_USER = User("floor", 100_000, 2_000_000, "Floor", "/", "/bin/sh")
FLOOR_GROUP = Group("floor", 2_000_000, [])


class Questions:
    """Questions for a module that serves the directory."""

    def __init__(self, directory: Directory) -> None:
        self.directory = directory

    def about_user(self, operation: str, user: User) -> bytes:
        match operation:
            case "getpwnam" | "getpwuid":
                return _pack(user.name, user.uid, _user_digest(self._user(user)))
            case "miss":
                # Real names end in a digit. A suffix spreads the misses over a sorted index too.
                return self.about_absent(f"{user.name}x")
            case "getgrouplist":
                digest = sum(crc32(b"gid", gid) for gid in self._gids(user))
                return _pack(user.name, user.gid, digest, len(self.directory.gids[user.name]))
            case "id":
                words = re.split("[ ,=]", self._id_line(self._user(user)))
                return _pack(user.name, user.uid, sum(crc32(word.encode()) for word in words))
        raise ValueError(f"{operation} is not about a user")

    def about_absent(self, name: str) -> bytes:
        return _pack(name, 0, self._miss_digest())

    def about_group(self, group: Group) -> bytes:
        return _pack(group.name, group.gid, _group_digest(self._group(group.gid)))

    def listing(self) -> bytes:
        return _pack("", 0, sum(map(_user_digest, self.directory.users)))

    def about(self, operation: str, users: list[User], groups: list[Group]) -> list[bytes]:
        if operation == "getgrgid":
            return [self.about_group(group) for group in groups]
        return [self.about_user(operation, user) for user in users]

    def _id_line(self, user: User) -> str:
        named = {gid: f"{gid}({self._group(gid).name})" for gid in self._gids(user)}
        groups = ",".join(named.values())
        return f"uid={user.uid}({user.name}) gid={named[user.gid]} groups={groups}"

    def _user(self, user: User) -> User:
        return user

    def _group(self, gid: int) -> Group:
        return self._groups[gid]

    def _gids(self, user: User) -> set[int]:
        return self.directory.gids[user.name]

    def _miss_digest(self) -> int:
        return 0

    @cached_property
    def _groups(self) -> dict[int, Group]:
        return {group.gid: group for group in self.directory.groups}


class FloorQuestions(Questions):
    """The same keys, with the constant module's answers."""

    def _user(self, user: User) -> User:
        return FLOOR_USER

    def _group(self, gid: int) -> Group:
        return FLOOR_GROUP

    def _gids(self, user: User) -> set[int]:
        return {user.gid}

    def _miss_digest(self) -> int:
        return _user_digest(FLOOR_USER)


def key_of(question: bytes) -> str:
    name: bytes = QUESTION.unpack(question)[0]
    return name.rstrip(b"\0").decode()


def _pack(name: str, number: int, digest: int, groups: int = 0) -> bytes:
    return QUESTION.pack(name.encode(), number, groups, digest)


def _user_digest(user: User) -> int:
    value = crc32(user.name.encode(), user.uid)
    value = crc32(user.gecos.encode(), value ^ user.gid)
    value = crc32(user.home.encode(), value ^ 1)
    return crc32(user.shell.encode(), value ^ 2)


def _group_digest(group: Group) -> int:
    members = sum(crc32(member.encode()) for member in group.members)
    return crc32(group.name.encode(), group.gid) + members
