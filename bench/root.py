"""A root folder of its own for each peer.

Only the programs come from the sandbox's overlay. The root, /etc and /var are plain folders on
disk: an overlay slows glibc's stat of nsswitch.conf on every call, which would raise the floor
and flatter every ratio.
"""

import subprocess
from pathlib import Path


class Root:
    def __init__(self, path: Path) -> None:
        self.path = path
        for folder in ("run", "tmp", "var/lib", "var/log", "var/cache"):
            (path / folder).mkdir(parents=True)
        (path / "var/run").symlink_to("../run")
        for link in ("bin", "sbin", "lib", "lib64"):
            (path / link).symlink_to(f"usr/{link}")
        for shared in ("usr", "dev", "proc"):
            (path / shared).mkdir()
            subprocess.run(["mount", "--rbind", f"/{shared}", path / shared], check=True)
        self.copy_in("etc")
        self.use("files")

    def copy_in(self, folder: str) -> None:
        """Copy one of the sandbox's folders, with its owners."""
        subprocess.run(["cp", "-aT", f"/{folder}", self.path / folder], check=True)

    def use(self, service: str) -> None:
        """Make this service the only source of users and groups."""
        lines = f"passwd: {service}\ngroup: {service}\nhosts: files\n"
        (self.path / "etc/nsswitch.conf").write_text(lines)

    def command(self, *arguments: str) -> list[str]:
        return ["chroot", str(self.path), *arguments]
