"""Stores of each kind, and machines that publish to them and follow them."""

import itertools
from contextlib import ExitStack, closing

import pytest

import nodes
from harness.commands import Whosit
from mock_gcs import MockGcs
from relay import Relay, Responder
from store_servers import Nginx, Seaweed, Store

_numbers = itertools.count()


@pytest.fixture(scope="session")
def nginx(tmp_path_factory, authority):
    with closing(Nginx(tmp_path_factory.mktemp("nginx"), authority.issue())) as server:
        yield server


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    with closing(Seaweed(tmp_path_factory.mktemp("seaweed"))) as server:
        yield server


@pytest.fixture(scope="session")
def gcs(tmp_path_factory):
    with closing(MockGcs(tmp_path_factory.mktemp("gcs"))) as server:
        yield server


@pytest.fixture(scope="session")
def signing_key(tmp_path_factory):
    path = tmp_path_factory.mktemp("keys") / "key"
    Whosit().ok("keygen", path)
    return path


@pytest.fixture
def closer():
    """Closes what it is given when the test ends."""
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture
def respond(closer):
    """Starts web servers, with the arguments of `Responder`."""
    return lambda *arguments: closer(Responder(*arguments))


@pytest.fixture
def store(request, closer):
    """An empty store. Its kind is the parameter: folder, nginx (the default), s3 or gcs."""
    kind, name = getattr(request, "param", "nginx"), f"store{next(_numbers)}"
    if kind in ("folder", "nginx"):
        server = request.getfixturevalue("nginx")
        folder = {"url": str(server.root / name)}
        if kind == "folder":
            return Store(folder, folder, None)
        relay = closer(Relay(server.port))
        return Store(folder, {"url": f"{relay.url}/{name}"}, relay)
    server = request.getfixturevalue("seaweed" if kind == "s3" else kind)
    relay = closer(Relay(server.port))
    return Store(
        server.settings(name, "publisher"),
        server.settings(name, "follower") | {"endpoint": relay.url},
        relay,
    )


@pytest.fixture
def team(start_slapd):
    """A directory with the users of `nodes.NAMES`."""
    return start_slapd(nodes.ENTRIES)


@pytest.fixture
def new_publisher(store, team, signing_key, tmp_path_factory):
    """Makes publishers with empty disks. The arguments change their `[store]` table."""

    def make(**changes):
        folder = tmp_path_factory.mktemp("publisher")
        return nodes.publisher(folder, team, store.for_publishers | changes, signing_key)

    return make


@pytest.fixture
def new_follower(store, signing_key, tmp_path_factory):
    """The same for followers."""

    def make(**changes):
        folder = tmp_path_factory.mktemp("follower")
        return nodes.follower(folder, store.for_followers | changes, signing_key)

    return make


@pytest.fixture
def published(new_publisher):
    """A publisher that has put generation 1 in the store."""
    publisher = new_publisher()
    publisher.ok("sync")
    return publisher
