"""LDIF as a source."""

import pytest

from harness import ldif
from harness.commands import FAILED, output, run
from harness.ldif import group, user

LONG = "Zoë " + "Müller " * 30 + "III"
PEOPLE = user("zoë", 3_000_000_000, gecos=None, cn=LONG) + user("al", 5001) + user("bo", 5002)


@pytest.fixture
def sync(whosit, tmp_path):
    def sync(content):
        data = content if isinstance(content, bytes) else content.encode()
        (tmp_path / "dump.ldif").write_bytes(data)
        return whosit("sync", "--from", "dump.ldif", cwd=tmp_path)

    return sync


def search(server, *options):
    return ["ldapsearch", "-x", "-H", server.url, "-b", ldif.BASE, *options]


@pytest.mark.parametrize("options", [None, [], ["-L"], ["-LLL"], ["-E", "pr=2/noprompt"]], ids=str)
def test_dumps_by_slapcat_and_ldapsearch_are_read(whosit, sync, start_slapd, options):
    server = start_slapd(PEOPLE + group("team", 6000, ["al", "bo"]))
    status, stdout, stderr = sync(
        server.slapcat() if options is None else output(*search(server, *options))
    )
    assert (status, stderr) == (0, "")
    assert "3 users, 1 group, 2 memberships" in stdout
    assert whosit.ok("get", "passwd", "3000000000").split(":")[::4] == ["zoë", LONG]


def test_a_dump_that_hit_the_size_limit_is_refused(sync, start_slapd):
    status, _, stderr = sync(run(*search(start_slapd(PEOPLE), "-z", 6)).stdout)
    assert status == FAILED
    assert "entries are missing" in stderr


def test_a_dump_can_come_through_a_pipe(whosit):
    assert "3 users" in whosit.ok("sync", "--from", "/dev/stdin", stdin=PEOPLE)


def test_names_in_any_case_folded_lines_and_latin_1(whosit, sync):
    sync(
        b"DN: uid=al,dc=org\nOBJECTCLASS: POSIXACCOUNT\nUid:al\nuidnumber: 50\n 01\n"
        b"GIDNUMBER:   5000\nGecos: Ren\xe9\nhomedir\n ectory:: L2hv\n bWUvYWw=\n"
    )
    assert whosit.ok("get", "passwd") == "al:*:5001:5000:René:/home/al:\n"


@pytest.mark.parametrize(
    ("good", "bad", "words"),
    [
        ("uidNumber: 5002", "uidNumber: many", "not a number"),
        ("uidNumber: 5002", "uidNumber: 4294967296", "not a number"),
        ("uidNumber: 5002", "uidNumber 5002", "line 19 is not `attribute: value`"),
        ("cn: bo", "cn:: !!", "not base64"),
        ("cn: bo", "cn:< file:///dev/null", "does not follow"),
        ("uid: bo", "uid: b:o", "name"),
    ],
)
def test_a_bad_line_costs_its_entry_alone(whosit, sync, good, bad, words):
    text = "\n" + user("al", 5001) + user("bo", 5002).replace(good, bad) + user("cy", 5003)
    status, stdout, stderr = sync(text)
    assert status == 0
    assert "2 users, 0 groups, 0 memberships; 1 left out" in stdout
    assert f"dump.ldif:13 ({ldif.user_dn('bo')}): left out user" in stderr
    assert words in stderr


@pytest.mark.parametrize("start", ["", "dn uid=bo,dc=org\n"], ids=["missing", "no colon"])
def test_an_entry_without_its_dn_does_not_spoil_the_one_before(whosit, sync, start):
    headless = user("bo", 5002).partition("\n")[2]
    stderr = sync(user("al", 5001) + start + headless + user("cy", 5003)).stderr
    assert "dump.ldif:12: left out user `bo`: it does not start with `dn:`" in stderr
    assert whosit.ok("get", "passwd", "al", "cy").count("\n") == 2


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "holds no LDIF entry"),
        (b"\x1f\x8b\x08\0\0\0\0\0", "unpack it"),
        (b"al:x:5001:5001::/:/bin/sh\n", "name their folder"),
        (ldif.deletion("uid=al,dc=org"), "list of changes"),
    ],
)
def test_another_kind_of_file_is_refused_with_a_cure(sync, content, words):
    status, _, stderr = sync(content)
    assert status == FAILED
    assert words in stderr


def test_a_bad_group_does_not_cost_the_groups_above_it(whosit, sync):
    def nested(name, gid, member):
        attributes = {"objectClass": "posixGroup", "cn": name, "gidNumber": gid, "member": member}
        return ldif.entry(f"cn={name},{ldif.BASE}", **attributes)

    al = user("al", 5001)
    inner = nested("inner", "abc", al.splitlines()[0].removeprefix("dn: "))
    stderr = sync(al + inner + nested("outer", 6002, f"cn=inner,{ldif.BASE}")).stderr
    assert "left out group `inner`" in stderr
    assert "6002(outer)" in whosit.ok("id", "al")
