"""The chart, as `helm template` renders it."""

import json
from functools import cache

import yaml

from harness.commands import run
from harness.markdown import CHECKOUT

DEPLOY = CHECKOUT / "deploy"
CHART = DEPLOY / "helm/whosit"
HELM = "/labs/helm/bin/helm"
CREDENTIALS = "slurm-sssd-conf"
SLINKY = {
    "controller": "slurmctld",
    "restapi": "slurmrestd",
    "accounting": "slurmdbd",
    "login": "login",
    "worker": "slurmd",
}


def labels(component, name=None):
    name = name or SLINKY[component]
    return {"app.kubernetes.io/name": name, "app.kubernetes.io/component": component}


def template(values, name="whosit", namespace="slurm"):
    values = values | {"config": {"secretName": CREDENTIALS} | values.get("config", {})}
    command = [HELM, "template", name, CHART, "--namespace", namespace, "--values", "-"]
    return run(*command, stdin=json.dumps(values))


@cache
def _rendered(values, **names):
    status, stdout, stderr = template(json.loads(values), **names)
    assert status == 0, stderr
    return stdout


class Release:
    """From values, or from the `text` that Helm has already printed."""

    def __init__(self, values=None, text=None, **names):
        self.text = text or _rendered(json.dumps(values or {}), **names)
        self.objects = [it for it in yaml.safe_load_all(self.text) if it]

    def all(self, *kinds):
        return [it for it in self.objects if it["kind"] in kinds]

    def one(self, kind, name):
        [found] = [it for it in self.all(kind) if it["metadata"]["name"] == name]
        return found

    def pods(self):
        """Each component's template."""
        templates = [it["spec"]["template"] for it in self.all("Deployment", "StatefulSet")]
        return {it["metadata"]["labels"]["app.kubernetes.io/component"]: it for it in templates}

    def container(self, component):
        [container] = self.pods()[component]["spec"]["containers"]
        return container

    def plan(self):
        return json.loads(self.container("keeper")["args"][-1].removeprefix("--plan="))

    def rights(self):
        """(namespace, name, verb) for all that any role grants."""
        return {
            (role["metadata"].get("namespace"), name, verb)
            for role in self.all("Role", "ClusterRole")
            for rule in role["rules"]
            for name in rule.get("resourceNames") or ["*"]
            for verb in rule["verbs"]
        }

    def calls(self, namespace, labels):
        """How often the API server would call the webhook for a new pod."""
        [configuration] = self.all("MutatingWebhookConfiguration")
        return sum(
            matches(it["namespaceSelector"], {"kubernetes.io/metadata.name": namespace})
            and matches(it["objectSelector"], labels)
            for it in configuration["webhooks"]
        )


def matches(selector, labels):
    operators = {
        "In": lambda it: labels.get(it["key"]) in it["values"],
        "NotIn": lambda it: labels.get(it["key"]) not in it["values"],
        "Exists": lambda it: it["key"] in labels,
        "DoesNotExist": lambda it: it["key"] not in labels,
    }
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        operators[it["operator"]](it) for it in selector.get("matchExpressions", [])
    )
