"""A Nomad agent, server and client in one, that talks to nothing but itself."""

import json
import re
import subprocess
import urllib.request
from pathlib import Path

from harness.commands import output
from harness.machine import MODULE, NSSWITCH, STATE
from harness.markdown import CHECKOUT, Page
from harness.polling import wait_for
from harness.ports import unused_port

NOMAD = "/labs/nomad/bin/nomad"
GUIDE = Page("docs/nomad.md")
ONE_TRY = """\
job "%s" {
  type = "batch"
  group "group" {
    restart {
      attempts = 0
      mode     = "fail"
    }
    reschedule {
      attempts  = 0
      unlimited = false
    }
%s
  }
}
"""
DENIED = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"


class Agent:
    """`under` is a command that runs it. The chroot of its exec tasks has `id`, the files that name
    users, and the module if there is one by then."""

    def __init__(self, folder, under=()):
        self.folder = folder
        ports = {name: unused_port() for name in ("http", "rpc", "serf")}
        self.url = f"http://127.0.0.1:{ports['http']}"
        libraries = re.findall(r"/\S+", output("ldd", "/usr/bin/id"))
        chroot = ["/usr/bin/id", "/etc/passwd", "/etc/group", NSSWITCH, MODULE, *libraries]
        STATE.mkdir(exist_ok=True)
        config = {
            "data_dir": folder / "data",
            "ports": ports,
            "disable_update_check": True,
            "disable_anonymous_signature": True,
            "server": {"oidc_issuer": self.url},
            "consul": {
                "auto_advertise": False,
                "server_auto_join": False,
                "client_auto_join": False,
            },
            "client": {
                "alloc_dir": folder / "alloc",
                "cpu_total_compute": 2000,
                "options": {"fingerprint.denylist": DENIED, "driver.allowlist": "raw_exec,exec"},
                "chroot_env": {str(path): path for path in chroot},
            },
        }
        (folder / "agent.json").write_text(json.dumps(config, default=str))
        shown = [GUIDE.block(it).text for it in ['plugin "raw_exec"', "host_volume"]]
        (folder / "guide.hcl").write_text("".join(shown))
        command = [*under, NOMAD, "agent", "-dev", "-config", folder]
        with (folder / "log").open("w") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log)

    def wait_until_ready(self):
        def is_ready():
            assert self._process.poll() is None, self.log()
            try:
                return [node["Status"] for node in self._ask("nodes")] == ["ready"]
            except OSError:
                return False

        self.wait_for(is_ready, "Nomad's client")

    def stop(self):
        """In development mode it ends its tasks too."""
        self._process.terminate()
        self._process.wait(60)

    def log(self):
        return (self.folder / "log").read_text()

    def passwd(self):
        """/etc/passwd as the agent sees it."""
        return Path(f"/proc/{self._process.pid}/root/etc/passwd").read_text()

    def wait_for(self, condition, what):
        try:
            return wait_for(condition, what, pause=0.1)
        except TimeoutError as error:
            raise TimeoutError(f"{error}\n{self.log()[-8000:]}") from None

    def run_system_job(self, config, *flags):
        _, noun, verb, *words = GUIDE.block("nomad job run").text.split()
        words = [it.replace("follower.toml", str(config)) for it in words]
        output(NOMAD, noun, verb, f"-address={self.url}", "-detach", *flags, *words, cwd=CHECKOUT)

    def run_example(self, name, holding):
        """Like `run`, for the guide's block that has this text in it."""
        job = ONE_TRY % (name, GUIDE.block(holding).text)
        output(NOMAD, "job", "run", f"-address={self.url}", "-detach", "-", stdin=job)
        return self._outcome(name)

    def run(self, name, driver, user, *command, identities=()):
        """Runs a task to its end. Gives what it printed, or if it failed, Nomad's events."""
        task = {
            "Name": "work",
            "Driver": driver,
            "User": user,
            "Identities": identities,
            "Config": {"command": command[0], "args": command[1:]},
            "Resources": {"CPU": 50, "MemoryMB": 128},
        }
        group = {
            "Name": "group",
            "Tasks": [task],
            "RestartPolicy": {"Attempts": 0, "Mode": "fail"},
            "ReschedulePolicy": {"Attempts": 0, "Unlimited": False},
        }
        self._ask("jobs", {"Job": {"ID": name, "Type": "batch", "TaskGroups": [group]}})
        return self._outcome(name)

    def _outcome(self, name):
        def ended():
            allocations = self._ask(f"job/{name}/allocations")
            return [it for it in allocations if it["ClientStatus"] in ("complete", "failed")]

        (allocation,) = self.wait_for(ended, f"the job {name}")
        if allocation["ClientStatus"] == "failed":
            events = allocation["TaskStates"]["work"]["Events"]
            return "\n".join(event["DisplayMessage"] for event in events)
        printed = self.folder / "alloc" / allocation["ID"] / "alloc/logs/work.stdout.0"
        return self.wait_for(printed.read_text, "the task's output")

    def _ask(self, path, body=None):
        data = body and json.dumps(body, default=str).encode()
        with urllib.request.urlopen(f"{self.url}/v1/{path}", data, timeout=60) as reply:
            return json.load(reply)
