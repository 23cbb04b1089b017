"""`serve` in its three roles: what it serves, and what it says of that."""

import json
import os
import pwd
import re
import socket
from datetime import UTC, datetime
from pathlib import Path

import pytest

import nodes
from harness import ldif
from harness.commands import FAILED, output
from harness.machine import STATE
from harness.serve import swap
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
def directory(start_slapd):
    return start_slapd(PEOPLE)


def test_a_change_reaches_libc_on_one_machine(directory, start_serve, whosit):
    whosit.ok("install")
    serve = start_serve(source(directory.url), STATE)
    directory.apply(CAROL + ldif.deletion(ldif.user_dn("bob")))
    serve.wait_for(lambda: not serve.has_user("bob"), "bob to go")
    wait_for_user(serve, "carol")
    assert output("id", "-u", "carol") == "10003\n"
    assert serve.get("/head").status == 404
    status, _, stderr = serve.whosit("sync")
    assert status == FAILED
    assert "no sync is needed" in stderr


def test_a_mass_removal_that_comes_entry_by_entry_is_held(team, start_serve):
    serve = start_serve(source(team.url))
    for name in nodes.NAMES[:10]:
        team.apply(ldif.deletion(ldif.user_dn(name)))
        serve.wait_for(lambda name=name: not serve.has_user(name), f"{name} to go")
    team.apply(ldif.deletion(ldif.user_dn("user10")))
    serve.wait_for(lambda: serve.metric("whosit_held_changes") == 1, "the hold")
    assert serve.has_user("user10")
    assert "1 of 20 users would be removed, after 10" in serve.whosit("status").stdout


def test_a_follower_gets_changes_as_deltas_and_counts_them(directory, start_serve):
    publisher = start_serve(source(directory.url) + PUBLISH, anonymous=True)
    follower = start_serve(following(publisher.url))
    directory.apply(CAROL)
    follower.wait_for(lambda: follower.metric("whosit_users") == 3, "carol")
    wait_for_user(publisher, "carol")
    assert follower.snapshot() == publisher.snapshot()
    assert follower.metric("whosit_generation") == 2
    for way in "snapshot", "delta":
        assert follower.metric("whosit_installs_total", by=way) == 1
    assert follower.metric("whosit_downloaded_bytes_total") > 0
    assert (publisher.health()["role"], follower.health()["role"]) == ("publisher", "follower")


def test_stale_answers_go_on_and_their_age_shows_everywhere(directory, start_serve):
    publisher = start_serve(source(directory.url) + PUBLISH, anonymous=True, heartbeat=0.2)
    follower = start_serve(following(publisher.url))
    first = follower.manifest()
    follower.wait_for(lambda: follower.manifest() != first, "a heartbeat")
    assert follower.manifest()["generation"] == 1

    directory.kill()
    assert directory.url in wait_for_failure(publisher, "source")
    for serve in publisher, follower:
        serve.wait_for(lambda it=serve: it.metric("whosit_age_seconds") > 2, "the age to grow")
        ready = serve.get("/readyz")
        assert ready.status == 200
        assert json.loads(ready.body)["age_seconds"] >= 2
        assert json.loads(serve.ok("status", "--json"))["age_seconds"] >= 2
        assert serve.has_user("alice")
    assert publisher.metric("whosit_failing", part="source") == 1

    last_read = follower.manifest()["source_read"]
    directory.start()
    wait_for_recovery(publisher)
    follower.wait_for(lambda: follower.manifest()["source_read"] != last_read, "a newer read")
    assert publisher.metric("whosit_failures_total", part="source") == 1


def test_it_is_alive_but_not_ready_before_the_first_read(directory, start_serve):
    directory.stop()
    serve = start_serve(source(directory.url), wait=False)
    wait_for_failure(serve, "source")
    assert serve.get("/readyz").status == 503
    assert serve.health()["age_seconds"] is None
    assert b"whosit_age_seconds" not in serve.get("/metrics").body
    assert serve.metric("whosit_ready") == 0
    directory.start()
    serve.wait_until_ready()
    wait_for_recovery(serve)


def test_stored_state_is_published_with_the_directory_down(directory, start_serve):
    publisher = start_serve(source(directory.url))
    publisher.stop()
    directory.kill()
    publisher.configure(source(directory.url) + PUBLISH, anonymous=True)
    publisher.start()
    follower = start_serve(following(publisher.url))
    assert follower.snapshot() == publisher.snapshot()
    publisher.ok("lock", "bob")
    follower.wait_for(lambda: follower.manifest()["generation"] == 2, "the lock")


def test_an_empty_store_is_seeded_once_it_can_be_written_to(directory, start_serve):
    serve = start_serve(source(directory.url))
    serve.stop()
    directory.kill()
    (serve.state / "store").mkdir()
    obstacle = written(serve.state / "store/snapshots", "")
    serve.configure(source(directory.url) + PUBLISH)
    serve.start()
    wait_for_failure(serve, "tidy")
    obstacle.unlink()
    serve.wait_for(lambda: "tidy" not in serve.health()["failing"], "another try")
    assert (serve.state / "store/head").exists()


def test_the_stalest_source_gives_the_age_and_stops_no_other(directory, start_serve, tmp_path):
    dump = written(tmp_path / "dump.ldif", ldif.user("dan", 10004))
    serve = start_serve(source(directory.url) + source(dump) + PUBLISH)
    directory.kill()
    wait_for_failure(serve, "source")
    killed = datetime.now(UTC)
    swap(dump, ldif.user("dan", 10004) + CAROL)
    wait_for_user(serve, "carol")
    assert serve.has_user("alice")
    assert datetime.fromisoformat(serve.manifest()["source_read"]) < killed
    assert serve.metric("whosit_source_method", source="2", method="stat") == 1


def test_a_follower_gives_its_memory_back(start_serve, tmp_path):
    def write(shell):
        gecos = "x" * 4000
        lines = [f"u{n}:x:{10000 + n}:10000:{gecos}:/home/u{n}:/bin/sh\n" for n in range(2000)]
        swap(tmp_path / "passwd", "".join(lines) + f"last:x:9999:10000::/:{shell}\n")

    def heap():
        status = Path(f"/proc/{follower.pid}/status").read_text()
        return int(re.search(r"RssAnon:\s*(\d+) kB", status)[1]) << 10

    written(tmp_path / "group", "people:x:10000:\n")
    write("/bin/sh")
    publisher = start_serve(f'[[source]]\nfrom = "{tmp_path}"\n{PUBLISH}', anonymous=True)
    follower = start_serve(following(publisher.url))
    for shell in ["/bin/bash", "/bin/zsh"]:
        write(shell)
        follower.wait_for(lambda it=shell: it in follower.ok("get", "passwd", "last"), shell)
    follower.wait_for(lambda: heap() < follower.manifest()["bytes"] / 2, "the memory to go")


def test_a_lasting_failure_is_logged_once(directory, start_serve):
    publisher = start_serve(source(directory.url) + PUBLISH, anonymous=True)
    publisher.stop()
    with socket.create_server(("127.0.0.1", publisher.port)) as listener:
        follower = start_serve(following(publisher.url), wait=False)
        listener.settimeout(60)
        for _ in range(4):
            with listener.accept()[0] as client:
                client.recv(65536)
                client.sendall(b"HTTP/1.1 403 Forbidden\r\nconnection: close\r\n\r\n")
        assert follower.log().count("ERROR") == 1
        assert "403" in follower.failure()
    publisher.start()
    follower.wait_until_ready()
    wait_for_recovery(follower)


def test_holds_and_rollbacks_show_in_the_metrics(directory, start_serve):
    publisher = start_serve(source(directory.url) + PUBLISH, anonymous=True)
    follower = start_serve(following(publisher.url))
    directory.apply(ldif.change(ldif.user_dn("bob"), "replace", "uidNumber", 10099))
    for serve in publisher, follower:
        serve.wait_for(lambda it=serve: it.metric("whosit_held_changes") == 1, "the hold")
    [hold] = json.loads(publisher.whosit("status", "--json").stdout)["holds"]
    publisher.wait_for(lambda: hold["id"] in publisher.log(), "the hold to be logged")

    publisher.ok("approve", hold["id"])
    follower.wait_for(lambda: follower.metric("whosit_held_changes") == 0, "the approval")
    assert "uid=10099" in follower.ok("id", "bob")
    assert publisher.metric("whosit_rolled_back") == 0
    publisher.ok("rollback", "1")
    for serve in publisher, follower:
        serve.wait_for(lambda it=serve: it.metric("whosit_rolled_back") == 1, "the rollback")
    assert "rolled back  to generation 1, on the publisher" in follower.ok("status")
    assert publisher.log().count("held: ") == 1


def test_a_damaged_proposal_is_written_again(directory, start_serve):
    serve = start_serve(source(directory.url))
    directory.apply(ldif.change(ldif.user_dn("bob"), "replace", "uidNumber", 10099))
    serve.wait_for(lambda: serve.metric("whosit_held_changes") == 1, "the hold")
    proposed = serve.state / "current/proposed"
    proposed.unlink()
    serve.wait_for(proposed.exists, "the file to come back")
    serve.ok("approve", json.loads(serve.whosit("status", "--json").stdout)["id_of_all_holds"])
    assert "uid=10099" in serve.ok("id", "bob")


def test_it_runs_as_a_user_with_root_locking_beside_it(directory, start_serve, public_path):
    daemon = pwd.getpwnam("daemon")
    os.chown(public_path, daemon.pw_uid, daemon.pw_gid)
    toml = source(directory.url) + PUBLISH
    publisher = start_serve(toml, public_path, user="daemon", anonymous=True)
    follower = start_serve(following(publisher.url))
    publisher.ok("lock", "bob", umask=0o077)
    follower.wait_for(lambda: follower.manifest()["generation"] == 2, "the lock")
    directory.apply(CAROL)
    wait_for_user(follower, "carol")
    assert json.loads(publisher.ok("status", "--json"))["locks"][0]["name"] == "bob"
    assert Path(f"/proc/{publisher.pid}").stat().st_uid == daemon.pw_uid
    assert "ERROR" not in publisher.log()


@pytest.mark.parametrize("form", ["text", "json"])
def test_directory_text_stays_text_in_the_log(start_serve, tmp_path, form):
    forged = ldif.user('x\x1b[2J\n{"level":"FORGED"}', 10009)
    dump = written(tmp_path / "dump.ldif", PEOPLE + forged)
    serve = start_serve(source(dump), flags=["--log-format", form])
    serve.stop()
    lines = serve.log().splitlines()
    [warning] = [line for line in lines if "FORGED" in line]
    assert "left out user" in warning
    assert "\x1b" not in warning
    if form == "json":
        events = {event["message"]: event for event in map(json.loads, lines)}
        assert (events["serving"]["level"], events["serving"]["users"]) == ("INFO", 2)


@pytest.mark.parametrize("address", ["/run/notify-test", "@notify-test"])
def test_systemd_hears_of_the_first_snapshot_and_of_the_stop(directory, start_serve, address):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(address.replace("@", "\0"))
        directory.freeze()
        serve = start_serve(source(directory.url), wait=False, env={"NOTIFY_SOCKET": address})
        with pytest.raises(BlockingIOError):
            manager.recv(100, socket.MSG_DONTWAIT)
        directory.thaw()
        manager.settimeout(60)
        assert manager.recv(100) == b"READY=1"
        assert serve.has_user("alice")
        serve.stop()
        assert manager.recv(100) == b"STOPPING=1"
