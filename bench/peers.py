"""The systems under comparison, and how each one is set up."""

import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from pathlib import Path

from . import probe, slapd
from .daemon import Daemon
from .directory import Directory
from .errors import WhositFailed
from .root import Root

SOURCES = Path(__file__).parent
SSSD_CONF = "/etc/sssd/sssd.conf"
NSSCACHE_CONF = "/etc/nsscache.conf"
NSCD_SOCKET = "/run/nscd/socket"
STATE = "var/lib/whosit"
WHOSIT_SYNC = ("whosit", "sync", "--config", SSSD_CONF)


class Keys(Enum):
    WHOLE = auto()  # drawn from the whole directory
    WARM = auto()  # drawn from a small set that is already in the peer's cache
    COLD = auto()  # never asked before


@dataclass
class Host:
    """A root in which one peer answers, and the daemons that it takes."""

    root: Root
    directory: Directory
    # Of the slapd that serves the directory.
    address: str = slapd.ADDRESS
    daemons: list[Daemon] = field(default_factory=list)

    def configure(self, target: str) -> None:
        file = self.root.path / target.lstrip("/")
        file.parent.mkdir(exist_ok=True)
        text = (SOURCES / "conf" / file.name).read_text()
        file.write_text(text.replace(slapd.url(), slapd.url(self.address)))
        file.chmod(0o600)

    def start(self, socket: str, *command: str) -> None:
        path = self.root.path / socket.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        log = self.root.path / f"var/log/{command[0]}.log"
        self.daemons.append(Daemon(self.root.command(*command), log, path.is_socket))

    def stop(self) -> None:
        while self.daemons:
            self.daemons.pop().stop()


@dataclass(frozen=True)
class Peer:
    label: str
    set_up: Callable[[Host], None]
    keys: Keys = Keys.WHOLE
    lists_users: bool = True

    def start(self, folder: Path, directory: Directory, address: str = slapd.ADDRESS) -> Host:
        host = Host(Root(folder), directory, address)
        self.set_up(host)
        return host


def compile_programs() -> None:
    """Put the probe and the constant module in the sandbox's /usr, which every root shares."""
    gcc = ["gcc", "-O2", "-Wall", "-Wextra", "-Werror"]
    module = "/usr/lib/libnss_floor.so.2"
    subprocess.run([*gcc, "-pthread", "-o", probe.PROGRAM, SOURCES / "probe.c"], check=True)
    subprocess.run([*gcc, "-shared", "-fPIC", "-o", module, SOURCES / "floor.c"], check=True)


def run_whosit(command: list[str]) -> None:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise WhositFailed(f"`{' '.join(command)}` exited {result.returncode}:\n{result.stderr}")


def _floor(host: Host) -> None:
    host.root.use("floor")


def _whosit(host: Host) -> None:
    host.configure(SSSD_CONF)
    run_whosit(host.root.command(*WHOSIT_SYNC))
    run_whosit(host.root.command("whosit", "install"))
    host.root.use("whosit")


def _files(host: Host) -> None:
    host.directory.save(host.root.path / "etc")


def _sssd(host: Host) -> None:
    host.configure(SSSD_CONF)
    host.root.copy_in("var/lib/sss")
    (host.root.path / "run/sssd").mkdir()
    host.start("/var/lib/sss/pipes/nss", "sssd", "--interactive", "--logger=stderr")
    host.root.use("sss")


def _nslcd(host: Host) -> None:
    host.configure("/etc/nslcd.conf")
    host.start("/run/nslcd/socket", "nslcd", "--nofork")
    host.root.use("ldap")


def _nscd(host: Host, shared: str = "yes") -> None:
    _nslcd(host)
    host.configure("/etc/nscd.conf")
    conf = host.root.path / "etc/nscd.conf"
    conf.write_text(re.sub(r"(?m)^(shared \w+) yes$", rf"\1 {shared}", conf.read_text()))
    host.start(NSCD_SOCKET, "nscd", "--foreground")


def _whosit_socket(host: Host) -> None:
    """With no module, so that a lookup that misses the socket is a wrong answer."""
    host.configure(SSSD_CONF)
    run_whosit(host.root.command(*WHOSIT_SYNC))
    host.start(NSCD_SOCKET, "whosit", "serve", "--nscd-only")


def _libnss_cache(host: Host) -> None:
    host.configure(NSSCACHE_CONF)
    subprocess.run(host.root.command("nsscache", "update", "--full"), check=True)
    host.root.use("cache")


PEERS = {
    "floor": Peer("Floor (constant module)", _floor, lists_users=False),
    "whosit": Peer("whosit", _whosit),
    "files": Peer("glibc's `files`", _files),
    "sssd-warm": Peer("SSSD, warm memcache", _sssd, Keys.WARM, lists_users=False),
    "sssd-cold": Peer("SSSD, cold", _sssd, Keys.COLD, lists_users=False),
    "nslcd": Peer("nslcd", _nslcd),
    "nscd": Peer("nscd over nslcd, warm", _nscd, Keys.WARM),
    "libnss-cache": Peer("libnss-cache", _libnss_cache),
}
SOCKET_PEERS = {
    "whosit": Peer("whosit's socket", _whosit_socket, lists_users=False),
    "nscd": Peer("nscd, `shared no`", partial(_nscd, shared="no"), Keys.WARM, lists_users=False),
}
