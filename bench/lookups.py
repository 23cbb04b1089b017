"""Interleaved rounds of lookups on every peer."""

from collections import Counter, defaultdict
from collections.abc import Callable
from statistics import median

from .directory import Directory
from .errors import NoAnswer, SetupFailed, WhositFailed
from .keys import KeySource, typical_user
from .peers import PEERS, Host, Keys, Peer
from .probe import Probe, Reply
from .questions import FloorQuestions, Questions
from .rounds import in_turn

CALLS = ("getpwnam", "getpwuid", "getgrgid", "getgrouplist", "miss")
ID, LARGEST_GROUP, LISTING = "id", "largest group", "all users"
THREADS = {"1 thread": 1, "2 threads": 2}

ROUND_SECONDS = 0.03
WARM_UP_SECONDS = 0.1
LARGE_ROUNDS = 7
# A process keeps its memory layout, lucky or not, for life.
ROUNDS_PER_PROCESS = 8


class Contender:
    """One peer, its probe, and what has been measured of it, by column."""

    def __init__(self, name: str, host: Host, peer: Peer | None = None) -> None:
        self.name = name
        self.peer = peer or PEERS[name]
        self.host = host
        self.questions = (FloorQuestions if name == "floor" else Questions)(host.directory)
        self.keys = KeySource(self.peer.keys, self.questions)
        self.rounds: defaultdict[str, list[Reply]] = defaultdict(list)
        self.checked: Counter[str] = Counter()
        self.wrong: Counter[str] = Counter()
        self.gave_up: dict[str, str] = {}
        self._probe = Probe(host.root)

    def median_ns(self, column: str) -> float:
        return median(reply.median_ns for reply in self.rounds[column])

    def ratio_to(self, floor: "Contender", column: str) -> float:
        """Taken round by round, because a shared machine's speed changes within seconds."""
        pairs = zip(self.rounds[column], floor.rounds[column], strict=False)
        return median(ours.median_ns / theirs.median_ns for ours, theirs in pairs)

    def calls_per_second(self, column: str) -> float:
        return median(reply.calls * 1e9 / reply.total_ns for reply in self.rounds[column])

    def renew_process(self) -> None:
        self._probe.close()
        self._probe = Probe(self.host.root)
        seconds = 3600 if self.peer.keys is Keys.WARM else WARM_UP_SECONDS
        for call in CALLS:
            self.ask(call, call, self.keys.warm_up(call), seconds)

    def measure(
        self,
        column: str,
        operation: str,
        questions: list[bytes],
        seconds: float = ROUND_SECONDS,
        threads: int = 1,
    ) -> None:
        if reply := self.ask(column, operation, questions, seconds, threads):
            self.rounds[column].append(reply)

    def ask(
        self, column: str, operation: str, questions: list[bytes], seconds: float, threads: int = 1
    ) -> Reply | None:
        if self.gave_up or not questions:
            return None
        try:
            reply = self._probe.ask(operation, questions, seconds, threads)
        except NoAnswer as error:
            if self.name == "whosit":
                raise WhositFailed(f"{column}: {error}") from error
            self.gave_up[column] = str(error)
            # A daemon that is still at work would slow the others.
            self.close()
            self.host.stop()
            return None
        if self.name == "whosit":
            reply.check(column)
        if reply.wrong and self.name == "floor":
            raise SetupFailed("the constant module did not give its constants")
        self.checked[column] += reply.calls
        self.wrong[column] += reply.wrong
        return reply

    def close(self) -> None:
        self._probe.close()


def measure_calls(contenders: list[Contender], rounds: int) -> None:
    for number in range(rounds):
        order = in_turn(contenders, number)
        if number % ROUNDS_PER_PROCESS == 0:
            for contender in order:
                contender.renew_process()
        for call in CALLS:
            for contender in order:
                contender.measure(call, call, contender.keys.draw(call))


def measure_throughput(contenders: list[Contender], rounds: int) -> None:
    repeatable = [each for each in contenders if each.peer.keys is not Keys.COLD]
    for number in range(rounds):
        for column, threads in THREADS.items():
            for contender in in_turn(repeatable, number):
                contender.measure(
                    column, "getpwnam", contender.keys.draw("getpwnam"), threads=threads
                )


def measure_large(contenders: list[Contender], directory: Directory) -> None:
    """The largest group comes last, since it is the likeliest to bring a peer down."""
    user, group = typical_user(directory), directory.largest_group()
    listers = [each for each in contenders if each.peer.lists_users]
    _repeat(listers, LISTING, "getpwent", Questions.listing)
    _repeat(contenders, ID, "id", lambda questions: questions.about_user("id", user))
    _repeat(contenders, LARGEST_GROUP, "getgrgid", lambda questions: questions.about_group(group))


def _repeat(
    contenders: list[Contender], column: str, operation: str, make: Callable[[Questions], bytes]
) -> None:
    if not contenders:
        return
    asked = [(contender, [make(contender.questions)]) for contender in contenders]
    for contender, question in asked:
        if contender.peer.keys is Keys.COLD:
            contender.measure(column, operation, question)
        else:
            contender.ask(column, operation, question, ROUND_SECONDS)
    for number in range(LARGE_ROUNDS):
        for contender, question in in_turn(asked, number):
            if contender.peer.keys is not Keys.COLD:
                contender.measure(column, operation, question * 100)
