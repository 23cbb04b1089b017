"""The host's own NSS as a source."""

from pathlib import Path

import pytest

from harness import ldif, real_sssd
from harness.commands import BINARY, FAILED, output
from harness.machine import MODULE, NSSWITCH, SNAPSHOT, append
from harness.sssd_conf import sssd_conf

CAROL = "carol:x:2100:2100:Carol:/home/carol:/bin/sh\n"


def names(listing):
    return {line.split(":")[0] for line in listing.splitlines()}


@pytest.fixture
def config(tmp_path):
    def write(text):
        path = tmp_path / "whosit.toml"
        path.write_text(f"[[source]]\n{text}\n")
        return path

    return write


@pytest.fixture
def faulty():
    module = MODULE.with_name("libnss_faulty.so.2")
    output(
        "gcc", "-shared", "-fPIC", "-o", module, Path(__file__).with_name("programs") / "faulty.c"
    )
    NSSWITCH.write_text("passwd: files faulty\ngroup: files\n")
    yield
    module.unlink()


def test_every_account_but_roots_is_served_without_a_warning(whosit, altfiles):
    append("/etc/passwd", "halt:x:7000:0::/sbin:/sbin/halt\n")
    append("/usr/lib/group", "wheel:x:910:nobody\n")
    append("/etc/group", "wheel:x:910:daemon\n")
    status, _, stderr = whosit("sync", "--from", "nss:")
    assert (status, stderr) == (0, "")
    assert names(whosit.ok("get", "passwd")) == names(output("getent", "passwd")) - {"root", "halt"}
    assert names(whosit.ok("get", "group")) == names(output("getent", "group")) - {"root"}
    for user in "nobody", "daemon":
        assert "910(wheel)" in whosit.ok("id", user)
        assert whosit.ok("id", user) == output("id", user)


def test_it_does_not_read_back_its_own_answers(whosit, synced, config):
    whosit.ok("install")
    append(NSSWITCH, "initgroups: whosit\n")
    append("/etc/passwd", "alice:x:2001:2001::/:/bin/sh\n")
    assert "bob" in names(output("getent", "passwd"))
    state = ["--state", config("").with_name("state")]
    status, _, stderr = whosit("sync", *state, "--from", "nss:alice,bob,@hpc")
    assert status == 0
    assert "no service knows the user `bob`" in stderr
    assert "no service knows the group `hpc`" in stderr
    assert "3001" not in stderr + whosit.ok("id", *state, "alice")
    assert "bob" not in names(whosit.ok("get", *state, "passwd"))


def test_it_does_not_read_rendered_files(whosit, synced, tmp_path):
    inner = [BINARY, "sync", "--state", tmp_path / "state", "--from", "nss:"]
    status, _, stderr = whosit("exec", "--files", "--", *inner)
    assert status == FAILED
    assert "/etc/passwd is a file that whosit has rendered" in stderr


@pytest.mark.parametrize("question", ["list", "name"])
@pytest.mark.parametrize(
    ("fault", "cause"), [("crash", "a module crashed"), ("hang", "no answer in 2 s")]
)
def test_a_faulty_module_is_named_and_publishes_nothing(
    whosit, faulty, config, question, fault, cause
):
    whosit.ok("sync", "--from", "nss:")
    before = SNAPSHOT.read_bytes()
    append("/etc/passwd", CAROL)
    path = config('from = "nss:mallory"\nreply_timeout = 2')
    status, stdout, stderr = whosit("sync", "--config", path, env={"FAULT": f"{fault} {question}"})
    assert (status, stdout) == (FAILED, "")
    assert "asking NSS (`faulty`)" in stderr
    assert cause in stderr
    assert SNAPSHOT.read_bytes() == before


def test_named_accounts_come_from_an_sssd_that_does_not_list(whosit, start_slapd, config):
    users = [
        ldif.user(name, uid, 3000) for name, uid in [("alice", 2001), ("bob", 2002), ("eve", 2003)]
    ]
    groups = [
        ldif.group("people", 3000),
        ldif.group("hpc", 3001, ["alice"]),
        ldif.group("gpu", 3002, ["bob"]),
    ]
    real_sssd.configure(sssd_conf(start_slapd("".join(users + groups)).url), {})
    path = config('from = "nss:alice"\nnames = ["@gpu"]')
    with real_sssd.running():
        assert "alice" not in names(output("getent", "passwd"))
        whosit.ok("sync", "--config", path)
        for user in "alice", "bob":
            assert whosit.ok("id", user) == output("id", user)
        assert "eve" not in names(whosit.ok("get", "passwd"))

    # An SSSD that is down has not said that alice is gone. glibc tells only if it is the last.
    for line, problem in [
        ("files sss", "asking NSS (`sss`)"),
        ("sss files", "`sss` is not answering"),
    ]:
        NSSWITCH.write_text(f"passwd: {line}\ngroup: {line}\n")
        status, _, stderr = whosit("sync", "--config", path, env={"SSS_NSS_USE_MEMCACHE": "NO"})
        assert status == FAILED
        assert problem in stderr
        # Many hosts name sss and never start it.
        whosit.ok("sync", "--state", path.with_name("state"), "--from", "nss:")
    assert "3001(hpc)" in whosit.ok("id", "alice")


def test_serve_follows_it_beside_another_source(start_serve, altfiles, directory):
    append(directory / "passwd", "svc:*:998:3000::/:/bin/sh\n")
    serve = start_serve(
        f'[[source]]\nfrom = "nss:"\npoll_interval = 0.1\n[[source]]\nfrom = "{directory}"\n'
    )
    assert [serve.has_user(name) for name in ("nobody", "alice", "svc", "carol")] == [
        True,
        True,
        False,
        False,
    ]
    append("/usr/lib/passwd", CAROL)
    serve.wait_for(lambda: serve.has_user("carol"), "the new user")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('from = "nss://alice"', "is not a name"),
        ('from = "nss:"\nnames = ["@"]', "is not a name"),
        ('from = "nss:"\nmaps = ["passwd", "shadow"]', "has no shadow map"),
        ('from = "ldap://127.0.0.1"\nnames = ["alice"]', "only for an nss: source"),
    ],
)
def test_bad_settings_are_refused(whosit, config, text, problem):
    status, stdout, stderr = whosit("config", "check", config(text))
    assert status != 0
    assert problem in stdout + stderr
