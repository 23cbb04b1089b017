"""The command line of bench/run."""

import argparse
from dataclasses import dataclass

from .peers import PEERS

USERS = 100_000
MIN_USERS = 1000
SWAP_USERS = 10_000
# The parts, in the order in which they run, and the rounds of each. The swaps have none.
ROUNDS = {
    "lookups": 42,
    "id": 60,
    "sync": 9,
    "scale": 3,
    "fleet": 10,
    "swaps": 1,
    "nsscache": 3,
    "nscd": 24,
    "gateway": 12,
}

EPILOG = """\
environment:
  WHOSIT_BIN    measure this binary instead of building one
  WHOSIT_CACHE  holds the Debian root, the directories and the last results (~/.cache/whosit)

exit status:
  0 every target met, 1 whosit answered wrongly or failed, 2 could not run, 3 a target missed
"""


@dataclass
class Options:
    users: int
    peers: list[str]
    # Of the parts that are to run.
    rounds: dict[str, int]
    swap_users: int
    writes_docs: bool


def parse(arguments: list[str]) -> Options:
    parser = _parser()
    given = parser.parse_args(arguments)

    def choose(kind: str, listed: str, known: list[str]) -> list[str]:
        if unknown := set(listed.split(",")) - set(known):
            parser.error(f"unknown {kind} `{min(unknown)}`; choose from {', '.join(known)}")
        return [name for name in known if name in listed.split(",")]

    swap_users = min(given.users, SWAP_USERS) if given.swap_users is None else given.swap_users
    if min(given.users, swap_users) < MIN_USERS:
        parser.error(f"--users and --swap-users must be at least {MIN_USERS}")
    if given.rounds is not None and given.rounds < 1:
        parser.error("--rounds must be at least 1")
    peers = choose("peer", f"floor,{given.peers}", list(PEERS))
    parts = choose("part", given.only, list(ROUNDS))
    rounds = {part: given.rounds or ROUNDS[part] for part in parts}
    return Options(given.users, peers, rounds, swap_users, given.docs)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description="Measure whosit beside its peers, and print the results as Markdown.",
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "--docs",
        action="store_true",
        help="also write the tables and the chart in docs/, from the last results of each part",
    )
    parser.add_argument(
        "--only",
        metavar="A,B",
        default=",".join(ROUNDS),
        help=f"any of {', '.join(ROUNDS)}; default all",
    )
    parser.add_argument(
        "--peers",
        metavar="A,B",
        default=",".join(PEERS),
        help=f"in the lookups, any of {', '.join(PEERS)}; default all; always the floor",
    )
    parser.add_argument("--users", metavar="N", type=int, default=USERS, help=f"default {USERS}")
    parser.add_argument(
        "--swap-users",
        metavar="N",
        type=int,
        help=f"size of the directory in the swaps; default {SWAP_USERS}, or --users if less",
    )
    defaults = ", ".join(f"{part} {rounds}" for part, rounds in ROUNDS.items() if rounds > 1)
    parser.add_argument("--rounds", metavar="N", type=int, help=f"default {defaults}")
    return parser
