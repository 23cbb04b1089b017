"""A directory with all six maps, and what SSSD's clients make of it."""

import base64
import sys
from pathlib import Path

from harness import ldif
from harness.commands import output, run
from harness.ldif import BASE

SCHEMA = f"include {Path(__file__).with_suffix('.schema')}"
CLASSES = ["inetOrgPerson", "posixAccount", "shadowAccount", "ldapPublicKey"]
NETGROUPS, MOUNTS, OLD_MOUNTS = (f"ou={name},{BASE}" for name in ["Netgroups", "Mounts", "Old"])
HASH = "$6$salt$hash"

# A class of maps and its naming attribute; a class of entries, its key and its value.
NIS = "nisMap", "nisMapName", "nisObject", "cn", "nisMapEntry"
BIS = "automountMap", "automountMapName", "automount", "automountKey", "automountInformation"
OLD = "automountMap", "ou", "automount", "cn", "automountInformation"


def key(number):
    blob = b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + bytes([number]) * 32
    return f"ssh-ed25519 {base64.b64encode(blob).decode()} key{number}"


def netgroup(name, triples=(), members=(), aliases=(), parent=NETGROUPS):
    attributes = {"nisNetgroupTriple": triples, "memberNisNetgroup": members}
    return ldif.entry(
        f"cn={name},{parent}", objectClass="nisNetgroup", cn=[*aliases, name], **attributes
    )


def automount_map(schema, name, entries, parent=MOUNTS):
    map_class, map_name, entry_class, key_name, value_name = schema
    dn = f"{map_name}={name},{parent}"
    more = {map_name: name} if schema == NIS else {}
    return ldif.entry(dn, objectClass=map_class, **{map_name: name}) + "".join(
        ldif.entry(
            f"{key_name}={key},{dn}",
            objectClass=entry_class,
            **{key_name: key, value_name: value, **more},
        )
        for key, value in entries.items()
    )


def directory():
    ageing = {"shadowLastChange": 0, "shadowMin": 0, "shadowMax": 90, "shadowInactive": -1}
    return "".join(
        [
            ldif.user(
                "alice",
                10001,
                objectClass=CLASSES,
                userPassword=["{SSHA}c2VjcmV0", f"{{CRYPT}}{HASH}"],
                sshPublicKey=[key(1), key(2)],
                ipaSshPubKey=key(3),
                **ageing,
            ),
            ldif.user("bob", 10002, objectClass=CLASSES, userPassword="in-the-clear"),
            ldif.user("carol", 10003, objectClass=CLASSES, userPassword="{crypt}"),
            ldif.group("lab", 20001, ["alice"]),
            *map(ldif.unit, [NETGROUPS, MOUNTS, OLD_MOUNTS]),
            netgroup("admins", ["(-,alice,)", "(,bob,lab)"], aliases=["wheel"]),
            netgroup("nodes", ["(node1,-,)"], ["gone"]),
            netgroup("all", ["(gate,,)"], ["admins", f"cn=nodes,{NETGROUPS}"]),
            netgroup("outside", ["(far,-,)"], parent=BASE),
            automount_map(NIS, "auto.master", {"/nis": "auto.nis --timeout=60"}),
            automount_map(NIS, "auto.nis", {"/": "-rw,soft nas:/nis/&", "sw": "nas:/sw"}),
            automount_map(BIS, "auto.master", {"/bis": "auto.bis", "/-": "auto.direct"}),
            automount_map(BIS, "auto.bis", {"*": "-rw nas:/bis/&", "Sw": "a:/sw b:/sw"}),
            automount_map(BIS, "auto.direct", {"/opt/sw": "-ro nas:/opt"}),
            automount_map(
                OLD, "auto_master", {"/home": f"ldap:ou=auto.home,{OLD_MOUNTS} -nosuid"}, OLD_MOUNTS
            ),
            automount_map(OLD, "auto.home", {"/": "nas:/home/&"}, OLD_MOUNTS),
        ]
    )


def triples(*names):
    """By getent. The order means nothing."""
    found = {name: run("getent", "netgroup", name) for name in names}
    return {
        name: sorted(result.stdout.replace("( ,", "(,").split()[1:])
        for name, result in found.items()
        if result.status == 0
    }


def automounts_of_sssd(*names):
    """Through the library that autofs loads, which takes `/` for the wildcard."""
    lines = output(sys.executable, "-c", _LIST_MAPS, *names).replace(" / ", " * ")
    return sorted(lines.splitlines())


_LIST_MAPS = """
import ctypes, glob, sys
sss = ctypes.CDLL(*glob.glob("/usr/lib/*/sssd/modules/libsss_autofs.so"))
for name in sys.argv[1:]:
    walk, key, value = ctypes.c_void_p(), ctypes.c_char_p(), ctypes.c_char_p()
    if sss._sss_setautomntent(name.encode(), ctypes.byref(walk)) == 0:
        while sss._sss_getautomntent_r(ctypes.byref(key), ctypes.byref(value), walk) == 0:
            print(name, key.value.decode(), value.value.decode())
"""
