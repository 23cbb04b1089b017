"""A Debian host inside the sandbox. It has neither the checkout nor the sandbox's whosit."""

import subprocess
import tempfile
from pathlib import Path

from harness.commands import output, run
from harness.polling import wait_for

MADE = Path("/labs/made")
CGROUPS = Path("/run/cgroups")
PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"


def package(age, pattern):
    """The path on a host of a file that build.sh has made. `age` is "old" or "new"."""
    (path,) = (MADE / "packages" / age).glob(pattern)
    return Path("/made", path.relative_to(MADE))


class Host:
    """`root` names a list in tests/labs/roots/. The host shares the sandbox's loopback."""

    def __init__(self, root, init=("sleep", "infinity")):
        if not CGROUPS.exists():
            output("mount", "--mkdir", "-t", "cgroup2", "cgroup2", CGROUPS)
        cgroup = Path(tempfile.mkdtemp(dir=CGROUPS))
        cgroup.chmod(0o755)
        join = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', cgroup / "cgroup.procs"]
        unshare = ["unshare", "--mount", "--pid", "--uts", "--ipc", "--cgroup", "--kill-child"]
        boot = [Path(__file__).with_name("boot.sh"), f"/labs/roots/{root}", tempfile.mkdtemp()]
        self._unshare = subprocess.Popen([*join, *unshare, *boot, *init], stdin=subprocess.DEVNULL)
        children = Path(f"/proc/{self._unshare.pid}/task/{self._unshare.pid}/children")
        self._pid = int(wait_for(children.read_text, "the host's first process"))
        wait_for(self._is_up, "the host's mounts")

    def _is_up(self):
        assert self._unshare.poll() is None, "boot.sh has failed"
        return self.path("/run/booted").exists()

    def close(self):
        self._unshare.kill()
        self._unshare.wait()

    def path(self, inside):
        """The same file, as the sandbox reaches it."""
        return Path(f"/proc/{self._pid}/root{inside}")

    def write(self, inside, text):
        self.path(inside).parent.mkdir(parents=True, exist_ok=True)
        self.path(inside).write_text(text)

    def command(self, *words):
        enter = ["nsenter", f"--target={self._pid}", "--mount", "--pid", "--uts", "--ipc"]
        return [*enter, "env", "-i", PATH, "HOME=/root", "LANG=C.UTF-8", *words]

    def run(self, *words, **options):
        return run(*self.command(*words), **options)

    def ok(self, *words, **options):
        return output(*self.command(*words), **options)

    def wiring(self):
        """All that decides who is known here, and who may log in."""
        folders = ["/etc/pam.d", "/etc/ssh", "/etc/security"]
        files = [file for folder in folders for file in self.path(folder).rglob("*")]
        files.append(self.path("/etc/nsswitch.conf"))
        return {file: file.read_bytes() for file in files if file.is_file()}

    def traces(self):
        """The paths with whosit in their name, and not what is below them."""
        return sorted(self.ok("find", "/", "-xdev", "-name", "*whosit*", "-prune").split())


def boot(root):
    """A host under systemd, which has started only the basics."""
    host = Host(root, ["/usr/lib/systemd/systemd", "--unit=basic.target"])
    is_up = ["systemctl", "is-active", "basic.target"]
    wait_for(lambda: host.run(*is_up).status == 0, "systemd", pause=0.1)
    return host
