"""What whosit puts on a machine, and taking it off again without whosit's help."""

import shutil
import sysconfig
from contextlib import contextmanager
from pathlib import Path

STATE = Path("/var/lib/whosit")
SNAPSHOT = STATE / "current/snapshot"
COUNTER = STATE / "counter"
CONFIG_FOLDER = Path("/etc/whosit")
NSSWITCH = Path("/etc/nsswitch.conf")
MODULE = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), "libnss_whosit.so.2")


def is_sandbox():
    return Path("/etc/whosit-sandbox").exists()


def append(path, text):
    with Path(path).open("a") as file:
        file.write(text)


def remove(path):
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def restored():
    """On leaving, whosit is gone and the local accounts and nsswitch.conf are as they were."""
    files = [NSSWITCH, Path("/etc/passwd"), Path("/etc/group"), Path("/etc/shadow")]
    before = {path: (path.read_bytes(), path.stat().st_mode) for path in files}
    try:
        yield
    finally:
        for path in [STATE, CONFIG_FOLDER, MODULE, Path("/etc/netgroup"), *files]:
            remove(path)
        for path, (content, mode) in before.items():
            path.write_bytes(content)
            path.chmod(mode)
