"""Slurm with parts of whosit, or the directory, gone."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from kubectl import eventually
from release import REPLICAS
from slinky import ALICE

WAITING = "the pod waits for its users"


@pytest.fixture(scope="module", autouse=True)
def directory_down(slurm, directory, release):
    directory.stop()
    yield
    directory.start()
    release.start(*REPLICAS)
    eventually(lambda: release.problems() == {}, "the publisher to read the directory again")


def test_jobs_run_with_the_publisher_and_slapd_gone_and_the_sidecars_killed(slurm, release):
    before = slurm.processes()
    release.stop("publisher")

    slurm.kill("whosit")

    assert slurm.id_in_job("alice") == ALICE
    assert slurm.processes() == before

    # A daemon that starts now has nothing cached.
    slurm.kill("slurmctld", ["controller"])
    slurm.wait_until_up()
    assert slurm.id_in_job("alice") == ALICE


def test_a_cold_start_in_the_worst_order(slurm, release):
    stop_everything(slurm, release)

    slurm.start()
    eventually(lambda: "webhook" in str(slurm.namespace.events("FailedCreate")), "a refusal")
    assert slurm.namespace.pods() == []

    release.start("webhook")
    pod = slurm.namespace.wait_for_description("app.kubernetes.io/name=slurmctld", WAITING)
    assert "waiting" in pod.containers["slurmctld"]["state"]

    release.start("publisher")
    slurm.wait_until_up()
    assert slurm.id_in_job("alice") == ALICE


def test_a_cold_start_in_the_opposite_order(slurm, release):
    stop_everything(slurm, release)

    release.start("keeper", "publisher")
    release.start("webhook")
    slurm.start()

    slurm.wait_until_up()
    assert slurm.id_in_job("alice") == ALICE


def stop_everything(slurm, release):
    with ThreadPoolExecutor() as pool:
        stopping = pool.submit(slurm.stop)
        release.stop(*REPLICAS)
        stopping.result()
