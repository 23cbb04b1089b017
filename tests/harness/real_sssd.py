"""Debian's SSSD, started on an empty cache."""

import os
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from harness import machine
from harness.commands import run
from harness.polling import wait_for

CONFIG = Path("/etc/sssd/sssd.conf")
SNIPPETS = Path("/etc/sssd/conf.d")
STATE = Path("/var/lib/sss")
PIPES = ["nss", "ssh", "autofs"]


def configure(text, snippets):
    SNIPPETS.mkdir(exist_ok=True)
    for old in SNIPPETS.iterdir():
        old.unlink()
    for path, content in {CONFIG: text, **{SNIPPETS / n: c for n, c in snippets.items()}}.items():
        path.write_text(content)
        path.chmod(0o600)


@contextmanager
def running(keep_cache=False):
    """Meanwhile, SSSD answers after the local files."""
    cache = [] if keep_cache else STATE.glob("db/*")
    for old in [*cache, *STATE.glob("mc/*"), *(STATE / "pipes" / it for it in PIPES)]:
        machine.remove(old)
    Path("/run/sssd.pid").unlink(missing_ok=True)
    Path("/run/sssd/sssd.pid").unlink(missing_ok=True)
    before = machine.NSSWITCH.read_text()
    with tempfile.TemporaryFile("w+") as log:
        command = ["sssd", "--interactive", "--logger=stderr"]
        sssd = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)

        def is_listening():
            if sssd.poll() is not None:
                log.seek(0)
                raise AssertionError(f"SSSD has exited:\n{log.read()}")
            return (STATE / "pipes/nss").exists()

        try:
            wait_for(is_listening, "SSSD to listen")
            # The socket is there a moment before it answers. Once it does, it writes this file.
            wait_for((STATE / "mc/initgroups").exists, "SSSD to answer")
            machine.NSSWITCH.write_text("passwd: files sss\ngroup: files sss\nhosts: files\n")
            yield
        finally:
            machine.NSSWITCH.write_text(before)
            os.killpg(sssd.pid, signal.SIGKILL)
            sssd.wait()
            wait_for(lambda: run("pgrep", "-g", sssd.pid).status == 1, "SSSD's children to end")
