"""The names and ids of tests/labs/provision_domain.py."""

USERS = [
    *["alice", "Bob.Builder", "carol smith", "Zoë.Müller", "ÉLODIE", "noposix", "uidonly"],
    *["disabled", "expired", "dupuid1", "orphangid", "12345", "outsider", "lowuid", "deep"],
    *["edge", "NODE1$", "DC1$", "svc-bind", "Administrator", "Guest", "krbtgt"],
    *["u0000", "u1500", "u1999"],
]
HIGH_RIDS = ["highrid", "hugerid"]
ALIASES = [
    *["ALICE", "bob.builder", "élodie", "ZOË.MÜLLER", "alice@hpc.test", "alice@HPC.TEST"],
    *["Bob.Builder@hpc.test", "HPC\\alice", "hpc\\Bob.Builder", "hpc.test\\alice", "alice@HPC"],
    *["bob.builder@corp.test", "BOB.BUILDER@CORP.TEST", "a.archer@mail.test", "carol_smith"],
    *["nosuch", "alice@nosuch.test", "research", "A Contact"],
]
# This one comes last. It teaches SSSD's cache that Domain Users is in all-staff, and from then on
# SSSD grants that group to users who would not get it on an empty cache.
LAST = "otherprimary"
EVERYONE = [*USERS, *HIGH_RIDS, *ALIASES, LAST]

DOMAIN_USERS, RESEARCH, NEST0, ALL_STAFF, FARAWAY = 513, 3001, 3010, 3036, 3038


def mapped(rid):
    """The id of a RID below 200000, under the default settings."""
    return 1940600000 + rid
