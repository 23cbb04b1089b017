"""The fixtures of the LDAP suite."""

from contextlib import ExitStack

import pytest

import configs
import people
from listener import Listener


@pytest.fixture(autouse=True)
def _module(clean_machine, whosit):
    whosit.ok("install")


@pytest.fixture
def server(start_slapd, whosit):
    """A slapd with `people.EVERYONE`, which the config names and generation 1 came from."""
    server = start_slapd(people.EVERYONE)
    configs.write(server.url)
    whosit.ok("sync")
    return server


@pytest.fixture
def listen():
    """Starts listeners, with the arguments of `Listener`, that last until the test ends."""
    with ExitStack() as listeners:
        yield lambda *arguments: listeners.enter_context(Listener(*arguments))
