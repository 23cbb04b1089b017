"""What is done to a server. Each fault is a context, and is healed on leaving it."""

import os
import shutil
import signal
from contextlib import contextmanager

from harness.commands import output, run
from harness.polling import wait_for

PAGE = 4096


class Disk:
    """A file system of its own at `path`."""

    SIZE = "size=256m"

    def __init__(self, path):
        self.path = path
        path.mkdir(exist_ok=True)
        output("mount", "-t", "tmpfs", "-o", f"{self.SIZE},mode=755", "tmpfs", path)

    def shrink(self, spare_pages):
        """It cannot become smaller than what is in it, which may grow meanwhile."""

        def is_shrunk():
            size = shutil.disk_usage(self.path).used + spare_pages * PAGE
            return run("mount", "-o", f"remount,size={size}", self.path).status == 0

        wait_for(is_shrunk, f"{self.path} to shrink")

    def restore(self):
        output("mount", "-o", f"remount,{self.SIZE}", self.path)

    def close(self):
        output("umount", "--lazy", self.path)


class Victim:
    """`witness` is the process whose log tells of a full disk, if not the server itself."""

    def __init__(self, server, disk, witness=None):
        self.server, self.disk, self._witness = server, disk, witness or server

    @contextmanager
    def killed(self):
        self.server.kill()
        yield
        self.server.start()

    @contextmanager
    def frozen(self):
        os.kill(self.server.pid, signal.SIGSTOP)
        yield
        os.kill(self.server.pid, signal.SIGCONT)

    @contextmanager
    def starved(self, spare_pages):
        """Gives a check for whether a write has failed. The spare pages decide which one does."""
        before = len(self._witness.log())

        def has_failed():
            # Pruning may have made room since.
            self.disk.shrink(spare_pages)
            return self._has_failed(before)

        yield has_failed
        self.disk.restore()

    def _has_failed(self, log_from):
        return "No space left" in self._witness.log()[log_from:]


class DirectoryVictim(Victim):
    """Tells the directory's writer what to expect of slapd."""

    def __init__(self, server, disk, directory):
        super().__init__(server, disk)
        self._directory = directory

    def killed(self):
        return self._while(super().killed(), "is_open", False)

    def frozen(self):
        return self._while(super().frozen(), "is_open", False)

    def starved(self, spare_pages):
        return self._while(super().starved(spare_pages), "may_be_full", True)

    def _has_failed(self, log_from):
        return self._directory.is_full()

    @contextmanager
    def _while(self, fault, flag, value):
        setattr(self._directory, flag, value)
        with fault as given:
            yield given
        setattr(self._directory, flag, not value)


def waves(names, random):
    """Whom to starve, to kill and to freeze together. Each suffers each fault once."""
    starved, killed = random.sample(names, len(names)), random.sample(names, len(names))
    turn = random.randrange(1, len(names))
    return zip(starved, killed, killed[turn:] + killed[:turn], strict=True)
