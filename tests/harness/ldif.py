"""Directory entries as LDIF. Each function returns whole records, which join with `+`."""

import base64
import struct

BASE = "dc=example,dc=org"
USERS = f"ou=Users,{BASE}"
GROUPS = f"ou=Groups,{BASE}"


def entry(dn, **attributes):
    """A list gives an attribute several values, and None leaves it out."""
    lines = [_line("dn", dn)]
    for name, values in attributes.items():
        if values is not None:
            values = values if isinstance(values, list | tuple) else [values]
            lines += [_line(name, value) for value in values]
    return "\n".join(lines) + "\n\n"


def unit(dn):
    return entry(dn, objectClass="organizationalUnit", ou=dn.split(",")[0].removeprefix("ou="))


def sid(text):
    """The value of an objectSid, from `S-1-5-...`."""
    parts = [int(part) for part in text.split("-")[3:]]
    return bytes([1, len(parts), 0, 0, 0, 0, 0, 5]) + struct.pack(f"<{len(parts)}I", *parts)


def user_dn(name):
    return f"uid={name},{USERS}"


def group_dn(name):
    return f"cn={name},{GROUPS}"


def user(name, uid, gid=None, **attributes):
    defaults = {
        "objectClass": ["inetOrgPerson", "posixAccount"],
        "uid": name,
        "cn": name,
        "sn": name,
        "uidNumber": uid,
        "gidNumber": uid if gid is None else gid,
        "homeDirectory": f"/home/{name}",
        "loginShell": "/bin/bash",
    }
    return entry(user_dn(name), **defaults | attributes)


def group(name, gid, members=(), **attributes):
    """An RFC 2307 group, whose members are names."""
    defaults = {"objectClass": "posixGroup", "cn": name, "gidNumber": gid, "memberUid": members}
    return entry(group_dn(name), **defaults | attributes)


def bis_group(name, gid, members=(), **attributes):
    """An RFC 2307bis group, whose members are DNs. With `gid` None it is not a POSIX group."""
    classes = ["groupOfMembers"] + ([] if gid is None else ["posixGroup"])
    defaults = {"objectClass": classes, "cn": name, "gidNumber": gid, "member": members}
    return entry(group_dn(name), **defaults | attributes)


def change(dn, operation, attribute, *values):
    """A change record that does "add", "replace" or "delete" to one attribute."""
    return entry(dn, changetype="modify", **{operation: attribute, attribute: values})


def deletion(dn):
    return entry(dn, changetype="delete")


def rename(dn, rdn, parent=None):
    return entry(dn, changetype="modrdn", newrdn=rdn, deleteoldrdn=1, newsuperior=parent)


def _line(name, value):
    if not isinstance(value, bytes):
        text = str(value)
        if text.isascii() and text.isprintable() and text == text.strip(" :<"):
            return f"{name}: {text}"
        value = text.encode()
    return f"{name}:: {base64.b64encode(value).decode()}"
