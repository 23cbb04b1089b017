"""`whosit doctor`. A fault is shown on a real program, and the printed cure is then tried."""

import json
import os
import random
import re
import shlex
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.commands import BINARY, DONE, FAILED, HELD, USAGE, output, run
from harness.machine import MODULE, NSSWITCH, SNAPSHOT, STATE, append
from harness.polling import wait_for
from lookups import ALICE, BUILT, look_up, parse
from nscd_client import SOCKET, Server, is_listening

GLIBC, MUSL, OSUSERGO = BUILT / "glibc", BUILT / "musl", BUILT / "go-osusergo"
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


class Report:
    """What `whosit doctor ARGUMENTS` says. Its findings are indexed by kind."""

    def __init__(self, *arguments, under=(), **options):
        status, stdout, stderr = run(*under, BINARY, "doctor", "--json", *arguments, **options)
        assert status in (DONE, HELD), stderr
        self.json = json.loads(stdout)
        findings = self.json["findings"]
        self.problems = {it["kind"] for it in findings if it["level"] == "problem"}
        assert status == (HELD if self.problems else DONE)
        assert all(it["cure"] for it in findings if it["level"] != "ok")

    def __getitem__(self, kind):
        return {it["kind"]: it for it in self.json["findings"]}[kind]

    def command(self, kind):
        """The last command that a finding's cure gives."""
        return shlex.split(re.findall(r"`(whosit [^`]*)`", self[kind]["cure"])[-1])


def refusal(*arguments, **options):
    status, stdout, stderr = run(BINARY, "doctor", *arguments, timeout=30, **options)
    assert (status, stdout) == (FAILED, ""), stderr
    return stderr


def replace(path, content):
    """By a new file, since a process may have the old one mapped."""
    path.unlink()
    path.write_bytes(content)


@contextmanager
def process(*command):
    """A lookup program that has answered for alice. Gives its pid, and that answer."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as it:
        print("alice", file=it.stdin, flush=True)
        yield it.pid, it.stdout.readline()


@contextmanager
def nscd(folder, *databases):
    """glibc's nscd, which caches only `databases`."""
    config = folder / "nscd.conf"
    settings = [
        "enable-cache {} yes\n",
        "shared {} no\n",
        "persistent {} no\n",
        "check-files {} no\n",
    ]
    settings += ["positive-time-to-live {} 600\n", "negative-time-to-live {} 600\n"]
    config.write_text("".join(line.format(name) for name in databases for line in settings))
    SOCKET.parent.mkdir(exist_ok=True)
    with subprocess.Popen(["nscd", "--foreground", "--config-file", config]) as server:
        try:
            wait_for(is_listening, "nscd")
            yield
        finally:
            server.kill()
    SOCKET.unlink()


@pytest.fixture
def installed(synced, whosit):
    whosit.ok("install")


@pytest.fixture
def image(public_path):
    """The tree of an image with glibc, and one program in /bin."""
    root = public_path / "an image"
    for path in re.findall(r"/\S+", output("ldd", GLIBC)):
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / path[1:])
    for folder in "bin", "etc":
        (root / folder).mkdir()
    shutil.copy(GLIBC, root / "bin/lookup")
    (root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\n")
    return root


def test_a_bare_host_is_cured_by_what_the_report_says(whosit, directory):
    report = Report()
    assert report.problems == {"module_missing", "nsswitch_absent", "snapshot_missing"}
    assert "whosit sync" in report["snapshot_missing"]["cure"]
    whosit.ok("sync", "--from", directory)
    output(*report.command("module_missing"))
    assert look_up("glibc", "alice") == ALICE
    for report in Report(), Report("id"), Report(under=AS_NOBODY):
        assert {it["level"] for it in report.json["findings"]} == {"ok"}
        assert report["module"]["message"].endswith("loads, and answers through glibc")


def test_the_nomad_failure_is_explained_and_cured(altfiles, whosit):
    assert look_up("glibc", "nobody").uid == 65534
    assert look_up("go-osusergo", "nobody") is None
    status, stdout, _ = whosit("doctor", OSUSERGO)
    assert status == HELD
    assert "built with osusergo, which reads only /etc/passwd and /etc/group" in stdout
    assert "PROBLEM    the program reads only /etc/passwd, and `nobody` is not there" in stdout
    assert f"cure     run `whosit exec --from nss: --files -- {OSUSERGO}`" in stdout
    assert parse(output(*Report(OSUSERGO).command("files_lack_local"), "nobody")).uid == 65534


def test_with_a_directory_one_cure_brings_both_nobody_and_its_users(altfiles, synced):
    report = Report(OSUSERGO)
    assert report.problems == {"files_lack_local", "files_lack_directory"}
    cure = report.command("files_lack_local")
    assert cure == report.command("files_lack_directory")
    assert parse(output(*cure, "nobody")).uid == 65534
    assert parse(output(*cure, "alice")) == ALICE
    with process(*cure) as (pid, _):
        report = Report("--pid", pid)
        assert (report.problems, report["files"]["level"]) == (set(), "ok")


def test_a_nobody_that_only_code_knows_needs_the_nss_source(altfiles, synced):
    renames = [f"-D_nss_altfiles_{it}=_nss_other_{it}" for it in ("getpwnam_r", "getpwuid_r")]
    module, source = MODULE.with_name("libnss_other.so.2"), Path(__file__).parent / "programs"
    output("gcc", "-shared", "-fPIC", *renames, "-o", module, source / "altfiles.c")
    NSSWITCH.write_text(NSSWITCH.read_text().replace("altfiles", "other"))
    finding = Report(OSUSERGO)["files_lack_local"]
    module.unlink()
    assert "`nobody` is not there" in finding["message"]
    assert finding["cure"].startswith('add a [[source]] with `from = "nss:"`')


@pytest.mark.parametrize(
    ("source", "why"),
    [
        (None, "cut short, damaged"),
        ("void gone(void); void _nss_whosit_getpwnam_r(void) { gone(); }", "undefined symbol"),
        (
            "void _nss_whosit_getpwnam_r() {} void _nss_whosit_getpwent_r() { __builtin_trap(); }",
            "crashed",
        ),
    ],
    ids=["cut", "unlinkable", "crashing"],
)
def test_a_module_that_does_not_load(installed, source, why):
    replace(MODULE, MODULE.read_bytes()[:500])
    if source:
        output("gcc", "-shared", "-fPIC", "-Wl,-z,now", "-xc", "-o", MODULE, "-", stdin=source)
    report = Report(GLIBC)
    assert report.problems == {"module_broken"}
    assert why in report["module_broken"]["message"]
    output(*report.command("module_broken"))
    assert look_up("glibc", "alice") == ALICE


def test_a_module_that_only_the_loaders_cache_names(installed, public_path):
    shutil.move(MODULE, public_path)
    assert Report().problems == {"module_missing"}
    output("ldconfig", "-X", public_path)
    try:
        assert look_up("glibc", "alice") == ALICE
        assert Report()["module"]["message"].startswith(f"{public_path / MODULE.name} loads")
    finally:
        output("ldconfig", "-X")


def test_another_module_that_crashes_costs_one_finding(installed):
    module = MODULE.with_name("libnss_altfiles.so.2")
    source = (
        "void _nss_altfiles_setpwent() { __builtin_trap(); } void _nss_altfiles_getpwent_r() {}"
    )
    output("gcc", "-shared", "-fPIC", "-xc", "-o", module, "-", stdin=source)
    NSSWITCH.write_text("passwd: files altfiles whosit\ngroup: files whosit\n")
    report = Report()
    module.unlink()
    assert report.problems == {"unreadable"}
    assert "a module crashed" in report["unreadable"]["message"]


def test_a_module_or_a_snapshot_that_only_root_can_reach(installed):
    for path in MODULE, STATE:
        mode = path.stat().st_mode
        path.chmod(0o700)
        assert look_up("glibc", "alice", under=AS_NOBODY) is None
        report = Report()
        assert report.problems == {"closed"}
        assert f"{path.name} is closed to other users" in report["closed"]["message"]
        path.chmod(mode)


@pytest.mark.parametrize(
    ("services", "kind", "sees_alice"),
    [
        ("files", "nsswitch_absent", False),
        ("files [NOTFOUND=return] whosit", "nsswitch_blocked", False),
        ("whosit files", "nsswitch_order", True),
    ],
)
def test_the_order_in_nsswitch_conf(installed, services, kind, sees_alice):
    NSSWITCH.write_text(f"passwd: {services}\ngroup: files whosit\n")
    assert (look_up("glibc", "alice") == ALICE) == sees_alice
    assert Report().problems == {kind}


def test_an_initgroups_line_that_ends_at_the_local_groups(installed):
    append("/etc/group", "printers:x:700:alice\n")
    append(NSSWITCH, "initgroups: files whosit\n")
    assert look_up("glibc", "alice").groups == {700, ALICE.gid}
    assert "[SUCCESS=continue]" in Report()["nsswitch_initgroups"]["cure"]
    cured = NSSWITCH.read_text().replace(
        "initgroups: files", "initgroups: files [SUCCESS=continue]"
    )
    NSSWITCH.write_text(cured)
    assert look_up("glibc", "alice").groups == {700, *ALICE.groups}
    assert Report()["nsswitch"]["level"] == "ok"


def test_each_service_on_an_initgroups_line_must_go_on(altfiles, installed):
    append("/etc/group", "printers:x:700:alice\n")
    append(NSSWITCH, "initgroups: files altfiles [SUCCESS=continue] whosit\n")
    assert look_up("glibc", "alice").groups == {700, ALICE.gid}
    assert "after each service" in Report()["nsswitch_initgroups"]["cure"]


@pytest.mark.parametrize("services", ["files", "files altfiles"])
def test_install_writes_an_initgroups_line_that_goes_on(altfiles, installed, whosit, services):
    append("/etc/group", "printers:x:700:alice\n")
    append(NSSWITCH, f"initgroups: {services}\n")
    whosit.ok("install")
    assert look_up("glibc", "alice").groups == {700, *ALICE.groups}
    assert Report()["nsswitch"]["level"] == "ok"


def test_a_stale_or_damaged_snapshot(installed, whosit, directory):
    manifest = STATE / "current/manifest.json"
    old = json.loads(manifest.read_text()) | {"source_read": "2020-01-01T00:00:00Z"}
    manifest.write_text(json.dumps(old))
    assert Report().problems == {"snapshot_stale"}
    assert Report("--max-age", 10**10).problems == set()
    whosit.ok("sync", "--from", directory)
    assert Report().problems == set()

    replace(SNAPSHOT, SNAPSHOT.read_bytes().replace(b"alice", b"alicf"))
    assert Report().problems == {"snapshot_unreadable"}
    whosit.ok("sync", "--from", directory)
    assert Report().problems == set()


def test_an_nscd_that_hides_a_new_user(installed, whosit, directory, tmp_path):
    with nscd(tmp_path, "passwd"):
        assert "from its cache" in Report()["nscd_in_the_way"]["message"]
        assert look_up("glibc", "carol") is None
        append(directory / "passwd", "carol:*:2003:3000::/:/bin/sh\n")
        whosit.ok("sync", "--from", directory)
        assert look_up("glibc", "carol") is None
        for program in GLIBC, MUSL:
            report = Report(program)
            assert report.problems == {"nscd_in_the_way"}
            assert "`carol`" in report["nscd_in_the_way"]["message"]
        assert "nscd_in_the_way" not in Report(OSUSERGO).problems
    assert look_up("glibc", "carol").uid == 2003


@pytest.mark.parametrize(
    ("database", "problems"), [("group", {"nscd_in_the_way"}), ("hosts", set())]
)
def test_an_nscd_that_caches_no_users(installed, tmp_path, database, problems):
    with nscd(tmp_path, database):
        assert Report().problems == problems


@pytest.mark.parametrize(("version", "client"), [("2.28", "with"), ("2.39", "without")])
def test_a_program_that_brings_its_own_glibc(installed, closer, public_path, version, client):
    """Enterprise Linux 10 builds its glibc 2.39 without the nscd client."""
    program, folder = public_path / "program", f":{MODULE.parent}".encode()
    program.write_bytes(
        (BUILT / f"glibc-{version}").read_bytes().replace(folder, bytes(len(folder)))
    )
    program.chmod(0o755)
    assert "unknown user" in run(program, "alice").stdout
    report = Report(program)
    assert report.json["summary"] == f"dynamic glibc {version}, {client} the nscd client"
    assert report["module_out_of_reach"]["level"] == "note"
    if client == "with":
        assert report.problems == {"socket_missing"}
        closer(Server())
        assert parse(output(program, "alice")) == ALICE
        assert Report(program).problems == set()
    else:
        assert parse(output(*report.command("files_lack_directory"), "alice")) == ALICE


def test_the_socket_that_musl_needs(synced, closer):
    assert look_up("musl", "alice") is None
    report = Report(MUSL)
    assert report.problems == {"socket_missing"}
    assert "whosit serve --nscd-only" in report["socket_missing"]["cure"]
    SOCKET.parent.mkdir(exist_ok=True)
    with socket.socket(socket.AF_UNIX) as left_behind:
        left_behind.bind(str(SOCKET))
    assert Report(MUSL).problems == {"socket_dead"}

    server = closer(Server())
    assert look_up("musl", "alice") == look_up("glibc", "alice") == ALICE
    assert Report(MUSL).problems == set()
    assert Report(GLIBC)["socket_instead"]["level"] == "note"

    server.process.send_signal(signal.SIGSTOP)
    try:
        assert Report(MUSL).problems == {"socket_hangs"}
    finally:
        server.process.send_signal(signal.SIGCONT)


def test_a_socket_that_serves_another_state(synced, whosit, directory, closer, tmp_path):
    closer(Server())
    append(directory / "passwd", "carol:*:2003:3000::/:/bin/sh\n")
    whosit.ok("sync", "--from", directory, "--state", tmp_path)
    assert Report(MUSL, "--state", tmp_path).problems == {"socket_differs"}


def test_the_socket_is_not_blamed_for_a_name_that_altfiles_hides(altfiles, synced, closer):
    append("/usr/lib/passwd", "bob:x:900:900::/:/bin/sh\n")
    closer(Server())
    assert Report(MUSL).problems == {"name_clash"}


def test_names_and_ids_that_clash(installed):
    append("/etc/passwd", "alice:x:1500:1500::/:/bin/sh\nlegacy:x:2002:1500::/:/bin/sh\n")
    append("/etc/group", "gpu:x:3002:\n")
    report = Report()
    assert report.problems == {"name_clash", "id_clash"}
    assert report["name_clash"]["message"].endswith(": `alice` (1500 here, 2001 there)")
    assert report["id_clash"]["message"].endswith(": 2002 (`legacy` here, `bob` there)")


def test_rendered_files_neither_hide_a_clash_nor_add_one(synced):
    append("/etc/passwd", "alice:x:1500:1500::/:/bin/sh\nlegacy:x:2002:1500::/:/bin/sh\n")
    inside = Report(OSUSERGO, under=[BINARY, "exec", "--files", "--"])
    for clash in "name_clash", "id_clash":
        assert inside[clash] == Report(OSUSERGO)[clash]


def test_a_directory_gid_that_is_the_local_sudo_group(installed):
    output("groupmod", "--non-unique", "--gid", 3001, "sudo")
    assert "sudo" in output("id", "-Gn", "bob").split()
    report = Report()
    assert "privileged_gid" in report.problems
    text = "gid 3001 is the local group `sudo`, and the directory gives it to the members of `hpc`"
    assert report["privileged_gid"]["message"] == text


def test_a_process_is_judged_by_its_own_mounts_and_memory(synced, whosit):
    with process(BINARY, "exec", "--", GLIBC) as (pid, answer):
        assert parse(answer) == ALICE
        report = Report("--pid", pid)
        assert report.problems == set()
        assert report["module"]["message"].startswith("the process has loaded")
    whosit.ok("uninstall")
    with process(GLIBC) as (pid, answer):
        assert "unknown user" in answer
        assert Report("--pid", pid).problems == {"module_missing", "nsswitch_absent"}
        whosit.ok("install")
        assert "restart it" in Report("--pid", pid)["module_untried"]["cure"]
        assert "run this as root" in refusal("--pid", pid, user=65534)
    assert f"there is no process {pid}" in refusal("--pid", pid)


def test_a_process_in_a_chroot_whose_program_was_deleted(installed, image):
    with process("chroot", image, "/bin/lookup") as (pid, _):
        (image / "bin/lookup").unlink()
        report = Report("--pid", pid)
    assert report.json["route"] == "module"
    assert report.problems == {"module_missing", "nsswitch_absent", "snapshot_missing"}


def test_an_image_is_judged_by_its_own_files(installed, image):
    report = Report("--root", image)
    assert report.problems == {"module_missing", "nsswitch_absent"}
    output(*report.command("module_missing"))
    report = Report("--root", image, "lookup")
    assert (report.json["subject"], report.problems) == ("/bin/lookup", set())
    assert report["module_untried"]["level"] == "unchecked"
    assert report["snapshot_outside"]["level"] == "note"
    append(image / "etc/group", "wheel:x:3002:\n")
    assert "privileged_gid" in Report("--root", image).problems


def test_an_image_with_musl_or_with_no_libc(synced, tmp_path):
    for folder in "bin", "lib":
        (tmp_path / folder).mkdir()
    shutil.copy("/usr/bin/busybox", tmp_path / "bin")
    (tmp_path / "bin/sh").symlink_to("/bin/busybox")
    assert Report("--root", tmp_path).problems == {"files_lack_directory"}
    shutil.copy(*BUILT.glob("ld-musl-*"), tmp_path / "lib")
    assert Report("--root", tmp_path).problems == {"socket_missing"}


def test_links_and_fifos_in_an_image_lead_nowhere(installed, image):
    (image / "etc/nsswitch.conf").symlink_to("../../../../../etc/nsswitch.conf")
    (image / "etc/group").unlink()
    os.mkfifo(image / "etc/group")
    assert Report("--root", image).problems == {"module_missing", "nsswitch_absent", "unreadable"}
    (image / "bin/outside").symlink_to(GLIBC)
    assert "No such file" in refusal("--root", image, "/bin/outside")


def test_a_script_is_judged_by_its_interpreter_and_is_not_run(synced, tmp_path):
    script, trace = tmp_path / "it's a script", tmp_path / "trace"
    script.write_text(f"#!/usr/bin/env -S busybox sh\ntouch {trace}\n")
    script.chmod(0o755)
    report = Report(script)
    assert (report.json["route"], report.json["interpreters"]) == ("files", ["/usr/bin/busybox"])
    assert not trace.exists()
    output(*report.command("files_lack_directory"))
    assert trace.exists()
    os.truncate(script, 1 << 40)
    assert Report(script, timeout=30).json["route"] == "files"


def test_what_is_no_program_is_refused_with_the_cause(whosit, tmp_path):
    path, program = tmp_path / "file", GLIBC.read_bytes()
    for content, cause in [
        (b"", "neither an ELF file nor a script"),
        (b"#!\n", "neither an ELF file nor a script"),
        (f"#!{path}\n".encode(), "scripts without end"),
        (b"#!/no/such/shell\n", "cannot read /no/such/shell"),
        (program[:30], "cut short or damaged"),
        (program[:5000], "cut short or damaged"),
        (program.replace(b"/ld-linux", b"/no-linux"), "cannot start here"),
        ((BUILT / "libnss_altfiles.so.2").read_bytes(), "not a program"),
    ]:
        path.write_bytes(content)
        assert cause in refusal(path)
    os.truncate(path, 1 << 40)
    assert "larger than 1 GiB" in refusal(path)
    os.mkfifo(tmp_path / "fifo")
    for special in tmp_path, tmp_path / "fifo", "/dev/zero":
        assert "not a regular file" in refusal(special)
    assert "use --pid" in refusal("/proc/1/exe")
    assert "on the PATH" in refusal("no-such-program")
    assert "has no etc, usr or bin" in refusal("--root", tmp_path)
    assert whosit("doctor", "--pid", 1, "id").status == USAGE


def test_damaged_headers_give_a_report_or_an_error(whosit, tmp_path):
    path, chance, statuses = tmp_path / "program", random.Random(1), set()
    for _ in range(40):
        content = bytearray(MUSL.read_bytes())
        for at in chance.sample(range(4, 700), 12):
            content[at] = chance.choice([0, 0x7F, 0xFF])
        path.write_bytes(content)
        status, _, stderr = whosit("doctor", path, timeout=30)
        assert "panicked" not in stderr
        statuses.add(status)
    assert statuses == {FAILED, HELD}


def test_a_program_with_no_lookups_has_no_route(synced, tmp_path):
    program = tmp_path / "bare\x1b[2J"
    source = "void _start(void) { __builtin_trap(); }"
    output("gcc", "-static", "-nostdlib", "-xc", "-o", program, "-", stdin=source)
    assert Report(program)["route_unknown"]["level"] == "unchecked"
    assert "\x1b" not in output(BINARY, "doctor", program)
