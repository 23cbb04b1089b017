"""A directory that is just large enough to have pages and mass removals."""

from harness import ldif

NAMES = [f"user{number:02}" for number in range(30)]
TEAMS = [f"team{number:02}" for number in range(15)]

USERS = "".join(ldif.user(name, 2000 + at, 5000) for at, name in enumerate(NAMES))
GROUPS = (
    ldif.group("staff", 5000)
    + ldif.group("cluster", 5001, NAMES)
    + "".join(ldif.group(team, 6000 + at, [NAMES[at]]) for at, team in enumerate(TEAMS))
)
EVERYONE = USERS + GROUPS

NEWCOMER = ldif.user("newcomer", 3000, 5000)


def leaving(names):
    return "".join(ldif.deletion(ldif.user_dn(name)) for name in names)
