"""Whole `id` processes: on whosit for a new user each time, and on SSSD for known ones."""

import random
from itertools import cycle, islice
from statistics import median
from typing import NamedTuple

from .directory import Directory, User
from .errors import SetupFailed
from .keys import typical_user
from .lookups import ID, Contender
from .peers import Keys
from .rounds import in_turn

PROCESSES_PER_ROUND = 10
# SSSD takes seconds to load each.
WARM_USERS = 8


class Asked(NamedTuple):
    contender: Contender
    users: int
    # The median, for one user, of the members of all her groups.
    members: float


class IdResults(NamedTuple):
    groups: int
    asked: list[Asked]


def measure_id(contenders: list[Contender], rounds: int) -> IdResults:
    """A small directory may have too few users for all the rounds."""
    directory = contenders[0].host.directory
    members = _alike(directory, WARM_USERS + rounds * PROCESSES_PER_ROUND)
    # Spread evenly, so that the warm users' groups are as large as the others'.
    step = len(members) // WARM_USERS
    warm = list(members)[step // 2 :: step][:WARM_USERS]
    new = [user for user in members if user not in warm]
    random.Random(1).shuffle(new)
    turns = {it: warm if it.peer.keys is Keys.WARM else new for it in contenders}

    for contender in contenders:
        for user in warm * 2:
            contender.ask("warm-up", ID, [contender.questions.about_user(ID, user)], 3600)
    queues = {contender: cycle(users) for contender, users in turns.items()}
    for number in range(len(new) // PROCESSES_PER_ROUND):
        for contender in in_turn(contenders, number):
            users = islice(queues[contender], PROCESSES_PER_ROUND)
            questions = [contender.questions.about_user(ID, user) for user in users]
            contender.measure(ID, ID, questions, seconds=3600)
    for contender in contenders:
        if not contender.rounds[ID] or any(reply.wrong for reply in contender.rounds[ID]):
            raise SetupFailed(f"{contender.peer.label} gave `id` wrong answers, or none")

    asked = [Asked(it, len(them), median(members[u] for u in them)) for it, them in turns.items()]
    return IdResults(len(directory.gids[warm[0].name]), asked)


def _alike(directory: Directory, count: int) -> dict[User, int]:
    """Users for whom `id` has about the same work, with their groups' members, in rising order."""
    sizes = {group.gid: len(group.members) for group in directory.groups}
    groups, largest = len(directory.gids[typical_user(directory).name]), directory.largest_group()
    ranked = sorted(
        (sum(sizes[gid] for gid in gids), user)
        for user in directory.users
        if len(gids := directory.gids[user.name]) == groups and largest.gid not in gids
    )
    middle = ranked[max((len(ranked) - count) // 2, 0) :][:count]
    return {user: members for members, user in middle}
