"""A server that runs in the foreground, with its output in a file."""

import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from .errors import SetupFailed

START_SECONDS = 60
STOP_SECONDS = 5


def listens(host: str, port: int) -> Callable[[], bool]:
    def is_ready() -> bool:
        with socket.socket() as connection:
            return connection.connect_ex((host, port)) == 0

    return is_ready


class Daemon:
    def __init__(self, command: list[str], log: Path, ready: Callable[[], bool]) -> None:
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        self.pid = self._process.pid
        deadline = time.monotonic() + START_SECONDS
        while not ready():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise SetupFailed(f"`{' '.join(command)}` did not start:\n{log.read_text()}")
            time.sleep(0.02)

    def stop(self) -> None:
        self._process.terminate()
        try:
            self._process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
