"""A running `whosit serve`."""

import http.client
import json
import os
import re
import subprocess
from email.message import Message
from typing import NamedTuple

from harness.commands import BINARY, NO_SUCH_ENTRY, output, run
from harness.polling import wait_for
from harness.ports import unused_port
from harness.process import Process


class Reply(NamedTuple):
    status: int
    headers: Message
    body: bytes


class Serve(Process):
    """Its config is `toml` and a `[serve]` table of `settings`, in which None leaves a key out.

    state:   by default a new folder
    user:    the name of who runs it
    env:     adds to its environment
    flags:   go after `serve`
    wrapper: a command to run it under, which must exec it
    tls:     an `ssl.SSLContext` to ask it with, if it has a certificate
    """

    def __init__(
        self,
        folder,
        toml,
        state=None,
        *,
        user=None,
        env=None,
        flags=(),
        wrapper=(),
        tls=None,
        **settings,
    ):
        self.port = unused_port()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.config = folder / "whosit.toml"
        self.state = state or folder / "state"
        self.tls = tls
        self._log = folder / "log"
        self._paths = ["--config", self.config, "--state", self.state]
        self._command = [*wrapper, BINARY, *self._paths, "serve", *flags]
        self._options = {"user": user, "group": user, "env": os.environ | (env or {})}
        self.configure(toml, **settings)

    def configure(self, toml, **settings):
        """Swaps the config file."""
        defaults = {"listen": f"127.0.0.1:{self.port}", "poll_interval": 0.1, "heartbeat": 0.5}
        lines = [
            f"{key} = {json.dumps(value, default=str)}\n"
            for key, value in (defaults | settings).items()
            if value is not None
        ]
        swap(self.config, f"{toml}\n[serve]\n{''.join(lines)}")

    def start(self):
        """Also brings a stopped or killed one back, on the same port and with the same state."""
        with self._log.open("a") as log:
            self._process = subprocess.Popen(
                self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self._options
            )
        wait_for(self._is_listening, "whosit to listen")

    def wait_until_ready(self):
        self.wait_for(lambda: self.get("/readyz").status == 200, "a snapshot")

    def whosit(self, *arguments, **options):
        """Runs another command, as root, on the same config and state."""
        return run(BINARY, *self._paths, *arguments, **options)

    def ok(self, *arguments, **options):
        return output(BINARY, *self._paths, *arguments, **options)

    def has_user(self, name):
        status, _, stderr = self.whosit("get", "passwd", name)
        assert status in (0, NO_SUCH_ENTRY), stderr
        return status == 0

    def manifest(self):
        return _read_json(self.state / "current/manifest.json")

    def snapshot(self):
        return (self.state / "current/snapshot").read_bytes()

    def failure(self):
        """What `whosit status` would say has failed, or nothing."""
        return (_read_json(self.state / "failure.json") or {}).get("error", "")

    def connect(self):
        if self.tls:
            return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=60, context=self.tls)
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)

    def get(self, path, headers=None, method="GET"):
        connection = self.connect()
        connection.request(method, path, headers=headers or {})
        return reply_on(connection)

    def health(self):
        return json.loads(self.get("/healthz").body)

    def metric(self, name, **labels):
        """The sum of the series that have these labels. There must be one."""
        page = self.get("/metrics").body.decode()
        values = [
            float(value)
            for found, value in re.findall(rf"(?m)^{name}(\{{.*\}})? (\S+)$", page)
            if all(f'{key}="{wanted}"' in found for key, wanted in labels.items())
        ]
        assert values, f"no {name} with {labels} in\n{page}"
        return sum(values)

    def _is_listening(self):
        assert self._process.poll() is None, f"whosit has exited:\n{self.log()}"
        try:
            return self.get("/healthz").status == 200
        except ConnectionError:
            return False


def reply_on(connection):
    """The reply to the request that was sent. The connection is then closed."""
    try:
        response = connection.getresponse()
        return Reply(response.status, response.headers, response.read())
    finally:
        connection.close()


def swap(path, text):
    """Replaces a file in one step, as the kubelet does in a mounted Secret."""
    new = path.with_name(path.name + ".new")
    new.write_text(text)
    new.replace(path)


def _read_json(path):
    try:
        return json.loads(path.read_text())
    except FileNotFoundError:
        return None
