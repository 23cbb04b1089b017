"""initgroups_dyn appends to a list that the caller has begun."""

import pytest

from accounts import ALICE, BOB, Accounts
from harness.commands import output

UNAVAILABLE, NOT_FOUND, SUCCESS = -1, 0, 1
GIDS = list(range(30000, 30100))
DIRECTORY = Accounts([ALICE, BOB], [f"group{gid}:*:{gid}:alice" for gid in GIDS])


@pytest.fixture(scope="module")
def initgroups(compile_program):
    program = compile_program("initgroups")
    # With these, glibc notices a write past the end of a block when the block is freed.
    heap_checks = {"LD_PRELOAD": "libc_malloc_debug.so.0", "MALLOC_CHECK_": "3"}

    def initgroups(name, size, limit, earlier):
        printed = output(program, name, size, limit, *earlier, env=heap_checks)
        status, size, *gids = map(int, printed.split())
        return status, size, gids

    return initgroups


@pytest.mark.parametrize("limit", [-1, 0])
@pytest.mark.parametrize("size", [2, 3, 16, 101, 102, 1000])
def test_list_grows_to_hold_every_group(initgroups, sync, size, limit):
    sync(DIRECTORY)

    status, _, gids = initgroups("alice", size, limit, [10001, 27])

    assert (status, gids[:2], sorted(gids[2:])) == (SUCCESS, [10001, 27], GIDS)


@pytest.mark.parametrize(("size", "limit"), [(1, 1), (1, 2), (1, 17), (8, 8), (8, 100), (64, 5)])
def test_list_stops_at_the_limit(initgroups, sync, size, limit):
    sync(DIRECTORY)

    status, new_size, gids = initgroups("alice", size, limit, [10001])

    assert (status, gids[0], len(gids), len(set(gids))) == (SUCCESS, 10001, limit, limit)
    assert set(gids[1:]) <= set(GIDS)
    assert new_size <= max(size, limit)


def test_primary_group_is_not_repeated(initgroups, sync):
    sync(DIRECTORY)

    _, _, gids = initgroups("alice", 1, -1, [GIDS[50]])

    assert sorted(gids) == GIDS


def test_list_is_left_alone_when_there_is_nothing_to_add(initgroups, sync):
    assert initgroups("alice", 4, -1, [10001]) == (UNAVAILABLE, 4, [10001])
    sync(DIRECTORY)
    assert initgroups("nosuch", 4, -1, [10001]) == (NOT_FOUND, 4, [10001])
    assert initgroups("bob", 4, -1, [20001]) == (SUCCESS, 4, [20001])
