"""Pods that are not Slurm's."""

import json

from harness.commands import run
from images import SLURM

OPT_IN, OPT_OUT = {"whosit/inject": "true"}, {"whosit/inject": "false"}
WORKER = {"app.kubernetes.io/name": "slurmd", "app.kubernetes.io/component": "worker"}


def container(name, *command, image=SLURM):
    security = {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "readOnlyRootFilesystem": True,
    }
    command = command or ["sleep", "inf"]
    return {"name": name, "image": image, "command": command, "securityContext": security}


def pod(name, labels=None, **spec):
    """A pod that passes the `restricted` level, under a uid that no image knows."""
    security = {
        "runAsNonRoot": True,
        "runAsUser": 4321,
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    defaults = {
        "containers": [container("main")],
        "securityContext": security,
        "terminationGracePeriodSeconds": 0,
    }
    metadata = {"name": name, "labels": {"app": name} | (labels or {})}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": defaults | spec}


def admit(namespace, manifest):
    """Puts a pod through admission, and gives kubectl's `Result`. Nothing is made."""
    options = ["--dry-run=server", "--validate=false", "-ojson", "-f-"]
    return run("kubectl", "-n", namespace.name, "create", *options, stdin=json.dumps(manifest))


def is_injected(namespace, manifest):
    status, stdout, stderr = admit(namespace, manifest)
    assert status == 0, stderr
    return "whosit/injected" in json.loads(stdout)["metadata"].get("annotations", {})
