"""The caller's buffer may have any size and alignment."""

import pytest

from accounts import ALICE, ALICE_GROUP, GPU, RESEARCH, SMALL
from harness.commands import output
from process import answers

LARGEST, ALIGNMENTS = 160, 8


@pytest.fixture(scope="module")
def buffers(compile_program):
    return compile_program("buffers")


@pytest.mark.parametrize(
    ("verb", "key", "entry"),
    [
        ("pwnam", "alice", ALICE),
        ("pwuid", "10001", ALICE),
        ("pwent", "-", ALICE),
        ("grnam", "research", RESEARCH),
        ("grgid", "20002", GPU),
        ("grent", "-", ALICE_GROUP),
    ],
)
def test_every_buffer_gets_erange_or_the_whole_answer(buffers, sync, verb, key, entry):
    sync(SMALL)

    rows = [line.split(" ", 2) for line in output(buffers, verb, key, LARGEST).splitlines()]

    for alignment in range(ALIGNMENTS):
        outcomes = [outcome for offset, _, outcome in rows if int(offset) == alignment]
        needed = outcomes.index(entry)
        assert needed > 0
        assert outcomes == ["ERANGE"] * needed + [entry] * (LARGEST + 1 - needed)


@pytest.mark.parametrize(("verb", "entries"), [("pwent", SMALL.passwd), ("grent", SMALL.group)])
def test_short_buffer_does_not_advance_enumeration(lookup, sync, verb, entries):
    sync(SMALL)

    got = answers(lookup, [f"{verb} 0", f"{verb} 12", verb] * len(entries) + [verb])

    expected = [answer for entry in entries for answer in ["error ERANGE", "error ERANGE", entry]]
    assert got == [*expected, "end"]
