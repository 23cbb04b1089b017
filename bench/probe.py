"""Drives probe.c, the process in which lookups are timed and checked."""

import select
import struct
import subprocess
from enum import IntEnum
from typing import NamedTuple

from .errors import NoAnswer, WhositFailed
from .questions import key_of
from .root import Root

PROGRAM = "/usr/local/bin/probe"
BATCH = struct.Struct("=20sIIIQ")
PATIENCE_SECONDS = 40


class Mode(IntEnum):
    ONCE = 0
    UNTIL_RIGHT = 1  # each question is asked again until it gets its answer
    UNTIL_TOLD = 2  # round and round, until `finish`


class Reply(NamedTuple):
    calls: int
    wrong: int
    first_wrong_key: str
    median_ns: int
    total_ns: int

    def check(self, what: str) -> None:
        if self.wrong:
            raise WhositFailed(
                f"{what}: {self.wrong} wrong answers, the first for `{self.first_wrong_key}`"
            )


class Probe:
    def __init__(self, root: Root) -> None:
        self._process = subprocess.Popen(
            root.command(PROGRAM), stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.pid = self._process.pid
        self._questions: list[bytes] = []

    def ask(
        self,
        operation: str,
        questions: list[bytes],
        seconds: float = 3600,
        threads: int = 1,
        mode: Mode = Mode.ONCE,
    ) -> Reply:
        """Ask in order until the questions or the seconds run out, and at least once."""
        self.start(operation, questions, seconds, threads, mode)
        return self._reply()

    def start(
        self,
        operation: str,
        questions: list[bytes],
        seconds: float = 3600,
        threads: int = 1,
        mode: Mode = Mode.ONCE,
    ) -> None:
        self._questions = questions
        batch = BATCH.pack(operation.encode(), mode, threads, len(questions), int(seconds * 1e9))
        self._send(batch + b"".join(questions))

    def finish(self) -> Reply:
        self._send(b"\n")
        return self._reply()

    def _send(self, data: bytes) -> None:
        assert self._process.stdin
        try:
            self._process.stdin.write(data)
            self._process.stdin.flush()
        except BrokenPipeError as error:
            raise NoAnswer(f"the caller ended with status {self._process.wait()}") from error

    def _reply(self) -> Reply:
        replies, questions = self._process.stdout, self._questions
        assert replies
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
