"""Drives probe.c, the process in which lookups are timed and checked."""

import select
import struct
import subprocess
from typing import NamedTuple

from .errors import NoAnswer
from .questions import key_of
from .root import Root

PROGRAM = "/usr/local/bin/probe"
BATCH = struct.Struct("=16sIIQ")
PATIENCE_SECONDS = 40


class Reply(NamedTuple):
    calls: int
    wrong: int
    first_wrong_key: str
    median_ns: int
    total_ns: int


class Probe:
    def __init__(self, root: Root) -> None:
        self._process = subprocess.Popen(
            root.command(PROGRAM), stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def ask(
        self, operation: str, questions: list[bytes], seconds: float = 3600, threads: int = 1
    ) -> Reply:
        """Ask in order until the questions or the seconds run out, and at least once."""
        requests, replies = self._process.stdin, self._process.stdout
        assert requests
        assert replies
        requests.write(BATCH.pack(operation.encode(), threads, len(questions), int(seconds * 1e9)))
        requests.write(b"".join(questions))
        requests.flush()
        if not select.select([replies], [], [], PATIENCE_SECONDS)[0]:
            raise NoAnswer(f"no answer in {PATIENCE_SECONDS} s")
        line = replies.readline()
        if not line:
            raise NoAnswer(f"the caller ended with status {self._process.wait()}")
        calls, wrong, first_wrong, median_ns, total_ns = map(int, line.split())
        return Reply(calls, wrong, key_of(questions[first_wrong]), median_ns, total_ns)

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
