"""Writes the maps and indexes that libnss-cache reads."""

from itertools import accumulate
from pathlib import Path

from .directory import Directory

NAME_FIELD = 0
ID_FIELD = 2


def write(directory: Directory, etc: Path) -> None:
    _write_map(etc / "passwd.cache", "ixuid", [user.line() for user in directory.users])
    _write_map(etc / "group.cache", "ixgid", [group.line() for group in directory.groups])


def _write_map(file: Path, id_suffix: str, text: list[str]) -> None:
    lines = [line.encode() for line in text]
    # The module distrusts an index that is older than its map.
    file.write_bytes(b"".join(lines))
    file.with_name(f"{file.name}.ixname").write_bytes(_index(lines, NAME_FIELD))
    file.with_name(f"{file.name}.{id_suffix}").write_bytes(_index(lines, ID_FIELD))


def _index(lines: list[bytes], field: int) -> bytes:
    """Records of one width (key, NUL, offset, NULs, newline), sorted as text even for ids."""
    offsets = accumulate(map(len, lines), initial=0)
    records = sorted(
        b"%s\0%d\0" % (line.split(b":")[field], offset)
        for line, offset in zip(lines, offsets, strict=False)
    )
    width = max(map(len, records))
    return b"".join(record.ljust(width, b"\0") + b"\n" for record in records)
