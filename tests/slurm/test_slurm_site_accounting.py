"""A site with slurmdbd bills for every run."""

import time
from collections import Counter
from itertools import pairwise

import pytest

from harness import wait_until
from slurm_jobs import RESUMABLE, id_of, own_lines
from slurm_site import CONFIG, SERVER

A100 = "--partition=a100"
PRETRAIN = (A100, "--account=pretrain")


@pytest.fixture
def rig(site):
    return site


@pytest.fixture
def server(serve_slurm):
    return serve_slurm(**SERVER)


def test_a_preempted_array_finishes_and_every_run_is_accounted_for(slurm, server, ana, ben):
    array = slurm.sbatch(ana, *PRETRAIN, "--array=0-11", "--gpus=1", "--comment=bursar:free", script=RESUMABLE)
    after = slurm.sbatch(ana, *PRETRAIN, f"--dependency=afterok:{array}", "--gpus=1", script="true")
    tasks = [f"{array}_{index}" for index in range(12)]
    for task in tasks[:8]:
        slurm.wait_for_output(ana, task, "run 0")
    time.sleep(2)  # Slurm counts in seconds.
    urgent = slurm.sbatch(ben, A100, "--nodes=2", "--gpus-per-node=4", script="sleep 3")
    server.wait_for(id_of(server, urgent), "completed")
    slurm.sandbox.write("done", "", ana)

    server.wait_for(id_of(server, after), "completed")
    assert [server.wait_for(id_of(server, task), "completed")["run_count"] for task in tasks] == [2] * 8 + [1] * 4
    assert all(own_lines(slurm.output(ana, task)) == ["run 0", "run 1", "finished"] for task in tasks[:8])

    def accounted(whose="--allusers"):
        """By a window of time, as a site's billing reads them. Asked for by id, Slurm lists even the hidden runs."""
        command = ("sacct", "-XDPn", "-S", "now-1hour", "-E", "now+60", "-o", "JobID,State,CPUTimeRAW")
        return [line.split("|") for line in slurm.run(*command, whose).out.splitlines()]

    def listed():
        return Counter((job, state) for job, state, _ in accounted() if int(job.partition("_")[0]) >= int(array))

    expected = Counter(
        [(task, "REQUEUED") for task in tasks[:8]] + [(job, "COMPLETED") for job in (*tasks, urgent, after)]
    )
    try:
        wait_until(lambda: listed() == expected, "sacct to list each run")
    finally:
        print(accounted())

    # slurmdbd adds up an hour once it is over, unless it is told to. sreport shows the present hour only by itself.
    now = time.time()
    hours = [time.strftime("%Y-%m-%dT%H:00", time.gmtime(now + shift)) for shift in (-3600, 0, 3600)]
    slurm.run("sacctmgr", "--immediate", "rollup", hours[0], hours[2])
    report = ("sreport", "-nP", "-t", "seconds", "cluster", "UserUtilizationByAccount", f"user={ana}", "format=Used")
    billed = [slurm.run(*report, f"start={start}", f"end={end}").out.split() for start, end in pairwise(hours)]
    used = sum(int(seconds) for _, _, seconds in accounted(f"--user={ana}"))
    assert sum(int(seconds) for hour in billed for seconds in hour) == used >= 16


def test_a_signal_on_sbatchs_command_line_is_the_jobs_warning(slurm, server, ana, ben):
    script = f"trap 'echo warned; exit 0' USR2\n{RESUMABLE}"
    handle = slurm.sbatch(ana, *PRETRAIN, "--signal", "B:USR2@20", "--gpus=4", "--comment=bursar:free", script=script)
    slurm.wait_for_output(ana, handle, "run 0")
    wait_until(lambda: "USR2" in slurm.run("sacct", "-P", "-j", handle, "-o", "SubmitLine").out, "slurmdbd to have it")
    slurm.sbatch(ben, A100, "--nodes=2", "--gpus-per-node=4", script="true")
    assert own_lines(slurm.wait_for_output(ana, handle, "run 1")) == ["run 0", "warned", "run 1"]


def test_a_partition_keeps_its_default_time_and_billing_weights(slurm, server, ana):
    handle = slurm.sbatch(ana, *PRETRAIN, "--gpus=2")
    slurm.wait_for(handle, "RUNNING")
    assert (slurm.field(handle, "Partition"), slurm.field(handle, "TimeLimit")) == ("a100-run", "30:00")
    assert "billing=20," in slurm.field(handle, "tres-alloc")


def test_a_job_from_bursar_submit_is_billed_to_its_budgets_account(slurm, server, ana):
    job = server.submit("--budget", "pretrain", sh="echo $SLURM_JOB_ACCOUNT", user=ana)
    assert server.wait_for_log(job, "\n") == "pretrain\n", "and not to her default, which is eval"


def test_an_association_that_names_the_queue_covers_the_run(slurm, serve_slurm, cleo):
    server = serve_slurm(config=CONFIG, budgets=None)
    assert "1 association for partition a100, with none" in slurm.run("bursar", "doctor", "--partition=a100").out
    handle = slurm.sbatch(cleo, A100, "--qos=high", "--gpus=1", script="true")
    assert server.wait_for(id_of(server, handle), "completed")["run_count"] == 1
    assert server.wait_for(server.submit(sh="true", user=cleo), "completed")["runs"][0]["nodes"] in (["n1"], ["n2"])

    listed = slurm.run(
        "sacctmgr", "-nP", "show", "assoc", f"user={cleo}", "format=Partition,Share,QOS,MaxJobs,MaxTRES"
    ).out
    assert sorted(listed.split()) == [f"{own}|high,normal|3|cpu=30,gres/gpu=6" for own in ("a100-run|0", "a100|1")]
    assert slurm.run("sbatch", "--partition=h100", "--wrap=true", user=cleo, check=False).code != 0
