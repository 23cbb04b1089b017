"""whosit's main job on a host, and what any package manager's upgrade and removal must keep."""

import subprocess
from contextlib import ExitStack
from pathlib import Path

from harness import ldif

DIRECTORY = (Path(__file__).parents[2] / "examples/directory.ldif").read_text()
ALICE = "uid=10001(alice) gid=10000(people) groups=10000(people),20001(research),20002(gpu)\n"
NEWCOMER = ldif.user("newcomer", 10077, 10000)

# Looks up each name that it is sent. Perl is on every Debian host.
LOOKUPS = r'$| = 1; while (<STDIN>) { chomp; print scalar(getpwnam $_) // "nobody", "\n" }'


def sync(host, entries=DIRECTORY, whosit=("whosit",)):
    host.write("/srv/directory.ldif", entries)
    host.ok(*whosit, "sync", "--from", "/srv/directory.ldif")


def check_main_job(host, whosit=("whosit",)):
    sync(host, whosit=whosit)
    assert host.run("id", "alice").status == 1
    host.ok(*whosit, "install")
    assert host.ok("id", "alice") == ALICE


def state(host):
    files = host.path("/var/lib/whosit").rglob("*")
    return {file: file.read_bytes() for file in files if file.is_file()}


def check_upgrade(host, upgrade):
    """Runs the command `upgrade` under a process that has the module loaded."""
    files = ["/usr/bin/whosit", *host.ok("cat", "/usr/share/whosit/package-files").split()]
    assert len(files) == 4
    before = (host.wiring(), state(host))
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        live = stack.enter_context(subprocess.Popen(host.command("perl", "-e", LOOKUPS), **pipes))

        def uid(name):
            print(name, file=live.stdin, flush=True)
            return live.stdout.readline().strip()

        assert (uid("alice"), uid("newcomer")) == ("10001", "nobody")
        held = {file: stack.enter_context(host.path(file).open("rb")) for file in files}
        old = {file: host.path(file).read_bytes() for file in files}
        host.ok(*upgrade)

        assert [file for file in files if host.path(file).read_bytes() == old[file]] == []
        assert [file for file in files if held[file].read() != old[file]] == []
        assert (host.wiring(), state(host)) == before
        assert "wrote" not in host.ok("whosit", "install")
        assert host.ok("id", "alice") == ALICE
        sync(host, f"{DIRECTORY}\n{NEWCOMER}")
        assert (uid("alice"), uid("newcomer")) == ("10001", "10077")
