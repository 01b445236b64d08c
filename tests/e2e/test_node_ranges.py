"""Jobs with a range of nodes, whose runs each have their own size."""

import shutil

from harness import REPOSITORY

SIZES = "echo $BURSAR_NODES of $BURSAR_MAX_NODES, $NNODES"
SCRIPT = """#!/bin/sh
#SBATCH --nodes=1-8 --gres=gpu:8 {tasks}
echo $SLURM_JOB_NUM_NODES $SLURM_NTASKS $(srun echo task | wc -l)
"""


def test_a_run_takes_the_most_that_it_can_have_at_once(serve):
    server = serve(nodes=3)
    ranged = ("run", "--nodes", "1-8", "--gpus", 8, "--", "sh", "-c", f'[ "$NODE_RANK" != 0 ] || {SIZES}')
    assert server.bursar(*ranged).out == "3 of 8, 3\n"
    server.wait_for(server.submit("--nodes", 2, "--gpus", 8, sh="sleep 600"), "running")
    assert server.bursar(*ranged).out == "1 of 8, 1\n"


def test_the_example_reshards_its_checkpoint_across_a_preemption_and_a_restart(serve):
    server = serve(nodes=3)
    shutil.copytree(REPOSITORY / "examples", server.sandbox.home() / "examples")
    example = ("python3", "examples/train_on_a_range.py", "--steps", 60)
    job = server.submit("--nodes", "2-4", "--gpus", 8, "--free", "--", *example, "--save-every", 2)
    server.wait_for_log(job, "saved step")
    server.restart()
    assert (server.job(job)["total_gpus"], server.job(job)["max_nodes"]) == (24, 4)
    assert "3x8" in server.bursar("jobs").out
    server.submit("--gpus", 8, sh="sleep 600")

    assert [len(run["nodes"]) for run in server.wait_for(job, "completed")["runs"]] == [3, 2]
    log = server.bursar("logs", job).out
    assert "3 shards on 2 nodes" in log
    assert log.endswith(server.sandbox.run(*example, "--step-seconds", 0).out)
    assert "8 GPUs on each of 2 to 4 nodes" in server.bursar("show", job).out


def test_a_scripts_tasks_follow_the_size_of_its_run(serve):
    server = serve(nodes=3)

    def run(tasks, *options, **expectations):
        script = server.sandbox.write("job.sh", SCRIPT.format(tasks=tasks))
        return server.bursar("run", *options, script, **expectations)

    assert run("--ntasks-per-node=2").out == "3 6 6\n"
    assert run("--ntasks-per-node=2", "--nodes", 2).out == "2 4 4\n"
    whole_job = run("--ntasks=2")
    assert (whole_job.out, "keeps the job to the least" in whole_job.err) == ("1 2 2\n", True)
    assert "use --ntasks-per-node" in run("--ntasks=2", "--nodes", "1-2", check=False).mistake()


def test_a_range_that_cannot_be_had_is_refused(serve):
    server = serve(nodes=2)
    for nodes, words in {"4-2": "write 2-4", "2-x": "--nodes", "3-8": "only 2 can hold it", "0-2": "nodes"}.items():
        assert words in server.bursar("submit", "--nodes", nodes, "--", "true", check=False).mistake()
