"""The chart's own pods and objects, before the real API server."""

import json

from harness.commands import output, run
from kubectl import eventually, kubectl
from release import CHART
from workloads import OPT_IN, admit, pod


def test_the_keeper_puts_back_a_secret_and_the_bundle(release, apps):
    def secrets():
        return {it["metadata"]["name"]: it["data"] for it in apps.list("secrets")}

    before = secrets()
    assert list(before) == ["whosit-follower"]
    removal = [{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]
    webhooks = "mutatingwebhookconfiguration/whosit.slurm"

    apps.kubectl("delete", "secret", "whosit-follower")
    kubectl("patch", webhooks, "--type=json", "--patch", json.dumps(removal))

    eventually(lambda: secrets() == before, "the same Secret")
    eventually(lambda: kubectl("get", webhooks, "-oyaml").count("caBundle") == 2, "the bundle")
    eventually(lambda: "whosit/injected" in admit(apps, pod("trial", OPT_IN)).stdout, "injection")


def test_the_keeper_cannot_get_at_the_credentials(release):
    def may(*action):
        keeper = "--as=system:serviceaccount:slurm:whosit-keeper"
        return run("kubectl", "auth", "can-i", "-n", "slurm", keeper, *action).stdout.strip()

    assert may("get", "secret/whosit-keys") == "yes"
    assert may("get", "secret/slurm-sssd-conf") == "no"
    assert may("list", "secrets") == may("create", "secrets") == "no"


def test_a_release_on_a_bucket_is_valid_and_restricted(release, apps):
    values = {
        "config": {
            "secretName": "directory",
            "files": [{"path": "/etc/shells", "configMapName": "login", "key": "shells"}],
        },
        "publisher": {"replicas": 2},
        "store": {"url": "s3://hpc/whosit", "secretName": "aws"},
    }
    template = ["helm", "template", "second", CHART, "-n", apps.name, "--values=-"]
    manifests = output(*template, stdin=json.dumps(values))

    # A Deployment whose pods Pod Security would refuse gets a warning.
    create = ["kubectl", "create", "--dry-run=server", "--warnings-as-errors", "-f-"]
    assert output(*create, stdin=manifests).count("deployment.apps/") == 3
    lax = manifests.replace("allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true")
    assert 'PodSecurity "restricted' in run(*create, stdin=lax).stderr
