"""A cluster that has never heard of bursar: shadow mode watches it, and doctor says what it lacks."""

import pytest

from harness import wait_until
from slurm_cluster import Rig
from slurm_jobs import RESUMABLE, cluster_status, id_of, started_run


@pytest.fixture(scope="module")
def rig(slurm_is_installed):
    made = Rig("SchedulerParameters=batch_sched_delay=0\nKillWait=120\n", for_bursar=False)
    yield made
    made.close()


def test_shadow_mode_needs_no_privilege_writes_nothing_and_keeps_the_ledger(slurm, serve_slurm, ana, ben, cleo):
    served_before = slurm.requests()
    terms = "--comment=bursar:min-runtime=1s,grace=0s"
    hog = slurm.sbatch(ana, "--nodes=2", "--gpus-per-node=4", "--account=nlp", terms, script=RESUMABLE)
    slurm.wait_for(hog, "RUNNING")
    server = serve_slurm("--shadow", user=cleo, budgets=None, config="jobs: {restart_cost: 0s}")
    short = slurm.sbatch(ben, "--gpus=2", "--time=5", "--account=vision", "--comment=mine", script="sleep 1")
    after = slurm.sbatch(ben, "--gpus=1", f"--dependency=afterok:{short}", "--account=audio", script="true")
    hog_id, short_id = id_of(server, hog), id_of(server, short)

    def differences():
        return {(each["kind"], each["job"]) for each in server.json("shadow", user=cleo)["differences"]}

    wait_until(lambda: differences() == {("stop", hog_id), ("start", short_id)}, "bursar to differ")
    assert f"bursar would have stopped job {hog_id}" in server.bursar("shadow", user=cleo).out
    for command in (("submit", "--", "true"), ("cancel", short_id), ("drain", "n1")):
        assert "shadow" in server.mistake(*command, user=cleo)
    assert (slurm.field(hog, "State"), slurm.field(short, "Comment")) == ("RUNNING", "mine")

    wait_until(lambda: server.job(hog_id)["runtime_seconds"] > 5, "a wait that bursar would have cut short")
    slurm.sandbox.write("done", "", ana)
    jobs = [server.wait_for(id_of(server, handle), "completed") for handle in (hog, short, after)]
    used = {budget["budget"]: budget["used_gpu_seconds"] for budget in server.json("budget", "list", user=cleo)}
    assert used["nlp"] == pytest.approx(8 * jobs[0]["runtime_seconds"], abs=1)
    assert "vision" in server.bursar("report", user=cleo).out

    compared = {row["budget"]: row for row in server.json("shadow", user=cleo)["comparison"]["budgets"]}
    print(server.bursar("shadow", user=cleo).out)
    waited = {budget: row["actual"]["wait_p50_seconds"] for budget, row in compared.items()}
    assert compared["vision"]["bursar"]["wait_p50_seconds"] < waited["vision"]
    assert waited["audio"] < waited["vision"], "the wait for a dependency is no wait for GPUs"
    assert compared["nlp"]["bursar"]["preemptions"] >= 1

    # slurmctld counts every request by kind. Beside reads, there are only the three jobs' own.
    served = slurm.requests() - served_before
    assert served["REQUEST_JOB_INFO"] > 0
    assert served["REQUEST_SUBMIT_BATCH_JOB"] == 3
    assert {kind for kind in served if kind.startswith("REQUEST_") and "_INFO" not in kind} <= {
        "REQUEST_PING",
        "REQUEST_SUBMIT_BATCH_JOB",
        "REQUEST_COMPLETE_PROLOG",
        "REQUEST_COMPLETE_BATCH_SCRIPT",
    }


def test_a_server_that_cannot_control_the_cluster_says_why(slurm, serve_slurm, ana):
    server = serve_slurm()
    assert "no partition gpu-run; run `bursar doctor`" in wait_until(lambda: cluster_status(server)["trouble"])
    handle = slurm.sbatch(ana, "--gpus=1")
    assert started_run(server, id_of(server, handle))["budget"] == "language/pretrain"
    assert slurm.node("n1", "Available") == "up"


def test_doctor_names_what_to_change(slurm, ana):
    result = slurm.run("bursar", "doctor", "--json", user=ana, check=False)
    fixes = {finding["check"]: finding["fix"] for finding in result.json() if finding["verdict"] == "problem"}
    assert result.code == 1
    assert fixes.keys() == {"queue partition", "run partition", "JobSubmitPlugins", "PrologSlurmctld", "JobFileAppend"}
    assert "State=DOWN" in fixes["queue partition"]
    assert "set it to at most 60" in slurm.run("bursar", "doctor", user=ana, check=False).out


def test_a_missing_configuration_is_one_line(sandbox):
    for command in ("doctor", "hand-back"):
        assert "SLURM_CONF" in sandbox.bursar(command, env={"SLURM_CONF": "/nowhere"}, check=False).mistake()
