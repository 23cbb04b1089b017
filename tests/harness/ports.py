"""TCP ports for the servers of a test."""

import itertools

# The sandbox has a network of its own, and these lie below the range the kernel hands out.
_ports = itertools.count(20000)


def unused_port():
    return next(_ports)
