"""Every Slurm pod knows the directory's users, and keeps up with it."""

import base64
import json
import re
from pathlib import Path
from urllib.request import Request, urlopen

from harness import ldif
from harness.slapd import READER_DN
from kubectl import eventually
from slinky import ALICE, SLURM_USER


def test_every_pod_gives_the_same_ids_and_keeps_its_local_accounts(slurm, release):
    for pod in slurm.pods().values():
        assert pod.output("id", "alice", "slurm") == ALICE + SLURM_USER, pod
    assert release.whosit("id", "alice").stdout == ALICE
    assert release.problems() == {}


def test_a_rest_job_completes_with_all_her_groups(slurm):
    assert slurm.id_in_job("alice") == ALICE


def test_the_guides_token_and_request_work(slurm):
    pods = slurm.pods()
    token = pods["controller"].output("scontrol", "token", "username=alice").strip().split("=")[1]
    body = re.search(r"(?s)/job/submit -d '(.*?)'", Path("/src/docs/slinky.md").read_text())[1]
    headers = {"X-SLURM-USER-TOKEN": token, "Content-Type": "application/json"}

    url = f"http://{slurm.rest_address()}/slurm/v0.0.45/job/submit"
    with urlopen(Request(url, body.encode(), headers), timeout=60) as reply:
        job_id = json.load(reply)["job_id"]

    assert slurm.client("alice").settled_job(job_id)["job_state"] == ["COMPLETED"]
    assert pods["worker"].output("cat", f"/tmp/slurm-{job_id}.out") == ALICE


def test_a_job_from_the_login_pod_has_them_too(slurm):
    as_alice = ["runuser", "-u", "alice", "--"]
    sbatch = ["sbatch", "--parsable", "--chdir=/scratch", "--output=%j.out", "--wrap=id"]

    job_id = int(slurm.pods()["login"].output(*as_alice, *sbatch))

    assert slurm.result("alice", job_id) == ALICE


def test_only_the_publisher_and_slinkys_own_login_pod_see_the_bind_password(slurm):
    secrets = {
        secret["metadata"]["name"]
        for secret in slurm.namespace.list("secrets")
        if any(b"ldap_default_authtok" in base64.b64decode(it) for it in secret["data"].values())
    }
    pods = [pod for pod in slurm.namespace.pods() if "slurm-sssd-conf" in json.dumps(pod.spec)]

    # The test of upgrades makes the other one.
    assert secrets - {"directory"} == {"slurm-sssd-conf"}
    assert {pod.labels["app.kubernetes.io/component"] for pod in pods} == {"publisher", "login"}


def test_a_new_user_can_submit_with_no_restart(slurm, directory):
    before = slurm.processes()

    bob = directory.add_user("bob")
    slurm.wait_for_user("bob", bob)

    assert slurm.id_in_job("bob") == bob
    assert slurm.processes() == before


def test_a_changed_bind_password_is_picked_up_from_the_secret(slurm, directory, release):
    (before,) = release.pods("publisher")
    directory.apply(ldif.change(READER_DN, "replace", "userPassword", "another-secret"))
    # A connection that is already bound would not notice.
    directory.stop()
    directory.start()
    carol = directory.add_user("carol")
    eventually(lambda: "password" in release.failure(), "a refusal")

    slurm.set_bind_password("another-secret")
    eventually(lambda: not release.failure(), "the publisher to bind")
    slurm.wait_for_user("carol", carol)

    assert slurm.id_in_job("carol") == carol
    (after,) = release.pods("publisher")
    assert (after.uid, after.restarts("publisher")) == (before.uid, before.restarts("publisher"))


def test_status_names_a_pod_that_lags(slurm, directory, release):
    worker = slurm.pods()["worker"]
    worker.signal("whosit", "SIGSTOP")
    try:
        dave = directory.add_user("dave")
        eventually(lambda: release.problems() == {worker.name: ["lagging"]}, "the worker to lag")
        assert worker.run("id", "dave").status == 1
    finally:
        worker.signal("whosit", "SIGCONT")

    slurm.wait_for_user("dave", dave)
    assert release.problems() == {}
