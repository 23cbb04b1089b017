"""The password socket of `serve`, asked as the PAM module asks it."""

import os
import re
import signal
import socket
import ssl
import struct
from contextlib import ExitStack
from pathlib import Path

import pytest
from tests.ldap import listener

from harness import domain as ad
from harness import ldif
from harness.certificates import Authority
from harness.serve import swap
from login.people import password

ACCEPTED, WRONG, REFUSED, TOO_MANY, UNAVAILABLE = b"Y", b"N", b"R", b"L", b"U"
ALICE, BOB = 2001, 2002
ALICE_DN = ldif.user_dn("alice")
PEOPLE = "".join(
    ldif.user(name, uid, userPassword=password(name))
    for name, uid in [("alice", ALICE), ("bob", BOB)]
)
TRIES = 10
MODULE_PATIENCE = 10


def connect(serve, uid=0):
    client = socket.socket(socket.AF_UNIX)
    os.seteuid(uid)
    try:
        client.connect(str(serve.state / "password.sock"))
    finally:
        os.seteuid(0)
    client.settimeout(MODULE_PATIENCE)
    return client


def check(serve, name, secret=None, uid=0):
    """By default with her own password, and as root."""
    name, secret = name.encode(), (password(name) if secret is None else secret).encode()
    with connect(serve, uid) as client:
        client.sendall(struct.pack("<BHH", 1, len(name), len(secret)) + name + secret)
        return client.recv(1)


def binds(slapd, name="alice"):
    return slapd.log().count(f'BIND dn="{ldif.user_dn(name)}" method=128')


def source_of(*urls, ca, more=""):
    """It is read anonymously."""
    toml = f'[[source]]\nfrom = {list(urls)}\nbase = "{ldif.BASE}"\n'
    return f'{toml}tls.ca_file = "{ca}"\n{more}\n'


@pytest.fixture
def start(start_serve):
    return lambda toml, **options: start_serve(toml, check_passwords=True, **options)


@pytest.fixture
def serve(start, source):
    return start(source)


def test_only_her_own_password_is_accepted(serve, slapd):
    assert check(serve, "alice") == ACCEPTED
    assert check(serve, "alice", password("bob")) == WRONG
    for secret in ["", "\0", password("alice") + "\0more", "x" * 1025]:
        assert check(serve, "alice", secret) == REFUSED
    assert check(serve, password("bob"), "typed at the wrong prompt") == REFUSED
    assert binds(slapd) == 2

    assert 'password refused: the password is wrong user="alice" caller=0' in serve.log()
    stored = b"".join(it.read_bytes() for it in serve.state.rglob("*") if it.is_file())
    assert b"pass phrase" not in stored + serve.log().encode()
    results = {"accepted": 1, "wrong": 1, "refused": 5, "unavailable": 0}
    assert {
        it: serve.metric("whosit_password_checks_total", result=it) for it in results
    } == results
    assert b"alice" not in serve.get("/metrics").body
    assert re.search(r"core file size +0 +0 ", Path(f"/proc/{serve.pid}/limits").read_text())


def test_whoever_may_not_log_in_is_refused_without_a_bind(serve, slapd):
    serve.ok("lock", "alice")
    assert check(serve, "alice") == REFUSED
    slapd.apply(ldif.change(ldif.user_dn("bob"), "replace", "shadowExpire", 1))
    serve.wait_for(lambda: serve.manifest()["generation"] == 3, "bob's expiry")
    assert check(serve, "bob") == REFUSED
    assert (binds(slapd), binds(slapd, "bob")) == (0, 0)


def test_a_user_checks_only_her_own_password_and_starves_nobody(serve, slapd):
    assert check(serve, "bob", uid=BOB) == ACCEPTED
    assert check(serve, "alice", uid=BOB) == REFUSED
    assert binds(slapd) == 0
    assert TOO_MANY in [check(serve, "bob", uid=BOB) for _ in range(2 * TRIES)]
    with ExitStack() as stack:
        silent = [stack.enter_context(connect(serve, uid)) for uid in [0, *[BOB] * 20]]
        assert silent[-1].recv(1) == TOO_MANY
        assert (check(serve, "bob"), check(serve, "alice", uid=ALICE)) == (ACCEPTED, ACCEPTED)
        assert silent[0].recv(1) == REFUSED


def test_guesses_at_one_user_are_limited_and_good_logins_are_not(serve, slapd):
    replies = [check(serve, "alice", "a guess") for _ in range(2 * TRIES)]
    assert replies[:TRIES] == [WRONG] * TRIES
    assert binds(slapd) == replies.count(WRONG) == 2 * TRIES - replies.count(TOO_MANY) < 2 * TRIES
    assert {check(serve, "bob") for _ in range(2 * TRIES)} == {ACCEPTED}


def test_the_socket_follows_the_config_and_comes_back(start_serve, source):
    serve = start_serve(source)
    path = serve.state / "password.sock"
    assert not path.exists()
    serve.configure(source, check_passwords=True)
    serve.signal(signal.SIGHUP)
    serve.wait_for(lambda: "checking passwords" in serve.log(), "the socket")
    path.unlink()
    serve.wait_for(lambda: serve.log().count("checking passwords") == 2, "a new socket")
    assert check(serve, "alice") == ACCEPTED
    serve.kill()
    serve.start()
    assert check(serve, "alice") == ACCEPTED
    serve.stop()
    assert not path.exists()


def test_failover_and_a_directory_that_is_down(start, start_slapd, server_identity, authority):
    first, second = (start_slapd(PEOPLE, tls=server_identity) for _ in range(2))
    serve = start(source_of(first.url, second.ldaps_url, ca=authority.certificate))
    assert check(serve, "alice", "a guess") == WRONG
    assert (binds(first), binds(second)) == (1, 0)
    first.freeze()
    assert check(serve, "alice") == ACCEPTED
    second.kill()
    assert check(serve, "alice") == UNAVAILABLE
    causes = rf"{second.ldaps_url}: Connection refused.*; {first.url}: timed out"
    assert re.search(f"cannot check a password: {causes}", serve.log())
    first.thaw()
    assert check(serve, "alice") == ACCEPTED


@pytest.mark.parametrize("flaw", ["does not offer StartTLS", "no trusted CA signed"])
def test_no_password_is_sent_unprotected_unless_allowed(
    start, start_slapd, server_identity, tmp_path, flaw
):
    slapd = start_slapd(PEOPLE, tls=server_identity if "CA" in flaw else None)
    stranger = Authority(tmp_path / "other", "Another CA").certificate
    toml = source_of(slapd.url, ca=stranger, more="tls.verify = false")
    serve = start(toml)
    assert (check(serve, "alice"), binds(slapd)) == (UNAVAILABLE, 0)
    assert re.search(f"cannot check a password: .*{flaw}", serve.log())
    assert check(start(toml + 'password_check = "unprotected"'), "alice") == ACCEPTED


def test_one_ca_too_many_stops_password_checks_but_not_the_sync(start, slapd, authority, tmp_path):
    own = ssl.PEM_cert_to_DER_cert(authority.certificate.read_text())

    def serve_with(count):
        # Nothing checks the signature of a trusted CA, so another signature makes another CA.
        copies = [own[:-2] + (int.from_bytes(own[-2:]) ^ n).to_bytes(2) for n in range(count)]
        ca = tmp_path / f"{count}.pem"
        ca.write_text("".join(map(ssl.DER_cert_to_PEM_cert, copies)))
        return start(source_of(slapd.url, ca=ca))

    most = (700 << 10) // len(own)
    assert check(serve_with(most), "alice") == ACCEPTED
    serve = serve_with(most + 1)
    assert (check(serve, "alice"), binds(slapd)) == (UNAVAILABLE, 1)
    assert "over 700 KiB; name only the directory's own" in serve.log()


def test_a_bind_that_succeeds_as_anonymous_does_not_count(start, start_slapd, authority):
    def lenient(client):
        if ALICE_DN.encode() in listener.receive(client):
            client.sendall(listener.message(1, listener.result(0x61)))
            listener.replies(listener.message(2, listener.result(0x78)))(client)

    with listener.Listener(lenient) as mock:
        more = 'start_tls = false\npassword_check = "unprotected"'
        urls = [mock.url, start_slapd(PEOPLE).url]
        serve = start(source_of(*urls, ca=authority.certificate, more=more))
        assert check(serve, "alice", "anything") == REFUSED
        assert "took the bind for an anonymous one" in serve.log()


def test_openldap_password_policy(start, start_slapd, server_identity, authority):
    dn = f"cn=policy,{ldif.BASE}"
    policy = {"pwdMaxAge": 86400, "pwdGraceAuthNLimit": 1, "pwdMustChange": "TRUE"}
    marks = {
        "fresh": {},
        "old": {"pwdChangedTime": "20200101000000Z"},
        "reset": {"pwdReset": "TRUE"},
    }
    entries = ldif.entry(
        dn, objectClass=["device", "pwdPolicy"], cn="policy", pwdAttribute="userPassword", **policy
    ) + "".join(
        ldif.user(name, uid, userPassword=password(name), **marks[name])
        for uid, name in enumerate(marks, 4000)
    )
    overlay = ["moduleload ppolicy", "overlay ppolicy", f"ppolicy_default {dn}"]
    slapd = start_slapd(entries, tls=server_identity, database=overlay)
    serve = start(source_of(slapd.url, ca=authority.certificate))
    assert check(serve, "fresh") == ACCEPTED
    # The first is her grace login, which slapd accepts.
    assert [check(serve, name) for name in ["old", "old", "reset"]] == [REFUSED] * 3
    causes = re.findall("password refused: the password (has expired|must be changed)", serve.log())
    assert causes == ["has expired", "has expired", "must be changed"]


def test_freeipa_expiry_which_a_bind_ignores(start, start_slapd, server_identity, authority):
    ends = {"never": None, "later": "99991231235959Z", "past": "20200101000000Z", "odd": "soon"}
    classes = ["inetOrgPerson", "posixAccount", "krbPrincipalAux"]
    entries = "".join(
        ldif.user(name, uid, objectClass=classes, userPassword="x", krbPasswordExpiration=end)
        for uid, (name, end) in enumerate(ends.items(), 4000)
    )
    config = [f"include {Path(listener.__file__).with_name('freeipa.schema')}"]
    slapd = start_slapd(entries, schema="rfc2307bis", config=config, tls=server_identity)
    more = 'schema = "ipa"\ntrusts = "ignore"'
    serve = start(source_of(slapd.url, ca=authority.certificate, more=more))
    assert [check(serve, name, "x") for name in ends] == [ACCEPTED, ACCEPTED, REFUSED, UNAVAILABLE]


def test_a_follower_needs_only_the_generation(
    start, start_serve, slapd, authority, whosit, tmp_path
):
    ca = tmp_path / "ca.pem"
    ca.write_text(Authority(tmp_path / "other", "Another CA").certificate.read_text())
    whosit.ok("keygen", tmp_path / "key")
    toml = source_of(slapd.url, ca=ca, more="tls.verify = false")
    publisher = start_serve(f'{toml}[publish]\nkey_file = "{tmp_path}/key"', anonymous=True)
    key = (tmp_path / "key.pub").read_text().strip()
    follower = start(f'[store]\nurl = "{publisher.url}"\n[follow]\ntrusted_keys = ["{key}"]')
    assert check(follower, "alice") == UNAVAILABLE

    swap(ca, authority.certificate.read_text())
    follower.wait_for(lambda: follower.manifest()["generation"] == 2, "the new CA")
    publisher.kill()
    ca.unlink()
    assert (check(follower, "alice"), check(follower, "alice", "a guess")) == (ACCEPTED, WRONG)


@pytest.mark.parametrize(
    ("options", "reply"),
    [
        ("", UNAVAILABLE),
        ("ldap_auth_disable_tls_never_use_in_production = true", ACCEPTED),
        ("ldap_auth_disable_tls_never_use_in_production = true\nauth_provider = none", UNAVAILABLE),
        ("ldap_auth_disable_tls_never_use_in_production = true\nauth_provider = krb5", UNAVAILABLE),
    ],
)
def test_what_sssd_conf_allows(start_serve, start_slapd, tmp_path, options, reply):
    slapd = start_slapd(PEOPLE)
    (tmp_path / "sssd.conf").write_text(
        "[sssd]\ndomains = lab\n[domain/lab]\nid_provider = ldap\n"
        f"ldap_uri = {slapd.url}\nldap_search_base = {ldif.BASE}\n{options}\n"
    )
    serve = start_serve(f'[[source]]\nfrom = "{tmp_path}/sssd.conf"', flags=["--check-passwords"])
    assert (check(serve, "alice"), binds(slapd)) == (reply, int(reply == ACCEPTED))


def test_active_directory(start, domain, tmp_path):
    """The domain is found by DNS and read by Kerberos, and the bind is still over StartTLS."""
    conf = domain.sssd_conf("ad-idmap", ad_server=None, ldap_tls_cacert=domain.ca)
    (tmp_path / "sssd.conf").write_text(conf)
    serve = start(f'[[source]]\nfrom = "{tmp_path}/sssd.conf"')
    for name in ["alice", "Bob.Builder", "Zoë.Müller"]:
        assert check(serve, name, ad.PASSWORD) == ACCEPTED, serve.log()
    assert check(serve, "alice", "a guess") == WRONG
    assert {check(serve, name, ad.PASSWORD) for name in ["disabled", "expired"]} == {REFUSED}
    assert ad.PASSWORD.encode() not in serve.snapshot()

    def marks(control, last_set):
        dn = f"CN=deep,OU=People,{ad.BASE}"
        change = ldif.change(dn, "replace", "userAccountControl", control)
        return change + ldif.change(dn, "replace", "pwdLastSet", last_set)

    with domain.changed(marks(512, 0), marks(66048, -1)):
        assert check(serve, "deep", ad.PASSWORD) == REFUSED
    assert "the password must be changed first" in serve.log()
