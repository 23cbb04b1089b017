"""What the chart renders."""

import json

import pytest
import yaml

from harness.commands import output, run
from release import CHART, CREDENTIALS, HELM, SLINKY, Release, labels, matches, template

BUCKET = {"url": "s3://hpc/whosit", "region": "eu-west-1", "secretName": "aws"}
FULL = {
    "namespaces": ["slurm", "123"],
    "store": BUCKET,
    "publisher": {"replicas": 2},
    "certManager": {"enabled": True},
    "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
    "image": {"repository": "registry.test:5000/whosit", "pullSecrets": ["pull"]},
    "podLabels": {"whosit/inject": "true"},
    "tolerations": [{"operator": "Exists"}],
    "gateway": {"enabled": True, "tls": {"secretName": "gateway-tls"}},
    "accounts": {"enabled": True, "rules": "[[slurm.accounts.rule]]"},
}
OWN = {
    "keys": {"existingSecret": "keys"},
    "publisher": {"existingTlsSecret": "publisher"},
    "webhook": {"existingTlsSecret": "webhook", "caBundle": "-----BEGIN CERTIFICATE-----\n"},
}
either = pytest.mark.parametrize("values", [{}, FULL], ids=["default", "full"])


def grants(namespace, names, verbs=("get", "create", "patch")):
    return {(namespace, name, verb) for name in names for verb in verbs}


def test_helm_finds_no_fault():
    output(HELM, "lint", "--strict", CHART, "--set", f"config.secretName={CREDENTIALS}")


def test_the_chart_has_the_binarys_version(whosit):
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == whosit.ok("--version").split()[1]


@either
def test_rendering_is_deterministic_and_makes_no_secret_or_hook(values):
    release = Release(values)
    assert template(values).stdout == release.text
    assert not release.all("Secret")
    assert "helm.sh/hook" not in release.text
    assert "caBundle" not in release.text


def test_the_secret_is_required():
    status, _, stderr = run(HELM, "template", "whosit", CHART)
    assert status != 0
    assert "/config/secretName" in stderr


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"webhok": {}}, "webhok"),
        ({"publisher": {"serve": {"pollInterval": 0}}}, "/publisher/serve/pollInterval"),
        ({"namespaces": ["a, b"]}, "/namespaces/0"),
        ({"namespaces": ["kube-system"]}, "never injected"),
        ({"webhook": {"components": ["slurmd"]}}, "/webhook/components/0"),
        ({"image": {"repository": "registry.test/whosit:1"}}, "/image/repository"),
        ({"podLabels": {"app.kubernetes.io/name": "slurmd"}}, "app.kubernetes.io/name"),
        ({"podSecurityContext": {"runAsUser": 0}}, "/podSecurityContext/runAsUser"),
        ({"config": {"files": [{"path": "ca.pem", "key": "k", "secretName": "s"}]}}, "/0/path"),
        ({"config": {"files": [{"path": "/ca.pem", "key": "k"}]}}, "secretName"),
        ({"publisher": {"replicas": 2}}, "set store.url"),
        ({"store": {"region": "eu-west-1"}}, "need store.url"),
        ({"logins": {"allowGroups": ["a\nb"]}}, "/logins/allowGroups/0"),
        ({"keeper": {"enabled": False}}, "set keys.existingSecret"),
        ({"keys": {"existingSecret": CREDENTIALS}}, "one of their own"),
    ],
)
def test_bad_values_are_refused(values, words):
    status, _, stderr = template(values)
    assert status != 0
    assert words in stderr


@either
def test_only_the_publisher_has_the_credentials_and_only_the_keeper_a_token(values):
    release = Release(values)
    users = [it for it in release.objects if CREDENTIALS in json.dumps(it)]
    assert users == [release.one("Deployment", "whosit-publisher")]
    pods = release.pods()
    assert [it for it in pods if pods[it]["spec"]["automountServiceAccountToken"]] == ["keeper"]
    for binding in release.all("RoleBinding", "ClusterRoleBinding"):
        assert [it["name"] for it in binding["subjects"]] == ["whosit-keeper"]


def test_the_keeper_may_touch_only_its_own_objects():
    secrets = [f"whosit-{it}" for it in ("keys", "ca", "publisher-tls", "webhook-tls")]
    assert Release({"namespaces": ["a"]}).rights() == (
        grants("slurm", secrets)
        | grants("a", ["whosit-follower"])
        | grants(None, ["whosit.slurm"], ["get", "patch"])
    )


def test_given_secrets_are_only_read():
    assert Release(OWN).rights() == (
        grants("slurm", ["keys", "publisher"], ["get"]) | grants("slurm", ["whosit-follower"])
    )
    assert not Release(OWN | {"keeper": {"enabled": False}}).rights()


def test_cert_manager_issues_what_the_pods_mount_and_sets_the_bundle():
    release = Release(FULL)
    for component in ("publisher", "webhook"):
        spec = release.one("Certificate", f"whosit-{component}")["spec"]
        assert spec["dnsNames"] == [f"whosit-{component}.slurm.svc"]
        volume = {"name": "tls", "secret": {"secretName": spec["secretName"]}}
        assert volume in release.pods()[component]["spec"]["volumes"]
        assert release.one("Issuer", spec["issuerRef"]["name"])["spec"]["ca"]
    metadata = release.one("MutatingWebhookConfiguration", "whosit.slurm")["metadata"]
    assert metadata["annotations"] == {"cert-manager.io/inject-ca-from": "slurm/whosit-webhook"}
    assert not release.all("ClusterRole")


@pytest.mark.parametrize("values", [{}, FULL, OWN, {"webhook": {"enabled": False}}])
def test_whosit_understands_the_keepers_arguments(whosit, values):
    stderr = whosit(*Release(values).container("keeper")["args"]).stderr
    assert "only in the Helm chart's keeper pod" in stderr


@either
def test_every_pod_is_restricted_and_has_a_budget(values):
    release = Release(values)
    for component, pod in release.pods().items():
        security = pod["spec"]["securityContext"]
        assert security["runAsNonRoot"]
        assert security["seccompProfile"]["type"] == "RuntimeDefault"
        kinds = {key for volume in pod["spec"].get("volumes", []) for key in volume} - {"name"}
        assert kinds <= {"configMap", "secret", "projected", "emptyDir", "persistentVolumeClaim"}
        for container in [release.container(component), *pod["spec"].get("initContainers", [])]:
            assert container["securityContext"] == {
                "allowPrivilegeEscalation": False,
                "readOnlyRootFilesystem": True,
                "capabilities": {"drop": ["ALL"]},
            }
            assert container["resources"]["requests"]
            assert container["resources"]["limits"]


@either
def test_the_webhook_is_asked_about_slinkys_pods_and_volunteers_alone(values):
    release = Release(values)
    wanted, unwanted = {"whosit/inject": "true"}, {"whosit/inject": "false"}
    for pod in [*map(labels, SLINKY), wanted, labels("worker") | wanted]:
        assert release.calls("slurm", pod) == 1
        assert release.calls("kube-system", pod) == release.calls("other", pod) == 0
    own = [pod["metadata"]["labels"] for pod in release.pods().values()]
    for pod in [*own, {}, labels("worker") | unwanted, labels("controller", "ingress-nginx")]:
        assert release.calls("slurm", pod) == 0


def test_components_can_be_left_for_later():
    release = Release({"webhook": {"components": ["controller"]}})
    assert [it for it in SLINKY if release.calls("slurm", labels(it))] == ["controller"]
    assert release.calls("slurm", labels("worker") | {"whosit/inject": "true"}) == 1


def test_the_webhook_fails_closed_and_needs_only_its_certificate():
    release = Release()
    webhooks = release.one("MutatingWebhookConfiguration", "whosit.slurm")["webhooks"]
    assert {it["failurePolicy"] for it in webhooks} == {"Fail"}
    assert release.one("Deployment", "whosit-webhook")["spec"]["replicas"] == 2
    [volume] = release.pods()["webhook"]["spec"]["volumes"]
    assert volume["secret"]["secretName"] == release.plan()["webhook"]["secret"]


def test_the_state_outlasts_the_release():
    release = Release()
    assert release.one("PersistentVolumeClaim", "whosit-state")["metadata"]["annotations"] == {
        "helm.sh/resource-policy": "keep",
        "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
    }
    assert release.one("Deployment", "whosit-publisher")["spec"]["strategy"]["type"] == "Recreate"
    assert not Release(FULL).all("PersistentVolumeClaim")


@pytest.mark.parametrize(
    ("kind", "key", "components"),
    [
        ("NetworkPolicy", "podSelector", ["accounts", "gateway", "keeper", "publisher", "webhook"]),
        ("PodDisruptionBudget", "selector", ["gateway", "publisher", "webhook"]),
        ("ServiceMonitor", "selector", ["accounts", "gateway", "publisher"]),
    ],
)
def test_each_selector_finds_its_one_component(kind, key, components):
    release = Release(FULL)
    assert components == sorted(
        component
        for it in release.all(kind)
        for component, pod in release.pods().items()
        if matches(it["spec"][key], pod["metadata"]["labels"])
    )


def test_only_followers_and_prometheus_reach_the_publisher():
    [rule] = Release(FULL).one("NetworkPolicy", "whosit-publisher")["spec"]["ingress"]
    [peer] = rule["from"]
    [expression] = peer["namespaceSelector"]["matchExpressions"]
    assert expression["values"] == ["slurm", "123", "monitoring"]


def test_logins_are_off_unless_asked_for():
    for values in [{}, {"logins": None}, {"logins": {"allowGroups": ["hpc"]}}]:
        assert Release(values).container("webhook")["args"][-1].startswith("--memory-limit")


def test_whosit_takes_the_login_values_as_they_are_written(whosit):
    logins = {
        "enabled": True,
        "allowGroups": ["domain users", "a$(HOME): #1"],
        "workerAllowGroups": ["gpu"],
        "maxAge": 2592000,
        "homes": False,
        "homeRoots": ["/nfs"],
        "passwords": False,
        "withoutSss": True,
    }
    arguments = Release({"logins": logins}).container("webhook")["args"]
    # As the kubelet hands them on.
    flags = [it.replace("$$", "$") for it in arguments[arguments.index("--logins") :]]

    def wiring(component):
        mounts = [{"name": "ssh", "mountPath": "/etc/ssh/sshd_config"}]
        main = {"name": SLINKY[component], "image": "slurm", "volumeMounts": mounts}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"labels": labels(component)}}
        manifest = json.dumps(pod | {"spec": {"containers": [main]}})
        injected = whosit.ok("kube", "inject", "--image=whosit", *flags, stdin=manifest)
        sidecar, _, step = json.loads(injected)["spec"]["initContainers"]
        assert ("args" in sidecar, step["command"][1]) == (False, "logins-without-sss")
        return {it for it in step["command"][3].splitlines() if not it.startswith("#")}

    both = {"max_age = 2592000", "homes = no", "home_root = /nfs"}
    assert wiring("login") == both | {"allow_group = domain users", "allow_group = a$$(HOME): #1"}
    assert wiring("worker") == both | {"allow_group = gpu"}


def test_login_pods_are_let_out_to_the_directory_only_when_it_is_named():
    assert len(Release({"logins": {"enabled": True}}).all("NetworkPolicy")) == 3
    peers = [{"ipBlock": {"cidr": "192.0.2.0/24"}}]
    release = Release({"namespaces": ["a", "123"], "networkPolicy": {"directoryPeers": peers}})
    policies = release.all("NetworkPolicy")[3:]
    assert [it["metadata"]["namespace"] for it in policies] == ["a", "123"]
    spec = policies[0]["spec"]
    assert [it for it in SLINKY if matches(spec["podSelector"], labels(it))] == ["login", "worker"]
    directory, publisher, _ = spec["egress"]
    ports = [[it["port"] for it in rule["ports"]] for rule in spec["egress"]]
    assert (directory["to"], ports) == (peers, [[389, 636], [9470], [53, 53]])
    [peer] = publisher["to"]
    assert matches(peer["podSelector"], release.pods()["publisher"]["metadata"]["labels"])
    assert matches(peer["namespaceSelector"], {"kubernetes.io/metadata.name": "slurm"})


def test_the_longest_release_name_gives_valid_names():
    release = Release(FULL, name="r" * 53, namespace="456")
    assert all(len(it["metadata"]["name"]) <= 63 for it in release.all("Service", "Deployment"))
    assert len(release.all("StatefulSet")[0]["metadata"]["name"]) <= 52
    assert {it["metadata"].get("namespace") for it in release.objects} == {
        "456",
        "123",
        "slurm",
        None,
    }
