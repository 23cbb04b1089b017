"""Running whosit and other programs."""

import os
import shlex
import subprocess
from typing import NamedTuple

BINARY = "/usr/local/bin/whosit"
DONE, FAILED, NO_SUCH_ENTRY, HELD, USAGE = 0, 1, 2, 3, 64

# Goes before a command, which then ends with 99 after a memory error or a definite leak.
MEMCHECK = [
    *["valgrind", "--quiet", "--error-exitcode=99", "--fair-sched=yes", "--vgdb=no"],
    *["--leak-check=full", "--show-leak-kinds=definite", "--errors-for-leak-kinds=definite"],
    # glibc's clean-up would have a forked child print what its parent has buffered.
    "--run-libc-freeres=no",
]


class Result(NamedTuple):
    status: int
    stdout: str
    stderr: str


def run(*command, stdin="", env=None, timeout=120, **options):
    """Runs a program to its end. `env` adds to the environment; `options` are Popen's."""
    done = subprocess.run(
        [str(word) for word in command],
        input=stdin,
        env=os.environ | (env or {}),
        timeout=timeout,
        capture_output=True,
        errors="surrogateescape",
        **options,
    )
    return Result(done.returncode, done.stdout, done.stderr)


def output(*command, **options):
    """The standard output of a program that must succeed."""
    status, stdout, stderr = run(*command, **options)
    assert status == 0, f"{shlex.join(map(str, command))} gave {status}\n{stdout}{stderr}"
    return stdout


class Whosit:
    """`whosit("id", "alice")` gives a `Result`. All methods take the options of `run`."""

    def __call__(self, *arguments, **options):
        return run(BINARY, *arguments, **options)

    def ok(self, *arguments, **options):
        """The standard output of a command that must succeed."""
        return output(BINARY, *arguments, **options)
