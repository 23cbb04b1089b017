"""`exec --user`."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness.commands import BINARY, FAILED, NO_SUCH_ENTRY, output, run
from harness.machine import NSSWITCH
from lookups import ALICE, BY_SOCKET, PASSWD, look_up, parse
from nscd_client import Server

AS_ALICE = [BINARY, "exec", "--user", "alice", "--"]

pytestmark = pytest.mark.usefixtures("synced")


@pytest.mark.parametrize("flags", [["--user", "alice"], ["--user", "2001", "--files"]])
def test_she_has_her_ids_and_no_group_of_the_callers(whosit, flags):
    assert parse(whosit.ok("exec", *flags, "--", "id", extra_groups=[0, 4])) == ALICE


def test_a_folder_of_one_of_her_groups_lets_her_in(whosit, public_path):
    folder = public_path / "gpu"
    folder.mkdir()
    os.chown(folder, 0, 3002)
    folder.chmod(0o070)
    assert run(*AS_ALICE, "ls", folder).status == 0
    assert "Permission denied" in whosit("exec", "--user", "bob", "--", "ls", folder).stderr


def test_no_capability_or_saved_id_is_left():
    keeping = ["--inh-caps=+chown", "--ambient-caps=+chown", "--securebits=+no_setuid_fixup"]
    lines = output("setpriv", *keeping, *AS_ALICE, "cat", "/proc/self/status").splitlines()
    status = {name: values for name, *values in map(str.split, lines)}
    assert (status["Uid:"], status["Gid:"]) == (["2001"] * 4, ["3000"] * 4)
    assert [int(status[f"Cap{it}:"][0], 16) for it in ("Inh", "Prm", "Eff", "Amb")] == [0] * 4


def test_root_needs_no_right_to_mount():
    confined = ["setpriv", "--bounding-set=-sys_admin"]
    assert parse(output(*confined, *AS_ALICE, "id")) == ALICE
    status, _, stderr = run(*confined, BINARY, "exec", "--files", "--user", "alice", "--", "id")
    assert (status, "CAP_SYS_ADMIN" in stderr) == (FAILED, True)


def test_her_programs_keep_whosits_socket_unless_it_has_other_users(closer, directory):
    NSSWITCH.write_text("passwd: files\ngroup: files\n")
    closer(Server())
    for program in BY_SOCKET:
        assert look_up(program, "alice", AS_ALICE) == ALICE
    (directory / "passwd").write_text(PASSWD.replace("2001", "2005"))
    assert look_up("glibc", "alice", [BINARY, "exec", "--from", directory, "--"]).uid == 2005


def test_the_environment_is_hers(whosit):
    env = {"TERM": "vt100", "LANG": "C", "SUDO_USER": "ops", "TOKEN": "secret", "WANTED": "yes"}
    printed = whosit.ok("exec", "--user", "alice", "--keep-env", "WANTED", "--", "env", env=env)
    assert dict(line.split("=", 1) for line in printed.splitlines()) == {
        "HOME": "/home/alice",
        "USER": "alice",
        "LOGNAME": "alice",
        "SHELL": "/bin/sh",
        "PATH": "/usr/local/bin:/usr/bin:/bin",
        "TERM": "vt100",
        "LANG": "C",
        "WANTED": "yes",
    }


def test_she_gets_the_callers_open_files_and_none_of_whosits(tmp_path):
    with (tmp_path / "log").open("w") as log:
        command = [BINARY, "exec", "--files", "--user", "alice", "--", "sh", "-c", "ls /proc/$$/fd"]
        listed = output(*command, pass_fds=[log.fileno()])
        assert sorted(map(int, listed.split())) == [0, 1, 2, log.fileno()]


def test_the_rules_for_logins_do_not_apply(whosit):
    policy = Path("/etc/security/whosit.conf")
    policy.write_text("allow_group = nobody-is-in-it\n")
    try:
        assert "allow_group" in whosit("ssh-keys", "alice").stderr
        assert parse(output(*AS_ALICE, "id")) == ALICE
    finally:
        policy.unlink()


def test_signals_and_the_status_are_the_commands():
    script = "trap 'exit 7' TERM; echo $$; read line"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*AS_ALICE, "sh", "-c", script], **pipes) as command:
        assert int(command.stdout.readline()) == command.pid
        command.terminate()
        assert command.wait(60) == 7
    assert run(*AS_ALICE, "sh", "-c", "kill -PIPE $$").status == -signal.SIGPIPE


def test_the_command_does_not_run_for_an_unknown_or_locked_user_or_without_root(whosit):
    assert whosit("exec", "--user", "eve", "--", "echo", "ran")[:2] == (NO_SUCH_ENTRY, "")
    status, stdout, stderr = run(*AS_ALICE, "echo", "ran", user="nobody")
    assert (status, stdout) == (FAILED, "")
    assert "takes root" in stderr
    whosit.ok("lock", "alice")
    status, stdout, stderr = whosit("exec", "--files", "--", *AS_ALICE, "echo", "ran")
    assert (status, stdout) == (FAILED, "")
    assert "is locked" in stderr
