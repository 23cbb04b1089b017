"""Which certificates are trusted, and showing one of our own."""

import shutil

import pytest

import configs
import people
import served
from harness.certificates import Authority, Identity
from harness.commands import output
from listener import relay


@pytest.fixture(params=["ldaps", "starttls"])
def configure(request):
    def write(server, host="127.0.0.1", port=None, tls=None, **keys):
        scheme = "ldaps" if request.param == "ldaps" else "ldap"
        own_port = server.ldaps_port if scheme == "ldaps" else server.port
        url = f"{scheme}://{host}:{port(own_port) if port else own_port}"
        configs.write(url, start_tls=None, tls=tls, **keys)

    return write


@pytest.fixture
def secure_server(start_slapd):
    """Starts a server that answers only over TLS."""
    return lambda identity, config=(), **options: start_slapd(
        people.EVERYONE, tls=identity, config=["security tls=1", *config], **options
    )


@pytest.fixture
def assert_syncs(whosit):
    def check():
        status, _, stderr = whosit("sync")
        assert (status, stderr) == (0, "")
        assert served.users() == people.NAMES

    return check


@pytest.fixture
def stranger(tmp_path):
    return Authority(tmp_path / "stranger", "Another CA")


def test_a_ca_file_is_trusted(secure_server, authority, configure, assert_syncs):
    configure(secure_server(authority.issue()), tls={"ca_file": authority.certificate})
    assert_syncs()


def test_a_ca_folder_needs_no_hashed_names(
    secure_server, authority, configure, assert_syncs, tmp_path
):
    shutil.copy(authority.certificate, tmp_path / "lab.pem")
    (tmp_path / "README").write_text("not a certificate")
    (tmp_path / "dangling.0").symlink_to("nowhere")
    configure(secure_server(authority.issue()), "localhost", tls={"ca_dir": tmp_path})
    assert_syncs()


def test_a_self_signed_certificate_can_be_its_own_ca_file(
    secure_server, configure, assert_syncs, authority, tmp_path
):
    identity = Identity(tmp_path / "crt", tmp_path / "key")
    output(
        *["openssl", "req", "-x509", "-newkey", "rsa:2048", "-noenc", "-subj", "/CN=localhost"],
        *["-out", identity.certificate, "-keyout", identity.key],
    )
    server = secure_server(identity)
    configure(server, "localhost", tls={"ca_file": identity.certificate})
    assert_syncs()
    configure(server, "localhost", tls={"ca_file": authority.certificate})
    assert "no trusted CA" in served.failed_sync()


def test_a_common_name_is_enough_with_no_other_names(
    secure_server, authority, configure, assert_syncs
):
    server = secure_server(authority.issue(alt_names=()))
    configure(server, "localhost", tls={"ca_file": authority.certificate})
    assert_syncs()
    configure(server, "127.0.0.1", tls={"ca_file": authority.certificate})
    assert "a name that its certificate has" in served.failed_sync()


def test_an_ipv6_address_is_checked_against_the_certificate(
    secure_server, authority, configure, listen, assert_syncs
):
    def reach(identity):
        configure(
            secure_server(identity),
            "[::1]",
            lambda port: listen(relay(port), "::1").port,
            tls={"ca_file": authority.certificate},
        )

    reach(authority.issue(alt_names=["IP:::1"]))
    assert_syncs()
    reach(authority.issue())
    assert "a name that its certificate has" in served.failed_sync()


@pytest.mark.parametrize(
    ("flaw", "complaint"),
    [
        ({"alt_names": ["DNS:other.example.org"]}, "a name that its certificate has"),
        ({"expired": True}, "certificate expired at 2020-01-02T00:00:00Z"),
    ],
    ids=["wrong host", "expired"],
)
def test_a_bad_certificate_gets_no_password(
    server, secure_server, authority, configure, flaw, complaint
):
    bad = secure_server(authority.issue(**flaw))
    configure(bad, "localhost", tls={"ca_file": authority.certificate})
    assert complaint in served.failed_sync()
    assert "BIND" not in bad.log()


def test_a_swapped_ca_file_is_used_by_the_next_sync(
    secure_server, authority, stranger, configure, assert_syncs, tmp_path
):
    ca_file = shutil.copy(stranger.certificate, tmp_path / "ca.pem")
    configure(secure_server(authority.issue()), tls={"ca_file": ca_file})
    assert "name the CA in `ca_file`" in served.failed_sync()
    shutil.copy(authority.certificate, ca_file)
    assert_syncs()


def test_a_missing_ca_file_is_named(secure_server, authority, configure, tmp_path):
    configure(secure_server(authority.issue()), tls={"ca_file": tmp_path / "gone"})
    assert f"{tmp_path}/gone: cannot read the CA file" in served.failed_sync()


def test_an_unchecked_certificate_draws_a_warning(secure_server, stranger, configure, whosit):
    configure(secure_server(stranger.issue(expired=True)), tls={"verify": False})
    status, _, stderr = whosit("sync")
    assert status == 0
    assert "its certificate is not checked" in stderr


def client_files(authority, identity):
    certificate, key = identity
    return {"ca_file": authority.certificate, "cert_file": certificate, "key_file": key}


def test_a_server_may_demand_a_client_certificate(
    secure_server, authority, stranger, configure, assert_syncs
):
    server = secure_server(authority.issue(), client_ca=authority.certificate)
    configure(server, tls=client_files(authority, authority.issue("whosit")))
    assert_syncs()
    configure(server, tls={"ca_file": authority.certificate})
    assert "client certificate" in served.failed_sync()
    configure(server, tls=client_files(authority, stranger.issue("whosit")))
    assert "client certificate" in served.failed_sync()


def test_a_client_certificate_can_be_the_identity(
    secure_server, authority, configure, assert_syncs
):
    server = secure_server(
        authority.issue(),
        config=["access to * by dn.exact=cn=whosit read by * none"],
        client_ca=authority.certificate,
    )
    files = client_files(authority, authority.issue("whosit"))
    configure(server, tls=files, bind="certificate", **configs.ANONYMOUS)
    assert_syncs()


def test_a_key_that_is_not_the_certificates_is_named(secure_server, authority, configure):
    mixed = Identity(authority.issue("one").certificate, authority.issue("other").key)
    configure(secure_server(authority.issue()), tls=client_files(authority, mixed))
    assert f"{mixed.key}: not the key of {mixed.certificate}" in served.failed_sync()
