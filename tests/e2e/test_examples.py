"""The programs of examples/, preempted for real."""

import shutil

import pytest

from harness import REPOSITORY

QUICKLY = ("--steps", 60, "--step-seconds", 0.02)


@pytest.fixture(autouse=True)
def _examples(sandbox):
    shutil.copytree(REPOSITORY / "examples", sandbox.home() / "examples")


def results(log):
    return sorted(line for line in log.splitlines() if "done:" in line)


def preempt(server, job, *size):
    server.wait_for_log(job, "starting from scratch")
    return server.submit(*size, sh="true")


def test_a_preemption_is_no_failure_and_releases_no_dependent_job(server):
    """Training is preempted, exits 0 on the signal, resumes and succeeds. Only then does evaluation run, once."""
    gate = server.submit("--gpus", 0, sh="while [ ! -e go ]; do sleep 0.02; done")
    train = server.submit("--gpus", 8, "--free", "--after", gate, "--", "python3", "examples/train.py", *QUICKLY)
    evaluate = server.submit("--gpus", 0, "--after-ok", train, sh="echo evaluated")
    waiting = server.spawn("wait", train)
    server.sandbox.write("go", "")
    preempt(server, train)
    assert waiting.wait() == 0

    first, second = server.job(train)["runs"]
    assert (first["stop"]["cause"], first["exit_code"], second["stop"]) == ("funded_job", 0, None)
    assert (server.job(train)["state"], server.job(train)["retries_used"]) == ("completed", 0)
    (evaluation,) = server.wait_for(evaluate, "completed")["runs"]
    assert evaluation["started_at"] >= second["ended_at"][:19]
    assert server.bursar("logs", evaluate).out == "evaluated\n"

    log = server.bursar("logs", train).out
    step = log.split("saved step ")[1].split()[0]
    assert f"resuming from step {step}\n" in log
    undisturbed = server.sandbox.run("python3", "examples/train.py", "--steps", 60, "--step-seconds", 0).out
    assert results(log) == results(undisturbed) != []


def test_the_ranks_of_a_job_on_two_nodes_stop_together_and_resume(serve):
    server = serve(nodes=2)
    command = ("--nodes", 2, "--gpus", 8, "--free", "--", "python3", "examples/train_on_nodes.py")
    job = server.submit(*command, *QUICKLY)
    preempt(server, job)
    server.bursar("wait", job)
    log = server.bursar("logs", job).out
    assert [run["exit_code"] for run in server.job(job)["runs"]] == [0, 0]
    assert "resuming from step" in log
    undisturbed = server.bursar("run", *command, "--steps", 60, "--step-seconds", 0).out
    assert results(log) == results(undisturbed)
    assert [line.split(" done")[0] for line in results(log)] == ["rank 0 of 2", "rank 1 of 2"]


def test_the_batch_script_runs_as_its_lines_ask(server):
    job = server.submit("examples/train.sbatch", "--steps", 1)
    shown = server.wait_for(job, "completed")
    assert (shown["name"], shown["gpus"], shown["min_runtime_seconds"]) == ("train", 2, 7200)
    assert "done:" in (server.sandbox.home() / f"train-{job}.out").read_text()
