"""The minimum runtime, and what a preemption must not cost."""

from slurm_jobs import RESUMABLE, id_of, own_lines, seconds_between, started_run

WHOLE_CLUSTER = ("--nodes=2", "--gpus-per-node=4")


def test_a_job_is_preempted_only_after_its_minimum_runtime_and_resumes_with_its_output(slurm, server, ana, ben):
    train = slurm.sbatch(ana, *WHOLE_CLUSTER, "--comment=bursar:min-runtime=4s", script=RESUMABLE)
    evaluate = slurm.sbatch(ana, f"--dependency=afterany:{train}", "--gpus=1", script=f"cat slurm-{train}.out")
    slurm.wait_for_output(ana, train, "run 0")
    urgent = slurm.sbatch(ben, "--gpus=4", "--comment=bursar:min-runtime=2s", script="true")

    [urgent_run] = server.wait_for(id_of(server, urgent), "completed")["runs"]
    slurm.wait_for_output(ana, train, "run 1")
    slurm.sandbox.write("done", "", ana)

    first, second = server.wait_for(id_of(server, train), "completed")["runs"]
    assert seconds_between(first["started_at"], first["stop"]["at"]) >= 4
    assert (first["ending"], first["stop"]["for_job"], second["ending"]) == ("stopped", id_of(server, urgent), "exited")
    assert seconds_between(first["ended_at"], urgent_run["started_at"]) >= 0

    # The job that comes after it ran once, and saw all of both runs.
    assert len(server.wait_for(id_of(server, evaluate), "completed")["runs"]) == 1
    assert own_lines(slurm.output(ana, evaluate)) == ["run 0", "run 1", "finished"]


def test_exiting_zero_on_the_grace_signal_releases_no_dependent(slurm, server, ana, ben):
    script = f"trap 'echo checkpointed; exit 0' USR1\n{RESUMABLE}"
    train = slurm.sbatch(ana, *WHOLE_CLUSTER, "--comment=bursar:free,signal=B:USR1,grace=20s", script=script)
    evaluate = slurm.sbatch(ana, f"--dependency=afterok:{train}", script=f"cat slurm-{train}.out")
    elsewhere = slurm.sbatch(ana, "-p", "other", f"--dependency=afterok:{train}", script=f"cat slurm-{train}.out")
    slurm.wait_for_output(ana, train, "run 0")
    slurm.sbatch(ben, "--gpus=1", script="true")

    slurm.wait_for_output(ana, train, "run 1")
    assert (slurm.field(evaluate, "State"), slurm.field(elsewhere, "State")) == ("PENDING", "PENDING")
    slurm.sandbox.write("done", "", ana)
    for dependent in (evaluate, elsewhere):
        slurm.wait_for(dependent, "COMPLETED")
        assert slurm.output(ana, dependent) == "run 0\ncheckpointed\nrun 1\nfinished\n"
    assert [run["ending"] for run in server.job(id_of(server, train))["runs"]] == ["stopped", "exited"]


def test_jobs_that_slurm_cannot_requeue_are_warned_and_ended(slurm, server, ana, ben):
    srun = slurm.spawn("srun", "--gpus=4", "--comment=bursar:free,grace=1s", "sleep", "600", user=ana)
    started_run(server, id_of(server, batch := slurm.sbatch(ana, "--gpus=4", "--no-requeue", "--comment=bursar:free")))
    for job in (1, 2):
        started_run(server, job)
    urgent = slurm.sbatch(ben, *WHOLE_CLUSTER, script="true")

    server.wait_for(id_of(server, urgent), "completed")
    told = srun.communicate(timeout=60)[1]
    assert "bursar: This job is free, so it is not protected. A preemption ends it" in told
    assert "bursar: This job ends in 1s. Preempted for job 3" in told
    assert slurm.field(batch, "State") == "CANCELLED"
    assert [server.job(job)["end_cause"] for job in (1, 2)] == ["not_resumed"] * 2


def test_a_preempted_task_of_an_array_resumes_alone(slurm, server, ana, ben):
    array = slurm.sbatch(ana, "--array=0-1", "--gpus=4", "--comment=bursar:free", script=RESUMABLE)
    tasks = [f"{array}_{index}" for index in range(2)]
    for task in tasks:
        slurm.wait_for_output(ana, task, "run 0")
    server.wait_for(id_of(server, slurm.sbatch(ben, "--gpus=1", script="true")), "completed")
    slurm.sandbox.write("done", "", ana)

    assert sorted(len(server.wait_for(id_of(server, task), "completed")["runs"]) for task in tasks) == [1, 2]
    assert sorted("run 1" in server.bursar("logs", id_of(server, task)).out for task in tasks) == [False, True]
