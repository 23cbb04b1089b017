"""One directory, one OIDC provider and one cluster of each version, started on first use."""

from contextlib import ExitStack, closing

import pytest

from harness.commands import run
from harness.gateway import Daemon, Gateway, slurm_command_line
from harness.slurm import IMAGES
from harness.slurm_accounting import AccountingCluster
from oidc import Provider
from people import Directory


@pytest.fixture(scope="session")
def directory(tmp_path_factory):
    with ExitStack() as cleanup:
        yield Directory(tmp_path_factory.mktemp("directory"), cleanup)


@pytest.fixture(scope="session")
def provider(tmp_path_factory):
    with closing(Provider(tmp_path_factory.mktemp("provider"))) as provider:
        provider.wait_until_listening()
        yield provider


@pytest.fixture(scope="session")
def clusters(tmp_path_factory, directory):
    """Gives the cluster of a version."""
    running = {}
    with ExitStack() as cleanup:

        def of(version):
            if version not in running:
                folder = tmp_path_factory.mktemp("cluster")
                cluster = AccountingCluster(folder, IMAGES[version], cleanup, directory.state)
                cluster.start()
                running[version] = cluster
            return running[version]

        yield of


@pytest.fixture(params=IMAGES)
def cluster(request, clusters):
    yield from showing_logs(clusters(request.param))


@pytest.fixture
def old_cluster(clusters):
    yield from showing_logs(clusters("24.11"))


@pytest.fixture
def new_cluster(clusters):
    yield from showing_logs(clusters("26.05"))


@pytest.fixture
def slurm_command(tmp_path_factory, directory):
    """Runs `whosit slurm WORDS` with the cluster's `[slurm]` and `toml`, and gives a `Result`."""

    def command(cluster, *words, toml="", state=None):
        folder, toml = tmp_path_factory.mktemp("command"), cluster.slurm_table + toml
        return run(*slurm_command_line(folder, toml, state or directory.state, words))

    return command


@pytest.fixture
def start_slurm_command(tmp_path_factory, directory, closer):
    """Like `slurm_command`, but gives a `Daemon`, which lasts until the test ends."""

    def start(cluster, *words, toml="", state=None):
        folder, toml = tmp_path_factory.mktemp("daemon"), cluster.slurm_table + toml
        return closer(Daemon(folder, toml, state or directory.state, words))

    return start


@pytest.fixture
def start_gateway(tmp_path_factory, directory, closer):
    """Starts gateways, with the options of `Gateway`, that last until the test ends."""

    def start(slurm_table, toml="", state=None, **options):
        folder = tmp_path_factory.mktemp("gateway")
        gateway = closer(Gateway(folder, slurm_table + toml, state or directory.state, **options))
        gateway.wait_until_listening()
        return gateway

    return start


def showing_logs(cluster):
    """Prints what the daemons log during a test. pytest shows it only if the test has failed."""
    before = {name: len(pod.log()) for name, pod in cluster.pods.items()}
    yield cluster
    for name, pod in cluster.pods.items():
        print(f"--- {name} {cluster.version}\n{pod.log()[before[name] :]}")
