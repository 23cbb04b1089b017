"""A read that fails says why, and the last good generation goes on answering."""

import pytest

import configs
import people
import served
from harness import ldif
from harness.commands import HELD
from harness.slapd import READER_DN, READER_PASSWORD
from listener import element, message, relay, replies, result

SEARCH_ENTRY, SEARCH_DONE, BIND_DONE = 0x64, 0x65, 0x61
HIDE_PEOPLE = ["access to filter=(gidNumber=*) by * none", "access to * by * read"]


@pytest.mark.parametrize("page_size", [10, 1000])
def test_a_size_limit_publishes_nothing(server, start_slapd, page_size):
    limited = start_slapd(people.NEWCOMER + people.EVERYONE, config=["sizelimit 29"])
    configs.write(limited.url, page_size=page_size)
    error = served.failed_sync()
    assert f"{limited.url}: while searching {ldif.BASE}: the server's size limit" in error
    assert "size.prtotal=unlimited" in error


def test_a_limit_on_candidates_is_not_called_a_limit_on_pages(server, start_slapd):
    configs.write(start_slapd(people.EVERYONE, config=["sizelimit size.unchecked=5"]).url)
    assert "size.unchecked" in served.failed_sync()


def test_a_time_limit_publishes_nothing(server, start_slapd):
    slow = start_slapd(
        people.NEWCOMER + people.EVERYONE,
        config=["moduleload retcode"],
        database=[
            "overlay retcode",
            f"retcode-parent ou=Slow,{ldif.BASE}",
            "retcode-item cn=late 0x03 op=search",
        ],
    )
    configs.write(slow.url, base=[ldif.USERS, f"cn=late,ou=Slow,{ldif.BASE}"])
    assert "the server's time limit cut the result short" in served.failed_sync()


@pytest.mark.parametrize(
    ("fault", "keys", "complaint"),
    [
        ("kill", {}, "the connection was lost while searching"),
        ("freeze", {"reply_timeout": 1}, "raise `reply_timeout`"),
        ("freeze", {"total_timeout": 1}, "raise `total_timeout`"),
    ],
)
def test_a_server_lost_between_pages_publishes_nothing(server, listen, fault, keys, complaint):
    server.apply(people.NEWCOMER)
    url = listen(relay(server.port, getattr(server, fault))).url
    configs.write(url, page_size=25, **keys)
    assert complaint in served.failed_sync()


@pytest.mark.parametrize("scheme", ["ldap", "ldaps"])
def test_a_frozen_server_cannot_stall_the_start_of_tls(server, scheme):
    server.freeze()
    configs.write(f"{scheme}://127.0.0.1:{server.port}", start_tls=None, connect_timeout=1)
    assert "raise `connect_timeout`" in served.failed_sync()


def test_status_tells_of_a_failed_sync_until_one_works(server, whosit):
    server.stop()
    assert "Connection refused" in served.failed_sync()
    assert "Connection refused" in whosit("status").stderr
    server.start()
    whosit.ok("sync")
    assert whosit("status").stderr == ""


def test_an_empty_result_is_held(server, start_slapd, whosit):
    before = served.everything()
    configs.write(start_slapd(people.EVERYONE, config=HIDE_PEOPLE).url)
    status, _, stderr = whosit("sync")
    assert status == HELD
    assert "the source gave no users at all" in stderr
    assert served.everything() == before


def test_an_empty_result_is_an_error_on_a_first_sync(start_slapd):
    configs.write(start_slapd(people.EVERYONE, config=HIDE_PEOPLE).url)
    assert "what the bind DN may read" in served.failed_sync()


def test_one_missing_base_fails_the_whole_read(server):
    server.apply(people.NEWCOMER)
    configs.write(server.url, groups={"base": f"ou=Gruops,{ldif.BASE}"})
    assert f"searching ou=Gruops,{ldif.BASE}: no such base" in served.failed_sync()


def test_a_wrong_password_fails_until_the_file_is_swapped(server, whosit):
    server.apply(ldif.change(READER_DN, "replace", "userPassword", "rotated") + people.NEWCOMER)
    error = served.failed_sync()
    assert f"binding as {READER_DN}: invalid credentials" in error
    assert READER_PASSWORD not in error
    configs.PASSWORD_FILE.write_text("rotated\r\n")
    whosit.ok("sync")
    assert served.uid("newcomer") == 3000


def test_an_empty_password_is_not_an_anonymous_bind(server):
    configs.PASSWORD_FILE.write_text("\n")
    assert f"{configs.PASSWORD_FILE}: the password file is empty" in served.failed_sync()


def test_a_server_that_demands_a_bind_says_so(server, start_slapd):
    configs.write(start_slapd(people.EVERYONE, config=["require authc"]).url, **configs.ANONYMOUS)
    assert "bind as a DN that may read" in served.failed_sync()


@pytest.mark.parametrize("start_tls", [None, False])
def test_ldap_spoken_to_a_tls_port_points_at_the_scheme(server, start_slapd, authority, start_tls):
    secure = start_slapd(people.EVERYONE, tls=authority.issue())
    configs.write(f"ldap://127.0.0.1:{secure.ldaps_port}", start_tls=start_tls)
    assert "the scheme and the port" in served.failed_sync()


def test_tls_spoken_to_a_plain_port_points_at_the_scheme(server):
    configs.write(f"ldaps://127.0.0.1:{server.port}")
    assert "the scheme and the port" in served.failed_sync()


@pytest.mark.parametrize("start_tls", [None, False])
@pytest.mark.parametrize(
    "reply",
    [b"HTTP/1.1 400 Bad Request\r\n\r\n", b"SSH-2.0-OpenSSH_10.0\r\n", element(0x30), b"\0" * 64],
    ids=["http", "ssh", "empty message", "zeros"],
)
def test_a_port_that_speaks_something_else_is_called_that(server, listen, reply, start_tls):
    configs.write(listen(replies(reply, hang_up=True)).url, start_tls=start_tls)
    assert "the scheme and the port" in served.failed_sync()


@pytest.mark.parametrize(
    "reply",
    [
        message(1),
        message(1, element(SEARCH_ENTRY)),
        message(1, element(SEARCH_ENTRY, element(0x04, b"uid=x"), element(0x04))),
        message(1, element(SEARCH_DONE)),
        message(1, result(BIND_DONE)),
        message(1, result(SEARCH_DONE), element(0xA0, element(0x30))),
    ],
    ids=["no operation", "no dn", "no attributes", "no result", "wrong operation", "bad control"],
)
def test_a_malformed_reply_is_an_error_and_not_a_crash(server, listen, reply):
    configs.write(listen(replies(reply)).url, reply_timeout=5, **configs.ANONYMOUS)
    assert "not valid LDAP" in served.failed_sync()


def test_a_servers_own_words_cannot_drive_the_terminal(server, listen):
    configs.write(listen(replies(message(1, result(BIND_DONE, 80, b"\x1b[2Jbusy\nnow")))).url)
    error = served.failed_sync()
    assert "busy" in error
    assert error.removesuffix("\n").isprintable()
