"""submit, run, jobs, show, logs, wait, cancel and status, with real processes."""

import http.client
import re
import signal

import pytest

from harness import wait_until
from harness.api import connect_as

UNTIL_TOLD = "while [ ! -e go ]; do sleep 0.05; done"


def test_a_job_runs_in_its_owners_folder_and_environment(server, ana):
    submitted = server.bursar(
        *("submit", "--gpus", 2, "--env", "ADDED=[a,b] c=d", "--", "sh", "-c"),
        'echo "$(id -un) $PWD $INHERITED $ADDED $CUDA_VISIBLE_DEVICES ${BURSAR_TOKEN-none} $0 $1"',
        *("--gpus", "--"),
        user=ana,
        env={"INHERITED": "é", "BURSAR_TOKEN": "secret"},
    )
    assert re.fullmatch(r"\d+\n", submitted.out)
    job = int(submitted.out)
    server.bursar("wait", job, user=ana)
    home = server.sandbox.home(ana)
    assert server.bursar("logs", job, user=ana).out == f"{ana} {home} é [a,b] c=d 0,1 none --gpus --\n"


def test_every_job_option_reaches_the_server(serve):
    server = serve(nodes=2, budgets="budget,share\nlanguage,1\nvision,1\n")
    job = server.submit(
        *("--budget=vision", "--gpus", 4, "--nodes", 2, "--cpus", "1.5", "--memory", "2G", "--cluster", "main"),
        *("--min-runtime", "1h30m", "--grace", "90s", "--signal", "USR1", "--no-resume", "--time-limit", "2d"),
        *("--priority", -5, "--name", "big", "--retries", 2),
        sh="trap 'echo got USR1; exit' USR1; echo ready; while :; do sleep 0.05; done",
    )
    expected = {"budget": "vision", "gpus": 4, "nodes": 2, "cpus": 1.5, "memory_mib": 2048, "clusters": ["main"]}
    expected |= {"min_runtime_seconds": 5400, "grace_seconds": 90, "resume": False, "time_limit_seconds": 172800}
    expected |= {"priority": -5, "name": "big", "retries": 2}
    assert expected.items() <= server.json("show", job).items()
    server.wait_for_log(job, "ready\nready\n")
    assert "has 1m30s to stop" in server.bursar("cancel", job).out
    server.wait_for_log(job, "got USR1")
    assert server.job(server.submit("--budget=vision", "--debug", sh="true"))["min_runtime_seconds"] == 900
    assert server.job(server.submit("--budget=vision", "--free", sh="true"))["funded"] is False
    assert "type of GPU" in server.mistake("submit", "--budget=vision", "--gpu-type", "h100", "--", "true")


def test_a_script_needs_no_execute_bit_and_is_kept_as_submitted(server):
    blocker = server.submit("--gpus", 8, sh=UNTIL_TOLD)
    server.sandbox.write("job.sh", '#!/bin/sh\r\necho first "$@"\r\n')
    job = server.submit("job.sh", "--gpus", "x", "--", "y")
    server.sandbox.write("job.sh", "#!/bin/sh\necho second\n")
    server.sandbox.write("go", "")
    server.bursar("wait", blocker, job)
    assert server.bursar("logs", job).out == "first --gpus x -- y\n"
    assert server.job(job)["name"] == "job.sh"


def test_run_streams_the_output_and_exits_with_the_jobs_code(server):
    running = server.spawn("run", "--", "sh", "-c", f"echo early; {UNTIL_TOLD}; echo late >&2; exit 7")
    assert running.stdout.readline() == "early\n"
    server.sandbox.write("go", "")
    assert (running.stdout.read(), running.wait()) == ("late\n", 7)


def test_ctrl_c_on_run_cancels_the_job(server):
    running = server.spawn("run", "--", "sh", "-c", "trap 'echo bye; exit' TERM; echo up; sleep 600 & wait")
    assert running.stdout.readline() == "up\n"
    running.send_signal(signal.SIGINT)
    assert (running.stdout.read(), running.wait()) == ("bye\n", 130)
    assert [job["state"] for job in server.json("jobs", "--all")] == ["cancelled"]


def test_run_cancels_a_job_whose_output_nobody_reads(server):
    running = server.spawn("run", "--", "sh", "-c", "while :; do echo more; sleep 0.05; done")
    running.stdout.readline()
    running.stdout.close()
    assert running.wait() == 141
    wait_until(lambda: server.json("jobs") == [], "the job to end")


def test_run_wait_and_logs_outlast_a_restart_and_repeat_nothing(server):
    running = server.spawn("run", "--", "sh", "-c", f"echo before; {UNTIL_TOLD}; echo after; exit 3")
    assert running.stdout.readline() == "before\n"
    (job,) = server.json("jobs")
    waiting = server.spawn("wait", job["id"])
    following = server.spawn("logs", "-f", job["id"])
    assert following.stdout.readline() == "before\n"
    server.bursar("show", job["id"])  # `wait` has had its first answer by the time that a later command has.
    server.restart()
    server.stop()
    server.sandbox.write("go", "")
    server.start()
    assert (running.stdout.read(), running.wait()) == ("after\n", 3)
    assert (following.stdout.read(), following.wait()) == ("after\n", 0)
    assert waiting.wait() == 3


def test_a_log_that_a_stopping_server_cuts_off_does_not_look_whole(server):
    job = server.submit(sh="echo before; sleep 600")
    with connect_as(server.socket) as stream:
        stream.sendall(f"GET /v1/jobs/{job}/logs?follow HTTP/1.1\r\nHost: bursar\r\n\r\n".encode())
        answer = http.client.HTTPResponse(stream)
        answer.begin()
        assert answer.readline() == b"before\n"
        server.stop()
        with pytest.raises(http.client.IncompleteRead):
            answer.read()
    server.start()


@pytest.mark.parametrize(("umask", "mode"), [("0077", 0o600), ("0002", 0o664)])
def test_a_job_keeps_its_submitters_umask(server, sandbox, umask, mode):
    inner = f"umask {umask}; exec bursar run --gpus 0 --output out -- touch made"
    server.bursar("run", "--", "sh", "-c", inner)
    assert [(sandbox.home() / name).stat().st_mode & 0o777 for name in ("made", "out")] == [mode, mode]


@pytest.mark.parametrize(
    ("option", "value"),
    [("--chdir", "absent"), ("--chdir", "file"), ("--output", "absent/%j.out"), ("--error", "absent/err")],
)
def test_a_folder_that_is_not_there_is_refused_at_once(server, sandbox, option, value):
    sandbox.write("file", "")
    for command in (["submit"], ["submit", "--dry-run"], ["run"]):
        refusal = server.mistake(*command, option, value, "--", "true")
        assert f"{option}: there is no folder '{sandbox.home() / value.split('/')[0]}'" in refusal
    assert server.json("jobs", "--all") == []


def test_a_folder_that_may_be_there_for_the_job_is_not_refused(serve, sandbox, ana):
    server = serve(listen=True)
    maker = server.submit(sh=f"{UNTIL_TOLD}; mkdir -p later/sweep")
    waiter = server.submit("--after-ok", maker, "--chdir", "later", sh="true")
    sandbox.write("go", "")
    server.wait_for(waiter, "completed")
    server.bursar("run", "--chdir", "later", "--name", "sweep", "--output", "%x/out", "--", "true")
    token = {"BURSAR_TOKEN": server.bursar("token", "create", user=ana).out.strip()}
    server.wait_for(server.submit("--server", server.url, "--chdir", "absent", sh="true", env=token), "failed")


def test_a_folder_on_another_engine_is_left_to_it(serve, sandbox):
    for command in ("sbatch", "scancel", "scontrol", "sinfo", "squeue"):
        sandbox.write(f"bin/{command}", "#!/bin/sh\nexit 1\n", mode=0o755)
    config = "clusters: {here: {engine: local}, east: {engine: slurm}}"
    server = serve(config=config, env={"PATH": f"{sandbox.home() / 'bin'}:/usr/bin:/bin"})
    absent = ("--chdir", "absent", "--", "true")
    assert "no folder" in server.mistake("submit", "--cluster", "here", *absent)
    for clusters in ("east", "here,east"):
        assert "no folder" not in server.bursar("submit", "--cluster", clusters, *absent, check=False).err


def test_an_output_file_keeps_what_it_held(server, sandbox):
    earlier = sandbox.write("results", "first\n")
    server.bursar("run", sandbox.write("job.sh", "#SBATCH --open-mode=append -o results\necho second\n"))
    assert earlier.read_text() == "first\nsecond\n"


def test_a_job_submitted_from_inside_another_does_not_take_its_place(server):
    parents = {"BURSAR_ARRAY_INDEX": "3", "NNODES": "2", "MASTER_PORT": "29500", "SLURM_JOB_ID": "7"}
    echo = ("run", "--", "sh", "-c", "echo $BURSAR_ARRAY_INDEX $NNODES $MASTER_PORT $SLURM_JOB_ID")
    assert server.bursar(*echo, env={**parents, "BURSAR_JOB_ID": "7"}).out == "\n"
    assert server.bursar(*echo, env=parents).out == "3 2 29500 7\n"


def test_cancelling_several_jobs_starts_none_of_them(server):
    holder = server.submit("--gpus", 8, sh="sleep 600")
    server.wait_for(holder, "running")
    waiting = [server.submit(sh="true") for _ in range(8)]
    waiting += [server.submit("--gpus", 0, "--after", job, sh="true") for job in (holder, waiting[0])]
    cancelled = server.json("cancel", holder, *waiting)
    assert [job["id"] for job in cancelled] == [holder, *waiting]
    assert {(job["state"], job["run_count"]) for job in cancelled[1:]} == {("cancelled", 0)}


def test_wait_never_gives_0_for_a_job_that_did_not_complete(server):
    job = server.submit(sh="trap 'exit 0' TERM; echo up; sleep 600 & wait")
    server.wait_for_log(job, "up")
    server.bursar("cancel", job)
    result = server.bursar("wait", server.submit(sh="true"), job, check=False)
    assert result.code == 1
    assert f"job {job} was cancelled" in result.err
    assert "99" in server.mistake("wait", job, 99)


def test_logs_can_start_at_the_last_lines(server):
    job = server.submit(sh="seq 50000; printf end")
    server.bursar("wait", job)
    assert server.bursar("logs", "-n", 3, job).out == "49999\n50000\nend"
    assert server.bursar("logs", "-f", "--tail", 0, job).out == ""


def test_people_cancel_and_read_only_their_own_jobs(server, ana, ben):
    hers = server.submit(sh="echo private; sleep 600", user=ana, env={"SECRET": "hunter2"})
    his = server.submit(sh="sleep 600", user=ben)
    server.wait_for_log(hers, "private")
    assert ana.name in server.mistake("logs", hers, user=ben)
    assert ana.name in server.mistake("cancel", hers, user=ben)
    assert ana.name in server.mistake("cancel", his, hers, user=ben)
    assert [job["state"] for job in server.json("jobs")] == ["running", "running"]
    shown = server.bursar("show", hers, "--json", user=ben).out + server.bursar("show", hers, user=ben).out
    assert "hunter2" not in shown
    assert "private" not in shown
    server.bursar("cancel", hers, user=ana)
    server.bursar("cancel", his, "--reason", "the room is on fire")
    server.wait_for(his, "cancelled")
    assert "the room is on fire" in server.bursar("why", his, user=ben).out


def test_jobs_is_an_aligned_table_that_can_be_filtered(serve, ana, ben):
    server = serve(budgets="budget,share\nlanguage,1\nlanguage/eval,1\nvision,1\n")
    assert server.bursar("jobs").out.startswith("No jobs.")
    failed = server.submit("--budget", "vision", "--name", "broken", sh="exit 3", user=ana)
    server.wait_for(failed, "failed")
    running = server.submit("--budget", "language/eval", "--gpus", 8, "--name", "a-long-name", sh="sleep 600", user=ana)
    server.wait_for(running, "running")
    queued = server.submit("--budget", "vision", "--free", sh="true", user=ben)

    def listed(*flags, user=None):
        return [job["id"] for job in server.json("jobs", *flags, user=user)]

    assert listed() == [running, queued]
    assert listed("--all") == [failed, running, queued]
    assert listed("--mine", user=ben) == listed("--user", ben) == listed("--state", "queued") == [queued]
    assert listed("--budget", "language") == [running]
    assert listed("--state", "failed") == listed("--all", "--name", "broken") == [failed]
    assert listed("--all", "--order", "newest", "--limit", 2) == [queued, running]
    assert server.bursar("jobs", "-q").out == f"{running}\n{queued}\n"
    assert "queued" in server.mistake("jobs", "--state", "sleeping")

    header, *rows = server.bursar("jobs", "--all").out.splitlines()
    assert [row[header.index("STATE") :].split()[0] for row in rows] == ["failed", "running", "queued"]
    notes = [row[header.index("NOTE") :] for row in rows]
    assert (notes[0], notes[2]) == ("exit code 3", "waits for idle GPUs")


def test_show_describes_a_job_and_keeps_its_text_from_the_terminal(server):
    job = server.submit("--gpus", 2, "--", "sh", "-c", "exit 4 # it's \x1b[2J")
    server.wait_for(job, "failed")
    text = server.bursar("show", job).out
    assert "failed: exit code 4" in text
    assert r"sh -c 'exit 4 # it'\''s \x1b[2J'" in text
    assert re.search(r"\n +1  node1 .* exit code 4\n", text)
    assert "99" in server.mistake("show", 99)


def test_status_accounts_for_every_gpu(server):
    server.wait_for(server.submit("--gpus", 3, sh="sleep 600"), "running")
    server.wait_for(server.submit("--gpus", 1, "--free", sh="sleep 600"), "running")
    text = server.bursar("status").out
    assert re.search(r"main +local +1 +8 +3 +1 +0 +4 +0 +0\n", text)
    assert "2 running" in text
    assert "logical" in text
    assert server.json("status")["clusters"][0]["gpus"]["idle"] == 4
