"""Whatever a store does, lookups go on, the cause is named, and the follower recovers by itself."""

import itertools
import shutil
from pathlib import Path

import pytest

import nodes
from harness import ldif
from harness.commands import output, run
from harness.machine import STATE
from harness.polling import wait_for
from harness.relay import Reply
from harness.serve import Serve


class Trial:
    """A follower that serves this machine, and a change that it is kept from for a while."""

    def __init__(self, server, team, publisher):
        self.server, self._team, self._publisher = server, team, publisher

    def publish(self):
        self._team.apply(nodes.NEWCOMER)
        self._publisher.ok("sync")

    def assert_refused(self, cause, told_by=Serve.failure):
        self.server.wait_for(lambda: cause in told_by(self.server), f"a failure with {cause!r}")
        assert output("id", "-u", "user00") == "2000\n"
        assert run("id", "newcomer").status == 1
        assert self.server.manifest()["generation"] == 1

    def assert_recovers(self):
        wait_for(lambda: run("id", "newcomer").status == 0, "the new user")
        wait_for(lambda: not self.server.health()["failing"], "the failure to be cleared")
        assert self.server.snapshot() == self._publisher.snapshot()


@pytest.fixture
def start_trial(published, team, new_follower, start_serve, whosit):
    def start(**changes):
        server = start_serve(new_follower(**changes).toml, state=STATE)
        whosit.ok("install")
        return Trial(server, team, published)

    return start


def rewritten(part, change):
    """A fault that changes the objects with `part` in their names."""

    def fault(relay, request):
        reply = relay.forward(request)
        is_hit = part in request.path and reply.status == 200
        return reply._replace(body=change(reply.body)) if is_hit else reply

    return fault


def cut_off(relay, request):
    status, headers, body = relay.forward(request)
    return Reply(status, headers | {"content-length": len(body)}, [body[:-9]])


def silent(relay, request):
    relay.closed.wait()


def trickling(relay, request):
    def drops():
        while not relay.closed.wait(0.1):
            yield b"{"

    return Reply(200, {"content-length": 9999}, drops())


def always(*reply):
    return lambda relay, request: Reply(*reply)


PAGE = {"content-type": "text/html"}, b"<!DOCTYPE html><title>Sign in</title>"

# What is in an object is checked by the same code, whichever kind of store it came from.
CONTENT = {
    "truncated manifest": (rewritten("head", lambda it: it[:-40]), "cut short or damaged"),
    "altered manifest": (
        rewritten("head", lambda it: it.replace(b'"users":31', b'"users":32')),
        "the manifest has been altered",
    ),
    "signature removed": (
        rewritten("head", lambda it: it.split(b"\n")[0] + b"\n[]\n"),
        "the manifest is not signed",
    ),
    "truncated delta": (rewritten("deltas", lambda it: it[:-1]), "it is cut short"),
    "altered delta": (rewritten("deltas", lambda it: it[::-1]), "it has been altered"),
    "oversized delta": (rewritten("deltas", lambda it: it + b"0"), "it is larger than"),
}
TRANSPORT = {
    "cut off": (cut_off, "the answer is cut short"),
    "endless": (always(200, {}, itertools.repeat(bytes(4096))), "larger than the 65536 bytes"),
    "silent": (silent, "gave no answer in 1 s"),
    "trickling": (trickling, "sent too little in 1 s"),
    "page": (always(200, *PAGE), "a web page"),
    "overloaded": (always(503, *PAGE), "503 Service Unavailable"),
}
CASES = [
    *[("nginx", name) for name in CONTENT | TRANSPORT],
    *[("s3", name) for name in ["altered delta", "oversized delta", *TRANSPORT]],
    *[("gcs", name) for name in ["altered manifest", "endless", "page"]],
]


@pytest.mark.parametrize(("store", "name"), CASES, indirect=["store"])
def test_a_bad_download_is_refused(store, start_trial, name):
    fault, cause = (CONTENT | TRANSPORT)[name]
    trial = start_trial(reply_timeout=1 if name in ("silent", "trickling") else None)
    store.relay.close()
    trial.publish()
    store.relay.fault = fault
    store.relay.start()
    trial.assert_refused(cause)
    store.relay.fault = None
    trial.assert_recovers()


@pytest.mark.parametrize("store", ["nginx", "s3", "gcs"], indirect=True)
def test_a_store_that_is_down(store, start_trial):
    trial = start_trial()
    store.relay.close()
    trial.publish()
    trial.assert_refused("cannot connect")
    store.relay.start()
    trial.assert_recovers()


@pytest.mark.parametrize("store", ["nginx", "s3"], indirect=True)
def test_a_replayed_manifest_does_not_bring_a_user_back(store, start_trial):
    trial = start_trial()
    old = store.relay.forward(store.relay.requests[0])
    trial.publish()
    trial.assert_recovers()
    store.relay.fault = always(*old)
    wait_for(lambda: "it is a replay" in trial.server.failure(), "the replay to be named")
    assert output("id", "-u", "newcomer") == "3000\n"
    store.relay.fault = None
    trial.assert_recovers()


@pytest.mark.parametrize("store", ["folder"], indirect=True)
def test_a_wrong_key_is_refused_until_it_is_trusted(
    store, published, team, signing_key, start_serve, whosit, tmp_path
):
    trusted, other = tmp_path / "trusted.pub", tmp_path / "other"
    whosit.ok("keygen", other)
    shutil.copy(f"{signing_key}.pub", trusted)
    follower = nodes.follower(tmp_path, store.for_followers, tmp_path / "trusted")
    trial = Trial(start_serve(follower.toml, state=STATE), team, published)
    whosit.ok("install")
    rotated = f'"{other}"\ntrusted_keys = ["{signing_key}.pub"]'
    published.config.write_text(published.toml.replace(f'"{signing_key}"', rotated))
    trial.publish()
    trial.assert_refused("which is not trusted here")
    shutil.copy(f"{other}.pub", trusted)
    trial.assert_recovers()


@pytest.mark.parametrize("store", ["folder"], indirect=True)
def test_a_folder_that_is_copied_in_the_wrong_order(store, start_trial, tmp_path):
    folder, mirror = Path(store.for_publishers["url"]), tmp_path / "mirror"
    shutil.copytree(folder, mirror)
    trial = start_trial(url=mirror)
    trial.publish()
    shutil.copy(folder / "head", mirror)
    trial.assert_refused("it is missing from the store")
    shutil.copytree(folder, mirror, dirs_exist_ok=True)
    trial.assert_recovers()


@pytest.mark.parametrize("store", ["folder"], indirect=True)
def test_a_delta_against_another_base_is_not_applied(
    store, published, team, new_publisher, new_follower, tmp_path
):
    folder, follower = Path(store.for_publishers["url"]), new_follower()
    shutil.copytree(folder, tmp_path / "backup")
    team.apply(nodes.NEWCOMER)
    published.ok("sync")
    follower.ok("sync")

    # The store goes back to generation 1, and on to another generation 2, and 3.
    shutil.rmtree(folder)
    shutil.copytree(tmp_path / "backup", folder)
    team.apply(ldif.deletion(ldif.user_dn("newcomer")))
    successor = new_publisher()
    for name, uid in [("second", 3002), ("third", 3003)]:
        team.apply(ldif.user(name, uid, 5000))
        successor.ok("sync")
    status, _, stderr = follower("sync")
    assert status == 0
    assert "deltas/" in stderr
    assert follower.snapshot() == successor.snapshot()


@pytest.fixture
def small_disk():
    STATE.mkdir()
    output("mount", "-t", "tmpfs", "-o", "size=256k,mode=755", "tmpfs", STATE)
    yield
    output("umount", "--lazy", STATE)


def test_a_full_disk_on_a_follower(small_disk, start_trial):
    trial, filler = start_trial(), STATE / "filler"
    filler.write_bytes(bytes(shutil.disk_usage(STATE).free))
    trial.publish()
    trial.assert_refused("free some space", told_by=Serve.log)
    assert "too few for another generation" in trial.server.whosit("status").stderr
    filler.unlink()
    trial.assert_recovers()
    assert "too few" not in trial.server.whosit("status").stderr
