"""A directory with an entry for each of nsscache's LDAP rules, and an nsscache.conf for it."""

from harness.ldif import BASE, GROUPS, USERS, entry, group_dn, unit, user, user_dn
from harness.real_nsscache import Conf
from harness.slapd import READER_DN, READER_PASSWORD

NETGROUPS, AUTOMOUNT = f"ou=Netgroups,{BASE}", f"ou=Automount,{BASE}"
KEYS = [
    f"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI{letter * 43} {letter}@example.org" for letter in "AB"
]
ALL_MAPS = "passwd, group, shadow, sshkey, netgroup, automount"

# The numbers are beneath the enterprise number that RFC 5612 keeps for examples.
SCHEMA = [
    *(
        f"attributetype ( 1.3.6.1.4.1.32473.1.{number} NAME '{name}' EQUALITY caseExactMatch"
        " SYNTAX 1.3.6.1.4.1.1466.115.121.1.15 )"
        for number, name in enumerate(
            ["sshPublicKey", "sambaSID", "fullName", "automountInformation"]
        )
    ),
    "objectclass ( 1.3.6.1.4.1.32473.2.1 NAME 'automountMap' SUP top STRUCTURAL MUST ou )",
    "objectclass ( 1.3.6.1.4.1.32473.2.2 NAME 'automount' SUP top STRUCTURAL MUST cn"
    " MAY automountInformation )",
]


def person(name, number, dn=None, **attributes):
    """Of no POSIX class, so that only the config's own filter finds it."""
    defaults = {
        "objectClass": ["account", "extensibleObject"],
        "uid": name,
        "uidNumber": number,
        "gidNumber": 3000,
        "homeDirectory": f"/data/{name}",
        "mail": f"{name}.m@example.org",
        "sambaSID": f"S-1-5-21-1-2-3-{number + 5000}",
    }
    return entry(dn or user_dn(name), **defaults | attributes)


def team(name, number, **attributes):
    classes = ["groupOfMembers", "extensibleObject"]
    sid = f"S-1-5-21-1-2-3-{number + 5000}"
    return entry(
        group_dn(name), objectClass=classes, cn=name, gidNumber=number, sambaSID=sid, **attributes
    )


def automount(name, **entries):
    dn = f"ou={name},{AUTOMOUNT}"
    return entry(dn, objectClass="automountMap", ou=name) + "".join(
        entry(f"cn={key},{dn}", objectClass="automount", cn=key, automountInformation=value)
        for key, value in entries.items()
    )


ENTRIES = "".join(
    [
        person(
            "alice",
            2001,
            gecos="Alice Archer",
            cn="not this",
            loginShell="/bin/zsh",
            userPassword="{CRYPT}$6$salt$hash",
            shadowLastChange=20000,
            shadowMin=1,
            shadowMax=90,
            shadowWarning=7,
            sshPublicKey=KEYS,
        ),
        person("bob", 2002, cn="Bob", fullName="not this", userPassword="{SSHA}c2FsdA=="),
        person("Carol Smith", 2003, fullName="Carol S", homeDirectory=None, sshPublicKey=KEYS[1]),
        person("second", 2004, uid=["first", "second"], cn="Two names"),
        person("dave", 2005, f"cn=David,{USERS}", cn="David"),
        user(
            "plain",
            2006,
            objectClass=["inetOrgPerson", "posixAccount", "extensibleObject"],
            mail="plain.m@example.org",
            sambaSID="S-1-5-21-1-2-3-7006",
        ),
        unit(f"ou=Guests,{USERS}"),
        person("guest", 2007, f"uid=guest,ou=Guests,{USERS}", cn="Guest"),
        team(
            "staff",
            3000,
            memberUid=["alice", "ghost"],
            member=[user_dn("bob"), user_dn("gone"), f"uid=alice,ou=Old,{BASE}"],
            uniqueMember=[
                f"cn=David,{USERS}",
                user_dn("alice"),
                user_dn("gone"),
                group_dn("mailed"),
            ],
        ),
        team("lab", 3001, uid="laboratory", memberUid="Carol Smith", uniqueMember=user_dn("bob")),
        team("mailed", 3002, member=[user_dn("bob@example.org"), user_dn("plain@example.org")]),
        unit(NETGROUPS),
        entry(
            f"cn=nodes,{NETGROUPS}",
            objectClass="nisNetgroup",
            cn="nodes",
            nisNetgroupTriple=["(n1,-,hpc)", "(n2,alice,)"],
            memberNisNetgroup="logins",
        ),
        entry(
            f"cn=logins,{NETGROUPS}",
            objectClass=["device", "extensibleObject"],
            cn="logins",
            nisNetgroupTriple="(l1,,)",
        ),
        unit(AUTOMOUNT),
        automount("auto.master", **{"/home": f"ldap:server:ou=auto.home,{AUTOMOUNT}"}),
        automount("auto.home", alice="-rw,soft nfs:/home/alice", bob="-ro nfs:/home/bob"),
    ]
)


def ldap_conf(folder, url, **settings):
    defaults = {
        "source": "ldap",
        "ldap_uri": url,
        "ldap_bind_dn": READER_DN,
        "ldap_bind_password": f'"{READER_PASSWORD}"',
        "root": BASE,
        "ldap_base": "ou=Users,%(root)s",
        "ldap_filter": "(uidNumber=*)",
        "ldap_retry_max": 1,
    }
    sections = {
        "group": {"ldap_base": GROUPS, "ldap_filter": "(gidNumber=*)"},
        "netgroup": {"ldap_base": NETGROUPS, "ldap_filter": "(cn=*)"},
        "automount": {"ldap_base": AUTOMOUNT, "ldap_filter": "(objectClass=automount)"},
    }
    for name, section in sections.items():
        section |= settings.pop(name, {})
    return Conf(folder, **defaults | sections | settings)
