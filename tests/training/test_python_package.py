"""The package as pip installs it, and its plugin under the real submitit."""

import json
import re
import shutil

import pytest

from harness import REPOSITORY, wait_until
from harness.frameworks import copy_training_jobs, frameworks, install_python_package, tool

SLOW = 300


@pytest.fixture
def env(sandbox):
    """Slurm's own commands may be installed, and must not be found."""
    return {"PYTHONPATH": str(install_python_package(sandbox)), "OMP_NUM_THREADS": "1", "PATH": str(frameworks())}


def test_it_installs_from_a_git_url_and_runs_on_the_oldest_python(server, ana):
    sandbox = server.sandbox
    origin = sandbox.home(ana) / "origin"
    shutil.copytree(REPOSITORY / "python", origin / "python")
    sandbox.run("chown", "-R", ana, origin)
    commit = "git init -q && git add . && git -c user.name=test -c user.email=test@example.org commit -qm test"
    sandbox.run("sh", "-c", commit, cwd=origin, user=ana)
    sandbox.run(
        tool("oldest-python") / "python", "-m", "venv", "--system-site-packages", "--without-pip", "venv", user=ana
    )
    python, url = "venv/bin/python", f"git+file://{origin}#subdirectory=python"
    sandbox.run(python, "-m", "pip", "install", "--no-index", "--no-build-isolation", url, user=ana, timeout=SLOW)
    shutil.rmtree(origin)

    assert list(sandbox.home(ana).glob("venv/lib/python3.9/site-packages/bursar/py.typed"))
    job = "import bursar; bursar.saved(); print(bursar.stopping())"
    program = f"""
import bursar, sys
job = bursar.Client().submit([sys.executable, "-W", "error", "-c", {job!r}])
print(*job.follow(), job.state, job.submitted_at.tzname(), len(bursar.Client().budgets()) > 0)
"""
    told = sandbox.run(python, "-c", program, user=ana, env=server.environment())
    assert told.out == "False completed UTC True\n"


def test_a_sweep_of_20_is_preempted_and_returns_every_result(serve, env, ana):
    server = serve()
    home = server.sandbox.home(ana)
    copy_training_jobs(server.sandbox, ana)
    sweep = server.sandbox.spawn(frameworks() / "python", "sweep.py", 20, user=ana, env=server.environment(env))
    wait_until(lambda: len(list(home.glob("counting-*"))) == 8 or sweep.poll(), "the sweep to fill the GPUs", SLOW)
    assert len({job["run"]["devices"][0][0] for job in server.json("jobs", "--state", "running")}) == 8
    server.bursar("run", "--gpus", 8, "--", "touch", home / "done", timeout=SLOW)
    server.restart()

    out, err = sweep.communicate(timeout=SLOW)
    assert out.splitlines() == [f"{index} {'resumed' if index < 8 else 'began'}" for index in range(20)], err
    *jobs, _ = server.json("jobs", "--all")
    assert [job["run_count"] for job in jobs] == [2] * 8 + [1] * 12
    assert server.job(jobs[0]["id"])["runs"][0]["saves"]["on_signal"]
    assert "start at step 0" in server.bursar("logs", jobs[0]["id"]).out


def test_tasks_failures_limits_and_cancelling(serve, env, ana):
    server = serve(nodes=2)
    program = """
import json, os, time, submitit
from submitit.core.utils import FailedJobError, FailedSubmissionError

def place():
    task = submitit.JobEnvironment()
    print("rank", task.global_rank)
    return [task.global_rank, task.local_rank, task.node, task.num_tasks, len(task.hostnames)]

def executor(**parameters):
    made = submitit.AutoExecutor("100%", cluster="bursar")
    made.update_parameters(**parameters)
    return made

def failure(action):
    try:
        action()
    except (FailedJobError, FailedSubmissionError, TypeError) as error:
        return str(error)

ranks = executor(nodes=2, tasks_per_node=2, gpus_per_node=2, name="ranks").submit(place)
broken = executor().submit(lambda: 1 / 0)
one_at_a_time = executor(bursar_array_parallelism=1).map_array(time.sleep, [600, 600])
for job in one_at_a_time:
    job.cancel()
print(json.dumps({
    "places": ranks.results(),
    "logs": [f"rank {rank}" in ranks.task(rank).stdout() for rank in range(4)],
    "broken": failure(broken.result),
    "refused": failure(lambda: executor(gpus_per_node=9).submit(place)),
    "unpicklable": failure(lambda: executor(name="unpicklable").submit(len, (each for each in ""))),
    "cancelled": [job.wait() or job.state for job in one_at_a_time],
}))
"""
    told = server.sandbox.run(
        frameworks() / "python", "-c", program, user=ana, env=server.environment(env), timeout=SLOW
    )
    seen = json.loads(told.out)
    assert seen["places"] == [[rank, rank % 2, rank // 2, 4, 2] for rank in range(4)]
    assert seen["logs"] == [True] * 4
    assert "ZeroDivisionError" in seen["broken"]
    assert "9 GPUs" in seen["refused"]
    assert "generator" in seen["unpicklable"]
    assert seen["cancelled"] == ["CANCELLED"] * 2
    assert [job["state"] for job in server.json("jobs", "--all") if job["name"] == "unpicklable"] == ["cancelled"]


def test_it_is_the_automatic_choice_only_with_a_server_and_no_slurm(server, env, ana):
    def chosen(path, **variables):
        program = "import submitit; print(submitit.AutoExecutor.which())"
        more = {"PATH": str(path), **variables}
        return server.sandbox.run(frameworks() / "python", "-c", program, user=ana, env=env | more).out.strip()

    slurm = server.sandbox.write("slurm/srun", "#!/bin/sh\n", mode=0o755).parent
    assert chosen(slurm, **server.environment()) == "slurm"
    assert chosen(server.state / "slurm-commands", **server.environment()) == "bursar"
    assert chosen(frameworks()) == "local"


def test_the_guide_runs_as_written(server, env, ana):
    shutil.copytree(REPOSITORY / "examples", server.sandbox.home(ana) / "examples")
    blocks = re.findall(r"^```python\n(.*?)^```$", (REPOSITORY / "docs/python.md").read_text(), re.M | re.S)
    variables = server.environment(env)
    told = [server.sandbox.run(frameworks() / "python", "-c", block, user=ana, env=variables).out for block in blocks]
    assert "done: y =" in told[0]
    assert "[0, 1, 4, 9]" in told[-1]
