"""Running whosit under caps on memory and processor time."""

from harness import machine
from harness.commands import BINARY, FAILED, run


def capped(*arguments, mebibytes=256, seconds=10, **options):
    """Past a cap the process dies of a signal, which is none of whosit's exit statuses."""
    caps = [f"--data={mebibytes << 20}", f"--cpu={seconds}", "--core=0"]
    return run("prlimit", *caps, BINARY, *arguments, **options)


def assert_refused(arguments, *words, **options):
    """One line of the error has all the words, and the last generation stays as it is."""
    before = _served()
    status, stdout, stderr = capped(*arguments, **options)
    assert (status, stdout) == (FAILED, ""), stderr[:2000]
    lines = stderr.splitlines()
    assert any(all(str(word) in line for word in words) for line in lines), stderr[:2000]
    assert _served() == before


def _served():
    return machine.SNAPSHOT.resolve(), machine.SNAPSHOT.read_bytes(), machine.COUNTER.read_bytes()
