"""Who may log in, by whosit's word and by a real SSSD's."""

import json
import re
from pathlib import Path

from harness import machine, real_sssd
from harness.commands import DONE, run
from harness.polling import wait_for


def refusal(whosit, name):
    """Why she may not log in, or "". `whosit` runs a command."""
    status, _, stderr = whosit("ssh-keys", name)
    assert status == DONE, f"{name}: {stderr}"
    return stderr


def admitted(whosit, names):
    return {name for name in names if not refusal(whosit, name)}


def sync(whosit, folder, text):
    """Syncs from an sssd.conf, and returns the warnings. Its conversion must change nothing."""
    conf, converted = folder / "sssd.conf", folder / "converted.toml"
    conf.write_text(text)
    machine.remove(machine.STATE)
    status, _, warnings = whosit("sync", "--config", conf)
    assert status == DONE, warnings
    converted.write_text(whosit("config", "convert", conf, "--password-file", folder / "pw").stdout)
    assert not json.loads(whosit("sync", "--json", "--config", converted).stdout)["changed"]
    return warnings


def admitted_by_sssd(text, names):
    Path("/etc/pam.d/sshd").write_text("account required pam_sss.so\n")
    real_sssd.configure(re.sub(r"(?m)^services = .*", "services = nss, pam", text), {})
    pipes = [real_sssd.STATE / "pipes" / it for it in ["pam", "private/pam"]]
    for pipe in pipes:
        machine.remove(pipe)
    with real_sssd.running():
        wait_for(pipes[0].exists, "SSSD's PAM service to listen")
        results = {name: run("pamtester", "sshd", name, "acct_mgmt") for name in names}
    for name, (status, _, stderr) in results.items():
        assert status == 0 or re.search("Permission denied|has expired", stderr), (name, stderr)
    return {name for name, result in results.items() if result.status == 0}
