"""Random changes to a directory, and the check that `whosit serve` has kept up with them."""

import itertools
import json
import random
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import ldif
from harness.commands import BINARY, output

# No removal is a mass one, so that only the source decides what is served.
NO_GUARD = "[guard]\nmass_count = 1000000\n"


def fresh_digest(config):
    """The digest of what a full read gives now."""
    with tempfile.TemporaryDirectory() as state:
        output(BINARY, "sync", "--config", config, "--state", state)
        return json.loads(Path(state, "current/manifest.json").read_text())["digest"]


def wait_until_in_step(serve, what):
    """The full read is repeated, as a server may rewrite members a moment after a rename."""

    def is_in_step():
        digest = fresh_digest(serve.config)
        return serve.manifest()["digest"] == digest and digest

    return serve.wait_for(is_in_step, f"what a full read gives after\n{what}")


@dataclass(eq=False)
class Node:
    kind: str
    label: str
    parent: "Node | str"
    name: str = ""

    @property
    def rdn(self):
        return f"{'ou' if self.kind == 'unit' else 'cn'}={self.label}"

    @property
    def dn(self):
        return f"{self.rdn},{getattr(self.parent, 'dn', self.parent)}"

    def is_within(self, other):
        return self is other or (isinstance(self.parent, Node) and self.parent.is_within(other))


class Churn:
    """Makes change records for a tree below `top`, which has the units `a`, `b` and `out`, and the
    group `gate` in `out`. Those stay where they are, and so do a user and a group in `a`, as the
    guard would hold an empty result.

    DNs are used again and again. Names and ids never are, since the guard would hold that.
    """

    def __init__(self, top, schema, seed):
        self._random = random.Random(seed)
        self._schema = schema
        self._numbers = itertools.count(50001)
        units = [Node("unit", label, top) for label in ["a", "b", "out"]]
        self.gate = Node("group", "gate", units[-1])
        self._anchor = Node("user", "anchor", units[0])
        self._fixed = [*units, self.gate, self._anchor, Node("group", "staff", units[0])]
        self._nodes = list(self._fixed)

    def beginning(self):
        records = [self._entry(node) for node in self._fixed]
        records += [self._add(kind) for kind in ["unit"] * 3 + ["user"] * 7 + ["group"] * 4]
        return "".join(records + [self._set_members(group) for group in self._all("group")])

    def changes(self):
        """One, or a few in quick succession."""
        kinds = [self._add, self._add, self._modify, self._modify, self._delete]
        kinds += [self._rename, self._rename, self._move, self._move]
        count = self._random.choice([1, 1, 2, 4])
        return "".join(self._random.choice(kinds)() for _ in range(count))

    def _all(self, *kinds):
        return [node for node in self._nodes if node.kind in kinds]

    def _loose(self):
        """Units are few, and would seldom be drawn from among all entries."""
        loose = [node for node in self._nodes if node not in self._fixed]
        kind = self._random.choice(sorted({node.kind for node in loose}))
        return self._random.choice([node for node in loose if node.kind == kind])

    def _free_label(self, parent):
        taken = {node.label for node in self._nodes if node.parent is parent}
        labels = (f"e{number}" for number in itertools.count())
        return next(label for label in labels if label not in taken)

    def _add(self, kind=None):
        parent = self._random.choice(self._all("unit"))
        kind = kind or self._random.choice(["user", "user", "group", "unit"])
        self._nodes.append(Node(kind, self._free_label(parent), parent))
        # slapd fails to move its newest entry once that has children, so a unit is never the last.
        return self._entry(self._nodes[-1]) + (self._add("user") if kind == "unit" else "")

    def _entry(self, node):
        number = next(self._numbers)
        node.name = f"{node.kind}{number}"
        if node.kind == "unit":
            return ldif.entry(node.dn, objectClass="organizationalUnit", ou=node.label)
        own = {"cn": node.label, "gidNumber": number}
        if node.kind == "user":
            own["uidNumber"] = number
        if self._schema == "ad":
            return ldif.entry(node.dn, objectClass=node.kind, sAMAccountName=node.name, **own)
        if node.kind == "user":
            own |= {"uid": node.name, "sn": node.name, "homeDirectory": "/home"}
            return ldif.entry(node.dn, objectClass=["inetOrgPerson", "posixAccount"], **own)
        classes = ["posixGroup"] + ["groupOfMembers"] * (self._schema == "rfc2307bis")
        return ldif.entry(node.dn, objectClass=classes, description=node.name, **own)

    def _modify(self):
        node = self._random.choice(
            [it for it in self._all("user", "group") if it is not self._anchor]
        )
        if node.kind == "group":
            return self._set_members(node)
        # The last is not a path, so the user is left out.
        shell = self._random.choice(["/bin/sh", "/bin/bash", "/bin/zsh", "/bin:false"])
        return ldif.change(node.dn, "replace", "loginShell", shell)

    def _set_members(self, group):
        others = [node for node in self._all("user", "group") if node is not group]
        share = 0.8 if group is self.gate else 0.5
        members = [node for node in others if node is self._anchor or self._random.random() < share]
        if self._schema == "rfc2307":
            return ldif.change(group.dn, "replace", "memberUid", *(node.name for node in members))
        return ldif.change(group.dn, "replace", "member", *(node.dn for node in members))

    def _delete(self):
        top = self._loose()
        doomed = [node for node in self._nodes if node.is_within(top)]
        if len(self._nodes) - len(doomed) < 18:
            return self._add()
        self._nodes = [node for node in self._nodes if node not in doomed]
        deepest_first = sorted(doomed, key=lambda node: -node.dn.count(","))
        return "".join(ldif.deletion(node.dn) for node in deepest_first)

    def _rename(self):
        node = self._loose()
        return self._put(node, node.parent)

    def _move(self):
        node = self._loose()
        parents = [unit for unit in self._all("unit") if not unit.is_within(node)]
        return self._put(node, self._random.choice(parents))

    def _put(self, node, parent):
        before = node.dn
        node.label, node.parent = self._free_label(parent), parent
        return ldif.rename(before, node.rdn, parent.dn)
