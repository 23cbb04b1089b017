"""Which keys each kind of peer is asked for."""

import random
from functools import cached_property

from .directory import Directory, Group, User
from .peers import Keys
from .questions import Questions

WARM_KEYS = 250
COLD_KEYS_PER_ROUND = 3
CALLS_PER_ROUND = 20_000

# SSSD takes seconds to load anything larger, and its watchdog may then restart the back end.
ORDINARY_MEMBERS = 1000
ORDINARY_GROUPS = 100


class KeySource:
    def __init__(self, kind: Keys, questions: Questions) -> None:
        self._kind = kind
        self._questions = questions
        self._directory = questions.directory
        self._rng = random.Random(1)
        self._pools: dict[str, list[bytes]] = {}

    def warm_up(self, operation: str) -> list[bytes]:
        """Questions that fill the peer's cache, or bring its files into a new process."""
        match self._kind:
            case Keys.WHOLE:
                return self.draw(operation)
            case Keys.WARM:
                return self._pool(operation)
            case Keys.COLD:
                return []

    def draw(self, operation: str) -> list[bytes]:
        """One round's questions. A cold peer gets none once every key has been used."""
        if self._kind is not Keys.COLD:
            return self._rng.choices(self._pool(operation), k=CALLS_PER_ROUND)
        # All operations take from one list of users, because getpwnam would warm getpwuid.
        unused = self._groups if operation == "getgrgid" else self._users
        count = COLD_KEYS_PER_ROUND
        questions = self._questions.about(operation, self._users[:count], self._groups[:count])
        del unused[:count]
        return questions

    def _pool(self, operation: str) -> list[bytes]:
        if operation not in self._pools:
            if self._kind is Keys.WARM:
                users, groups = self._users[:WARM_KEYS], self._groups[:WARM_KEYS]
            else:
                users, groups = self._directory.users, self._directory.groups
            self._pools[operation] = self._questions.about(operation, users, groups)
        return self._pools[operation]

    @cached_property
    def _users(self) -> list[User]:
        gids, reserved = self._directory.gids, typical_user(self._directory)
        users = [
            user
            for user in self._directory.users
            if len(gids[user.name]) <= ORDINARY_GROUPS and user != reserved
        ]
        self._rng.shuffle(users)
        return users

    @cached_property
    def _groups(self) -> list[Group]:
        largest = self._directory.largest_group()
        groups = [
            group
            for group in self._directory.groups
            if len(group.members) <= ORDINARY_MEMBERS and group is not largest
        ]
        self._rng.shuffle(groups)
        return groups


def typical_user(directory: Directory) -> User:
    """A user with a median number of groups, outside the largest group, which is timed apart."""
    largest = directory.largest_group().gid
    users = [user for user in directory.users if largest not in directory.gids[user.name]]
    users.sort(key=lambda user: len(directory.gids[user.name]))
    return users[len(users) // 2]
