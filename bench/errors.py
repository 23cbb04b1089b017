"""The ways in which a run can go wrong, and their exit statuses."""

import sys

WRONG, COULD_NOT_RUN, MISSED = 1, 2, 3


class SetupFailed(Exception):
    """The benchmark could not be carried out, which says nothing about whosit."""


class WhositFailed(Exception):
    """whosit gave a wrong answer or none."""


class NoAnswer(Exception):
    """A lookup hung or ended its process."""


def say(message: str) -> None:
    print(f"bench: {message}", file=sys.stderr)
