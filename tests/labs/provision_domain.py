"""Makes the domain hpc.test, with every RID fixed. domain.sh runs this in a sandbox.

Usage: provision_domain.py OUTPUT_FOLDER

small.tar has three bulk users, and bulk.tar all 2,000, who slow down every search of Samba's.
"""

import shutil
import sys

import ldb
from samba.auth import system_session
from samba.dcerpc import security
from samba.ndr import ndr_pack
from samba.param import LoadParm
from samba.samdb import SamDB

from harness.commands import output
from harness.domain import BASE, FOLDER, PASSWORD, REALM, SID, SMB_CONF

SECRET = f'"{PASSWORD}"'.encode("utf-16-le")
GLOBAL, LOCAL, UNIVERSAL, DISTRIBUTION = -2147483646, -2147483644, -2147483640, 2
ENABLED, DISABLED, NO_PASSWORD, WORKSTATION = 66048, 514, 544, 69632
NEW_YEAR_2020 = 132223104000000000
FEW = [0, 1500, 1999]


def main():
    output(
        *["samba-tool", "domain", "provision", f"--targetdir={FOLDER}", "--configfile=/dev/null"],
        *[f"--realm={REALM}", "--domain=HPC", f"--domain-sid={SID}", f"--adminpass={PASSWORD}"],
        *["--host-name=dc1", "--host-ip=127.0.0.1", "--server-role=dc", "--use-rfc2307"],
        "--option=vfs objects = dfs_samba4 acl_xattr xattr_tdb",
        f"--option=xattr_tdb:file = {FOLDER}/state/xattr.tdb",
        "--option=interfaces = 127.0.0.1",
        "--option=bind interfaces only = yes",
        "--option=dns forwarder =",
        timeout=900,
    )
    directory = Directory()
    directory.db.transaction_start()
    for unit in ["People", "Groups", "Bulk", "Elsewhere"]:
        directory.db.add({"dn": f"OU={unit},{BASE}", "objectClass": "organizationalUnit"})
    add_users(directory)
    add_groups(directory)
    directory.group("big", 3040, 20040, add_bulk(directory, FEW))
    # A full controller adds these itself, from a service that the lab leaves off.
    directory.change("DC1", "servicePrincipalName", "ldap/dc1.hpc.test")
    directory.change("DC1", "servicePrincipalName", "ldap/dc1.hpc.test/hpc.test")
    directory.db.transaction_commit()
    output(
        *["samba-tool", "domain", "exportkeytab", FOLDER / "node1.keytab"],
        *["--principal=NODE1$", f"--configfile={SMB_CONF}"],
    )
    shutil.make_archive(f"{sys.argv[1]}/small", "tar", FOLDER)

    directory.db.transaction_start()
    others = add_bulk(directory, [n for n in range(2000) if n not in FEW])
    directory.change("big", "member", [directory.dns[name] for name in others])
    directory.db.transaction_commit()
    shutil.make_archive(f"{sys.argv[1]}/bulk", "tar", FOLDER)


def add_users(directory):
    user = directory.user
    user("svc-bind", 2000)
    user(
        "alice",
        2001,
        10001,
        cn="Alice Archer",
        gecos="Alice A (gecos)",
        displayName="Alice Display",
        unixHomeDirectory="/home/alice",
        loginShell="/bin/bash",
        userPrincipalName="alice@hpc.test",
        mail="a.archer@mail.test",
    )
    user(
        "Bob.Builder",
        2002,
        10002,
        cn="Builder, Bob",
        displayName="Bob Display",
        unixHomeDirectory="/home/Bob.Builder",
        loginShell="/bin/zsh",
        userPrincipalName="bob.builder@corp.test",
    )
    user("carol smith", 2003, 10003)
    user("Zoë.Müller", 2004, 10004)
    user("ÉLODIE", 2005, 10005)
    user("noposix", 2006, homeDirectory=r"\\files\noposix")
    user("uidonly", 2007, 10007, gid=None)
    user("disabled", 2008, 10008, userAccountControl=DISABLED)
    user("expired", 2009, 10009, accountExpires=NEW_YEAR_2020)
    user("otherprimary", 2010, 10010, gid=20001)
    user("dupuid1", 2011, 10011)
    user("dupuid2", 2012, 10011)
    user("orphangid", 2013, 10013, gid=29999)
    user("colon", 2014, 10014, gecos="Room 4: west, ext 12")
    user("12345", 2015, 10015)
    user("outsider", 2016, 10016, unit="Elsewhere")
    user("lowuid", 2017, 500)
    user("deep", 2018, 10018)
    user("edge", 199999, 10019)
    user("highrid", 200000, 10020)
    user("hugerid", 2400123, 10021)
    machine = {"userAccountControl": WORKSTATION, "dNSHostName": "node1.hpc.test"}
    directory.add("computer", "NODE1$", 2100, "People", "NODE1", unicodePwd=SECRET, **machine)
    directory.db.add({"dn": directory.dns["contact"], "objectClass": "contact"})


def add_groups(directory):
    group, change = directory.group, directory.change
    change("Domain Users", "gidNumber", "20000")
    change("Backup Operators", "member", directory.dns["alice"])
    researchers = [
        *["alice", "Bob.Builder", "carol smith", "Zoë.Müller", "ÉLODIE", "noposix", "disabled"],
        *["expired", "otherprimary", "outsider", "NODE1$"],
    ]
    group("research", 3001, 20001, researchers)
    change("otherprimary", "primaryGroupID", "3001", ldb.FLAG_MOD_REPLACE)
    group("HPC Admins", 3002, 20002, ["alice"], cn="Cluster administrators")
    group("Équipe.Café", 3003, 20003, ["Zoë.Müller"])
    for level, inner in enumerate(["deep", "nest0", "nest1", "nest2", "nest3", "nest4"]):
        group(f"nest{level}", 3010 + level, 20010 + level, [inner])
    group("cycle-a", 3020, 20020, ["alice"])
    group("cycle-b", 3021, 20021, ["Bob.Builder", "cycle-a"])
    change("cycle-a", "member", directory.dns["cycle-b"])
    group("nogid", 3030, None, ["alice"])
    group("above-nogid", 3031, 20031, ["nogid"])
    group("maillist", 3032, 20032, ["alice"], groupType=DISTRIBUTION)
    group("above-maillist", 3033, 20033, ["maillist"])
    group("domlocal", 3034, 20034, ["alice"], groupType=LOCAL)
    group("universal", 3035, 20035, ["alice"], groupType=UNIVERSAL)
    group("all-staff", 3036, 20036, ["Domain Users"])
    group("empty", 3037, 20037, [])
    group("faraway", 3038, 20038, ["alice"], unit="Elsewhere")
    group("above-faraway", 3039, 20039, ["faraway"])
    group("with-contact", 3041, 20042, ["dupuid1", "contact"])
    group("highgroup", 400001, 20041, ["highrid"])


def add_bulk(directory, numbers):
    names = [f"u{n:04}" for n in numbers]
    for n, name in zip(numbers, names, strict=True):
        attributes = {"uidNumber": 30000 + n, "gidNumber": 20000, "userAccountControl": NO_PASSWORD}
        directory.add("user", name, 10000 + n, "Bulk", **attributes)
    return names


class Directory:
    """The controller's database, with entries known by their account names."""

    def __init__(self):
        settings = LoadParm()
        settings.load(str(SMB_CONF))
        self.db = SamDB(f"{FOLDER}/private/sam.ldb", session_info=system_session(), lp=settings)
        self.dns = {
            "Domain Users": f"CN=Domain Users,CN=Users,{BASE}",
            "Backup Operators": f"CN=Backup Operators,CN=Builtin,{BASE}",
            "DC1": f"CN=DC1,OU=Domain Controllers,{BASE}",
            "contact": f"CN=A Contact,OU=People,{BASE}",
        }

    def user(self, name, rid, uid=None, gid=20000, unit="People", **attributes):
        defaults = {"uidNumber": uid, "gidNumber": uid and gid, "userAccountControl": ENABLED}
        self.add("user", name, rid, unit, unicodePwd=SECRET, **defaults | attributes)

    def group(self, name, rid, gid, members, unit="Groups", **attributes):
        dns = [self.dns[member] for member in members]
        defaults = {"gidNumber": gid, "member": dns, "groupType": GLOBAL}
        self.add("group", name, rid, unit, **defaults | attributes)

    def add(self, kind, name, rid, unit, cn=None, **attributes):
        rdn = (cn or name).replace(",", "\\,")
        self.dns[name] = f"CN={rdn},OU={unit},{BASE}"
        entry = {k: str(v) if isinstance(v, int) else v for k, v in attributes.items() if v}
        sid = ndr_pack(security.dom_sid(f"{SID}-{rid}"))
        entry.update(dn=self.dns[name], objectClass=kind, sAMAccountName=name, objectSid=sid)
        # "relax" allows a chosen RID.
        self.db.add(entry, ["relax:0"])

    def change(self, name, attribute, value, how=ldb.FLAG_MOD_ADD):
        message = ldb.Message(ldb.Dn(self.db, self.dns[name]))
        message[attribute] = ldb.MessageElement(value, how, attribute)
        self.db.modify(message)


main()
