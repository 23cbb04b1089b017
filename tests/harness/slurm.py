"""Debian's slurmctld, slurmd and slurmrestd, each in a pod, set up the way Slinky does it."""

import os
import socket

from harness.commands import output
from harness.markdown import Page
from harness.pod import Pod
from harness.polling import wait_for
from harness.ports import unused_port
from harness.slurm_rest import Client, token

IMAGES = {"24.11": "/labs/slurm-trixie", "26.05": "/labs/slurm-forky"}

AUTHENTICATION = """\
SlurmUser=slurm
AuthType=auth/slurm
AuthInfo=use_client_ids
"""
TOKENS = Page("docs/slurm.md").block("AuthAltTypes").text.strip()

SLURM_CONF = """\
ClusterName=lab
SlurmctldHost={host}
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CredType=cred/slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
SlurmctldPidFile=/run/slurmctld/slurmctld.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
Prolog=/etc/slurm/prolog
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName={host} CPUs=8
PartitionName=all Nodes={host} Default=YES
"""

# It runs as root and outside the job, where only the node's own NSS can know the user. A prolog
# that fails drains the node.
PROLOG = """\
#!/bin/sh
/usr/bin/id "$SLURM_JOB_USER" >"/scratch/$SLURM_JOB_ID.prolog" 2>&1 || true
"""

SLURMRESTD = [
    "env",
    "SLURM_JWT=daemon",
    "SLURMRESTD_SECURITY=disable_unshare_files,disable_unshare_sysv",
    "slurmrestd",
]


class Cluster:
    """`volumes` are mounted in every pod, besides /etc/slurm and /scratch."""

    DAEMONS = ("slurmctld", "slurmd", "slurmrestd")
    REST_PLUGINS = "slurmctld"

    def __init__(self, folder, image, cleanup, volumes=None):
        self._config, self._scratch = folder / "config", folder / "scratch"
        self._config.mkdir()
        self._scratch.mkdir()
        self._scratch.chmod(0o1777)
        volumes = {"/etc/slurm": self._config, "/scratch": self._scratch} | (volumes or {})
        self.pods = {}
        for name in self.DAEMONS:
            self.pods[name] = Pod(folder / name, image, volumes)
            cleanup.callback(self.pods[name].close)
        self._ports = {name: unused_port() for name in self.DAEMONS}
        self.jwt_key, self.jwt_key_file = os.urandom(32), self._config / "jwt.key"
        self.rest_port = self._ports["slurmrestd"]
        self.rest_address = f"127.0.0.1:{self.rest_port}"
        self.rest_url = f"http://{self.rest_address}"
        self.version = self.run("slurmctld", "-V").split()[1]

    def start(self):
        self._configure()
        self._start_daemons()
        wait_for(lambda: self.client("slurm").node_states() == ["IDLE"], "the node to register")

    def run(self, *command):
        """As root, in slurmctld's pod."""
        return self.pods["slurmctld"].run(*command)

    @property
    def resolving_pods(self):
        """slurmctld turns the token's name into ids, and the node turns them back into names."""
        return [self.pods["slurmctld"], self.pods["slurmd"]]

    def token(self, user, **claims):
        return token(self.jwt_key, user, **claims)

    def client(self, user):
        return Client(self.rest_address, self.token(user))

    def job_output(self, job):
        return (self._scratch / f"{job}.out").read_text()

    def prolog_output(self, job):
        return (self._scratch / f"{job}.prolog").read_text()

    def pids(self):
        """From the process table, since a Slurm daemon can replace itself with a new process."""
        return {name: int(output("pgrep", "--oldest", "--exact", name)) for name in self.pods}

    def _configure(self):
        (self._config / "slurm.conf").write_text(self._slurm_conf())
        (self._config / "prolog").touch(0o755)
        (self._config / "prolog").write_text(PROLOG)
        # The machine's cgroups are not the lab's to use.
        (self._config / "cgroup.conf").write_text("CgroupPlugin=disabled\n")
        self._write_secret("slurm.key", os.urandom(1024))
        self._write_secret("jwt.key", self.jwt_key)

    def _slurm_conf(self):
        ports = {"controller_port": self._ports["slurmctld"], "node_port": self._ports["slurmd"]}
        return self._authentication() + SLURM_CONF.format(host=socket.gethostname(), **ports)

    def _authentication(self, jwt_options=""):
        return f"{AUTHENTICATION}{TOKENS}{jwt_options}\n"

    def _write_secret(self, name, content):
        (self._config / name).touch(0o600)
        (self._config / name).write_bytes(content)
        self.run("chown", "slurm:", f"/etc/slurm/{name}")

    def _start_daemons(self):
        self.run("install", "-d", "-o", "slurm", "/run/slurmctld", "/var/lib/slurm/slurmctld")
        self.pods["slurmd"].run("install", "-d", "/run/slurm", "/var/lib/slurm/slurmd")
        self._start("slurmctld", "slurm", "slurmctld", "-D")
        self._start("slurmd", "root", "slurmd", "-D")
        self._start("slurmrestd", "nobody", *SLURMRESTD, "-s", self.REST_PLUGINS, self.rest_address)

    def _start(self, name, user, *command):
        self.pods[name].start(user, self._ports[name], *command)
