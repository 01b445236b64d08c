"""What bursar makes of the many ways to ask Slurm for GPUs, CPUs and memory."""

import pytest

from slurm_cluster import Rig
from slurm_jobs import id_of

# Each node has 4 GPUs, 16 CPUs and 32 GiB. Nodes, and then the GPUs, CPUs and MiB on each.
SHAPES = {
    "--gres=gpu": (1, 1, 1, 1000),
    "--gres=gpu:a100:2 --mem=4G": (1, 2, 1, 4096),
    "--gpus=a100:6": (2, 3, 1, 1000),
    "--ntasks=2 --gpus-per-task=1 --cpus-per-task=3": (1, 2, 6, 6000),
    "--nodes=2 --ntasks=4 --gpus-per-task=1": (2, 2, 2, 2000),
    "--nodes=2 --ntasks-per-node=2 --gres=gpu:2 --mem-per-cpu=500": (2, 2, 2, 1000),
    "--gpus=2 --cpus-per-gpu=2 --mem-per-gpu=1G": (1, 2, 4, 2048),
    "--gpus=1 --exclusive": (1, 4, 16, 32768),
    "--cpus-per-task=2": (1, 0, 2, 2000),
}


@pytest.fixture(scope="module")
def rig(slurm_is_installed):
    made = Rig("SelectTypeParameters=CR_Core_Memory\nDefMemPerCPU=1000\n", gpu_type="a100")
    yield made
    made.close()


def test_each_job_is_placed_and_charged_as_slurm_then_runs_it(slurm, server, ana):
    report = "echo $SLURM_JOB_NUM_NODES ${SLURM_GPUS_ON_NODE:-0} $SLURM_CPUS_ON_NODE"
    handles = {options: slurm.sbatch(ana, *options.split(), script=report) for options in SHAPES}
    jobs = {options: server.wait_for(id_of(server, handle), "completed") for options, handle in handles.items()}

    seen = {options: (job["nodes"], job["gpus"], job["cpus"], job["memory_mib"]) for options, job in jobs.items()}
    assert seen == SHAPES
    given = {options: tuple(map(int, slurm.output(ana, handle).split())) for options, handle in handles.items()}
    assert given == {options: shape[:3] for options, shape in SHAPES.items()}
    assert {job["run_count"] for job in jobs.values()} == {1}
    assert jobs["--gpus=a100:6"]["gpu_type"] == "a100"


def test_what_cannot_be_split_evenly_is_refused_with_the_fix(slurm, server, ana):
    handle = slurm.sbatch(ana, "--nodes=2", "--gpus=5")
    slurm.wait_for_comment(handle, "5 GPUs do not divide evenly over 2 nodes; use --nodes and --gpus-per-node")


def test_logs_follow_the_patterns_of_output_and_a_signal_is_an_exit_code(slurm, server, ana):
    script = "echo task $SLURM_ARRAY_TASK_ID; kill -USR1 $$"
    array = slurm.sbatch(ana, "--array=7", "--job-name=sweep", "--output=%x-%u-%A_%3a.log", script=script)
    job = server.wait_for(id_of(server, f"{array}_7"), "failed")
    assert (job["exit_code"], server.bursar("logs", f"slurm:{array}_7", user=ana).out) == (138, "task 7\n")
