"""Whom a stop signal reaches, and what it spares, in jobs as people write them."""

import signal
import subprocess

import pytest

from harness import wait_until

# It needs its worker and its standard output in order to save.
TRAINER = """
import multiprocessing, os, signal, sys, time

def feed(pipe):
    signal.signal(signal.SIGTERM, lambda *_: os._exit(1))
    while pipe.recv():
        pipe.send("batch")

if __name__ == "__main__":
    got = []
    rank = os.environ.get("LOCAL_RANK", os.environ.get("SLURM_PROCID", "0"))
    for name in sys.argv[1:] or ["TERM"]:
        signal.signal(getattr(signal, "SIG" + name), lambda *_, name=name: got.append(name))
    ours, theirs = multiprocessing.Pipe()
    worker = multiprocessing.Process(target=feed, args=(theirs,), daemon=True)
    worker.start()
    theirs.close()
    ours.send(True), ours.recv()
    open("ready" + rank, "w").close()
    while not got:
        time.sleep(0.02)
    time.sleep(1.5)
    ours.send(True), ours.recv()
    print("saving", flush=True)
    open("saved" + rank, "w").write(" ".join(got))
"""

# As torchrun does, it gives each rank a group of its own, and answers TERM by killing those groups.
LAUNCHER = """
import os, signal, subprocess, sys
command = [sys.executable, *sys.argv[1:]]
ranks = [subprocess.Popen(command, env=os.environ | {"LOCAL_RANK": rank}, start_new_session=True) for rank in "01"]
signal.signal(signal.SIGTERM, lambda *_: [os.killpg(rank.pid, signal.SIGKILL) for rank in ranks])
sys.exit(max(rank.wait() for rank in ranks))
"""

# As Lightning does without srun, the first rank starts the second.
FIRST_RANK = f"""
import os, subprocess, sys
if "LOCAL_RANK" not in os.environ:
    subprocess.Popen([sys.executable, os.path.abspath(__file__)], env=os.environ | {{"LOCAL_RANK": "1"}})
{TRAINER}
"""


def start(server, script, *flags, ranks=1):
    for name, text in {"train.py": TRAINER, "launch.py": LAUNCHER, "first.py": FIRST_RANK}.items():
        server.sandbox.write(name, text)
    server.sandbox.write("job.sh", f"#!/bin/bash\n{script}\n")
    job = server.submit(*flags, "job.sh")
    home = server.sandbox.home()
    wait_until(lambda: all((home / f"ready{rank}").exists() for rank in range(ranks)), "the trainer to be ready")
    return job, home


def preempt(server, job):
    """Returns its first run, once a funded job has taken its GPUs."""
    server.wait_for(server.submit("--gpus", 8, sh="sleep 600"), "running")
    return wait_until(lambda: (run := server.job(job)["runs"][0]) and not run["saves"]["pending"] and run)


@pytest.mark.parametrize(
    ("script", "ranks"),
    [
        ("python3 train.py", 1),
        ("python3 train.py 2>&1 | tee -a train.log", 1),
        ("python3 train.py > >(tee train.log)", 1),
        ("set -e; for seed in 1 2; do bash -c 'python3 train.py; touch went-on'; done", 1),
        ("said=$(python3 train.py | tee /dev/stderr)", 1),
        ("timeout 1h python3 train.py", 1),
        ("python3 train.py & wait", 1),
        ("trap 'kill 0' EXIT; python3 train.py & wait", 1),
        ("python3 train.py & trap 'kill $!; wait; exit' TERM; wait", 1),
        ("python3 launch.py train.py & trap 'kill $!; wait; exit' TERM; wait", 2),
        ("""python3 -c 'import os; os.system("exec python3 train.py"); open("went-on", "w")'""", 1),
        ("seq 3 | xargs -I{} sh -c 'test {} = 1 && exec python3 train.py; touch went-on'", 1),
        (
            "#SBATCH -n 2 --gpus=1\n"
            "srun -K sh -c '[ $SLURM_PROCID = 0 ] && exec python3 train.py; trap exit TERM; sleep 600'",
            1,
        ),
        ("python3 launch.py train.py | tee train.log", 2),
        ("python3 first.py", 2),
        ("#SBATCH -n 2 --gpus=1\nsrun python3 train.py", 2),
        ("#SBATCH --gpus=1\nsrun --label bash -c 'python3 launch.py train.py' | tee train.log", 2),
    ],
)
def test_the_trainer_alone_is_signalled_and_the_script_goes_no_further(server, script, ranks):
    job, home = start(server, f"{script}\ntouch went-on", "--free", ranks=ranks)
    run = preempt(server, job)
    assert [(home / f"saved{rank}").read_text() for rank in range(ranks)] == ["TERM"] * ranks
    assert server.bursar("logs", job).out.count("saving\n") == ranks
    assert not (home / "went-on").exists()
    assert not run["saves"]["processes"]["killed"], "the run should end when the trainer has, not with its grace"


def test_a_trap_on_exit_runs_after_the_save_and_is_left_to_finish(server):
    job, home = start(server, "trap 'sleep 1.5; cp saved0 copied' EXIT\npython3 train.py", "--free")
    preempt(server, job)
    assert (home / "copied").read_text() == "TERM"


def test_a_trap_runs_though_the_command_that_it_waits_for_has_no_handler(server):
    job, home = start(server, "trap 'touch trapped; exit' TERM\nsh -c 'touch ready0; exec sleep 600'", "--free")
    assert not preempt(server, job)["saves"]["processes"]["killed"]
    assert (home / "trapped").exists()


def test_a_batch_only_signal_is_the_shells_to_pass_on(server):
    script = "#SBATCH --gpus=1 --signal=B:USR1@20\npython3 train.py TERM USR1 &\ntrap 'kill $!; wait; exit' USR1\nwait"
    job, home = start(server, script, "--free")
    assert preempt(server, job)["saves"]["processes"]["signalled"] == [f"bash {job}.script"]
    assert (home / "saved0").read_text() == "TERM"


@pytest.mark.parametrize("warning", ["USR1@20", "B:USR1@20"])
def test_a_warning_that_nothing_handles_becomes_term(server, warning):
    job, home = start(server, f"#SBATCH --gpus=1 --signal={warning}\nsrun python3 train.py TERM", "--free")
    assert preempt(server, job)["saves"]["processes"]["signal"] == "TERM"
    assert (home / "saved0").read_text() == "TERM"


@pytest.mark.parametrize(
    "script",
    [
        "#SBATCH --gpus=1 --signal=B:USR1@8\ntrap 'exit' USR1\npython3 train.py",
        "#SBATCH --gpus=1 --signal=USR1@8\n(trap : USR1; while :; do sleep 0.1; done) &\npython3 train.py",
    ],
)
def test_a_trainer_that_the_warning_missed_gets_term_at_half_time(server, script):
    job, home = start(server, script, "--free")
    preempt(server, job)
    assert (home / "saved0").read_text() == "TERM"


def test_all_is_killed_when_the_grace_ends(server):
    script = "(trap '' TERM; touch ready0; exec sleep 600) | tee train.log"
    job, _ = start(server, script, "--free", "--grace", "1s")
    assert preempt(server, job)["saves"]["processes"]["killed"]


ANSWERING = """#SBATCH --gpus=1 --signal=B:USR1@30
[ "$SLURM_RESTART_COUNT" = 1 ] && echo resumed && exit
trap 'scontrol requeue $SLURM_JOB_ID' USR1
touch ready0
while true; do sleep 0.1; done"""


def test_a_job_that_answers_with_scontrol_requeue_was_preempted_once(server):
    job, _ = start(server, ANSWERING, "--free", "--retries", 1)
    server.bursar("run", "--gpus", 8, "--", "true")
    ended = server.wait_for(job, "completed")
    first, _ = ended["runs"]
    assert (first["stop"]["cause"], first["saves"]["asked_to_requeue"], ended["retries_used"]) == (
        "funded_job",
        True,
        0,
    )
    assert not first["saves"]["processes"]["killed"]
    assert len(server.json("jobs", "--all")) == 2


def test_an_answer_to_the_time_limit_renews_it(server):
    job, _ = start(server, ANSWERING, "--time-limit", "2s")
    assert [run["stop"] and run["stop"]["cause"] for run in server.wait_for(job, "completed")["runs"]] == [
        "time_limit",
        None,
    ]
    server.bursar("verify")


def test_a_job_may_requeue_itself_unless_it_said_no_requeue(server):
    script = '#!/bin/sh\n#SBATCH -a 3\n[ "$SLURM_RESTART_COUNT" ] || scontrol requeue "${SLURM_ARRAY_JOB_ID}_3"\n'
    server.sandbox.write("job.sh", script)
    runs = server.wait_for(server.submit("job.sh"), "completed")["runs"]
    assert [run["stop"] and run["stop"]["cause"] for run in runs] == ["requested", None]
    job = server.wait_for(server.submit("--no-resume", "job.sh"), "failed")
    assert len(job["runs"]) == 1
    assert "--no-requeue" in server.bursar("logs", job["id"]).out


def test_a_job_that_only_requeues_itself_is_slowed_down(server):
    server.sandbox.write("job.sh", "#!/bin/sh\n#SBATCH -n 1\nscontrol requeue $SLURM_JOB_ID\n")
    job = server.submit("job.sh")
    paused = wait_until(lambda: "as soon as it had started" in ((found := server.job(job))["note"] or "") and found)
    assert (paused["state"], len(paused["runs"]), paused["retries_used"]) == ("queued", 2, 0)


def stop_by_time_limit(server):
    pass


def stop_by_time_limit_with_no_server(server):
    server.kill()
    wait_until((server.sandbox.home() / "saved0").exists, "the trainer to save")
    server.start()


def stop_by_drain(server):
    server.bursar("drain", "node1")


def stop_by_shutdown(server):
    server.stop()
    assert server.sandbox.bursar("stop-runs", "--state", server.state).out == "Stopped 1 run.\n"
    assert (server.sandbox.home() / "saved0").exists(), "it returns only when the runs have ended"
    server.start()


@pytest.mark.parametrize(
    ("stop", "flags", "cause"),
    [
        (stop_by_time_limit, ["--time-limit", "4s"], "time_limit"),
        (stop_by_time_limit_with_no_server, ["--time-limit", "4s"], "time_limit"),
        (stop_by_drain, ["--free"], "drain"),
        (stop_by_shutdown, [], "node_failed"),
    ],
)
def test_every_stop_is_made_the_same_way(server, stop, flags, cause):
    job, _ = start(server, "python3 train.py | tee train.log", "--checkpoint-dir", ".", *flags)
    stop(server)
    run = wait_until(lambda: (run := server.job(job)["runs"][0])["saves"]["on_signal"] is not None and run)
    assert (run["stop"]["cause"], run["saves"]["on_signal"]) == (cause, True)
    assert 1 < run["saves"]["took_seconds"] < 30


def test_a_suspended_supervisor_is_woken_to_stop_its_job(server):
    job, home = start(server, "python3 train.py", "--free")
    found = subprocess.run(["pgrep", "-P", str(server.process.pid), "bursar-superv"], capture_output=True, check=True)
    server.sandbox.run("kill", f"-{signal.SIGSTOP.value}", int(found.stdout))
    preempt(server, job)
    assert (home / "saved0").exists()
