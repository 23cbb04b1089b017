"""The `whosit slurm` commands that keep running."""

import http.client
import json
import os
import signal
import socket
import subprocess

from harness.commands import BINARY
from harness.ports import unused_port
from harness.process import Process
from harness.serve import reply_on
from harness.slurm_rest import Client


def slurm_table(url, jwt_key_file):
    return f'[slurm]\nurl = "{url}"\njwt_key_file = "{jwt_key_file}"\n'


def slurm_command_line(folder, toml, state, words):
    """Saves `toml` in `folder`, and gives `whosit slurm WORDS` with that config."""
    (folder / "whosit.toml").write_text(toml)
    return [BINARY, "--config", folder / "whosit.toml", "--state", state, "slurm", *words]


class Daemon(Process):
    """`whosit slurm WORDS`, started at once. `env` adds to its environment."""

    def __init__(self, folder, toml, state, words, env=None):
        self.config, self._log = folder / "whosit.toml", folder / "log"
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                slurm_command_line(folder, toml, state, words),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | (env or {}),
            )

    def wait_for(self, condition, what):
        """It also gives up if the command has exited."""

        def holds():
            exited = self._process.poll() is not None
            value = condition()
            assert value or not exited, f"whosit has exited:\n{self.log()}"
            return value

        return super().wait_for(holds, what)

    def close(self):
        self.kill()


class Gateway(Daemon):
    """Its config is `toml` and a `[slurm.gateway]` table of `settings`.

    flags: those of `slurm gateway`
    tls: an `ssl.SSLContext` to ask it with, if it has a certificate
    """

    def __init__(self, folder, toml, state, *, flags=(), env=None, tls=None, **settings):
        self.port, self.tls = unused_port(), tls
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"{'https' if tls else 'http'}://{self.address}"
        lines = "".join(
            f"{key} = {json.dumps(value, default=str)}\n"
            for key, value in ({"listen": self.address} | settings).items()
        )
        toml = f"{toml}\n[slurm.gateway]\n{lines}"
        super().__init__(folder, toml, state, ["gateway", *flags], env)

    def wait_until_listening(self):
        def is_listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        self.wait_for(is_listening, "the gateway to listen")

    def reload(self):
        """By SIGHUP."""
        before = self.log().count("reloaded")
        self.signal(signal.SIGHUP)
        self.wait_for(lambda: self.log().count("reloaded") > before, "the reload")

    def client(self, token):
        return Client(self.address, token)

    def connect(self):
        if self.tls:
            return http.client.HTTPSConnection(self.address, timeout=60, context=self.tls)
        return http.client.HTTPConnection(self.address, timeout=60)

    def request(self, method, path, token=None, body=None, headers=None):
        """Gives a `harness.serve.Reply`. `body` is sent as it is."""
        usual = {"X-SLURM-USER-TOKEN": token} if token else {}
        if body is not None:
            usual["Content-Type"] = "application/json"
        connection = self.connect()
        connection.request(method, path, body, usual | (headers or {}))
        return reply_on(connection)
