"""The measurements of each part, as Markdown. The ratios are among the targets."""

from statistics import median

from . import keys
from .crowd import FOLLOWERS
from .directory import Directory
from .fleet import FleetResults
from .gateway import DIRECT, GATEWAY, GatewayResults
from .lookups import CALLS, ID, LARGEST_GROUP, LISTING, THREADS, Contender
from .markdown import figure, table
from .nsscache import NSSCACHE, NsscacheResults
from .peers import Keys
from .processes import IdResults
from .scale import ScaleResults
from .swaps import THREADS as SWAP_THREADS
from .swaps import SwapResults
from .sync import LDAPSEARCH, SYNCS, Rounds, SyncResults
from .targets import MIB

KEY_LABELS = {Keys.WHOLE: "all", Keys.WARM: f"up to {keys.WARM_KEYS}", Keys.COLD: "each once"}


def lookups(contenders: list[Contender], directory: Directory) -> str:
    rows = [
        [each.peer.label, KEY_LABELS[each.peer.keys], *(_time(each, call, 1e3) for call in CALLS)]
        for each in contenders
    ]
    calls = _section("Median microseconds per call.", ["Peer", "Keys", *CALLS], rows)
    return f"{calls}\n{_large(contenders, directory)}\n{_answers(contenders)}"


def sockets(contenders: list[Contender], directory: Directory) -> str:
    def whole(it: Contender) -> str:
        asked = it.checked[LARGEST_GROUP]
        return f"{asked - it.wrong[LARGEST_GROUP]:,} of {asked:,}"

    rows = [
        [
            each.peer.label,
            *(_time(each, call, 1e3) for call in CALLS),
            *(_rate(each, column) for column in THREADS),
            *(_time(each, column, 1e6) for column in (ID, LARGEST_GROUP)),
            whole(each),
        ]
        for each in contenders
    ]
    group = f"Group of {len(directory.largest_group().members):,}, ms"
    caption = (
        "Median microseconds per call; under the threads, thousands of getpwnam calls a second."
    )
    header = ["Peer", *CALLS, *THREADS, "`id`, ms", group, "Whole"]
    return _section(caption, header, rows)


def sync(results: SyncResults) -> str:
    caption = f"Median of {len(results.rounds[LDAPSEARCH])} rounds."
    return _commands(caption, results.rounds)


def scale(results: ScaleResults) -> str:
    sizes = results.small, results.large
    rows = [
        [
            f"{size.users:,}",
            f"{size.memberships:,}",
            *(figure(size.syncs.seconds(step)) for step in (LDAPSEARCH, *SYNCS)),
            figure(size.syncs.peak_bytes(*SYNCS) / MIB),
            figure(size.syncs.snapshot_bytes / MIB),
        ]
        for size in sizes
    ]
    header = ["Users", "Memberships", LDAPSEARCH, *SYNCS, "Peak RSS, MiB", "Snapshot, MiB"]
    syncs = _section("Median seconds.", header, rows)

    labelled = {results.floor.peer.label: results.floor}
    labelled |= {f"whosit, {size.users:,} users": size.lookups for size in sizes}
    rows = [[name, *(_time(it, call, 1e3) for call in CALLS)] for name, it in labelled.items()]
    calls = _section("Median microseconds per call.", ["Peer", *CALLS], rows)
    return f"{syncs}\n{calls}"


def id_processes(results: IdResults) -> str:
    rows = [
        [
            it.contender.peer.label,
            f"{it.users:,}",
            "-" if it.contender.name == "floor" else f"{it.members:,.0f}",
            _time(it.contender, ID, 1e6),
        ]
        for it in results.asked
    ]
    rounds = len(results.asked[0].contender.rounds[ID])
    caption = f"Median of {rounds} rounds. Each user has {results.groups} groups."
    return _section(caption, ["Peer", "Users", "Members of a user's groups", "Milliseconds"], rows)


def nsscache(results: NsscacheResults) -> str:
    return "\n".join(
        _commands(f"From {source}, median of {len(rounds[NSSCACHE])} rounds.", rounds)
        for source, rounds in results.items()
    )


def fleet(results: FleetResults) -> str:
    sizes = {step: f"{max(each):,}" for step, each in results.delta_bytes.items()}
    rows = [
        [step, *_times(seconds), sizes.get(step, "-")] for step, seconds in results.seconds.items()
    ]
    caption = (
        "From sending a change to slapd until libc on a follower shows it."
        f" Median of {len(results.seconds[LDAPSEARCH])} rounds."
    )
    header = ["Change", "Seconds", "Range", "Largest delta, bytes"]
    changes = _section(caption, header, rows)

    rows = [
        ["1", "-", "-", f"{results.queries_alone}"],
        [
            f"1, and {FOLLOWERS:,} simulated",
            f"{results.delivery.reached:,}",
            figure(results.delivery.seconds),
            f"{results.queries_with_crowd}",
        ],
    ]
    header = ["Followers", "Simulated ones reached", "Seconds to the last", "Searches at slapd"]
    crowd = _section("Many followers, and one modified user.", header, rows)

    rows = [
        [
            name.title(),
            *(figure(size / MIB) for size in (it.private_bytes, it.resident_bytes, it.peak_bytes)),
        ]
        for name, it in results.footprints.items()
    ]
    header = ["Process", "Private", "Resident", "Peak resident"]
    memory = _section("Memory in MiB, when idle after those rounds.", header, rows)
    return f"{changes}\n{crowd}\n{memory}"


def swaps(results: SwapResults) -> str:
    rows = [
        [
            name.title(),
            " to ".join(figure(size / MIB) for size in results.trend(name, "private_bytes")),
            "{:g} to {:g}".format(*results.trend(name, "descriptors")),
            "{:g} to {:g}".format(*results.trend(name, "mapped_files")),
        ]
        for name in results.footprints
    ]
    caption = (
        f"{results.lookups:,} lookups in {SWAP_THREADS} threads during {results.swaps:,} swaps, at"
        f" {results.users:,} users, and none was wrong.\nEach cell goes from the first quarter of"
        " the swaps to the last."
    )
    header = ["Process", "Private memory, MiB", "Descriptors", "Mapped files"]
    return _section(caption, header, rows)


def gateway(results: GatewayResults) -> str:
    rows = [
        [
            series.label,
            f"{series.connections}",
            *(figure(median(series.rates[contender])) for contender in (DIRECT, GATEWAY)),
            f"{min(series.ratios()):.0%} to {max(series.ratios()):.0%}",
            f"{median(series.client_shares):.0%}",
        ]
        for series in results.series
    ]
    caption = (
        f"Requests a second on Slurm {results.version}."
        f" Median of {len(results.series[0].ratios())} rounds."
    )
    header = ["Request", "Connections", "slurmrestd", "Gateway", "Kept in a round", "Client's CPU"]
    return _section(caption, header, rows)


def _large(contenders: list[Contender], directory: Directory) -> str:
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
            *(_rate(each, column) for column in THREADS),
        ]
        for each in contenders
    ]
    caption = "Milliseconds; the last two columns are thousands of getpwnam calls a second."
    return _section(caption, header, rows)


def _answers(contenders: list[Contender]) -> str:
    def faults(contender: Contender) -> str:
        found = [f"{column}: {count:,}" for column, count in contender.wrong.items() if count]
        found += [f"{column}: {reason}" for column, reason in contender.gave_up.items()]
        return "; ".join(found) or "0"

    rows = [[each.peer.label, f"{each.checked.total():,}", faults(each)] for each in contenders]
    caption = "Every answer is compared with the generated directory, in warm-ups too."
    return _section(caption, ["Peer", "Checked", "Wrong"], rows)


def _commands(caption: str, rounds: Rounds) -> str:
    rows = [
        [
            step,
            *_times([usage.seconds for usage in usages]),
            f"{median(usage.cpu_seconds for usage in usages):.2f}",
            figure(max(usage.peak_bytes for usage in usages) / MIB),
        ]
        for step, usages in rounds.items()
    ]
    header = ["Command", "Seconds", "Range", "Client CPU, s", "Peak RSS, MiB"]
    return _section(caption, header, rows)


def _time(contender: Contender, column: str, unit_ns: float) -> str:
    if not contender.rounds[column]:
        return "no answer" if column in contender.gave_up else "-"
    text = figure(contender.median_ns(column) / unit_ns)
    return f"{text}, wrong" if any(reply.wrong for reply in contender.rounds[column]) else text


def _rate(contender: Contender, column: str) -> str:
    return figure(contender.calls_per_second(column) / 1e3) if contender.rounds[column] else "-"


def _times(seconds: list[float]) -> list[str]:
    return [figure(median(seconds)), f"{figure(min(seconds))} to {figure(max(seconds))}"]


def _section(caption: str, header: list[str], rows: list[list[str]]) -> str:
    return f"{caption}\n\n{table(header, rows)}"
