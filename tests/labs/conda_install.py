"""Installs a conda-forge package on a machine without micromamba.

Usage: conda_install.py PACKAGE PREFIX CACHE
"""

import asyncio
import sys
from pathlib import Path

import rattler


async def install(package, prefix, cache):
    gateway = rattler.Gateway(cache_dir=cache / "index")
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [package], gateway, virtual_packages=machine)
    await rattler.install(records, prefix, cache_dir=cache, show_progress=False)


asyncio.run(install(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])))
