import pytest

from host import Host, boot


@pytest.fixture
def minimal(closer):
    """Debian with only apt."""
    return closer(Host("minimal"))


@pytest.fixture
def equipped(closer):
    """Debian with sshd, rpm, man and three shells. Nothing runs on it."""
    return closer(Host("packages"))


@pytest.fixture
def booted(closer):
    """The same under systemd."""
    return closer(boot("packages"))
