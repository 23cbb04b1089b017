"""Simulated followers. Each holds a long poll, and fetches and checks the delta that it names."""

import asyncio
import hashlib
import json
import re
import resource
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from .errors import WhositFailed
from .pair import ADDRESS, Pair

FOLLOWERS = 1000
PATIENCE_SECONDS = 60


class Delivery(NamedTuple):
    # Those whose delta led to the generation that the real follower installed.
    reached: int
    seconds: float


def deliver(pair: Pair, change: Callable[[], object]) -> Delivery:
    """Makes the change once all are waiting, and times it until the last has its delta."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    try:
        return asyncio.run(asyncio.wait_for(_deliver(pair, change), PATIENCE_SECONDS))
    except (OSError, EOFError) as error:
        raise WhositFailed(f"a simulated follower got no answer: {error!r}") from error


async def _deliver(pair: Pair, change: Callable[[], object]) -> Delivery:
    followers = [asyncio.create_task(_follow(pair.token)) for _ in range(FOLLOWERS)]
    metrics = await _Connection.open(pair.token)
    while not any(follower.done() for follower in followers):
        page = (await metrics.get("metrics"))[1]
        # The real follower waits too.
        if b"\nwhosit_waiting_followers %d\n" % (FOLLOWERS + 1) in page:
            break
        await asyncio.sleep(0.05)
    metrics.close()
    started = time.perf_counter()
    _, *digests = await asyncio.gather(asyncio.to_thread(change), *followers)
    return Delivery(digests.count(pair.manifest()["digest"]), time.perf_counter() - started)


async def _follow(token: str) -> str | None:
    """The digest that the next delta leads to, if the delta is whole and fits the one before."""
    connection = await _Connection.open(token)
    etag, body = await connection.get("head")
    old = _first_line(body)
    _, body = await connection.get("head", f"If-None-Match: {etag}", "Prefer: wait=50")
    head = _first_line(body)
    link = head["step"]
    _, delta = await connection.get(_delta_name(head["epoch"], link))
    connection.close()
    is_whole = (len(delta), hashlib.sha256(delta).hexdigest()) == (link["bytes"], link["sha256"])
    ends = [_first_line(delta)[end]["digest"] for end in ("from", "to")] if is_whole else []
    return str(head["digest"]) if ends == [old["digest"], head["digest"]] else None


def _delta_name(epoch: int, link: Any) -> str:
    return f"deltas/{epoch}-{link['number']}-{link['sha256'][:16]}"


def _first_line(body: bytes) -> Any:
    return json.loads(body.partition(b"\n")[0])


class _Connection(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    token: str

    @classmethod
    async def open(cls, token: str) -> "_Connection":
        return cls(*await asyncio.open_connection(*ADDRESS), token)

    async def get(self, name: str, *headers: str) -> tuple[str, bytes]:
        """The ETag and the body."""
        lines = [f"GET /{name} HTTP/1.1", "Host: whosit", f"Authorization: Bearer {self.token}"]
        self.writer.write("\r\n".join([*lines, *headers, "", ""]).encode())
        reply = (await self.reader.readuntil(b"\r\n\r\n")).decode()
        if not reply.startswith("HTTP/1.1 200 "):
            raise WhositFailed(f"GET /{name} gave {reply.splitlines()[0]}")
        fields = {key.lower(): value for key, value in re.findall(r"\n(.+?): (.*)\r", reply)}
        return fields.get("etag", ""), await self.reader.readexactly(int(fields["content-length"]))

    def close(self) -> None:
        self.writer.close()
