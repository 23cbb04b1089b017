"""Lookups in several threads of one process, while generation after generation is swapped in."""

import os
from dataclasses import dataclass, field
from itertools import cycle
from statistics import median

from . import changes
from .errors import NoAnswer, WhositFailed
from .pair import Footprint, Pair
from .probe import Mode, Probe
from .questions import Questions

THREADS = 8
CALLS = ("getpwnam", "getpwuid", "getgrgid", "getgrouplist")
SWAPS = 1000
STRETCHES = 20
WARM_UP_SWAPS = 5


@dataclass
class SwapResults:
    users: int
    swaps: int = 0
    lookups: int = 0
    # For each process, one after each stretch.
    footprints: dict[str, list[Footprint]] = field(default_factory=dict)

    def trend(self, process: str, measure: str) -> tuple[float, float]:
        """The medians of the first and of the last quarter of the stretches."""
        values = [getattr(each, measure) for each in self.footprints[process]]
        return median(values[: STRETCHES // 4]), median(values[-STRETCHES // 4 :])


def measure_swaps(pair: Pair) -> SwapResults:
    reader = _Reader(pair)
    results = SwapResults(len(pair.follower.directory.users))
    try:
        for call in CALLS:
            reader.stretch(call, WARM_UP_SWAPS)
        first = pair.manifest()["generation"]
        for _, call in zip(range(STRETCHES), cycle(CALLS)):
            results.lookups += reader.stretch(call, SWAPS // STRETCHES)
            pair.settle()
            for name, pid in ({"reader": reader.probe.pid} | pair.pids).items():
                results.footprints.setdefault(name, []).append(Footprint.of(pid))
    except NoAnswer as error:
        raise WhositFailed(f"during the swaps: {error}") from error
    finally:
        reader.probe.close()
    results.swaps = pair.manifest()["generation"] - first
    return results


class _Reader:
    def __init__(self, pair: Pair) -> None:
        self._pair = pair
        self._directory = directory = pair.follower.directory
        # Her record is the first in the file, so all others move when its length changes.
        self._changing = directory.users.index(min(directory.users))
        self._lengths = cycle(range(100, 200))
        others = [user for index, user in enumerate(directory.users) if index != self._changing]
        questions = Questions(directory)
        self._questions = {call: questions.about(call, others, directory.groups) for call in CALLS}
        self.probe = Probe(pair.follower.root)
        # Its threads never rest, and would leave the daemons a fifth of the processors.
        os.setpriority(os.PRIO_PROCESS, self.probe.pid, 10)

    def stretch(self, call: str, swaps: int) -> int:
        """Returns the number of lookups."""
        questions = self._questions[call]
        self.probe.start(call, questions, threads=THREADS, mode=Mode.UNTIL_TOLD)
        for _ in range(swaps):
            change = changes.set_gecos(self._directory, self._changing, "x" * next(self._lengths))
            self._pair.change(*change)
        reply = self.probe.finish()
        reply.check(f"{call} during the swaps")
        self.probe.ask(change.call, [change.question]).check("the changed user after the swaps")
        return reply.calls
