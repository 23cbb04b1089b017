"""Publishers that are killed, race each other, or take over."""

import itertools
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import nodes
from harness import ldif
from harness.commands import BINARY, DONE, HELD, run
from harness.polling import wait_for

each_store = pytest.mark.parametrize("store", ["folder", "s3", "gcs"], indirect=True)
each_bucket = pytest.mark.parametrize("store", ["s3", "gcs"], indirect=True)


def locked(node):
    return {lock["name"] for lock in node.read("record")["locks"]}


def is_commit(request):
    return request.method == "PUT" and request.path.endswith("head")


def killed_sync(publisher, relay, nth):
    """Whether the sync got as far as write number `nth`, and was killed there."""
    if not relay:
        calls = "?rename,?renameat,?renameat2"
        kill = [f"--trace={calls}", f"--inject={calls}:signal=KILL:when={nth}"]
        return run("strace", *kill, BINARY, "sync", env=publisher.env).status == -signal.SIGKILL
    writes = itertools.count(1)

    def fault(relay, request):
        reply = relay.forward(request)
        if request.method == "PUT" and next(writes) == nth:
            process.kill()
        return reply

    relay.fault = fault
    with subprocess.Popen([BINARY, "sync"], env=publisher.env) as process:
        status = process.wait(120)
    relay.fault = None
    return status == -signal.SIGKILL


@each_store
def test_a_publisher_killed_between_two_writes(store, team, new_publisher, new_follower):
    publisher, follower = new_publisher(endpoint=store.relay and store.relay.url), new_follower()
    publisher.ok("sync")
    arrived = set()
    for nth in itertools.count(1):
        name, before = f"newcomer{nth}", publisher.snapshot()
        team.apply(ldif.user(name, 3000 + nth, 5000))
        if not killed_sync(publisher, store.relay, nth):
            break
        follower.ok("sync")
        after_kill = follower.snapshot()
        publisher.ok("sync")
        follower.ok("sync")
        assert follower.has_user(name)
        assert after_kill in (before, publisher.snapshot())
        arrived.add(after_kill != before)
    assert arrived == {False, True}
    if not store.relay:
        assert not list(Path(store.for_publishers["url"]).rglob("*whosit-new*"))


@each_store
def test_a_successor_on_an_empty_disk_loses_nothing(published, team, new_publisher, new_follower):
    first, second = published, new_publisher()
    team.apply(ldif.deletion(ldif.user_dn("user29")))
    team.apply(ldif.change(ldif.user_dn("user28"), "replace", "uidNumber", 9000))
    assert first("sync").status == HELD
    first.ok("approve", first.read("report")["holds"][0]["id"])
    team.apply("".join(ldif.deletion(ldif.user_dn(name)) for name in nodes.NAMES[:12]))
    assert first("sync").status == HELD
    first("lock", "user27")
    [removal] = first.read("report")["holds"]

    team.stop()
    second("lock", "user26")
    assert locked(second) == {"user26", "user27"}
    assert len(second.read("record")["approvals"]) == 1
    assert second.read("report")["holds"] == [removal]

    team.start()
    team.apply(ldif.user("heir", 2029, 5000))
    assert second("sync").status == HELD
    holds = {hold["id"]: hold["summary"] for hold in second.read("report")["holds"]}
    assert holds.pop(removal["id"]) == removal["summary"]
    assert "it was user29's" in holds.popitem()[1]

    follower = new_follower()
    follower("sync")
    assert (follower.has_user("user00"), follower.has_user("heir")) == (True, False)
    assert follower.ok("id", "user28").startswith("uid=9000")
    first("approve", removal["id"])
    follower("sync")
    assert not follower.has_user("user00")
    assert locked(first) == {"user26", "user27"}


@each_store
def test_two_publishers_at_once_lose_no_lock(published, new_publisher, new_follower):
    def lock_all(publisher, names):
        def lock(name):
            status, _, stderr = publisher("lock", name)
            assert status == DONE or "another publisher" in stderr, stderr
            return status == DONE

        for name in names:
            wait_for(lambda name=name: lock(name), f"{name} to be locked")

    shares = [nodes.NAMES[:8], nodes.NAMES[8:16]]
    with ThreadPoolExecutor() as threads:
        list(threads.map(lock_all, [published, new_publisher()], shares))
    published.ok("sync")
    assert locked(published) == set(nodes.NAMES[:16])
    follower = new_follower()
    follower.ok("sync")
    assert follower.snapshot() == published.snapshot()


@each_store
def test_the_second_of_two_running_publishers_goes_on(
    published, team, new_publisher, new_follower, start_serve
):
    team.apply("".join(ldif.deletion(ldif.user_dn(name)) for name in nodes.NAMES[:12]))
    first, second = [start_serve(new_publisher().toml) for _ in range(2)]
    follower = start_serve(new_follower().toml)
    team.apply(ldif.user("early", 3001, 5000))
    wait_for(lambda: follower.has_user("early"), "a change while both run")
    first.kill()
    team.apply(nodes.NEWCOMER)
    wait_for(lambda: follower.has_user("newcomer"), "the new user")
    assert follower.has_user("user00")
    assert second.whosit("status").status == HELD


@each_bucket
def test_a_write_that_is_overtaken_undoes_nothing(store, published, new_publisher):
    def overtake(relay, request):
        if is_commit(request):
            relay.fault = None
            published.ok("lock", "user00")
        return relay.forward(request)

    slow = new_publisher(endpoint=store.relay.url)
    store.relay.fault = overtake
    if slow("lock", "user01").status != DONE:
        slow.ok("lock", "user01")
    published.ok("sync")
    assert locked(published) == {"user00", "user01"}


@each_bucket
def test_a_write_whose_answer_is_lost_counts_once(store, published, new_publisher):
    def lose(relay, request):
        reply = relay.forward(request)
        if not is_commit(request):
            return reply
        relay.fault = None
        return None

    publisher = new_publisher(endpoint=store.relay.url)
    store.relay.fault = lose
    publisher.ok("lock", "user00")
    assert len(list(filter(is_commit, store.relay.requests))) == 2
    assert (publisher.read("manifest")["generation"], locked(publisher)) == (2, {"user00"})


@pytest.mark.parametrize("store", ["gcs"], indirect=True)
@pytest.mark.parametrize("honoured", [None, "0"], ids=["both kinds", "replacing"])
def test_a_server_that_ignores_conditional_writes_is_refused(store, new_publisher, honoured):
    def ignore(relay, request):
        if request.headers.get("x-goog-if-generation-match", honoured) != honoured:
            del request.headers["x-goog-if-generation-match"]
        return relay.forward(request)

    store.relay.fault = ignore
    assert "ignores conditional writes" in new_publisher(endpoint=store.relay.url).error("sync")
    assert not any(map(is_commit, store.relay.requests))
