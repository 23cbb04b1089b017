"""Stores of each kind, and machines that publish to them and follow them."""

import itertools
from typing import NamedTuple

import pytest

import nodes
from harness.commands import Whosit
from harness.relay import Relay

_numbers = itertools.count()


class Store(NamedTuple):
    """The `[store]` tables, and the relay that stands before the followers' server."""

    for_publishers: dict
    for_followers: dict
    relay: Relay | None


def pytest_addoption(parser):
    parser.addoption("--soak-seed", default="1", help="chooses the soak's changes and faults")
    parser.addoption("--soak-seconds", type=float, default=0, help="repeats its faults so long")


@pytest.fixture(scope="session")
def signing_key(tmp_path_factory):
    path = tmp_path_factory.mktemp("keys") / "key"
    Whosit().ok("keygen", path)
    return path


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
