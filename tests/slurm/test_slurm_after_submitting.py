"""Holding, changing and resubmitting jobs on Slurm, and being told of them."""

from pathlib import Path

from harness import wait_until
from slurm_jobs import RESUMABLE, id_of, started_run


def test_a_job_from_sbatch_is_held_and_released(slurm, server, ana):
    handle = slurm.sbatch(ana, "--gpus=1", script=RESUMABLE)
    job = id_of(server, handle)
    slurm.wait_for_output(ana, handle, "run 0")
    server.bursar("hold", f"slurm:{handle}", user=ana)
    slurm.wait_for_comment(handle, f"Held by {ana}")
    server.restart()
    assert server.wait_for(job, "queued")["waiting"]["cause"] == "held"
    assert "scontrol" in server.mistake("update", job, "--no-dependencies", user=ana)
    slurm.sandbox.write("done", "", ana)
    server.bursar("release", job, user=ana)
    assert server.wait_for(job, "completed")["run_count"] == 2
    assert "submit it again there" in server.mistake("resubmit", job, user=ana)


def test_a_job_is_resubmitted_with_its_checkpoints_which_are_then_cleaned(slurm, server, ana):
    work = "cat $BURSAR_CHECKPOINT_DIR/state || { echo saved >$BURSAR_CHECKPOINT_DIR/state; exit 1; }"
    first = server.submit(sh=work, user=ana)
    nothing = server.submit("--hold", "--begin", "1d", sh="true", user=ana)
    server.bursar("update", nothing, "--after", first, "--begin", "now", user=ana)
    server.bursar("release", nothing, user=ana)
    folder = Path(server.wait_for(first, "failed")["checkpoint_folder"])

    slurm.run("mkdir", "elsewhere", user=ana)
    again = int(server.bursar("resubmit", first, "--chdir", "elsewhere", user=ana).out)
    assert server.wait_for(again, "completed")["checkpoint_folder"] == str(folder)
    assert server.bursar("logs", again, user=ana).out == "saved\n"
    empty = Path(server.wait_for(nothing, "completed")["checkpoint_folder"])
    wait_until(lambda: empty.parent.exists() and not empty.exists(), "the empty folder to go")
    assert [each["folder"] for each in server.json("clean", "--older-than", "0", user=ana)] == [str(folder)]
    assert not folder.exists()


def test_a_running_jobs_time_limit_is_extended_in_slurm_too(slurm, server, ana):
    own = server.submit("--time-limit", "10m", sh="exec sleep 600", user=ana)
    theirs = id_of(server, slurm.sbatch(ana, "--gpus=1", "--time=10"))
    for job in (own, theirs):
        started_run(server, job)
        assert server.json("update", job, "--time-limit", "+2h", user=ana)["time_limit_seconds"] == 130 * 60
        handle = server.job(job)["handle"]
        wait_until(lambda: slurm.field(handle, "TimeLimit").startswith("2:1"), "Slurm's own limit")  # noqa: B023


def test_an_array_from_sbatch_sends_one_summary(slurm, serve_slurm, mailbox, ana):
    server = serve_slurm(config=mailbox.config)
    server.bursar("notify", "--on", "failed", user=ana)
    slurm.sbatch(ana, "--gpus=1", "--array=0-3%2", "--job-name=sweep", script="exit $((SLURM_ARRAY_TASK_ID % 2))")
    ((_, mail),) = mailbox.mails(1)
    assert mail["Subject"] == "Array 1 (sweep) has ended: 2 completed, 2 failed"
