"""The limits that whosit must keep at 100,000 users and a million memberships."""

from statistics import median
from typing import NamedTuple

from .lookups import CALLS, Contender
from .sync import FIRST_SYNC, LATER_SYNC, LDAPSEARCH, SyncResults

USERS = 100_000
MIB = 1 << 20


class Target(NamedTuple):
    name: str
    measured: float
    limit: float
    unit: str

    def met(self) -> bool:
        return self.measured <= self.limit


def for_lookups(whosit: Contender, floor: Contender) -> list[Target]:
    return [Target(call, whosit.ratio_to(floor, call), 1.5, "x floor") for call in CALLS]


def for_sync(results: SyncResults) -> list[Target]:
    syncs = (FIRST_SYNC, LATER_SYNC)
    seconds = {step: median(u.seconds for u in usages) for step, usages in results.rounds.items()}
    peak = max(usage.peak_bytes for step in syncs for usage in results.rounds[step])
    return [
        *(Target(step, seconds[step] / seconds[LDAPSEARCH], 1.5, "x ldapsearch") for step in syncs),
        Target("Peak memory of a sync", peak / MIB, 120, "MiB"),
        Target("Snapshot size", results.snapshot_bytes / MIB, 32, "MiB"),
    ]
