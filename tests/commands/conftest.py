"""Fixtures for the tests of the commands."""

import pytest

from example import EXAMPLE


@pytest.fixture
def synced(whosit):
    """The example directory is in the default state."""
    whosit.ok("sync", "--from", EXAMPLE)
