"""Writes each stored state that `stored/` lacks, with the whosit at hand. It changes none that is
there. docs/testing.md has the command."""

import base64
import shutil
import struct
import sys
import tempfile
from pathlib import Path

from harness import ldif, machine
from harness.certificates import Authority
from harness.commands import FAILED, HELD, Whosit, output
from harness.polling import wait_for
from harness.serve import Serve
from harness.slapd import Slapd

# States remember paths and ports, so each is written and opened in the same place.
SITE = Path("/srv/stored")
LDAP_PORT = 3890

PUBLISHER = """\
[[source]]
name = "example.org"
from = "people.ldif"
access.deny_users = ["frank"]
{further}
[[source]]
name = "ad.example"
from = "ad.ldif"
schema = "ad"

[source.rules.id_mapping]
autorid = true

[store]
url = "store"

[publish]
key_file = "key"
{shadow_key}"""
FOLLOWER = '[store]\nurl = "store"\n\n[follow]\ntrusted_keys = ["key.pub"]\n{shadow_key}'
FURTHER = """\
maps = ["passwd", "group", "shadow", "sshkey", "netgroup", "automount"]
rules.allocate_ids = {{ range_min = {0}, range_max = {0} }}
"""
FURTHER_ENTRIES = (
    ldif.entry(
        f"cn=nodes,{ldif.BASE}",
        objectClass="nisNetgroup",
        cn="nodes",
        nisNetgroupTriple="(node1,alice,lab)",
    )
    + ldif.entry(
        f"nisMapName=auto.master,{ldif.BASE}", objectClass="nisMap", nisMapName="auto.master"
    )
    + ldif.entry(
        f"cn=/net,nisMapName=auto.master,{ldif.BASE}",
        objectClass="nisObject",
        cn="/net",
        nisMapName="auto.master",
        nisMapEntry="-hosts",
    )
)

whosit = Whosit()


def windows_entry(kind, name, rid, domain=3333333333, **attributes):
    sid = bytes([1, 5, 0, 0, 0, 0, 0, 5]) + struct.pack(
        "<5I", 21, 1111111111, 2222222222, domain, rid
    )
    entry = ldif.entry(
        f"cn={name},dc=ad,dc=example", objectClass=kind, sAMAccountName=name, **attributes
    )
    return f"{entry[:-1]}objectSid:: {base64.b64encode(sid).decode()}\n\n"


class Fleet:
    """A publisher, its store, and a follower that is some generations behind."""

    def __init__(self, has_further):
        self._has_further = has_further
        self._shadow_key = 'shadow_key_file = "shadow.key"\n' if has_further else ""
        self.users = {
            "alice": {"uid": 2001, "gecos": "Zoë Liddell", "mail": "a@mail.example"},
            "bob": {"uid": 2002},
            "carol": {"uid": 2003},
            "dave": {"uid": 2004},
            "erin": {"uid": 2005, "shadowExpire": 1},
            "frank": {"uid": 2006},
            "gone": {"uid": 2007},
        }
        if has_further:
            self.users["alice"] |= {
                "userPassword": "{crypt}$6$salt$hash",
                "shadowLastChange": 20000,
                "sshPublicKey": "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5 alice",
            }
            self.users["grace"] = {"uid": None}
            (SITE / "shadow.key").write_text(output("openssl", "rand", "-hex", "32"))
        whosit.ok("keygen", SITE / "key")
        (SITE / "follower.toml").write_text(FOLLOWER.format(shadow_key=self._shadow_key))
        (SITE / "ad.ldif").write_text(
            windows_entry("user", "walt", 1105, primaryGroupID=513)
            + windows_entry("group", "everyone", 513, groupType=-2147483646)
        )

    def run(self, *arguments, node="publisher", status=0):
        result = whosit("--config", SITE / f"{node}.toml", "--state", SITE / node, *arguments)
        assert result.status == status, result
        return result.stdout

    def configure(self, first_free_id):
        further = FURTHER.format(first_free_id) if self._has_further else ""
        toml = PUBLISHER.format(further=further, shadow_key=self._shadow_key)
        (SITE / "publisher.toml").write_text(toml)

    def sync(self, status=0):
        entries = ldif.group("staff", 5000) + ldif.group("research", 5001, ["alice", "bob"])
        for name, attributes in self.users.items():
            unique_id = f"00000000-0000-4000-8000-{name.encode().hex():0>12}"
            entries += ldif.user(name, gid=5000, entryUUID=unique_id, **attributes)
        (SITE / "people.ldif").write_text(entries + FURTHER_ENTRIES * self._has_further)
        return self.run("sync", status=status)

    def live(self):
        """Five generations, which leave something in every part of the record."""
        self.configure(100000)
        self.sync()
        # From here on only the record knows the allocated id.
        self.configure(150000)
        del self.users["gone"]
        self.sync()
        self.run("sync", node="follower")
        self.users["carol"]["uid"] = 2013
        self.sync(status=HELD)
        self.run("approve", self.run("status", status=HELD).split()[-1])
        self.run("lock", "bob", "--reason", "on leave")


def fleet_1():
    """Manifest and ledger 1. A change is held."""
    fleet = Fleet(has_further=False)
    fleet.live()
    fleet.users["dave"]["uid"] = 2014
    fleet.sync(status=HELD)


def fleet_2():
    """Manifest and ledger 2: every map, and allocated ids. A rollback is in force."""
    fleet = Fleet(has_further=True)
    fleet.live()
    fleet.users["dave"]["loginShell"] = "/bin/zsh"
    fleet.sync()
    fleet.run("rollback", "5")


def host_1():
    """What is kept beside the generations, and what `install` leaves in an image."""
    state = SITE / "state"
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        entries = ldif.user("alice", 2001, 5000) + ldif.group("staff", 5000)
        identity = Authority(scratch / "ca", "Lab CA").issue()
        slapd = Slapd(scratch, entries, tls=identity, port=LDAP_PORT)
        slapd.start()
        source = f'[[source]]\nfrom = "{slapd.url}"\ntls.verify = false\n'
        (SITE / "whosit.toml").write_text(source)
        serve = Serve(scratch, source, state, files_dir=SITE / "rendered")
        serve.start()
        wait_for((SITE / "rendered/group").exists, "the rendered files")
        serve.stop()
        serve.ok("nsscache", "update")
        slapd.kill()
        assert serve.whosit("sync").status == FAILED

    before = {
        "etc/nsswitch.conf": "passwd: files sss\ngroup: files sss\nhosts: files dns\n",
        "etc/pam.d/sshd": "@include common-auth\n@include common-account\n",
        "etc/pam.d/common-auth": "auth sufficient pam_sss.so\nauth required pam_unix.so\n",
        "etc/pam.d/common-account": "account required pam_unix.so\n",
        "etc/ssh/sshd_config": "UsePAM yes\n"
        "AuthorizedKeysCommand /usr/bin/sss_ssh_authorizedkeys\n",
    }
    for name, text in before.items():
        (SITE / "before" / name).parent.mkdir(parents=True, exist_ok=True)
        (SITE / "before" / name).write_text(text)
    image = shutil.copytree(SITE / "before", SITE / "image")
    furnish(image)
    whosit.ok("install", "--root", image, "--logins", "--without-sss", "--allow-group", "staff")
    shutil.rmtree(image / "usr")


def furnish(image):
    """Lends an image the programs that `install` looks for. They are too large to be stored."""
    libraries = machine.MODULE.parent
    needed = [libraries / "libc.so.6", libraries / "libpam.so.0", Path("/usr/sbin/sshd")]
    for path in [*needed, *(libraries / "security").iterdir()]:
        copy = image / path.relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)


def main(target):
    assert machine.is_sandbox(), "this writes to /srv and /etc: run it in the sandbox"
    for write in [fleet_1, fleet_2, host_1]:
        folder = target / write.__name__.replace("_", "-")
        if folder.exists():
            continue
        machine.remove(SITE)
        SITE.mkdir()
        write()
        shutil.copytree(SITE, folder, symlinks=True)
        print(f"wrote {folder.name}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
