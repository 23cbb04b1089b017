"""The parts of a run. Each sets up what it needs, and gives its tables and its targets."""

import os
from collections.abc import Callable
from pathlib import Path

from . import (
    fleet,
    gateway,
    lookups,
    nscd,
    nsscache,
    processes,
    report,
    scale,
    slapd,
    swaps,
    sync,
    targets,
)
from .directory import Directory
from .lookups import Contender
from .options import Options
from .pair import Pair
from .peers import PEERS, STATE, Host
from .results import Target

Outcome = tuple[str, list[Target]]


class Stage:
    """A work folder, which lies in the cache, and the directories that are served in it."""

    def __init__(self, work: Path, chosen: Options, rounds: int) -> None:
        self.work = work
        self.chosen = chosen
        self.rounds = rounds
        # Of the directory of the chosen size, before any round has changed it.
        self.description = ""

    def serve(self, users: int | None = None, address: str = slapd.ADDRESS) -> Directory:
        prepared = slapd.prepare(self.work.parent, users or self.chosen.users)
        slapd.start(prepared, self.work / f"slapd-{address}", address)
        directory = Directory.load(prepared)
        if users is None:
            self.description = (
                f"{len(directory.users):,} users, {len(directory.groups):,} groups,"
                f" {directory.memberships():,} memberships"
            )
        os.sync()
        return directory

    def host(self, peer: str, directory: Directory, address: str = slapd.ADDRESS) -> Host:
        host = PEERS[peer].start(self.work / f"{peer}-{address}", directory, address)
        # Otherwise the kernel writes all this back in the middle of a round.
        os.sync()
        return host

    def contenders(self, peers: list[str], directory: Directory) -> dict[str, Contender]:
        return {name: Contender(name, self.host(name, directory)) for name in peers}


def _lookups(stage: Stage) -> Outcome:
    directory = stage.serve()
    by_name = stage.contenders(stage.chosen.peers, directory)
    contenders = list(by_name.values())
    lookups.measure_calls(contenders, stage.rounds)
    lookups.measure_throughput(contenders, min(stage.rounds, len(contenders)))
    lookups.measure_large(contenders, directory)
    return report.lookups(contenders, directory), targets.for_lookups(by_name)


def _id(stage: Stage) -> Outcome:
    by_name = stage.contenders(["floor", "whosit", "sssd-warm"], stage.serve())
    results = processes.measure_id(list(by_name.values()), stage.rounds)
    return report.id_processes(results), targets.for_id(by_name["whosit"], by_name["sssd-warm"])


def _sync(stage: Stage) -> Outcome:
    results = sync.measure_sync(stage.host("whosit", stage.serve()), stage.rounds)
    return report.sync(results), targets.for_sync(results)


def _scale(stage: Stage) -> Outcome:
    small = stage.serve()
    large = stage.serve(scale.FACTOR * len(small.users), slapd.SECOND_ADDRESS)
    results = scale.measure_scale(
        stage.host("floor", small),
        stage.host("whosit", small),
        stage.host("whosit", large, slapd.SECOND_ADDRESS),
        stage.rounds,
    )
    return report.scale(results), targets.for_scale(results)


def _fleet(stage: Stage) -> Outcome:
    alone = stage.host("whosit", stage.serve())
    pair = Pair(stage.work, alone.directory)
    os.sync()
    results = fleet.measure_fleet(pair, alone, stage.rounds)
    return report.fleet(results), targets.for_fleet(results)


def _swaps(stage: Stage) -> Outcome:
    results = swaps.measure_swaps(Pair(stage.work, stage.serve(stage.chosen.swap_users)))
    return report.swaps(results), targets.for_swaps(results)


def _nsscache(stage: Stage) -> Outcome:
    results = nsscache.measure_nsscache(stage.work, stage.serve(), stage.rounds)
    return report.nsscache(results), targets.for_nsscache(results)


def _nscd(stage: Stage) -> Outcome:
    directory = stage.serve()
    contenders = nscd.measure_sockets(stage.work, directory, stage.rounds)
    return report.sockets(contenders, directory), targets.for_sockets(*contenders)


def _gateway(stage: Stage) -> Outcome:
    directory = stage.serve()
    state = stage.host("whosit", directory).root.path / STATE
    results = gateway.measure_gateway(stage.work / "gateway", state, directory, stage.rounds)
    return report.gateway(results), targets.for_gateway(results)


PARTS: dict[str, Callable[[Stage], Outcome]] = {
    "lookups": _lookups,
    "id": _id,
    "sync": _sync,
    "scale": _scale,
    "fleet": _fleet,
    "swaps": _swaps,
    "nsscache": _nsscache,
    "nscd": _nscd,
    "gateway": _gateway,
}
