"""Logins in injected pods: which get them, and a real sshd under the stand-in for the kubelet."""

import json
import re
from pathlib import Path

import pytest

from harness.commands import DONE, FAILED, USAGE
from harness.ports import unused_port
from kubelet import Image
from login import people
from login.openssh import DENIED, Client, Keys
from pods import IMAGE, RENDERED, container, containers, inject, mounts, pod, slinky_labels

STEP, LOGINS = "whosit-wire-logins", "whosit/logins"
FILTER = ["kube", "inject", "--image", IMAGE]
LOGIN, WORKER = slinky_labels("login", "login"), slinky_labels("slurmd", "worker")
SSHD_CONFIG = {"name": "ssh", "mountPath": "/etc/ssh/sshd_config", "subPath": "sshd_config"}
OWN_STACK = {"name": "own", "mountPath": "/etc/pam.d/sshd", "subPath": "sshd"}
ACCOUNT = "etc/pam.d/common-account"
INCLUDE = "Include /etc/ssh/sshd_config.d/*.conf\n"
AS_SLINKY_WRITES = INCLUDE + "UsePAM yes\n"
SSS_COMMAND = "AuthorizedKeysCommand /usr/bin/sss_ssh_authorizedkeys\n"


def with_sshd(*own_mounts, volumes=(), annotations=None, **fields):
    main = container("main", volumeMounts=list(own_mounts), **fields)
    return pod(main, annotations={LOGINS: "main"} | (annotations or {}), volumes=list(volumes))


def policy(manifest):
    """The rules that its logins get, or None if it has none."""
    if step := containers(manifest).get(STEP):
        return [it for it in step["command"][3].splitlines() if not it.startswith("#")]
    return None


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    return Keys(tmp_path_factory.mktemp("keys"))


@pytest.fixture
def publisher(start_serve, start_slapd, authority, keys, whosit, tmp_path):
    slapd = start_slapd(people.everyone(keys), tls=authority.issue(), config=[people.KEY_SCHEMA])
    whosit.ok("keygen", tmp_path / "key")
    toml = people.source(slapd, authority, tmp_path) + f'[publish]\nkey_file = "{tmp_path}/key"'
    return start_serve(toml, anonymous=True)


@pytest.fixture
def start_sshd(start_pod, folder, tmp_path):
    """Runs a worker's init containers, and then sshd after `entry`. Gives the pod and a client."""
    processes = []

    def start(*flags, entry="", files=None):
        devices = {it: {"name": it, "hostPath": {"path": f"/{it}"}} for it in ["dev", "proc"]}
        own = [SSHD_CONFIG, *({"name": it, "mountPath": f"/{it}"} for it in devices)]
        volumes = [{"name": "ssh", "configMap": {"name": "ssh"}}, *devices.values()]
        manifest = pod(container("slurmd", volumeMounts=own), labels=WORKER, volumes=volumes)
        running = start_pod(
            inject(manifest, "--logins", *flags),
            {"app:1": Image([folder(files or {}), "/"])},
            {"ssh": folder({"sshd_config": AS_SLINKY_WRITES + SSS_COMMAND})},
            injected=True,
        )
        # The second time is that after a node's reboot.
        for name in ["whosit-slurmd", STEP] * 2:
            assert running.run(name) == (DONE, "", "")
        port = unused_port()
        sshd = f"/usr/sbin/sshd -De -oListenAddress=127.0.0.1:{port} -oPerSourcePenalties=no"
        script = f"{entry}\nmkdir -p /run/sshd\nexec {sshd} 2>&1"
        processes.append(running.start("slurmd", "sh", "-ec", script))
        assert "Server listening" in processes[-1].stdout.readline()
        return running, Client(tmp_path, "127.0.0.1", port)

    yield start
    for process in processes:
        process.kill()
        print(process.communicate(timeout=60)[0])


def test_only_the_flag_gives_logins_and_only_to_pods_with_sshd():
    flags = ["--logins", "--allow-group=staff", "--worker-allow-group=gpu"]
    slurmd = container("slurmd", volumeMounts=[SSHD_CONFIG])
    for manifest, expected in [
        (pod(container("login"), labels=LOGIN), ["allow_group = staff"]),
        (pod(slurmd, labels=WORKER), ["allow_group = gpu"]),
        (pod(container("slurmd"), labels=WORKER), None),
        (pod(container("login"), labels=LOGIN, annotations={LOGINS: "false"}), None),
        (pod(container("login")), None),
    ]:
        assert policy(inject(manifest, *flags)) == expected
        assert policy(inject(manifest)) is None
        assert (inject(manifest, *flags) == inject(manifest)) == (expected is None)
    assert policy(inject(with_sshd(), *flags)) == ["allow_group = staff"]
    assert policy(inject(pod(slurmd, labels=WORKER), *flags[:2])) == ["allow_group = staff"]


@pytest.mark.parametrize(
    ("kind", "main", "ssh", "is_wired"),
    [
        ("LoginSet", "login", {}, True),
        ("NodeSet", "slurmd", {"ssh": {"enabled": True}}, True),
        ("NodeSet", "slurmd", {"ssh": {"enabled": False}}, False),
    ],
)
def test_the_filter_wires_slinkys_resources_and_can_take_it_back(kind, main, ssh, is_wired):
    spec = {main: {"image": "slurm:1"}, **ssh}
    resource = {"apiVersion": "slinky.slurm.net/v1beta1", "kind": kind, "spec": spec}
    wired = inject(resource, "--logins")
    assert ("/etc/pam.d" in mounts(wired["spec"][main])) == is_wired
    assert inject(wired, "--logins") == wired
    assert inject(wired) == inject(resource)


def test_the_step_is_a_root_with_no_rights_and_only_its_container_is_wired():
    manifest = with_sshd()
    manifest["spec"]["containers"].append(container("other"))
    wired = containers(inject(manifest, "--logins"))
    security = wired[STEP]["securityContext"]
    assert (security["runAsUser"], security["capabilities"]) == (0, {"drop": ["ALL"]})
    assert [name for name, it in wired.items() if "/etc/pam.d" in mounts(it)] == ["main"]
    assert [it for it, at in mounts(wired["main"]).items() if not at.get("readOnly")] == [
        "/etc/pam.d"
    ]


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        (with_sshd(annotations={LOGINS: "true"}), "write the name of the container that runs sshd"),
        (with_sshd(annotations={"whosit/skip-containers": "main"}), "whosit/skip-containers"),
        (with_sshd(annotations={RENDERED: "*"}), "everybody is a local user"),
        (with_sshd(securityContext={"runAsUser": 401}), "sshd and PAM need root"),
        (with_sshd(securityContext={"runAsNonRoot": True}), "sshd and PAM need root"),
        (with_sshd(volumes=[{"name": "whosit-logins"}]), "needs the name `whosit-logins`"),
        (with_sshd({"name": "v", "mountPath": "/etc/security/whosit.conf"}), "is in the way"),
        (
            with_sshd(
                {"name": "v", "mountPath": "/etc/ssh"}, volumes=[{"name": "v", "secret": {}}]
            ),
            "its mount at /etc/ssh is in the way",
        ),
        (
            with_sshd(
                {"name": "v", "mountPath": "/usr/libexec"}, volumes=[{"name": "v", "image": {}}]
            ),
            "its mount at /usr/libexec is in the way",
        ),
    ],
)
def test_a_pod_that_cannot_have_logins_is_refused(whosit, manifest, words):
    status, stdout, stderr = whosit(*FILTER, "--logins", stdin=json.dumps(manifest))
    assert (status, stdout, words in stderr) == (FAILED, "", True), stderr


def test_a_setting_is_never_passed_over(whosit):
    assert "logins are off" in whosit(*FILTER, stdin=json.dumps(with_sshd())).stderr
    assert whosit(*FILTER, "--allow-group=staff").status == USAGE
    for flag in ["--worker-allow-group=a\nhomes = no", "--allow-group= ", "--home-root=home"]:
        status, stdout, _ = whosit(*FILTER, "--logins", flag, stdin=json.dumps(with_sshd()))
        assert (status in (FAILED, USAGE), stdout) == (True, "")


def test_she_logs_in_and_what_slinkys_entry_script_adds_is_run(start_sshd, keys):
    adopt = "account required pam_exec.so quiet /usr/bin/touch /tmp/adopted"
    entry = f"sed -i 's|^@include[[:space:]]*common-account|{adopt}\\n&|' /etc/pam.d/sshd"
    running, ssh = start_sshd("--worker-allow-group=research", entry=entry)
    expected = "alice research\n/home/alice\n/tmp/adopted\n"
    assert ssh.by_key("alice", keys["alice"], "id -Gn; pwd; ls /tmp/adopted").stdout == expected
    assert ssh.by_password("alice", people.password("alice")).stdout == "alice\n"
    assert ssh.by_password("alice", people.password("bob")).status == DENIED
    assert ssh.by_key("bob", keys["bob"]).status == DENIED
    assert ssh.by_password("bob", people.password("bob")).status == DENIED
    for path in ["/usr/libexec/whosit/helper", "/etc/security/whosit.conf"]:
        assert "Read-only file system" in running.run("slurmd", "chmod", "777", path).stderr


def test_passwords_homes_and_sssd_can_be_left_out(start_sshd, keys):
    account = Path("/", ACCOUNT).read_text()
    files = {
        "etc/nsswitch.conf": "passwd: files sss\ngroup: files sss\n",
        ACCOUNT: Path("../authselect/account"),
        "etc/authselect/account": account + "account required pam_sss.so\n",
        "etc/pam.d/dead": Path("nowhere"),
        "etc/ssh/sshd_config.d/04-ipa.conf": SSS_COMMAND,
    }
    running, ssh = start_sshd("--no-passwords", "--no-homes", "--without-sss", files=files)
    assert ssh.by_key("bob", keys["bob"], "pwd").stdout == "/\n"
    assert ssh.by_password("bob", people.password("bob")).status == DENIED
    assert "\npasswd: files whosit\n" in running.output("slurmd", "cat", "/etc/nsswitch.conf")
    assert not re.search("(?m)^[^#]*pam_sss", running.output("slurmd", "cat", f"/{ACCOUNT}"))


def test_the_pods_own_stack_is_the_one_that_is_wired(start_pod, folder):
    stack = "# the site's\n" + Path("/etc/pam.d/sshd").read_text()
    volumes = [{"name": "own", "configMap": {"name": "pam"}}]
    manifest = inject(with_sshd(OWN_STACK, volumes=volumes), "--logins")
    assert inject(manifest, "--logins") == manifest
    running = start_pod(manifest, sources={"pam": folder({"sshd": stack})}, injected=True)
    for name in ["whosit-main", STEP]:
        running.output(name)
    wired = running.output("main", "cat", "/etc/pam.d/sshd")
    assert ("# the site's" in wired, "pam_whosit.so" in wired) == (True, True)


def test_a_stack_that_only_root_may_read_stays_so(start_pod, folder):
    closed = ["etc/pam.d/sshd", ACCOUNT, "etc/pam.d/other"]
    layer = folder({path: Path("/", path).read_text() for path in closed})
    for path in closed:
        (layer / path).chmod(0o600)
    manifest = inject(with_sshd(), "--logins", "--without-sss")
    running = start_pod(manifest, {"app:1": Image([layer, "/"])}, injected=True)
    for name in ["whosit-main", STEP]:
        running.output(name)
    paths = [f"/{path}" for path in [*closed, "etc/pam.d/common-auth"]]
    assert running.output("main", "stat", "-c%a", *paths).split() == ["600", "600", "600", "644"]


def test_an_image_in_which_logins_cannot_work_stops_the_pod(start_pod, folder):
    image = Image([])
    running = start_pod(inject(with_sshd(), "--logins"), {"app:1": image}, injected=True)
    config, site = "etc/ssh/sshd_config", "etc/ssh/sshd_config.d/site.conf"
    early = "etc/ssh/sshd_config.d/00-sss.conf"
    for files, words in [
        ({config: "UsePAM yes\n"}, "put `Include /etc/ssh/sshd_config.d/*.conf` at the top"),
        ({"etc/passwd": "root:x:0:0::/:\n"}, "as `nobody`; add it to /etc/passwd"),
        ({config: INCLUDE}, "add `UsePAM yes`"),
        ({site: "usepam=no\n"}, "site.conf switches PAM off"),
        ({site: "AuthorizedKeysCommand /bin/keys\n"}, "the AuthorizedKeysCommand `/bin/keys`"),
        (
            {early: SSS_COMMAND},
            "00-sss.conf has an AuthorizedKeysCommand, and sshd reads it before",
        ),
        ({site: "Match Group guests\nPAMServiceName guests\n"}, "site.conf has a PAMServiceName"),
        ({"etc/pam.d/sshd": "auth required pam_deny.so\n"}, "cannot edit /etc/pam.d/sshd"),
        ({"etc/pam.d/sshd": "#" * (128 << 10)}, "cannot read /etc/pam.d/sshd: it is too large"),
        ({config: "#" * (128 << 10)}, "cannot read /etc/ssh/sshd_config: it is too large"),
        ({"etc/pam.d/sshd": Path("gone")}, "this image has no /etc/pam.d/sshd"),
    ]:
        image.layers[:] = [folder(files), "/"]
        status, _, stderr = running.run(STEP)
        assert (status, words in stderr, LOGINS in stderr) == (FAILED, True, True), stderr
