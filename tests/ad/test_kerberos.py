"""Binds by Kerberos, with a keytab."""

import select
import shutil
import socket
import ssl
from pathlib import Path

import pytest
from tests.ldap.listener import Listener, message, replies, result

from harness.commands import output
from harness.domain import CONTROLLER, KERBEROS, KEYTAB, PASSWORD, REALM
from member import Member, with_hosts

PLAIN = f"ldap://{CONTROLLER}"


@pytest.fixture
def keytab(tmp_path):
    """Writes a keytab with a key, made from a password, for each principal."""

    def keytab(*principals, password=PASSWORD):
        path = tmp_path / "own.keytab"
        path.unlink(missing_ok=True)
        entries = "".join(
            f"addent -password -p {principal} -k 1 -e aes256-cts\n{password}\n"
            for principal in principals
        )
        output("ktutil", stdin=f"{entries}wkt {path}\n")
        return path

    return keytab


@pytest.fixture
def krb5_conf(tmp_path):
    """The environment for a krb5.conf with this text."""

    def krb5_conf(text):
        (tmp_path / "krb5.conf").write_text(text)
        return {"KRB5_CONFIG": str(tmp_path / "krb5.conf")}

    return krb5_conf


def tap(heard, change=lambda data: data):
    """A relay to the controller. It keeps all that passes, and may change what comes back."""

    def serve(client):
        with socket.create_connection(("127.0.0.1", 389)) as server:
            while True:
                sender = select.select([client, server], [], [])[0][0]
                if not (data := sender.recv(1 << 16)):
                    return
                heard.extend(data)
                if sender is client:
                    server.sendall(data)
                else:
                    client.sendall(change(data))

    return serve


@pytest.mark.parametrize(
    ("url", "settings"), [(PLAIN, ""), (PLAIN, "start_tls = true"), (f"ldaps://{CONTROLLER}", "")]
)
def test_the_machines_keytab_is_all_that_a_bind_needs(member, url, settings):
    assert "plain text" not in member.reads(url, settings)


def test_the_kdc_is_found_by_dns_without_a_krb5_conf(member, krb5_conf):
    with with_hosts(f"{CONTROLLER}."):
        member.reads(PLAIN, env=krb5_conf(""))


@pytest.mark.bulk
def test_nothing_is_readable_on_the_wire(member):
    heard = bytearray()
    with Listener(tap(heard)) as relay:
        member.reads(f"{PLAIN}:{relay.port}")
    assert b"GSSAPI" in heard
    assert len(heard) > 100_000
    assert not any(text in heard for text in [b"alice", b"sAMAccountName", b"DC=hpc"])


@pytest.mark.bulk
def test_a_reply_that_was_changed_on_the_way_is_refused(member):
    heard = bytearray()

    def damage(data):
        return data[:-1] + bytes([data[-1] ^ 1]) if len(heard) > 50_000 else data

    with Listener(tap(heard, damage)) as relay:
        assert "seal is broken" in member.fails(f"{PLAIN}:{relay.port}")


def test_a_ticket_does_not_pass_through_another_tls_connection(member, domain, authority):
    front = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    front.load_cert_chain(*authority.issue(CONTROLLER, [f"DNS:{CONTROLLER}"]))
    back = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    back.load_verify_locations(domain.ca)

    def proxy(client):
        with (
            front.wrap_socket(client, server_side=True) as near,
            socket.create_connection(("127.0.0.1", 636)) as server,
            back.wrap_socket(server, server_hostname=CONTROLLER) as far,
        ):
            for _step in range(3):
                if request := near.recv(1 << 16):
                    far.sendall(request)
                    near.sendall(far.recv(1 << 16))

    with Listener(proxy) as relay:
        error = member.fails(f"ldaps://{CONTROLLER}:{relay.port}")
    assert "the server refused the ticket" in error
    assert "80090346" in error  # SEC_E_BAD_BINDINGS


def test_a_server_that_accepts_without_proving_itself_is_refused(member):
    with Listener(replies(message(1, result(0x61)))) as server:
        assert "does not keep to the steps" in member.fails(f"{PLAIN}:{server.port}")


def test_the_users_own_tickets_are_neither_used_nor_touched(member, keytab, tmp_path):
    cache = tmp_path / "cache"
    env = {"KRB5CCNAME": f"FILE:{cache}"}
    output("kinit", "-k", "NODE1$", env=env)
    before = cache.read_bytes()
    stale = keytab(f"NODE1$@{REALM}", password="an older one")
    assert "key is out of date" in member.fails(PLAIN, kerberos={"keytab_file": stale}, env=env)
    member.reads(PLAIN, env=env)
    assert cache.read_bytes() == before


@pytest.mark.parametrize(
    "settings",
    [
        {"principal": f"svc-bind@{REALM}"},
        {"principal": "SVC-BIND"},
        {"principal": "svc-bind", "realm": REALM},
        {},
    ],
)
def test_a_usable_principal_is_chosen_among_others(member, keytab, settings):
    path = keytab(f"host/node1.hpc.test@{REALM}", f"GONE$@{REALM}", f"svc-bind@{REALM}")
    member.reads(PLAIN, kerberos={"keytab_file": path, **settings})


def test_the_hostname_says_which_computer_this_is(member, keytab):
    path = keytab(f"NODE1$@{REALM}", f"DC1$@{REALM}", password="wrong")
    for hostname, account in [({}, "NODE1$"), ({"hostname": CONTROLLER}, "DC1$")]:
        error = member.fails(PLAIN, kerberos={"keytab_file": path, **hostname})
        assert f"cannot log in as {account}@{REALM}" in error


@pytest.mark.parametrize(
    ("content", "said"),
    [(None, "No such file"), (b"", "not a keytab"), (b"\5\2", "holds no key")],
)
def test_a_bad_keytab_is_named(member, tmp_path, content, said):
    path = tmp_path / "bad.keytab"
    if content is not None:
        path.write_bytes(content)
    error = member.fails(PLAIN, kerberos={"keytab_file": path})
    assert all(text in error for text in [str(path), said, "join this machine"])


def test_a_keytab_that_only_root_may_read_is_named(domain, whosit, public_path):
    shutil.chown(public_path, "nobody")
    member = Member(domain, whosit, public_path)
    error = member.fails(PLAIN, user="nobody", env={"WHOSIT_STATE": str(public_path / "state")})
    assert f"{KEYTAB}: cannot read the keytab: Permission denied" in error


def test_a_principal_with_no_key_is_told_those_that_have_one(member):
    error = member.fails(PLAIN, kerberos={"principal": "host/node1", "realm": REALM})
    assert f"no key for host/node1@{REALM}" in error
    assert f"such as NODE1$@{REALM}" in error


@pytest.mark.parametrize(
    ("principal", "said"),
    [(f"GONE$@{REALM}", "knows no such account"), (f"disabled@{REALM}", "disabled or locked")],
)
def test_an_account_that_cannot_log_in_is_tried_for_one_server_only(
    member, keytab, principal, said
):
    error = member.fails(
        [PLAIN, f"ldaps://{CONTROLLER}"], kerberos={"keytab_file": keytab(principal)}
    )
    assert error.count(said) == 1


@pytest.mark.parametrize(
    ("host", "said"), [("127.0.0.1", "not its address"), ("localhost", "no such service")]
)
def test_a_server_that_the_kdc_does_not_know_gives_way_to_the_next(member, host, said):
    warnings = member.reads([f"ldap://{host}", PLAIN])
    assert f"no ticket for ldap/{host}" in warnings
    assert said in warnings


def test_a_wrong_clock_is_named(member, krb5_conf, tmp_path):
    source = """
        #include <sys/time.h>
        #include <time.h>
        int gettimeofday(struct timeval *now, void *zone) {
            *now = (struct timeval){time(0) + 3600, 0};
            return 0;
        }
    """
    output("gcc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "clock.so", stdin=source)
    env = krb5_conf(KERBEROS.replace("rdns", "kdc_timesync = 0\nrdns"))
    assert "by NTP" in member.fails(PLAIN, env=env | {"LD_PRELOAD": str(tmp_path / "clock.so")})


def test_a_kdc_that_hangs_costs_a_time_out(member, krb5_conf):
    with Listener(replies()) as kdc, socket.socket(type=socket.SOCK_DGRAM) as deaf:
        deaf.bind(("127.0.0.1", kdc.port))
        env = krb5_conf(KERBEROS.replace(f"kdc = {CONTROLLER}", f"kdc = 127.0.0.1:{kdc.port}"))
        error = member.fails(PLAIN, "reply_timeout = 1", env=env)
    assert "timed out after 1 s while asking the KDC" in error


def test_only_a_kerberos_bind_needs_the_library(member):
    (library,) = Path("/usr/lib").glob("*/libgssapi_krb5.so.2.*")
    output("mount", "--bind", "/dev/null", library)
    try:
        error = member.fails(PLAIN)
    finally:
        output("umount", "--lazy", library)
    assert "install libgssapi-krb5-2 (Debian, Ubuntu) or krb5-libs (RHEL)" in error
