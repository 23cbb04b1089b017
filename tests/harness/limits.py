"""Running whosit under caps on memory and processor time."""

import os
import subprocess

from harness import machine
from harness.commands import BINARY, FAILED, run

MEBIBYTES, SECONDS = 256, 10


def capped(*arguments, mebibytes=MEBIBYTES, seconds=SECONDS, **options):
    """Past a cap the process dies of a signal, which is none of whosit's exit statuses."""
    return run(*_under_caps(mebibytes, seconds), *arguments, **options)


def assert_refused(arguments, *words, **options):
    """One line of the error has all the words, and the last generation stays as it is."""
    before = _served()
    status, stdout, stderr = capped(*arguments, **options)
    assert (status, stdout) == (FAILED, ""), stderr[:2000]
    lines = stderr.splitlines()
    assert any(all(str(word) in line for word in words) for line in lines), stderr[:2000]
    assert _served() == before


def assert_logged(arguments, *words, env=None):
    """For a command that keeps running: one line of its log has all the words."""
    command = ["timeout", "60", *_under_caps(MEBIBYTES, SECONDS), *arguments]
    options = {"env": os.environ | (env or {}), "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **options) as process:
        lines = []
        for line in process.stderr:
            if all(word in line for word in words):
                process.terminate()
                return
            lines.append(line)
    raise AssertionError("".join(lines)[:2000])


def _under_caps(mebibytes, seconds):
    return ["prlimit", f"--data={mebibytes << 20}", f"--cpu={seconds}", "--core=0", BINARY]


def _served():
    return machine.SNAPSHOT.resolve(), machine.SNAPSHOT.read_bytes(), machine.COUNTER.read_bytes()
