"""When ldap:// is encrypted, and when it may stay plain."""

import pytest

import configs
import people
import served
from harness.machine import STATE
from listener import message, relay, replies, result

AGREED = message(1, result(0x78))


@pytest.fixture
def plain(start_slapd):
    return start_slapd(people.EVERYONE)


@pytest.fixture
def secure(start_slapd, authority):
    return start_slapd(people.EVERYONE, tls=authority.issue())


@pytest.fixture
def configure(authority):
    def write(*urls, start_tls=None, **keys):
        configs.write(*urls, start_tls=start_tls, tls={"ca_file": authority.certificate}, **keys)

    return write


def assert_no_fallback(plain):
    assert "does not fall back" in served.failed_sync()
    assert "BIND" not in plain.log()


@pytest.mark.parametrize("setting", [None, True])
def test_it_is_used_before_the_bind_where_it_is_offered(secure, configure, whosit, setting):
    configure(secure.url, start_tls=setting)
    status, _, stderr = whosit("sync")
    assert (status, stderr) == (0, "")
    assert "TLS established" in secure.log().partition("BIND")[0]


def test_unset_it_warns_and_goes_on_where_it_is_not_offered(plain, whosit):
    configs.write(plain.url, start_tls=None, tls={"ca_file": "/never/needed"})
    for _ in range(2):
        status, _, stderr = whosit("sync")
        assert status == 0
        assert f"{plain.url} does not offer StartTLS, so it is read in plain text" in stderr
    assert served.users() == people.NAMES


def test_a_read_that_then_fails_still_tells_of_the_plain_text(plain, configure):
    configure(plain.url, base="dc=nowhere")
    error = served.failed_sync()
    assert "no such base" in error
    assert "it is read in plain text" in error


def test_true_refuses_a_server_that_does_not_offer_it(plain, configure):
    configure(plain.url, start_tls=True)
    assert "the config demands it" in served.failed_sync()
    assert "BIND" not in plain.log()


def test_false_never_asks_for_it(secure, configure, whosit):
    configure(secure.url, start_tls=False)
    status, _, stderr = whosit("sync")
    assert (status, stderr) == (0, "")
    assert "STARTTLS" not in secure.log()


def test_false_is_obeyed_even_if_the_server_demands_tls(start_slapd, authority, configure):
    server = start_slapd(people.EVERYONE, tls=authority.issue(), config=["security tls=1"])
    configure(server.url, start_tls=False)
    assert "the server demands encryption" in served.failed_sync()


def test_a_server_that_once_had_it_is_read_plain_only_by_a_setting(
    secure, plain, listen, configure, whosit
):
    behind = secure
    url = listen(lambda client: relay(behind.port)(client)).url
    configure(url)
    whosit.ok("sync")
    behind = plain
    assert_no_fallback(plain)

    configure(url, start_tls=False)
    whosit.ok("sync")


def test_a_server_that_once_had_it_binds_the_others(secure, plain, configure, whosit):
    configure(secure.url, plain.url)
    whosit.ok("sync")
    secure.kill()
    assert_no_fallback(plain)


def test_a_bad_certificate_does_not_lead_to_plain_text_now_or_later(
    start_slapd, authority, plain, configure
):
    expired = start_slapd(people.EVERYONE, tls=authority.issue(expired=True))
    configure(expired.url, plain.url)
    assert_no_fallback(plain)
    assert "BIND" not in expired.log()
    expired.kill()
    assert_no_fallback(plain)


@pytest.mark.parametrize("hang_up", [False, True], ids=["stalls", "is dropped"])
def test_a_handshake_that_never_ends_does_not_lead_to_plain_text(listen, plain, configure, hang_up):
    configure(listen(replies(AGREED, hang_up=hang_up)).url, plain.url, connect_timeout=2)
    assert_no_fallback(plain)


@pytest.mark.parametrize("reply", [b"", b"SSH-2.0-OpenSSH_10.0\r\n"], ids=["nothing", "ssh"])
def test_a_broken_server_has_not_thereby_offered_it(listen, plain, configure, whosit, reply):
    configure(listen(replies(reply, hang_up=True)).url, plain.url)
    whosit.ok("sync")
    assert served.users() == people.NAMES


def test_a_damaged_memory_of_it_stops_the_sync_and_names_the_cure(secure, configure, whosit):
    configure(secure.url)
    whosit.ok("sync")
    (STATE / "tls.json").write_text("{")
    error = served.failed_sync()
    assert f"{STATE}/tls.json" in error
    assert "remove the file" in error
    (STATE / "tls.json").unlink()
    whosit.ok("sync")


def test_a_server_that_fails_it_does_not_send_the_password_on_to_a_plain_one(
    plain, listen, configure, whosit
):
    configure(listen(replies(message(1, result(0x78, code=80)))).url, plain.url)
    status, _, stderr = whosit("sync")
    assert status == 1
    assert "does not fall back" in stderr
    assert "BIND" not in plain.log()
