"""The .rpm, under Debian's build of rpm. It knows of no glibc there, so needs --nodeps."""

import job
from host import package

OLD, NEW = package("old", "*.rpm"), package("new", "*.rpm")
INSTALL = ["rpm", "--nodeps", "--upgrade"]
ERASE = ["rpm", "--erase", "whosit"]


def test_install_upgrade_and_erasure(equipped):
    wiring = equipped.wiring()
    equipped.ok(*INSTALL, OLD)
    assert equipped.wiring() == wiring
    equipped.ok("id", "whosit")
    # Enterprise Linux's loader looks there by itself.
    equipped.ok("ldconfig", "/usr/lib64")
    job.check_main_job(equipped)
    equipped.ok("whosit", "install", "--logins")
    # Debian's PAM does not look there either.
    assert "/usr/lib64/security/pam_whosit.so" in equipped.ok("cat", "/etc/pam.d/sshd")

    job.check_upgrade(equipped, [*INSTALL, NEW])
    equipped.ok("rpm", "--verify", "--nodeps", "whosit")

    stack = equipped.ok("cat", "/etc/pam.d/su")
    equipped.write("/etc/pam.d/su", f"{stack}account required pam_whosit.so\n")
    assert "a line of your own" in equipped.run(*ERASE).stderr
    assert equipped.ok("id", "alice") == job.ALICE
    equipped.write("/etc/pam.d/su", stack)

    state = job.state(equipped)
    equipped.ok(*ERASE)
    assert (equipped.wiring(), job.state(equipped)) == (wiring, state)
    assert equipped.traces() == ["/var/lib/whosit"]


def test_it_requires_only_glibc_libgcc_and_pam(equipped):
    required = equipped.ok("rpm", "--query", "--requires", "--package", NEW).splitlines()
    assert "libc.so.6(GLIBC_2.28)(64bit)" in required
    glibc = ("ld-linux", "libc.", "libdl.", "libm.", "libpthread.", "librt.", "libutil.", "rtld(")
    known = (*glibc, "libgcc_s.", "libpam.", "/bin/sh", "rpmlib(")
    assert [name for name in required if not name.startswith(known)] == []
