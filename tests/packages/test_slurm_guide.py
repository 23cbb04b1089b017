"""docs/slurm.md, block by block, on a Debian whose systemd runs Slurm's own units."""

import json
import re
import shutil

import pytest

from gateway.oidc import Provider
from harness.markdown import Page
from harness.polling import wait_for
from harness.slurm import AUTHENTICATION, SLURM_CONF
from harness.slurm_accounting import ACCOUNTING, MARIADB, SLURMDBD_CONF
from host import boot, package
from slurm.people import ACCESS, DIRECTORY, SSSD_CONF

GUIDE = Page("docs/slurm.md")
GATEWAY = "gateway.example.org"


@pytest.fixture
def host(closer):
    """Slurm is configured, with accounting and without tokens. Only its database runs."""
    host = closer(boot("slurm-trixie"))
    name = host.ok("uname", "--nodename").strip()
    values = {"host": name, "controller_port": 6817, "node_port": 6818}
    values |= {"slurmdbd": 6819, "mariadbd": 3306}
    slurm_conf = AUTHENTICATION + SLURM_CONF + ACCOUNTING
    host.write("/etc/slurm/slurm.conf", slurm_conf.format(**values))
    host.write("/etc/slurm/slurmdbd.conf", AUTHENTICATION + SLURMDBD_CONF.format(**values))
    host.write("/etc/slurm/cgroup.conf", "CgroupPlugin=disabled\n")
    host.write("/etc/slurm/slurm.key", "k" * 1024)
    host.write("/etc/hosts", f"127.0.0.1 localhost {name} {GATEWAY}\n")
    # The lab has no archive to fetch from.
    host.write("/etc/apt/apt.conf.d/offline", 'APT::Install-Recommends "false";\n')
    for secret in ["/etc/slurm/slurm.key", "/etc/slurm/slurmdbd.conf"]:
        host.path(secret).chmod(0o600)
        host.ok("chown", "slurm:", secret)
    host.ok("ln", "-s", "/bin/true", "/etc/slurm/prolog")
    host.ok("systemd-run", "--uid=nobody", "--expand-environment=no", "sh", "-ec", MARIADB, "3306")
    return host


def shell(host, commands):
    """In root's home."""
    return host.ok("bash", "-eo", "pipefail", "-c", f"cd\n{commands}")


def follow(host, section):
    return shell(host, "".join(it.text for it in GUIDE.blocks("sh", section=section)))


def test_from_the_package_to_a_job(host, start_slapd, authority, closer, tmp_path):
    provider = closer(Provider(tmp_path))
    slapd = start_slapd(DIRECTORY, config=ACCESS)
    host.write("/root/sssd.conf", SSSD_CONF.format(url=slapd.url))
    host.ok("cp", package("new", "*.deb"), "/root")
    shown = GUIDE.block("uid=10001").text

    assert follow(host, "users").splitlines()[-1] == shown.splitlines()[0]

    for path, text in GUIDE.files().items():
        host.write(path, re.sub('(?m)^issuer = ".*"', f'issuer = "{provider.issuer}"', text))
    for name in ["slurm.conf", "slurmdbd.conf"]:
        with host.path(f"/etc/slurm/{name}").open("a") as conf:
            conf.write(GUIDE.block("AuthAltTypes").text)
    wait_for(lambda: host.run("test", "-S", "/tmp/socket").status == 0, "MariaDB", pause=0.1)
    follow(host, "slurmrestd")
    host.ok("systemctl", "start", "slurmd")

    identity = authority.issue(GATEWAY, [f"DNS:{GATEWAY}"])
    for name, file in zip(["tls.crt", "tls.key"], identity, strict=True):
        shutil.copy(file, host.path(f"/etc/whosit-slurm/{name}"))
    shutil.copy(authority.certificate, host.path("/root/ca.crt"))
    follow(host, "the-gateway-and-accounts")

    own_token, submit, doctor = (it.text for it in GUIDE.blocks("sh", section="a-job"))
    wait_for(lambda: host.run("sh", "-c", doctor).status == 0, "her association", pause=0.2)
    provider.wait_until_listening()
    outputs = []
    for token in [own_token, f"TOKEN={provider.token('alice')}\n"]:
        reply = json.loads(shell(host, f"export CURL_CA_BUNDLE=ca.crt\n{token}{submit}"))
        assert reply["errors"] == []
        outputs.append(host.path(f"/tmp/slurm-{reply['job_id']}.out"))
    wait_for(lambda: not host.ok("squeue", "--noheader"), "the jobs to end", pause=0.2)
    assert [it.read_text() for it in outputs] == [shown, shown]
