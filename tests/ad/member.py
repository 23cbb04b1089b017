"""Syncs from the domain with a whosit.toml, as the machine that has joined it."""

import json
from contextlib import contextmanager

from harness.commands import DONE, FAILED
from harness.domain import HOSTS


class Member:
    """The methods take `from`, more lines for `[[source]]`, and the options of `run`."""

    def __init__(self, domain, whosit, folder):
        self._ca, self._whosit, self._config = domain.ca, whosit, folder / "whosit.toml"

    def reads(self, *arguments, **options):
        """Returns the warnings of a sync that must bring the domain's users."""
        status, _, warnings = self._sync(*arguments, **options)
        assert status == DONE, warnings
        assert self._whosit.ok("get", "passwd", "alice").startswith("alice:")
        return warnings

    def fails(self, *arguments, **options):
        status, _, error = self._sync(*arguments, **options)
        assert status == FAILED, error
        return error

    def _sync(self, servers, settings="", *, kerberos=None, **options):
        table = "".join(f'{key} = "{value}"\n' for key, value in (kerberos or {}).items())
        self._config.write_text(f"""
            [[source]]
            from = {json.dumps(servers)}
            bind = "kerberos"
            {settings}
            users = {{ class = "user", name = "sAMAccountName" }}
            tls.ca_file = "{self._ca}"
            [source.kerberos]
            {table}
        """)
        return self._whosit("sync", "--config", self._config, **options)


@contextmanager
def with_hosts(*names):
    """Meanwhile, these are names of 127.0.0.1, for which the lab's DNS has no records."""
    before = HOSTS.read_text()
    HOSTS.write_text(before + "".join(f"127.0.0.1 {name}\n" for name in names))
    try:
        yield
    finally:
        HOSTS.write_text(before)
