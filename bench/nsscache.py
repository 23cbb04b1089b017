"""Interleaved rounds of a full update by nsscache and by whosit, from LDAP and from HTTP."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from . import changes, slapd
from .daemon import Daemon, listens
from .directory import Directory
from .errors import NoAnswer, SetupFailed, WhositFailed
from .peers import NSSCACHE_CONF, STATE, Host
from .probe import Probe
from .questions import Questions
from .root import Root
from .rounds import in_turn
from .sync import Rounds, Usage, timed

LDAP, HTTP = "LDAP", "HTTP"
NSSCACHE = "nsscache update --full"
FIRST_UPDATE = "whosit nsscache update --full, empty state"
LATER_UPDATE = "whosit nsscache update --full, one entry changed"
PLAIN_SYNC = "whosit sync, one entry changed"

UPDATE = ("nsscache", "update", "--full")
COMMANDS = {
    NSSCACHE: UPDATE,
    FIRST_UPDATE: ("whosit", *UPDATE),
    LATER_UPDATE: ("whosit", *UPDATE),
    PLAIN_SYNC: ("whosit", "sync", "--config", NSSCACHE_CONF),
}
WEB_ADDRESS = ("127.0.0.1", 8080)
INDEX_SAMPLE = 500

# For each source, each command's rounds.
NsscacheResults = dict[str, Rounds]


def measure_nsscache(work: Path, directory: Directory, rounds: int) -> NsscacheResults:
    web = work / "web"
    web.mkdir()
    results: NsscacheResults = {}
    _start_web_server(web)
    for source in (LDAP, HTTP):
        directory.save(web)
        theirs = _host(work / f"nsscache-{source}", directory, source)
        ours = _host(work / f"whosit-{source}", directory, source)
        timed(ours, COMMANDS[FIRST_UPDATE])
        results[source] = {step: [] for step in COMMANDS}
        for number in range(rounds):
            for step in in_turn(list(COMMANDS), number):
                _change_user(directory, number, web if source == HTTP else None)
                host = theirs if step == NSSCACHE else ours
                results[source][step].append(_run(host, step))
    return results


def _host(folder: Path, directory: Directory, source: str) -> Host:
    host = Host(Root(folder), directory)
    host.configure(NSSCACHE_CONF)
    config = folder / NSSCACHE_CONF.lstrip("/")
    config.write_text(config.read_text().replace("source = ldap", f"source = {source.lower()}"))
    return host


def _change_user(directory: Directory, index: int, web: Path | None) -> None:
    """So that no run can pass its check with the files of the one before."""
    slapd.modify(changes.set_gecos(directory, index, f"{directory.users[index].gecos} Jr").ldif)
    if web:
        directory.save(web)


def _run(host: Host, step: str) -> Usage:
    if step == FIRST_UPDATE:
        shutil.rmtree(host.root.path / STATE)
        for file in (host.root.path / "etc").glob("[pg]*.cache*"):
            file.unlink()
    host.root.use("files")
    # Otherwise one command's fsync waits for what another has left unwritten.
    os.sync()
    try:
        usage = timed(host, COMMANDS[step])
        _check_entries(host, step)
        if step != PLAIN_SYNC:
            _check_indexes(host, step)
    except (WhositFailed, NoAnswer) as error:
        raise (SetupFailed if step == NSSCACHE else WhositFailed)(str(error)) from error
    return usage


def _check_entries(host: Host, step: str) -> None:
    """Every user and group, in the cache files or, after a plain sync, in the snapshot."""
    folder = host.root.path / "tmp"
    for name in ("passwd", "group"):
        command = ("whosit", "get", name) if step == PLAIN_SYNC else ("cat", f"/etc/{name}.cache")
        (folder / name).write_bytes(subprocess.check_output(host.root.command(*command)))
    if _contents(Directory.load(folder)) != _contents(host.directory):
        raise WhositFailed(f"after `{step}` the entries are not the directory's")


def _contents(directory: Directory) -> tuple[object, object]:
    groups = [(group.name, group.gid, sorted(group.members)) for group in directory.groups]
    return sorted(directory.users), sorted(groups)


def _check_indexes(host: Host, step: str) -> None:
    directory, questions = host.directory, Questions(host.directory)
    users = directory.users[:: len(directory.users) // INDEX_SAMPLE]
    groups = directory.groups[:: max(len(directory.groups) // INDEX_SAMPLE, 1)]
    host.root.use("cache")
    probe = Probe(host.root)
    try:
        for call in ("getpwnam", "getpwuid", "getgrgid"):
            probe.ask(call, questions.about(call, users, groups)).check(f"{call} after `{step}`")
    finally:
        probe.close()


def _start_web_server(folder: Path) -> None:
    address, port = WEB_ADDRESS
    command = [sys.executable, "-m", "http.server", "-b", address, "-d", str(folder), str(port)]
    Daemon(command, folder.with_name("web.log"), listens(address, port))
