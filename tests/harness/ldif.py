"""Directory entries as LDIF. Each function returns whole records, which join with `+`."""

import base64

BASE = "dc=example,dc=org"
USERS = f"ou=Users,{BASE}"
GROUPS = f"ou=Groups,{BASE}"


def entry(dn, **attributes):
    """A list gives an attribute several values, and None leaves it out."""
    lines = [_line("dn", dn)]
    for name, values in attributes.items():
        if values is not None:
            values = values if isinstance(values, list | tuple) else [values]
            lines += [_line(name, str(value)) for value in values]
    return "\n".join(lines) + "\n\n"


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
    if value.isascii() and value.isprintable() and value == value.strip(" :<"):
        return f"{name}: {value}"
    return f"{name}:: {base64.b64encode(value.encode()).decode()}"
