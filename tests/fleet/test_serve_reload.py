"""Reloading and stopping `serve`, and configs that it refuses."""

import fcntl
import signal
import socket
import tomllib
from pathlib import Path

import pytest

from harness import ldif
from harness.commands import DONE, FAILED, output
from harness.ports import unused_port
from harness.serve import reply_on, swap
from harness.slapd import READER_DN, READER_PASSWORD
from serving import (
    CAROL,
    PEOPLE,
    PUBLISH,
    following,
    source,
    wait_for_failure,
    wait_for_recovery,
    wait_for_user,
    written,
)


@pytest.fixture
def dump(tmp_path):
    return written(tmp_path / "dump.ldif", PEOPLE)


def reload(serve):
    before = serve.log().count("reloaded role")
    serve.signal(signal.SIGHUP)
    serve.wait_for(lambda: serve.log().count("reloaded role") > before, "the reload")


def test_sighup_reads_afresh_and_leaves_nothing_behind(start_slapd, start_serve):
    directory = start_slapd(PEOPLE)
    serve = start_serve(source(directory.url), poll_interval=600, heartbeat=600)

    def held():
        return [len(list(Path(f"/proc/{serve.pid}", it).iterdir())) for it in ["task", "fd"]]

    threads, files = held()
    directory.apply(CAROL)
    for _ in range(10):
        reload(serve)
    wait_for_user(serve, "carol")
    serve.wait_for(lambda: held()[0] < threads + 5 and held()[1] < files + 5, "old feeds to end")


def test_a_reload_answers_held_requests_and_keeps_the_port(dump, start_serve):
    serve = start_serve(source(dump) + PUBLISH, anonymous=True, heartbeat=600)
    connection = serve.connect()
    known = {"If-None-Match": serve.get("/head").headers["ETag"], "Prefer": "wait=100"}
    connection.request("GET", "/head", headers=known)
    serve.wait_for(lambda: serve.metric("whosit_waiting_followers") == 1, "the request")
    serve.signal(signal.SIGHUP)
    assert reply_on(connection).status == 304
    assert serve.get("/head").status == 200


def test_a_swapped_sssd_conf_brings_its_password(start_slapd, start_serve, tmp_path):
    directory = start_slapd(PEOPLE)

    def conf(password):
        return (
            "[sssd]\ndomains = lab\n[domain/lab]\nid_provider = ldap\n"
            f"ldap_uri = {directory.url}\nldap_search_base = {ldif.BASE}\n"
            "ldap_id_use_start_tls = false\n"
            f"ldap_default_bind_dn = {READER_DN}\nldap_default_authtok = {password}\n"
        )

    path = written(tmp_path / "sssd.conf", conf("outdated-secret"))
    serve = start_serve(f'[[source]]\nfrom = "{path}"\n', wait=False)
    wait_for_failure(serve, "source")
    swap(path, conf(READER_PASSWORD))
    serve.wait_until_ready()
    wait_for_recovery(serve)
    assert "-secret" not in serve.log()
    assert serve.log().count("reloaded role") == 1


def test_a_swapped_password_file_needs_no_reload(start_slapd, start_serve, tmp_path):
    password = written(tmp_path / "password", "outdated-secret")
    serve = start_serve(source(start_slapd(PEOPLE).url, password), wait=False)
    wait_for_failure(serve, "source")
    swap(password, READER_PASSWORD)
    serve.wait_until_ready()
    assert "-secret" not in serve.log()
    assert "reloaded" not in serve.log()


def test_a_bad_config_leaves_the_old_one_running(dump, start_serve, tmp_path):
    serve = start_serve(source(dump))
    serve.configure(source(dump) + "sceme = 1\n")
    failure = wait_for_failure(serve, "config")
    assert "the last good one stays in use" in failure
    assert "whosit.toml:4" in failure
    swap(dump, PEOPLE + CAROL)
    wait_for_user(serve, "carol")

    with socket.create_server(("127.0.0.1", unused_port())) as other:
        serve.configure(source(dump), listen=f"127.0.0.1:{other.getsockname()[1]}")
        serve.signal(signal.SIGHUP)
        serve.wait_for(lambda: "cannot listen" in serve.failure(), "the refusal")
        assert serve.get("/readyz").status == 200
        serve.configure(source(written(tmp_path / "new.ldif", PEOPLE + ldif.user("dan", 10004))))
    wait_for_user(serve, "dan")
    wait_for_recovery(serve)
    assert serve.log().count("ERROR") == 2


def test_a_follower_takes_nothing_more_from_a_store_that_it_has_left(dump, start_serve):
    publisher = start_serve(source(dump) + PUBLISH, anonymous=True, heartbeat=600)
    follower = start_serve(following(publisher.url))
    publisher.wait_for(lambda: publisher.metric("whosit_waiting_followers") == 1, "the follower")
    follower.configure(following(f"http://127.0.0.1:{unused_port()}"))
    reload(follower)

    def feeds():
        return output("ps", "-Lo", "comm=", "-p", follower.pid).split().count("follower")

    follower.wait_for(lambda: feeds() == 2, "the new feed")
    swap(dump, PEOPLE + CAROL)
    follower.wait_for(lambda: feeds() == 1, "the old feed to end")
    assert not follower.has_user("carol")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_it_stops_while_the_directory_hangs(start_slapd, start_serve, number):
    directory = start_slapd(PEOPLE)
    directory.freeze()
    serve = start_serve(source(directory.url) + "reply_timeout = 600\n", wait=False)
    serve.signal(number)
    assert serve.wait(10) == DONE
    assert "stopped" in serve.log()


def test_it_stops_while_the_store_hangs_or_the_state_is_locked(dump, start_serve):
    publisher = start_serve(source(dump) + PUBLISH, anonymous=True)
    follower = start_serve(following(publisher.url))
    publisher.signal(signal.SIGSTOP)
    follower.signal(signal.SIGTERM)
    assert follower.wait(10) == DONE
    publisher.signal(signal.SIGCONT)
    with (publisher.state / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        swap(dump, PEOPLE + CAROL)
        publisher.wait_for(lambda: publisher.metric("whosit_source_full_reads_total") > 1, "a read")
        publisher.signal(signal.SIGTERM)
        assert publisher.wait(10) == DONE


def test_convert_keeps_the_table(dump, whosit, tmp_path):
    table = '[serve]\nlisten = "[::]:9470"\npoll_interval = 5\ntoken_file = "tokens"\n'
    config = written(tmp_path / "whosit.toml", source(dump) + PUBLISH + table)
    converted = tomllib.loads(whosit.ok("config", "convert", config))["serve"]
    assert converted == {
        "listen": "[::]:9470",
        "poll_interval": 5,
        "token_file": str(tmp_path / "tokens"),
    }


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ("listen = 9470", "an IP address and a port in quotes"),
        ('listen = "localhost:9470"', "an IP address and a port in quotes"),
        ("poll_interval = 0", "poll_interval: it must be from 0.05"),
        ("heartbeat = nan", "heartbeat: it must be from 0.05"),
        ('full_read = "1h"', "write a number"),
        ("max_connections = 0", "1 or more"),
        ('key_file = "key"', "a key needs its certificate"),
        ('cert_file = "cert"', "add `listen`"),
        ("anonymous = true", "only a publisher"),
        ('anonymous = true\ntoken_file = "tokens"', "remove one of them"),
    ],
)
def test_a_bad_table_is_refused_at_its_line(dump, whosit, tmp_path, table, problem):
    config = written(tmp_path / "whosit.toml", f"{source(dump)}[serve]\n{table}\n")
    status, _, stderr = whosit("--config", config, "serve")
    assert status == FAILED
    assert "whosit.toml:5: " in stderr
    assert problem in stderr
