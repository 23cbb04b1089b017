"""`kube inject`: what it adds to a pod, in which objects it finds one, and how it reads them."""

import copy
import json

import pytest
import yaml

from harness.commands import DONE, FAILED, USAGE
from pods import (
    IMAGE,
    MOUNTS,
    RENDERED,
    SOCKET_DIR,
    as_first_released,
    container,
    containers,
    covered,
    inject,
    is_covered,
    mounts,
    pod,
    slinky_labels,
    template,
)
from test_saved_files import WAYS

FILTER = ["kube", "inject", "--image", IMAGE]
OWN_NSSWITCH = {"name": "own", "mountPath": "/etc/nsswitch.conf", "subPath": "conf"}
SLINKY = {
    "Controller": "slurmctld",
    "RestApi": "slurmrestd",
    "Accounting": "slurmdbd",
    "LoginSet": "login",
    "NodeSet": "slurmd",
}


def added(manifest):
    return [each for name, each in containers(manifest).items() if name.startswith("whosit")]


def resource(version, kind, **spec):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": "one"}, "spec": spec}


def test_each_container_is_prepared_in_its_own_image_just_before_it_starts():
    main = container("main", "a:1", imagePullPolicy="Never")
    injected = inject(
        pod(main, container("other", "b:1"), initContainers=[container("init", "c:1")])
    )
    assert [(name, each["image"]) for name, each in containers(injected).items()] == [
        ("whosit", IMAGE),
        *[("whosit-init", "c:1"), ("init", "c:1")],
        *[("whosit-main", "a:1"), ("whosit-other", "b:1"), ("main", "a:1"), ("other", "b:1")],
    ]
    assert covered(injected) == ["init", "main", "other"]
    assert containers(injected)["whosit-main"]["imagePullPolicy"] == "Never"


def test_all_that_the_pod_had_is_kept():
    own = {"name": "home", "mountPath": "/home", "future": [1]}
    before = pod(
        container("main", volumeMounts=[own], future={"a": None}),
        annotations={"note": "kept"},
        volumes=[{"name": "home", "nfs": {"server": "s", "path": "/"}}],
        imagePullSecrets=[{"name": "theirs"}],
        future=2**63 - 1,
    )
    after = inject(before, "--pull-secret", "ours", "--pull-secret", "theirs")
    spec = after["spec"]
    assert after["metadata"]["annotations"].pop("whosit/injected")
    assert spec["imagePullSecrets"].pop() == {"name": "ours"}
    del spec["initContainers"], spec["volumes"][1:], spec["containers"][0]["volumeMounts"][1:]
    assert after == before


def test_only_the_sidecar_has_the_secret_and_can_write_what_it_makes():
    injected = inject(pod(hostNetwork=True), "--secret", "mine")
    volumes = {volume["name"]: volume for volume in injected["spec"]["volumes"]}
    assert volumes["whosit-config"]["secret"]["secretName"] == "mine"
    sidecar, preparer, main = containers(injected).values()
    assert not {"ports", "readinessProbe", "livenessProbe"} & sidecar.keys()
    assert all(mount["readOnly"] for mount in main["volumeMounts"])
    written = {it["name"] for it in preparer["volumeMounts"] if "readOnly" not in it}
    assert written == {"whosit-nsswitch"}
    assert "whosit-config" not in json.dumps([preparer, main])


def test_what_is_added_is_restricted_even_beside_a_privileged_container():
    security = {"privileged": True, "runAsUser": 401, "capabilities": {"add": ["SYS_ADMIN"]}}
    sidecar, preparer = added(inject(pod(container("main", securityContext=security))))
    restricted = {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "readOnlyRootFilesystem": True,
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    assert sidecar["securityContext"] == restricted | {"runAsNonRoot": True}
    assert preparer["securityContext"] == restricted | {"runAsUser": 401}


def test_resources_are_set_and_a_guaranteed_pod_stays_so():
    sidecar, preparer = added(inject(pod(), "--memory-limit", "2Gi"))
    assert sidecar["resources"] == {
        "requests": {"cpu": "10m", "memory": "64Mi"},
        "limits": {"cpu": "1", "memory": "2048Mi"},
    }
    assert preparer["resources"]["limits"].keys() == {"cpu", "memory"}
    budget = {"limits": {"cpu": 8, "memory": "1Gi"}}
    for each in added(inject(pod(container("main", resources=budget)))):
        assert each["resources"]["requests"] == each["resources"]["limits"]
    assert not any("resources" in each for each in added(inject(pod(resources=budget))))


def test_a_second_run_changes_only_what_is_new():
    once = inject(pod(container("main", volumeMounts=[OWN_NSSWITCH])))
    assert inject(once) == once
    edited = copy.deepcopy(once)
    edited["spec"]["containers"][0]["image"] = "app:2"
    expected = json.dumps(once).replace("app:1", "app:2").replace(IMAGE, "whosit:2")
    assert inject(edited, image="whosit:2") == json.loads(expected)


def test_a_container_can_be_skipped_also_afterwards():
    apps = container("main"), container("other", volumeMounts=[OWN_NSSWITCH])
    skip = {"whosit/skip-containers": "gone, other"}
    skipped = inject(pod(*apps, annotations=skip))
    assert list(containers(skipped)) == ["whosit", "whosit-main", "main", "other"]
    assert containers(skipped)["other"] == apps[1]
    injected = inject(pod(*apps))
    injected["metadata"]["annotations"] |= skip
    assert inject(injected) == skipped


@pytest.mark.parametrize(("names", "expected"), [("gone, b", ["b"]), ("*", ["a", "b"]), ("", [])])
def test_the_annotation_names_who_gets_rendered_files(names, expected):
    once = inject(pod(container("a"), container("b"), annotations={RENDERED: names}))
    for each in once["spec"]["containers"]:
        more = {"/etc/passwd", "/etc/group"} if each["name"] in expected else {SOCKET_DIR}
        assert mounts(each).keys() == MOUNTS | more
    assert inject(once) == once


def test_rendered_files_can_be_given_and_taken_back_afterwards():
    passwd = OWN_NSSWITCH | {"mountPath": "/etc/passwd"}
    plain = inject(pod(container("main", volumeMounts=[OWN_NSSWITCH, passwd])))
    edited = copy.deepcopy(plain)
    edited["metadata"]["annotations"][RENDERED] = "main"
    edited = inject(edited)
    _, preparer, main = map(mounts, containers(edited).values())
    assert [preparer["/etc/nsswitch.conf"], preparer["/etc/passwd"]] == [OWN_NSSWITCH, passwd]
    assert (main["/etc/passwd"]["name"], SOCKET_DIR in main) == ("whosit-files", False)

    del edited["metadata"]["annotations"][RENDERED]
    for name, each in containers(inject(edited)).items():
        before = containers(plain)[name]
        assert (each.get("command"), mounts(each)) == (before.get("command"), mounts(before))


@pytest.mark.parametrize(
    ("mount", "volume", "is_offered"),
    [
        ({"mountPath": "/run"}, "emptyDir", True),
        ({"mountPath": "/run/nscd-not"}, "hostPath", True),
        ({"mountPath": "/run", "readOnly": True}, "emptyDir", False),
        ({"mountPath": "/var/run/"}, "hostPath", False),
        ({"mountPath": "/var"}, "configMap", False),
        ({"mountPath": "/run/nscd"}, "emptyDir", False),
        ({"mountPath": "/var/run/nscd/socket"}, "hostPath", False),
    ],
)
def test_the_sockets_folder_is_mounted_only_where_it_does_no_harm(mount, volume, is_offered):
    main = container("main", volumeMounts=[{"name": "own", **mount}])
    injected = inject(pod(main, volumes=[{"name": "own", volume: {}}]))
    assert (SOCKET_DIR in mounts(containers(injected)["main"])) == is_offered


def test_an_older_injection_is_brought_up_to_date():
    assert inject(as_first_released(inject(pod()))) == inject(pod())


def test_slinkys_helpers_are_skipped_in_slinkys_pods_only():
    helpers = [container(name) for name in ["logfile", "initconf", "reconfigure"]]
    labels = slinky_labels("slurmctld", "controller")
    assert covered(inject(pod(initContainers=helpers, labels=labels))) == ["main"]
    assert len(covered(inject(pod(initContainers=helpers)))) == 4


def test_long_names_stay_valid_and_apart():
    names = list(containers(inject(pod(container("a" * 62 + "b"), container("a" * 62 + "c")))))
    assert (len(names), max(map(len, names))) == (5, 63)


@pytest.mark.parametrize(
    "labels", [{"whosit/inject": "false"}, {"app.kubernetes.io/name": "whosit"}]
)
def test_opting_out(labels):
    job = resource("batch/v1", "Job", template=template())
    job["metadata"]["labels"] = labels
    for manifest in [pod(labels=labels), job]:
        assert inject(manifest) == manifest


def test_every_kind_of_workload_in_a_list():
    def listing(body):
        apps = ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"]
        items = [
            *(resource("apps/v1", kind, template=body) for kind in apps),
            resource("v1", "ReplicationController", template=body),
            resource("batch/v1", "Job", template=body),
            resource("batch/v1", "CronJob", jobTemplate={"spec": {"template": body}}),
            {"apiVersion": "v1", "kind": "PodTemplate", "template": body},
            resource("other.test/v1", "Job", template=template()),
        ]
        return {"apiVersion": "v1", "kind": "List", "items": items}

    injected = inject({"apiVersion": "v1", "kind": "Pod", **template()})
    assert inject(listing(template())) == listing({key: injected[key] for key in template()})


@pytest.mark.parametrize(("kind", "main"), SLINKY.items())
def test_slinkys_resources(kind, main):
    own = {"name": "home", "mountPath": "/home"}
    spec = {main: {"image": "slurm:1", "volumeMounts": [own]}}
    once = inject(resource("slinky.slurm.net/v1beta1", kind, **spec))
    daemon, body = once["spec"][main], once["spec"]["template"]["spec"]
    assert daemon.keys() == spec[main].keys()
    assert mounts(daemon).keys() == MOUNTS | {"/home", SOCKET_DIR}
    assert body.keys() == {"initContainers", "volumes"}
    assert [each["image"] for each in body["initContainers"]] == [IMAGE, "slurm:1"]
    assert inject(once) == once

    body["containers"] = [container("extra")]
    (extra,) = inject(once)["spec"]["template"]["spec"]["containers"]
    assert is_covered(extra)
    external = resource("slinky.slurm.net/v1beta1", kind, external=True)
    assert inject(external) == external


def test_yaml_keeps_its_meaning_and_other_documents_their_bytes(whosit):
    texts = ["yes", "N", "~", "null", "0440", "1e3", "1:30", "2001-01-01", "", " a", "a: b", "a #b"]
    texts += ["a:", "- a", "*a", "a\n\tb\n", "\\\"'", "é\u2028\x85\x7f\x1b\ufeff😀", "=", "<<"]
    service = "# Source: a\napiVersion:   v1  # as it was\nkind: Service\n"
    workload = f"""# Source: b
apiVersion: v1
kind: Pod
spec:
  volumes: [{{name: key, secret: {{defaultMode: 0440, optional: yes}}}}]
  future: [[], {{}}, [[1, -2.5], {{a: [null]}}], inf, nULL, 0x10]
  containers:
  - &main
    name: main
    image: app:1
    args: {yaml.safe_dump(texts, default_flow_style=True, default_style='"', width=999)}
    command:
    - |
      ---
      two lines
  - <<: *main
    name: other
"""
    stdout = whosit.ok(*FILTER, stdin=f"---\n{service}--- # next\n{workload}---\n# empty\n")
    assert stdout.startswith(f"---\n{service}--- # next\n# Source: b\n")
    assert list(yaml.safe_load_all(stdout))[1:] == [inject(yaml.safe_load(workload)), None]
    assert containers(yaml.safe_load(workload))["other"]["args"] == texts
    assert whosit.ok(*FILTER, stdin=stdout) == stdout


@pytest.mark.parametrize("write", [yaml.safe_dump, json.dumps])
def test_files_as_people_save_them(whosit, tmp_path, write):
    ways = [way for way in WAYS if write is yaml.safe_dump or way != "comments"]
    for way in ways:
        (tmp_path / way).write_bytes(WAYS[way](write(pod(annotations={"by": "Zoë"})) + "\n"))
    stdout = whosit.ok(*FILTER, *(tmp_path / way for way in ways))
    documents = yaml.safe_load_all(stdout.replace("\n}\n{", "\n}\n---\n{"))
    assert list(documents) == [inject(pod(annotations={"by": "Zoë"}))] * len(ways)


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (pod(container("whosit")), "line 3: Pod `one`: whosit needs the name of the container"),
        (pod(container("a"), container("whosit-a")), "the name of the container `whosit-a`"),
        (pod(volumes=[{"name": "whosit-state"}]), "the name of the volume `whosit-state`"),
        (pod({"name": "main"}), "the container `main` has no image"),
        (pod(labels={"whosit/inject": True}), 'write "true" or "false", with the quotes'),
        (pod(annotations={RENDERED: "true"}), 'with commas between, or "*" for all'),
        (pod(annotations={RENDERED: ["main"]}), "write the names of containers"),
        (pod(volumes={"name": "a"}), "spec.volumes must be a list"),
        (pod("main"), "spec.containers must be a list in which each item has a name"),
        (pod() | {"metadata": []}, "metadata must be a mapping"),
        (resource("apps/v1", "Deployment"), "spec.template.spec.containers is missing"),
        (
            resource("slinky.slurm.net/v1beta1", "NodeSet", slurmd=1),
            "spec.slurmd must be a mapping",
        ),
        ([pod()], "it has no `kind`"),
        (
            pod(container("a", volumeMounts=[{"name": "v", "mountPath": "/var/lib/whosit/"}])),
            "the container `a` mounts `v` at /var/lib/whosit, which whosit needs",
        ),
    ],
)
def test_refusals_print_nothing(whosit, manifest, message):
    status, stdout, stderr = whosit(*FILTER, stdin=f"kind: Service\n---\n{json.dumps(manifest)}")
    assert (status, stdout, message in stderr) == (FAILED, "", True), stderr


def test_bad_input(whosit):
    assert "line 4" in whosit(*FILTER, stdin="kind: Service\n---\nkind: Pod\nspec: a: b\n").stderr
    assert whosit(*FILTER, "--memory-limit", "512M").status == USAGE
    status, stdout, stderr = whosit(*FILTER, stdin="")
    assert (status, stdout, "nothing has changed" in stderr) == (DONE, "", True)
