"""Becomes one container, as `kubelet.py` has planned it."""

import ctypes
import json
import os
import sys

READ_ONLY, REMOUNT, BIND, RECURSIVE, PRIVATE = 0x1, 0x20, 0x1000, 0x4000, 0x40000
LIBC = ctypes.CDLL(None, use_errno=True)


def mount(source, target, kind="", flags=0, options=""):
    texts = [text.encode() for text in (source, target, kind, options)]
    if LIBC.mount(*texts[:3], ctypes.c_ulong(flags), texts[3]) != 0:
        raise OSError(ctypes.get_errno(), f"cannot mount {source} on {target}")


def mount_point(path, is_folder):
    """Makes it in the image, following the image's links, and gives its path from outside."""
    outside = os.open("/", os.O_RDONLY)
    os.chroot("root")
    path = os.path.realpath(path)
    os.makedirs(path if is_folder else os.path.dirname(path), exist_ok=True)
    if not os.path.exists(path):
        os.mknod(path)
    os.fchdir(outside)
    os.chroot(".")
    os.chdir(plan["scratch"])
    return "root" + path


plan = json.loads(sys.argv[1])
os.unshare(os.CLONE_NEWNS)
mount("none", "/", flags=RECURSIVE | PRIVATE)
mount("tmpfs", plan["scratch"], "tmpfs")
os.chdir(plan["scratch"])
for folder in ["upper", "work", "root"]:
    os.mkdir(folder)
layers = ":".join(plan["layers"])
mount("overlay", "root", "overlay", options=f"lowerdir={layers},upperdir=upper,workdir=work")
for source, path, is_read_only in sorted(plan["mounts"], key=lambda it: it[1].count("/")):
    target = mount_point(path, os.path.isdir(source))
    mount(source, target, flags=BIND)
    if is_read_only:
        mount("none", target, flags=REMOUNT | BIND | READ_ONLY)
if plan["read_only"]:
    mount("none", "root", flags=REMOUNT | BIND | READ_ONLY)
os.chroot("root")
os.chdir("/")
os.setgroups([])
os.setgid(plan["user"])
os.setuid(plan["user"])
os.umask(0o077)
search = {"PATH": "/usr/local/bin:/usr/bin:/bin"}
for folder in ["/", *search["PATH"].split(":")]:
    if os.path.exists(program := os.path.join(folder, plan["command"][0])):
        os.execve(program, plan["command"], search)
sys.exit(f"{plan['command'][0]} is not in the image")
