"""Results as Markdown, ready for docs/performance.md."""

from statistics import median

from . import keys
from .directory import Directory
from .lookups import CALLS, ID, LARGEST_GROUP, LISTING, THREADS, Contender
from .peers import Keys
from .sync import LDAPSEARCH, SyncResults
from .targets import MIB, USERS, Target

KEY_LABELS = {Keys.WHOLE: "all", Keys.WARM: f"up to {keys.WARM_KEYS}", Keys.COLD: "each once"}


def setting(facts: dict[str, str]) -> str:
    lines = "\n".join(f"- {name}: {value}" for name, value in facts.items())
    return f"### Setting\n\n{lines}\n"


def calls(contenders: list[Contender], floor: Contender) -> str:
    def cell(contender: Contender, call: str) -> str:
        text = _time(contender, call, 1e3)
        if contender is floor or not contender.rounds[call]:
            return text
        return f"{text} ({_figure(contender.ratio_to(floor, call))}x)"

    rows = [
        [each.peer.label, KEY_LABELS[each.peer.keys], *(cell(each, call) for call in CALLS)]
        for each in contenders
    ]
    caption = "Median microseconds per call, and the median ratio to the floor in the same round."
    return _section("Lookups", caption, ["Peer", "Keys", *CALLS], rows)


def large(contenders: list[Contender], directory: Directory) -> str:
    def rate(contender: Contender, column: str) -> str:
        if not contender.rounds[column]:
            return "-"
        return _figure(contender.calls_per_second(column) / 1e3)

    groups = len(directory.gids[keys.typical_user(directory).name])
    header = [
        "Peer",
        f"`id`, {groups} groups",
        f"Group of {len(directory.largest_group().members):,}",
        "All users",
        *THREADS,
    ]
    rows = [
        [
            each.peer.label,
            *(_time(each, column, 1e6) for column in (ID, LARGEST_GROUP, LISTING)),
            *(rate(each, column) for column in THREADS),
        ]
        for each in contenders
    ]
    caption = "Milliseconds; the last two columns are thousands of getpwnam calls a second."
    return _section("Processes, large answers and threads", caption, header, rows)


def answers(contenders: list[Contender]) -> str:
    def faults(contender: Contender) -> str:
        found = [f"{column}: {count:,}" for column, count in contender.wrong.items() if count]
        found += [f"{column}: {reason}" for column, reason in contender.gave_up.items()]
        return "; ".join(found) or "0"

    rows = [[each.peer.label, f"{each.checked.total():,}", faults(each)] for each in contenders]
    caption = "Every answer is compared with the generated directory, in warm-ups too."
    return _section("Answers", caption, ["Peer", "Checked", "Wrong"], rows)


def sync(results: SyncResults) -> str:
    baseline = median(usage.seconds for usage in results.rounds[LDAPSEARCH])
    rows = []
    for step, usages in results.rounds.items():
        seconds = [usage.seconds for usage in usages]
        rows.append(
            [
                step,
                _figure(median(seconds)),
                f"{_figure(min(seconds))} to {_figure(max(seconds))}",
                f"{median(seconds) / baseline:.2f}x",
                f"{median(usage.cpu_seconds for usage in usages):.2f}",
                _figure(max(usage.peak_bytes for usage in usages) / MIB),
            ]
        )
    caption = (
        f"Median of {len(results.rounds[LDAPSEARCH])} rounds."
        f" The snapshot takes {_figure(results.snapshot_bytes / MIB)} MiB."
    )
    header = ["Command", "Seconds", "Range", "Ratio", "Client CPU, s", "Peak RSS, MiB"]
    return _section("Sync", caption, header, rows)


def verdicts(targets: list[Target], users: int) -> str:
    rows = [
        [
            target.name,
            f"{target.measured:.2f} {target.unit}",
            f"{target.limit:g}",
            "met" if target.met() else "**missed**",
        ]
        for target in targets
    ]
    caption = f"The limits are set for {USERS:,} users"
    caption += "." if users == USERS else f", but this run had {users:,}."
    return _section("Targets", caption, ["Target", "Measured", "At most", "Result"], rows)


def _time(contender: Contender, column: str, unit_ns: float) -> str:
    if not contender.rounds[column]:
        return "no answer" if column in contender.gave_up else "-"
    text = _figure(contender.median_ns(column) / unit_ns)
    return f"{text}, wrong" if any(reply.wrong for reply in contender.rounds[column]) else text


def _figure(value: float) -> str:
    """Three significant digits, without an exponent."""
    exponent = int(f"{value:.2e}".partition("e")[2])
    return f"{round(value, 2 - exponent):,.{max(2 - exponent, 0)}f}"


def _section(title: str, caption: str, header: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    lines.insert(1, "|---|" + "--:|" * (len(header) - 1))
    return f"### {title}\n\n{caption}\n\n" + "\n".join(lines) + "\n"
