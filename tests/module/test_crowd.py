"""Threads and forks that look in all maps, while generations are swapped."""

import pytest

from harness.commands import MEMCHECK
from harness.machine import NSSWITCH


def generation(number, users):
    """The maps that programs/crowd.c expects."""
    names = [f"user{at}" for at in range(users)]
    return {
        "passwd": [
            f"{name}:*:{uid}:{uid}:{number}:/home/{name}:/bin/sh{number}"
            for uid, name in enumerate(names, 10000)
        ],
        "group": [f"all:*:20000:{','.join(names)}"],
        "shadow": [f"{name}:$6${number}:{number}::::::" for name in names],
        # The guard would hold the removal of every member.
        "netgroup": ["all " + " ".join(f"({number},{name},)" for name in names), "stays (a,,)"],
    }


@pytest.mark.parametrize(
    ("wrapper", "users", "swaps"),
    [pytest.param([], 200, 200, id="native"), pytest.param(MEMCHECK, 10, 8, id="memcheck")],
)
def test_answers_are_right_and_nothing_leaks(
    compile_program, start, sync_maps, wrapper, users, swaps
):
    NSSWITCH.write_text("passwd: whosit\ngroup: whosit\nshadow: whosit\nnetgroup: whosit\n")
    sync_maps(**generation(0, users))
    process = start([*wrapper, compile_program("crowd", "-pthread", "-g"), str(users)])
    for number in range(1, swaps + 1):
        sync_maps(**generation(number, users))
        assert process.ask(number) == "seen"
    assert process.ask("stop") == "stopped"

    assert process.state_mappings() == ["counter", "snapshot"]
    # valgrind has descriptors of its own.
    assert wrapper or process.descriptors() == ["0", "1", "2"]
    assert process.finish() == 0
