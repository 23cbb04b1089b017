"""Judges a reader's answers by the published snapshots, which it reads as docs/snapshot-format.md
describes them, with none of whosit's code."""

import struct
from itertools import accumulate

USERS, GROUPS = 3, 7


class Generation:
    def __init__(self, file):
        users = [_user(record) for record in _records(file, USERS)]
        groups = [_group(record) for record in _records(file, GROUPS)]
        self.answers = {("pwent", None): [it for it, _ in users], ("grent", None): groups}
        for user, gids in users:
            self.answers |= {("pwnam", user[0]): user, ("pwuid", user[1]): user}
            self.answers["groups", user[0]] = gids
        for group in groups:
            self.answers |= {("grnam", group[0]): group, ("grgid", group[1]): group}

    def answer(self, call, key):
        return self.answers.get((call, key), [] if call == "groups" else None)


def judge(published, answers):
    """Each answer must be that of a generation, and of none before the last answer's. Returns the
    numbers of the generations that were seen."""
    at, seen = 0, set()
    for call, key, answer in answers:
        fits = (it for it in range(at, len(published)) if published[it].answer(call, key) == answer)
        earliest = next(fits, None)
        if earliest is None:
            older = [it + 1 for it in range(at) if published[it].answer(call, key) == answer]
            fault = f"went back to {older[-1]}" if older else "was never published"
            raise AssertionError(f"after generation {at + 1}, {call} {key} {fault}: {answer}")
        at = earliest
        seen.add(at + 1)
    return seen


def _records(file, wanted):
    (count,) = struct.unpack_from("<I", file, 12)
    table = struct.iter_unpack("<4I", file[64 : 64 + 16 * count])
    ((at, end),) = [(offset, offset + size) for kind, _, offset, size in table if kind == wanted]
    while at < end:
        (size,) = struct.unpack_from("<I", file, at)
        yield file[at + 4 : at + 4 + size]
        at += 4 + size


def _user(record):
    head = struct.Struct("<IBBHHHII")
    uid, _, *lengths, gid, gids_length = head.unpack_from(record)
    end = head.size + sum(lengths) + len(lengths)
    name, *fields = _texts(record[head.size : end])
    return [name, uid, gid, *fields], [*accumulate(_varints(record[end : end + gids_length]))]


def _group(record):
    head = struct.Struct("<IBBII")
    gid, _, name_length, count, members_length = head.unpack_from(record)
    members_at = head.size + name_length + 1 + count
    name = record[head.size : head.size + name_length].decode()
    return [name, gid, _texts(record[members_at : members_at + members_length])]


def _texts(data):
    return data.decode().split("\0")[:-1]


def _varints(data):
    number = shift = 0
    for byte in data:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            yield number
            number = shift = 0
