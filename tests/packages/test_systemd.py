"""The packaged units, under a real systemd."""

import re
import shutil

import job
from harness import ldif
from harness.commands import output, run
from harness.markdown import Page
from harness.polling import wait_for
from host import package

OLD, NEW = package("old", "*.deb"), package("new", "*.deb")
CONFIG = '[[source]]\nfrom = "/srv/directory.ldif"\n'
SERVICES = ["whosit-serve", "whosit-nscd", "whosit-slurm-gateway", "whosit-slurm-accounts"]


def configure(host, entries=job.DIRECTORY):
    host.write("/srv/directory.ldif", entries)
    host.write("/etc/whosit/whosit.toml", CONFIG)


def configure_slurm(host, authority):
    """As the guide says, but with an issuer on loopback and no Slurm."""
    guide = Page("docs/slurm.md")
    for path, text in guide.files().items():
        host.write(path, text.replace("login.example.org", "127.0.0.1:1"))
    for name, file in zip(["tls.crt", "tls.key"], authority.issue(), strict=True):
        shutil.copy(file, host.path(f"/etc/whosit-slurm/{name}"))
    host.ok("sh", "-c", re.search("sudo chown .*", guide.text)[0].replace("sudo ", ""))
    host.write("/etc/slurm/jwt.key", "k" * 32)
    host.ok("chmod", "600", "/etc/slurm/jwt.key")


def show(host, unit, name):
    return host.ok("systemctl", "show", "--value", f"--property={name}", unit).strip()


def log(host, unit):
    return host.ok("journalctl", f"--unit={unit}")


def start(host, *units):
    status = host.run("systemctl", "enable", "--now", *units).status
    assert status == 0, log(host, "whosit-*")


def test_the_timer_syncs_as_the_user_whosit(booted):
    booted.ok("dpkg", "--install", NEW)
    assert "enabled " not in booted.ok("systemctl", "list-unit-files", "--no-legend", "whosit*")
    configure(booted)
    booted.ok("whosit", "install")
    # The timer would otherwise take up to a minute and a half.
    hurry = "[Timer]\nRandomizedDelaySec=0\nAccuracySec=1ms\n"
    booted.write("/etc/systemd/system/whosit-sync.timer.d/hurry.conf", hurry)
    start(booted, "whosit-sync.timer")
    wait_for(lambda: booted.run("id", "alice").stdout == job.ALICE, "the first sync", pause=0.1)
    assert booted.ok("stat", "--format=%U", "/var/lib/whosit/current/snapshot") == "whosit\n"

    booted.ok("dpkg", "--remove", "whosit")
    assert show(booted, "whosit-sync.timer", "ActiveState") == "inactive"


def test_services_reload_restart_at_an_upgrade_and_stop_at_a_removal(booted, authority):
    booted.ok("dpkg", "--install", OLD)
    configure(booted)
    configure_slurm(booted, authority)
    booted.ok("whosit", "install")
    start(booted, "whosit-serve")
    assert booted.ok("id", "alice") == job.ALICE
    start(booted, *SERVICES)
    assert booted.path("/run/nscd/socket").is_socket()
    refused = "Connection refused"
    wait_for(lambda: refused in log(booted, "whosit-slurm-accounts"), "a try with Slurm's key")
    pids = {unit: show(booted, unit, "MainPID") for unit in SERVICES}

    booted.ok("systemctl", "reload", *(unit for unit in SERVICES if unit != "whosit-nscd"))
    wait_for(lambda: "reloaded" in log(booted, "whosit-serve"), "the reload", pause=0.1)
    assert {unit: show(booted, unit, "MainPID") for unit in SERVICES} == pids

    booted.ok("systemctl", "stop", "whosit-slurm-accounts")
    booted.ok("dpkg", "--install", NEW)
    assert show(booted, "whosit-slurm-accounts", "ActiveState") == "inactive"
    for unit in SERVICES[:-1]:
        booted.ok("cmp", "/usr/bin/whosit", f"/proc/{show(booted, unit, 'MainPID')}/exe")
    booted.write("/srv/directory.ldif", f"{job.DIRECTORY}\n{job.NEWCOMER}")
    wait_for(lambda: booted.run("id", "newcomer").status == 0, "the new user", pause=0.1)

    booted.ok("dpkg", "--remove", "whosit")
    assert [show(booted, unit, "ActiveState") for unit in SERVICES] == ["inactive"] * 4
    assert [path for path in booted.traces() if "systemd/system" in path] == []


def test_dpkg_leaves_the_host_alone_when_it_works_on_an_image(booted):
    booted.ok("dpkg", "--install", NEW)
    configure(booted)
    booted.ok("whosit", "install")
    start(booted, "whosit-serve")
    wiring, pid = booted.wiring(), show(booted, "whosit-serve", "MainPID")
    make = "mkdir -p etc var/lib/dpkg && cp --parents /usr/lib/*/libc.so.6 ."
    booted.ok("sh", "-c", f"mkdir /srv/image && cd /srv/image && {make}")
    dpkg = ["dpkg", "--root=/srv/image", "--force-script-chrootless", "--force-depends"]

    booted.ok(*dpkg, "--install", NEW)
    assert "whosit-slurm:" in booted.ok("cat", "/srv/image/etc/passwd")
    booted.ok("whosit", "install", "--root", "/srv/image")
    booted.ok(*dpkg, "--purge", "whosit")
    assert not booted.path("/srv/image/etc/nsswitch.conf").exists()
    assert (booted.wiring(), show(booted, "whosit-serve", "MainPID")) == (wiring, pid)
    assert show(booted, "whosit-serve", "UnitFileState") == "enabled"


def test_serve_makes_homes_with_the_packaged_drop_in(booted):
    booted.ok("dpkg", "--install", NEW)
    configure(booted)
    booted.write("/etc/whosit/whosit.toml", f"{CONFIG}[serve.homes]\n")
    drop_in = "/usr/share/doc/whosit/deploy/systemd/with-homes.conf"
    booted.ok("install", "-Dm644", "-t", "/etc/systemd/system/whosit-serve.service.d", drop_in)
    start(booted, "whosit-serve")
    home = booted.path("/home/alice")
    wait_for(home.exists, "her home")
    assert home.stat().st_uid == 10001


def test_logins_last_through_an_upgrade_and_root_gets_in_after_a_removal(booted, tmp_path):
    output("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key")
    key = (tmp_path / "key.pub").read_text().strip()

    def login(user):
        options = [
            "-oBatchMode=yes",
            "-oStrictHostKeyChecking=no",
            "-oUserKnownHostsFile=/dev/null",
        ]
        return run("ssh", *options, "-i", tmp_path / "key", f"{user}@127.0.0.1", "whoami").stdout

    booted.write("/root/.ssh/authorized_keys", key)
    wiring = booted.wiring()
    booted.ok("dpkg", "--install", OLD)
    job.sync(booted, ldif.user("alice", 2001, sshPublicKey=key) + ldif.group("alice", 2001))
    booted.ok("whosit", "install", "--logins")
    booted.ok("systemctl", "start", "systemd-user-sessions", "ssh")
    assert login("alice") == "alice\n", log(booted, "ssh")
    booted.ok("dpkg", "--install", NEW)
    assert login("alice") == "alice\n"

    booted.ok("dpkg", "--remove", "whosit")
    assert booted.wiring() == wiring
    wait_for(lambda: log(booted, "ssh").count("listening on 0.0.0.0") == 2, "sshd's reload")
    assert (login("root"), login("alice")) == ("root\n", "")
    assert "AuthorizedKeysCommand" not in log(booted, "ssh")
