"""The limits that whosit must keep at 100,000 users and a million memberships."""

from statistics import median

from .crowd import FOLLOWERS
from .errors import SetupFailed
from .fleet import FleetResults
from .gateway import CONNECTIONS, GatewayResults
from .lookups import CALLS, ID, LISTING, Contender
from .nsscache import FIRST_UPDATE, HTTP, LATER_UPDATE, LDAP, NSSCACHE, NsscacheResults
from .results import Target
from .scale import ScaleResults
from .swaps import SwapResults
from .sync import LDAPSEARCH, SYNCS, Rounds, SyncResults

MIB = 1 << 20


def for_lookups(peers: dict[str, Contender]) -> list[Target]:
    if not (whosit := peers.get("whosit")):
        return []
    users = _ratios(whosit, peers["floor"], "getpwnam", "getpwuid", "miss")
    groups = _ratios(whosit, peers["floor"], "getgrgid", "getgrouplist")
    targets = [
        Target("User lookups and a miss", users, 1.3, "x floor"),
        Target("Group lookups", groups, 1.5, "x floor"),
    ]
    if files := peers.get("files"):
        listing = _ratios(whosit, files, LISTING)[LISTING]
        targets.append(Target("Listing all users", {"": listing}, 1, "x files"))
    return targets


def for_id(whosit: Contender, sssd: Contender) -> list[Target]:
    ratio = _ratios(whosit, sssd, ID)[ID]
    return [Target("A whole `id` process, for a new user", {"": ratio}, 1, "x warm SSSD")]


def for_sync(results: SyncResults) -> list[Target]:
    times = _shares(results.rounds, SYNCS, LDAPSEARCH)
    return [
        Target("A full sync", times, 1.1, "x ldapsearch"),
        Target("Peak memory of a sync", {"": results.peak_bytes(*SYNCS) / MIB}, 120, "MiB"),
        Target("The snapshot", {"": results.snapshot_bytes / MIB}, 32, "MiB"),
    ]


def for_scale(results: ScaleResults) -> list[Target]:
    floor, small, large = results
    at, unit = f"At {large.users:,} users", f"x at {small.users:,}"
    times = {_kind(it): large.syncs.seconds(it) / small.syncs.seconds(it) for it in SYNCS}
    peaks = {_kind(it): large.syncs.peak_bytes(it) / small.syncs.peak_bytes(it) for it in SYNCS}
    return [
        Target(f"{at}: a full sync", times, 12, unit),
        Target(f"{at}: its peak memory", peaks, 12, unit),
        Target(f"{at}: lookups", _ratios(large.lookups, small.lookups, *CALLS), 1.5, unit),
        Target(
            f"{at}: lookups, to the floor", _ratios(large.lookups, floor, *CALLS), 1.5, "x floor"
        ),
    ]


def for_fleet(results: FleetResults) -> list[Target]:
    search = median(results.seconds[LDAPSEARCH])
    times = {step.lower(): median(results.seconds[step]) / search for step in results.delta_bytes}
    largest_delta = max(max(sizes) for sizes in results.delta_bytes.values())
    crowd: dict[str, float] = {
        "left behind": FOLLOWERS - results.delivery.reached,
        "LDAP queries added": results.queries_with_crowd - results.queries_alone,
    }
    idle = results.footprints["follower"].private_bytes
    return [
        Target("One change, from LDAP to libc on a follower", times, 1 / 3, "x ldapsearch"),
        Target("Its delta", {"": largest_delta / 1024}, 4, "KiB"),
        Target(f"With {FOLLOWERS:,} more followers", crowd, 0, ""),
        Target("Private memory of an idle follower", {"": idle / MIB}, 10, "MiB"),
    ]


def for_swaps(results: SwapResults) -> list[Target]:
    def growth(measure: str) -> float:
        trends = (results.trend(process, measure) for process in results.footprints)
        return max(last - first for first, last in trends)

    handles = {"descriptors": growth("descriptors"), "mapped files": growth("mapped_files")}
    return [
        Target("Growth of memory in the swaps", {"": growth("private_bytes") / MIB}, 1, "MiB"),
        Target("Other growth in the swaps", handles, 0, ""),
    ]


def for_nsscache(results: NsscacheResults) -> list[Target]:
    return [
        Target(
            f"The cache files, from {source}",
            _shares(results[source], (FIRST_UPDATE, LATER_UPDATE), NSSCACHE),
            limit,
            "x nsscache",
        )
        for source, limit in ((LDAP, 1 / 4), (HTTP, 1 / 10))
    ]


def for_sockets(whosit: Contender, nscd: Contender) -> list[Target]:
    return [Target("Lookups through the socket", _ratios(whosit, nscd, *CALLS), 1, "x nscd")]


def for_gateway(results: GatewayResults) -> list[Target]:
    lost = {
        series.label: 100 * (1 - series.ratio())
        for series in results.series
        if series.connections == CONNECTIONS
    }
    return [Target("Request rate lost in the gateway", lost, 10, "%")]


def _ratios(ours: Contender, theirs: Contender, *columns: str) -> dict[str, float]:
    for column in columns:
        if not theirs.rounds[column]:
            raise SetupFailed(f"{theirs.peer.label} gave up, so {column} has no ratio")
    return {column: ours.ratio_to(theirs, column) for column in columns}


def _shares(rounds: Rounds, steps: tuple[str, ...], peer: str) -> dict[str, float]:
    seconds = {step: median(usage.seconds for usage in usages) for step, usages in rounds.items()}
    return {_kind(step): seconds[step] / seconds[peer] for step in steps}


def _kind(step: str) -> str:
    """The step without its command."""
    return step.partition(", ")[2]
