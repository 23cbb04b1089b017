"""A directory with FreeIPA's layout, for slapd."""

import uuid
from pathlib import Path

from harness import ldif
from harness.ldif import BASE

DOMAIN, REALM, HOST = "example.org", "EXAMPLE.ORG", "node1.example.org"
SCHEMA = Path(__file__).with_name("freeipa.schema")

ACCOUNTS, COMPAT, TRUSTS = (f"cn={name},{BASE}" for name in ["accounts", "compat", "trusts"])
USERS, GROUPS, COMPUTERS, ROLES, VIEWS = (
    f"cn={name},{ACCOUNTS}" for name in ["users", "groups", "computers", "roles", "views"]
)
PROVISIONING = f"cn=accounts,cn=provisioning,{BASE}"
STAGED, PRESERVED = (f"cn={name} users,{PROVISIONING}" for name in ["staged", "deleted"])
HOST_DN = f"fqdn={HOST},{COMPUTERS}"

FIRST_ID = 1_234_400_000
UIDS = {name: FIRST_ID + at for at, name in enumerate(["alice", "bob", "deep", "locked"], 1)}
# The group, its gid if it is a POSIX group, and its members.
MEMBERS = {
    "ipausers": (None, list(UIDS)),
    "research": (FIRST_ID + 100, ["alice", "locked"]),
    "plain": (None, ["bob"]),
    "above-plain": (FIRST_ID + 101, ["plain"]),
    "everyone": (FIRST_ID + 102, ["ipausers"]),
    "nest0": (FIRST_ID + 200, ["deep"]),
    **{f"nest{level}": (FIRST_ID + 200 + level, [f"nest{level - 1}"]) for level in range(1, 6)},
}


def dn(name):
    return f"cn={name},{GROUPS}" if name in MEMBERS else f"uid={name},{USERS}"


def directory():
    containers = [ACCOUNTS, USERS, GROUPS, COMPUTERS, ROLES, VIEWS, TRUSTS, f"cn=ad,{TRUSTS}"]
    containers += [COMPAT, f"cn=users,{COMPAT}", f"cn=groups,{COMPAT}"]
    containers += [f"cn=provisioning,{BASE}", PROVISIONING, STAGED, PRESERVED]
    return "".join(
        [
            *(entry(container, ["nsContainer"]) for container in containers),
            *(_user(USERS, name, uid) + _private_group(name, uid) for name, uid in UIDS.items()),
            *(_group(name, *rest) for name, rest in MEMBERS.items()),
            _user(STAGED, "staged", FIRST_ID + 10),
            _user(PRESERVED, "preserved", FIRST_ID + 11),
            _compat_tree(),
            entry(f"cn=helpdesk,{ROLES}", ["nestedGroup"], member=dn("alice")),
            entry(HOST_DN, ["ipaHost"]),
        ]
    )


def entry(dn, classes, **attributes):
    """It has the value that its RDN names."""
    attribute, value = dn.partition(",")[0].split("=")
    return ldif.entry(dn, objectClass=classes, **{attribute: value}, **attributes)


def _user(container, name, uid):
    return entry(
        f"uid={name},{container}",
        ["inetOrgPerson", "posixAccount", "krbPrincipalAux", "ipaObject"],
        **_posix_account(name, uid),
        **_ipa_object(name),
        mail=f"{name}@mail.test",
        krbPrincipalName=f"{name}@{REALM}",
        nsAccountLock="TRUE" if name == "locked" or container != USERS else None,
    )


def _private_group(name, gid):
    classes = ["mepManagedEntry", "posixGroup", "ipaObject"]
    attributes = _ipa_object(f"{name}'s group")
    return entry(f"cn={name},{GROUPS}", classes, gidNumber=gid, mepManagedBy=dn(name), **attributes)


def _group(name, gid, members):
    classes = ["ipaUserGroup", "ipaObject", *(["posixGroup"] if gid else [])]
    members = [dn(member) for member in members]
    return entry(dn(name), classes, gidNumber=gid, member=members, **_ipa_object(name))


def _compat_tree():
    """The server repeats its accounts here in the form of RFC 2307."""
    classes = ["inetOrgPerson", "posixAccount"]
    users = [
        entry(f"uid={name},cn=users,{COMPAT}", classes, **_posix_account(name, uid))
        for name, uid in UIDS.items()
    ]
    gid, members = MEMBERS["research"]
    classes = ["groupOfMembers", "posixGroup"]
    group = entry(f"cn=research,cn=groups,{COMPAT}", classes, gidNumber=gid, memberUid=members)
    return "".join(users) + group


def _posix_account(name, uid):
    return {
        **dict.fromkeys(["cn", "sn", "gecos"], name.title()),
        **dict.fromkeys(["uidNumber", "gidNumber"], uid),
        "homeDirectory": f"/home/{name}",
        "loginShell": "/bin/sh",
    }


def _ipa_object(name):
    unique_id = uuid.uuid5(uuid.NAMESPACE_X500, name)
    return {"ipaUniqueID": unique_id, "memberOf": [dn(group) for group in _groups_above(name)]}


def _groups_above(name):
    """The server keeps memberOf, which lists indirect groups too."""
    for group, (_, members) in MEMBERS.items():
        if name in members:
            yield group
            yield from _groups_above(group)
