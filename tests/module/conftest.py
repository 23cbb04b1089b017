from contextlib import ExitStack
from pathlib import Path

import pytest

import accounts
from harness.commands import output
from harness.machine import NSSWITCH
from process import Process


@pytest.fixture(scope="session")
def compile_program(tmp_path_factory):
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
def start():
    """Starts a `Process` that lasts until the test ends."""
    with ExitStack() as processes:

        def start(command):
            process = Process(command)
            processes.callback(process.close)
            return process

        yield start
