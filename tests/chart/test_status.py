"""`kube status`, with a stand-in for kubectl. The kube suite runs it on a real cluster."""

import json

import pytest

from harness.commands import DONE, FAILED, HELD
from release import Release

IMAGE = "registry.test/whosit:2"

# Each question to a pod takes the first of its answers, and the last is given again.
KUBECTL = """#!/bin/sh
cd "$(dirname "$0")"
echo "$*" >>calls
case "$*" in
*"get pods"*) exec cat pods ;;
esac
while [ "$2" != -- ]; do shift; done
answer=$(head -n1 "$1")
sed -i '1{$!d}' "$1"
case $answer in
{*) echo "$answer"; exit 3 ;;
*) printf '%s\\ncommand terminated with exit code 1\\n' "$answer" >&2; exit 1 ;;
esac
"""


def answer(generation=7, failure=None, store="one", epoch=1):
    manifest = {"generation": generation, "store": {"id": store, "epoch": epoch}}
    failure = failure and {"error": failure}
    return json.dumps({"manifest": manifest, "age_seconds": 12, "last_failure": failure})


class Cluster:
    def __init__(self, whosit, folder):
        self._whosit, self._folder, self.pods = whosit, folder, []
        (folder / "kubectl").write_text(KUBECTL)
        (folder / "kubectl").chmod(0o755)

    def add(self, name, *answers, app="slurmd", component="worker", image=IMAGE):
        """Injected with `image`, unless it has no answers or is whosit's own."""
        labels = {"app.kubernetes.io/name": app, "app.kubernetes.io/component": component}
        pod = {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"namespace": "slurm", "name": name, "labels": labels},
            "spec": {"containers": [{"name": component, "image": image}]},
        }
        if answers and app != "whosit":
            injected = self._whosit.ok("kube", "inject", "--image", image, stdin=json.dumps(pod))
            pod = json.loads(injected)
        running = [{"name": it, "state": {"running": {}}} for it in ("whosit", component)]
        pod["status"] = {"initContainerStatuses": running[:1], "containerStatuses": running[1:]}
        (self._folder / name).write_text("".join(f"{it}\n" for it in answers))
        self.pods.append(pod)
        return pod

    def add_publisher(self, name, *answers, **options):
        return self.add(name, *answers, app="whosit", component="publisher", **options)

    def status(self, *arguments):
        (self._folder / "pods").write_text(json.dumps({"items": self.pods}))
        env = {"PATH": f"{self._folder}:/usr/bin"}
        return self._whosit("kube", "status", *arguments, env=env)

    def problems(self):
        status, stdout, _ = self.status("--json")
        report = json.loads(stdout)
        rows = [row for row in report["publishers"] + report["pods"] if row["problems"]]
        assert status == (HELD if rows else DONE)
        return {row["name"]: {it["kind"]: it["message"] for it in row["problems"]} for row in rows}

    def calls(self):
        return (self._folder / "calls").read_text().splitlines()


@pytest.fixture
def cluster(whosit, tmp_path):
    cluster = Cluster(whosit, tmp_path)
    cluster.add_publisher("publisher-0", answer())
    return cluster


def test_pods_that_are_well_or_not_concerned_need_no_attention(cluster):
    cluster.add("well", answer())
    cluster.add("ahead", answer(8))
    cluster.add("catching-up", answer(6), answer(7))
    cluster.add("stranger", app="mariadb")
    cluster.add("opted-out")["metadata"]["labels"]["whosit/inject"] = "false"
    cluster.add("finished")["status"]["phase"] = "Succeeded"
    cluster.add("leaving")["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"
    assert cluster.status()[:2] == (
        DONE,
        f"publisher slurm/publisher-0, {IMAGE}, generation 7, 12 s old\n3 pods: 3 well, 0 not\n",
    )


def test_each_problem_is_named(cluster):
    cluster.add("bare")
    cluster.add("half", answer())["spec"]["containers"].append({"name": "late"})
    cluster.add("old", answer(), image="registry.test/whosit:1")
    cluster.add("behind", answer(5, "cannot connect"))
    cluster.add("stuck", answer(9, epoch=0))
    cluster.add("orphan", answer(store="two"))
    cluster.add("empty", "whosit: error: there is no snapshot")
    [sidecar] = cluster.add("unpulled", answer())["status"]["initContainerStatuses"]
    sidecar["state"] = {"waiting": {"reason": "ErrImagePull"}}
    assert cluster.problems() == {
        "bare": {"not_injected": "replace the pod, or see that the webhook selects it"},
        "half": {"not_injected": "in the container late"},
        "old": {"old": f"the publisher runs {IMAGE}"},
        "behind": {"lagging": "the publisher has generation 7; cannot connect"},
        "stuck": {"lagging": "the publisher has generation 7"},
        "orphan": {"lagging": "no publisher here has its store, two"},
        "empty": {"no_answer": "error: there is no snapshot"},
        "unpulled": {"no_answer": "it is not running (ErrImagePull); see `kubectl describe`"},
    }


def test_a_pod_is_compared_with_its_own_publisher(cluster):
    older = "registry.test/whosit:1"
    cluster.add_publisher("other", answer(99, "the directory is down", "two"), image=older)
    cluster.add("first", answer())
    cluster.add("second", answer(99, store="two"), image=older)
    assert cluster.problems() == {"other": {"lagging": "the directory is down"}}


def test_no_publisher_needs_attention(cluster):
    cluster.pods.clear()
    cluster.add("alone", answer())
    status, _, stderr = cluster.status()
    assert status == HELD
    assert "there is no publisher" in stderr


def test_a_pods_words_cannot_steer_the_terminal(cluster):
    cluster.add("loud", answer(failure="\x1b[2Jgone"))
    stdout = cluster.status().stdout
    assert "gone" in stdout
    assert "\x1b" not in stdout


def test_the_context_and_the_namespace_reach_kubectl(cluster):
    cluster.status("--context", "prod", "-n", "slurm", "-n", "slurm")
    assert cluster.calls() == [
        "--context=prod get pods --output=json --namespace=slurm",
        "--context=prod exec --namespace slurm --container publisher publisher-0 -- "
        "whosit status --json",
    ]


def test_a_missing_or_refused_kubectl_is_a_failure(whosit, tmp_path):
    status, _, stderr = whosit("kube", "status", env={"PATH": str(tmp_path)})
    assert status == FAILED
    assert "there is no kubectl" in stderr
    (tmp_path / "kubectl").write_text("#!/bin/sh\necho 'pods is forbidden' >&2; exit 1")
    (tmp_path / "kubectl").chmod(0o755)
    status, _, stderr = whosit("kube", "status", env={"PATH": str(tmp_path)})
    assert status == FAILED
    assert "cannot list the pods: pods is forbidden" in stderr


def test_the_charts_gateway_is_named_only_when_its_follower_lags(cluster):
    values = {"gateway": {"enabled": True}, "image": {"repository": IMAGE[:-2], "tag": "2"}}
    template = Release(values).pods()["gateway"]
    for name, generation in [("well", 7), ("behind", 5)]:
        pod = cluster.add(name, answer(generation), app="whosit", component="gateway")
        pod["metadata"] |= template["metadata"]
        pod["spec"] = template["spec"]
    assert cluster.problems() == {"behind": {"lagging": "the publisher has generation 7"}}
