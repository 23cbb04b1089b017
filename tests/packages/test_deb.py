"""The .deb, on a host where nothing runs."""

import pytest

import job
from harness.commands import FAILED
from host import package

OLD, NEW = package("old", "*.deb"), package("new", "*.deb")


def test_install_upgrade_removal_and_purge_on_a_minimal_host(minimal):
    wiring = minimal.wiring()
    minimal.ok("dpkg", "--install", OLD)
    assert minimal.wiring() == wiring
    job.check_main_job(minimal)

    job.check_upgrade(minimal, ["dpkg", "--install", NEW])
    assert minimal.ok("dpkg", "--verify", "whosit") == ""

    minimal.write("/etc/whosit/signing.key", "the administrator's")
    state = job.state(minimal)
    minimal.ok("dpkg", "--remove", "whosit")
    assert minimal.wiring() == wiring
    assert minimal.run("id", "alice").status == 1
    assert "record of ids" in minimal.run("dpkg", "--purge", "whosit").stderr
    assert minimal.traces() == ["/etc/whosit", "/var/lib/whosit"]
    assert job.state(minimal) == state

    # A departed user's uid is still known to have been hers.
    minimal.ok("dpkg", "--install", NEW)
    minimal.write("/srv/directory.ldif", f"{job.DIRECTORY}\n{job.ldif.user('other', 10077, 10000)}")
    assert "10077" in minimal.run("whosit", "sync", "--from", "/srv/directory.ldif").stderr
    assert minimal.run("whosit", "id", "other").status == 2


def test_a_package_that_was_never_used_leaves_nothing(minimal):
    wiring = minimal.wiring()
    minimal.ok("dpkg", "--install", NEW)
    minimal.ok("dpkg", "--purge", "whosit")
    assert (minimal.traces(), minimal.wiring()) == ([], wiring)


def test_install_and_uninstall_leave_the_packages_files_alone(equipped):
    wiring = equipped.wiring()
    equipped.ok("dpkg", "--install", NEW)
    traces = equipped.traces()
    changes = equipped.ok("whosit", "install", "--logins") + equipped.ok("whosit", "uninstall")
    assert "wrote /etc/pam.d/sshd" in changes
    assert "wrote /usr" not in changes
    assert (equipped.traces(), equipped.wiring()) == (traces, wiring)
    assert equipped.ok("dpkg", "--verify", "whosit") == ""


@pytest.mark.parametrize("flags", [[], ["--logins"]])
def test_another_whosit_does_not_overwrite_the_packages_files(equipped, flags):
    equipped.ok("dpkg-deb", "--extract", OLD, "/srv/old")
    equipped.ok("dpkg", "--install", NEW)
    wiring = equipped.wiring()
    status, _, error = equipped.run("/srv/old/usr/bin/whosit", "install", *flags)
    assert (status, equipped.wiring()) == (FAILED, wiring)
    assert "belongs to the whosit package" in error
    assert equipped.ok("dpkg", "--verify", "whosit") == ""


def test_the_package_takes_over_from_a_binary_that_was_copied_there(equipped):
    wiring = equipped.wiring()
    equipped.ok("dpkg-deb", "--extract", OLD, "/srv/old")
    job.sync(equipped, whosit=["/srv/old/usr/bin/whosit"])
    equipped.ok("/srv/old/usr/bin/whosit", "install", "--logins")
    equipped.ok("dpkg", "--install", NEW)
    assert "wrote" not in equipped.ok("whosit", "install", "--logins")
    assert equipped.ok("id", "alice") == job.ALICE
    equipped.ok("dpkg", "--remove", "whosit")
    assert equipped.wiring() == wiring


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("/etc/pam.d/su", "account required pam_whosit.so"),
        ("/etc/ssh/sshd_config", "AuthorizedKeysCommand /usr/libexec/whosit/helper ssh-keys %u"),
    ],
)
def test_the_package_stays_while_a_line_of_ones_own_needs_it(equipped, file, line):
    equipped.ok("dpkg", "--install", NEW)
    job.check_main_job(equipped)
    text = equipped.path(file).read_text()
    equipped.write(file, f"{text}{line}\n")
    status, _, error = equipped.run("dpkg", "--remove", "whosit")
    assert status == 1
    assert f"{file}: a line of your own" in error
    assert equipped.ok("id", "alice") == job.ALICE

    equipped.write(file, text)
    equipped.ok("dpkg", "--remove", "whosit")
