"""The hardware and software behind a run's figures."""

import os
import platform
import re
import subprocess
from pathlib import Path

PACKAGES = ("libc6", "libnss-cache", "nscd", "nslcd", "nsscache", "slapd", "sssd-ldap")


def hardware() -> str:
    model = re.search(r"^Model name:\s*(.*)", _output("lscpu"), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / (1 << 30)
    cores = len(os.sched_getaffinity(0))
    return f"{model[1] if model else platform.machine()}, {cores} cores, {memory:.0f} GiB"


def system() -> str:
    return f"Linux {platform.release()}, {platform.freedesktop_os_release()['PRETTY_NAME']}"


def file_system(folder: Path) -> str:
    return _output("findmnt", "-no", "FSTYPE", "--target", str(folder)).splitlines()[-1]


def versions() -> str:
    found = _output("dpkg-query", "-Wf", r"${Package} ${Version}\n", *PACKAGES).splitlines()
    return ", ".join([_output("whosit", "--version"), *found])


def _output(*command: str) -> str:
    return subprocess.check_output(command, text=True).strip()
