"""Backups, a lost store, keys, and the commands that publish without the directory."""

import json
import shutil
from pathlib import Path

import pytest

import nodes
from harness import ldif
from harness.commands import FAILED, HELD, output

pytestmark = pytest.mark.parametrize("store", ["folder"], indirect=True)


@pytest.fixture
def folder(store):
    return Path(store.for_publishers["url"])


@pytest.fixture
def follower(published, new_follower):
    """It is at generation 2, in which user01 is locked."""
    published.ok("lock", "user01")
    node = new_follower()
    node.ok("sync")
    return node


def is_locked(node, name):
    return json.loads(node.ok("get", "passwd", name, "--json"))["entries"][0]["locked"]


def test_locks_and_rollbacks_reach_followers_with_the_directory_down(team, published, follower):
    team.apply(ldif.deletion(ldif.user_dn("user02")))
    published.ok("sync")
    team.kill()
    assert "+ user user02" in published.ok("rollback", 1)
    follower.ok("sync")
    assert follower.has_user("user02")
    assert is_locked(follower, "user01")
    assert [line.split()[2] for line in follower.ok("log").splitlines()[:2]] == [
        "rollback",
        "sync:",
    ]

    published.ok("unlock", "user01")
    published.ok("rollback", "--release")
    assert json.loads(follower.ok("sync", "--json"))["by_delta"]
    assert not follower.has_user("user02")
    assert not is_locked(follower, "user01")


def test_a_successor_can_roll_back_to_before_its_time(published, follower, new_publisher):
    for _ in range(15):
        published.ok("lock", "user03")
        published.ok("unlock", "user03")
    successor = new_publisher()
    successor.ok("rollback", 1)
    assert successor.ok("diff", 1) == "~ user user01 (uid 2001): is now locked\n"


def test_a_change_by_hand_cannot_bypass_the_store(published, follower, tmp_path):
    assert "run the command where the publisher runs" in follower.error("lock", "user02")
    missing = ["--config", tmp_path / "missing.toml"]
    assert "name the publisher's config" in published.error("lock", "user02", *missing)


def test_a_lost_store_is_started_again_from_the_publishers_disk(published, follower, folder):
    shutil.rmtree(folder)
    assert "run `whosit new-epoch`" in published.error("sync")
    assert "begins with generation 2" in published.ok("new-epoch")
    published.ok("lock", "user02")
    follower.ok("sync")
    assert is_locked(follower, "user01")
    assert is_locked(follower, "user02")


def test_a_restored_backup_is_refused_until_a_new_epoch(
    team, published, follower, new_publisher, folder, tmp_path
):
    shutil.copytree(folder, tmp_path / "backup")
    published.ok("lock", "user02")
    follower.ok("sync")
    shutil.rmtree(folder)
    shutil.copytree(tmp_path / "backup", folder)
    assert "older than generation 3" in follower.error("sync")
    assert "older than generation 3" in published.error("sync")

    successor = new_publisher()
    successor.ok("new-epoch")
    follower.ok("sync")
    assert follower.read("manifest")["generation"] == 2
    assert is_locked(follower, "user01")
    assert not is_locked(follower, "user02")
    for name in nodes.NAMES[10:]:
        team.apply(ldif.deletion(ldif.user_dn(name)))
    assert successor("sync").status == HELD


def test_a_restored_store_is_still_refused_when_its_generations_have_caught_up(
    published, follower, new_publisher, folder, tmp_path
):
    shutil.copytree(folder, tmp_path / "backup")
    for command in [["lock", "user02"], ["sync"], ["sync"]]:
        published.ok(*command)
    follower.ok("sync")
    shutil.rmtree(folder)
    shutil.copytree(tmp_path / "backup", folder)
    successor = new_publisher()
    for name in ["user03", "user04"]:
        successor.ok("lock", name)
    for node in follower, published:
        assert "does not follow from generation 3" in node.error("sync")
    assert is_locked(follower, "user02")


def test_a_store_begun_from_nothing_needs_a_persons_word(follower, new_publisher, folder):
    known = follower.read("manifest")["store"]["id"]
    shutil.rmtree(folder)
    successor = new_publisher()
    successor.ok("sync")
    assert f"whosit new-epoch --store-id {known}" in follower.error("sync")
    assert is_locked(follower, "user01")

    for typo in ["", "ID", known[1:]]:
        assert "16 hexadecimal digits" in successor("new-epoch", "--store-id", typo).stderr
    successor.ok("new-epoch", "--store-id", known)
    follower.ok("sync")
    assert follower.snapshot() == successor.snapshot()


def test_a_followers_state_can_seed_a_new_store(follower, new_publisher, folder):
    shutil.rmtree(folder)
    successor = new_publisher()
    shutil.copytree(follower.state, successor.state, symlinks=True)
    successor.ok("new-epoch")
    successor.ok("sync")
    follower.ok("sync")
    assert (
        follower.read("manifest")["store"]["epoch"] == successor.read("manifest")["store"]["epoch"]
    )
    assert is_locked(follower, "user01")


def test_a_new_epoch_from_a_followers_state_keeps_what_the_store_knows(follower, new_publisher):
    successor = new_publisher()
    shutil.copytree(follower.state, successor.state, symlinks=True)
    successor.ok("new-epoch")
    assert "uid 0" in successor.read("record")["locks"][0]["by"]


def test_a_new_epoch_overwrites_a_store_of_another_key_only_by_its_id(
    published, folder, signing_key, tmp_path
):
    published.ok("keygen", tmp_path / "other")
    published.config.write_text(published.toml.replace(str(signing_key), str(tmp_path / "other")))
    head, known = (folder / "head").read_bytes(), published.read("manifest")["store"]["id"]
    assert f"new-epoch --store-id {known}" in published.error("new-epoch")
    assert (folder / "head").read_bytes() == head
    published.ok("new-epoch", "--store-id", known)
    published.ok("sync")


def test_a_follower_that_turns_to_the_directory_keeps_the_locks(published, follower):
    follower.config.write_text(published.toml.split("[store]")[0])
    follower.ok("sync")
    assert is_locked(follower, "user01")


@pytest.mark.parametrize("lost", ["snapshots", "deltas", "ledgers"])
def test_objects_that_the_store_has_lost_are_written_again(
    published, new_publisher, new_follower, folder, start_serve, lost
):
    published.ok("lock", "user01")
    serve = start_serve(published.toml, published.state, full_read=0.5)
    (folder / lost).rename(folder / "gone")
    newcomer, successor = new_follower(), new_publisher()
    serve.wait_for(lambda: newcomer("sync").status == successor("sync").status == 0, "the repair")
    assert [is_locked(node, "user01") for node in [newcomer, successor]] == [True, True]


def test_a_machine_that_joins_a_store_names_the_locks_that_it_gives_up(published, new_publisher):
    joiner = new_publisher()
    joiner.config.write_text(joiner.toml.split("[store]")[0])
    joiner.ok("sync")
    joiner.ok("lock", "user05")
    joiner.config.write_text(joiner.toml)
    assert "`user05` was locked here" in joiner("lock", "user06").stderr


def test_old_objects_are_pruned_and_a_laggard_still_gets_there(published, follower, folder):
    for _ in range(105):
        published.ok("lock", "user02")
        published.ok("unlock", "user02")
    counts = {path.name: len(list(path.iterdir())) for path in folder.iterdir() if path.is_dir()}
    assert counts == {"deltas": 202, "snapshots": 3, "ledgers": 3}
    assert not json.loads(follower.ok("sync", "--json"))["by_delta"]
    assert follower.snapshot() == published.snapshot()


def test_a_key_is_rotated_without_a_gap(published, follower, signing_key, tmp_path, whosit):
    new = tmp_path / "new"
    output("openssl", "genpkey", "-algorithm", "ed25519", "-out", new)
    whosit.ok("keygen", tmp_path / "next")
    for key in [new, tmp_path / "next"]:
        published.config.write_text(published.toml.replace(str(signing_key), str(key)))
        assert "add it to `trusted_keys`" in published.error("sync")

    with published.config.open("a") as config:
        config.write(f'trusted_keys = ["{signing_key}.pub"]\n')
    public = (tmp_path / "next.pub").read_text().strip()
    follower.config.write_text(follower.toml.replace('.pub"', f'.pub", "{public}"'))
    published.ok("lock", "user02")
    follower.ok("sync")
    assert is_locked(follower, "user02")
    assert "never overwritten" in whosit("keygen", tmp_path / "next").stderr
    assert (tmp_path / "next").stat().st_mode & 0o777 == 0o600


def test_a_first_manifest_can_be_too_old(published, follower, new_follower, folder):
    head = folder / "head"
    manifest = json.loads(head.read_text().splitlines()[0])
    head.unlink()
    head.write_text(json.dumps(manifest | {"source_read": "2020-01-01T00:00:00Z"}) + "\n[]\n")
    newcomer = new_follower()
    assert "the manifest is not signed" in newcomer.error("sync")

    store = newcomer.toml.split("[follow]")[0]
    newcomer.config.write_text(store + "[follow]\nunsigned = true\nmax_first_age = 3600\n")
    assert "`max_first_age` allows 3600" in newcomer.error("sync")
    newcomer.config.write_text(store + "[follow]\nunsigned = true\n")
    newcomer.ok("sync")
    assert "days ago" in newcomer.ok("status")


def test_what_a_newer_publisher_adds_is_passed_over(published, new_follower, folder):
    head = folder / "head"
    manifest = json.loads(head.read_text().splitlines()[0])
    newcomer = new_follower()
    newcomer.config.write_text(newcomer.toml.split("[follow]")[0] + "[follow]\nunsigned = true\n")
    for more, status in [({"novelty": {"a": 1}}, 0), ({"format": 2}, FAILED)]:
        head.unlink()
        head.write_text(json.dumps(manifest | more) + "\n[]\n")
        result = newcomer("sync")
        assert result.status == status
    assert "upgrade this one" in result.stderr
    assert newcomer.has_user("user00")


def test_a_store_is_followed_with_no_config(published, folder, signing_key, whosit):
    origin = ["--from", folder, "--trusted-key", f"{signing_key}.pub"]
    assert whosit.ok("exec", *origin, "--", "id", "-u", "user07") == "2007\n"
    assert "generation 1 installed" in whosit.ok("sync", *origin)
    assert f"follows      {folder}" in whosit.ok("status")


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ('[store]\nurl = "s"\n[follow]\n', "needs the publisher's public key"),
        ('[store]\nurl = "s"\n[follow]\ntrusted_keys = ["ed25519:x"]\n', ":4: trusted_keys: not a"),
        ("[follow]\nunsigned = true\n", "add `[store]`"),
        ('[store]\nurl = "s"\n', "add `[publish]` or `[follow]`"),
        ('[[source]]\nfrom = "x"\n[publish]\n', "a publisher needs `key_file`"),
        (
            '[[source]]\nfrom = "x"\n[store]\nurl = "https://x"\n[publish]\nunsigned = true\n',
            ":4: url: a web server cannot be written to",
        ),
        (
            '[[source]]\nfrom = "x"\n[store]\nurl = "s"\n[follow]\nunsigned = true\n',
            "remove `[[source]]` or `[follow]`",
        ),
    ],
)
def test_tables_that_do_not_go_together_are_refused(store, whosit, tmp_path, config, words):
    (tmp_path / "whosit.toml").write_text(config)
    status, stdout, _ = whosit("config", "check", tmp_path / "whosit.toml")
    assert status == FAILED
    assert words in stdout
