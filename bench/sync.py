"""Interleaved rounds of `whosit sync` and of ldapsearch reading the same entries."""

import shutil
import subprocess
import time
from statistics import median
from typing import NamedTuple

from . import changes, slapd
from .directory import GROUPS, PEOPLE
from .errors import NoAnswer, SetupFailed, WhositFailed
from .peers import STATE, WHOSIT_SYNC, Host, run_whosit
from .probe import Probe
from .questions import Questions
from .rounds import in_turn

LDAPSEARCH = "ldapsearch, pages of 1,000"
FIRST_SYNC = "whosit sync, empty state"
LATER_SYNC = "whosit sync, one entry changed"
SYNCS = (FIRST_SYNC, LATER_SYNC)

USAGE_FILE = "tmp/usage"
SEARCH = ("ldapsearch", "-x", "-LLL", "-E", "pr=1000/noprompt")
USER_ATTRIBUTES = (
    "objectClass uid uidNumber gidNumber gecos cn homeDirectory loginShell mail entryUUID"
    " shadowExpire"
)
GROUP_ATTRIBUTES = "objectClass cn gidNumber memberUid entryUUID"
SEARCHES = (
    ("-b", PEOPLE, "(objectClass=posixAccount)", *USER_ATTRIBUTES.split()),
    ("-b", GROUPS, "(objectClass=posixGroup)", *GROUP_ATTRIBUTES.split()),
)


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int


Rounds = dict[str, list[Usage]]


class SyncResults(NamedTuple):
    rounds: Rounds
    snapshot_bytes: int

    def seconds(self, step: str) -> float:
        return median(usage.seconds for usage in self.rounds[step])

    def peak_bytes(self, *steps: str) -> int:
        return max(usage.peak_bytes for step in steps for usage in self.rounds[step])


def measure_sync(host: Host, rounds: int) -> SyncResults:
    check_searches(host)
    series = Series(host)
    for number in range(rounds):
        for step in in_turn((LDAPSEARCH, *SYNCS), number):
            series.take(step)
    return series.results()


class Series:
    """The searches and syncs of whosit's host, which already holds one generation."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._check = Check(host)
        self._rounds: Rounds = {step: [] for step in (LDAPSEARCH, *SYNCS)}

    def take(self, step: str) -> None:
        host, usages = self._host, self._rounds[step]
        if step == LDAPSEARCH:
            usages.append(search(host))
            return
        if step == FIRST_SYNC:
            shutil.rmtree(host.root.path / STATE)
        else:
            self._check.change_user(len(usages) % len(host.directory.users))
        usages.append(timed(host, WHOSIT_SYNC))
        self._check.run(step)

    def results(self) -> SyncResults:
        snapshot = self._host.root.path / STATE / "current/snapshot"
        return SyncResults(self._rounds, snapshot.stat().st_size)


class Check:
    """Every user, group and group list, read back through the module."""

    def __init__(self, host: Host) -> None:
        self._host = host
        questions = Questions(host.directory)
        self._expected = {
            call: questions.about(call, host.directory.users, host.directory.groups)
            for call in ("getpwnam", "getgrgid", "getgrouplist")
        }

    def change_user(self, index: int) -> None:
        directory = self._host.directory
        change = changes.set_gecos(directory, index, f"{directory.users[index].gecos} Jr")
        slapd.modify(change.ldif, self._host.address)
        self._expected[change.call][index] = change.question

    def run(self, step: str) -> None:
        probe = Probe(self._host.root)
        try:
            for call, questions in self._expected.items():
                probe.ask(call, questions).check(f"{call} after {step}")
        except NoAnswer as error:
            raise WhositFailed(f"after {step}: {error}") from error
        finally:
            probe.close()


def check_searches(host: Host) -> None:
    """The timed searches discard their output, so an untimed one shows that it is whole."""
    output = b"".join(subprocess.check_output(host.root.command(*each)) for each in _searches(host))
    found = output.count(b"\nentryUUID: "), output.count(b"\nmemberUid: ")
    directory = host.directory
    expected = len(directory.users) + len(directory.groups), directory.memberships()
    if found != expected:
        raise SetupFailed(f"ldapsearch found {found} entries and memberships, not {expected}")


def search(host: Host) -> Usage:
    parts = []
    for command in _searches(host):
        started = time.perf_counter()
        subprocess.run(_metered(host, command), stdout=subprocess.DEVNULL, check=True)
        parts.append(_usage(host, started))
    seconds, cpu_seconds, peaks = zip(*parts, strict=True)
    return Usage(sum(seconds), sum(cpu_seconds), max(peaks))


def timed(host: Host, command: tuple[str, ...]) -> Usage:
    started = time.perf_counter()
    run_whosit(_metered(host, command))
    return _usage(host, started)


def _searches(host: Host) -> list[tuple[str, ...]]:
    return [(*SEARCH, "-H", slapd.url(host.address), *each) for each in SEARCHES]


def _metered(host: Host, command: tuple[str, ...]) -> list[str]:
    # A child's peak RSS starts at its parent's size, so a small parent has to stand between.
    return host.root.command("time", "-f", "%U %S %M", "-o", f"/{USAGE_FILE}", *command)


def _usage(host: Host, started: float) -> Usage:
    seconds = time.perf_counter() - started
    user, system, kibibytes = (host.root.path / USAGE_FILE).read_text().split()
    return Usage(seconds, float(user) + float(system), int(kibibytes) * 1024)
