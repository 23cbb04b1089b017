import pytest

from harness.polling import wait_for
from host import Host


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
    """The same under systemd, which has started only the basics."""
    host = closer(Host("packages", ["/usr/lib/systemd/systemd", "--unit=basic.target"]))
    is_up = ["systemctl", "is-active", "basic.target"]
    wait_for(lambda: host.run(*is_up).status == 0, "systemd", pause=0.1)
    return host
