"""The LDAP server that every peer reads, and the cache of its loaded database."""

import hashlib
import socket
import subprocess
import tempfile
from pathlib import Path

from .daemon import Daemon
from .directory import BASE, Directory, User

URL = "ldap://127.0.0.1"
CONFIG = Path(__file__).parent / "conf/slapd.conf"
DATABASE = "data.mdb"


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
        subprocess.run(["slapadd", "-q", "-f", _configure(draft)], input=ldif.encode(), check=True)
        draft.rename(folder)
    return folder


def start(prepared: Path, folder: Path) -> Daemon:
    """Serve a copy of the database, because the sync rounds change it."""
    folder.mkdir()
    # The file is as long as slapd.conf's maxsize, and mostly holes.
    subprocess.run(["cp", "--sparse=always", prepared / DATABASE, folder], check=True)
    command = ["slapd", "-d", "0", "-f", str(_configure(folder)), "-h", URL]
    return Daemon(command, folder / "log", _listening)


def store_gecos(user: User) -> None:
    change = f"dn: {user.dn()}\nchangetype: modify\nreplace: gecos\ngecos: {user.gecos}\n"
    command = ["ldapmodify", "-x", "-H", URL, "-D", f"cn=admin,{BASE}", "-w", "bench"]
    subprocess.run(command, input=change.encode(), stdout=subprocess.DEVNULL, check=True)


def _configure(folder: Path) -> Path:
    config = folder / "slapd.conf"
    config.write_text(f'{CONFIG.read_text()}directory "{folder}"\n')
    return config


def _listening() -> bool:
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", 389)) == 0
