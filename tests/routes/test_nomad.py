"""Nomad's "unknown user nobody", and tasks of directory users on a real Nomad."""

import re
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

import lookups
from harness.cgroups import mount_cgroups
from harness.commands import BINARY, run
from harness.gateway import Gateway, slurm_table
from harness.machine import NSSWITCH, STATE
from harness.markdown import Page
from harness.ports import unused_port
from lookups import ALICE, look_up, parse
from nomad import GUIDE, Agent

ID = "/usr/bin/id"
ISSUER = "[[slurm.issuer]]"


@pytest.fixture(scope="module")
def cgroups():
    mount_cgroups()


@pytest.fixture
def start_agent(cgroups, clean_machine):
    with ExitStack() as agents:

        def start(under=()):
            made = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
            folder = Path(agents.enter_context(made))
            folder.chmod(0o755)
            agent = Agent(folder, under)
            agents.callback(agent.stop)
            agent.wait_until_ready()
            return agent

        yield start


def test_a_nobody_that_only_a_module_knows_reaches_a_go_program_without_cgo(altfiles, whosit):
    nobody = look_up("glibc", "nobody")
    assert nobody.uid == 65534
    assert look_up("go-osusergo", "nobody") is None

    cure = re.search("ExecStart=(.+) nomad agent", GUIDE.text)[1].split()
    assert look_up("go-osusergo", "nobody", under=cure) == nobody

    # whosit reads the files of altfiles itself, so show that the module's answer is enough.
    whosit.ok("sync", "--from", "nss:")
    NSSWITCH.write_text(NSSWITCH.read_text().replace(" altfiles", ""))
    assert look_up("go-osusergo", "nobody", under=[BINARY, "exec", "--files", "--"]) == nobody


def test_a_followers_files_have_the_nobody_of_altfiles_too(altfiles, synced):
    under = [BINARY, "exec", "--files", "--"]
    assert look_up("go-osusergo", "nobody", under).uid == 65534
    assert look_up("go-osusergo", "alice", under) == ALICE


@pytest.fixture
def publish(whosit, directory, public_path):
    """Publishes `directory` in a folder, and gives the config of a follower."""
    key, config = public_path / "key", public_path / "whosit.toml"
    store = f'[store]\nurl = "{public_path}/store"\n'
    whosit.ok("keygen", key)
    config.write_text(f'[[source]]\nfrom = "{directory}"\n{store}[publish]\nkey_file = "{key}"\n')
    follower = public_path / "follower.toml"
    follower.write_text(f'{store}[follow]\ntrusted_keys = ["{key}.pub"]\n')

    def sync():
        whosit.ok("--config", config, "--state", public_path / "publisher", "sync")
        return follower

    return sync


def test_the_system_job_brings_users_to_both_drivers(start_agent, publish):
    agent = start_agent()
    # Not alice, since Nomad remembers a failure for a minute.
    assert "unknown user bob" in agent.run("before", "raw_exec", "bob", ID)
    agent.run_system_job(publish())
    agent.wait_for(lambda: run(ID, "alice").status == 0, "the follower")

    task = parse(agent.run("raw", "raw_exec", "alice", ID))
    # Nomad adds the agent's own group.
    assert task._replace(groups=task.groups - {0}) == ALICE
    assert agent.run_example("named", "volume_mount").startswith("uid=2001(alice) ")
    assert agent.run("nameless", "exec", "alice", ID).startswith("uid=2001 ")
    assert parse(agent.run_example("exact", "--keep-env")) == ALICE


def test_an_agent_under_exec_files_gets_new_users_and_names_in_its_chroots(
    start_agent, publish, whosit, directory
):
    whosit.ok("--config", publish(), "sync")
    agent = start_agent(under=[BINARY, "exec", "--files", "--"])
    (directory / "passwd").write_text(lookups.PASSWD + "carol:*:2003:3000::/:/bin/sh\n")
    agent.run_system_job(publish(), "-var", "install=false")
    agent.wait_for(lambda: "carol" in agent.passwd(), "carol to arrive")

    assert agent.run("chroot", "exec", "carol", ID).startswith("uid=2003(carol) ")
    static = lookups.command("go-static")
    assert parse(agent.run("static", "raw_exec", "carol", *static, "alice")) == ALICE


def test_a_workload_identity_is_a_user_to_the_slurm_gateway(start_agent, synced, tmp_path, closer):
    agent = start_agent()
    (tmp_path / "key").write_text("Slurm's key")
    toml = slurm_table(f"http://127.0.0.1:{unused_port()}", tmp_path / "key")
    nomad_issuer = Page("docs/gateway.md").block("nomad_job_id").text.split(ISSUER)[-1]
    toml += ISSUER + re.sub(r'https://[^"]+', agent.url, nomad_issuer).replace("svc-etl", "alice")
    gateway = closer(Gateway(tmp_path, toml, STATE))
    gateway.wait_until_listening()

    def status_of(job):
        identity = {"Name": "slurm", "Audience": ["slurm"], "Env": True, "TTL": 600 * 10**9}
        command = ["/usr/bin/printenv", "NOMAD_TOKEN_slurm"]
        token = agent.run(job, "raw_exec", "root", *command, identities=[identity]).strip()
        return gateway.request("GET", "/slurm/v0.0.42/jobs/", token).status

    assert status_of("other") == 403
    assert "alice" not in gateway.log()
    # She is let through, to a slurmrestd that is not there.
    assert status_of("etl") == 502
    gateway.wait_for(lambda: "alice" in gateway.log(), "her audit line")
