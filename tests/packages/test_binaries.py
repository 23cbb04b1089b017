"""The tarball, the image, `cargo install`, and what scripts/package refuses."""

import json
import tarfile
from pathlib import Path

import pytest

import job
from harness.commands import BINARY, FAILED, USAGE, output, run
from host import MADE, package

PACKAGE = Path(__file__).parents[2] / "scripts/package"
FROM_CARGO = "cargo/bin/whosit"
UNPACK = ["--strip-components=1", "--no-overwrite-dir", "-xf", package("new", "*.tar.gz")]


def test_the_tarball_does_the_job(minimal):
    minimal.ok("tar", "-C", "/usr/local", *UNPACK)
    job.check_main_job(minimal)


def test_the_tarballs_binary_and_module_run_on_glibc_2_28(minimal, tmp_path):
    minimal.ok("tar", "-C", "/usr/local", *UNPACK)
    modules = minimal.path("/usr/local/lib/whosit-modules")
    glibc = Path("/labs/glibc-2.28")
    (loader,) = glibc.glob("lib64/ld-2.28.so")
    old = [loader, "--inhibit-cache", "--library-path", f"{glibc}/lib64:/labs/libgcc/lib:{modules}"]
    whosit = minimal.path("/usr/local/bin/whosit")
    assert " => /lib" not in output(*old, "--list", whosit)

    (tmp_path / "directory.ldif").write_text(job.DIRECTORY)
    output(*old, whosit, "sync", "--from", tmp_path / "directory.ldif")
    output(*old, whosit, "keygen", tmp_path / "key")
    entry = output(*old, glibc / "usr/bin/getent", "--service=whosit", "passwd", "alice")
    assert entry.split(":")[2] == "10001"


def test_under_a_tight_umask_the_modules_are_still_open_to_all(whosit, tmp_path):
    whosit.ok("generate", "modules", tmp_path / "a/b", umask=0o077)
    modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.rglob("*")}
    modules = {"libnss_whosit.so.2": 0o644, "pam_whosit.so": 0o644}
    assert modes == dict.fromkeys(["a", "b", "helper"], 0o755) | modules


def test_the_image_holds_the_same_binary_and_the_crates_licences():
    (archive,) = MADE.glob("packages/new/*-image-*.tar")
    with tarfile.open(archive) as image:
        ((layer,),) = [it["Layers"] for it in json.load(image.extractfile("manifest.json"))]
        with tarfile.open(fileobj=image.extractfile(layer)) as files:
            is_same = files.extractfile(BINARY[1:]).read() == Path(BINARY).read_bytes()
            notices = files.extractfile("usr/share/doc/whosit/THIRD-PARTY").read()
    assert is_same
    assert b"\nrustls v" in notices


def test_a_binary_from_cargo_install_does_the_job(minimal):
    minimal.ok("install", f"/made/{FROM_CARGO}", "/usr/local/bin")
    job.check_main_job(minimal)


def test_a_binary_that_needs_a_newer_glibc_is_not_packaged(tmp_path):
    status, _, error = run(PACKAGE, "--binary", MADE / FROM_CARGO, "--out", tmp_path)
    assert (status, list(tmp_path.iterdir())) == (FAILED, [])
    assert "which glibc 2.28 lacks; build it with scripts/build" in error


@pytest.mark.parametrize("arguments", [["zip"], ["--out"], ["--revision", "1/2"]])
def test_wrong_usage_builds_nothing(arguments):
    assert run(PACKAGE, *arguments).status == USAGE
