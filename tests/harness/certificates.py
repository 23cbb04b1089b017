"""A certificate authority, made with the openssl command."""

import itertools
from pathlib import Path
from typing import NamedTuple

from harness.commands import output

LOOPBACK = ("DNS:localhost", "IP:127.0.0.1")


class Identity(NamedTuple):
    certificate: Path
    key: Path


class Authority:
    def __init__(self, folder, name):
        folder.mkdir(exist_ok=True)
        self._folder = folder
        self._serials = itertools.count(1)
        self.certificate, self._key = self._create(name, "basicConstraints=critical,CA:TRUE")

    def issue(self, name="localhost", alt_names=LOOPBACK, expired=False):
        """A certificate for a server or a client. With no `alt_names` it has only a common name."""
        extensions = ["basicConstraints=CA:FALSE", "extendedKeyUsage=serverAuth,clientAuth"]
        if alt_names:
            extensions.append("subjectAltName=" + ",".join(alt_names))
        options = ["-CA", self.certificate, "-CAkey", self._key]
        if expired:
            options += ["-not_before", "20200101000000Z", "-not_after", "20200102000000Z"]
        return self._create(name, *extensions, options=options)

    def _create(self, name, *extensions, options=()):
        stem = self._folder / str(next(self._serials))
        identity = Identity(stem.with_suffix(".crt"), stem.with_suffix(".key"))
        output(
            *["openssl", "req", "-x509", "-config", "/dev/null", "-subj", f"/CN={name}"],
            *["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"],
            *["-out", identity.certificate, "-keyout", identity.key],
            *[f"-addext={extension}" for extension in extensions],
            *options,
        )
        return identity
