"""A process that keeps running while generations change under it."""

import pytest

from accounts import ALICE, GPU, RESEARCH, SMALL, Accounts, small_with_gecos
from harness.machine import COUNTER, SNAPSHOT, STATE, remove
from harness.polling import wait_for
from state import advance_counter, plant


def test_first_snapshot_is_seen_on_the_next_call(lookup, start, sync):
    process = start(lookup)
    assert process.ask("pwnam alice") == "error ENOENT"
    sync(SMALL)
    assert process.ask("pwnam alice") == ALICE


def test_new_generation_is_seen_on_the_next_call(lookup, start, sync):
    process = start(lookup)
    # So many that the look at the file, once a second, cannot be what notices them all.
    for number in range(30):
        directory = small_with_gecos(f"generation {number}")
        sync(directory)
        assert process.ask("pwnam alice") == directory.passwd[0]


def test_new_membership_shows_in_the_group_and_in_the_users_list(lookup, start, sync):
    sync(SMALL)
    process = start(lookup)
    assert process.ask("groups 20001 bob") == "20001"

    sync(SMALL._replace(group=[f"{GPU},bob" if line == GPU else line for line in SMALL.group]))

    assert process.ask("groups 20001 bob") == "20001 20002"
    assert process.ask("grnam gpu") == f"{GPU},bob"


@pytest.mark.parametrize("upset", [lambda: advance_counter(1), COUNTER.unlink], ids=["odd", "gone"])
def test_swap_is_seen_at_once_when_the_counter_cannot_tell(lookup, start, sync, upset):
    generations = {}
    for directory in [small_with_gecos("other"), SMALL]:
        sync(directory)
        generations[directory.passwd[0]] = SNAPSHOT.read_bytes()
    upset()
    process = start(lookup)

    for alice, snapshot in [*generations.items()] * 5:
        plant(SNAPSHOT, snapshot)
        assert process.ask("pwnam alice") == alice


def test_state_folder_may_be_replaced_counter_and_all(lookup, start, sync):
    sync(SMALL)
    process = start(lookup)
    assert process.ask("pwnam alice") == ALICE

    remove(STATE)
    assert process.ask("pwnam alice") == ALICE
    second, third = small_with_gecos("second"), small_with_gecos("third")
    sync(second)
    wait_for(lambda: process.ask("pwnam alice") == second.passwd[0], "the new folder to be seen")

    sync(third)
    assert process.ask("pwnam alice") == third.passwd[0]


@pytest.mark.parametrize(("verb", "database"), [("pwent", "passwd"), ("grent", "group")])
def test_enumeration_stays_on_one_generation(lookup, start, sync, verb, database):
    sync(SMALL)
    process = start(lookup)
    old = getattr(SMALL, database)
    assert process.ask(verb) == old[0]

    # Enough swaps for the generation that is being listed to be pruned from the disk, too.
    for number in range(30):
        passwd = ["aaron:*:10000:10001::/home/aaron:/bin/sh", *small_with_gecos(f"{number}").passwd]
        directory = Accounts(
            passwd, ["admins:*:20000:aaron", *SMALL.group[:2], f"{RESEARCH},aaron"]
        )
        sync(directory)
        assert process.ask("pwnam alice") == passwd[1]

    assert [process.ask(verb) for _ in old] == [*old[1:], "end"]
    process.ask(f"set{verb}")
    assert process.ask(verb) == getattr(directory, database)[0]


def test_ending_an_enumeration_lets_its_generation_go(lookup, start, sync):
    sync(SMALL)
    process = start(lookup)
    process.ask("pwent")
    sync(small_with_gecos("new"))
    process.ask("pwnam alice")
    assert process.state_mappings().count("snapshot") == 2

    process.ask("endpwent")

    assert process.state_mappings().count("snapshot") == 1
