"""A publisher's store over HTTP: the protocol, who may use it, and clients that misbehave."""

import resource
import socket
import ssl

import pytest

from harness.commands import FAILED
from harness.serve import reply_on, swap
from serving import (
    CAROL,
    PEOPLE,
    PUBLISH,
    TOKEN,
    bearer,
    following,
    source,
    wait_for_failure,
    wait_for_recovery,
    wait_for_user,
    written,
)

SECOND_TOKEN = "second-token-0123456789"


@pytest.fixture
def dump(tmp_path):
    return written(tmp_path / "dump.ldif", PEOPLE)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def publish(dump, store, start_serve):
    """Starts a publisher whose head changes only when the dump does."""

    def start(**settings):
        settings.setdefault("anonymous", "token_file" not in settings)
        toml = f'{source(dump)}{PUBLISH}[store]\nurl = "{store}"\n'
        return start_serve(toml, heartbeat=600, **settings)

    return start


def names(store, folder):
    return sorted(f"/{folder}/{path.name}" for path in (store / folder).iterdir())


def hold(serve, etag, seconds=100):
    connection = serve.connect()
    connection.request("GET", "/head", headers={"If-None-Match": etag, "Prefer": f"wait={seconds}"})
    return connection


def wait_for_waiting(serve, count):
    serve.wait_for(lambda: serve.metric("whosit_waiting_followers") == count, f"{count} to wait")


def raw(serve, request=b""):
    client = socket.create_connection(("127.0.0.1", serve.port), timeout=60)
    client.sendall(request)
    return client


def test_a_request_is_held_until_the_head_changes(publish, dump, store):
    serve = publish()
    first = serve.get("/head")
    etag = first.headers["ETag"]
    assert first.body == (store / "head").read_bytes()
    assert etag.startswith('"')

    unchanged = serve.get("/head", {"If-None-Match": etag})
    assert (unchanged.status, unchanged.headers["Preference-Applied"]) == (304, None)
    expired = reply_on(hold(serve, etag, seconds=1))
    assert (expired.status, expired.headers["Preference-Applied"]) == (304, "wait=1")

    held, leaving = hold(serve, etag, seconds=99999), hold(serve, etag)
    wait_for_waiting(serve, 2)
    leaving.close()
    wait_for_waiting(serve, 1)
    swap(dump, PEOPLE + CAROL)
    changed = reply_on(held)
    assert (changed.status, changed.headers["Preference-Applied"]) == (200, "wait=120")
    assert b'"generation":2' in changed.body
    assert changed.headers["ETag"] != etag


def test_replicas_agree_and_pass_on_what_another_process_wrote(publish, dump):
    one = publish()
    # With nothing to read, the other leaves the head alone.
    dump.unlink()
    other = publish()
    one.ok("lock", "bob")
    head = one.get("/head")
    assert b'"generation":2' in head.body
    assert other.get("/head", {"If-None-Match": head.headers["ETag"]}).status == 304
    held = hold(other, head.headers["ETag"])
    wait_for_waiting(other, 1)
    one.ok("unlock", "bob")
    assert b'"generation":3' in reply_on(held).body


def test_only_what_followers_need_is_served(publish, store):
    serve = publish()
    [snapshot], [ledger] = names(store, "snapshots"), names(store, "ledgers")
    assert serve.get(snapshot).body == (store / snapshot[1:]).read_bytes()
    absent = "/deltas/1-1-0123456789abcdef"
    for path in [ledger, f"/deltas/..{ledger}", "/../dump.ldif", "//head", "/deltas", "/", absent]:
        assert serve.get(path).status == 404, path
    assert {serve.get("/head", method=it).status for it in ["PUT", "POST", "DELETE"]} == {405}


def test_the_store_is_served_only_if_the_config_says_to_whom(publish):
    reply = publish(anonymous=False).get("/head")
    assert reply.status == 404
    assert b"token_file" in reply.body


def test_a_newcomer_is_served_with_the_store_down(publish, dump, store, start_serve):
    def lead_to(target):
        store.with_name("link").symlink_to(target)
        store.with_name("link").replace(store)

    store.with_name("real").mkdir()
    lead_to("real")
    serve = publish()
    swap(dump, PEOPLE + CAROL)
    wait_for_user(serve, "carol")
    # Opening a link that leads to itself is an error, where a missing file would be an answer.
    lead_to(store)
    serve.wait_for(lambda: serve.get("/deltas/1-1-0123456789abcdef").status == 503, "the outage")
    assert str(store) in wait_for_failure(serve, "update")
    assert start_serve(following(serve.url)).has_user("carol")
    assert serve.get("/readyz").status == 200
    lead_to("real")
    wait_for_recovery(serve)


def test_an_object_is_fetched_once_but_a_damaged_one_is_not_kept(publish, store):
    publish().stop()
    [name] = names(store, "snapshots")
    path = store / name[1:]
    whole = path.read_bytes()
    path.write_bytes(whole[:-1])
    serve = publish(wait=False)
    assert serve.get(name).body == whole[:-1]
    path.write_bytes(whole)
    serve.wait_for(lambda: serve.get(name).body == whole, "the mended object")
    path.unlink()
    assert serve.get(name).body == whole


def test_tokens_are_demanded_and_can_be_rotated(publish, tmp_path, dump, start_serve):
    tokens, own = written(tmp_path / "tokens", TOKEN), written(tmp_path / "token", TOKEN)
    serve = publish(token_file=tokens)
    for headers in [{}, bearer(""), bearer(TOKEN[:-1]), {"Authorization": f"Basic {TOKEN}"}]:
        reply = serve.get("/head", headers)
        assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert {serve.get(path).status for path in ["/healthz", "/readyz", "/metrics"]} == {200}
    follower = start_serve(following(serve.url, own))

    def admits(token):
        return serve.get("/head", bearer(token)).status == 200

    swap(tokens, f"# both, for now\n{TOKEN}\n\n{SECOND_TOKEN}\n")
    serve.wait_for(lambda: admits(SECOND_TOKEN), "the second token")
    assert admits(TOKEN)
    swap(own, SECOND_TOKEN)
    swap(tokens, SECOND_TOKEN)
    serve.wait_for(lambda: not admits(TOKEN), "the first token to go")
    swap(dump, PEOPLE + CAROL)
    wait_for_user(follower, "carol")

    tokens.unlink()
    assert "cannot read the token file" in wait_for_failure(serve, "tokens")
    assert not admits(SECOND_TOKEN)
    assert "token-0123" not in serve.log() + follower.log()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_token_file_from_windows_works(publish, tmp_path, encoding):
    tokens = tmp_path / "tokens"
    tokens.write_bytes(f"{TOKEN} \r\n{SECOND_TOKEN}\r\n".encode(encoding))
    assert publish(token_file=tokens).get("/head", bearer()).status == 200


@pytest.mark.parametrize(("text", "problem"), [("\n", "no token"), ("hunter2", "line 1")])
def test_a_bad_token_file_stops_the_start(whosit, tmp_path, dump, text, problem):
    written(tmp_path / "tokens", text)
    table = '[serve]\nlisten = "127.0.0.1:0"\ntoken_file = "tokens"\n'
    config = written(tmp_path / "whosit.toml", source(dump) + PUBLISH + table)
    status, _, stderr = whosit("--config", config, "serve")
    assert status == FAILED
    assert problem in stderr
    assert "hunter2" not in stderr


def test_tls_takes_up_a_swapped_certificate(publish, authority, tmp_path, start_serve):
    first, second = authority.issue("first"), authority.issue("second")
    cert = written(tmp_path / "tls.crt", first.certificate.read_text())
    key = written(tmp_path / "tls.key", first.key.read_text())
    tokens = written(tmp_path / "tokens", TOKEN)
    context = ssl.create_default_context(cafile=authority.certificate)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    serve = publish(cert_file=cert, key_file=key, token_file=tokens, tls=context)
    assert start_serve(following(serve.url, tokens, authority.certificate)).has_user("alice")
    with raw(serve, b"GET /head HTTP/1.1\r\n\r\n") as plain:
        assert not plain.recv(100).startswith(b"HTTP")

    def shown():
        with context.wrap_socket(raw(serve), server_hostname="127.0.0.1") as client:
            return client.getpeercert()["subject"][0][0][1]

    swap(cert, second.certificate.read_text())
    assert "not the key of" in wait_for_failure(serve, "certificate")
    assert shown() == "first"
    swap(key, second.key.read_text())
    wait_for_recovery(serve)
    assert shown() == "second"


def test_malformed_requests_cost_only_their_connection(publish):
    serve = publish()
    requests = {
        b"\x00\xff\x16 nonsense\r\n\r\n": b"400",
        b"GET /head HTTP/1.1\r\nbad header\r\n\r\n": b"400",
        b"GET /head HTTP/1.1\r\nx: " + b"x" * 33_000 + b"\r\n\r\n": b"431",
        b"GET /head HTTP/1.1\r\nprefer: wait=\xff\r\nif-none-match: \xfe\r\n\r\n": b"200",
        b"OPTIONS * HTTP/1.1\r\n\r\n": b"405",
    }
    for request, status in requests.items():
        with raw(serve, request) as client:
            assert client.recv(100).split()[1] == status
    assert "ERROR" not in serve.log()


def test_slow_clients_are_dropped_and_waiting_ones_are_not(publish, dump):
    serve = publish()
    held = hold(serve, serve.get("/head").headers["ETag"])
    silent, halting = raw(serve), raw(serve, b"GET /head HTTP/1.1\r\nx: ")
    idle, deaf = raw(serve, b"GET /healthz HTTP/1.1\r\n\r\n"), raw(serve)
    with silent, halting, idle, deaf:
        # It asks for more than the sockets' buffers hold, and reads none of the answers.
        with pytest.raises(ConnectionError):
            deaf.sendall(b"GET /head HTTP/1.1\r\n\r\n" * 3_000_000)
        for client in silent, halting, idle:
            while client.recv(65536):
                pass
    wait_for_waiting(serve, 1)
    swap(dump, PEOPLE + CAROL)
    assert reply_on(held).status == 200


def test_a_full_server_refuses_followers_and_still_answers_probes(publish):
    serve = publish(max_connections=3)
    etag = serve.get("/head").headers["ETag"]
    held = []

    def is_full():
        held.append(hold(serve, etag))
        return serve.metric("whosit_waiting_followers") == 3

    serve.wait_for(is_full, "three to wait")
    refused = serve.get("/head")
    assert (refused.status, refused.headers["Retry-After"]) == (503, "5")
    assert serve.get("/readyz").status == 200
    for connection in held:
        connection.close()
    serve.wait_for(lambda: serve.get("/head").status == 200, "room")


def test_more_followers_wait_than_the_soft_limit_on_files_allows(publish, dump):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    serve = publish(wrapper=["prlimit", "--nofile=1024:2048"])
    assert "room for 1792 connections" in serve.log()
    etag = serve.get("/head").headers["ETag"]
    held = [hold(serve, etag) for _ in range(1500)]
    wait_for_waiting(serve, 1500)
    swap(dump, PEOPLE + CAROL)
    assert all(b'"generation":2' in reply_on(connection).body for connection in held)
