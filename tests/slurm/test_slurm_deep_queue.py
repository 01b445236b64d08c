"""From a thousand jobs on, the engine follows changes by reading single jobs."""

import pytest

from harness import wait_until
from slurm_cluster import Rig
from slurm_jobs import RESUMABLE, cluster_status, id_of, own_lines


@pytest.fixture(scope="module")
def rig(slurm_is_installed):
    made = Rig("PartitionName=other Nodes=ALL State=UP\n")
    yield made
    made.close()


def test_jobs_start_stop_and_resume_in_a_deep_queue(slurm, serve_slurm, ana, ben):
    # Changing the tasks of an array makes each a record of its own.
    filler = slurm.sbatch(None, "--partition=other", "--hold", "--array=0-1000")
    slurm.run("scontrol", "update", f"JobId={filler}_[0-999]", "Comment=apart")
    server = serve_slurm()

    array = slurm.sbatch(ana, "--array=0-1", "--gpus=4", "--comment=bursar:free", script=RESUMABLE)
    tasks = [f"{array}_{index}" for index in range(2)]
    for task in tasks:
        slurm.wait_for_output(ana, task, "run 0")
    gang = slurm.sbatch(ben, "--nodes=2", "--gpus-per-node=4", script="true")
    server.wait_for(id_of(server, gang), "completed")
    slurm.sandbox.write("done", "", ana)
    for task in tasks:
        server.wait_for(id_of(server, task), "completed")
        assert own_lines(slurm.output(ana, task)) == ["run 0", "run 1", "finished"]

    slurm.sbatch(ben, "--partition=other", "--gpus=3")
    wait_until(lambda: cluster_status(server)["gpus"]["held_by_others"] == 3, "GPUs to be held by others")
    assert len(server.json("jobs", "--all")) == 3
