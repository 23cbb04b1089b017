"""A real OpenLDAP server on loopback."""

import re
import signal
import socket
import subprocess
from pathlib import Path

from harness import ldif
from harness.commands import output
from harness.polling import wait_for
from harness.ports import unused_port

# slapd exempts its administrator from limits and access rules, so clients bind as the reader.
READER_DN, READER_PASSWORD = f"cn=reader,{ldif.BASE}", "reader-secret"
ADMIN_DN, ADMIN_PASSWORD = f"cn=admin,{ldif.BASE}", "admin-secret"

SKELETON = (
    ldif.entry(ldif.BASE, objectClass=["dcObject", "organization"], dc="example", o="Example")
    + ldif.entry(ldif.USERS, objectClass="organizationalUnit", ou="Users")
    + ldif.entry(ldif.GROUPS, objectClass="organizationalUnit", ou="Groups")
    + ldif.entry(
        READER_DN, objectClass="person", cn="reader", sn="reader", userPassword=READER_PASSWORD
    )
)

# Lines for `database`.
SYNCPROV = ["moduleload syncprov", "overlay syncprov"]
REFINT = ["moduleload refint", "overlay refint", "refint_attributes member"]

SCHEMAS = Path("/etc/ldap/schema")
GROUP_OF_MEMBERS = """
objectclass ( 1.3.6.1.1.1.2.18 NAME 'groupOfMembers' SUP top STRUCTURAL
    MUST cn MAY ( member $ description ) )
"""


class Slapd:
    """A server that holds `SKELETON` and `entries`, with no size limit unless `config` sets one.

    schema:    "rfc2307", or "rfc2307bis", in which posixGroup is auxiliary
    config:    global lines of slapd.conf, such as "sizelimit 10" or "access to ..."
    database:  lines for the database's section, such as "limits ..." or "overlay ..."
    tls:       an `Identity`, which turns on StartTLS at `url` and TLS at `ldaps_url`
    client_ca: the certificate of an authority; TLS clients must show one that it issued
    port:      for a client that cannot be told which
    """

    def __init__(
        self,
        folder,
        entries="",
        *,
        schema="rfc2307",
        config=(),
        database=(),
        tls=None,
        client_ca=None,
        port=None,
    ):
        self.port = port or unused_port()
        self.url = f"ldap://127.0.0.1:{self.port}"
        self.ldaps_port = unused_port() if tls else None
        self.ldaps_url = f"ldaps://127.0.0.1:{self.ldaps_port}" if tls else None
        self._folder = folder
        self._config = folder / "slapd.conf"
        # Changes go through a Unix socket, so that they work whatever `config` demands of TLS.
        self._admin_url = f"ldapi://%2Frun%2Fslapd-{self.port}"
        self._process = None

        (folder / "data").mkdir()
        (folder / "nis.schema").write_text(_nis_schema(schema))
        lines = [
            *(f"include {SCHEMAS}/{name}.schema" for name in ["core", "cosine", "inetorgperson"]),
            f"include {folder}/nis.schema",
            "modulepath /usr/lib/ldap",
            "moduleload back_mdb",
            "sizelimit unlimited",
            "localSSF 256",
            *_tls_lines(tls, client_ca),
            *config,
            "database mdb",
            f"suffix {ldif.BASE}",
            f"rootdn {ADMIN_DN}",
            f"rootpw {ADMIN_PASSWORD}",
            f"directory {folder}/data",
            "maxsize 4294967296",
            "index objectClass eq",
            *database,
        ]
        self._config.write_text("\n".join(lines) + "\n")
        output("slapadd", "-q", "-f", self._config, stdin=SKELETON + entries)

    @property
    def pid(self):
        return self._process.pid

    def log(self):
        """Every connection, bind, search and result so far."""
        return (self._folder / "log").read_text(errors="replace")

    def apply(self, records, *options):
        """Adds entries, and carries out change records."""
        bind = ["-x", "-H", self._admin_url, "-D", ADMIN_DN, "-w", ADMIN_PASSWORD]
        output("ldapmodify", "-a", *bind, *options, stdin=records)

    def slapcat(self):
        return output("slapcat", "-f", self._config)

    def start(self):
        """Also brings a stopped or killed server back, on the same ports and with the same data."""
        urls = " ".join(filter(None, [self.url, self.ldaps_url, self._admin_url]))
        with (self._folder / "log").open("a") as log:
            self._process = subprocess.Popen(
                ["slapd", "-d", "stats", "-f", self._config, "-h", urls],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        wait_for(self._is_listening, "slapd to listen")

    def stop(self):
        self._process.terminate()
        self.thaw()
        self._process.wait(60)

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait(60)

    def freeze(self):
        """The kernel goes on accepting connections, but nothing is answered."""
        self._process.send_signal(signal.SIGSTOP)
        wait_for(self._is_frozen, "slapd to freeze")

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)

    def _is_frozen(self):
        threads = Path(f"/proc/{self.pid}/task").iterdir()
        return all("T (stopped)" in (thread / "status").read_text() for thread in threads)

    def _is_listening(self):
        assert self._process.poll() is None, f"slapd has exited:\n{self.log()}"
        # slapd listens on its addresses in order, and the Unix socket is the last.
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(f"/run/slapd-{self.port}") == 0


def _nis_schema(schema):
    text = (SCHEMAS / "nis.schema").read_text()
    if schema == "rfc2307":
        return text
    assert schema == "rfc2307bis", f"unknown schema {schema}"
    posix_group = r"(?s)(NAME 'posixGroup'.*?)STRUCTURAL"
    return re.sub(posix_group, r"\1AUXILIARY", text, count=1) + GROUP_OF_MEMBERS


def _tls_lines(tls, client_ca):
    if tls:
        yield f"TLSCertificateFile {tls.certificate}"
        yield f"TLSCertificateKeyFile {tls.key}"
    if client_ca:
        yield f"TLSCACertificateFile {client_ca}"
        yield "TLSVerifyClient demand"
