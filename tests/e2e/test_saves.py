"""What bursar knows of a job's saves, what it says that a preemption cost, and `rehearse`."""

import time
from datetime import datetime

import pytest

from harness import wait_until

IDLE = "echo ready; while :; do sleep 0.05; done"


def preempted(server, job, user=None):
    """The saves of its first run, after a funded job has taken its place."""
    server.wait_for_log(job, "ready")
    server.wait_for(server.submit("--gpus", 8, sh="sleep 600", user=user), "running")
    return wait_until(lambda: not (run := server.job(job)["runs"][0])["saves"]["pending"] and run)


def seconds_between(earlier, later):
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()


def total(server):
    return server.json("report")["total"]


@pytest.mark.parametrize(
    ("flags", "save"),
    [
        ([], "echo 1 >$BURSAR_CHECKPOINT_DIR/state"),
        (["--checkpoint-dir", "runs/%j"], "mkdir -p runs/$BURSAR_JOB_ID/a; echo 1 >runs/$BURSAR_JOB_ID/a/state"),
        ([], "bursar saved"),
    ],
)
def test_a_save_on_the_signal_loses_nothing(server, ana, flags, save):
    job = server.submit("--free", *flags, sh=f"trap 'sleep 1; {save}; exit' TERM; {IDLE}", user=ana)
    saves = preempted(server, job)["saves"]
    assert (saves["on_signal"], saves["lost_seconds"], saves["advice"]) == (True, 0, None)
    assert 0.9 < saves["took_seconds"] < 30
    for command in ("show", "why"):
        told = server.bursar(command, job).out
        assert "of 30s of grace, and lost no work" in told
        assert "no sign of a save" not in told
    assert total(server)["maybe_lost_gpu_seconds"] == 0


def test_the_work_since_the_last_save_is_lost(server, ana):
    script = "sleep 1; echo 1 >$BURSAR_CHECKPOINT_DIR/state; while :; do date >>$BURSAR_CHECKPOINT_DIR/train.log; "
    job = server.submit("--free", "--gpus", 4, sh=f"{script} echo ready; sleep 0.2; done", user=ana)
    live = wait_until(lambda: (runs := server.job(job)["runs"]) and runs[0]["saves"]["last_at"] and runs[0]["saves"])
    assert live["file"].endswith("/state")
    assert "It last saved" in server.bursar("why", job).out
    server.restart()
    time.sleep(1)
    run = preempted(server, job)
    lost = seconds_between(live["last_at"], run["stop"]["at"])
    assert run["saves"]["on_signal"] is False
    assert run["saves"]["lost_seconds"] == pytest.approx(lost, abs=0.01)
    assert lost > 1
    assert total(server)["lost_gpu_seconds"] == pytest.approx(
        4 * seconds_between(live["last_at"], run["ended_at"]), abs=0.05
    )
    assert "None of its processes has a handler for TERM" in server.bursar("show", job).out


def test_where_it_cannot_know_it_says_so_and_tells_the_owner_what_to_change(server, ana):
    job = server.submit("--free", sh=f"trap 'echo 1 >elsewhere; exit' TERM; {IDLE}", user=ana)
    run = preempted(server, job)
    assert (run["saves"]["on_signal"], run["saves"]["lost_seconds"]) == (None, None)
    for command in ("show", "why"):
        told = server.bursar(command, job).out
        assert "cannot know if it saved elsewhere" in told
        assert "--checkpoint-dir" in told
    worked = seconds_between(run["started_at"], run["stop"]["at"])
    assert total(server)["maybe_lost_gpu_seconds"] == pytest.approx(worked, abs=0.01)


@pytest.mark.parametrize(
    "endless",
    [
        "while :; do date >>$BURSAR_CHECKPOINT_DIR/state; sleep 0.05; done",
        "exec 3>$BURSAR_CHECKPOINT_DIR/state; echo half >&3; sleep 600",
    ],
)
def test_a_save_that_the_kill_cuts_off_does_not_count(server, endless):
    job = server.submit("--free", "--grace", "2s", sh=f"trap '{endless}' TERM; {IDLE}")
    saves = preempted(server, job)["saves"]
    assert (saves["cut_off"], saves["on_signal"], saves["last_at"]) == (True, False, None)
    assert "longer --grace" in saves["advice"]


def test_a_folder_is_read_only_with_its_owners_rights_and_shown_only_to_them(server, ana, ben):
    private = server.sandbox.write("private/secret", "", ben).parent
    private.chmod(0o700)
    spy = server.submit("--free", "--checkpoint-dir", private, sh=IDLE, user=ana)
    server.wait_for_log(spy, "ready")
    (private / "secret").write_text("new")
    saves = preempted(server, spy)["saves"]
    assert (saves["known"], saves["file"]) == (False, None)
    seen = server.json("show", spy, user=ben)
    assert "checkpoint_dir" not in seen
    assert not {"file", "processes"} & seen["runs"][0]["saves"].keys()


def test_saved_needs_a_running_job_and_never_fails_one_for_want_of_a_server(server):
    assert "not inside a job" in server.mistake("saved")
    job = server.submit(sh="true")
    server.wait_for(job, "completed")
    assert "only a running job" in server.mistake("saved", job)
    server.stop()
    assert "not recorded" in server.bursar("saved", job).err


TRAINER = """
import os, signal, sys, time
path = f"out-{os.environ['BURSAR_JOB_ID']}/state"
def save(*_):
    time.sleep(float(sys.argv[2]))
    os.makedirs(os.path.dirname(path), exist_ok=True)
    open(path, "w").write("7")
    sys.exit()
signal.signal(getattr(signal, "SIG" + sys.argv[1]), save)
print("start at step", open(path).read() if os.path.exists(path) else 0, flush=True)
print("\\n".join(["\\x1b[2Jworking"] * 30), flush=True)
time.sleep(600)
"""


def rehearse(server, user, *words):
    server.sandbox.write("train.py", TRAINER, user)
    result = server.bursar("rehearse", "--stop-after", "3s", *words, user=user, check=False)
    assert server.json("jobs") == [], "it leaves no job behind"
    return result


def test_a_rehearsal_shows_what_was_signalled_saved_and_resumed(server, ana):
    server.sandbox.write(
        "job.sh", "#!/bin/bash\n#SBATCH --gpus=1 -a 4-9\npython3 train.py TERM 1 | tee train.log\n", ana
    )
    result = rehearse(server, ana, "job.sh")
    assert result.code == 0, result
    facts = dict(line.split("  ", 1) for line in result.out.split("\n\n")[0].splitlines())
    assert facts["Signalled"].strip() == "python3 train.py with TERM"
    assert facts["Spared"].strip() == "bash 1.script, tee"
    assert "after the signal, of 30s of grace" in facts["Saved"]
    assert facts["Submit with"].strip() == "--signal TERM --grace 10s --checkpoint-dir out-%j"
    assert "Its second run began:\n  start at step 7\n" in result.out
    assert "\x1b" not in result.out
    (job,) = server.json("jobs", "--all")
    assert server.job(job["id"])["runs"][0]["debug_lane"]


def test_a_rehearsal_names_the_signal_that_the_job_would_have_saved_on(server, ana):
    result = rehearse(server, ana, "--json", "--", "python3", "train.py", "USR1", 0)
    found = result.json()
    assert (result.code, found["saved"], found["suggested"]["signal"]) == (1, False, "USR1")
    assert found["second_run_output"].startswith("start at step 0\n")


def test_a_rehearsal_asks_for_more_grace_when_the_save_outlasts_it(server, ana):
    result = rehearse(server, ana, "--json", "--grace", "1s", "--", "python3", "train.py", "TERM", 30)
    found = result.json()
    assert (result.code, found["killed"], found["suggested"]["grace_seconds"]) == (1, True, 10)


def test_a_rehearsal_takes_no_other_file_of_the_jobs_folder_for_a_save(server):
    assert server.state.parent == server.sandbox.home()
    script = "touch started; trap 'echo bye; exit' TERM; while :; do echo step; sleep 0.05; done"
    result = rehearse(server, None, "--", "sh", "-c", f'sh -c "{script}" 2>errors | tee printed')
    assert result.code == 1
    assert "it wrote nothing on the signal" in result.out
    assert "step\nbye\n" in (server.sandbox.home() / "printed").read_text()


def test_a_rehearsal_fails_if_the_job_cannot_load_what_it_saved(server, ana):
    result = rehearse(server, ana, "--", "sh", "-c", f"[ -e state ] && exit 3; trap 'touch state; exit' TERM; {IDLE}")
    assert result.code == 1
    assert "its second run failed with exit code 3" in result.out


def test_a_job_that_ends_first_was_not_rehearsed(server, ana):
    result = rehearse(server, ana, "--", "true")
    assert (result.code, result.out) == (1, "")
    assert "ended before it could be preempted" in result.err


@pytest.mark.parametrize("restart", [False, True])
def test_the_victim_is_the_run_with_least_unsaved_work(server, ana, restart):
    """Without the saves, the older of two equal runs would be stopped."""
    older = server.submit("--free", "--gpus", 4, sh=f"bursar saved; {IDLE}", user=ana)
    server.wait_for_log(older, "ready")
    newer = server.submit("--free", "--gpus", 4, sh=IDLE, user=ana)
    server.wait_for_log(newer, "ready")
    if restart:
        server.restart()
        time.sleep(2)
    server.wait_for(server.submit("--gpus", 4, sh="sleep 600"), "running")
    assert [server.job(job)["state"] for job in (older, newer)] == ["running", "queued"]
