"""A site with slurmdbd bills for every run."""

import time
from collections import Counter
from itertools import pairwise

import pytest

from harness import cannot_run, wait_until
from slurm_cluster import ACCOUNTING_DAEMONS, Rig, are_installed
from slurm_jobs import RESUMABLE, id_of, own_lines


@pytest.fixture(scope="module")
def rig(slurm_is_installed):
    if not are_installed(ACCOUNTING_DAEMONS):
        cannot_run("slurmdbd and MariaDB are not installed: scripts/test --all installs them")
    made = Rig("KillWait=3\n", accounting=True)
    yield made
    made.close()


@pytest.fixture(autouse=True)
def associations(slurm, ana, ben):
    if ben.name in slurm.run("sacctmgr", "--parsable2", "list", "user").out:
        return
    for user, account in ((ana, "pretrain"), (ben, "vision")):
        slurm.run("sacctmgr", "--immediate", "add", "account", account)
        slurm.run("sacctmgr", "--immediate", "add", "user", user, f"account={account}")
    wait_until(lambda: f"UserName={ben}" in slurm.run("scontrol", "show", "assoc_mgr").out, "slurmctld to know them")


def test_a_preempted_array_finishes_and_every_run_is_accounted_for(slurm, server, ana, ben):
    array = slurm.sbatch(ana, "--array=0-11", "--gpus=1", "--comment=bursar:free", script=RESUMABLE)
    after = slurm.sbatch(ana, f"--dependency=afterok:{array}", "--gpus=1", script="true")
    tasks = [f"{array}_{index}" for index in range(12)]
    for task in tasks[:8]:
        slurm.wait_for_output(ana, task, "run 0")
    time.sleep(2)  # Slurm counts in seconds.
    urgent = slurm.sbatch(ben, "--nodes=2", "--gpus-per-node=4", script="sleep 3")
    server.wait_for(id_of(server, urgent), "completed")
    slurm.sandbox.write("done", "", ana)

    server.wait_for(id_of(server, after), "completed")
    assert [server.wait_for(id_of(server, task), "completed")["run_count"] for task in tasks] == [2] * 8 + [1] * 4
    assert all(own_lines(slurm.output(ana, task)) == ["run 0", "run 1", "finished"] for task in tasks[:8])

    def accounted():
        """By a window of time, as a site's billing reads them. Asked for by id, Slurm lists even the hidden runs."""
        command = ("sacct", "-aXDPn", "-S", "now-1hour", "-E", "now+60", "-o", "JobID,State,CPUTimeRAW")
        return [line.split("|") for line in slurm.run(*command).out.splitlines()]

    expected = Counter(
        [(task, "REQUEUED") for task in tasks[:8]] + [(job, "COMPLETED") for job in (*tasks, urgent, after)]
    )
    try:
        wait_until(lambda: Counter((job, state) for job, state, _ in accounted()) == expected, "sacct to list each run")
    finally:
        print(accounted())

    # slurmdbd adds up an hour once it is over, unless it is told to. sreport shows the present hour only by itself.
    now = time.time()
    hours = [time.strftime("%Y-%m-%dT%H:00", time.gmtime(now + shift)) for shift in (-3600, 0, 3600)]
    slurm.run("sacctmgr", "--immediate", "rollup", hours[0], hours[2])
    report = ("sreport", "-nP", "-t", "seconds", "cluster", "UserUtilizationByAccount", f"user={ana}", "format=Used")
    billed = [slurm.run(*report, f"start={start}", f"end={end}").out.strip() for start, end in pairwise(hours)]
    used = sum(int(seconds) for job, _, seconds in accounted() if job != urgent)
    assert sum(int(seconds or 0) for seconds in billed) == used >= 16


def test_a_signal_on_sbatchs_command_line_is_the_jobs_warning(slurm, server, ana, ben):
    script = f"trap 'echo warned; exit 0' USR2\n{RESUMABLE}"
    handle = slurm.sbatch(ana, "--signal", "B:USR2@20", "--gpus=4", "--comment=bursar:free", script=script)
    slurm.wait_for_output(ana, handle, "run 0")
    wait_until(lambda: "USR2" in slurm.run("sacct", "-P", "-j", handle, "-o", "SubmitLine").out, "slurmdbd to have it")
    slurm.sbatch(ben, "--nodes=2", "--gpus-per-node=4", script="true")
    assert own_lines(slurm.wait_for_output(ana, handle, "run 1")) == ["run 0", "warned", "run 1"]
