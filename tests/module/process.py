"""Talking to the C programs, which answer each line with a line."""

import os
import select
import subprocess
from pathlib import Path

from harness.commands import output
from harness.machine import STATE


def answers(command, requests, **options):
    """The answers of a new process, which has no generation mapped yet."""
    lines = "".join(f"{request}\n" for request in requests)
    return output(*command, stdin=lines, **options).split("\n")[:-1]


class Process:
    """A program that stays alive between requests."""

    def __init__(self, command):
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def ask(self, request):
        self._process.stdin.write(f"{request}\n".encode())
        self._process.stdin.flush()
        assert select.select([self._process.stdout], [], [], 60)[0], f"{request!r} hangs"
        answer = self._process.stdout.readline()
        assert answer, f"{request!r} ended the program with status {self._process.wait(60)}"
        return answer.decode().removesuffix("\n")

    def state_mappings(self):
        """The base names of the files under /var/lib/whosit that are mapped, once per mapping."""
        lines = Path(f"/proc/{self._process.pid}/maps").read_text().splitlines()
        return sorted(Path(line.split()[5]).name for line in lines if str(STATE) in line)

    def descriptors(self):
        return sorted(os.listdir(f"/proc/{self._process.pid}/fd"))

    def finish(self):
        """Ends its input, and gives its exit status."""
        self._process.stdin.close()
        return self._process.wait(60)

    def close(self):
        with self._process:
            self._process.kill()
