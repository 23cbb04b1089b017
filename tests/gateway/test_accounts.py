"""`whosit slurm accounts`, against the slurmdbd and the slurmctld of both releases."""

import json
import re
import signal
import socket
from contextlib import suppress
from http.client import HTTPConnection
from threading import Thread
from types import SimpleNamespace

import pytest

from harness import ldif
from harness.commands import BINARY, output, run
from harness.gateway import Daemon, slurm_command_line, slurm_table
from harness.markdown import Page, session
from harness.polling import wait_for
from harness.ports import unused_port
from harness.relay import Reply, exchange
from harness.serve import reply_on
from harness.slurm_rest import INVALID_ACCOUNT


class Site:
    """A test's own part of the cluster: every name starts with `prefix`, which is also its mark.

    Group PREFIX-g-NAME gives account PREFIX-NAME.
    """

    def __init__(self, prefix, cluster, slurm_command):
        self.prefix, self.cluster, self._command = prefix, cluster, slurm_command

    def toml(self, **settings):
        lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
        return (
            f'[slurm.accounts]\ncomment = "{self.prefix}"\n{lines}[[slurm.accounts.rule]]\n'
            f'group = "{self.prefix}-g-*"\naccount = "{self.prefix}-*"\nparent = "{self.prefix}"\n'
        )

    def __truediv__(self, name):
        return f"{self.prefix}-{name}"

    def run(self, *words, state=None, **settings):
        toml = self.toml(**settings)
        return self._command(self.cluster, "accounts", *words, toml=toml, state=state)

    def report(self, *words, status=0, **options):
        result = self.run("--json", *words, **options)
        assert result.status == status, result
        return SimpleNamespace(**json.loads(result.stdout))

    def show(self, *words):
        """sacctmgr's own view: the lines that are of this site, without the prefix."""
        lines = self.cluster.run("sacctmgr", "-nP", "show", *words).splitlines()
        return sorted(it.replace(self / "", "") for it in lines if it.startswith(self / ""))

    def associations(self):
        return self.show("associations", "format=user,account")

    def submit(self, user, **fields):
        """Gives the account of her job, which is cancelled, or the number of the error."""
        reply = self.cluster.client(self / user).submit("true", hold=True, **fields)
        if not reply.get("job_id"):
            return reply["errors"][0]["error_number"]
        account = self.cluster.client("root").job(reply["job_id"])["account"]
        self.cluster.run("scancel", str(reply["job_id"]))
        return account.removeprefix(self / "")


@pytest.fixture
def site(cluster, slurm_command, tmp_path_factory):
    number = tmp_path_factory.mktemp("acct").name
    return Site(number, cluster, slurm_command)


@pytest.fixture
def hire(site, directory):
    def hire(user, *accounts):
        return directory.add_user(site / user, [site / f"g-{name}" for name in accounts])

    return hire


def test_the_manuals_rules_give_the_plan_that_it_shows(new_cluster, slurm_command, tmp_path):
    page, state = Page("docs/slurm-accounts.md"), tmp_path / "state"
    (tmp_path / "passwd").write_text("alice:x:80001:80001::/:/bin/sh\n")
    (tmp_path / "group").write_text("research:x:80001:\nhpc-bio:x:80002:alice\n")
    output(BINARY, "--state", state, "sync", "--from", tmp_path)
    _, rules = page.block("hpc-*").text.split("\n\n", 1)
    [(command, shown)] = session(page.block("would make"))
    assert slurm_command(new_cluster, *command.split()[2:], toml=rules, state=state).stdout == shown


def test_a_plan_changes_nothing_and_apply_lets_her_submit(site, hire):
    hire("ann", "chem", "bio")
    hire("Bo", "chem")
    hire("o'neil", "chem")

    plan = site.run()
    assert plan.status == 3
    assert plan.stdout.replace(site / "", "").splitlines() == [
        "--apply would make 6 changes to cluster lab",
        f"  create account {site.prefix} under root",
        f"  create account bio under {site.prefix}",
        f"  create account chem under {site.prefix}",
        "  add ann to bio",
        "  add Bo to chem",
        "  add ann to chem",
    ]
    assert "o'neil: Slurm would mangle this name" in plan.stderr
    assert site.associations() == []

    assert len(site.report("--apply").changes) == 6
    assert site.associations() == ["Bo|chem", "ann|bio", "ann|chem"]
    assert [site.submit("ann"), site.submit("Bo")] == ["bio", "chem"]
    assert site.report().changes == []
    assert "whosit-trial" not in site.cluster.run("squeue", "--states=all", "--format=%j")


def test_what_an_administrator_made_stays(site, hire, directory):
    cluster = site.cluster
    hire("ann", "bio", "chem")
    hire("bob", "bio")
    cluster.enrol(site / "bob", site / "bio")
    cluster.enrol(site / "given", site / "bio")
    cluster.run("sacctmgr", "-i", "modify", "user", site / "given", "set", f"comment={site.prefix}")
    site.report("--apply")
    cluster.enrol(site / "guest", site / "chem")
    cluster.run("sacctmgr", "-i", "modify", "account", site / "bio", "set", "grpjobs=7")
    ann = ["sacctmgr", "-i", "modify", "user", site / "ann"]
    cluster.run(*ann, f"account={site / 'chem'}", "set", "maxjobs=3")
    cluster.run(*ann, "set", "adminlevel=operator")

    directory.leave(site / "ann", site / "g-bio")
    directory.leave(site / "bob", site / "g-bio")
    actions = [change["action"] for change in site.report("--apply").changes]

    assert actions == ["set_default", "remove"]
    limits = site.show("associations", "format=user,account,maxjobs")
    assert limits == ["ann|chem|3", "bob|bio|", "guest|chem|"]
    assert "bio||7" in site.show("associations", "format=account,user,grpjobs")
    assert "ann|chem|Operator" in site.show("user", "format=user,defaultaccount,adminlevel")
    assert site.submit("ann") == "chem"


def test_a_mass_removal_waits_for_the_approval_of_just_that_plan(site, hire, directory):
    for user in ["a", "b", "c", "off"]:
        hire(user, "bio")
    site.report("--apply")
    directory.leave(site / "a", site / "g-bio")
    directory.leave(site / "b", site / "g-bio")
    directory.disable(site / "off")
    hire("new", "bio")

    reviewed = site.report("--apply", mass_count=1, status=3).held
    assert [it["user"] for it in reviewed["removals"]] == [site / "a", site / "b"]
    assert site.associations() == ["a|bio", "b|bio", "c|bio", "new|bio"]

    directory.leave(site / "c", site / "g-bio")
    stale = site.run("--approve", reviewed["id"], mass_count=1)
    assert (stale.status, len(site.associations())) == (1, 4)
    assert "not those of this id" in stale.stderr

    site.report("--approve", site.report(mass_count=1, status=3).held["id"], mass_count=1)
    assert site.associations() == ["new|bio"]

    directory.join(site / "a", site / "g-bio")
    site.report("--apply")
    assert site.submit("a") == "bio"


@pytest.mark.parametrize("cluster", ["26.05"], indirect=True)
def test_removals_that_come_one_by_one_are_held(site, hire, directory, start_slurm_command):
    for user in ["a", "b", "c"]:
        hire(user, "bio")
    site.report("--apply")
    toml = site.toml(mass_count=1)
    follower = start_slurm_command(site.cluster, "accounts", "--follow", toml=toml)
    directory.leave(site / "a", site / "g-bio")
    follower.wait_for(lambda: f"done: remove {site / 'a'}" in follower.log(), "the first removal")
    directory.leave(site / "b", site / "g-bio")
    follower.wait_for(lambda: "held; review" in follower.log(), "the hold")
    assert site.associations() == ["b|bio", "c|bio"]

    site.report("--approve", re.search(r"\b[0-9a-f]{16}\b", follower.log())[0], mass_count=1)
    assert site.associations() == ["c|bio"]


def test_an_association_with_a_job_goes_when_the_job_has_ended(site, hire, directory):
    hire("ann", "bio", "chem")
    site.report("--apply")
    job = site.cluster.client(site / "ann").submit("sleep 600", account=site / "chem")["job_id"]
    state = ["sacct", "-nPX", "--format=state", f"--jobs={job}"]
    try:
        wait_for(lambda: "RUNNING" in site.cluster.run(*state), "slurmdbd to hear of the job")
        directory.disable(site / "ann")
        notices = site.report("--apply", status=3).notices
        assert [it["kind"] for it in notices] == ["busy"]
        assert site.associations() == ["ann|chem"]
        assert "RUNNING" in site.cluster.run(*state)
    finally:
        site.cluster.run("scancel", str(job))
    wait_for(lambda: site.run("--apply").status == 0, "the removal")
    assert site.associations() == []


def test_a_removal_that_would_take_another_with_it_is_left(site, hire, directory):
    hire("a_b", "bio")
    hire("a.b", "bio")
    site.report("--apply")
    directory.leave(site / "a_b", site / "g-bio")
    (notice,) = site.report("--apply", status=3).notices
    assert (notice["kind"], site.associations()) == ("blocked", ["a.b|bio", "a_b|bio"])

    # This is what it would have done.
    site.cluster.run("sacctmgr", "-i", "remove", "user", site / "a_b", f"account={site / 'bio'}")
    assert site.associations() == []


@pytest.fixture
def early(site, directory, tmp_path):
    """A state folder that has ann before the cluster's does, and a way to let that catch up."""
    uid = 40000 + 2 * int(site.prefix.removeprefix("acct"))
    records = ldif.user(site / "ann", uid) + ldif.group(site / "g-bio", uid + 1, [site / "ann"])
    (tmp_path / "early.ldif").write_text(records)
    output(BINARY, "--state", tmp_path / "state", "sync", "--from", tmp_path / "early.ldif")
    return SimpleNamespace(state=tmp_path / "state", publish=lambda: directory.apply(records))


def test_she_can_submit_although_slurmctld_learns_her_name_late(site, early, start_slurm_command):
    follower = start_slurm_command(
        site.cluster, "accounts", "--follow", toml=site.toml(), state=early.state
    )
    if site.cluster.version < "26.05":
        follower.wait_for(lambda: "her association waits" in follower.log(), "her to wait")
        assert site.associations() == []
    else:
        # This one takes her uid from a token, so there is nothing to wait for.
        site.cluster.wait_for_association(site / "ann", site / "bio")
    early.publish()
    follower.wait_for(lambda: site.submit("ann") == "bio", "her job to be accepted")


@pytest.mark.parametrize("cluster", ["24.11"], indirect=True)
def test_an_association_that_came_before_the_name_is_repaired(site, early, start_slurm_command):
    toml = site.toml(unknown_users="add", reconfigure=True)
    follower = start_slurm_command(
        site.cluster, "accounts", "--follow", toml=toml, state=early.state
    )
    site.cluster.wait_for_association(site / "ann", site / "bio")
    early.publish()
    follower.wait_for(lambda: "reconfiguring slurmctld" in follower.log(), "the repair")
    follower.wait_for(lambda: site.submit("ann") == "bio", "her job to be accepted")


def test_following_outlasts_an_outage_and_bad_config(
    site, hire, directory, tmp_path, closer, respond
):
    hire("ann", "bio")
    is_down, port = [True], unused_port()

    def answer(request):
        if is_down:
            return Reply(502, {}, b"Bad Gateway")
        return exchange(site.cluster.rest_port, request)

    def get(path):
        connection = HTTPConnection("127.0.0.1", port, timeout=10)
        connection.request("GET", path)
        return reply_on(connection)

    relay = respond(answer)
    toml = slurm_table(relay.url, site.cluster.jwt_key_file) + site.toml(listen=f"127.0.0.1:{port}")
    follower = closer(Daemon(tmp_path, toml, directory.state, ["accounts", "--follow"]))
    follower.wait_for(lambda: "HTTP 502" in follower.log(), "the failure")
    assert [get("/healthz").status, get("/readyz").status] == [200, 503]

    is_down.clear()
    follower.wait_for(lambda: get("/readyz").status == 200, "the recovery")
    assert b"whosit_accounts_associations 1\n" in get("/metrics").body

    follower.config.write_text(toml + "nonsense")
    follower.wait_for(lambda: "the last good config stays" in follower.log(), "the refusal")
    directory.disable(site / "ann")
    follower.wait_for(lambda: f"done: remove {site / 'ann'}" in follower.log(), "her removal")
    follower.wait_for(lambda: site.submit("ann") == INVALID_ACCOUNT, "slurmctld to refuse her")
    follower.signal(signal.SIGTERM)
    assert follower.wait() == 0


def test_a_write_that_slurm_passed_over_is_a_failure(site, hire, directory, tmp_path, respond):
    hire("ann", "bio")

    def answer(request):
        if "users_association" in request.path:
            return Reply(304, {}, b"")
        return exchange(site.cluster.rest_port, request)

    relay = respond(answer)
    toml = slurm_table(relay.url, site.cluster.jwt_key_file) + site.toml()
    result = run(*slurm_command_line(tmp_path, toml, directory.state, ["accounts", "--apply"]))
    assert result.status == 1
    assert "slurmdbd does not show the change" in result.stderr
    assert site / "ann" not in result.stdout


def test_a_wrong_key_or_cluster_is_an_error_and_no_empty_plan(site, directory, tmp_path):
    wrong = site.run(cluster="elsewhere")
    assert (wrong.status, wrong.stdout) == (1, "")

    (tmp_path / "key").write_bytes(b"x" * 32)
    toml = slurm_table(site.cluster.rest_url, tmp_path / "key") + site.toml()
    wrong = run(*slurm_command_line(tmp_path, toml, directory.state, ["accounts"]))
    assert (wrong.status, wrong.stdout) == (1, "")
    assert "`jwt_key_file`" in wrong.stderr


@pytest.mark.parametrize("cluster", ["26.05"], indirect=True)
def test_slurmrestd_can_be_behind_a_unix_socket(site, hire, directory, tmp_path, closer):
    hire("ann", "bio")
    listener = closer(socket.create_server(str(tmp_path / "s"), family=socket.AF_UNIX))

    def pour(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def relay():
        with suppress(OSError):
            while near := closer(listener.accept()[0]):
                far = closer(socket.create_connection(("127.0.0.1", site.cluster.rest_port)))
                for ends in [(near, far), (far, near)]:
                    Thread(target=pour, args=ends, daemon=True).start()

    Thread(target=relay, daemon=True).start()
    toml = slurm_table("unix:s", site.cluster.jwt_key_file) + site.toml()
    output(*slurm_command_line(tmp_path, toml, directory.state, ["accounts", "--apply"]))
    assert site.associations() == ["ann|bio"]
