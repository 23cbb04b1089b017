"""Single changes on their way from slapd to libc on a follower, between rounds of ldapsearch."""

import filecmp
import random
import shutil
from collections.abc import Callable
from dataclasses import dataclass

from . import changes, crowd, slapd, sync
from .changes import Change
from .errors import WhositFailed
from .pair import Footprint, Pair
from .peers import STATE, WHOSIT_SYNC, Host, run_whosit
from .rounds import in_turn

MODIFIED = "A user is modified"
JOINED = "An ordinary group gains a member"
JOINED_LARGEST = "The largest group gains a member"
DELETED = "A user is deleted"


@dataclass
class FleetResults:
    # The searches' too.
    seconds: dict[str, list[float]]
    delta_bytes: dict[str, list[int]]
    footprints: dict[str, Footprint]
    delivery: crowd.Delivery
    # What slapd was asked for one change, with one follower and with the crowd.
    queries_alone: int
    queries_with_crowd: int


def measure_fleet(pair: Pair, alone: Host, rounds: int) -> FleetResults:
    """`alone` is whosit's own host, whose full read the follower's snapshot must equal."""
    makers = _makers(pair)
    seconds: dict[str, list[float]] = {step: [] for step in (sync.LDAPSEARCH, *makers)}
    delta_bytes: dict[str, list[int]] = {step: [] for step in makers}
    sync.check_searches(alone)
    for number in range(rounds):
        for step in in_turn(list(seconds), number):
            pair.settle()
            if step == sync.LDAPSEARCH:
                seconds[step].append(sync.search(alone).seconds)
                continue
            seconds[step].append(pair.change(*makers[step]()))
            delta_bytes[step].append(pair.last_delta_bytes())
    pair.settle()
    footprints = {name: Footprint.of(pid) for name, pid in pair.pids.items()}

    def modify() -> None:
        pair.change(*makers[MODIFIED]())

    def count() -> int:
        pair.settle()
        return slapd.queries()

    first = count()
    modify()
    second = count()
    delivery = crowd.deliver(pair, modify)
    queries = second - first, count() - second
    _check(pair, alone)
    # Each difference includes one reading of the count.
    return FleetResults(seconds, delta_bytes, footprints, delivery, *(n - 1 for n in queries))


def _makers(pair: Pair) -> dict[str, Callable[[], Change]]:
    directory, rng = pair.follower.directory, random.Random(1)
    by_size = sorted(directory.groups, key=lambda group: len(group.members))

    def modify() -> Change:
        index = rng.randrange(len(directory.users))
        return changes.set_gecos(directory, index, f"{directory.users[index].gecos} Jr")

    return {
        MODIFIED: modify,
        JOINED: lambda: changes.add_member(directory, by_size[len(by_size) // 2]),
        JOINED_LARGEST: lambda: changes.add_member(directory, by_size[-1]),
        DELETED: lambda: changes.delete_user(directory, rng.randrange(len(directory.users))),
    }


def _check(pair: Pair, alone: Host) -> None:
    sync.Check(pair.follower).run("the fleet's changes")
    shutil.rmtree(alone.root.path / STATE)
    run_whosit(alone.root.command(*WHOSIT_SYNC))
    full, followed = (it.root.path / STATE / "current/snapshot" for it in (alone, pair.follower))
    if not filecmp.cmp(full, followed, shallow=False):
        raise WhositFailed("the follower's snapshot is not the one that a full read gives")
