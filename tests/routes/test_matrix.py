"""Every kind of program on every route, and what `doctor` says of it. See docs/routes.md."""

import json
from pathlib import Path

import pytest

import lookups
from harness.commands import BINARY, DONE, HELD, output, run
from lookups import ALICE, BY_FILES, BY_MODULE, BY_SOCKET, ROOT, Identity, look_up, mounted
from nscd_client import Server

BY_ROUTE = {"module": BY_MODULE, "socket": BY_SOCKET, "files": BY_FILES}
ROUTE_OF = {program: route for route, programs in BY_ROUTE.items() for program in programs}
PROGRAMS = list(ROUTE_OF)
# A route also reaches programs for which another is the better one.
REACHED = {
    # To load a module, static glibc loads the machine's libc.so.6, which here is its own build.
    "module": [*BY_MODULE, "glibc-static"],
    # Enterprise Linux 10 builds its glibc without the nscd client.
    "socket": [it for it in (*BY_MODULE, *BY_SOCKET) if it != "glibc-2.39"],
    "files": PROGRAMS,
}
LACKING = {"module": "module_missing", "socket": "socket_missing", "files": "files_lack_directory"}

DAVE = Identity(1700, 1700, {1700, 1701})


@pytest.fixture(autouse=True)
def dave(clean_machine):
    """A local user with a second group."""
    with Path("/etc/passwd").open("a") as passwd, Path("/etc/group").open("a") as group:
        passwd.write("dave:x:1700:1700::/:/bin/sh\n")
        group.write("dave:x:1700:\nprinters:x:1701:dave\n")


@pytest.fixture
def open_route(synced, whosit, closer, start_serve, directory, public_path):
    """Opens one route and no other. Gives the command that a program must then run under."""

    def open_(route):
        if route == "module":
            whosit.ok("install")
        elif route == "socket":
            closer(Server())
        else:
            # `exec --files` would bring the module too.
            files = public_path / "files"
            serve = start_serve(f'[[source]]\nfrom = "{directory}"\n', files_dir=files)
            serve.wait_for(lambda: are_rendered(files), "the files")
            return mounted(files)
        return []

    return open_


def are_rendered(files):
    pair = [files / "passwd", files / "group"]
    return all(path.exists() and "alice" in path.read_text() for path in pair)


def answers(user, under=()):
    return {program: look_up(program, user, under) for program in PROGRAMS}


def examine(program, under=()):
    """`doctor`'s report, and the codes of the problems in it."""
    status, stdout, stderr = run(*under, BINARY, "doctor", "--json", lookups.command(program)[0])
    assert status in (DONE, HELD), stderr
    report = json.loads(stdout)
    problems = [it["kind"] for it in report["findings"] if it["level"] == "problem"]
    assert (status == HELD) == bool(problems), report
    return report, problems


def test_a_snapshot_alone_reaches_no_program(synced):
    assert answers("alice") == dict.fromkeys(PROGRAMS)
    assert answers("dave") == dict.fromkeys(PROGRAMS, DAVE)


@pytest.mark.parametrize("route", BY_ROUTE)
def test_a_route_gives_its_programs_the_same_user_and_hides_no_local_one(open_route, route):
    under = open_route(route)
    expected = dict.fromkeys(PROGRAMS) | dict.fromkeys(REACHED[route], ALICE)
    assert answers("alice", under) == expected
    for user, identity in ("root", ROOT), ("dave", DAVE), ("nosuch", None):
        assert answers(user, under) == dict.fromkeys(PROGRAMS, identity), user


@pytest.mark.parametrize("route", BY_ROUTE)
def test_doctor_names_the_route_and_is_content_once_it_is_open(open_route, route):
    for program in BY_ROUTE[route]:
        report, problems = examine(program)
        assert report["route"] == route, program
        assert LACKING[route] in problems, program
    under = open_route(route)
    for program in BY_ROUTE[route]:
        report, problems = examine(program, under)
        assert (report["route"], problems) == (route, []), report


@pytest.mark.parametrize("route", ["module", "socket"])
def test_doctor_is_not_content_with_a_route_that_misses_the_program(open_route, route):
    under = open_route(route)
    for program in sorted(set(PROGRAMS) - set(REACHED[route])):
        assert LACKING[ROUTE_OF[program]] in examine(program, under)[1], program


@pytest.mark.parametrize("version", ["2.28", "2.34", "2.39"])
def test_an_older_glibc_is_the_one_that_runs_and_that_doctor_sees(synced, version):
    program = f"glibc-{version}"
    loaded = output(*lookups.command(program), env={"LD_TRACE_LOADED_OBJECTS": "1"})
    assert f"libc.so.6 => /labs/{program}/" in loaded
    libc = examine(program)[0]["resolver"]["libc"]
    assert (libc["version"], libc["nscd_client"]) == (version, program in REACHED["socket"])
