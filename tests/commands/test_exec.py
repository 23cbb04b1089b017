"""`exec`, as root and as a user with no rights."""

import functools
import signal
import subprocess
from pathlib import Path

import pytest

from example import ALICE, CHECKOUT, EXAMPLE, UNPRIVILEGED
from harness import machine
from harness.commands import BINARY, FAILED, output, run
from harness.ldif import user
from harness.polling import wait_for


@pytest.fixture(params=[{}, UNPRIVILEGED], ids=["root", "unprivileged"])
def who(request):
    return request.param


@pytest.fixture
def inside(whosit, who):
    return functools.partial(whosit, "exec", "--from", EXAMPLE, "--", **who)


@pytest.fixture
def nscd():
    socket = Path("/run/nscd/socket")
    socket.parent.mkdir(exist_ok=True)
    with subprocess.Popen(["nscd", "--foreground"]) as daemon:
        try:
            wait_for(lambda: run("nscd", "--statistics").status == 0, "nscd to answer")
            yield
        finally:
            daemon.kill()
            socket.unlink(missing_ok=True)
            Path("/run/nscd/nscd.pid").unlink(missing_ok=True)


def test_the_first_command_of_the_readme(whosit, who):
    command = "exec --from examples/directory.ldif -- id alice"
    assert whosit(*command.split(), cwd=CHECKOUT, **who) == (0, ALICE, "")


def test_the_machine_is_left_untouched(inside):
    def look():
        files = output("find", "/etc", "/var/lib", "/usr/lib", "/tmp", "-maxdepth", 2)
        return files, machine.NSSWITCH.read_text(), Path("/proc/self/mounts").read_text()

    before = look()
    assert inside("id", "alice").stdout == ALICE
    assert look() == before


def test_from_hides_the_machines_own_state_and_leaves_it_alone(whosit, inside):
    whosit.ok("sync", "--from", "/dev/stdin", stdin=user("dave", 7001))
    whosit.ok("install")
    assert inside("id", "alice").stdout == ALICE
    assert inside("id", "dave").status == 1
    assert output("id", "-u", "dave") == "7001\n"


def test_an_installed_module_of_another_version_is_covered(inside):
    machine.MODULE.write_bytes(b"not a module")
    assert inside("id", "alice").stdout == ALICE


def test_the_default_state_is_used(whosit, synced, who):
    assert whosit.ok("exec", "id", "alice", **who) == ALICE


def test_another_state_is_used_and_followed(whosit, public_path, who):
    whosit.ok(
        "sync",
        "--from",
        "/dev/stdin",
        "--state",
        "state",
        stdin=user("dave", 7001),
        cwd=public_path,
    )
    command = [BINARY, "exec", "--state", "state", "sh", "-c", "id -u dave; read _; id -u erin"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=public_path, **pipes, **who) as shell:
        assert shell.stdout.readline() == "7001\n"
        both = user("dave", 7001) + user("erin", 7002)
        whosit.ok("sync", "--from", "/dev/stdin", "--state", public_path / "state", stdin=both)
        assert shell.communicate("\n")[0] == "7002\n"
    assert not machine.STATE.exists()


def test_an_ldap_url_can_be_the_source(whosit, start_slapd, who):
    server = start_slapd(user("dave", 7001))
    assert whosit.ok("exec", "--from", server.url, "id", "-u", "dave", **who) == "7001\n"


def test_a_running_nscd_does_not_hide_the_users(inside, nscd):
    assert run("id", "alice").status == 1
    assert inside("id", "alice").stdout == ALICE


def test_it_holds_through_an_emptied_environment_and_any_umask(inside):
    assert inside("env", "-i", "/usr/bin/id", "alice", umask=0o077).stdout == ALICE


def test_it_can_be_nested(inside):
    assert inside(BINARY, "exec", "--from", EXAMPLE, "id", "alice").stdout == ALICE


def test_the_command_keeps_its_ids_folder_input_and_exit_status(inside, who):
    result = inside("sh", "-c", "id -u; pwd; cat; exit 42", stdin="typed", cwd="/var/lib")
    assert result == (42, f"{who.get('user', 0)}\n/var/lib\ntyped", "")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGPIPE], ids=lambda it: it.name)
def test_signals_reach_the_command(who, number):
    command = [BINARY, "exec", "--from", EXAMPLE, "sh", "-c", "echo ready; exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **who) as child:
        assert child.stdout.readline() == b"ready\n"
        child.send_signal(number)
        assert child.wait(60) == -number


def test_a_missing_command_is_named(inside):
    status, _, stderr = inside("no-such-program")
    assert status == FAILED
    assert "cannot run `no-such-program`" in stderr


def test_a_bad_source_does_not_run_the_command(whosit, who):
    assert whosit("exec", "--from", "/missing", "echo", "ran", **who)[:2] == (FAILED, "")


def test_where_user_namespaces_are_forbidden_it_says_so():
    # The limit belongs to the new user namespace, so the machine's own is not changed.
    script = (
        "echo 0 >/proc/sys/user/max_user_namespaces && "
        f"setpriv --bounding-set=-all {BINARY} exec --from {EXAMPLE} echo ran"
    )
    status, stdout, stderr = run("unshare", "--user", "--map-root-user", "sh", "-c", script)
    assert (status, stdout) == (FAILED, "")
    assert "user namespace" in stderr
    assert "sudo" in stderr
    assert "No space left" not in stderr
