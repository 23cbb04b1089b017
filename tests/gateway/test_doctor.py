"""`slurm doctor`: each fault is made on a real Slurm, is named, and ends with the printed cure."""

import json
import re
import time
from contextlib import ExitStack

import pytest

from harness import ldif
from harness.commands import BINARY, DONE, FAILED, HELD, output, run
from harness.gateway import slurm_command_line, slurm_table
from harness.polling import wait_for
from harness.slurm import Cluster
from harness.slurm_rest import API, INVALID_ACCOUNT, REJECTED_AS_NOBODY

LATER = {"begin_time": {"set": True, "number": int(time.time()) + 86400}}


class Clinic:
    """A cluster, with names and ids that are this version's own."""

    def __init__(self, cluster, slurm_command, tmp_path):
        self.cluster, self._command, self._tmp_path = cluster, slurm_command, tmp_path
        self._major = int(cluster.version[:2])
        self.account = self.name("lab")

    def name(self, word):
        return f"doc-{word}{self._major}"

    def uid(self, number):
        return 700000 + self._major * 100 + number

    def doctor(self, *words, state=None):
        status, stdout, stderr = self._command(
            self.cluster, "doctor", "--json", *words, state=state
        )
        assert status in (DONE, HELD), stderr
        report = json.loads(stdout)
        assert (status == HELD) == bool(problems(report))
        return report

    def state_with(self, records):
        """A snapshot that the cluster does not have."""
        source, state = self._tmp_path / "people.ldif", self._tmp_path / "state"
        source.write_text(records)
        output(BINARY, "--state", state, "sync", "--from", source)
        return state

    def cure(self, report, code, program, **blanks):
        """Runs the command that is printed for a finding."""
        command = re.search(rf"`({program} [^`]*)`", finding(report, code)["cure"])[1]
        for blank, value in blanks.items():
            command = command.replace(blank, value)
        self.cluster.run("sh", "-c", command)

    def error(self, user, **fields):
        """Slurm's error for a job of hers, or None."""
        reply = self.cluster.client(user).submit("true", **LATER | fields)
        if reply["errors"]:
            return reply["errors"][0]["error_number"]
        self.cluster.run("scancel", str(reply["job_id"]))
        return None

    def assert_cured(self, user, **fields):
        wait_for(lambda: self.error(user, **fields) is None, f"a job of {user} to be accepted")
        assert problems(self.doctor(user)) == []

    def queue(self, user, command="true", **fields):
        reply = self.cluster.client(user).submit(command, comment="doctor", **fields or LATER)
        assert not reply["errors"], reply
        return reply["job_id"]

    def jobs(self):
        listed = self.cluster.client("slurm").request("GET", f"{API}/jobs/")["jobs"]
        return {job["job_id"]: job for job in listed}

    def is_held(self, job):
        return self.jobs()[job]["state_reason"] == "JobHeldAdmin"

    def cancel_all(self):
        ours = [str(id) for id, job in self.jobs().items() if job["comment"] == "doctor"]
        if ours:
            self.cluster.run("scancel", "--quiet", *ours)


@pytest.fixture
def clinic(cluster, slurm_command, tmp_path):
    clinic = Clinic(cluster, slurm_command, tmp_path)
    yield clinic
    clinic.cancel_all()


@pytest.fixture
def member(clinic, directory):
    """Makes a user who can submit."""

    def add(word, groups=()):
        name = clinic.name(word)
        directory.add_user(name, groups)
        clinic.cluster.enrol(name, clinic.account)
        return name

    return add


def renumber(directory, user, uid):
    directory.apply(ldif.change(ldif.user_dn(user), "replace", "uidNumber", uid))
    status = json.loads(directory.serve.whosit("status", "--json").stdout)
    directory.serve.ok("approve", status["id_of_all_holds"])


def problems(report):
    return [it["kind"] for it in report["findings"] if it["level"] == "problem"]


def finding(report, code):
    (found,) = (it for it in report["findings"] if it["kind"] == code)
    return found


def listed(report):
    return {job["id"]: (job["kind"], job["state"]) for job in report["jobs"]}


def test_a_sound_user_is_examined_without_a_job(clinic, member, slurm_command):
    ada = member("ada")
    before = clinic.queue(ada)
    status, stdout, _ = slurm_command(clinic.cluster, "doctor", ada)
    assert status == DONE
    assert f"\nok         slurmctld resolves {ada} to uid" in stdout
    assert clinic.queue(ada) == before + 1


def test_from_no_entry_to_a_first_job(clinic, directory):
    bea = clinic.name("bea")
    assert problems(clinic.doctor(bea)) == ["not_in_snapshot"]

    directory.add_user(bea)
    assert clinic.error(bea) == INVALID_ACCOUNT
    report = clinic.doctor(bea)
    assert problems(report) == ["no_association"]
    clinic.cure(report, "no_association", "sacctmgr", ACCOUNT="root")
    clinic.assert_cured(bea)

    directory.expire(bea)
    report = clinic.doctor(bea)
    assert problems(report) == ["locked_out"]
    assert "has expired" in finding(report, "locked_out")["message"]


def test_a_late_name_a_changed_uid_and_no_default_account(clinic, directory, member):
    """Together, since each needs a reconfiguration."""
    cat, dot, fay = clinic.name("cat"), member("dot"), member("fay")
    assert clinic.error(dot) is None
    entry = ldif.user(cat, clinic.uid(1)) + ldif.group(cat, clinic.uid(1))
    clinic.cluster.enrol(cat, clinic.account)
    is_old = clinic.cluster.version < "26"
    assert clinic.error(cat) == (INVALID_ACCOUNT if is_old else REJECTED_AS_NOBODY)
    assert problems(clinic.doctor(cat, state=clinic.state_with(entry))) == ["unresolved"]

    directory.apply(entry)
    renumber(directory, dot, clinic.uid(2))
    late, changed = clinic.doctor(cat), clinic.doctor(dot)
    assert problems(late) == ["association_before_name"]
    assert problems(changed) == ["uid_changed"]
    # The examination has cured nothing.
    assert clinic.error(cat) == clinic.error(dot) == INVALID_ACCOUNT

    assert (
        finding(late, "association_before_name")["cure"] == finding(changed, "uid_changed")["cure"]
    )
    # What AllowNoDefAcct would let an administrator do. slurmctld sees it when it reloads.
    no_default = f"UPDATE lab_assoc_table SET is_def = 0 WHERE user = '{fay}'"
    database = clinic.cluster.pods["mariadbd"]
    database.run("mariadb", "--socket=/tmp/socket", "slurm_acct_db", "-e", no_default)
    clinic.cure(changed, "uid_changed", "scontrol")
    clinic.assert_cured(cat)
    clinic.assert_cured(dot)

    assert clinic.error(fay) == INVALID_ACCOUNT
    report = clinic.doctor(fay)
    assert problems(report) == ["no_default_account"]
    clinic.cure(report, "no_default_account", "sacctmgr")
    clinic.assert_cured(fay)


@pytest.mark.parametrize("field", ["uid", "gid"])
def test_the_controller_has_other_ids(clinic, directory, field):
    eve = clinic.name(f"eve{field}")
    uid = directory.add_user(eve)
    state = clinic.state_with(
        ldif.user(eve, *({"uid": uid, "gid": uid} | {field: clinic.uid(3)}).values())
    )
    report = clinic.doctor(eve, state=state)
    assert problems(report) == ["ids_differ"]
    assert f"{field}, {clinic.uid(3)}" in finding(report, "ids_differ")["message"]


def test_an_association_for_another_partition(clinic, directory):
    gil = clinic.name("gil")
    directory.add_user(gil)
    clinic.cluster.run("sacctmgr", "-i", "add", "user", gil, "account=root", "partition=gpu")
    clinic.cluster.wait_for_association(gil, "root")
    assert clinic.error(gil) == INVALID_ACCOUNT
    report = clinic.doctor(gil)
    assert problems(report) == ["association_partition"]
    clinic.cure(report, "association_partition", "sacctmgr")
    clinic.assert_cured(gil)


def test_allow_groups(clinic, directory, member, request):
    hal, group, partition = member("hal"), clinic.name("gpu"), clinic.name("gpus")
    directory.add_group(group, ["first"])
    named = f"partitionname={partition}"
    clinic.cluster.run("scontrol", "create", named, "nodes=ALL", f"allowgroups={group}")
    request.addfinalizer(lambda: clinic.cluster.run("scontrol", "delete", named))
    assert finding(clinic.doctor(hal), "allow_groups")["level"] == "note"
    job = clinic.queue(hal, partition=partition)
    wait_for(lambda: clinic.jobs()[job]["state_reason"] == "PartitionConfig", "the job to stall")
    assert problems(clinic.doctor(hal)) == ["allow_groups"]

    directory.join(hal, group)
    report = clinic.doctor(hal)
    assert problems(report) == ["allow_groups_stale"]
    clinic.cure(report, "allow_groups_stale", "scontrol")
    assert clinic.cluster.client(hal).settled_job(job)["job_state"] == ["COMPLETED"]
    assert problems(clinic.doctor(hal)) == []


def test_queued_jobs_that_have_lost_their_right_are_held(clinic, directory, member):
    secret = clinic.name("secret")
    ida, joy, kim, lee, may = (member(it, [secret]) for it in ["ida", "joy", "kim", "lee", "may"])
    clinic.cluster.enrol("daemon", clinic.account)
    running = clinic.queue(ida, "sleep 600", name="running")
    wait_for(lambda: clinic.jobs()[running]["job_state"] == ["RUNNING"], "the job to start")
    spared = [running, clinic.queue(may), clinic.queue("daemon")]
    causes = {
        clinic.queue(ida): "job_locked_out",
        clinic.queue(ida, hold=True): "job_locked_out",
        clinic.queue(joy): "job_removed",
        clinic.queue(kim): "job_groups",
        clinic.queue(lee): "job_old_uid",
    }
    directory.disable(ida)
    directory.leave(kim, secret)
    directory.apply(ldif.deletion(ldif.user_dn(joy)))
    renumber(directory, lee, clinic.uid(4))

    def expected(state):
        queued = {job: (code, state) for job, code in causes.items()}
        return queued | {running: ("job_locked_out", "running")}

    report = clinic.doctor()
    assert listed(report) == expected("queued")
    assert finding(report, "job_groups")["message"].endswith(f"no longer in {secret}")
    assert not any(map(clinic.is_held, causes))

    (kims,) = listed(clinic.doctor(kim, "--hold"))
    assert list(filter(clinic.is_held, causes)) == [kims]

    report = clinic.doctor("--hold")
    assert (listed(report), problems(report)) == (expected("held"), [])
    clinic.cluster.client(kim).request("POST", f"{API}/job/{kims}", {"hold": False})
    assert all(map(clinic.is_held, causes))
    assert not any(clinic.jobs()[job]["hold"] for job in spared)

    clinic.cure(report, "job_groups", "scontrol")
    assert not clinic.is_held(kims)
    clinic.cure(report, "job_removed", "scancel")
    assert "job_removed" not in [code for code, _ in listed(clinic.doctor()).values()]


@pytest.mark.parametrize("cluster", ["26.05"], indirect=True)
def test_a_group_that_came_and_went_while_the_job_waited(clinic, directory, member):
    first, later = clinic.name("first"), clinic.name("later")
    rae, sue = member("rae"), member("sue", [first])
    raes, sues = clinic.queue(rae), clinic.queue(sue)
    submitted = clinic.jobs()[sues]["submit_time"]["number"]
    directory.leave(sue, first)
    wait_for(lambda: time.time() > submitted + 1, "the next second")
    for user, group in [(rae, later), (sue, first)]:
        directory.join(user, group)
        directory.leave(user, group)
    assert listed(clinic.doctor("--hold")) == {sues: ("job_groups", "held")}
    assert not clinic.is_held(raes)


@pytest.mark.parametrize("user", ["daemon", "unknown"])
def test_a_wrong_slurm_user_is_an_error_and_no_empty_queue(cluster, directory, tmp_path, user):
    toml = f'{cluster.slurm_table}slurm_user = "{user}"\n'
    result = run(*slurm_command_line(tmp_path, toml, directory.state, ["doctor"]))
    assert (result.status, result.stdout) == (FAILED, "")
    assert "`slurm_user`" in result.stderr


def test_of_an_array_only_the_waiting_tasks_are_held(clinic, directory, member):
    nan = member("nan")
    array = clinic.queue(nan, "sleep 600", array="1-3%1")

    def tasks():
        jobs = clinic.jobs().values()
        hers = (job for job in jobs if job["array_job_id"]["number"] == array)
        return {job["job_state"][0]: job["hold"] for job in hers}

    wait_for(lambda: "RUNNING" in tasks(), "a task to start")
    directory.disable(nan)
    assert problems(clinic.doctor(nan, "--hold")) == ["locked_out"]
    assert tasks() == {"RUNNING": False, "PENDING": True}


def test_a_user_who_became_a_local_account_is_not_held(clinic, directory, member, request):
    oda, passwd = member("oda"), clinic.cluster.pods["slurmctld"].path("/etc/passwd")
    job, before = clinic.queue(oda), passwd.read_text()
    request.addfinalizer(lambda: passwd.write_text(before))
    passwd.write_text(before + clinic.cluster.run("getent", "passwd", oda))
    directory.apply(ldif.deletion(ldif.user_dn(oda)))
    assert listed(clinic.doctor("--hold")) == {job: ("job_maybe_local", "queued")}
    assert not clinic.is_held(job)


def test_jobs_held_for_an_unknown_user(slurm_command, tmp_path):
    """Only an older Slurm that enforces no associations takes a job as nobody's."""
    with ExitStack() as cleanup:
        cluster = Cluster(tmp_path, "/labs/slurm-trixie", cleanup)
        cluster.start()
        cluster.slurm_table = slurm_table(cluster.rest_url, cluster.jwt_key_file)
        clinic, admin = Clinic(cluster, slurm_command, tmp_path), cluster.client("root")
        state = clinic.state_with(ldif.user("pam", 5000) + ldif.group("pam", 5000))
        nobodys = clinic.queue("pam", name="by name")
        hers = clinic.queue("root", user_id="5000", group_id="5000")
        wait_for(lambda: clinic.is_held(nobodys) and clinic.is_held(hers), "both to be held")

        assert problems(clinic.doctor("pam", state=state)) == ["unresolved", "job_unresolved"]
        report = clinic.doctor(state=state)
        assert listed(report) == {nobodys: ("job_nobody", "held"), hers: ("job_unresolved", "held")}

        cluster.run("sh", "-c", "echo pam:x:5000:5000::/:/bin/sh >>/etc/passwd")
        clinic.cure(report, "job_nobody", "scancel")
        clinic.cure(report, "job_unresolved", "scontrol")
        # Uncured, the job would be held again for want of a credential. How it ends is not judged:
        # this skips the two minutes that Slurm leaves between two launches of one job.
        cluster.run("scontrol", "update", f"jobid={hers}", "starttime=now")
        job = admin.settled_job(hers)
        assert job["state_reason"] != "JobHeldAdmin"
        assert job["nodes"]
        assert problems(clinic.doctor("pam", state=state)) == []


def test_a_job_without_a_login_environment(new_cluster, slurm_command, directory, tmp_path):
    """24.11 runs such a job without."""
    clinic = Clinic(new_cluster, slurm_command, tmp_path)
    quin = clinic.name("quin")
    directory.add_user(quin, loginShell="/bin/false")
    new_cluster.enrol(quin, clinic.account)
    job = clinic.queue(quin, environment=["SLURM_GET_USER_ENV=1"])
    wait_for(lambda: listed(clinic.doctor(quin)), "the job to be held", pause=0.2)
    report = clinic.doctor(quin)
    assert problems(report) == ["job_environment"]

    directory.apply(ldif.change(ldif.user_dn(quin), "replace", "loginShell", "/bin/sh"))
    clinic.cure(report, "job_environment", "scontrol")
    new_cluster.run("scontrol", "update", f"jobid={job}", "starttime=now")
    assert new_cluster.client(quin).settled_job(job)["job_state"] == ["COMPLETED"]


def test_without_a_snapshot_nothing_is_held(new_cluster, slurm_command, tmp_path):
    status, stdout, stderr = slurm_command(new_cluster, "doctor", "--hold", state=tmp_path)
    assert (status, stdout) == (FAILED, "")
    assert "whosit sync" in stderr
