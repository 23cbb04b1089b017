"""Crashes, full disks, rivals and damage in the state folder."""

import itertools
import shutil
import signal

import pytest

import configs
import people
import served
from harness import ldif
from harness.commands import BINARY, FAILED, HELD, output, run
from harness.machine import COUNTER, STATE, remove
from listener import relay

# strace passes over a call marked with `?` if the architecture lacks it.
WRITING_CALLS = [
    *["write", "pwrite64", "fsync", "fchmod", "flock", "?chmod,?fchmodat", "?mkdir,?mkdirat"],
    *["?rename,?renameat,?renameat2", "?symlink,?symlinkat", "?unlink", "unlinkat"],
]
GENERATION_FILES = {"snapshot", "manifest.json", "report.json", "record.json", "trace.json"}

# One change to each map, so that a mix of two generations would show.
CHANGE = people.NEWCOMER + ldif.group("newcomers", 7000, ["newcomer"])


def assert_tidy():
    assert {path.name for path in STATE.iterdir()} == {
        "claim",
        "counter",
        "current",
        "generations",
        "history",
        "lock",
    }
    assert [path.name for path in STATE.parent.glob("*whosit*")] == [STATE.name]
    generations = list((STATE / "generations").iterdir())
    assert len(generations) <= 3
    for generation in generations:
        assert {path.name for path in generation.iterdir()} == GENERATION_FILES
    for folder in [STATE, STATE / "generations", *generations]:
        assert folder.stat().st_mode & 0o777 == 0o755
    assert int.from_bytes(COUNTER.read_bytes(), "little") % 2 == 0


def killed_syncs(saved):
    """Kills a sync at each call that writes, starting each time from the state as it is now."""
    if STATE.exists():
        shutil.copytree(STATE, saved, symlinks=True)
    for calls in WRITING_CALLS:
        for nth in itertools.count(1):
            remove(STATE)
            if saved.exists():
                shutil.copytree(saved, STATE, symlinks=True)
            kill = [f"--trace={calls}", f"--inject={calls}:signal=KILL:when={nth}"]
            status, _, stderr = run("strace", *kill, BINARY, "sync", umask=0o077)
            if status != -signal.SIGKILL:
                assert "+++ exited with" in stderr
                break
            print(f"killed at {calls} number {nth}")
            yield


@pytest.mark.parametrize("kind", ["first", "pruning", "unchanged"])
def test_a_sync_killed_at_any_step_leaves_a_whole_generation(server, whosit, tmp_path, kind):
    for gecos in ["second", "third"]:
        server.apply(ldif.change(ldif.user_dn("user00"), "replace", "gecos", gecos))
        whosit.ok("sync")
    if kind == "first":
        remove(STATE)
    if kind != "unchanged":
        server.apply(CHANGE)
    old = served.everything()
    whosit.ok("sync", "--state", tmp_path / "undisturbed")
    digest = whosit.ok("status", "--state", tmp_path / "undisturbed").partition("digest ")[2][:16]

    were_new = set()
    for _ in killed_syncs(tmp_path / "saved"):
        after_kill = served.everything()
        whosit.ok("sync")
        assert served.manifest()["digest"][:16] == digest
        assert after_kill == old or after_kill == served.everything()
        assert_tidy()
        were_new.add(after_kill != old)
    assert were_new == ({False} if kind == "unchanged" else {False, True})


def test_a_failing_sync_that_is_killed_leaves_no_litter_either(server, whosit, tmp_path):
    password = configs.PASSWORD_FILE.read_text()
    configs.PASSWORD_FILE.write_text("wrong")
    kills = 0
    for _ in killed_syncs(tmp_path / "saved"):
        configs.PASSWORD_FILE.write_text(password)
        whosit.ok("sync")
        assert_tidy()
        configs.PASSWORD_FILE.write_text("wrong")
        kills += 1
    assert kills


@pytest.fixture
def small_disk():
    STATE.mkdir()
    output("mount", "-t", "tmpfs", "-o", "size=256k,mode=755", "tmpfs", STATE)
    yield
    output("umount", STATE)


@pytest.mark.parametrize("free_pages", [0, 1, 3])
def test_a_full_disk_publishes_nothing(small_disk, server, whosit, free_pages):
    server.apply(CHANGE)
    filler = STATE / "filler"
    filler.write_bytes(bytes(shutil.disk_usage(STATE).free - free_pages * 4096))
    error = served.failed_sync()
    assert f"cannot write {STATE}/generations/2/" in error
    assert "free some space" in error
    assert [path.name for path in (STATE / "generations").iterdir()] == ["1"]

    filler.unlink()
    whosit.ok("sync")
    assert served.uid("newcomer") == 3000
    assert_tidy()


def test_a_second_sync_is_refused_and_the_first_goes_on(server, listen, whosit):
    meanwhile = []
    url = listen(relay(server.port, lambda: meanwhile.extend([whosit("sync"), served.users()]))).url
    server.apply(CHANGE)
    configs.write(url, page_size=10)
    assert "generation 2 installed" in whosit.ok("sync")
    second, users = meanwhile
    assert second.status == FAILED
    assert f"another whosit is already writing to {STATE}" in second.stderr
    assert users == people.NAMES
    assert_tidy()


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0xFF
    path.write_bytes(content)


DAMAGE = {"flipped": flip_a_byte, "emptied": lambda path: path.write_bytes(b""), "gone": remove}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", sorted(GENERATION_FILES - {"trace.json"}))
def test_the_next_sync_repairs_a_damaged_generation(server, whosit, name, damage):
    before = served.everything()
    DAMAGE[damage](STATE / "current" / name)
    assert whosit("status").status == FAILED
    status, stdout, stderr = whosit("sync")
    assert status == 0
    assert f"generations/1/{name}" in stderr
    assert "generation 2 installed" in stdout
    assert served.everything() == before
    whosit.ok("status")


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_trace_costs_only_explain_until_the_next_sync(server, whosit, damage):
    DAMAGE[damage](STATE / "current/trace.json")
    assert "trace.json" in whosit("explain", people.NAMES[0]).stderr
    assert "generation 1 unchanged" in whosit.ok("sync")
    whosit.ok("explain", people.NAMES[0])


@pytest.mark.parametrize("name", sorted(GENERATION_FILES - {"snapshot"}))
def test_a_whole_snapshot_is_all_that_the_guard_needs(server, whosit, name):
    flip_a_byte(STATE / "current" / name)
    server.apply(people.leaving(people.NAMES[:20]))
    assert whosit("sync").status == HELD
    assert served.users() == people.NAMES


def test_the_generation_before_a_damaged_snapshot_guards_in_its_place(server, whosit):
    server.apply(CHANGE)
    whosit.ok("sync")
    flip_a_byte(STATE / "current/snapshot")
    server.apply(people.leaving(people.NAMES[:20]))
    assert whosit("sync").status == HELD
    assert served.users() == ["newcomer", *people.NAMES]


@pytest.mark.parametrize("target", [None, "nonsense", "generations/0", "generations/9"])
def test_a_lost_link_is_repaired_and_the_guard_still_works(server, whosit, target):
    (STATE / "current").unlink()
    if target:
        (STATE / "current").symlink_to(target)
    server.apply(people.leaving(people.NAMES[:20]))
    assert whosit("sync").status == HELD
    assert served.users() == people.NAMES
