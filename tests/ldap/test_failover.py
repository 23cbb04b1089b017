"""Several servers for one directory."""

import pytest

import configs
import people
import served
from harness import ldif
from listener import relay


@pytest.mark.parametrize("fault", ["kill", "freeze"])
@pytest.mark.parametrize("moment", ["from the start", "between pages"])
def test_the_second_server_is_read_afresh_when_the_first_fails(
    start_slapd, listen, whosit, fault, moment
):
    first = start_slapd(ldif.user("only-on-first", 2999) + people.EVERYONE)
    second = start_slapd(people.EVERYONE)
    url, fail = first.url, getattr(first, fault)
    if moment == "between pages":
        url = listen(relay(first.port, fail)).url
    else:
        fail()
    configs.write(url, second.url, page_size=10, reply_timeout=2)
    status, _, stderr = whosit("sync")
    assert status == 0
    assert f"read {second.url} instead of {url}: " in stderr
    assert served.users() == people.NAMES


def test_the_second_server_is_left_alone_while_the_first_works(server, start_slapd, whosit):
    second = start_slapd(people.EVERYONE)
    configs.write(server.url, second.url)
    whosit.ok("sync")
    assert "IP=" not in second.log()


def test_when_all_servers_fail_each_has_its_own_error(server, start_slapd):
    limited = start_slapd(people.EVERYONE, config=["sizelimit 5"])
    server.kill()
    configs.write(server.url, limited.url)
    first, second = served.failed_sync().splitlines()
    assert f"{server.url}: " in first
    assert "Connection refused" in first
    assert f"{limited.url}: " in second
    assert "size limit" in second


def test_a_wrong_password_is_tried_only_once(server, start_slapd):
    second = start_slapd(people.EVERYONE)
    configs.write(server.url, second.url)
    configs.PASSWORD_FILE.write_text("wrong")
    assert "invalid credentials" in served.failed_sync()
    assert "IP=" not in second.log()
