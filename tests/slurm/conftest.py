from contextlib import ExitStack

import pytest

from harness.slurm import IMAGES, Cluster


@pytest.fixture(params=IMAGES)
def cluster(request, tmp_path):
    with ExitStack() as cleanup:
        cluster = Cluster(tmp_path, IMAGES[request.param], cleanup)
        try:
            cluster.start()
            yield cluster
        finally:
            # pytest shows this only for a test that has failed.
            for name, pod in cluster.pods.items():
                print(f"--- {name} {cluster.version}\n{pod.log()}")
