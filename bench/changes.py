"""Changes to one entry. Each is made in the model at once, and is yet to be sent to slapd."""

from typing import NamedTuple

from .directory import Directory, Group, User
from .questions import Questions


class Change(NamedTuple):
    ldif: str
    # The lookup that shows it, with its new answer.
    call: str
    question: bytes


def set_gecos(directory: Directory, index: int, gecos: str) -> Change:
    user = directory.users[index] = directory.users[index]._replace(gecos=gecos)
    ldif = f"dn: {user.dn()}\nchangetype: modify\nreplace: gecos\ngecos: {gecos}\n"
    return _about(directory, ldif, "getpwnam", user)


def add_member(directory: Directory, group: Group) -> Change:
    user = next(user for user in directory.users if group.gid not in directory.gids[user.name])
    group.members.append(user.name)
    directory.gids[user.name].add(group.gid)
    ldif = f"dn: {group.dn()}\nchangetype: modify\nadd: memberUid\nmemberUid: {user.name}\n"
    return _about(directory, ldif, "getgrouplist", user)


def delete_user(directory: Directory, index: int) -> Change:
    """Her name stays in her groups, as it does under RFC 2307."""
    user = directory.users.pop(index)
    question = Questions(directory).about_absent(user.name)
    return Change(f"dn: {user.dn()}\nchangetype: delete\n", "miss", question)


def _about(directory: Directory, ldif: str, call: str, user: User) -> Change:
    return Change(ldif, call, Questions(directory).about_user(call, user))
