"""Real servers for stores and sources. tests/labs/servers.sh fetches them."""

import json
import socket
import subprocess
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import quote, urlsplit

from harness.commands import run
from harness.polling import wait_for
from harness.ports import unused_port
from harness.process import Process


def send(method, url, body=None, headers=()):
    """Makes one plain request, and returns its status."""
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=60)) as connection:
        connection.request(method, "/" + url.split("/", 3)[3], body, dict(headers))
        return connection.getresponse().status


class Server(Process):
    def __init__(self, folder, port, *command):
        self.port, self._log = port, folder / "log"
        self._command = [str(word) for word in command]
        self.start()

    def start(self):
        """Also brings a killed server back, on the same port."""
        with self._log.open("a") as log:
            self._process = subprocess.Popen(
                self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        wait_for(self._is_listening, f"{self._command[0]} to listen", seconds=180)

    def close(self):
        self.kill()

    def _is_listening(self):
        assert self._process.poll() is None, self._log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Nginx(Server):
    """Serves `root` at `url`, and at `https_url` to those who have `TOKEN`. It packs with
    gzip for those who ask."""

    TOKEN = "sesame"

    def __init__(self, folder, identity):
        self.root, port, https_port = folder / "root", unused_port(), unused_port()
        self.url, self.https_url = f"http://127.0.0.1:{port}", f"https://localhost:{https_port}"
        kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        config = f"""
            daemon off; master_process off; user root root; pid {folder}/pid; events {{}}
            http {{
                access_log off; root {self.root}; gzip on; gzip_types *;
                {" ".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)}
                server {{
                    listen 127.0.0.1:{https_port} ssl;
                    ssl_certificate {identity.certificate}; ssl_certificate_key {identity.key};
                    if ($http_authorization != "Bearer {self.TOKEN}") {{ return 401; }}
                }}
                server {{ listen 127.0.0.1:{port}; }}
            }}"""
        self.root.mkdir()
        (folder / "nginx.conf").write_text(config)
        options = ["-p", folder, "-e", "stderr", "-c", folder / "nginx.conf"]
        super().__init__(folder, port, "/labs/nginx/sbin/nginx", *options)


class Seaweed(Server):
    """S3. The account "publisher" may write, and "follower" may not.

    It holds up the first write until it has run for 15 seconds.
    """

    def __init__(self, folder, s3_address="127.0.0.1"):
        self._folder, weed = folder, "/labs/seaweedfs/bin/weed"
        rights = {"publisher": ["Read", "List", "Write"], "follower": ["Read", "List"]}
        identities = [
            {
                "name": name,
                "credentials": [{"accessKey": name, "secretKey": "s3cret"}],
                "actions": may,
            }
            for name, may in rights.items()
        ]
        public = {"name": "anonymous", "actions": ["Read:public"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [*identities, public]}))
        options = {"dir": folder, "ip": "127.0.0.1", "s3.config": folder / "s3.json"}
        options["s3.ip.bind"] = s3_address
        for part in ["master", "volume", "filer", "s3"]:
            options |= {f"{part}.port": unused_port(), f"{part}.port.grpc": unused_port()}
        options |= {"master.peers": "none", "master.telemetry": "false", "s3.port.iceberg": 0}
        options |= {"master.volumeSizeLimitMB": 16, "volume.max": 32, "volume.minFreeSpace": 0}
        flags = [f"-{name}={value}" for name, value in options.items()]
        super().__init__(folder, options["s3.port"], weed, "server", "-filer", "-s3", *flags)

        self._filer = f"http://127.0.0.1:{options['filer.port']}"
        master = f"127.0.0.1:{options['master.port']}.{options['master.port.grpc']}"
        script = "s3.bucket.create -name fleet\ns3.bucket.create -name public\n"
        status, stdout, stderr = run(weed, "shell", f"-master={master}", stdin=script)
        assert (status, stdout.count("created bucket")) == (0, 2), stdout + stderr

    def settings(self, name, account):
        path = self._folder / account
        self.write_keys(path, account, "s3cret")
        endpoint = f"http://127.0.0.1:{self.port}"
        return {"url": f"s3://fleet/{name}", "endpoint": endpoint, "credentials_file": path}

    def put(self, path, content, encoding=None):
        """Stores bytes as BUCKET/KEY."""
        headers = {"Content-Encoding": encoding} if encoding else {}
        assert send("PUT", f"{self._filer}/buckets/{quote(path)}", content, headers) == 201

    @staticmethod
    def write_keys(path, key, secret):
        """Swaps the file in, as Kubernetes does a Secret."""
        new = path.with_suffix(".new")
        new.write_text(f"[default]\naws_access_key_id = {key}\naws_secret_access_key = {secret}\n")
        new.replace(path)


class Consul(Server):
    """One agent in the datacenter dc1, which answers only to `TOKEN`. Keys are beneath `url`."""

    TOKEN = "sesame"

    def __init__(self, folder):
        ports = {name: unused_port() for name in ["http", "server", "serf_lan"]}
        config = {
            "ports": ports | dict.fromkeys(["dns", "serf_wan", "grpc"], -1),
            "bind_addr": "127.0.0.1",
            "disable_update_check": True,
            "connect": {"enabled": False},
            "acl": {
                "enabled": True,
                "default_policy": "deny",
                "tokens": {"master": self.TOKEN},
            },
        }
        (folder / "consul.json").write_text(json.dumps(config))
        options = ["-dev", "-log-level=warn", f"-config-file={folder}/consul.json"]
        super().__init__(folder, ports["http"], "/labs/consul/bin/consul", "agent", *options)
        self.url = f"http://127.0.0.1:{self.port}/v1/kv"
        wait_for(lambda: self._send("PUT", "ready", b"") == 200, "Consul's leader", seconds=120)

    def put(self, key, value):
        assert self._send("PUT", quote(key), value.encode()) == 200

    def delete(self, prefix):
        assert self._send("DELETE", f"{prefix}?recurse") == 200

    def _send(self, method, key, body=None):
        return send(method, f"{self.url}/{key}", body, {"X-Consul-Token": self.TOKEN})
