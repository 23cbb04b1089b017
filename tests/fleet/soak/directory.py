"""A directory that never rests."""

import random
from collections import deque

from harness import ldif
from harness.churn import Churn

RESIDENTS = [f"resident{number}" for number in range(4)]


def stamp(tick):
    """A resident's fields all name one tick, so that a torn answer was never published. Their
    length changes, so that every later record moves in the file."""
    padded = str(tick).zfill(1 + tick * 7 % 23)
    return {"gecos": padded, "homeDirectory": f"/home/{padded}", "loginShell": f"/bin/{padded}"}


class Directory:
    """The entries of `Churn` come and go. `RESIDENTS` stay, and one is stamped at each tick."""

    def __init__(self, slapd, seed):
        self.tick = 0
        self.is_open = True
        self.may_be_full = False
        self._slapd, self._random = slapd, random.Random(seed)
        self._churn, self._waiting = Churn(ldif.BASE, "rfc2307", seed), deque()
        residents = (ldif.user(name, uid, **stamp(0)) for uid, name in enumerate(RESIDENTS, 2000))
        slapd.apply(self._churn.beginning() + "".join(residents))

    def change(self):
        """Nothing happens while slapd is dead or frozen."""
        if not self.is_open:
            return
        if not self._waiting:
            self.tick += 1
            values = stamp(self.tick).items()
            changes = "-\n".join(f"replace: {key}\n{key}: {value}\n" for key, value in values)
            dn = ldif.user_dn(self._random.choice(RESIDENTS))
            self._waiting.append(f"dn: {dn}\nchangetype: modify\n{changes}")
            self._waiting.extend(filter(None, self._churn.changes().split("\n\n")))
        while self._waiting and self._takes(self._waiting[0]):
            self._waiting.popleft()

    def is_full(self):
        """slapd reuses its free pages, so only more data shows that its disk is full."""
        name = f"ballast{self._random.getrandbits(64)}"
        entry = {"objectClass": "device", "cn": name, "description": "x" * 50_000}
        return self.is_open and not self._takes(ldif.entry(f"cn={name},{ldif.BASE}", **entry))

    def _takes(self, record):
        try:
            self._slapd.apply(record + "\n")
        except AssertionError as refusal:
            if self.may_be_full and "error (80)" in str(refusal):
                return False
            raise
        return True
