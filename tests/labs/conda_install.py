"""Installs conda-forge packages on a machine without micromamba.

Usage: conda_install.py PREFIX CACHE PACKAGE...
"""

import asyncio
import sys
from pathlib import Path

import rattler


async def install(prefix, cache, packages):
    gateway = rattler.Gateway(cache_dir=cache / "index")
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, gateway, virtual_packages=machine)
    await rattler.install(records, prefix, cache_dir=cache, show_progress=False)


asyncio.run(install(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
