"""The LDAP server that every peer reads, and the cache of its loaded database."""

import hashlib
import re
import socket
import subprocess
import tempfile
from pathlib import Path

from .daemon import Daemon
from .directory import BASE, Directory
from .errors import SetupFailed

URL = "ldap://127.0.0.1"
CONFIG = Path(__file__).parent / "conf/slapd.conf"
DATABASE = "data.mdb"
MODIFY = ("ldapmodify", "-x", "-H", URL, "-D", f"cn=admin,{BASE}", "-w", "bench")


def prepare(cache: Path, users: int) -> Path:
    """Return a folder with the directory's passwd, group and database, made on first use."""
    recipe = CONFIG.read_bytes() + Path(__file__).with_name("directory.py").read_bytes()
    folder = cache / f"directory-{users}-{hashlib.sha256(recipe).hexdigest()[:12]}"
    if folder.exists():
        return folder
    directory = Directory.generate(users)
    with tempfile.TemporaryDirectory(dir=cache) as temporary:
        draft = Path(temporary, "draft")
        draft.mkdir()
        directory.save(draft)
        ldif = "".join(directory.ldif())
        command = ["slapadd", "-q", "-w", "-b", BASE, "-f", str(_configure(draft))]
        subprocess.run(command, input=ldif.encode(), check=True)
        draft.rename(folder)
    return folder


def start(prepared: Path, folder: Path) -> Daemon:
    """Serve a copy of the database, because the rounds change it."""
    folder.mkdir()
    # The file is as long as slapd.conf's maxsize, and mostly holes.
    subprocess.run(["cp", "--sparse=always", prepared / DATABASE, folder], check=True)
    command = ["slapd", "-d", "0", "-f", str(_configure(folder)), "-h", URL]
    return Daemon(command, folder / "log", _listening)


def modify(ldif: str) -> None:
    subprocess.run(MODIFY, input=ldif.encode(), stdout=subprocess.DEVNULL, check=True)


class Writer:
    """One ldapmodify for many changes, so that its start and its bind are not timed."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(MODIFY, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)

    def send(self, ldif: str) -> None:
        assert self._process.stdin
        self._process.stdin.write(f"{ldif}\n".encode())
        self._process.stdin.flush()

    def check(self) -> None:
        if self._process.poll() is not None:
            raise SetupFailed("slapd refused a change")

    def close(self) -> None:
        self._process.communicate()


def queries() -> int:
    """How many searches slapd has begun, by its own count. This is one of them."""
    counter = ("-b", "cn=Search,cn=Operations,cn=Monitor", "-s", "base", "monitorOpInitiated")
    output = subprocess.check_output(["ldapsearch", "-x", "-LLL", "-H", URL, *counter], text=True)
    return int(re.findall(r"monitorOpInitiated: (\d+)", output)[0])


def _configure(folder: Path) -> Path:
    config = folder / "slapd.conf"
    config.write_text(f'{CONFIG.read_text()}directory "{folder}"\noverlay syncprov\n')
    return config


def _listening() -> bool:
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", 389)) == 0
