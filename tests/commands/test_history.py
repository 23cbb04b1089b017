"""log, diff, lock, unlock and rollback, on one machine."""

import json

import pytest

from harness import ldif
from harness.commands import DONE, HELD, NO_SUCH_ENTRY, output
from harness.machine import STATE

PEOPLE = {f"user{n:02}": 2000 + n for n in range(30)}


@pytest.fixture
def sync(whosit, tmp_path):
    """Syncs the people, less `without`. Other keywords give one of them more attributes."""

    def run(without=(), lab=("user00", "user01"), more="", status=DONE, **changes):
        users = [
            ldif.user(name, uid, 5000, **{"nsUniqueId": f"id{uid}"} | changes.get(name, {}))
            for name, uid in PEOPLE.items()
            if name not in without
        ]
        path = tmp_path / "directory.ldif"
        path.write_text("".join(users) + ldif.group("lab", 6000, lab) + more)
        result = whosit("sync", "--from", path)
        assert result.status == status, result.stderr
        return result

    run()
    return run


@pytest.fixture
def record(whosit):
    return lambda name: json.loads(whosit.ok("get", "passwd", name, "--json"))["entries"][0]


def test_the_log_says_who_changed_how_much(whosit, sync):
    sync(without=["user01"], lab=["user00"], user02={"gecos": "Two"})
    whosit.ok("lock", "user03", env={"SUDO_USER": "ops"})
    lines = [line.split("  ", 2) for line in whosit.ok("log").splitlines()]
    assert [(number, text) for number, _, text in lines] == [
        ("3", "lock user03 by ops (as uid 0): users 1 changed"),
        ("2", "sync: users 1 removed, 1 changed; groups 1 changed"),
        ("1", "sync: users 30 added; groups 1 added"),
    ]
    assert json.loads(whosit.ok("log", "--json"))["generations"][1]["users"]["removed"] == 1


def test_diff_reaches_generations_whose_files_are_long_gone(whosit, sync):
    for number in range(6):
        sync(user02={"gecos": f"take {number}"})
    sync(lab=["user00", "user05"], user02={"gecos": "take 5"})
    assert not (STATE / "generations/2").exists()
    assert whosit.ok("diff").splitlines() == [
        "~ user user01 (uid 2001): loses groups lab",
        "~ user user05 (uid 2005): gains groups lab",
        "~ group lab (gid 6000): gains members user05; loses members user01",
    ]
    assert whosit.ok("diff", 2, 3) == "~ user user02 (uid 2002): gecos `take 1`, was `take 0`\n"
    assert len(json.loads(whosit.ok("diff", 1, "--json"))["differences"]) == 4


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["diff", 7], "generation 7 is not in the history"),
        (["rollback", 0], "generation 0 is not in the history"),
        (["lock", "nobody-here"], "no such user"),
        (["unlock", "user00"], "is not locked"),
    ],
)
def test_what_is_not_there_changes_nothing(whosit, sync, command, words):
    status, stdout, stderr = whosit(*command)
    assert (status, stdout) == (NO_SUCH_ENTRY, "")
    assert words in stderr
    assert len(whosit.ok("log").splitlines()) == 1


def test_a_lock_outlasts_a_rename_and_a_return(whosit, sync, record):
    whosit.ok("install")
    whosit.ok("lock", "2004", "--reason", "ticket 81")
    assert (record("user04")["locked"], record("user05")["locked"]) == (True, False)
    assert output("id", "-u", "user04") == "2004\n"
    assert "user04 (uid 2004)" in whosit.ok("status")
    assert "ticket 81" in whosit.ok("status")

    sync(without=["user04"], more=ldif.user("renamed", 2004, 5000, nsUniqueId="id2004"))
    assert record("renamed")["locked"]
    sync(without=["user04"])
    sync(more="", user04={"nsUniqueId": "id2004"})
    assert record("user04")["locked"]

    whosit.ok("unlock", "user04")
    assert not record("user04")["locked"]


def test_unlocking_does_not_enable_whom_the_directory_has_disabled(whosit, sync, record):
    sync(user06={"nsAccountLock": "true"})
    whosit.ok("lock", "user06")
    whosit.ok("unlock", "user06")
    assert (record("user06")["locked"], record("user06")["disabled"]) == (False, True)


def test_a_lock_leaves_a_hold_as_it_is(whosit, sync, record):
    sync(without=list(PEOPLE)[10:], status=HELD)
    (hold,) = json.loads(whosit("status", "--json").stdout)["holds"]
    whosit.ok("lock", "user20")
    assert record("user20")["locked"]
    whosit.ok("approve", hold["id"])
    assert whosit("id", "user20").status == NO_SUCH_ENTRY


def test_a_rollback_says_who_comes_back_and_stays_until_released(whosit, sync):
    sync(without=["user09"], lab=["user00"])
    assert whosit.ok("rollback", 1).splitlines()[1:4] == [
        "Who comes back, or gets a group back",
        "  ~ user user01 (uid 2001): gains groups lab",
        "  + user user09 (uid 2009)",
    ]
    assert whosit.ok("diff", 1, 3) == ""

    newcomer = ldif.user("newcomer", 3000, 5000)
    assert "rollback --release" in sync(["user09"], ["user00"], newcomer, HELD).stderr
    assert whosit.ok("diff", 1) == ""
    status = whosit("status")
    assert status.status == HELD
    assert "rolled back  to generation 1" in status.stdout

    whosit.ok("rollback", "--release")
    assert [whosit("id", name).status for name in ["newcomer", "user09"]] == [DONE, NO_SUCH_ENTRY]
    assert "no rollback is in force" in whosit("rollback", "--release").stderr


def test_lock_outs_survive_a_rollback_and_flow_during_it(whosit, sync, record):
    disabled = {"nsAccountLock": "true"}
    sync(user01=disabled, user02=disabled, user05={"shadowExpire": 20000})
    sync(without=["user02"], user01=disabled, user05={"shadowExpire": 20000})
    whosit.ok("lock", "user03")
    whosit.ok("rollback", 1)
    assert [record(f"user0{n}")["disabled"] for n in range(3)] == [False, True, True]
    assert record("user03")["locked"]
    assert record("user05")["expires"]

    sync(user04=disabled, status=HELD)
    assert record("user04")["disabled"]


def test_a_release_goes_through_the_guard(whosit, sync):
    sync(without=list(PEOPLE)[10:], status=HELD)
    whosit.ok("approve", json.loads(whosit("status", "--json").stdout)["id_of_all_holds"])
    whosit.ok("rollback", 1)
    released = whosit("rollback", "--release")
    assert released.status == HELD
    assert "20 of 30 users would be removed" in released.stderr
    assert whosit("id", "user29").status == DONE


def test_the_history_is_pruned(whosit, sync):
    for _ in range(101):
        whosit.ok("lock", "user00")
        whosit.ok("unlock", "user00")
    assert len(list((STATE / "history").iterdir())) == 200
    assert whosit("diff", 2).status == NO_SUCH_ENTRY
    assert whosit.ok("diff", 3) == ""


def test_a_record_from_before_there_were_locks_keeps_its_ids(sync):
    sync(without=["user09"])
    path = STATE / "current/record.json"
    old = json.loads(path.read_text())
    path.write_text(json.dumps({key: old[key] for key in ["retired", "approvals", "slices"]}))
    heir = ldif.user("heir", 2009, 5000)
    assert "it was user09's" in sync(["user09"], more=heir, status=HELD).stderr


@pytest.mark.parametrize("others", ["omit", "names"])
@pytest.mark.parametrize("kept_by", ["hold", "rollback"])
def test_lock_outs_reach_those_kept_in_a_scope(whosit, record, tmp_path, others, kept_by):
    config, source = tmp_path / "whosit.toml", tmp_path / "scoped.ldif"
    scope = f'[scope]\ngroups = ["lab"]\nothers = "{others}"\n'
    config.write_text(f'[[source]]\nfrom = "{source}"\n{scope}')

    def sync(members, **changes):
        users = [ldif.user(name, uid, **changes.get(name, {})) for name, uid in PEOPLE.items()]
        source.write_text("".join(users) + ldif.group("lab", 6000, members))
        return whosit("sync", "--config", config).status

    assert sync(list(PEOPLE)) == DONE
    if kept_by == "rollback":
        whosit.ok("rollback", 1)
    assert sync(["user00"], user01={"nsAccountLock": "true"}, user02={"shadowExpire": 9}) == HELD
    assert [record(f"user0{n}")["disabled"] for n in range(4)] == [False, True, False, False]
    assert record("user02")["expires"]


@pytest.mark.parametrize("name", ["record.json", "snapshot"])
def test_a_damaged_generation_loses_no_lock(whosit, sync, record, name):
    whosit.ok("lock", "user03")
    (STATE / "current" / name).unlink()
    assert name in sync().stderr
    assert (record("user03")["locked"], record("user04")["locked"]) == (True, False)


def test_explain_shows_what_shuts_a_user_out(whosit, sync):
    sync(user01={"nsAccountLock": "true", "shadowExpire": 1})
    whosit.ok("lock", "user01")
    lines = whosit.ok("explain", "user01").splitlines()
    marks = [line.split(",")[0] for line in lines if line.startswith("marked")]
    assert marks == [
        "marked  locked",
        "marked  disabled",
        "marked  expired at 1970-01-02T00:00:00Z",
    ]
    assert "marked" not in whosit.ok("explain", "user02")
    assert json.loads(whosit.ok("explain", "user01", "--json"))["locked"]
