"""A publisher and a follower of its endpoint, each in a root of its own."""

import json
import re
import secrets
import shutil
import time
from pathlib import Path
from typing import Any, NamedTuple

from . import slapd
from .daemon import Daemon
from .directory import Directory
from .errors import NoAnswer, WhositFailed
from .peers import SSSD_CONF, STATE, Host, run_whosit
from .probe import Mode, Probe
from .root import Root

ADDRESS = ("127.0.0.1", 9470)
SETTINGS = "etc/whosit"
QUIET_SECONDS = 0.2


class Footprint(NamedTuple):
    private_bytes: int
    resident_bytes: int
    peak_bytes: int
    descriptors: int
    mapped_files: int

    @classmethod
    def of(cls, pid: int) -> "Footprint":
        process = Path(f"/proc/{pid}")
        sizes = re.findall(r"(\w+):\s+(\d+) kB", (process / "status").read_text())
        size = {name: int(kibibytes) * 1024 for name, kibibytes in sizes}
        return cls(
            size["RssAnon"] + size["VmSwap"],
            size["VmRSS"],
            size["VmHWM"],
            len(list((process / "fd").iterdir())),
            (process / "maps").read_text().count(" /"),
        )


class Pair:
    def __init__(self, folder: Path, directory: Directory) -> None:
        self.publisher = Host(Root(folder / "publisher"), directory)
        self.follower = Host(Root(folder / "follower"), directory)
        self.token = secrets.token_hex(32)
        self.publisher.configure(SSSD_CONF)
        self._configure(self.publisher, "publisher")
        self._configure(self.follower, "follower")
        run_whosit(self.publisher.root.command("whosit", "keygen", f"/{SETTINGS}/key"))
        shutil.copy(self.publisher.root.path / SETTINGS / "key.pub", self._folder(self.follower))
        self.pids = {
            "publisher": self._serve(self.publisher, "publisher"),
            "follower": self._serve(self.follower, "follower"),
        }
        run_whosit(self.follower.root.command("whosit", "install"))
        self.follower.root.use("whosit")
        self._writer = slapd.Writer()
        self._watcher = Probe(self.follower.root)

    def change(self, ldif: str, call: str, question: bytes) -> float:
        """Seconds from sending the change until libc on the follower gives the new answer."""
        if not self._watcher.ask(call, [question]).wrong:
            raise WhositFailed(f"{call} gave the new answer before this change:\n{ldif}")
        started = time.perf_counter()
        self._writer.send(ldif)
        try:
            self._watcher.ask(call, [question], mode=Mode.UNTIL_RIGHT)
        except NoAnswer as error:
            self._writer.check()
            logs = "".join(self._log(host).read_text() for host in (self.publisher, self.follower))
            raise WhositFailed(f"this change was not seen ({error}):\n{ldif}{logs}") from error
        return time.perf_counter() - started

    def settle(self) -> None:
        """Waits out the housekeeping after a change, which would slow what is measured next."""
        before = None
        while (ticks := [_cpu_ticks(pid) for pid in self.pids.values()]) != before:
            before = ticks
            time.sleep(QUIET_SECONDS)

    def manifest(self) -> Any:
        return json.loads((self.follower.root.path / STATE / "current/manifest.json").read_text())

    def last_delta_bytes(self) -> int:
        with (self.publisher.root.path / STATE / "store/head").open() as head:
            size: int = json.loads(head.readline())["step"]["bytes"]
        return size

    def _configure(self, host: Host, role: str) -> None:
        host.configure(f"/{SETTINGS}/{role}.toml")
        token = self._folder(host) / "token"
        token.touch(0o600)
        token.write_text(self.token)

    def _serve(self, host: Host, role: str) -> int:
        command = host.root.command("whosit", "serve", "--config", f"/{SETTINGS}/{role}.toml")
        return Daemon(command, self._log(host), (host.root.path / STATE / "current").exists).pid

    @staticmethod
    def _folder(host: Host) -> Path:
        return host.root.path / SETTINGS

    @staticmethod
    def _log(host: Host) -> Path:
        return host.root.path / "var/log/whosit.log"


def _cpu_ticks(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/stat").read_text().split()[13:15]
