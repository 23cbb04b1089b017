"""The gateway's request rate, beside that of the slurmrestd behind it."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from .daemon import Daemon, listens
from .directory import Directory
from .errors import SetupFailed, WhositFailed
from .load import Burst, Reply, burst
from .rounds import in_turn

DIRECT, GATEWAY = "slurmrestd", "gateway"
CONNECTIONS = 8
# All that a run may submit: slurmctld takes 10,000 jobs by default.
JOBS = 9000
PORT = 6821
API = "/slurm/v0.0.42"
TESTS = Path(__file__).parent.parent / "tests"
HELD_JOB = {
    "script": "#!/bin/sh\ntrue\n",
    "current_working_directory": "/scratch",
    "environment": ["PATH=/usr/bin:/bin"],
    "hold": True,
}


class Caller(NamedTuple):
    name: str
    job: int
    slurm_token: str
    oidc_token: str


class Stage(NamedTuple):
    version: str
    port: int
    config: str
    callers: list[Caller]


class Kind(NamedTuple):
    label: str
    path: str
    body: str
    is_right: Callable[[Any, Caller], bool]


def _is_up(answer: Any, _: Caller) -> bool:
    return [ping["pinged"] for ping in answer["pings"]] == ["UP"]


def _is_her_job(answer: Any, caller: Caller) -> bool:
    """PrivateData hides it from the other callers."""
    found = [(job["job_id"], job["user_name"]) for job in answer["jobs"]]
    return found == [(caller.job, caller.name)]


def _is_new_job(answer: Any, caller: Caller) -> bool:
    return bool(answer["job_id"] > caller.job)


# Submissions come last, since the queue that they leave would slow the others.
KINDS = [
    Kind("`GET ping`", "ping", "", _is_up),
    Kind("`GET job/ID`", "job/{job}", "", _is_her_job),
    Kind("`POST job/submit`", "job/submit", json.dumps({"job": HELD_JOB}), _is_new_job),
]


@dataclass
class Series:
    """The rounds of one kind of request on one number of connections."""

    label: str
    connections: int
    rates: dict[str, list[float]] = field(default_factory=lambda: {DIRECT: [], GATEWAY: []})
    client_shares: list[float] = field(default_factory=list)

    def ratios(self) -> list[float]:
        return [a / b for a, b in zip(self.rates[GATEWAY], self.rates[DIRECT], strict=True)]

    def ratio(self) -> float:
        return median(self.ratios())


class GatewayResults(NamedTuple):
    version: str
    series: list[Series]


def measure_gateway(work: Path, state: Path, directory: Directory, rounds: int) -> GatewayResults:
    work.mkdir()
    users = sorted(directory.users, key=lambda user: len(directory.gids[user.name]))
    typical = [user.name for user in users[len(users) // 2 :][:CONNECTIONS]]
    with _staged(state, typical) as stage:
        config = work / "whosit.toml"
        config.write_text(f'{stage.config}[slurm.gateway]\nlisten = "127.0.0.1:{PORT}"\n')
        command = ["whosit", "--config", str(config), "--state", str(state), "slurm", "gateway"]
        gateway = Daemon(command, work / "log", listens("127.0.0.1", PORT))
        series = [
            _series(stage, kind, stage.callers[:connections], rounds)
            for kind in KINDS
            for connections in (CONNECTIONS, 1)
        ]
        gateway.stop()
    return GatewayResults(stage.version, series)


@contextmanager
def _staged(state: Path, users: list[str]) -> Iterator[Stage]:
    with subprocess.Popen(
        ["python3", str(TESTS / "gateway/stage.py"), str(state), *users],
        env=os.environ | {"PYTHONPATH": str(TESTS)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        assert process.stdout
        if not (line := process.stdout.readline()):
            raise SetupFailed("Slurm or the OIDC provider did not start")
        stage = json.loads(line)
        yield Stage(**stage | {"callers": [Caller(**each) for each in stage["callers"]]})


def _series(stage: Stage, kind: Kind, callers: list[Caller], rounds: int) -> Series:
    series = Series(kind.label, len(callers))
    # There are two contenders and two series of submissions, each with a warm-up.
    total = JOBS // (4 * (rounds + 1)) if kind.body else sys.maxsize
    most = max(total // len(callers), 1)
    for contender in series.rates:
        _turn(stage, contender, kind, callers, most)
    for number in range(rounds):
        for contender in in_turn(list(series.rates), number):
            measured = _turn(stage, contender, kind, callers, most)
            series.rates[contender].append(measured.per_second)
            series.client_shares.append(measured.client_share)
    return series


def _turn(stage: Stage, contender: str, kind: Kind, callers: list[Caller], most: int) -> Burst:
    is_direct = contender == DIRECT
    failure = SetupFailed if is_direct else WhositFailed
    requests = [
        _request(kind, it, it.slurm_token if is_direct else it.oidc_token) for it in callers
    ]
    try:
        measured = burst(stage.port if is_direct else PORT, requests, most)
    except OSError as error:
        raise failure(f"{contender} did not answer {kind.label}: {error}") from error
    for caller, replies in zip(callers, measured.replies, strict=True):
        for reply in replies:
            if not _is_right(kind, caller, reply):
                raise failure(f"{contender} answered {caller.name}'s {kind.label} with {reply}")
    return measured


def _request(kind: Kind, caller: Caller, token: str) -> bytes:
    lines = [
        f"{'POST' if kind.body else 'GET'} {API}/{kind.path.format(job=caller.job)} HTTP/1.1",
        "Host: 127.0.0.1",
        f"X-SLURM-USER-TOKEN: {token}",
    ]
    if kind.body:
        lines += ["Content-Type: application/json", f"Content-Length: {len(kind.body)}"]
    return "\r\n".join([*lines, "", kind.body]).encode()


def _is_right(kind: Kind, caller: Caller, reply: Reply) -> bool:
    try:
        answer = json.loads(reply.body)
        return reply.status == 200 and not answer["errors"] and kind.is_right(answer, caller)
    except (ValueError, KeyError):
        return False
