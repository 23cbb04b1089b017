"""Whatever is on the disk, the module's host neither crashes nor hangs, and nobody becomes root."""

import random

import pytest

from accounts import ALICE, SMALL, small_with_gecos
from harness.machine import COUNTER, SNAPSHOT
from process import answers
from state import NOT_FILES, advance_counter, plant

HEADER_LEN = 64
FORBIDDEN_IDS = {"0", "4294967295"}
REQUESTS = [
    *SMALL.requests(),
    *(f"{verb} {number}" for verb in ["pwuid", "grgid"] for number in sorted(FORBIDDEN_IDS)),
    "pwnam nosuch",
    "pwnam alice@nosuch",
]

BAD_SNAPSHOTS = {
    **{name: lambda _, create=create: create for name, create in NOT_FILES.items()},
    "empty": lambda good: b"",
    "header only": lambda good: good[:HEADER_LEN],
    "one byte short": lambda good: good[:-1],
    "one byte long": lambda good: good + b"\0",
    "zeros": lambda good: bytes(len(good)),
    "text": lambda good: f"{ALICE}\n".encode() * 20,
    "bad section table": lambda good: overwritten(good, HEADER_LEN, b"\xff" * 16),
}


@pytest.fixture
def good(sync):
    sync(SMALL)
    return SNAPSHOT.read_bytes()


@pytest.mark.parametrize("kind", BAD_SNAPSHOTS)
def test_bad_file_is_unavailable_to_a_new_process(lookup, good, kind):
    plant(SNAPSHOT, BAD_SNAPSHOTS[kind](good))

    got = answers(lookup, ["pwnam alice", "grgid 20001", "groups 10001 alice", "pwent"])

    assert got == ["error ENOENT", "error ENOENT", "10001", "end"]


@pytest.mark.parametrize("kind", BAD_SNAPSHOTS)
def test_bad_file_leaves_the_last_good_mapping_in_use(lookup, start, sync, kind):
    newer = small_with_gecos("newer")
    sync(newer)
    newer_snapshot = SNAPSHOT.read_bytes()
    sync(SMALL)
    process = start(lookup)
    assert process.ask("pwnam alice") == ALICE

    plant(SNAPSHOT, BAD_SNAPSHOTS[kind](newer_snapshot))
    advance_counter()
    assert {process.ask("pwnam alice") for _ in range(50)} == {ALICE}
    assert process.state_mappings() == ["counter", "snapshot"]
    assert process.descriptors() == ["0", "1", "2"]

    plant(SNAPSHOT, newer_snapshot)
    advance_counter()
    assert process.ask("pwnam alice") == newer.passwd[0]


BAD_COUNTERS = NOT_FILES | {
    "empty": b"",
    "short": b"\2\0\0",
    "odd": b"\xff" * 8,
    "long": bytes(9999),
}


@pytest.mark.parametrize("kind", BAD_COUNTERS)
def test_bad_counter_does_not_stop_lookups(lookup, good, kind):
    expected = answers(lookup, REQUESTS)
    assert expected[0] == ALICE

    plant(COUNTER, BAD_COUNTERS[kind])

    assert answers(lookup, REQUESTS) == expected


def test_every_truncation_is_refused(lookup, good):
    for length in range(len(good)):
        plant(SNAPSHOT, good[:length])
        assert answers(lookup, ["pwnam alice"]) == ["error ENOENT"], f"{length} bytes"


def test_every_change_to_the_header_is_refused(lookup, good):
    for offset in range(HEADER_LEN):
        plant(SNAPSHOT, overwritten(good, offset, bytes([good[offset] ^ 1])))
        assert answers(lookup, ["pwnam alice"]) == ["error ENOENT"], f"byte {offset}"


def test_random_files_are_refused(lookup, good):
    for seed in range(100):
        rng = random.Random(seed)
        plant(SNAPSHOT, good[: rng.choice([0, 8, 12])] + rng.randbytes(rng.randrange(10000)))
        assert answers(lookup, ["pwnam alice"]) == ["error ENOENT"], f"seed {seed}"


@pytest.mark.parametrize("patch", [b"\0", b"\xff", b"\0" * 4, b"\xff" * 4], ids=bytes.hex)
def test_no_extreme_value_anywhere_in_the_body_does_harm(lookup, good, patch):
    files = {
        f"offset {offset}": overwritten(good, offset, patch)
        for offset in range(HEADER_LEN, len(good))
    }
    assert_harmless(lookup, files)


def test_no_random_damage_to_the_body_does_harm(lookup, good):
    def damaged(rng):
        file = good
        for _ in range(rng.choice([1, 2, 5, 20])):
            # Bytes from elsewhere in the file look like real offsets and lengths.
            start, length = rng.randrange(len(good)), rng.choice([1, 1, 2, 4, 8, 64])
            patch = rng.choice([rng.randbytes(length), good[start : start + length]])
            file = overwritten(file, rng.randrange(body_start(good), len(good)), patch)
        return file

    assert_harmless(lookup, {f"seed {seed}": damaged(random.Random(seed)) for seed in range(2000)})


def body_start(snapshot):
    """Where the table of sections ends, and with it the part that readers verify."""
    return HEADER_LEN + 16 * int.from_bytes(snapshot[12:16], "little")


def overwritten(file, offset, patch):
    return (file[:offset] + patch + file[offset + len(patch) :])[: len(file)]


def assert_harmless(lookup, files):
    undamaged, reached_the_parser = answers(lookup, REQUESTS), False
    for label, file in files.items():
        plant(SNAPSHOT, file)
        try:
            got = answers(lookup, REQUESTS, timeout=60)
            for request, answer in zip(REQUESTS, got, strict=True):
                assert not FORBIDDEN_IDS & set(ids_in(request, answer)), f"{request}: {answer}"
        except Exception as error:
            error.add_note(f"the damage was made with {label}")
            raise
        reached_the_parser |= got != undamaged and ALICE in got
    assert reached_the_parser, "every file was refused whole, so nothing was tested"


def ids_in(request, answer):
    if request.startswith("groups "):
        return answer.split()
    return answer.split(":")[2 : 4 if request.startswith("pw") else 3]
