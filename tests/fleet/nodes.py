"""Publishers and followers, each with a config and a state folder of its own."""

import json

from harness import ldif
from harness.commands import DONE, FAILED, Whosit
from harness.slapd import READER_DN, READER_PASSWORD

NAMES = [f"user{number:02}" for number in range(30)]
ENTRIES = ldif.group("staff", 5000) + "".join(
    ldif.user(name, 2000 + at, 5000) for at, name in enumerate(NAMES)
)
NEWCOMER = ldif.user("newcomer", 3000, 5000)


class Node:
    """`node("id", "alice")` runs whosit there, and gives a `Result`."""

    def __init__(self, folder, tables):
        self.config, self.state = folder / "whosit.toml", folder / "state"
        self.toml = "".join(f"{header}\n{_lines(table)}" for header, table in tables.items())
        self.config.write_text(self.toml)
        self.env = {"WHOSIT_CONFIG": str(self.config), "WHOSIT_STATE": str(self.state)}

    def __call__(self, *arguments):
        return Whosit()(*arguments, env=self.env)

    def ok(self, *arguments):
        return Whosit().ok(*arguments, env=self.env)

    def error(self, *arguments):
        """The message of a command that must fail."""
        status, stdout, stderr = self(*arguments)
        assert (status, stdout) == (FAILED, ""), stderr
        return stderr

    def has_user(self, name):
        return self("id", name).status == DONE

    def read(self, name):
        """The manifest, report or record of the current generation."""
        return json.loads((self.state / f"current/{name}.json").read_text())

    def snapshot(self):
        return (self.state / "current/snapshot").read_bytes()


def publisher(folder, slapd, store, key):
    (folder / "password").write_text(READER_PASSWORD)
    source = {
        "from": slapd.url,
        "base": ldif.BASE,
        "bind_dn": READER_DN,
        "password_file": folder / "password",
        "start_tls": False,
    }
    return Node(folder, {"[[source]]": source, "[store]": store, "[publish]": {"key_file": key}})


def follower(folder, store, key):
    store = {"poll_interval": 0.05} | store
    return Node(folder, {"[store]": store, "[follow]": {"trusted_keys": [f"{key}.pub"]}})


def _lines(table):
    """A key that is None is left unset."""
    pairs = [(key, value) for key, value in table.items() if value is not None]
    return "".join(f"{key} = {json.dumps(value, default=str)}\n" for key, value in pairs)
