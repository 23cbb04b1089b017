"""pam_whosit.so alone in a stack, under the real libpam."""

import re
import shutil
import socket
import struct
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest

from harness import ldif, machine
from harness.commands import MEMCHECK, output, run
from harness.polling import wait_for
from login import guests
from login.guests import MODULE, POLICY, user

SERVICE = Path("/etc/pam.d/whosit-test")
STACK = "".join(
    f"{stage} [success=done ignore=ignore default=die] pam_whosit.so\n"
    f"{stage} optional pam_echo.so not ours\n"
    f"{stage} required pam_permit.so\n"
    for stage in ["auth", "account", "session"]
)
EVERYONE = (
    user("alice", 2001, mail="a.smith@mail.example")
    + user("bob", 2002)
    + user("expired", 2003, shadowExpire=1)
    + user("daemon", 2004, mail="daemon@mail.example")
    + ldif.group("research", 3001, ["alice"])
)

SUCCESS, IGNORE = "success", "not ours"
PERM_DENIED, ACCT_EXPIRED = "Permission denied", "User account has expired"
AUTH_ERR = "Authentication failure"
AUTHINFO_UNAVAIL = "Authentication service cannot retrieve authentication info"
SESSION_ERR = "Cannot make/remove an entry for the specified session"


def pam(stage, name, password="secret"):
    """What the module answered."""
    status, stdout, stderr = run("pamtester", SERVICE.name, name, stage, stdin=f"{password}\n")
    assert status in {0, 1}, stderr
    if status:
        return stderr.rpartition("pamtester: ")[2].strip()
    return IGNORE if IGNORE in stdout else SUCCESS


class Checker:
    """Stands in for the password socket of `serve`, to misbehave and to see what is sent."""

    def __init__(self):
        self.reply = b"Y"
        self.requests = []
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.bind(str(machine.STATE / "password.sock"))
        self._socket.listen()
        self._thread = threading.Thread(target=self._answer)
        self._thread.start()

    def close(self):
        self._socket.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._socket.close()

    def _answer(self):
        while True:
            try:
                caller, _ = self._socket.accept()
            except OSError:
                return
            with caller, caller.makefile("rb") as request:
                _, *lengths = struct.unpack("<BHH", request.read(5))
                self.requests.append(tuple(request.read(it).decode() for it in lengths))
                if self.reply is None:
                    request.read()
                else:
                    caller.sendall(self.reply)


@pytest.fixture(autouse=True)
def stack():
    SERVICE.write_text(STACK)


@pytest.fixture
def installed():
    guests.install(EVERYONE)


@pytest.fixture
def checker(installed, closer):
    return closer(Checker())


def test_linkage(installed):
    def symbols(which):
        names = output("nm", "--dynamic", "--just-symbols", which, MODULE).split()
        return {name.split("@")[0] for name in names}

    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", output("readelf", "--dynamic", MODULE))
    assert sorted(needed) == ["libc.so.6", "libpam.so.0"]
    stages = ["authenticate", "setcred", "acct_mgmt", "open_session", "close_session"]
    assert symbols("--defined-only") == {f"pam_sm_{stage}" for stage in stages}
    # Only the panic handler calls `abort`, and the linker drops a handler that nothing reaches.
    assert symbols("--undefined-only") & {"mmap", "abort"} == {"mmap"}
    versions = re.findall(r"Name: GLIBC_(\S+)", output("readelf", "--version-info", MODULE))
    assert max(tuple(map(int, version.split("."))) for version in versions) <= (2, 17)


def test_memcheck_finds_nothing_in_a_login_or_a_refusal(checker):
    stages = ["authenticate", "acct_mgmt", "setcred", "open_session", "close_session"]
    for name, status in [("alice", 0), ("expired", 1)]:
        result = run(*MEMCHECK, "pamtester", SERVICE.name, name, *stages, stdin="secret\n")
        assert result.status == status, result.stderr
    assert checker.requests[0] == ("alice", "secret")
    assert Path("/home/alice").is_dir()


def test_everybody_else_is_left_to_other_modules(checker):
    for name in ["root", "daemon", "stranger"]:
        for stage in ["authenticate", "acct_mgmt", "open_session"]:
            result = run("pamtester", SERVICE.name, name, stage)
            assert (result.status, result.stderr) == (0, "")
            assert IGNORE in result.stdout
    assert checker.requests == []


def test_the_account_stage_gives_the_stored_decision(whosit, syslog):
    guests.install(EVERYONE + user("carol", 2005), 'access.deny_users = ["carol"]')
    whosit.ok("lock", "bob")
    assert pam("acct_mgmt", "alice") == SUCCESS
    refused = {
        "bob": (PERM_DENIED, "locked"),
        "carol": (PERM_DENIED, "denied user"),
        "expired": (ACCT_EXPIRED, "expired"),
        "daemon@mail.example": (PERM_DENIED, "local account in /etc/passwd"),
    }
    for name, (answer, reason) in refused.items():
        assert pam("acct_mgmt", name) == answer
        syslog.wait_for("pam_whosit(whosit-test:account)", f'refused "{name}": ', reason)
    assert syslog.text().count("pam_whosit") == len(refused)


def test_an_expiry_takes_effect_with_no_sync(installed):
    """A directory counts days, so the stored second is moved to one that is about to pass."""
    snapshot = machine.SNAPSHOT.read_bytes()
    end = int(time.time()) + 3
    stored, soon = (struct.pack("<BBQ", 6, 8, second) for second in [86400, end])
    assert snapshot.count(stored) == 1
    machine.SNAPSHOT.write_bytes(snapshot.replace(stored, soon))
    assert pam("acct_mgmt", "expired") == SUCCESS or time.time() >= end
    wait_for(lambda: pam("acct_mgmt", "expired") == ACCT_EXPIRED, "the expiry", pause=0.3)
    assert time.time() >= end


def test_the_policy_limits_groups_and_age(installed, whosit, syslog):
    POLICY.write_text("allow_group = research\nmax_age = 600\n")
    assert [pam("acct_mgmt", name) for name in ["alice", "bob"]] == [SUCCESS, PERM_DENIED]
    guests.set_age(601)
    assert [pam("acct_mgmt", name) for name in ["alice", "daemon"]] == [PERM_DENIED, IGNORE]
    syslog.wait_for('refused "alice"', "max_age", "is 600")
    # This changes nothing in the snapshot.
    whosit.ok("sync")
    assert pam("acct_mgmt", "alice") == SUCCESS


def test_a_snapshot_with_no_decision_resolves_names_and_admits_nobody(installed, syslog):
    released = Path(__file__).parents[2] / "crates/snapshot/examples/state/current/snapshot"
    machine.SNAPSHOT.unlink()
    shutil.copy(released, machine.SNAPSHOT)
    assert output("id", "-u", "alice") == "2001\n"
    assert pam("acct_mgmt", "alice") == PERM_DENIED
    syslog.wait_for('refused "alice"', "no access decision")


@pytest.mark.parametrize("damage", guests.DAMAGE)
def test_damage_refuses_the_directory_and_spares_local_accounts(checker, syslog, damage):
    harm, words = guests.DAMAGE[damage]
    harm()
    for stage in ["authenticate", "acct_mgmt"]:
        answers = [pam(stage, name) for name in ["alice", "root", "daemon"]]
        assert answers == [AUTHINFO_UNAVAIL, IGNORE, IGNORE]
    syslog.wait_for('refused "alice"', words)
    assert checker.requests == []


def test_a_typed_name_stays_text_in_the_log(installed, syslog):
    machine.SNAPSHOT.unlink()
    assert pam("acct_mgmt", 'x": ok\n%s%n\x1b[2J') == AUTHINFO_UNAVAIL
    syslog.wait_for(r'refused "x\x22: ok\x0a%s%n\x1b[2J": the snapshot')


def test_a_password_goes_whole_and_under_her_own_name(checker):
    password = " pässword %s\\ "
    assert pam("authenticate", "a.smith@mail.example", password) == SUCCESS
    assert checker.requests == [("alice", password)]


def test_every_other_reply_is_a_refusal(checker, syslog):
    for checker.reply, answer, words in [
        (b"N", AUTH_ERR, "did not accept"),
        (b"R", AUTH_ERR, "would not check"),
        (b"L", AUTHINFO_UNAVAIL, "too many attempts"),
        (b"U", AUTHINFO_UNAVAIL, "could not be asked"),
        (b"y", AUTHINFO_UNAVAIL, "broke off"),
        (b"", AUTHINFO_UNAVAIL, "broke off"),
        (None, AUTHINFO_UNAVAIL, "did not answer in time"),
    ]:
        assert pam("authenticate", "alice") == answer
        syslog.wait_for('refused the password of "alice"', words)
    assert "secret" not in syslog.text()


def test_a_full_backlog_is_waited_out(installed, closer):
    path = str(machine.STATE / "password.sock")
    listener, earlier = (closer(socket.socket(socket.AF_UNIX)) for _ in range(2))
    listener.bind(path)
    listener.listen(0)
    listener.settimeout(10)
    earlier.connect(path)
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(pam, "authenticate", "alice")
        assert not wait([answer], timeout=0.5).done
        closer(listener.accept()[0])
        closer(listener.accept()[0]).sendall(b"Y")
        assert answer.result() == SUCCESS


def test_without_serve_the_log_names_the_setting(installed, syslog):
    assert pam("authenticate", "alice") == AUTHINFO_UNAVAIL
    syslog.wait_for("nothing answers", "check_passwords")


def test_no_empty_password_and_none_of_a_refused_user_is_sent(checker, syslog):
    assert pam("authenticate", "alice", "") == AUTH_ERR
    syslog.wait_for('"alice": it is empty')
    refused = run("pamtester", SERVICE.name, "expired", "authenticate", stdin="secret\n")
    assert refused.stderr == f"Password: pamtester: {AUTH_ERR}\n"
    assert checker.requests == []


@pytest.mark.parametrize("order", [["whosit", "unix"], ["unix", "whosit"]])
def test_nobody_is_asked_twice(checker, order):
    SERVICE.write_text("".join(f"auth required pam_{name}.so nodelay\n" for name in order))
    result = run("pamtester", SERVICE.name, "alice", "authenticate", stdin="first\nsecond\n")
    assert result.stderr.count("Password:") == 1
    assert checker.requests == [("alice", "first")]


COUNT_COPIES = """
import os
with open(f"/proc/{os.getppid()}/maps") as maps, open(f"/proc/{os.getppid()}/mem", "rb") as memory:
    copies = 0
    for span in [line.split()[0] for line in maps if " rw" in line]:
        start, end = (int(it, 16) for it in span.split("-"))
        copies += os.pread(memory.fileno(), end - start, start).count(b"open sesame " * 25)
print("copies:", copies)
"""


def test_the_password_is_gone_from_memory_after_the_stage(checker, tmp_path):
    (tmp_path / "count.py").write_text(COUNT_COPIES)
    count = f"required pam_exec.so stdout {sys.executable} {tmp_path}/count.py"
    SERVICE.write_text(f"auth required pam_whosit.so\nauth {count}\naccount {count}\n")
    stages = ["authenticate", "acct_mgmt"]
    said = output("pamtester", SERVICE.name, "alice", *stages, stdin="open sesame " * 30 + "\n")
    assert re.findall(r"copies: (\d+)", said) == ["1", "0"]


def test_a_session_makes_the_home_as_the_policy_says(installed, syslog):
    home = Path("/home/alice")
    POLICY.write_text("homes = no")
    assert (pam("open_session", "alice"), home.exists()) == (SUCCESS, False)

    POLICY.write_text("home_root = /srv")
    assert (pam("open_session", "alice"), home.exists()) == (SESSION_ERR, False)
    syslog.wait_for('cannot make the home "/home/alice" of "alice"')

    POLICY.write_text("home_mode = 0750")
    assert pam("open_session", "alice") == SUCCESS
    assert (home.stat().st_uid, home.stat().st_mode & 0o777) == (2001, 0o750)
    assert pam("close_session", "alice") == SUCCESS

    assert pam("open_session", "daemon@mail.example") == SESSION_ERR
    assert not Path("/home/daemon").exists()
