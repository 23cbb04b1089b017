"""The README's example directory, and a user who has no rights."""

from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
EXAMPLE = CHECKOUT / "examples/directory.ldif"
ALICE = "uid=10001(alice) gid=10000(people) groups=10000(people),20001(research),20002(gpu)\n"

# Options for `run`. OpenShift gives pods such ids, which no passwd file lists.
UNPRIVILEGED = {"user": 1000770000, "group": 1000770000, "extra_groups": []}
