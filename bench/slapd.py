"""The LDAP server that every peer reads, and the cache of its loaded database."""

import hashlib
import re
import subprocess
import tempfile
from pathlib import Path

from .daemon import Daemon, listens
from .directory import BASE, Directory
from .errors import SetupFailed, say

# The sandbox's loopback has both.
ADDRESS, SECOND_ADDRESS = "127.0.0.1", "127.0.0.2"
CONFIG = Path(__file__).parent / "conf/slapd.conf"
DATABASE = "data.mdb"
MODIFY = ("ldapmodify", "-x", "-D", f"cn=admin,{BASE}", "-w", "bench", "-H")


def prepare(cache: Path, users: int) -> Path:
    """Return a folder with the directory's passwd, group and database, made on first use."""
    recipe = CONFIG.read_bytes() + Path(__file__).with_name("directory.py").read_bytes()
    folder = cache / f"directory-{users}-{hashlib.sha256(recipe).hexdigest()[:12]}"
    if folder.exists():
        return folder
    say(f"generating {users:,} users, once")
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


def start(prepared: Path, folder: Path, address: str) -> None:
    """Serve a copy of the database, because the rounds change it."""
    folder.mkdir()
    # The file is as long as slapd.conf's maxsize, and mostly holes.
    subprocess.run(["cp", "--sparse=always", prepared / DATABASE, folder], check=True)
    command = ["slapd", "-d", "0", "-f", str(_configure(folder)), "-h", url(address)]
    Daemon(command, folder / "log", listens(address, 389))


def url(address: str = ADDRESS) -> str:
    return f"ldap://{address}"


def modify(ldif: str, address: str = ADDRESS) -> None:
    command = [*MODIFY, url(address)]
    subprocess.run(command, input=ldif.encode(), stdout=subprocess.DEVNULL, check=True)


class Writer:
    """One ldapmodify for many changes, so that its start and its bind are not timed."""

    def __init__(self) -> None:
        command = [*MODIFY, url()]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)

    def send(self, ldif: str) -> None:
        assert self._process.stdin
        self._process.stdin.write(f"{ldif}\n".encode())
        self._process.stdin.flush()

    def check(self) -> None:
        if self._process.poll() is not None:
            raise SetupFailed("slapd refused a change")


def queries() -> int:
    """How many searches slapd has begun, by its own count. This is one of them."""
    counter = ("-b", "cn=Search,cn=Operations,cn=Monitor", "-s", "base", "monitorOpInitiated")
    output = subprocess.check_output(["ldapsearch", "-x", "-LLL", "-H", url(), *counter], text=True)
    return int(re.findall(r"monitorOpInitiated: (\d+)", output)[0])


def _configure(folder: Path) -> Path:
    config = folder / "slapd.conf"
    config.write_text(f'{CONFIG.read_text()}directory "{folder}"\noverlay syncprov\n')
    return config
