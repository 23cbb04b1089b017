"""whosit's nscd socket beside glibc's nscd, when that too is asked through its socket."""

from pathlib import Path

from . import lookups
from .directory import Directory
from .lookups import LARGEST_GROUP, Contender
from .peers import SOCKET_PEERS

WHOLE_GROUP_TIMES = 500


def measure_sockets(work: Path, directory: Directory, rounds: int) -> list[Contender]:
    """whosit comes first. A wrong answer of its own ends the part."""
    contenders = [
        Contender(name, peer.start(work / name, directory), peer)
        for name, peer in SOCKET_PEERS.items()
    ]
    lookups.measure_calls(contenders, rounds)
    lookups.measure_throughput(contenders, rounds)
    lookups.measure_large(contenders, directory)
    whosit = contenders[0]
    question = whosit.questions.about_group(directory.largest_group())
    whosit.ask(LARGEST_GROUP, "getgrgid", [question] * WHOLE_GROUP_TIMES, seconds=3600)
    return contenders
