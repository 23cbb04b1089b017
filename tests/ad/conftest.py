import pytest

from harness import real_sssd
from harness.accounts import accounts
from harness.commands import DONE
from member import Member


def pytest_configure(config):
    config.addinivalue_line("markers", "bulk: the domain has 2,000 more users, all in one group")


def pytest_collection_modifyitems(items):
    """A change of the domain's size costs a restart, so there is only one."""
    items.sort(key=wants_bulk)


def wants_bulk(test):
    return test.get_closest_marker("bulk") is not None


@pytest.fixture
def domain(domain, request):
    domain.set_bulk(wants_bulk(request.node))
    return domain


@pytest.fixture
def member(domain, whosit, tmp_path):
    return Member(domain, whosit, tmp_path)


@pytest.fixture
def serve(whosit, tmp_path):
    """Syncs from an sssd.conf and installs the module. Returns the sync's warnings."""

    def serve(text):
        config = tmp_path / "sssd.conf"
        config.write_text(text)
        status, _, warnings = whosit("sync", "--config", config)
        assert status == DONE, warnings
        whosit.ok("install")
        return warnings

    return serve


@pytest.fixture
def parity(serve):
    """Returns the accounts of `keys`, on which SSSD and whosit must agree."""

    def parity(text, keys):
        real_sssd.configure(text, {})
        with real_sssd.running():
            expected = accounts(keys)
        serve(text)
        found = accounts(keys)
        differences = [
            f"{key}\n  SSSD:   {expected[key]}\n  whosit: {found[key]}"
            for key in keys
            if found[key] != expected[key]
        ]
        assert not differences, "\n".join(differences)
        return found

    return parity
