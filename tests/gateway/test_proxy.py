"""What the gateway does with a request whose token is good."""

import base64
import json
import re
import signal
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from backend import Backend
from harness import ldif
from harness.certificates import Authority
from harness.commands import BINARY, output, run
from harness.gateway import slurm_command_line, slurm_table
from harness.serve import reply_on, swap
from harness.slurm_rest import API, REJECTED_AS_NOBODY, token

KEY = b"0123456789abcdef" * 2
PIA, POL = token(KEY, "pia"), token(KEY, "pol")
PING, SUBMIT = f"{API}/ping", f"{API}/job/submit"
JOB = {
    "script": "#!/bin/sh\necho $HOME $USER $LOGNAME $SHELL $PATH\n",
    "current_working_directory": "/scratch",
    "standard_output": "/scratch/%j.out",
}
BODY = json.dumps({"job": JOB})


def sync(state, **uids):
    source = state.parent / "people.ldif"
    records = [ldif.user(name, uid) + ldif.group(name, uid) for name, uid in uids.items()]
    source.write_text("".join(records))
    output(BINARY, "--state", state, "sync", "--from", source)
    return state


def error_of(reply):
    (error,) = json.loads(reply.body)["errors"]
    return error


def audit(gateway):
    return [line for line in gateway.log().splitlines() if " request " in line]


def metrics(gateway):
    return gateway.request("GET", "/metrics").body.decode()


def trusting(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(authority.certificate)
    return context


def connections_to(port):
    """The near ends of those that are established."""
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    return {row[1] for row in rows if row[2].endswith(f":{port:04X}") and row[3] == "01"}


def name_in(received):
    claims = received.headers["X-SLURM-USER-TOKEN"].split(".")[1]
    return json.loads(base64.urlsafe_b64decode(claims + "=="))["sun"]


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    """Users that the clusters do not know."""
    return sync(tmp_path_factory.mktemp("proxy") / "state", pia=31001, pol=31002)


@pytest.fixture
def key_file(tmp_path):
    (tmp_path / "jwt.key").write_bytes(KEY)
    return tmp_path / "jwt.key"


@pytest.fixture
def backend(closer):
    return closer(Backend())


@pytest.fixture
def start(start_gateway, backend, key_file, state):
    def start(url=backend.url, toml="", state=state, **settings):
        return start_gateway(slurm_table(url, key_file), toml, state, **settings)

    return start


@pytest.fixture
def background():
    with ThreadPoolExecutor() as pool:
        yield pool.submit


@pytest.fixture(scope="module")
def paula(directory):
    directory.add_user("paula", loginShell="/bin/bash")
    return "paula"


def test_jobs_get_an_environment_however_they_are_submitted(cluster, start_gateway, paula):
    cluster.enrol(paula, "proxied")
    gateway, hers = start_gateway(cluster.slurm_table), cluster.token(paula)
    usual = "/home/paula paula paula /bin/bash /usr/local/bin:/usr/bin:/bin"
    cases = [
        (SUBMIT, JOB, usual),
        (f"{API}//job/submit/.", JOB | {"environment": []}, usual),
        (SUBMIT, JOB | {"environment": {"HOME": "/x"}}, usual.replace("/home/paula", "/x")),
    ]
    replies = [gateway.request("POST", at, hers, json.dumps({"job": job})) for at, job, _ in cases]
    for reply, (_, _, wanted) in zip(replies, cases, strict=True):
        assert reply.status == 200, reply.body
        job_id = json.loads(reply.body)["job_id"]
        assert gateway.client(hers).settled_job(job_id)["job_state"] == ["COMPLETED"]
        assert cluster.job_output(job_id).strip() == wanted
        assert f"job_id={job_id} " in gateway.log()

    held = JOB | {"hold": True}
    yaml = f"job:\n  environment: [A=1]\n  hold: true\n  script: {json.dumps(JOB['script'])}\n"
    yaml += "  current_working_directory: /scratch\n"
    in_yaml = {"Content-Type": "application/yaml", "Accept": "application/yaml"}
    for body, headers in [(json.dumps({"jobs": [held, held]}), None), (yaml, in_yaml)]:
        reply = gateway.request("POST", SUBMIT, hers, body, headers)
        assert reply.status == 200, reply.body
        job_id = re.search(r"job_id=(\d+)", audit(gateway)[-1])[1]
        assert "UserId=paula(" in cluster.run("scontrol", "show", "job", job_id)
        cluster.run("scancel", job_id)


def test_a_user_whom_slurmctld_does_not_know_gets_no_job(
    old_cluster, start_gateway, directory, tmp_path
):
    state = sync(tmp_path / "state", pia=31001, first=31003)
    gateway = start_gateway(old_cluster.slurm_table, state=state)
    # slurmctld knows `first`, but by another uid.
    assert directory.serve.has_user("first")
    for user, path in [("pia", SUBMIT), ("pia", f"{API}/job/allocate"), ("first", SUBMIT)]:
        reply = gateway.request("POST", path, old_cluster.token(user), BODY)
        assert (reply.status, error_of(reply)["error_number"]) == (503, REJECTED_AS_NOBODY)
        assert f"does not know {user}" in error_of(reply)["description"]
    assert "whosit-trial" not in old_cluster.run("squeue", "--states=all", "--format=%j")


def test_she_cannot_cancel_the_job_of_a_namesake_whom_slurmctld_knows(
    old_cluster, start_gateway, directory, tmp_path
):
    directory.add_user("namesake")
    old_cluster.enrol("namesake", "proxied")
    job_id = old_cluster.client("namesake").submit("true", hold=True)["job_id"]
    gateway = start_gateway(old_cluster.slurm_table, state=sync(tmp_path / "state", namesake=31004))
    reply = gateway.request("DELETE", f"{API}/job/{job_id}", old_cluster.token("namesake"))
    shown = old_cluster.run("scontrol", "show", "job", str(job_id))
    old_cluster.run("scancel", str(job_id))
    assert "JobState=PENDING" in shown
    assert (reply.status, error_of(reply)["error_number"]) == (503, REJECTED_AS_NOBODY)


def test_she_cancels_her_own_job(cluster, start_gateway, directory):
    name = f"canceller{cluster.version[:2]}"
    directory.add_user(name)
    cluster.enrol(name, "proxied")
    job_id = cluster.client(name).submit("true", hold=True)["job_id"]
    gateway = start_gateway(cluster.slurm_table)
    assert gateway.request("DELETE", f"{API}/job/{job_id}", cluster.token(name)).status == 200
    assert "JobState=CANCELLED" in cluster.run("scontrol", "show", "job", str(job_id))


def test_a_trial_that_gets_past_the_ids_lets_nothing_through(start, backend):
    gateway = start()
    for verdict in [(200, {"job_id": 9}), (500, {"errors": [{"error_number": 2017}]})]:
        backend.verdict = verdict
        for method, path in [("POST", SUBMIT), ("DELETE", f"{API}/job/7")]:
            reply = gateway.request(method, path, PIA, BODY)
            assert (reply.status, error_of(reply)["error_number"]) == (503, REJECTED_AS_NOBODY)
    assert backend.received == []


def test_a_trial_that_fails_otherwise_stops_only_a_submission(start, backend):
    gateway, backend.verdict = start(), (500, {"errors": [{"error_number": 1}]})
    assert error_of(gateway.request("POST", SUBMIT, PIA, BODY)) == {"error_number": 1}
    assert gateway.request("DELETE", f"{API}/job/7", PIA).status == 200
    assert [it.method for it in backend.received] == ["DELETE"]


def test_a_lock_out_reaches_a_request_that_is_waiting(start, backend, tmp_path):
    state = sync(tmp_path / "state", pia=31001, pol=31002)
    gateway = start(state=state)
    connection = gateway.connect()
    connection.request(
        "POST", SUBMIT, None, {"X-SLURM-USER-TOKEN": PIA, "Content-Length": len(BODY)}
    )
    gateway.wait_for(lambda: "in_flight 1" in metrics(gateway), "her to be let in")
    sync(state, pol=31002)
    connection.send(BODY.encode())
    assert reply_on(connection).status == 403
    assert backend.received == []


def test_a_snapshot_that_cannot_be_reread_shows_in_the_metrics(start, tmp_path):
    state = sync(tmp_path / "state", pia=31001)
    gateway = start(state=state)
    assert 'failing{part="snapshot"} 0' in metrics(gateway)
    swap(state / "current" / "snapshot", "damaged")
    assert 'failing{part="snapshot"} 1' in metrics(gateway)
    assert gateway.request("GET", PING, PIA).status == 200


def test_users_who_share_a_connection_stay_themselves(cluster, start_gateway, directory):
    owner, other = (f"{name}{cluster.version[:2]}" for name in ["owner", "other"])
    directory.add_user(owner)
    directory.add_user(other)
    cluster.enrol(owner, "proxied")
    gateway = start_gateway(cluster.slurm_table)
    hers, his = (gateway.client(cluster.token(name)) for name in [owner, other])
    job_id = hers.submit("true", hold=True)["job_id"]
    used = set()
    for _ in range(10):
        for client, wanted in [(hers, [job_id]), (his, [])]:
            assert [
                job["job_id"] for job in client.request("GET", f"{API}/jobs/")["jobs"]
            ] == wanted
            used |= connections_to(cluster.rest_port)
    assert 0 < len(used) < 10
    cluster.run("scancel", str(job_id))


def test_only_the_headers_that_slurmrestd_needs_pass(start, backend):
    hops = {"Connection": "X-Hop", "X-Hop": "1", "Keep-Alive": "timeout=5"}
    backend.answer = lambda it: it.reply(418, b"tea", hops | {"Content-Type": "text/tea"})
    headers = hops | {
        "Authorization": f"Bearer {PIA}",
        "X-SLURM-USER-NAME": "pia",
        "X-SLURM-OTHER": "1",
        "Accept": "application/yaml",
    }
    reply = start().request("GET", "/slurmdb/v0.0.40/jobs?users=a%20b", headers=headers)
    (received,) = backend.received
    assert received.path == "/slurmdb/v0.0.40/jobs?users=a%20b"
    assert sorted(received.headers) == ["accept", "host", "x-slurm-user-token"]
    assert (reply.status, reply.body, reply.headers["Content-Type"]) == (418, b"tea", "text/tea")
    assert not any(name in reply.headers for name in hops)


def test_one_token_is_needed(start, backend):
    gateway, bearer = start(), {"Authorization": f"Bearer {POL}"}
    for hers, headers in [(None, {}), (None, {"Authorization": "Basic eA=="}), (PIA, bearer)]:
        reply = gateway.request("GET", PING, hers, headers=headers)
        assert (reply.status, error_of(reply)["error_number"]) == (401, 1007)
    assert backend.received == []
    assert 'whosit_gateway_refusals_total{cause="no_token"} 3' in metrics(gateway)


def test_a_connection_is_kept_and_each_request_has_its_own_token(start, backend):
    gateway = start()
    for hers in [PIA, POL, PIA]:
        assert gateway.request("GET", PING, hers).status == 200
    assert [name_in(it) for it in backend.received] == ["pia", "pol", "pia"]
    assert len({it.connection for it in backend.received}) == 1


def test_only_a_submission_is_edited_and_only_by_addition(start, backend):
    before = b'{ "z":1.50, "job":{"script":"caf\xe9\n","environment":["HOME=/x","SHELL=s"'
    after = b"]}}\n"
    gateway = start(path="/p")
    gateway.request("POST", SUBMIT, PIA, iter([before, after]))
    gateway.request("POST", f"{API}/job/7", PIA, before + after)
    added = b',"USER=pia","LOGNAME=pia","PATH=/p"'
    assert [it.body for it in backend.received] == [before + added + after, before + after]
    assert backend.trials == 1


def test_a_submission_is_not_sent_again_when_a_kept_connection_dies(start, backend):
    gateway = start()
    gateway.request("POST", SUBMIT, PIA, BODY)
    backend.answer = lambda it: it.hang_up()
    reply = gateway.request("POST", SUBMIT, PIA, BODY)
    assert reply.status == 502
    assert "may exist" in error_of(reply)["description"]
    first, second = backend.received
    assert first.connection is second.connection


def test_a_slurmrestd_that_is_silent_or_down_is_reported(start, backend, tmp_path):
    release = backend.hold()
    assert start(reply_timeout=0.2).request("GET", PING, PIA).status == 504
    release.set()
    reply = start(f"unix:{tmp_path}/none").request("GET", PING, PIA)
    assert reply.status == 502
    assert "cannot connect" in error_of(reply)["description"]


def test_a_large_reply_is_streamed(start, backend):
    piece, count = bytes(range(256)) * 4096, 300

    def answer(handler):
        handler.reply(200, b"", {"Content-Length": len(piece) * count})
        for _ in range(count):
            handler.wfile.write(piece)

    backend.answer, gateway = answer, start()
    connection = gateway.connect()
    connection.request("GET", f"{API}/jobs", headers={"X-SLURM-USER-TOKEN": PIA})
    response = connection.getresponse()
    assert all(response.read(len(piece)) == piece for _ in range(count))
    connection.close()
    peak = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{gateway.pid}/status").read_text())
    assert int(peak[1]) < 100_000
    gateway.wait_for(lambda: "in_flight 0" in metrics(gateway), "the slot to be free")


def test_limits_on_size_and_concurrency(start, backend, background):
    gateway, release = start(max_body=1000, max_requests=1, max_connections=2), backend.hold()
    for body in [b" " * 1001, iter([b" " * 1001])]:
        reply = gateway.request("POST", SUBMIT, PIA, body)
        assert reply.status == 413
        assert "1000 bytes" in error_of(reply)["description"]
    first = background(gateway.request, "GET", PING, PIA)
    gateway.wait_for(lambda: backend.received, "the first request")
    second = gateway.connect()
    second.request("GET", PING, headers={"X-SLURM-USER-TOKEN": POL})
    assert "max_connections" in error_of(gateway.request("GET", PING, PIA))["description"]
    assert gateway.request("GET", "/healthz").status == 200
    # Beyond `max_connections` a header has one second, and not ten.
    with socket.create_connection(("127.0.0.1", gateway.port), timeout=60) as slow:
        slow.sendall(b"GET / HTTP/1.1\r\n")
        assert slow.recv(1) == b""
    assert len(backend.received) == 1
    release.set()
    assert [first.result().status, reply_on(second).status] == [200, 200]


def test_a_submission_is_audited_even_if_the_client_has_left(start, backend):
    gateway, release = start(), backend.hold()
    connection = gateway.connect()
    connection.request("POST", f"{SUBMIT}?token={PIA}", BODY, {"X-SLURM-USER-TOKEN": PIA})
    gateway.wait_for(lambda: backend.received, "the submission")
    connection.close()
    gateway.request("GET", PING, token(KEY, "x\n\x1b[2J request "))
    release.set()
    gateway.wait_for(lambda: "job_id=7" in gateway.log(), "the audit line")
    refused, submitted = audit(gateway)
    assert "status=403" in refused or "status=401" in refused
    for field in ['user="pia"', "uid=31001", 'issuer="slurm"', f'path="{SUBMIT}"', "status=200"]:
        assert field in submitted
    assert "eyJ" not in gateway.log()
    assert "\x1b" not in gateway.log()
    assert "whosit_gateway_jobs_total 1" in metrics(gateway)


def test_a_stop_lets_a_submission_finish(start, backend, background):
    gateway, release = start(), backend.hold()
    submission = background(gateway.request, "POST", SUBMIT, PIA, BODY)
    gateway.wait_for(lambda: backend.received, "the submission")
    gateway.signal(signal.SIGTERM)
    gateway.wait_for(lambda: "stopping" in gateway.log(), "the stop to begin")
    release.set()
    assert json.loads(submission.result().body) == {"job_id": 7}
    assert gateway.wait() == 0


def test_a_drain_is_unready_and_goes_on_working_until_a_second_signal(start):
    gateway = start(flags=["--drain=3600"])
    gateway.signal(signal.SIGTERM)
    gateway.wait_for(lambda: gateway.request("GET", "/readyz").status == 503, "the drain")
    gateway.reload()
    assert [gateway.request("GET", path, PIA).status for path in ["/healthz", PING]] == [200, 200]
    assert gateway.stop() == 0


def test_a_drain_ends_by_itself_and_sigint_has_none(start):
    for flag, number in [("--drain=1", signal.SIGTERM), ("--drain=3600", signal.SIGINT)]:
        gateway = start(flags=[flag])
        gateway.signal(number)
        assert gateway.wait() == 0


def test_a_request_outlasts_a_reload_and_still_counts_against_max_requests(
    start, backend, background
):
    gateway, release = start(max_requests=1), backend.hold()
    first = background(gateway.request, "POST", SUBMIT, PIA, BODY)
    gateway.wait_for(lambda: backend.received, "the first request")
    backend.answer = lambda handler: handler.reply(200, b"{}")
    gateway.reload()
    refused = gateway.request("POST", SUBMIT, POL, BODY)
    release.set()
    assert (refused.status, refused.headers["Retry-After"]) == (503, "2")
    assert "`max_requests`; nothing was done" in error_of(refused)["description"]
    assert (len(backend.received), backend.trials) == (1, 1)
    assert json.loads(first.result().body) == {"job_id": 7}
    assert gateway.request("GET", PING, POL).status == 200


def test_it_is_ready_once_there_is_a_snapshot(start, tmp_path):
    gateway = start(state=tmp_path / "state")

    def statuses():
        return [gateway.request("GET", path, PIA).status for path in ["/healthz", "/readyz", PING]]

    assert statuses() == [200, 503, 503]
    sync(tmp_path / "state", pia=31001)
    assert statuses() == [200, 200, 200]
    assert re.search(r"(?m)^whosit_gateway_age_seconds\S* \d+$", metrics(gateway))


def test_a_swapped_config_key_and_certificate_are_taken_up(start, key_file, closer, tmp_path):
    old, new = Authority(tmp_path / "old", "old"), Authority(tmp_path / "new", "new")
    served = old.issue()
    gateway = start(tls=trusting(old), cert_file=served.certificate, key_file=served.key)
    assert gateway.request("GET", PING, PIA).status == 200

    for path, renewed in zip(served, new.issue(), strict=True):
        swap(path, renewed.read_text())
    swap(key_file, "k" * 32)
    good = gateway.config.read_text()
    swap(gateway.config, good + "max_body = 0\n")
    for news in ["new certificate is in use", "last good config stays in use"]:
        gateway.wait_for(lambda news=news: news in gateway.log(), news)
    gateway.tls, hers = trusting(new), token(b"k" * 32, "pia")
    gateway.wait_for(lambda: gateway.request("GET", PING, hers).status == 200, "the new key")
    assert 'failing{part="config"} 1' in metrics(gateway)

    moved = closer(Backend(socket_path=tmp_path / "socket"))
    swap(gateway.config, re.sub(r'url = ".*"', f'url = "{moved.url}"', good))
    gateway.wait_for(lambda: "reloaded" in gateway.log(), "the new config")
    assert gateway.request("GET", PING, hers).status == 200
    assert len(moved.received) == 1


def test_slurmrestd_with_tls_needs_a_trusted_certificate(start, closer, tmp_path):
    ours, theirs = Authority(tmp_path / "ours", "ours"), Authority(tmp_path / "theirs", "theirs")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*ours.issue())
    url = closer(Backend(tls=context)).url
    for authority, status in [(ours, 200), (theirs, 502)]:
        gateway = start(url, f'ca_file = "{authority.certificate}"\n')
        assert gateway.request("GET", PING, PIA).status == status


def test_a_swapped_ca_file_is_taken_up_and_a_bad_one_is_not(start, closer, tmp_path):
    ours, theirs = Authority(tmp_path / "ours", "ours"), Authority(tmp_path / "theirs", "theirs")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*ours.issue())
    backend = closer(Backend(tls=context))
    wrong = theirs.certificate.read_text()
    gateway = start(backend.url, f'ca_file = "{theirs.certificate}"\n')
    assert gateway.request("GET", PING, PIA).status == 502

    swap(theirs.certificate, ours.certificate.read_text())
    gateway.wait_for(lambda: gateway.request("GET", PING, PIA).status == 200, "the new CA")
    swap(theirs.certificate, "no certificate")
    gateway.wait_for(lambda: "last good ca_file stays in use" in gateway.log(), "the bad file")
    assert 'failing{part="ca_file"} 1' in metrics(gateway)
    assert gateway.request("GET", PING, PIA).status == 200

    # These requests keep a connection busy, which must not outlast its CA.
    swap(theirs.certificate, wrong)
    gateway.wait_for(lambda: gateway.request("GET", PING, PIA).status == 502, "the first CA")


@pytest.mark.parametrize("line", ['listen = "6821"', "reply_timeout = 0", 'key_file = "k"'])
def test_a_bad_setting_is_named(line, key_file, state, tmp_path):
    toml = slurm_table("http://127.0.0.1:1", key_file) + f"[slurm.gateway]\n{line}\n"
    status, _, stderr = run(*slurm_command_line(tmp_path, toml, state, ["gateway"]))
    assert status == 1
    assert "whosit.toml:5" in stderr
    assert line.split()[0] in stderr
