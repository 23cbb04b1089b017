"""Debian's slurmctld, slurmd and slurmrestd, each in a pod, set up the way Slinky does it."""

import os
import socket

from harness.commands import output
from harness.polling import wait_for
from harness.ports import unused_port
from harness.slurm_rest import Client
from pod import Pod

SLURM_CONF = """\
ClusterName=lab
SlurmctldHost={host}
SlurmctldPort={controller_port}
SlurmdPort={node_port}
SlurmUser=slurm
AuthType=auth/slurm
CredType=cred/slurm
AuthInfo=use_client_ids
AuthAltTypes=auth/jwt
AuthAltParameters=jwt_key=/etc/slurm/jwt.key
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
    "-sslurmctld",
]


class Cluster:
    def __init__(self, folder, image, cleanup):
        self._config, self._scratch = folder / "config", folder / "scratch"
        self._config.mkdir()
        self._scratch.mkdir()
        self._scratch.chmod(0o1777)
        volumes = {"/etc/slurm": self._config, "/scratch": self._scratch}
        self.pods = {}
        for name in ["slurmctld", "slurmd", "slurmrestd"]:
            self.pods[name] = Pod(folder / name, image, volumes)
            cleanup.callback(self.pods[name].close)
        self._jwt_key = os.urandom(32)
        self._rest_port = unused_port()
        self.version = self.pods["slurmctld"].run("slurmctld", "-V").split()[1]

    def start(self):
        controller, node, rest = self.pods.values()
        ports = {"controller_port": unused_port(), "node_port": unused_port()}
        conf = SLURM_CONF.format(host=socket.gethostname(), **ports)
        (self._config / "slurm.conf").write_text(conf)
        (self._config / "prolog").touch(0o755)
        (self._config / "prolog").write_text(PROLOG)
        # The machine's cgroups are not the lab's to use.
        (self._config / "cgroup.conf").write_text("CgroupPlugin=disabled\n")
        for name, key in {"slurm.key": os.urandom(1024), "jwt.key": self._jwt_key}.items():
            (self._config / name).touch(0o600)
            (self._config / name).write_bytes(key)
            controller.run("chown", "slurm:", f"/etc/slurm/{name}")
        controller.run("install", "-d", "-o", "slurm", "/run/slurmctld", "/var/lib/slurm/slurmctld")
        node.run("install", "-d", "/run/slurm", "/var/lib/slurm/slurmd")

        controller.start("slurm", ports["controller_port"], "slurmctld", "-D")
        node.start("root", ports["node_port"], "slurmd", "-D")
        rest.start("nobody", self._rest_port, *SLURMRESTD, f"127.0.0.1:{self._rest_port}")
        wait_for(lambda: self.client("slurm").node_states() == ["IDLE"], "the node to register")

    @property
    def resolving_pods(self):
        """slurmctld turns the token's name into ids, and the node turns them back into names."""
        return [self.pods["slurmctld"], self.pods["slurmd"]]

    def client(self, user):
        return Client(f"127.0.0.1:{self._rest_port}", self._jwt_key, user)

    def job_output(self, job):
        return (self._scratch / f"{job}.out").read_text()

    def prolog_output(self, job):
        return (self._scratch / f"{job}.prolog").read_text()

    def pids(self):
        """From the process table, since a Slurm daemon can replace itself with a new process."""
        return {name: int(output("pgrep", "--oldest", "--exact", name)) for name in self.pods}
