"""Slurm's pods before whosit is in them."""

from harness.slurm_rest import REJECTED_AS_NOBODY
from slinky import SLURM_USER


def test_a_rest_job_fails_for_a_user_of_the_directory_and_runs_for_a_local_one(stock_slurm):
    reply = stock_slurm.client("alice").submit("id")

    assert [error["error_number"] for error in reply["errors"]] == [REJECTED_AS_NOBODY]
    assert stock_slurm.id_in_job("slurm") == SLURM_USER


def test_status_names_the_pods_that_are_older_than_the_chart(stock_slurm, release):
    pods = stock_slurm.pods().values()

    assert release.problems() == {pod.name: ["not_injected"] for pod in pods}
    assert [pod for pod in pods if pod.run("id", "alice").status == 0] == []
