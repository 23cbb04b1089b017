"""Waiting for a condition."""

import time


def wait_for(condition, what, seconds=60, pause=0.02):
    """Returns the first true value of `condition()`. The limit only ends a test that has failed."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(pause)
    return value
