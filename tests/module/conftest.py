import platform
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest

import accounts
from harness.churn import NO_GUARD
from harness.commands import output
from harness.machine import MODULE, NSSWITCH
from process import Process, answers

OTHER_GLIBCS = {
    "2.28": Path("/labs/glibc-2.28/lib64"),
    "2.34": Path("/labs/glibc-2.34/lib64"),
    "2.39": Path("/labs/glibc-2.39/lib64"),
    "forky": Path("/labs/forky", MODULE.parent.relative_to("/")),
}


@pytest.fixture(scope="session")
def compile_program(tmp_path_factory):
    @cache
    def compile_program(name, *options):
        source = Path(__file__).parent / "programs" / f"{name}.c"
        program = tmp_path_factory.mktemp("programs") / name
        output("gcc", "-O1", "-Wall", "-Wextra", "-Werror", "-o", program, source, *options)
        return program

    return compile_program


@pytest.fixture(scope="session")
def lookup(compile_program):
    """The command that runs programs/lookup.c."""
    return [compile_program("lookup")]


@pytest.fixture(scope="session")
def maps(compile_program):
    """The command that runs programs/maps.c."""
    return [compile_program("maps")]


@pytest.fixture(params=["trixie", *OTHER_GLIBCS])
def on_each_glibc(request, compile_program):
    """Gives the command that runs one of the programs."""
    if request.param == "trixie":
        return lambda name: [compile_program(name)]
    oldest, libraries = OTHER_GLIBCS["2.28"].parent, OTHER_GLIBCS[request.param]
    options = f"--sysroot={oldest}", f"-B{oldest}/usr/lib64", f"-L{oldest}/usr/lib64"
    (loader,) = libraries.glob("ld-linux-*")

    def command(name):
        path = f"{libraries}:{MODULE.parent}"
        return [loader, "--library-path", path, compile_program(name, *options)]

    (version,) = answers(command("lookup"), ["glibc"])
    if request.param == "forky":
        assert version > platform.libc_ver()[1]
    else:
        assert version == request.param
    return command


@pytest.fixture(autouse=True)
def installed(clean_machine, whosit):
    """The module is the only service, so that no other can answer in its place."""
    whosit.ok("install")
    NSSWITCH.write_text("passwd: whosit\ngroup: whosit\n")


@pytest.fixture
def sync(whosit, tmp_path):
    """Installs `Accounts` as a new generation."""

    def sync(directory, *arguments, **options):
        accounts.write(directory.passwd, tmp_path / "passwd")
        accounts.write(directory.group, tmp_path / "group")
        whosit.ok("sync", "--from", tmp_path, *arguments, **options)

    return sync


@pytest.fixture
def sync_maps(whosit, tmp_path):
    """Installs `SMALL`, and the lines of further maps."""

    def sync_maps(**further):
        maps = accounts.SMALL._asdict() | further
        for name, lines in maps.items():
            accounts.write(lines, tmp_path / name)
        source = f'[[source]]\nfrom = "."\nname = "lab"\nmaps = {[*maps]}\n'
        (tmp_path / "config").write_text(source + NO_GUARD)
        whosit.ok("sync", "--config", tmp_path / "config")

    return sync_maps


@pytest.fixture
def start():
    """Starts a `Process` that lasts until the test ends."""
    with ExitStack() as processes:

        def start(command):
            process = Process(command)
            processes.callback(process.close)
            return process

        yield start
