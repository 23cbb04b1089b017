"""Changing /var/lib/whosit behind whosit's back."""

import os

from harness.machine import COUNTER, remove


def plant(path, content):
    """Puts bytes at `path`, or whatever the function `content` creates there.

    The file is new: shortening one that is mapped would kill its readers with SIGBUS.
    """
    remove(path)
    if callable(content):
        content(path)
    else:
        path.write_bytes(content)


def advance_counter(steps=2):
    """Two steps announce a swap. One leaves the counter odd, as a writer's crash does."""
    with COUNTER.open("r+b") as counter:
        count = int.from_bytes(counter.read(8), "little") + steps
        os.pwrite(counter.fileno(), count.to_bytes(8, "little"), 0)


NOT_FILES = {
    "missing": lambda path: None,
    "fifo": os.mkfifo,
    "folder": os.mkdir,
    "endless device": lambda path: path.symlink_to("/dev/zero"),
    "symlink loop": lambda path: path.symlink_to(path.name),
}
