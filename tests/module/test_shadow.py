"""Shadow entries: as `files` gives them, for root alone, and never for a local account."""

import errno
import json
import shutil
from pathlib import Path

import pytest

import accounts
from accounts import ALICE
from harness.commands import NO_SUCH_ENTRY, output
from harness.machine import NSSWITCH, STATE
from process import answers
from state import plant

HASH = output("openssl", "passwd", "-6", "-salt", "pepper", "wonderland").strip()
SHADOW = [f"alice:{HASH}:20000:0:99999:7:::", f"bob:{HASH}:0:1:2:3:4:99999:5"]
ALICES = f"alice:{HASH}:20000:0:99999:7:-1:-1:-1"
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}
PAM_SUCCESS, PAM_AUTH_ERR, PAM_NEW_AUTHTOK_REQD, PAM_ACCT_EXPIRED = 0, 7, 12, 13


@pytest.fixture(autouse=True)
def synced(installed, sync_maps):
    sync_maps(shadow=SHADOW)
    NSSWITCH.write_text("passwd: files whosit\ngroup: files whosit\nshadow: whosit\n")


def test_every_lookup_agrees_with_files(on_each_glibc):
    program = on_each_glibc("maps")
    requests = [f"spnam 999 {name}" for name in ["alice", "bob", "carol", "ALICE", "root", ""]]
    requests += ["spnam 20 alice", "spent 20", *["spent 999"] * 4]
    from_module = answers(program, requests)

    accounts.write(SHADOW, Path("/etc/shadow"))
    NSSWITCH.write_text("shadow: files\n")
    assert from_module[0] == ALICES
    assert from_module == answers(program, requests)


def test_get_prints_what_getent_does(whosit):
    assert whosit.ok("get", "shadow") == output("getent", "shadow") == "\n".join(SHADOW) + "\n"
    assert whosit("get", "shadow", "bob", "carol")[:2] == (NO_SUCH_ENTRY, SHADOW[1] + "\n")
    (bob,) = json.loads(whosit.ok("get", "shadow", "bob", "--json"))["entries"]
    assert (bob["last_change"], bob["flag"]) == (0, 5)


def test_anybody_but_root_is_refused_as_by_files(maps, public_path, whosit):
    program = [shutil.copy(*maps, public_path)]
    requests = ["spnam 999 alice", "spnam 999 nosuch", "spnam 999 root"]
    assert answers(program, ["spent 999"], **NOBODY)[0].startswith("error")
    for services in ["whosit", "files whosit", "files"]:
        NSSWITCH.write_text(f"shadow: {services}\n")
        assert answers(program, requests, **NOBODY) == [f"error {errno.EACCES}"] * 3, services
    refused = whosit("get", "shadow", **NOBODY)
    assert (refused.status, refused.stdout) == (1, "")


@pytest.mark.parametrize(
    ("local", "asked", "expected"),
    [
        ("alice:x:1500:1500::/:", "alice", "absent"),
        ("  alice:x:1500:1500::/:", "alice@lab", "absent"),
        ("backup2:x:10001:1500::/:", "alice", "absent"),
        ("alice@lab:x:1500:1500::/:", "alice@lab", "absent"),
        ("alice:x:10001:10001::/:", "alice", ALICES),
        ("#old:x:10001:10001::/:", "alice@lab", ALICES),
    ],
)
def test_a_different_local_account_gets_no_password(maps, local, asked, expected):
    with Path("/etc/passwd").open("a") as passwd:
        passwd.write(f"long:x:1400:1400:{'g' * 5000}:/:\n{local}")
    assert answers(maps, [f"spnam 999 {asked}"]) == [expected]


def test_passwd_says_x_only_where_the_entry_can_be_reached(lookup):
    def fields():
        return [line.split(":")[1] for line in answers(lookup, ["pwnam alice", "pwuid 10003"])]

    assert fields() == ["x", "*"]
    NSSWITCH.write_text("passwd: whosit\nshadow: files # whosit\n")
    assert fields() == ["*", "*"]
    NSSWITCH.write_text("passwd: whosit\n")
    assert fields() == ["x", "*"]
    assert output("getent", "shadow", "alice") == SHADOW[0] + "\n"
    (STATE / "current/shadow").unlink()
    assert answers(lookup, ["pwnam alice"]) == [ALICE]


def test_pam_unix_checks_passwords_and_ageing(compile_program, tmp_path, whosit):
    login = compile_program("login", "-l:libpam.so.0")
    (tmp_path / "login").write_text(
        "auth required pam_unix.so nodelay\naccount required pam_unix.so\n"
    )

    def verdicts(name, password):
        return tuple(map(int, output(login, tmp_path, name, password).split()))

    assert verdicts("alice", "wonderland") == (PAM_SUCCESS, PAM_SUCCESS)
    assert verdicts("alice", "wrong") == (PAM_AUTH_ERR, PAM_SUCCESS)
    assert verdicts("bob", "wonderland") == (PAM_SUCCESS, PAM_NEW_AUTHTOK_REQD)
    assert verdicts("carol", "") == (PAM_AUTH_ERR, PAM_SUCCESS)
    whosit.ok("lock", "alice")
    assert verdicts("alice", "wonderland") == (PAM_AUTH_ERR, PAM_ACCT_EXPIRED)


def test_a_running_process_sees_a_new_hash_and_keeps_no_file(maps, start, sync_maps):
    process = start(maps)
    assert process.ask("spnam 999 alice") == ALICES
    sync_maps(shadow=[SHADOW[0].replace(HASH, "$6$new"), SHADOW[1]])
    assert process.ask("spnam 999 alice") == ALICES.replace(HASH, "$6$new")
    assert process.state_mappings() == ["counter", "snapshot"]
    assert process.descriptors() == ["0", "1", "2"]


def test_a_damaged_file_never_gives_an_empty_hash(maps, start):
    path, process = STATE / "current/shadow", start(maps)
    good, seen = path.read_bytes(), set()
    for at in range(len(good)):
        for damaged in [good[:at], good[:at] + b"\0" + good[at + 1 :]]:
            plant(path, damaged)
            seen.add(process.ask("spnam 999 alice"))
    assert f"error {errno.ENOENT}" in seen
    assert not [answer for answer in seen if answer.startswith("alice::")]
