"""What `serve` does when its source is quiet, busy, gone, or changes without saying so."""

import pytest

from harness import ldif
from harness.certificates import Authority
from harness.churn import NO_GUARD, wait_until_in_step
from harness.serve import swap
from harness.slapd import READER_DN, READER_PASSWORD, SYNCPROV

ALICE, BOB = ldif.user("alice", 10001), ldif.user("bob", 10002)
FULL_READS, QUERIES = "whosit_source_full_reads_total", "whosit_source_queries_total"
DISAGREEMENTS = "whosit_source_disagreements_total"
BOTH_METHODS = pytest.mark.parametrize("database", [SYNCPROV, []], ids=["syncrepl", "timestamp"])


def source(*servers, more=""):
    return f"[[source]]\nfrom = {[it.url for it in servers]}\nstart_tls = false\n{more}\n{NO_GUARD}"


def reader(password_file):
    return f'bind_dn = "{READER_DN}"\npassword_file = "{password_file}"'


def many(count):
    return "".join(ldif.user(f"u{n}", 20000 + n) for n in range(count))


def wait_for_more(serve, metric, more):
    wanted = serve.metric(metric) + more
    serve.wait_for(lambda: serve.metric(metric) >= wanted, f"{more} more of {metric}")


def test_syncrepl_needs_no_poll_and_no_unpaged_search(start_slapd, start_serve):
    limit = "sizelimit size.soft=10 size.hard=10 size.prtotal=unlimited"
    server = start_slapd(ALICE + many(50), config=[limit], database=SYNCPROV)
    serve = start_serve(source(server), poll_interval=3600)
    server.apply(BOB)
    serve.wait_for(lambda: serve.has_user("bob"), "bob")
    server.apply(ldif.deletion(ldif.user_dn("alice")))
    serve.wait_for(lambda: not serve.has_user("alice"), "alice to go")
    assert serve.metric(FULL_READS) == 1


def test_syncrepl_on_another_database_is_of_no_use(start_slapd, start_serve, tmp_path):
    other = ["database mdb", "suffix dc=other", f"directory {tmp_path}", *SYNCPROV]
    server = start_slapd(ALICE, database=other)
    serve = start_serve(source(server, more=f'base = "{ldif.BASE}"'))
    server.apply(BOB)
    serve.wait_for(lambda: serve.has_user("bob"), "bob")
    assert serve.metric("whosit_source_method", method="timestamp") == 1
    assert serve.metric(FULL_READS) == 1


@BOTH_METHODS
def test_a_large_unit_is_renamed_and_then_moved_out(start_slapd, start_serve, database):
    unit = f"ou=lab,{ldif.USERS}"
    entries = ldif.entry(unit, objectClass="organizationalUnit", ou="lab")
    server = start_slapd(ALICE + entries + many(300).replace(ldif.USERS, unit), database=database)
    serve = start_serve(source(server, more=f'base = "{ldif.USERS}"'))
    server.apply(ldif.rename(unit, "ou=institute"))
    wait_until_in_step(serve, "the rename")
    server.apply(ldif.rename(f"ou=institute,{ldif.USERS}", "ou=institute", ldif.BASE))
    serve.wait_for(lambda: serve.manifest()["users"] == 1, "the unit's users to go")


@BOTH_METHODS
def test_a_full_read_finds_what_was_not_reported(start_slapd, start_serve, database, tmp_path):
    """Joining a group lets the reader see bob's shell, and nobody has touched bob."""
    insiders = f"cn=insiders,{ldif.BASE}"
    rules = [
        f'access to dn="{ldif.user_dn("bob")}" attrs=loginShell by group="{insiders}" read',
        "access to * by * read",
    ]
    group = ldif.entry(insiders, objectClass="groupOfNames", cn="insiders", member=ldif.BASE)
    old = ldif.user("bob", 10002, modifyTimestamp="20200101000000Z")
    server = start_slapd(ALICE + old + group, database=rules + database)
    password = tmp_path / "password"
    password.write_text(READER_PASSWORD)
    serve = start_serve(source(server, more=reader(password)), full_read=0.2)
    wait_for_more(serve, FULL_READS, 3)
    assert (serve.metric(DISAGREEMENTS), serve.manifest()["generation"]) == (0, 1)
    assert "/bin/bash" not in serve.ok("get", "passwd", "bob")

    server.apply(ldif.change(insiders, "add", "member", READER_DN))
    serve.wait_for(lambda: "/bin/bash" in serve.ok("get", "passwd", "bob"), "bob's shell")
    wait_for_more(serve, FULL_READS, 2)
    assert serve.metric(DISAGREEMENTS) == 1


@pytest.mark.parametrize("stamp", ["20010101000000Z", "20990101000000Z"])
def test_a_stamp_from_another_clock_hides_no_change(start_slapd, start_serve, stamp):
    server = start_slapd(ldif.user("alice", 10001, modifyTimestamp=stamp))
    serve = start_serve(source(server))
    server.apply(BOB)
    serve.wait_for(lambda: serve.has_user("bob"), "bob")
    server.apply(ldif.user("carol", 10003, modifyTimestamp=stamp), "-e", "relax")
    serve.wait_for(lambda: serve.has_user("carol"), "carol, as if she had been replicated late")
    assert serve.metric(FULL_READS) == 1


@BOTH_METHODS
def test_a_frozen_server_is_not_taken_for_a_quiet_one(start_slapd, start_serve, database):
    server = start_slapd(ALICE, database=database)
    serve = start_serve(source(server, more="reply_timeout = 1"))
    first = serve.manifest()["source_read"]
    serve.wait_for(lambda: serve.manifest()["source_read"] != first, "the time of the read to move")
    server.freeze()
    serve.wait_for(lambda: "timed out" in serve.failure(), "the time-out")
    serve.wait_for(lambda: serve.metric("whosit_age_seconds") >= 2, "the snapshot to age")
    server.thaw()
    server.apply(BOB)
    serve.wait_for(lambda: serve.has_user("bob") and not serve.failure(), "the recovery")


def test_the_second_server_stands_in_until_the_first_is_back(start_slapd, start_serve):
    first, second = start_slapd(ALICE, database=SYNCPROV), start_slapd(BOB)
    serve = start_serve(source(first, second), full_read=0.5)
    server_users = {first: ("alice", "bob"), second: ("bob", "alice")}

    def is_served(server):
        own, other = server_users[server]
        return serve.has_user(own) and not serve.has_user(other)

    first.kill()
    serve.wait_for(lambda: is_served(second), "the second server's entries")
    first.start()
    serve.wait_for(lambda: is_served(first), "the first server's entries")


def test_a_swapped_ca_and_password_are_taken_up(start_slapd, start_serve, authority, tmp_path):
    server = start_slapd(ALICE, tls=authority.issue("slapd", ["IP:127.0.0.1"]), database=SYNCPROV)
    ca, password = tmp_path / "ca.pem", tmp_path / "password"
    (tmp_path / "other").mkdir()
    ca.write_text(Authority(tmp_path / "other", "Other CA").certificate.read_text())
    password.write_text("stale")
    toml = f'[[source]]\nfrom = "{server.ldaps_url}"\n{reader(password)}\ntls.ca_file = "{ca}"\n'
    serve = start_serve(toml, wait=False)
    serve.wait_for(lambda: "no trusted CA" in serve.failure(), "the CA to be blamed")
    swap(ca, authority.certificate.read_text())
    serve.wait_for(lambda: "invalid credentials" in serve.failure(), "the password to be blamed")
    swap(password, READER_PASSWORD)
    serve.wait_until_ready()
    # Waiting in silence must leave TLS in working order.
    wait_for_more(serve, QUERIES, 3)
    server.apply(BOB)
    serve.wait_for(lambda: serve.has_user("bob"), "bob")
    assert serve.metric(FULL_READS) == 1


def test_a_file_is_not_read_while_it_is_written(start_serve, tmp_path):
    path = tmp_path / "directory.ldif"
    path.write_text(ALICE + BOB)
    serve = start_serve(f'[[source]]\nfrom = "{path}"\n')
    text = ALICE + BOB + ldif.user("carol", 10003)
    with path.open("w") as file:
        file.write(text[: text.index("10002") + 4])
        file.flush()
        serve.wait_for(lambda: serve.metric("whosit_age_seconds") >= 1, "the snapshot to age")
        file.write(text[text.index("10002") + 4 :])
    serve.wait_for(lambda: serve.has_user("carol"), "carol")
    assert (serve.manifest()["generation"], serve.metric(FULL_READS)) == (2, 2)


def test_a_folder_is_followed_through_a_missing_file(start_serve, tmp_path):
    (tmp_path / "passwd").write_text("alice:x:10001:10001::/home/alice:/bin/sh\n")
    (tmp_path / "group").write_text("lab:x:20001:\n")
    serve = start_serve(f'[[source]]\nfrom = "{tmp_path}"\n')
    (tmp_path / "group").unlink()
    serve.wait_for(lambda: "cannot read the file" in serve.failure(), "the file to be missed")
    swap(tmp_path / "group", "lab:x:20001:alice\n")
    serve.wait_for(lambda: "lab" in serve.ok("id", "alice") and not serve.failure(), "her group")
