"""bursar knows what a preemption on Slurm costs."""

from harness import wait_until
from slurm_jobs import id_of

# Usage: train.py SIGNAL FOLDER
TRAINER = """
import os, signal, sys, time
path = os.path.expandvars(sys.argv[2]) + "/state"
def save(*_):
    time.sleep(1)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    open(path, "w").write("7")
    sys.exit()
signal.signal(getattr(signal, "SIG" + sys.argv[1]), save)
print("start at step", open(path).read() if os.path.exists(path) else 0, flush=True)
print("working\\n" * 30, flush=True)
time.sleep(600)
"""


def first_saves(server, job):
    return server.job(job)["runs"][0]["saves"]


def test_a_comment_names_the_folder_of_each_task(slurm, server, ana, ben):
    slurm.sandbox.write("train.py", TRAINER, ana)
    terms = ("--array=0-1", "--gpus=4", "-J", "fit", "--comment=bursar:free,checkpoint-dir=%u/%x-%A-%a-%j")
    folder = "$USER/fit-$SLURM_ARRAY_JOB_ID-$SLURM_ARRAY_TASK_ID-$SLURM_JOB_ID"
    array = slurm.sbatch(ana, *terms, script=f"python3 train.py TERM {folder} | cat")
    tasks = [f"{array}_{index}" for index in range(2)]
    for task in tasks:
        slurm.wait_for_output(ana, task, "working")
    slurm.sbatch(ben, "--nodes=2", "--gpus-per-node=4", script="true")

    for index, task in enumerate(tasks):
        slurm.wait_for_output(ana, task, "start at step 7")
        saves = first_saves(server, id_of(server, task))
        own_id = slurm.field(task, "JobID")
        assert saves["file"] == f"{slurm.sandbox.home(ana)}/{ana}/fit-{array}-{index}-{own_id}/state"
        assert saves["processes"]["signalled"] == ["python3 train.py"]
        assert set(saves["processes"]["spared"]) == {"cat", "bash slurm_script"}


def test_a_job_from_sbatch_says_that_it_saved(slurm, server, ana):
    script = "until bursar saved; do sleep 0.2; done; sleep 600"
    submitted = slurm.run(
        "sbatch", "--parsable", "--gpus=1", "--array=4", "--wrap", script, user=ana, env=server.environment()
    )
    job = id_of(server, f"{submitted.out.strip()}_4")
    wait_until(lambda: server.job(job)["runs"] and first_saves(server, job)["last_at"], "the save to be known")


def test_a_rehearsal(slurm, server, ana):
    slurm.sandbox.write("train.py", TRAINER, ana)

    def rehearse(signal):
        command = ("--", "python3", "train.py", signal, "$BURSAR_CHECKPOINT_DIR")
        result = server.bursar("rehearse", "--json", "--stop-after", "2s", *command, user=ana, check=False)
        return result.code, result.json()

    code, found = rehearse("TERM")
    assert (code, found["saved"], found["killed"]) == (0, True, False)
    assert "start at step 7\n" in found["second_run_output"]
    code, found = rehearse("USR1")
    assert (code, found["saved"], found["suggested"]["signal"]) == (1, False, "USR1")


def test_output_and_a_file_that_was_cut_off_are_no_saves(slurm, server, ana, ben):
    slurm.sandbox.write("slow.py", TRAINER.replace('.write("7")', ".write(str(time.sleep(600)))"), ana)
    terms = ("--gpus=4", "--comment=bursar:free,grace=3s,checkpoint-dir=%j")
    cut_off = slurm.sbatch(ana, *terms, script="python3 slow.py TERM $SLURM_JOB_ID")
    printing = "trap 'echo bye; exit' TERM; echo working >&2; sleep 600 & wait"
    talker = slurm.sbatch(ana, *terms, script=f'mkdir $SLURM_JOB_ID; bash -c "{printing}" >$SLURM_JOB_ID/progress')
    for handle in (cut_off, talker):
        slurm.wait_for_output(ana, handle, "working")
    server.wait_for(id_of(server, slurm.sbatch(ben, "--nodes=2", "--gpus-per-node=4", script="true")), "completed")

    jobs = [id_of(server, handle) for handle in (cut_off, talker)]
    wait_until(lambda: not any(first_saves(server, job)["pending"] for job in jobs), "their folders to be read")
    assert [first_saves(server, job)["on_signal"] for job in jobs] == [False, False]
    assert [first_saves(server, job)["cut_off"] for job in jobs] == [True, False]
