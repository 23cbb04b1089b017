"""The command line of bench/run."""

import argparse
from dataclasses import dataclass

from .peers import PEERS
from .targets import USERS

MIN_USERS = 1000
LOOKUP_ROUNDS = 42
SYNC_ROUNDS = 6

EPILOG = """\
environment:
  WHOSIT_BIN    measure this binary instead of building one
  WHOSIT_CACHE  where the Debian root and the directories are kept (~/.cache/whosit)

exit status:
  0 every target met, 1 whosit answered wrongly or failed, 2 could not run, 3 a target missed
"""


@dataclass
class Options:
    users: int
    peers: list[str]
    lookup_rounds: int
    sync_rounds: int


def parse(arguments: list[str]) -> Options:
    """A part that is left out has no rounds."""
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description="Measure whosit beside its peers, and print the results as Markdown.",
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--users", metavar="N", type=int, default=USERS, help=f"default {USERS}")
    parser.add_argument(
        "--peers",
        metavar="A,B",
        default=",".join(PEERS),
        help=f"any of {', '.join(PEERS)}; default all; the floor is always measured",
    )
    parser.add_argument(
        "--rounds",
        metavar="N",
        type=int,
        help=f"default {LOOKUP_ROUNDS} for lookups and {SYNC_ROUNDS} for sync;"
        " half as many when --peers leaves some out",
    )
    parser.add_argument("--only", choices=("lookups", "sync"))
    given = parser.parse_args(arguments)

    chosen = {"floor", *given.peers.split(",")}
    if unknown := chosen - PEERS.keys():
        parser.error(f"unknown peer `{min(unknown)}`; choose from {', '.join(PEERS)}")
    if given.users < MIN_USERS:
        parser.error(f"--users must be at least {MIN_USERS}")
    if given.rounds is not None and given.rounds < 1:
        parser.error("--rounds must be at least 1")
    # A run with fewer peers is for tuning, and should be quick.
    divisor = 1 if chosen == PEERS.keys() else 2
    lookup_rounds = given.rounds or LOOKUP_ROUNDS // divisor
    sync_rounds = given.rounds or SYNC_ROUNDS // divisor
    if given.only == "sync":
        if "whosit" not in chosen:
            parser.error("--only sync needs whosit among the peers")
        return Options(given.users, ["whosit"], 0, sync_rounds)
    syncs = "whosit" in chosen and given.only is None
    peers = [name for name in PEERS if name in chosen]
    return Options(given.users, peers, lookup_rounds, sync_rounds if syncs else 0)
