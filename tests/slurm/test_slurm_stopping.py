"""Which of a job's processes get its stop signal, and for how long they may save."""

import re

import pytest

from harness import wait_until
from slurm_jobs import RESUMABLE, id_of, own_lines, seconds_between, started_run

WHOLE_CLUSTER = ("--nodes=2", "--gpus-per-node=4")

# Usage: saver.py SIGNAL SECONDS [COMMAND...]. It needs its worker in order to save, and then runs the command.
SAVER = """
import os, signal, subprocess, sys, time
worker = subprocess.Popen(["sleep", "600"])
def say(text): print(text, "on", os.environ["SLURMD_NODENAME"], flush=True)
def save(*_):
    time.sleep(float(sys.argv[2]))
    say("saved" if worker.poll() is None else "lost")
    worker.kill()
    if sys.argv[3:]: subprocess.run(sys.argv[3:])
    sys.exit(0)
signal.signal(getattr(signal, "SIG" + sys.argv[1]), save)
say("ready in run " + os.environ.get("SLURM_RESTART_COUNT", "0"))
time.sleep(600)
"""


@pytest.fixture(autouse=True)
def saver(sandbox, ana):
    sandbox.write("saver.py", SAVER, ana)


def preempt_all(slurm, server, user):
    server.wait_for(id_of(server, slurm.sbatch(user, *WHOLE_CLUSTER, script="true")), "completed")


def first_run(slurm, user, handle):
    """What the job wrote before its second run, in any order."""
    output = slurm.wait_for_output(user, handle, "run 1").partition("ready in run 1")[0]
    return sorted(line for line in own_lines(output) if not line.startswith(("ready", "srun:")))


def test_each_job_has_its_whole_grace_and_runs_no_further_command(slurm, server, ana, ben):
    """KillWait is 3 seconds here."""
    slow_on_n2 = "srun bash -c 'python3 saver.py TERM $((SLURM_NODEID * 5)); echo next; exit 1'"
    scripts = {
        "python3 saver.py TERM 5 | tee log\necho next": ["saved on n1"],
        "trap 'sleep 1; echo tidied' EXIT\nsrun -w n2 python3 saver.py TERM 5\necho next": ["saved on n2", "tidied"],
        "srun python3 saver.py TERM 5\necho next": ["saved on n1"],
        "#SBATCH --signal=USR2@20 # is its warning\nsrun python3 saver.py USR2 5\necho next": ["saved on n1"],
        f"#SBATCH --nodes=2\nexport SLURM_KILL_BAD_EXIT=1\n{slow_on_n2}\necho next": ["saved on n1", "saved on n2"],
    }
    jobs = {}
    for script, expected in scripts.items():
        nodes = ",".join(re.findall(r"n\d", " ".join(expected)))
        jobs[slurm.sbatch(ana, "--gpus-per-node=1", "-w", nodes, "--comment=bursar:free", script=script)] = expected
    for handle, expected in jobs.items():
        for node in re.findall(r"n\d", " ".join(expected)):
            slurm.wait_for_output(ana, handle, f"ready in run 0 on {node}")
    preempt_all(slurm, server, ben)

    for handle, expected in jobs.items():
        assert first_run(slurm, ana, handle) == expected
        run = server.job(id_of(server, handle))["runs"][0]
        assert 5 <= seconds_between(run["stop"]["at"], run["ended_at"]) < 20, "it ends when it has saved"
    assert [server.job(id_of(server, handle))["grace_seconds"] for handle in jobs] == [30, 30, 30, 20, 30]


def test_a_node_with_no_handler_is_spared_while_another_saves(slurm, server, ana, ben):
    script = """
srun --nodes=1 --ntasks=1 --nodelist=n2 bash -c 'until [ -e question ]; do sleep 0.1; done; touch answer; sleep 600' &
python3 saver.py TERM 1 bash -c 'touch question; until [ -e answer ]; do sleep 0.1; done; echo answered'"""
    handle = slurm.sbatch(ana, *WHOLE_CLUSTER, "--comment=bursar:free,grace=20s", script=script)
    slurm.wait_for_output(ana, handle, "ready")
    wait_until(lambda: f"{handle}.0" in slurm.run("squeue", "--steps").out, "the step on n2")
    preempt_all(slurm, server, ben)
    assert first_run(slurm, ana, handle) == ["answered", "saved on n1"]


def test_a_job_that_does_not_exit_is_killed_when_its_grace_ends(slurm, server, ana, ben):
    terms = ("--gpus=4", "--comment=bursar:free,grace=2s")
    slow = slurm.sbatch(ana, *terms, script="python3 saver.py TERM 600\necho next")
    deaf = slurm.sbatch(ana, *terms, script="trap '' TERM\necho ready in run ${SLURM_RESTART_COUNT:-0}; sleep 600")
    for handle in (slow, deaf):
        slurm.wait_for_output(ana, handle, "ready")
    preempt_all(slurm, server, ben)
    for handle in (slow, deaf):
        assert first_run(slurm, ana, handle) == []
        run = server.job(id_of(server, handle))["runs"][0]
        assert (run["ending"], seconds_between(run["stop"]["at"], run["ended_at"]) >= 2) == ("stopped", True)


def test_a_scripts_signal_is_read_as_sbatch_reads_it(slurm, ana):
    scripts = {
        "#SBATCH --signal=B:USR1@90": "B:USR1@90",
        "#SBATCH -N1 --signal 'SIGUSR2'\n\n# --signal=HUP": "SIGUSR2",
        '#SBATCH --signal=INT@5\n#SBATCH\t--sig="10@7" # --signal=HUP': "10@7",
        "##SBATCH --signal=USR1\ntrue\n#SBATCH --signal=USR2": "",
    }
    for script, signal in scripts.items():
        marks = slurm.field(slurm.sbatch(ana, script=script), "admin_comment")
        assert marks == (f"bursar{{signal={signal}}}" if signal else "(null)")
    handle = slurm.run("sbatch", "--parsable", "--wrap=true", user=ana, env={"SBATCH_SIGNAL": "USR1@9"}).out.strip()
    assert slurm.field(handle, "admin_comment") == "bursar{signal=USR1@9}"


def test_a_job_that_answers_with_a_requeue_is_preempted_once(slurm, server, ana, ben):
    script = """#SBATCH --signal=B:USR1@20
trap 'echo answering; scontrol requeue $SLURM_JOB_ID' USR1
python3 saver.py USR1 0 & wait; wait"""
    handle = slurm.sbatch(ana, *WHOLE_CLUSTER, "--comment=bursar:free", script=script)
    slurm.wait_for_output(ana, handle, "ready")
    preempt_all(slurm, server, ben)

    assert first_run(slurm, ana, handle) == ["answering"], "B: is for the shell alone"
    first, _ = server.job(id_of(server, handle))["runs"]
    assert (first["ending"], first["stop"]["for_job"], first["saves"]["asked_to_requeue"]) == ("stopped", 2, True)
    assert (slurm.field(handle, "RestartCnt"), len(server.json("jobs", "--all"))) == ("1", 2)


def test_a_job_that_cannot_resume_and_exits_zero_is_not_completed(slurm, server, ana, ben):
    handle = slurm.sbatch(
        ana, "--gpus=4", "--no-requeue", "--comment=bursar:free", script="exec python3 saver.py TERM 0"
    )
    after_ok = slurm.sbatch(ana, "--partition=other", f"--dependency=afterok:{handle}", script="true")
    after_any = slurm.sbatch(ana, "--partition=other", f"--dependency=afterany:{handle}", script="true")
    slurm.wait_for_output(ana, handle, "ready")
    preempt_all(slurm, server, ben)

    slurm.wait_for(after_any, "COMPLETED")
    assert "saved" in slurm.output(ana, handle)
    assert (slurm.field(handle, "State"), server.job(id_of(server, handle))["end_cause"]) == (
        "CANCELLED",
        "not_resumed",
    )
    wait_until(lambda: slurm.field(after_ok, "Reason") == "DependencyNeverSatisfied", "afterok to fail")


def test_a_drain_and_a_bare_srun_get_the_same_stop(slurm, server, ana):
    terms = ("--gpus=1", "--nodelist=n1", "--comment=bursar:free")
    handle = slurm.sbatch(ana, *terms, script="python3 saver.py TERM 1\necho next")
    srun = slurm.spawn("srun", *terms, "python3", "saver.py", "TERM", 1, user=ana)
    slurm.wait_for_output(ana, handle, "ready")
    assert "ready" in srun.stdout.readline()
    server.bursar("drain", "n1")
    try:
        assert srun.communicate(timeout=60)[0] == "saved on n1\n"
        slurm.wait_for(handle, "PENDING")
    finally:
        slurm.run("scontrol", "update", "NodeName=n1", "State=RESUME", check=False)
        server.bursar("undrain", "n1")
    assert first_run(slurm, ana, handle) == ["saved on n1"]


def test_the_time_limit_is_a_stop_like_any_other(slurm, server, ana):
    terms = ("--gpus=1", "--time=1")
    answer = "#SBATCH --signal=USR1@30\npython3 saver.py USR1 4 scontrol requeue $SLURM_JOB_ID"
    renewed = slurm.sbatch(ana, *terms, script=answer)
    under_shell = slurm.sbatch(ana, *terms, script="python3 saver.py TERM 4\necho next")
    exits_zero = slurm.sbatch(ana, *terms, script="exec python3 saver.py TERM 4")
    dependents = [slurm.sbatch(ana, f"--dependency=afterok:{each}") for each in (under_shell, exits_zero)]
    for handle in (under_shell, exits_zero):
        slurm.wait_for_output(ana, handle, "ready")
        slurm.run("scontrol", "update", f"JobId={handle}", "EndTime=now+11")  # Slurm has no limit under a minute.

    for handle in (under_shell, exits_zero):
        assert server.wait_for(id_of(server, handle), "failed", timeout=90)["end_cause"] == "time_limit"
        assert own_lines(slurm.output(ana, handle))[1:] in (["saved on n1"], ["saved on n2"])
    assert (slurm.field(under_shell, "State"), slurm.field(under_shell, "TimeLimit")) == ("TIMEOUT", "1:00")
    assert slurm.field(exits_zero, "State") == "CANCELLED"
    for handle in dependents:
        wait_until(lambda job=handle: slurm.field(job, "Reason") == "DependencyNeverSatisfied", "afterok to fail")

    assert first_run(slurm, ana, renewed) in (["saved on n1"], ["saved on n2"])
    first, _ = server.job(id_of(server, renewed))["runs"]
    assert 30 <= seconds_between(first["started_at"], first["ended_at"]) < 60
    assert server.job(id_of(server, renewed))["time_limit_seconds"] == 60


def test_slurms_own_signal_is_sent_if_no_step_can_start(slurm, serve_slurm, ana, ben):
    broken = slurm.sandbox.write("bin/srun", "#!/bin/sh\necho 'srun: error: no route' >&2; exit 1\n", mode=0o755)
    server = serve_slurm(env={"PATH": f"{broken.parent}:/usr/bin:/bin"})
    script = "srun python3 saver.py USR1 4"
    asking = slurm.sbatch(ana, "--gpus=4", "--comment=bursar:free,signal=USR1", script=script)
    plain = slurm.sbatch(ana, "--gpus=4", "--comment=bursar:free", script=RESUMABLE)
    slurm.wait_for_output(ana, asking, "ready")
    slurm.wait_for_output(ana, plain, "run 0")
    preempt_all(slurm, server, ben)

    assert first_run(slurm, ana, asking) in (["lost on n1"], ["lost on n2"]), "that signal reaches its worker too"
    started_run(server, id_of(server, plain), 2)
    assert f"no stop step ran in job {asking}: srun: error: no route" in server.log()


def test_a_stop_outlives_the_server_and_is_not_sent_twice(slurm, server, ana, ben):
    script = "python3 saver.py TERM 0 bash -c 'until [ -e go ]; do sleep 0.1; done'\necho next"
    handle = slurm.sbatch(ana, *WHOLE_CLUSTER, "--comment=bursar:free,grace=5s", script=script)
    slurm.wait_for_output(ana, handle, "ready")
    urgent = slurm.sbatch(ben, "--gpus=1", script="true")
    slurm.wait_for_output(ana, handle, "saved")
    server.restart()
    server.wait_for(id_of(server, urgent), "completed")
    assert first_run(slurm, ana, handle) == ["saved on n1"]


def test_hand_back_leaves_no_job_paused(slurm, server, ana, ben):
    handle = slurm.sbatch(ana, *WHOLE_CLUSTER, "--comment=bursar:free", script="python3 saver.py TERM 0 sleep 60; true")
    slurm.wait_for_output(ana, handle, "ready")
    urgent = slurm.sbatch(ben, "--gpus=1", script="true")
    slurm.wait_for_output(ana, handle, "saved")
    server.kill()
    try:
        slurm.run("bursar", "hand-back")
        slurm.wait_for_output(ana, handle, "run 1")
        slurm.run("scancel", handle)
        slurm.wait_for(urgent, "COMPLETED")
    finally:
        slurm.run("scontrol", "update", "PartitionName=gpu", "State=DOWN")


def test_a_rank_that_exits_with_an_error_does_not_end_the_others_save(slurm, server, ana, ben):
    by_rank = SAVER.replace("float(sys.argv[2])", "4 * int(os.environ['SLURM_PROCID'])")
    slurm.sandbox.write("rank.py", by_rank.replace("exit(0)", "exit(143)"), ana)
    script = "srun --kill-on-bad-exit=1 python3 rank.py TERM"
    handle = slurm.sbatch(ana, *WHOLE_CLUSTER, "--comment=bursar:free", script=script)
    for node in ("n1", "n2"):
        slurm.wait_for_output(ana, handle, f"on {node}")
    preempt_all(slurm, server, ben)
    assert first_run(slurm, ana, handle) == ["saved on n1", "saved on n2"]
