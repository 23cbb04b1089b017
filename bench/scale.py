"""The same syncs and lookups on two directories, of which one is ten times as large."""

import os
from typing import NamedTuple

from . import lookups, sync
from .lookups import Contender
from .peers import Host
from .rounds import in_turn

FACTOR = 10
LOOKUP_ROUNDS_PER_SYNC = 14
# The small directory's syncs are short, and so vary more.
SMALL_SYNCS_PER_ROUND = 2


class Size(NamedTuple):
    users: int
    memberships: int
    lookups: Contender
    syncs: sync.SyncResults


class ScaleResults(NamedTuple):
    floor: Contender
    small: Size
    large: Size


def measure_scale(floor: Host, small: Host, large: Host, rounds: int) -> ScaleResults:
    contenders = [Contender("floor", floor), Contender("whosit", small), Contender("whosit", large)]
    lookups.measure_calls(contenders, rounds * LOOKUP_ROUNDS_PER_SYNC)
    for contender in contenders:
        contender.close()

    series = [sync.Series(small), sync.Series(large)]
    turns = [series[0]] * SMALL_SYNCS_PER_ROUND + [series[1]]
    for number in range(rounds):
        # One search tells whether slapd itself scales.
        for step in sync.SYNCS if number else (sync.LDAPSEARCH, *sync.SYNCS):
            for each in in_turn(turns, number):
                os.sync()
                each.take(step)

    sizes = (
        Size(len(host.directory.users), host.directory.memberships(), contender, each.results())
        for host, contender, each in zip((small, large), contenders[1:], series, strict=True)
    )
    return ScaleResults(contenders[0], *sizes)
