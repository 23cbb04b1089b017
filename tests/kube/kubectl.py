"""The cluster, as its administrator sees it."""

import json
import ssl
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import urlopen

from harness.commands import output, run
from harness.polling import wait_for

KUBECONFIG = Path("/root/.kube/config")


def kubectl(*arguments, **options):
    return output("kubectl", *arguments, timeout=600, **options)


def eventually(condition, what):
    return wait_for(condition, what, seconds=300, pause=0.5)


class Cluster:
    """Reads go straight to the API server, because kubectl is too costly to poll with."""

    def __init__(self, url, authority, identity):
        self._url = url
        self._tls = ssl.create_default_context(cafile=authority)
        self._tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self._tls.load_cert_chain(*identity)

    def is_up(self):
        try:
            return self._read("/readyz") == "ok"
        except OSError:
            return False

    def get(self, path):
        return json.loads(self._read(path))

    def apply(self, *objects):
        items = {"apiVersion": "v1", "kind": "List", "items": objects}
        kubectl("apply", "--validate=false", "-f-", stdin=json.dumps(items))

    def namespace(self, name, **labels):
        """Makes a namespace, and waits until pods can be made in it."""
        metadata = {"name": name, "labels": labels}
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        namespace = Namespace(self, name)
        eventually(lambda: namespace.list("serviceaccounts"), "the default service account")
        return namespace

    def report(self):
        """What is needed to understand a failure."""
        lines = [kubectl("get", "pods", "-A")]
        lines += kubectl("events", "-A", "--types=Warning").splitlines()[-25:]
        for pod in map(Pod, self.get("/api/v1/pods")["items"]):
            if not pod.is_ready or pod.labels.get("app.kubernetes.io/name") == "whosit":
                logs = pod.kubectl("logs", "--all-containers", "--ignore-errors", "--tail=15")
                lines += [f"--- {pod.name}", logs.stdout]
        return "\n".join(lines)

    def _read(self, path):
        try:
            with urlopen(self._url + path, context=self._tls, timeout=120) as reply:
                return reply.read().decode()
        except HTTPError as error:
            error.close()
            raise


class Namespace:
    def __init__(self, cluster, name):
        self._cluster = cluster
        self.name = name

    def kubectl(self, *arguments, **options):
        return kubectl("-n", self.name, *arguments, **options)

    def list(self, resource, selector=""):
        query = urlencode({"labelSelector": selector})
        return self._cluster.get(f"/api/v1/namespaces/{self.name}/{resource}?{query}")["items"]

    def pods(self, selector=""):
        return [Pod(pod) for pod in self.list("pods", selector)]

    def ready_pods(self, selector, count):
        """Waits until `selector` picks just so many pods, all of them ready."""

        def ready():
            pods = self.pods(selector)
            return pods if len(pods) == count and all(pod.is_ready for pod in pods) else None

        return eventually(ready, f"{count} ready of {selector}")

    def wait_for_description(self, selector, words):
        """Returns the pod, once `kubectl describe` shows `words` for it."""

        def found():
            return any(words in pod.describe() for pod in self.pods(selector))

        wait_for(found, f"{words!r} in {selector}", seconds=300, pause=1)
        # The last listing is older than the description.
        (pod,) = self.pods(selector)
        return pod

    def wait_until_gone(self, selector):
        eventually(lambda: not self.pods(selector), f"the end of {selector}")

    def events(self, reason):
        return [event["message"] for event in self.list("events") if event["reason"] == reason]


class Pod:
    """A pod as it was when it was listed."""

    def __init__(self, record):
        metadata, status = record["metadata"], record["status"]
        self.spec = record["spec"]
        self.name, self.uid = metadata["name"], metadata["uid"]
        self.labels = metadata.get("labels", {})
        self.address = status.get("podIP")
        self._namespace = metadata["namespace"]
        statuses = status.get("initContainerStatuses", []) + status.get("containerStatuses", [])
        self.containers = {container["name"]: container for container in statuses}
        conditions = {(each["type"], each["status"]) for each in status.get("conditions", [])}
        self.is_ready = ("Ready", "True") in conditions and "deletionTimestamp" not in metadata

    def __repr__(self):
        return self.name

    def kubectl(self, verb, *arguments):
        return run("kubectl", "-n", self._namespace, verb, f"pod/{self.name}", *arguments)

    def run(self, *command, container=None):
        """Runs a command, by default in the first container, and gives its `Result`."""
        container = container or self.spec["containers"][0]["name"]
        return self.kubectl("exec", "-c", container, "--", *command)

    def output(self, *command, **options):
        status, stdout, stderr = self.run(*command, **options)
        assert status == 0, f"{command} gave {status} in {self.name}\n{stdout}{stderr}"
        return stdout

    def restarts(self, container):
        return self.containers[container]["restartCount"]

    def describe(self):
        return self.kubectl("describe").stdout

    def signal(self, container, name):
        """Signals a container's first process from the node, as no process inside it could."""
        task = self.containers[container]["containerID"].removeprefix("containerd://")
        output("ctr", "-n", "k8s.io", "tasks", "kill", "--signal", name, task)
