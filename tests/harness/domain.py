"""A real Active Directory domain controller, Samba's, with LDAP, Kerberos and DNS on 127.0.0.1.

Its users and groups are in tests/labs/provision_domain.py.
"""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from harness.commands import output, run
from harness.polling import wait_for

NAME, REALM, CONTROLLER, NODE = "hpc.test", "HPC.TEST", "dc1.hpc.test", "node1.hpc.test"
BASE = "DC=hpc,DC=test"
SID = "S-1-5-21-1111111111-2222222222-3333333333"
BIND_DN, ADMIN_DN = f"CN=svc-bind,OU=People,{BASE}", f"CN=Administrator,CN=Users,{BASE}"
PASSWORD = "Lab-only-Passw0rd"
PRESETS = ["ldap-idmap", "ldap-posix", "ad-idmap", "ad-posix"]

FOLDER = Path("/run/domain")
SMB_CONF = FOLDER / "etc/smb.conf"
KEYTAB, KRB5_CONF = Path("/etc/krb5.keytab"), Path("/etc/krb5.conf")
HOSTS, RESOLV_CONF = Path("/etc/hosts"), Path("/etc/resolv.conf")

KERBEROS = f"""\
[libdefaults]
default_realm = {REALM}
rdns = false
dns_canonicalize_hostname = false
[realms]
{REALM} = {{
kdc = {CONTROLLER}
}}
"""

MODIFY_DATABASE = f"""
import sys, samba.auth, samba.param, samba.samdb
settings = samba.param.LoadParm()
settings.load("{SMB_CONF}")
system = samba.auth.system_session()
database = samba.samdb.SamDB("{FOLDER}/private/sam.ldb", session_info=system, lp=settings)
database.modify_ldif(sys.stdin.read(), ["relax:0"])
"""


class Domain:
    """`ca` is the certificate that `url` is verified with."""

    url = f"ldaps://{CONTROLLER}"

    def __init__(self, authority):
        self.ca = authority.certificate
        self._identity = authority.issue(CONTROLLER, [f"DNS:{CONTROLLER}"])

    @contextmanager
    def running(self):
        """Starts from the provisioned domain, so no change outlasts it."""
        self._unpack("small")
        hosts = HOSTS.read_text() + f"127.0.0.1 {CONTROLLER} dc1\n127.0.0.2 {NODE} node1\n"
        with _replaced({HOSTS: hosts.encode()}):
            try:
                self._start()
                yield self
            finally:
                self._kill()
                shutil.rmtree(FOLDER)

    def set_bulk(self, wanted):
        """With the bulk, OU=Bulk and the group "big" have 2,000 users and not three. Going from
        one to the other undoes all changes."""
        archive = "bulk" if wanted else "small"
        if archive != self._archive:
            with self.down():
                shutil.rmtree(FOLDER)
                self._unpack(archive)

    def restart(self):
        """Kills the controller, and brings it back with the same data."""
        self._kill()
        self._start()

    @contextmanager
    def down(self):
        self._kill()
        try:
            yield
        finally:
            self._start()

    @contextmanager
    def joined(self):
        """Meanwhile, the machine is NODE1$: it has that name and keytab, and the domain's DNS."""
        files = {
            KEYTAB: (FOLDER / "node1.keytab").read_bytes(),
            KRB5_CONF: KERBEROS.encode(),
            RESOLV_CONF: f"nameserver 127.0.0.1\nsearch {NAME}\n".encode(),
        }
        hostname = socket.gethostname()
        with _replaced(files):
            KEYTAB.chmod(0o600)
            socket.sethostname(NODE)
            try:
                yield self
            finally:
                socket.sethostname(hostname)

    def sssd_conf(self, preset, *, sssd=None, nss=None, **options):
        """One of `PRESETS`, with `options` in its domain section. None takes an option out."""
        provider, ids = preset.split("-")
        providers = {
            "ldap": {
                "ldap_schema": "ad",
                "ldap_uri": self.url,
                "ldap_search_base": BASE,
                "ldap_default_bind_dn": BIND_DN,
                "ldap_default_authtok": PASSWORD,
                "ldap_referrals": "false",
                "ldap_tls_cacert": self.ca,
            },
            "ad": {
                "ad_server": CONTROLLER,
                "dyndns_update": "false",
                "ad_maximum_machine_account_password_age": 0,
            },
        }
        settings = {
            "id_provider": provider,
            **providers[provider],
            "ldap_id_mapping": {"idmap": "true", "posix": "false"}[ids],
            # With its default time-outs, SSSD on a busy machine gives up on the group "big".
            "ldap_search_timeout": 120,
            "ldap_opt_timeout": 120,
            "timeout": 60,
        }
        sections = {
            "sssd": {"services": "nss", "domains": NAME} | (sssd or {}),
            "nss": nss or {},
            f"domain/{NAME}": settings | options,
        }
        return "".join(
            f"[{name}]\n" + "".join(f"{k} = {v}\n" for k, v in lines.items() if v is not None)
            for name, lines in sections.items()
        )

    def apply(self, records):
        """Adds entries, and carries out change records. The test must undo them."""
        output("ldapmodify", "-a", *self._bind(ADMIN_DN), stdin=records, env=self._trust())

    def apply_as_system(self, records):
        """Writes to the database itself, for what not even the administrator may change."""
        output("python3", "-c", MODIFY_DATABASE, stdin=records)

    def delete_tree(self, dn):
        output("ldapdelete", "-r", *self._bind(ADMIN_DN), dn, env=self._trust())

    @contextmanager
    def changed(self, records, undo):
        self.apply(records)
        try:
            yield
        finally:
            self.apply(undo)

    def search(self, *arguments):
        """What ldapsearch prints, for a search from the domain's root."""
        return output("ldapsearch", *self._bind(BIND_DN), "-b", BASE, *arguments, env=self._trust())

    def log(self):
        return (FOLDER / "log").read_text(errors="replace")

    def _unpack(self, archive):
        FOLDER.mkdir()
        output("tar", "-C", FOLDER, "-xf", f"/labs/domain/{archive}.tar")
        self._archive = archive

    def _start(self):
        options = {
            "server services": "ldap cldap kdc dns",
            "prefork children": 1,
            "tls cafile": self.ca,
            "tls certfile": self._identity.certificate,
            "tls keyfile": self._identity.key,
        }
        command = ["samba", "--foreground", "--no-process-group", "--debug-stdout", "-s", SMB_CONF]
        command += [f"--option={key}={value}" for key, value in options.items()]
        with (FOLDER / "log").open("a") as log:
            self._samba = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        wait_for(self._is_answering, "Samba to answer")

    def _kill(self):
        os.killpg(self._samba.pid, signal.SIGKILL)
        self._samba.wait()
        wait_for(lambda: run("pgrep", "-g", self._samba.pid).status == 1, "Samba to end")

    def _bind(self, dn):
        return ["-x", "-H", self.url, "-D", dn, "-w", PASSWORD]

    def _trust(self):
        return {"LDAPTLS_CACERT": str(self.ca)}

    def _is_answering(self):
        assert self._samba.poll() is None, f"Samba has exited:\n{self.log()}"
        listening = output("ss", "-Hltn")
        return all(f"127.0.0.1:{port} " in listening for port in [53, 88, 389, 636, 3268])


@contextmanager
def _replaced(files):
    before = {path: path.read_bytes() for path in files if path.exists()}
    try:
        for path, content in files.items():
            path.write_bytes(content)
        yield
    finally:
        for path in files:
            if path in before:
                path.write_bytes(before[path])
            else:
                path.unlink()
