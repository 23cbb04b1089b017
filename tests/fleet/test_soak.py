"""The directory changes all the time, while every server is killed, frozen and starved of disk.
Each answer of libc on a follower is that of a published generation, and all converge."""

import json
import random
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

import serving
from harness import ldif
from harness.churn import NO_GUARD, fresh_digest
from harness.commands import BINARY, output
from harness.polling import wait_for
from harness.servers import Nginx
from harness.slapd import SYNCPROV, Slapd
from soak import oracle
from soak.directory import RESIDENTS, Directory, stamp
from soak.faults import DirectoryVictim, Disk, Victim, waves

PARTS = Path(__file__).with_name("soak")

# Longer than the 40 ms within which `serve` gathers changes into one generation.
PACE = 0.05


class Reader:
    """One process for the whole soak, with a follower's state as the machine's."""

    def __init__(self, state, log):
        self._log = log
        command = [BINARY, "--state", state, "exec", "--", sys.executable, PARTS / "reader.py"]
        with log.open("w") as lines:
            self._process = subprocess.Popen([*command, *RESIDENTS], stdout=lines)
        self._lines, self._unfinished, self._tick = log.open(), "", -1

    def tick(self):
        """The latest that it has seen."""
        assert self._process.poll() is None, "a reader has died"
        *lines, self._unfinished = (self._unfinished + self._lines.read()).split("\n")
        for line in lines:
            if line.startswith('["pwnam", "resident') and (user := json.loads(line)[2]):
                self._tick = max(self._tick, int(user[3]))
        return self._tick

    def answers(self):
        with self._log.open() as lines:
            yield from (json.loads(line) for line in lines if line.endswith("\n"))

    def close(self):
        self._process.kill()
        self._process.wait()
        self._lines.close()


class Fleet:
    """slapd, a publisher, its store, and a follower by each way to it. Each has its own disk."""

    def __init__(self, folder, seed, key, identity, start_serve, closer):
        def disk(name):
            return closer(Disk(folder / name))

        slapd_disk = disk("slapd")
        self.slapd = Slapd(slapd_disk.path, database=SYNCPROV)
        self.slapd.start()
        self.directory = Directory(self.slapd, seed)
        nginx = closer(Nginx(folder, identity))
        store = closer(Disk(nginx.root))

        self._archive, library = folder / "archive", folder / "archive.so"
        self._archive.mkdir()
        output("gcc", "-shared", "-fPIC", "-Wall", "-Werror", "-o", library, PARTS / "archive.c")
        units = [f"ou=a,{ldif.BASE}", f"ou=b,{ldif.BASE}"]
        self.source = f"""
            [[source]]
            from = "{self.slapd.url}"
            start_tls = false
            users.base = {json.dumps([*units, ldif.USERS])}
            groups.base = {json.dumps(units)}
            groups.name = "description"
            {NO_GUARD}
        """
        own, token = disk("publisher"), serving.written(folder / "token", serving.TOKEN)
        self.publisher = start_serve(
            f'{self.source}\n[store]\nurl = "{store.path}"\n[publish]\nkey_file = "{key}"',
            own.path,
            env={"LD_PRELOAD": str(library), "ARCHIVE": str(self._archive)},
            token_file=token,
        )
        self.victims = {
            "slapd": DirectoryVictim(self.slapd, slapd_disk, self.directory),
            "publisher": Victim(self.publisher, own),
            "store": Victim(nginx, store, witness=self.publisher),
        }
        ways = {
            "by-folder": f'url = "{store.path}"',
            "by-nginx": f'url = "{nginx.url}"',
            "by-publisher": f'url = "{self.publisher.url}"\ntoken_file = "{token}"',
        }
        self.followers, self.readers = {}, {}
        for name, way in ways.items():
            toml = f'[follow]\ntrusted_keys = ["{key}.pub"]\n[store]\npoll_interval = 0.05\n{way}'
            own = disk(name)
            self.followers[name] = start_serve(toml, own.path)
            self.victims[name] = Victim(self.followers[name], own)
            self.readers[name] = closer(Reader(own.path, folder / f"{name}.answers"))

    def churn_until(self, condition, what):
        def is_so():
            self.directory.change()
            return condition()

        try:
            wait_for(is_so, what, pause=PACE)
        except TimeoutError as error:
            servers = {"publisher": self.publisher} | self.followers
            logs = [f"{name}:\n{server.log()[-1500:]}" for name, server in servers.items()]
            raise TimeoutError("\n".join([str(error), *logs])) from None

    def recover(self):
        """Until a change from now on has reached every reader."""
        tick, readers = self.directory.tick, self.readers.values()
        self.churn_until(lambda: all(it.tick() > tick for it in readers), "all readers to catch up")

    def published(self):
        """No number may be missing."""
        numbers = range(1, self.publisher.manifest()["generation"] + 1)
        return [oracle.Generation((self._archive / str(it)).read_bytes()) for it in numbers]


@pytest.fixture
def fleet(pytestconfig, tmp_path, signing_key, authority, closer, start_serve):
    seed = pytestconfig.option.soak_seed
    fleet = Fleet(tmp_path, seed, signing_key, authority.issue(), start_serve, closer)
    yield fleet
    fleet.slapd.kill()


def strike(fleet, chance, starved, killed, frozen):
    """The three faults overlap, and end in any order."""

    def go_on():
        for _ in range(chance.randint(1, 3)):
            time.sleep(PACE)
            fleet.directory.change()
        # Into the middle of the work that the last change has set off.
        time.sleep(chance.uniform(0, PACE / 2))

    victims, cures = fleet.victims, [ExitStack() for _ in range(3)]
    has_failed = cures[0].enter_context(victims[starved].starved(chance.randint(0, 3)))
    fleet.churn_until(has_failed, f"a write of {starved} to fail")
    faults = chance.sample([victims[killed].killed(), victims[frozen].frozen()], 2)
    for cure, fault in zip(cures[1:], faults, strict=True):
        go_on()
        cure.enter_context(fault)
    for cure in chance.sample(cures, len(cures)):
        go_on()
        cure.close()


def assert_residents_are_true(published):
    """What was published was in the directory, and none of it went back."""
    for name in RESIDENTS:
        users = [generation.answer("pwnam", name) for generation in published]
        ticks = [int(user[3]) for user in users]
        assert [user[3:] for user in users] == [[*stamp(tick).values()] for tick in ticks]
        assert ticks == sorted(ticks)


def test_soak(fleet, pytestconfig):
    chance = random.Random(pytestconfig.option.soak_seed)
    end, count = time.monotonic() + pytestconfig.option.soak_seconds, 0
    fleet.recover()
    while count == 0 or time.monotonic() < end:
        for wave in waves([*fleet.victims], chance):
            print("{} is starved, {} killed, {} frozen".format(*wave))
            strike(fleet, chance, *wave)
            fleet.recover()
            count += 1

    digest = fresh_digest(serving.written(fleet.publisher.config.with_name("alone"), fleet.source))
    for server in [fleet.publisher, *fleet.followers.values()]:
        server.wait_for(lambda it=server: it.manifest()["digest"] == digest, "a fresh digest")
        server.wait_for(lambda it=server: not it.health()["failing"], "no failure")
        server.ok("status")
    published = fleet.published()
    assert_residents_are_true(published)
    for name, reader in fleet.readers.items():
        wait_for(lambda it=reader: it.tick() == fleet.directory.tick, "the last change")
        reader.close()
        seen = oracle.judge(published, reader.answers())
        print(f"{name} saw {len(seen)} of {len(published)} generations, in {count} waves")
        assert len(seen) > count


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        (["ann", 2000, 2000, "one", "/one", "/bin/sh"], "went back to 1"),
        (["ann", 2000, 2000, "one", "/two", "/bin/sh"], "was never published"),
        (None, "was never published"),
    ],
    ids=["old", "torn", "not found"],
)
def test_the_oracle_refuses_a_wrong_answer(whosit, tmp_path, answer, fault):
    published, state = [], tmp_path / "state"
    for word in ["one", "two"]:
        (tmp_path / "passwd").write_text(f"ann:*:2000:2000:{word}:/{word}:/bin/sh\n")
        (tmp_path / "group").write_text("lab:*:3000:ann\n")
        whosit.ok("sync", "--from", tmp_path, "--state", state)
        published.append(oracle.Generation((state / "current/snapshot").read_bytes()))
    newest = ["pwuid", 2000, ["ann", 2000, 2000, "two", "/two", "/bin/sh"]]
    right = [["groups", "ann", [3000]], ["grgid", 3000, ["lab", 3000, ["ann"]]], newest]
    assert oracle.judge(published, right) == {1, 2}
    with pytest.raises(AssertionError, match=fault):
        oracle.judge(published, [*right, ["pwnam", "ann", answer]])
