"""Nobody starts a job around bursar, or spends what is not theirs."""

from harness import wait_until
from slurm_jobs import RESUMABLE, id_of, own_lines, started_run


def refusal(slurm, user, *argv):
    result = slurm.run(*argv, user=user, check=False)
    assert result.code != 0, argv
    return result.err


def test_only_bursar_puts_jobs_in_the_run_partition(slurm, ana):
    for partitions in ("gpu-run", "gpu,gpu-run", "gpu-run,other"):
        assert "only bursar" in refusal(slurm, ana, "sbatch", f"--partition={partitions}", "--wrap=true")
    assert "only bursar" in refusal(slurm, ana, "srun", "--partition=gpu-run", "true")
    assert "only bursar" in refusal(slurm, ana, "salloc", "--partition=gpu-run", "true")
    assert "alone" in refusal(slurm, ana, "sbatch", "--partition=gpu,other", "--wrap=true")
    assert "heterogeneous" in refusal(slurm, ana, "sbatch", "--gpus=1", ":", "--gpus=2", "--wrap=true")

    job = slurm.sbatch(ana, "--gpus=1")
    for change in ("Partition=gpu-run", "Partition=other,gpu-run", "AdminComment=bursar{run=1.1}"):
        refusal(slurm, ana, "scontrol", "update", f"JobId={job}", change)
    refusal(slurm, ana, "scontrol", "update", "PartitionName=gpu", "State=UP")
    assert (slurm.field(job, "State"), slurm.field(job, "Partition")) == ("PENDING", "gpu")


def test_a_job_that_its_owner_requeues_goes_through_bursar_again(slurm, server, ana, ben):
    handle = slurm.sbatch(ana, "--gpus=1", script="echo ran")
    first = server.wait_for(id_of(server, handle), "completed")["id"]
    holder = slurm.sbatch(ben, "--nodes=2", "--gpus-per-node=4")
    started_run(server, id_of(server, holder))
    refusal(slurm, ben, "scontrol", "update", f"JobId={holder}", "Comment=bursar:free")

    server.kill()
    slurm.run("scontrol", "requeue", handle, user=ana)
    refusal(slurm, ana, "scontrol", "update", f"JobId={handle}", "StartTime=now")
    server.start()
    wait_until(lambda: id_of(server, handle) != first, "the requeued job to be seen")
    assert slurm.field(handle, "Partition") == "gpu"

    slurm.run("scontrol", "requeue", holder, user=ben)
    server.wait_for(id_of(server, handle), "completed")
    assert slurm.output(ana, handle) == "ran\nran\n"


def test_a_budget_is_spent_only_by_its_members(slurm, server, ben, cleo):
    refused = {
        slurm.sbatch(ben, "--gpus=1", "--account=pretrain"): f"{ben} is not a member of language/pretrain",
        slurm.sbatch(ben, "--gpus=1", "--account=visoin"): "did you mean 'vision'",
        slurm.sbatch(cleo, "--gpus=1"): f"{cleo} is a member of no budget",
    }
    for handle, reason in refused.items():
        assert reason in slurm.wait_for_comment(handle, "Refused")
        job = server.job(id_of(server, handle))
        assert (job["end_cause"], job["runs"], slurm.field(handle, "State")) == ("refused", [], "PENDING")
    assert "not a member" in refusal(slurm, ben, "srun", "--gpus=1", "--account=pretrain", "true")

    mended = next(iter(refused))
    slurm.run("scontrol", "update", f"JobId={mended}", "Comment=bursar:budget=vision", user=ben)
    slurm.wait_for(mended, "RUNNING")
    assert started_run(server, id_of(server, mended))["budget"] == "vision"


def test_with_no_budgets_an_account_is_no_reason_to_refuse(slurm, serve_slurm, ana):
    server = serve_slurm(budgets=None)
    handle = slurm.sbatch(ana, "--gpus=1", "--account=physics", "--time=2-0", "--time-min=1-0")
    assert started_run(server, id_of(server, handle))["budget"] == ana.name
    slurm.wait_for_comment(handle, "its minimum runtime is cut to 8h")


def test_a_mistake_in_the_options_holds_the_job_until_it_is_mended(slurm, server, ana):
    handle = slurm.sbatch(ana, "--gpus=1", "--comment=bursar:fere", script="true")
    slurm.wait_for_comment(handle, "'fere' is no option")
    slurm.run("scontrol", "update", f"JobId={handle}", "Comment=bursar:free", user=ana)
    assert server.wait_for(id_of(server, handle), "completed")["funded"] is False


def test_doctor_passes_the_shipped_files_and_notices_an_open_gate(slurm, ana):
    verdicts = {finding["check"]: finding["verdict"] for finding in slurm.run("bursar", "doctor", "--json").json()}
    assert (verdicts["job_submit.lua"], verdicts["other partitions"]) == ("ok", "advice")
    assert "ready" in slurm.run("bursar", "doctor", user=ana).out

    unguarded = slurm.run("bursar", "doctor", "--run-partition", "other", check=False)
    assert unguarded.code == 1
    assert "it let through a trial submission to other" in unguarded.out
    assert slurm.run("squeue", "--noheader").out == ""


def test_a_requeued_job_does_not_start_while_bursar_is_down(slurm, server, ana):
    by_owner, by_failure = (slurm.sbatch(ana, "--gpus=1", "-w", node, script=RESUMABLE) for node in ("n1", "n2"))
    task = slurm.sbatch(ana, "--gpus=1", "-w", "n1", "--array=3", script=RESUMABLE) + "_3"
    ended = slurm.sbatch(ana, "--gpus=1", script="echo run ${SLURM_RESTART_COUNT:-0}")
    handles = (by_owner, by_failure, task, ended)
    for handle in handles:
        slurm.wait_for_output(ana, handle, "run 0")
        started_run(server, id_of(server, handle))
    server.wait_for(id_of(server, ended), "completed")
    server.kill()

    slurm.run("scontrol", "requeue", f"{by_owner},{task},{ended}", user=ana)
    slurm.run("scontrol", "update", "NodeName=n2", "State=DOWN", "Reason=power cut")
    slurm.run("scontrol", "update", "NodeName=n2", "State=RESUME", check=False)  # It may have returned by itself.
    for handle in handles:
        slurm.wait_for(handle, "PENDING")
        slurm.run("scontrol", "update", f"JobId={handle}", "StartTime=now")  # As if two minutes had passed.
    for handle in handles:
        wait_until(lambda job=handle: slurm.field(job, "Partition") == "gpu", "the prolog to send it back")
        slurm.wait_for(handle, "PENDING")
        assert own_lines(slurm.output(ana, handle)) == ["run 0"]

    server.start()
    for handle in handles:
        slurm.wait_for_output(ana, handle, "run 2")
    assert [server.job(id_of(server, handle))["run_count"] for handle in handles[:3]] == [2] * 3


def test_doctor_notices_an_earlier_plugin_and_a_prolog_that_cannot_run(slurm):
    earlier = 'function slurm_job_submit() slurm.log_user("bursar: no") return slurm.ESLURM_ACCESS_DENIED end'
    prolog = slurm.rig.folder / "bursar-prolog"
    prolog.chmod(0o644)
    try:
        with slurm.rig.plugin_ending_in(earlier):
            findings = slurm.run("bursar", "doctor", "--json", check=False).json()
    finally:
        prolog.chmod(0o755)
    assert {each["check"] for each in findings if each["verdict"] == "problem"} == {
        "plugin's version",
        "PrologSlurmctld",
    }
