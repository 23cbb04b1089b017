"""The chart's gateway and account sync, with the API server as the issuer of tokens."""

import json

import pytest
import yaml

from harness.markdown import Page
from harness.slurm_rest import API, Client
from images import BUSYBOX
from kubectl import eventually
from slinky import SCRATCH
from workloads import admit, container, pod

ISSUER = "[[slurm.issuer]]"


@pytest.fixture
def gateway(slurm, release, tmp_path):
    """The Service's address, with the manual's values less the issuer that the lab lacks."""
    values = yaml.safe_load(Page("docs/chart.md").block("kubernetesToken").text)
    issuers = ISSUER + values["gateway"]["issuers"].split(ISSUER)[-1]
    values["gateway"] |= {"issuers": issuers, "replicas": 1}
    (tmp_path / "values.json").write_text(json.dumps(values))
    release.upgrade("networkPolicy.closeSlurmrestd=true", file=tmp_path / "values.json")
    template = "-ojsonpath={.spec.clusterIP}:{.spec.ports[0].port}"
    yield slurm.namespace.kubectl("get", "service/whosit-gateway", template)
    release.roll_back()
    slurm.namespace.wait_until_gone("app.kubernetes.io/component in (gateway,accounts)")


def test_a_service_account_submits_under_an_account_that_the_sync_made(
    cluster, slurm, directory, release, apps, gateway
):
    ci = cluster.namespace("ci")
    ci.kubectl("create", "serviceaccount", "runner")
    cluster.apply(runner(ci))
    ids = directory.add_user("svc-ci")
    slurm.wait_for_user("svc-ci", ids)
    controller = slurm.pods()["controller"]
    associations = ["scontrol", "show", "assoc_mgr", "flags=assoc", "users=svc-ci"]
    eventually(lambda: "UserName=svc-ci(" in controller.output(*associations), "the association")
    (workload,) = ci.ready_pods("app=runner", 1)
    client = Client(gateway, workload.output("cat", "/token/token"))

    reply = client.submit("id; echo $USER $SLURM_JOB_ACCOUNT")

    assert reply["errors"] == []
    job = client.settled_job(reply["job_id"])
    assert (job["job_state"], job["user_name"], job["account"]) == (["COMPLETED"], "svc-ci", "gpu")
    assert (SCRATCH / f"{job['job_id']}.out").read_text() == ids + "svc-ci gpu\n"

    for account, audience, words in [("default", "slurm", "rule"), ("runner", "wiki", "audience")]:
        token = ci.kubectl("create", "token", account, "--audience", audience).strip()
        (error,) = Client(gateway, token).request("GET", f"{API}/jobs/")["errors"]
        assert (error["source"], words in error["description"]) == ("whosit", True), error

    problems = release.problems()
    for own in slurm.namespace.ready_pods("app.kubernetes.io/component in (gateway,accounts)", 2):
        assert own.name not in problems
        assert own.output("whosit", "id", "svc-ci") == ids
        spec = {key: own.spec[key] for key in ["initContainers", "containers", "volumes"]}
        restricted = admit(apps, pod("trial", securityContext=own.spec["securityContext"], **spec))
        assert restricted.status == 0, restricted.stderr


def runner(namespace):
    source = {"serviceAccountToken": {"audience": "slurm", "path": "token"}}
    mounts = {"volumeMounts": [{"name": "token", "mountPath": "/token"}]}
    manifest = pod(
        "runner",
        serviceAccountName="runner",
        containers=[container("main", image=BUSYBOX) | mounts],
        volumes=[{"name": "token", "projected": {"sources": [source]}}],
    )
    manifest["metadata"]["namespace"] = namespace.name
    return manifest
