"""`install` and `uninstall`, on the machine and in an image."""

import os
import shutil

import pytest

from example import ALICE, UNPRIVILEGED
from harness import machine
from harness.commands import FAILED, output, run

LIBC = machine.MODULE.with_name("libc.so.6")


@pytest.fixture
def image(tmp_path):
    """As Enterprise Linux lays it out."""
    (tmp_path / "usr/lib64").mkdir(parents=True)
    (tmp_path / "etc").mkdir()
    shutil.copy(LIBC, tmp_path / "usr/lib64")
    return tmp_path


def contents(tree):
    return {
        path: (path.lstat().st_mode, path.lstat().st_uid, path.is_file() and path.read_bytes())
        for path in tree.rglob("*")
    }


def test_users_come_with_install_and_go_with_uninstall(whosit, synced):
    before = machine.NSSWITCH.read_bytes()
    whosit.ok("install")
    assert output("id", "alice") == ALICE
    whosit.ok("uninstall")
    assert run("id", "alice").status == 1
    assert (machine.NSSWITCH.read_bytes(), machine.MODULE.exists()) == (before, False)
    assert whosit.ok("id", "alice") == ALICE


@pytest.mark.parametrize("command", ["install", "uninstall"])
def test_a_second_run_changes_nothing(whosit, command):
    whosit.ok("install")
    whosit.ok(command)
    before = machine.NSSWITCH.stat().st_ino, machine.NSSWITCH.read_bytes()
    assert whosit.ok(command).count("nothing to do") == 2
    assert (machine.NSSWITCH.stat().st_ino, machine.NSSWITCH.read_bytes()) == before


@pytest.mark.parametrize(
    "text",
    [
        b"passwd:  files systemd # caf\xe9\ngroup:\tfiles [SUCCESS=merge] systemd\n",
        b"passwd: compat\r\ngroup: compat\r\ninitgroups: files",
        b"initgroups: sss [success=continue] files\taltfiles\n",
        b"hosts: files dns",
        None,
    ],
)
def test_uninstall_restores_an_image_exactly(whosit, image, text):
    conf = image / "etc/nsswitch.conf"
    if text:
        conf.write_bytes(text)
        conf.chmod(0o444)
        os.chown(conf, 5, 5)
    before = contents(image)
    whosit.ok("install", "--root", image)
    assert conf.read_bytes().count(b" whosit") >= 2
    assert (image / "usr/lib64" / machine.MODULE.name).is_file()
    whosit.ok("uninstall", "--root", image)
    assert contents(image) == before


def test_no_earlier_copy_hides_a_packages_module_where_lib_is_not_usr_lib(whosit, image):
    (image / "usr/lib64").rename(image / "lib64")
    whosit.ok("install", "--root", image)
    name = machine.MODULE.name
    assert list(image.rglob(name)) == [image / "lib64" / name]
    whosit.ok("generate", "modules", image / "usr/lib64")
    (image / "usr/share/whosit").mkdir(parents=True)
    (image / "usr/share/whosit/package-files").write_text(f"/usr/lib64/{name}\n")
    whosit.ok("install", "--root", image)
    assert list(image.rglob(name)) == [image / "usr/lib64" / name]


def test_lines_that_were_missing_work(whosit, synced):
    machine.NSSWITCH.write_text("hosts: files")
    whosit.ok("install")
    assert output("id", "alice") == ALICE
    assert output("id", "-u", "root") == "0\n"


def test_absolute_links_stay_inside_the_image(whosit, image):
    (image / "etc/authselect").mkdir()
    (image / "etc/authselect/nsswitch.conf").write_text("passwd: files\ngroup: files\n")
    (image / "etc/nsswitch.conf").symlink_to("/etc/authselect/nsswitch.conf")
    (image / "usr/lib64").rename(image / "libraries")
    (image / "usr/lib64").symlink_to("/libraries")
    whosit.ok("install", "--root", image)
    assert (image / "etc/nsswitch.conf").is_symlink()
    assert "passwd: files whosit" in (image / "etc/authselect/nsswitch.conf").read_text()
    assert (image / "libraries" / machine.MODULE.name).is_file()


def test_no_file_is_written_in_place(whosit):
    machine.MODULE.write_bytes(b"an older module")
    before = machine.NSSWITCH.read_bytes()
    with machine.MODULE.open("rb") as module, machine.NSSWITCH.open("rb") as conf:
        whosit.ok("install")
        assert (module.read(), conf.read()) == (b"an older module", before)
    assert machine.MODULE.read_bytes().startswith(b"\x7fELF")


@pytest.mark.parametrize("has_gcompat", [False, True])
def test_a_musl_image_is_refused_and_left_alone(whosit, tmp_path, has_gcompat):
    lib = tmp_path / "lib"
    lib.mkdir()
    shutil.copy(LIBC, lib / "ld-musl.so.1")
    if has_gcompat:
        shutil.copy(LIBC, lib / "libgcompat.so.0")
        (lib / "libc.so.6").symlink_to("libgcompat.so.0")
    before = contents(tmp_path)
    status, _, stderr = whosit("install", "--root", tmp_path)
    assert status == FAILED
    assert "only glibc loads NSS modules" in stderr
    assert contents(tmp_path) == before


def test_without_root_it_says_so(whosit):
    status, _, stderr = whosit("install", **UNPRIVILEGED)
    assert status == FAILED
    assert "run this as root" in stderr
