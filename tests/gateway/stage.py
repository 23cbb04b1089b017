"""The servers of `bench/run --only gateway`: `python3 stage.py STATE USER...`, in the sandbox.

Starts Slurm 26.05 and the OIDC provider, gives each user an account and a held job, and prints a
line of JSON that describes it all. It lasts until its standard input ends.
"""

import json
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from harness.slurm import IMAGES
from harness.slurm_accounting import AccountingCluster
from oidc import Provider


def main(state, *users):
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        provider = cleanup.enter_context(closing(Provider(folder)))
        cluster = AccountingCluster(folder, IMAGES["26.05"], cleanup, state)
        cluster.start()
        provider.wait_until_listening()
        stage = {
            "version": cluster.version,
            "port": cluster.rest_port,
            "config": cluster.slurm_table + provider.issuer_table(),
            "callers": [caller(cluster, provider, user) for user in users],
        }
        print(json.dumps(stage), flush=True)
        sys.stdin.read()


def caller(cluster, provider, user):
    cluster.enrol(user, "bench")
    reply = cluster.client(user).submit("true", hold=True)
    assert reply["errors"] == []
    return {
        "name": user,
        "job": reply["job_id"],
        "slurm_token": cluster.token(user),
        "oidc_token": provider.token(user),
    }


if __name__ == "__main__":
    main(*sys.argv[1:])
